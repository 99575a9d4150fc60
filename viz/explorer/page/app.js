// The whole explorer: it holds the state, and keeps its parts in step with that.

import { Details, reported } from "./details.js";
import { Diagram } from "./diagram.js";
import { button, hint, html, sentence } from "./dom.js";
import { Messages } from "./messages.js";
import { filesToSave } from "./saving.js";
import { Status } from "./status.js";
import { menu, searchBox, switcher, themeButton } from "./toolbar.js";

/** @typedef {"details" | "messages" | "engines"} Pane */

class Refusal extends Error {
  /** @param {{error: string, conflict?: number[]}} reply */
  constructor({ error, conflict = [] }) {
    super(error);
    this.conflict = conflict;
  }
}

/**
 * Fill an element with the explorer. A shadow root keeps our styles and the page's apart.
 * @param {HTMLElement} place @param {Host} host @param {boolean} isEmbedded in a page that scrolls
 */
export async function start(place, host, isEmbedded) {
  /** @type {Ask} */
  const ask = async (name, given) => {
    const reply = await host.send({ ask: name, ...given });
    if ("error" in reply) throw new Refusal(reply);
    return reply.result;
  };
  const root = html("div", { class: "explorer", "aria-busy": "true" }, [
    hint("Waiting for Python…"),
  ]);
  place.attachShadow({ mode: "open" }).append(html("style", {}, [STYLE]), root);
  try {
    const app = new App(root, ask, host.isLive, await ask("model", {}), await ask("answer", {}));
    app.diagram.element.addEventListener("wheel", (event) => {
      if (!isEmbedded || event.ctrlKey || root.matches(":focus-within"))
        app.diagram.viewport.roll(event);
    });
  } catch (error) {
    root.replaceChildren(hint(sentence(/** @type {Error} */ (error).message)));
  }
}

/** @implements {Actions} */
class App {
  /** @type {Pane} */
  pane = "details";
  /** @type {{variables: number[], factor?: number}} */
  chosen = { variables: [] };
  /** @type {Partial<Record<View, Picture>>} */
  pictures = {};
  /** @type {Promise<unknown>} */
  queue = Promise.resolve();
  waiting = 0;
  comparison = html("div");

  /**
   * @param {HTMLElement} root @param {Ask} ask @param {boolean} isLive
   * @param {Model} model @param {Answer} answer
   */
  constructor(root, ask, isLive, model, answer) {
    this.root = root;
    this.ask = ask;
    this.isLive = isLive;
    this.model = model;
    this.view = model.view;
    this.answer = this.earlier = answer;
    const clear = () => this.run(async () => this.change(await ask("clear", {})));
    this.status = new Status(model, this, isLive ? clear : null);
    this.diagram = new Diagram(model, this);
    this.details = new Details(model, this, isLive);
    this.messages = new Messages(model, answer.engine, this, () => this.showMessage());
    const titles = { network: "Network", factors: "Factors" };
    this.views = switcher("View", titles, (view) => this.run(() => this.setView(view)));
    const tabs = { details: "Details", messages: "Messages", engines: "Engines" };
    this.tabs = switcher("Pane", tabs, (pane) => this.run(() => this.setPane(pane)));
    this.tabs.element.hidden = !isLive;
    this.panes = {
      details: this.details.element,
      messages: this.messages.element,
      engines: this.enginesPane(),
    };
    const picture = [
      this.diagram.element,
      this.status.alert,
      this.status.legend,
      this.diagram.spoken,
    ];
    const side = html("aside", {}, [this.tabs.element, ...Object.values(this.panes)]);
    root.replaceChildren(
      this.toolbar(),
      this.status.element,
      html("main", {}, [html("section", {}, picture), side]),
    );
    this.openDetails();
    this.run(() => this.setView(this.view));
  }

  /** @param {() => Promise<unknown>} action */
  run(action) {
    this.waiting++;
    this.root.setAttribute("aria-busy", "true");
    this.queue = this.queue
      .then(() => this.report(null))
      .then(action)
      .catch((error) => this.report(error))
      .finally(() => this.root.setAttribute("aria-busy", String(--this.waiting > 0)));
  }

