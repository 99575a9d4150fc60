// Files for the user to keep.

import { button, html, svg } from "./dom.js";

const PAINT = ["fill", "stroke", "stroke-width", "stroke-dasharray"];
const TYPE = [
  "fill",
  "font-family",
  "font-size",
  "font-weight",
  "text-anchor",
  "dominant-baseline",
];

/**
 * A button for each kind of file. Only the SVG is made without Python.
 * @param {import("./diagram.js").Diagram} diagram @param {HTMLElement} legend
 * @param {((kind: FileKind) => Promise<string>) | null} fromPython
 */
export function saveButtons(diagram, legend, fromPython) {
  /** @param {string} title @param {string} suffix @param {() => string | Promise<string>} text */
  const saver = (title, suffix, text) =>
    button(title, () =>
      diagram.actions.run(async () => download(`${diagram.model.stem}.${suffix}`, await text())),
    );
  const picture = saver("The picture, as SVG", "svg", () => asSvg(diagram, legend));
  if (!fromPython) return [picture];
  return [
    saver("The evidence, as a UAI file", "evid", () => fromPython("evid")),
    picture,
    saver("The picture, as TikZ", "tex", () => fromPython("tex")),
    saver("This page, as HTML", "html", () => fromPython("html")),
  ];
}

/** @param {string} name @param {string} text */
function download(name, text) {
  const address = URL.createObjectURL(new Blob([text], { type: "application/octet-stream" }));
  html("a", { href: address, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(address), 60_000);
}

/**
 * The whole drawing and its legend, without the marks of what was last done. Its styles become
 * attributes, which every editor reads.
 * @param {import("./diagram.js").Diagram} diagram @param {HTMLElement} legend
 */
function asSvg({ element: window, drawing, viewport, marks }, legend) {
  const copy = /** @type {SVGGElement} */ (drawing.cloneNode(true));
  copy.removeAttribute("transform");
  for (const name of [...marks.keys(), "changed"]) {
    for (const marked of copy.querySelectorAll(`.${name}`)) marked.classList.remove(name);
  }
  for (const aid of copy.querySelectorAll(".arrows, .target, .before, .certain")) aid.remove();
  const [left, top, across, down] = viewport.frame;
  const keys = legendOf(legend, left, top + down + 20, Math.max(across, 150));
  const [x, y] = [left - 10, top - 10];
  const [width, height] = [Math.max(across, 150) + 20, keys.bottom - y];
  const size = {
    viewBox: `${x} ${y} ${width} ${height}`,
    width: `${width}pt`,
    height: `${height}pt`,
  };
  const paper = svg("rect", { x, y, width, height, style: "fill: var(--paper)" });
  const picture = svg("svg", { ...size, class: "diagram" }, [paper, copy, keys.element]);
  window.after(picture); // Only in the page does it have styles to read.
  const parts = [...picture.querySelectorAll("rect, path, circle, text")];
  const looks = parts.map((part) => {
    const style = getComputedStyle(part);
    return (part.tagName === "text" ? TYPE : PAINT).map((name) => [
      name,
      style.getPropertyValue(name),
    ]);
  });
  picture.remove();
  parts.forEach((part, i) => {
    for (const [name, value] of looks[i]) part.setAttribute(name, value);
    part.removeAttribute("style");
  });
  return new XMLSerializer().serializeToString(picture);
}

/**
 * The legend's keys in rows of this width, from a point on.
 * @param {HTMLElement} legend @param {number} left @param {number} y @param {number} width
 */
function legendOf(legend, left, y, width) {
  const element = svg("g", { class: "legend" });
  let x = left;
  for (const sample of legend.querySelectorAll("i:not(.tick)")) {
    const text = sample.parentElement?.textContent ?? "";
    const length = 24 + 4.6 * text.length;
    if (x > left && x + length > left + width) [x, y] = [left, y + 13];
    const { backgroundColor, borderTopColor } = getComputedStyle(sample);
    const style = `fill: ${backgroundColor}; stroke: ${borderTopColor}`;
    element.append(
      svg("rect", { x, y: y - 4, width: 8, height: 8, class: sample.className, style }),
      svg("text", { x: x + 12, y, class: "caption", style: "text-anchor: start" }, [text]),
    );
    x += length;
  }
  return { element, bottom: y + 14 };
}
