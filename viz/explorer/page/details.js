// Beside the picture: the variable or the factor that was clicked.

import { button, called, hint, html } from "./dom.js";
import { figure, fullScale, moments, signed } from "./numbers.js";
import { sheetOf } from "./sheets.js";

export class Details {
  element = html("div", { class: "scrolled", tabindex: -1 });
  states = html("div", { class: "states" });
  summary = html("p", { class: "summary" });
  /** The one whose states are listed. @type {number | null} */
  variable = null;

  /** @param {Model} model @param {Actions} actions @param {boolean} isLive */
  constructor(model, actions, isLive) {
    this.model = model;
    this.actions = actions;
    this.isLive = isLive;
    const rows = [
      ["/", "find a variable"],
      ["← →", "choose a variable"],
      ["↑ ↓", "choose a state"],
      ...(isLive ? [["Enter", "observe it, or retract it"]] : []),
      ["+ − 0", "zoom in, zoom out, fit"],
      ["Shift + arrows", "pan"],
    ];
    this.element.append(
      html("p", {}, [isLive ? "Click a state to observe it, and again to retract it." : ""]),
      html("p", {}, [
        "Click a name or a square to see its tables. Drag to pan, and scroll to zoom.",
      ]),
      ...sheetOf({ title: "", head: ["Key", "In the picture"], keys: 1, rows, notes: [] }),
    );
  }

  /** @param {number} variable @param {Answer} answer @param {Answer} earlier */
  showVariable(variable, answer, earlier) {
    if (variable === this.variable) return;
    const { states } = this.model.variables[variable];
    const factors = Object.entries(this.model.factors).filter(([, f]) =>
      f.scope.includes(variable),
    );
    const links = factors.map(([id, f]) =>
      button(f.title, () => this.actions.showFactor(Number(id))),
    );
    const working = button("How it is worked out", () => this.actions.step(() => ({ variable })), {
      hidden: !this.isLive,
    });
    this.variable = variable;
    this.states.replaceChildren();
    states.forEach((label, state) => {
      const toggle = () => this.actions.toggle([variable, [state], false]);
      this.states.append(button("", toggle, { title: label }));
    });
    this.update(answer, earlier);
    this.replace([
      html("h2", {}, [called(this.model.variables[variable])]),
      this.summary,
      this.states,
      this.offsets([variable]),
      html("h3", {}, [links.length ? "Tables" : "It has no tables"]),
      html("div", { class: "links" }, links),
      html("p", {}, [working]),
    ]);
  }

  /** @param {Answer} answer @param {Answer} earlier */
  update(answer, earlier) {
    const variable = this.variable;
    if (variable === null) return;
    const { states, numbers } = this.model.variables[variable];
    const [values, before] = [answer.values[variable], earlier.values[variable]];
    const observed = new Set(answer.findings.find((each) => each[0] === variable)?.[1]);
    const spread = values && numbers && moments(numbers, values);
    const words = spread ? `Mean ${spread.mean}, standard deviation ${spread.deviation}` : "";
    this.summary.textContent = values ? words : "Its marginal is out of reach.";
    const full = fullScale((numbers && values) ?? []);
    [...this.states.children].forEach((row, state) => {
      const value = values?.[state];
      const change = values && before ? values[state] - before[state] : 0;
      const bar = html("span", { style: `width: ${(100 * (value ?? 0)) / full}%` });
      row.setAttribute("aria-pressed", String(observed.has(state)));
      row.classList.toggle("best", state === answer.best?.[variable]);
      row.replaceChildren(
        html("span", {}, [states[state]]),
        html("span", { class: "meter" }, [bar]),
        html("span", {}, [value === undefined ? "?" : figure(value)]),
        html("span", { class: "hint" }, [Math.abs(change) < 1e-9 ? "" : signed(change, 2)]),
      );
    });
  }

  /** @param {number} factor */
  showFactor(factor) {
    const { title, scope } = this.model.factors[factor];
    this.variable = null;
    this.replace([
      html("h2", {}, [title]),
      this.later(async () => this.tables(scope, await this.actions.ask("table", { factor }))),
    ]);
  }

  /** @param {number[]} scope @param {FactorTable} table */
  tables(scope, table) {
    const [holder, cells] = [html("div"), this.cells(scope, table)];
    const logs = html("input", { type: "checkbox", checked: table.asLogs });
    const fill = () => holder.replaceChildren(...sheetOf(cells, logs.checked));
    logs.addEventListener("change", fill);
    const last = this.model.variables[scope.at(-1) ?? -1];
    const dense = [
      html("h3", {}, [table.rule && "As a table"]),
      hint(last ? `The states of ${last.name} go across.` : "It is a constant."),
      html("label", {}, [logs, "Show logs"]),
      holder,
    ];
    const links = scope.map((v) =>
      button(this.model.variables[v].name, () => this.actions.showVariable(v, true)),
    );
    fill();
    return [
      html("p", {}, [table.rule]),
      ...(table.own ? sheetOf(table.own) : []),
      ...(table.logs.length ? dense : []),
      this.offsets(scope),
      html("h3", {}, [links.length ? "Variables" : ""]),
      html("div", { class: "links" }, links),
    ];
  }

  /**
   * The last variable across, and the others down.
   * @param {number[]} scope @param {FactorTable} table @returns {Sheet}
   */
  cells(scope, { logs, note }) {
    const leading = scope.map((v) => this.model.variables[v]);
    const columns = (leading.pop()?.states ?? ["value"]).slice(0, logs.length);
    const rows = [];
    for (let row = 0; row * columns.length < logs.length; row++) {
      const keys = [];
      for (let axis = leading.length - 1, rest = row; axis >= 0; axis--) {
        const { states } = leading[axis];
        keys.unshift(states[rest % states.length]);
        rest = Math.floor(rest / states.length);
      }
      rows.push([...keys, ...logs.slice(row * columns.length, (row + 1) * columns.length)]);
    }
    const head = [...leading.map((v) => v.name), ...columns];
    return { title: "", head, keys: leading.length, rows, notes: [note] };
  }

  /** What each offset adds, if the scope is one label of a window chain. @param {number[]} scope */
  offsets(scope) {
    if (scope.length !== 1 || !this.model.labels.includes(scope[0])) return html("div");
    return this.later(async () =>
      sheetOf(await this.actions.ask("offsets", { variable: scope[0] })),
    );
  }

  /**
   * A place for what Python must be asked for. All else is shown at once, even while Python is busy,
   * so that the pane is always about what is outlined.
   * @param {() => Promise<Node[]>} content
   */
  later(content) {
    const place = html("div");
    this.actions.run(async () => place.append(...(await content())));
    return place;
  }

  /** If the keyboard was on something that goes, it stays in this pane. @param {Node[]} children */
  replace(children) {
    const hadFocus = this.element.matches(":focus-within");
    this.element.replaceChildren(...children);
    this.element.scrollTop = 0;
    if (hadFocus) this.element.focus({ preventScroll: true });
  }
}