  /** @param {Error | null} error */
  report(error) {
    this.status.warn(error?.message ?? "");
    this.diagram.mark("conflict", error instanceof Refusal ? error.conflict : []);
  }

  /** @param {number} variable @param {number | null} state */
  toggle(variable, state) {
    this.run(async () => {
      const isObserved = this.answer.findings.some(
        (f) => f.variable === variable && f.state === state,
      );
      await this.change(await this.ask("observe", { variable, state: isObserved ? null : state }));
    });
  }

  /** @param {number} variable @param {boolean} [reveal] */
  showVariable(variable, reveal = false) {
    if (reveal) this.diagram.reveal([variable]);
    this.choose({ variables: [variable] });
    this.run(() => this.details.showVariable(variable, this.answer, this.earlier));
  }

  /** @param {number} factor */
  showFactor(factor) {
    this.choose({ variables: this.model.factors[factor].scope, factor });
    this.openDetails();
    this.run(() => this.details.showFactor(factor));
  }

  openDetails() {
    this.run(() => this.setPane("details"));
  }

  /** @param {App["chosen"]} chosen */
  choose(chosen) {
    this.chosen = chosen;
    this.diagram.mark("chosen", chosen.variables, chosen.factor);
  }

  /** To new evidence. @param {Answer} answer */
  async change(answer) {
    [this.earlier, this.answer] = [this.answer, answer];
    this.comparison.replaceChildren();
    this.showAnswer();
    await this.showMessage();
  }

  showAnswer() {
    this.diagram.show(this.answer, this.earlier);
    this.details.update(this.answer, this.earlier);
    this.status.show(this.answer);
  }

  async showMessage() {
    this.diagram.showMessage(null);
    if (this.pane === "messages") this.diagram.showMessage(await this.messages.show(this.view));
  }

  /** @param {View} view */
  async setView(view) {
    const picture = (this.pictures[view] ??= await this.ask("picture", { view }));
    const wasMoved = !this.diagram.viewport.isFitted;
    this.view = view;
    this.views.show(view);
    this.status.explain(picture);
    this.diagram.draw(picture);
    this.choose(this.chosen);
    this.showAnswer();
    if (wasMoved) this.diagram.reveal(this.chosen.variables);
    await this.showMessage();
  }

  /** @param {Pane} pane */
  async setPane(pane) {
    this.pane = pane;
    this.tabs.show(pane);
    for (const [name, element] of Object.entries(this.panes)) element.hidden = name !== pane;
    await this.showMessage();
  }

  enginesPane() {
    const compare = async () => {
      this.comparison.replaceChildren(hint("Running every engine."));
      const report = await this.ask("compare", {}).finally(() => this.comparison.replaceChildren());
      this.comparison.replaceChildren(...reported(report, 1));
    };
    return html("div", {}, [
      button("Compare the engines on this evidence", () => this.run(compare)),
      this.comparison,
    ]);
  }

  toolbar() {
    const { viewport, element } = this.diagram;
    const search = searchBox(
      this.model.variables.map((v) => (v.label ? `${v.label} (${v.name})` : v.name)),
      (variable, byKey) => {
        this.openDetails();
        this.showVariable(variable, true);
        this.diagram.point(variable, 0);
        if (byKey) element.focus();
      },
    );
    this.root.addEventListener("keydown", (event) => {
      if (event.key !== "/" || event.target === search.input) return;
      event.preventDefault();
      search.input.focus();
    });
    const marks = html("input", { type: "checkbox", checked: this.answer.marksMap });
    const mark = async () => {
      this.answer = await this.ask("mark", { on: marks.checked });
      this.showAnswer();
    };
    marks.addEventListener("change", () => this.run(mark));
    return html("header", {}, [
      html("h1", {}, [this.model.title]),
      search.element,
      this.views.element,
      html("label", { hidden: !this.isLive }, [marks, "Mark the MAP"]),
      html("div", { class: "switcher" }, [
        button("−", () => viewport.zoom(1 / 1.3), { "aria-label": "Zoom out" }),
        button("Fit", () => viewport.fit()),
        button("+", () => viewport.zoom(1.3), { "aria-label": "Zoom in" }),
      ]),
      themeButton(this.root),
      menu(
        "Save",
        filesToSave(this.diagram, this.isLive, () => this.view),
      ),
    ]);
  }
}
