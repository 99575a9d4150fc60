// Beside the picture: the variable or the factor that was clicked.

import { button, figure, grid, hint, html, meter, sentence } from "./dom.js";

const ROWS_AT_ONCE = 200;

export class Details {
  element = html("div");
  states = html("div", { class: "states" });
  /** The one whose states are listed. @type {number | null} */
  variable = null;

  /** @param {Model} model @param {Actions} actions @param {boolean} isLive */
  constructor(model, actions, isLive) {
    this.model = model;
    this.actions = actions;
    const keys = [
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
      grid(["Key", "In the picture"], keys, 2),
    );
  }

  /** @param {number} variable @param {Answer} answer @param {Answer} earlier */
  async showVariable(variable, answer, earlier) {
    const { name, states } = this.model.variables[variable];
    const factors = Object.entries(this.model.factors).filter(([, f]) =>
      f.scope.includes(variable),
    );
    const links = factors.map(([id, f]) =>
      button(f.title, () => this.actions.showFactor(Number(id))),
    );
    this.variable = variable;
    this.states.replaceChildren();
    states.forEach((_, state) =>
      this.states.append(button("", () => this.actions.toggle(variable, state))),
    );
    this.update(answer, earlier);
    this.replace([
      html("h2", {}, [name]),
      this.states,
      ...(await this.offsets([variable])),
      html("h3", {}, [links.length ? "Tables" : "It has no tables"]),
      html("div", { class: "links" }, links),
    ]);
  }

  /** @param {Answer} answer @param {Answer} earlier */
  update(answer, earlier) {
    const variable = this.variable;
    if (variable === null) return;
    const observed = answer.findings.find((each) => each.variable === variable)?.state;
    [...this.states.children].forEach((row, state) => {
      const value = answer.values[variable][state];
      const change = value - earlier.values[variable][state];
      row.setAttribute("aria-pressed", String(state === observed));
      row.classList.toggle("best", state === answer.best?.[variable]);
      row.replaceChildren(
        html("span", {}, [this.model.variables[variable].states[state]]),
        meter(value),
        html("span", {}, [figure(value)]),
        html("span", { class: "hint" }, [Math.abs(change) < 1e-9 ? "" : signed(change, 2)]),
      );
    });
  }

  /** @param {number} factor */
  async showFactor(factor) {
    const { title, scope } = this.model.factors[factor];
    const table = await this.actions.ask("table", { factor });
    const holder = html("div");
    let [asLogs, most] = [table.asLogs, ROWS_AT_ONCE];
    const fill = () => {
      const { head, rows } = this.cells(scope, table, asLogs);
      const more = button("More rows", () => {
        most *= 4;
        fill();
      });
      holder.replaceChildren(grid(head, rows.slice(0, most), Math.max(scope.length - 1, 0)));
      if (rows.length > most) holder.append(more);
    };
    const logs = html("input", {
      type: "checkbox",
      checked: asLogs,
      change: () => {
        asLogs = !asLogs;
        fill();
      },
    });
    const last = this.model.variables[scope.at(-1) ?? -1];
    const across = hint(last ? `The states of ${last.name} go across.` : "It is a constant.");
    const links = scope.map((v) =>
      button(this.model.variables[v].name, () => this.actions.showVariable(v, true)),
    );
    fill();
    this.variable = null;
    this.replace([
      html("h2", {}, [title]),
      ...(table.logs.length ? [across, holder, html("label", {}, [logs, "Show logs"])] : []),
      hint(table.note),
      ...(await this.offsets(scope)),
      html("h3", {}, [links.length ? "Variables" : ""]),
      html("div", { class: "links" }, links),
    ]);
  }

  /**
   * The last variable across, and the others down.
   * @param {number[]} scope @param {FactorTable} table @param {boolean} asLogs
   */
  cells(scope, table, asLogs) {
    const leading = scope.map((v) => this.model.variables[v]);
    const columns = (leading.pop()?.states ?? ["value"]).slice(0, table.logs.length);
    /** @param {number | null} log */
    const text = (log) =>
      figure(asLogs ? (log ?? -Infinity) : Number(Math.exp(log ?? -Infinity).toPrecision(12)));
    const rows = [];
    for (let row = 0; row * columns.length < table.logs.length; row++) {
      const keys = [];
      for (let axis = leading.length - 1, rest = row; axis >= 0; axis--) {
        const { states } = leading[axis];
        keys.unshift(states[rest % states.length]);
        rest = Math.floor(rest / states.length);
      }
      rows.push([
        ...keys,
        ...table.logs.slice(row * columns.length, (row + 1) * columns.length).map(text),
      ]);
    }
    return { head: [...leading.map((v) => v.name), ...columns], rows };
  }

  /** What each offset adds, if the scope is one label of a window chain. @param {number[]} scope */
  async offsets(scope) {
    if (scope.length !== 1 || !this.model.labels.includes(scope[0])) return [];
    const report = await this.actions.ask("offsets", { variable: scope[0] });
    return [html("h3", {}, ["What each offset adds"]), ...reported(report, 2)];
  }

  /** If the keyboard was on something that goes, it stays in this pane. @param {Node[]} children */
  replace(children) {
    const hadFocus = this.element.matches(":focus-within");
    this.element.replaceChildren(...children);
    this.element.tabIndex = -1;
    if (hadFocus) this.element.focus();
  }
}

/** @param {Report} report @param {number} keys */
export function reported({ head, rows, notes }, keys) {
  return [grid(head, rows, keys), ...notes.map((note) => hint(sentence(note)))];
}

/** @param {number} x @param {number} digits */
export function signed(x, digits) {
  return (x > 0 ? "+" : "") + figure(x, digits);
}
