// One variable in the picture: its shape, and a bar for each state.

import { svg } from "./dom.js";
import { chance, fullScale, moments, shareOf } from "./numbers.js";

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
  /** Those that a click observes. The bar that sums those left out has none. @type {number[]} */
  states = [];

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

  /**
   * A value is undefined if it is out of reach. One that is `full` would fill the track.
   * @param {string} label @param {number} full @param {number} [value] @param {number} [before]
   */
  show(label, full, value, before = value) {
    const length = this.length / full;
    const text = value === undefined ? "?" : chance(value);
    if (this.label.textContent !== label) this.label.textContent = label;
    if (this.value.textContent !== text) this.value.textContent = text;
    this.bar.setAttribute("width", ((value ?? 0) * length).toFixed(2));
    const hasChanged = Math.abs((value ?? NaN) - (before ?? NaN)) >= 0.01;
    if (this.element.classList.toggle("changed", hasChanged)) {
      this.before.setAttribute(
        "x",
        (this.x + Math.min(full, Number(before)) * length - 0.45).toFixed(2),
      );
    }
  }
}

export class Card {
  /** Those that have a bar. @type {Choice[]} */
  choices = [];

  /** @param {VariableShape} shape @param {Model["variables"][0]} variable */
  constructor(shape, { name, numbers }) {
    this.shape = shape;
    this.numbers = numbers;
    const rows = numbers ? shape.rows.slice(0, -1) : shape.rows;
    const [, y, , x] = shape.rows[shape.rows.length - 1];
    this.bars = rows.map((row) => new Bar(row, shape.panel));
    this.mean = svg("text", { x, y, class: "mean" });
    const [left, top, width, height] = shape.panel;
    this.certain = svg("text", { x: left + width / 2, y: top + height / 2, class: "certain" });
    this.element = svg("g", { class: "variable", "data-name": name }, [
      ...(shape.card ? [] : [rectangle(shape.panel, 3, { class: "panel" })]),
      rectangle(shape.box, shape.radius, { class: shape.dashed ? "shape dashed" : "shape" }),
      ...(shape.text && shape.textAt ? [lettering(shape.text, shape.textAt, "name")] : []),
      ...this.bars.map((bar) => bar.element),
      ...(numbers ? [this.mean] : []),
      this.certain,
    ]);
  }

  /**
   * @param {Answer} answer @param {Answer} earlier @param {Finding | undefined} finding
   * @param {boolean} wasClicked so its rows stay, and a second click lands on the same state
   */
  show(answer, earlier, finding, wasClicked) {
    const { variable, choices } = this.shape;
    const [values, before] = [answer.values[variable], earlier.values[variable]];
    const observed = finding?.[1].length === 1 ? finding[1][0] : undefined;
    const best = observed ?? answer.best?.[variable] ?? -1;
    const hasRow = this.choices.some(([, states]) => states.includes(observed ?? states[0]));
    if (!wasClicked || !hasRow) this.choices = this.likeliest(values, best);
    this.element.classList.toggle("observed", observed !== undefined);
    this.element.classList.toggle("soft", finding !== undefined && observed === undefined);
    this.element.classList.toggle("unknown", !values);
    const shares =
      this.numbers && values ? choices.map(([, states]) => shareOf(values, states)) : [];
    const full = fullScale(shares);
    this.bars.forEach((bar, i) => {
      const [label, states] = this.choices[i] ?? this.rest(choices);
      bar.states = i < this.choices.length ? states : [];
      bar.element.classList.toggle("best", bar.states.includes(best));
      bar.show(label, full, ...[values, before].map((x) => (x ? shareOf(x, states) : undefined)));
    });
    this.showCertain(
      this.bars.find((bar) => bar.value.textContent === "1")?.label.textContent ?? "",
    );
    if (this.numbers)
      this.mean.textContent = `mean ${values ? moments(this.numbers, values).mean : "?"}`;
  }

  /** From afar, a state that is certain is written in the place of the bars. @param {string} text */
  showCertain(text) {
    if (this.certain.textContent === text) return;
    const [, , width, height] = this.shape.panel;
    this.certain.textContent = text;
    this.certain.style.fontSize = `${Math.min(0.8 * height, (1.4 * width) / (text.length + 0.5))}px`;
  }

  /**
   * All choices, or else the best and the likeliest.
   * @param {number[] | null} values @param {number} best
   */
  likeliest(values, best) {
    const { choices } = this.shape;
    if (choices.length === this.bars.length) return choices;
    /** @param {Choice} choice */
    const rank = ([, [state]]) => (state === best ? 2 : (values?.[state] ?? 0));
    const kept = choices.toSorted((a, b) => rank(b) - rank(a)).slice(0, this.bars.length - 1);
    return kept.sort((a, b) => a[1][0] - b[1][0]);
  }

  /** @param {Choice[]} all @returns {Choice} */
  rest(all) {
    const states = all.flatMap((choice) => (this.choices.includes(choice) ? [] : choice[1]));
    return [`${states.length.toLocaleString("en")} more`, states];
  }
}
