// Beside the picture: an engine's messages, one at a time.

import { button, figure, hint, html, meter } from "./dom.js";

export class Messages {
  index = 0;
  slider = html("input", { type: "range", min: 0, max: 0, value: 0, "aria-label": "Message" });
  shown = html("div", { "aria-live": "polite" });

  /**
   * @param {Model} model @param {string} engine the one that made the bars @param {Actions} actions
   * @param {() => Promise<void>} refresh calls `show`, and marks its step in the picture
   */
  constructor(model, engine, actions, refresh) {
    this.actions = actions;
    /** @param {() => number} index */
    const go = (index) =>
      actions.run(() => {
        this.index = Math.max(0, index());
        return refresh();
      });
    const first = model.engines.includes(engine) ? engine : "shafer-shenoy";
    const options = model.engines.map((name) =>
      html("option", { selected: name === first }, [name]),
    );
    this.engine = html("select", { change: () => go(() => 0) }, options);
    this.slider.addEventListener("input", () => go(() => Number(this.slider.value)));
    this.element = html("div", {}, [
      html("label", {}, ["Engine", this.engine]),
      html("div", { class: "stepper" }, [
        button("Back", () => go(() => this.index - 1)),
        this.slider,
        button("Next", () => go(() => this.index + 1)),
      ]),
      this.shown,
    ]);
  }

  /** On the present evidence. @param {View} view */
  async show(view) {
    const request = { engine: this.engine.value, index: this.index, view };
    const wanted = this.slider.value;
    const { count, step } = await this.actions.ask("step", request).catch((error) => {
      this.shown.replaceChildren();
      throw error;
    });
    this.index = step?.index ?? 0;
    this.slider.max = String(Math.max(count - 1, 0));
    const isDragged = this.slider.value !== wanted;
    if (!isDragged) this.slider.value = String(this.index);
    this.shown.replaceChildren(
      ...(step ? described(step, count) : [hint("This engine needs no messages here.")]),
    );
    return step;
  }
}

/** @param {Step} step @param {number} count */
function described(step, count) {
  const cells = step.cells.map(([label, value]) =>
    html("div", {}, [html("span", {}, [label]), meter(value), html("span", {}, [figure(value)])]),
  );
  const rest = step.rest ? ` It has ${step.rest.toLocaleString("en")} smaller cells.` : "";
  return [
    html("h2", {}, [`Message ${step.index + 1} of ${count}`]),
    html("p", {}, [step.title]),
    html("p", { class: "keys" }, [
      html("span", {}, [html("i", { class: "from" }), "from"]),
      html("span", {}, [html("i", { class: "to" }), "to"]),
    ]),
    html("h3", {}, [step.scope]),
    html("div", { class: "states message" }, cells),
    hint(cells.length ? `It is scaled to sum to 1.${rest}` : "It is one number, a factor of Z."),
  ];
}
