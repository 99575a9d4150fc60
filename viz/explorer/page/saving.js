// Files for the user to keep.

import { html, svg } from "./dom.js";

const PAINT = ["fill", "stroke", "stroke-width", "stroke-dasharray"];
const TYPE = [
  "fill",
  "font-family",
  "font-size",
  "font-weight",
  "text-anchor",
  "dominant-baseline",
];

/** @param {string} name @param {string} text */
export function download(name, text) {
  const address = URL.createObjectURL(new Blob([text], { type: "application/octet-stream" }));
  html("a", { href: address, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(address), 60_000);
}

/**
 * The whole drawing as SVG. Its styles become attributes, which every editor reads.
 * @param {SVGSVGElement} window @param {SVGGElement} drawing @param {Box} frame
 */
export function asSvg(window, drawing, [left, top, across, down]) {
  const classes = window.getAttribute("class") ?? "";
  window.setAttribute("class", "diagram still");
  const copy = /** @type {SVGGElement} */ (drawing.cloneNode(true));
  const twins = copy.querySelectorAll("rect, path, circle, text");
  drawing.querySelectorAll("rect, path, circle, text").forEach((element, i) => {
    const style = getComputedStyle(element);
    for (const name of element.tagName === "text" ? TYPE : PAINT) {
      twins[i].setAttribute(name, style.getPropertyValue(name));
    }
    twins[i].removeAttribute("style");
    if (style.display === "none") twins[i].remove();
  });
  window.setAttribute("class", classes);
  copy.removeAttribute("transform");
  const [x, y, width, height] = [left - 10, top - 10, across + 20, down + 20];
  const paper = svg("rect", {
    x,
    y,
    width,
    height,
    fill: getComputedStyle(window).backgroundColor,
  });
  const size = {
    viewBox: `${x} ${y} ${width} ${height}`,
    width: `${width}pt`,
    height: `${height}pt`,
  };
  return new XMLSerializer().serializeToString(svg("svg", size, [paper, copy]));
}
