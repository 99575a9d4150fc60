// One variable in the picture: its shape, and a bar for each state.

import { figure, svg } from "./dom.js";

/** @param {Box} box @param {number} radius @param {import("./dom.js").Properties} properties */
export function rectangle([x, y, width, height], radius, properties) {
  return svg("rect", { x, y, width, height, rx: radius, ...properties });
}

/** Lines centred on a point. @param {string} text @param {Point} at @param {string} kind */
export function lettering(text, [x, y], kind) {
  const lines = text.split("\n");
  /** @param {string} line @param {number} i */
  const span = (line, i) =>
    svg("tspan", { x, dy: `${1.25 * (i ? 1 : (1 - lines.length) / 2)}em` }, [line]);
  return svg("text", { x, y, class: kind }, lines.length > 1 ? lines.map(span) : lines);
}

class Bar {
  /** Null for the bar that sums the states left out. @type {number | null} */
  state = null;

  /** @param {VariableShape["rows"][0]} row @param {Box} panel */
  constructor([x, y, length, right], panel) {
    this.x = x;
    this.length = length;
    this.label = svg("text", { x: x - 3, y, class: "label" });
    this.value = svg("text", { x: right, y, class: "value" });
    this.bar = svg("rect", { x, y: y - 3, height: 6, class: "bar" });
    this.before = svg("rect", { x, y: y - 4.2, width: 0.9, height: 8.4, class: "before" });
    this.element = svg("g", { class: "state" }, [
      svg("rect", { x: panel[0] + 1, y: y - 5, width: panel[2] - 2, height: 10, class: "target" }),
      svg("rect", { x, y: y - 3, width: length, height: 6, class: "track" }),
      this.bar,
      this.before,
      this.label,
      this.value,
    ]);
  }

  /** @param {string} label @param {number} value @param {string} text @param {number} before */
  show(label, value, text, before) {
    if (this.label.textContent !== label) this.label.textContent = label;
    if (this.value.textContent !== text) this.value.textContent = text;
    this.bar.setAttribute("width", (value * this.length).toFixed(2));
    if (this.element.classList.toggle("changed", Math.abs(value - before) >= 0.01)) {
      this.before.setAttribute("x", (this.x + before * this.length - 0.45).toFixed(2));
    }
  }
}

export class Card {
  /** Those that have a bar. @type {number[]} */
  states = [];

  /** @param {VariableShape} shape @param {string} name */
  constructor(shape, name) {
    this.shape = shape;
    this.bars = shape.rows.map((row) => new Bar(row, shape.panel));
    this.element = svg("g", { class: "variable", "data-name": name }, [
      ...(shape.card ? [] : [rectangle(shape.panel, 3, { class: "panel" })]),
      rectangle(shape.box, shape.radius, { class: shape.dashed ? "shape dashed" : "shape" }),
      ...(shape.text && shape.textAt ? [lettering(shape.text, shape.textAt, "name")] : []),
      ...this.bars.map((bar) => bar.element),
    ]);
  }

  /** @param {Answer} answer @param {Answer} earlier @param {Answer["findings"][0]} [finding] */
  show(answer, earlier, finding) {
    const { variable, labels } = this.shape;
    const [values, before] = [answer.values[variable], earlier.values[variable]];
    const best = finding?.state ?? answer.best?.[variable];
    // The rows stay while one of them is observed, so that a second click lands on the same state.
    if (!this.states.includes(finding?.state ?? -1)) this.states = this.chosen(values, best);
    const states = this.states;
    this.element.classList.toggle("observed", finding !== undefined && finding.state !== null);
    this.element.classList.toggle("soft", finding?.state === null);
    this.bars.forEach((bar, i) => {
      const state = (bar.state = states[i] ?? null);
      bar.element.classList.toggle("best", state === best);
      if (state !== null) {
        bar.show(labels[state], values[state], answer.texts[variable][state], before[state]);
      } else {
        const rest = values.reduce((sum, value, s) => (states.includes(s) ? sum : sum + value), 0);
        bar.show(
          `${values.length - states.length} more`,
          rest,
          figure(rest, 2).replace(/(?<!\d)0\./, "."),
          rest,
        );
      }
    });
  }

  /**
   * All states, or else the best and the likeliest.
   * @param {number[]} values @param {number} [best]
   */
  chosen(values, best) {
    const states = values.map((_, state) => state);
    if (states.length === this.bars.length) return states;
    states.sort((a, b) => Number(b === best) - Number(a === best) || values[b] - values[a]);
    return states.slice(0, this.bars.length - 1).sort((a, b) => a - b);
  }
}
