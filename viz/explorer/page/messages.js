// Beside the picture: an engine's run, from the findings to the marginals, one step at a time.

import { button, hint, html, sentence } from "./dom.js";
import { sheetOf } from "./sheets.js";
import { menu } from "./toolbar.js";

export class Messages {
  /** @type {Place} */
  place = 0;
  index = 0;
  slider = html("input", { type: "range", min: 0, max: 0, value: 0, "aria-label": "Step" });
  engines = menu("Engine");
  count = html("span", { class: "hint" });
  shown = html("div", { class: "scrolled", "aria-live": "polite" });

  /** @param {string} engine the one that was asked for @param {Actions} actions */
  constructor(engine, actions) {
    this.engine = engine;
    this.actions = actions;
    this.slider.addEventListener("input", () => actions.step(() => Number(this.slider.value)));
    this.element = html("div", { class: "lesson" }, [
      html("div", { class: "stepper" }, [this.engines.element, this.count]),
      html("div", { class: "stepper" }, [
        button("Back", () => actions.step(() => Math.max(0, this.index - 1))),
        this.slider,
        button("Next", () => actions.step(() => this.index + 1)),
      ]),
      this.shown,
    ]);
  }

  /** @param {Finding[]} findings @param {View} view */
  async show(findings, view) {
    // One pass of elimination gives only the marginal of the variable that goes last.
    if (typeof this.place !== "number" && this.engine === "elimination") this.engine = "auto";
    const request = { findings, engine: this.engine, place: this.place, view };
    const wanted = this.slider.value;
    const { obstacles, step } = await this.actions.ask("step", request).catch((error) => {
      this.shown.replaceChildren();
      throw error;
    });
    this.index = step?.index ?? 0;
    // A marginal stays in view when new evidence changes the number of messages before it.
    if (typeof this.place === "number") this.place = this.index;
    this.slider.max = String((step?.count ?? 1) - 1);
    const isDragged = this.slider.value !== wanted;
    if (!isDragged) this.slider.value = String(this.index);
    this.engines.summary.textContent = `Engine: ${step?.engine ?? "none"}`;
    this.engines.box.replaceChildren(...Object.entries(obstacles).map((x) => this.choice(...x)));
    this.count.textContent = step ? `Step ${step.index + 1} of ${step.count}` : "";
    const reasons = Object.entries(obstacles).map(([name, why]) => hint(`${name}: ${why}.`));
    const none = [
      html("p", {}, ["No engine can be stepped through on this evidence."]),
      ...reasons,
    ];
    this.shown.replaceChildren(...(step ? this.described(step) : none));
    return step;
  }

  /** @param {string} engine @param {string} obstacle why it doesn't fit, if it doesn't */
  choice(engine, obstacle) {
    const choose = () =>
      this.actions.step(() => {
        this.engine = engine;
        return 0;
      });
    const element = button(engine, choose, { disabled: Boolean(obstacle) });
    if (obstacle) element.append(html("small", {}, [sentence(obstacle)]));
    return element;
  }

  /** @param {Step} step */
  described({ title, text, terms, sheets, source, target }) {
    /** @param {Step["terms"][0]} term */
    const link = ({ symbol, text, factor, page }) => {
      const follow = () =>
        factor === undefined ? this.actions.step(() => page ?? 0) : this.actions.showFactor(factor);
      const element = button("", follow);
      element.append(html("b", {}, [symbol]), html("span", {}, [text]));
      return element;
    };
    return [
      html("h2", {}, [title]),
      html("p", { class: "keys", hidden: !source.length || !target.length }, [
        html("span", {}, [html("i", { class: "from" }), "from"]),
        html("span", {}, [html("i", { class: "to" }), "to"]),
      ]),
      html("p", {}, [text]),
      html("div", { class: "terms" }, terms.map(link)),
      ...sheets.flatMap((sheet) => sheetOf(sheet)),
    ];
  }
}
