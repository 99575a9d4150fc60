// Builds elements. Users' text only ever becomes text nodes and attributes' values.

/** @typedef {Record<string, string | number | boolean | ((event: any) => unknown)>} Properties */
/** @typedef {Node | string} Child */

/**
 * A function is a listener, and `false` leaves an attribute out.
 * @template {Element} E
 * @param {E} element @param {Properties} properties @param {Child[]} children
 */
function filled(element, properties, children) {
  for (const [name, value] of Object.entries(properties)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== false) element.setAttribute(name, String(value));
  }
  for (const child of children) element.append(child);
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {Properties} [properties] @param {Child[]} [children]
 */
export function html(tag, properties = {}, children = []) {
  return filled(document.createElement(tag), properties, children);
}

/**
 * @template {keyof SVGElementTagNameMap} Tag
 * @param {Tag} tag @param {Properties} [properties] @param {Child[]} [children]
 */
export function svg(tag, properties = {}, children = []) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), properties, children);
}

/** @param {string} text @param {() => unknown} click @param {Properties} [properties] */
export function button(text, click, properties = {}) {
  return html("button", { type: "button", click, ...properties }, [text]);
}

/** @param {string} text */
export function hint(text) {
  return html("p", { class: "hint" }, [text]);
}

/** Python's messages start in lower case and have no full stop. @param {string} message */
export function sentence(message) {
  return message
    .replace(/^(the|an?|there|no|this|these|more) /, (w) => w[0].toUpperCase() + w.slice(1))
    .replace(/([^.])$/, "$1.");
}

/** It reads 1 only if it is 1. @param {number} x @param {number} [digits] @returns {string} */
export function figure(x, digits = 4) {
  const rounded = Number(x.toPrecision(digits));
  if (rounded === 1 && x < 1) return `>0.${"9".repeat(digits)}`;
  const isPlain = rounded === 0 || (Math.abs(rounded) >= 1e-4 && Math.abs(rounded) < 1e9);
  const text = isPlain ? String(rounded) : rounded.toExponential();
  return text.replace("Infinity", "∞").replace(/^-/, "−");
}

/** A bar of this share of its track. @param {number} share */
export function meter(share) {
  return html("span", { class: "meter" }, [html("span", { style: `width: ${100 * share}%` })]);
}

/**
 * A table that scrolls, whose rows start with `keys` headings.
 * @param {string[]} head @param {string[][]} rows @param {number} [keys]
 */
export function grid(head, rows, keys = 1) {
  /** @param {string} text @param {number} i */
  const cell = (text, i) =>
    i < keys ? html("th", { scope: "row", title: text }, [text]) : html("td", {}, [text]);
  const titles = head.map((text, i) =>
    html("th", { scope: "col", title: text, class: i < keys && "key" }, [text]),
  );
  const body = rows.map((row) => html("tr", {}, row.map(cell)));
  const table = html("table", {}, [
    html("thead", {}, [html("tr", {}, titles)]),
    html("tbody", {}, body),
  ]);
  return html("div", { class: "grid", tabindex: 0 }, [table]);
}
