// The whole explorer: it holds the state, and keeps its parts in step with that.

import { guardClicks } from "./clicks.js";
import { Details } from "./details.js";
import { Diagram } from "./diagram.js";
import { button, called, hint, html, sentence } from "./dom.js";
import { FindingsBar, isSame } from "./findings.js";
import { Messages } from "./messages.js";
import { saveButtons } from "./saving.js";
import { sheetOf } from "./sheets.js";
import { Status } from "./status.js";
import { menu, searchBox, switcher, themeButton } from "./toolbar.js";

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
    const app = new App(root, ask, host.isLive, await ask("model", {}), await ask("latest", {}));
    // A saved page may be replaced by that of another model, at the same address.
    const key = `${location.href} ${JSON.stringify(app.model.variables).length}`;
    app.run(() => app.open(JSON.parse(host.memory?.getItem(key) ?? "null")));
    if (host.memory) {
      addEventListener("pagehide", () => host.memory?.setItem(key, JSON.stringify(app.memory())));
    }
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
  /** @type {Chosen} */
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
    this.status = new Status(isLive);
    this.findings = new FindingsBar(model, this, isLive);
    this.diagram = new Diagram(model, this);
    this.details = new Details(model, this, isLive);
    this.messages = new Messages(model.engine, this);
    this.marks = html("input", { type: "checkbox", change: () => this.mark() });
    const titles = { network: "Network", factors: "Factors" };
    this.views = switcher("View", titles, (view) => this.run(() => this.setView(view)));
    const tabs = { details: "Details", messages: "Messages", engines: "Engines" };
    this.tabs = switcher("Pane", tabs, (pane) => this.setPane(pane));
    this.tabs.element.hidden = !isLive;
    this.panes = {
      details: this.details.element,
      messages: this.messages.element,
      engines: this.enginesPane(),
    };
    const { alert, legend } = this.status;
    alert.addEventListener("click", () => this.report(null));
    const busy = html("div", { class: "busy" }, ["Working…"]);
    const picture = [this.diagram.element, busy, alert, legend, this.diagram.spoken];
    const widen = button("↔", () => root.classList.toggle("wide"), {
      title: "Wider or narrower pane",
      "aria-label": "Wider or narrower pane",
    });
    const top = html("nav", {}, [this.tabs.element, widen]);
    const side = html("aside", {}, [top, ...Object.values(this.panes)]);
    root.replaceChildren(
      this.toolbar(),
      this.status.element,
      this.findings.element,
      html("main", {}, [html("section", {}, picture), side]),
    );
    guardClicks(root, () => String(this.diagram.viewport.outlook));
  }

  /** What a reload brings back. @returns {Memory} */
  memory() {
    const { view, pane, chosen, answer, messages, root } = this;
    const { findings, marks } = answer;
    const [outlook, theme] = [this.diagram.viewport.outlook, root.style.colorScheme];
    const [engine, place, isWide] = [messages.engine, messages.place, root.matches(".wide")];
    return { view, pane, chosen, findings, marks, outlook, theme, engine, place, isWide };
  }

  /** @param {Memory | null} memory */
  async open(memory) {
    this.showPane("details");
    if (memory && this.isLive) {
      const { findings, marks } = memory;
      this.answer = this.earlier = await this.ask("answer", { findings, marks });
    }
    this.root.classList.toggle("wide", Boolean(memory?.isWide));
    await this.setView(memory?.view ?? this.view);
    if (!memory) return;
    const { variables, factor } = memory.chosen;
    this.root.style.colorScheme = memory.theme;
    this.choose(memory.chosen);
    if (memory.outlook) this.diagram.viewport.show(...memory.outlook);
    if (factor !== undefined) this.details.showFactor(factor);
    else if (variables.length) this.details.showVariable(variables[0], this.answer, this.earlier);
    Object.assign(this.messages, { engine: memory.engine, place: memory.place });
    this.setPane(memory.pane);
  }

  /** @param {() => Promise<unknown>} action */
  run(action) {
    this.report(null);
    this.waiting++;
    this.root.setAttribute("aria-busy", "true");
    this.queue = this.queue
      .then(action)
      .catch((error) => this.report(error))
      .finally(() => this.root.setAttribute("aria-busy", String(--this.waiting > 0)));
  }

  /** @param {Error | null} error */
  report(error) {
    this.status.warn(error?.message ?? "");
    this.diagram.mark("conflict", error instanceof Refusal ? error.conflict : []);
  }

  /** Retract it, or put it in the place of any other on its variable. @param {Finding} finding */
  toggle(finding) {
    this.run(() => {
      const { findings } = this.answer;
      const others = findings.filter(([variable]) => variable !== finding[0]);
      const isHeld = findings.some((each) => isSame(each, finding));
      return this.change(isHeld ? others : [finding, ...others]);
    });
  }

  retractAll() {
    this.run(async () => this.answer.findings.length && this.change([]));
  }

  mark() {
    const marks = this.marks.checked;
    this.run(async () => {
      const { findings } = this.answer;
      this.answer = { ...(await this.ask("answer", { findings, marks })), findings };
      this.showAnswer();
    });
  }

  /** @param {number} variable @param {boolean} [reveal] */
  showVariable(variable, reveal = false) {
    if (reveal) this.diagram.reveal([variable]);
    this.choose({ variables: [variable] });
    this.details.showVariable(variable, this.answer, this.earlier);
  }

  /** @param {number} factor */
  showFactor(factor) {
    this.choose({ variables: this.model.factors[factor].scope, factor });
    this.openDetails();
    this.details.showFactor(factor);
  }

  /** Go to a step of the messages. The picture follows, if it must. @param {() => Place} place */
  step(place) {
    this.showPane("messages");
    this.run(async () => {
      this.messages.place = place();
      const step = await this.showMessage();
      if (step?.index) this.diagram.reveal([...step.source, ...step.target]);
    });
  }

  openDetails() {
    this.setPane("details");
  }

  /** @param {Chosen} chosen */
  choose(chosen) {
    this.chosen = chosen;
    this.diagram.outline(chosen.variables, chosen.factor);
  }

  /** @param {Finding[]} findings */
  async change(findings) {
    const answer = await this.ask("answer", { findings, marks: this.answer.marks });
    [this.earlier, this.answer] = [this.answer, answer];
    this.comparison.replaceChildren();
    this.showAnswer();
    await this.showMessage();
  }

  showAnswer() {
    this.diagram.show(this.answer, this.earlier);
    this.details.update(this.answer, this.earlier);
    this.status.show(this.answer, this.earlier);
    this.findings.show(this.answer.findings);
    if (this.waiting < 2) this.marks.checked = this.answer.marks;
  }

  async showMessage() {
    this.diagram.showMessage(null);
    if (this.pane !== "messages") return null;
    const step = await this.messages.show(this.answer.findings, this.view);
    this.diagram.showMessage(step);
    return step;
  }

  /** @param {View} view */
  async setView(view) {
    if (view === this.view && view in this.pictures) return;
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
  setPane(pane) {
    this.showPane(pane);
    this.run(() => this.showMessage());
  }

  /** @param {Pane} pane */
  showPane(pane) {
    this.pane = pane;
    this.tabs.show(pane);
    for (const [name, element] of Object.entries(this.panes)) element.hidden = name !== pane;
  }

  enginesPane() {
    const compare = async () => {
      this.comparison.replaceChildren(hint("Running every engine."));
      const asked = this.ask("compare", { findings: this.answer.findings });
      const sheet = await asked.finally(() => this.comparison.replaceChildren());
      this.comparison.replaceChildren(...sheetOf(sheet));
    };
    return html("div", { class: "scrolled" }, [
      button("Compare the engines on this evidence", () => this.run(compare)),
      this.comparison,
    ]);
  }

  toolbar() {
    const { viewport, element } = this.diagram;
    const search = searchBox(this.model.variables.map(called), (variable, byKey) => {
      this.openDetails();
      this.diagram.reveal([variable], true);
      this.showVariable(variable);
      if (byKey) element.focus({ preventScroll: true });
    });
    this.root.addEventListener("keydown", (event) => {
      if (event.key !== "/" || event.target === search.input) return;
      event.preventDefault();
      search.input.focus();
    });
    /** @param {FileKind} kind */
    const file = (kind) => {
      const { findings, marks } = this.answer;
      return this.ask("file", { findings, marks, kind, view: this.view });
    };
    const savers = saveButtons(this.diagram, this.status.legend, this.isLive ? file : null);
    return html("header", {}, [
      html("h1", { title: this.model.title }, [this.model.title]),
      search.element,
      this.views.element,
      html("label", { hidden: !this.isLive }, [this.marks, "Mark the MAP"]),
      html("div", { class: "switcher" }, [
        button("−", () => viewport.zoom(1 / 1.3), { "aria-label": "Zoom out" }),
        button("Fit", () => viewport.fit()),
        button("+", () => viewport.zoom(1.3), { "aria-label": "Zoom in" }),
      ]),
      themeButton(this.root),
      menu("Save", savers).element,
    ]);
  }
}
