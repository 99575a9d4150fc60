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

/**
 * What saves each, by its title. Only the SVG is made without Python.
 * @param {import("./diagram.js").Diagram} diagram @param {boolean} isLive @param {() => View} view
 */
export function filesToSave({ model, actions, element, drawing, viewport }, isLive, view) {
  const stem = model.title.replace(/\..*/, "") || "model";
  /** @param {"evid" | "tex" | "html"} kind */
  const fromPython = (kind) => () =>
    actions.run(async () =>
      download(`${stem}.${kind}`, await actions.ask("file", { kind, view: view() })),
    );
  const picture = {
    "The picture, as SVG": () => download(`${stem}.svg`, asSvg(element, drawing, viewport.frame)),
  };
  if (!isLive) return picture;
  return {
    "The evidence, as a UAI file": fromPython("evid"),
    ...picture,
    "The picture, as TikZ": fromPython("tex"),
    "This page, as HTML": fromPython("html"),
  };
}

/** @param {string} name @param {string} text */
function download(name, text) {
  const address = URL.createObjectURL(new Blob([text], { type: "application/octet-stream" }));
  html("a", { href: address, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(address), 60_000);
}

/**
 * The whole drawing as SVG. Its styles become attributes, which every editor reads.
 * @param {SVGSVGElement} window @param {SVGGElement} drawing @param {Box} frame
 */
function asSvg(window, drawing, [left, top, across, down]) {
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
