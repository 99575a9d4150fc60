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
/** By its label in the picture, and by the name that tables use. @param {Model["variables"][0]} v */
export function called({ name, label }) {
  return label ? `${label} (${name})` : name;
}
