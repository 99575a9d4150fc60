// The three places where the explorer runs: on its server, in a saved page and in a notebook.

import { start } from "./app.js";
import { html } from "./dom.js";

/** @returns {Host} */
function onServer() {
  return {
    isLive: true,
    async send(request) {
      const response = await fetch(location.href, {
        method: "POST",
        body: JSON.stringify(request),
      }).catch(() => null);
      if (response?.ok) return response.json();
      return {
        error: "Python does not answer. See the terminal where factorgraph explore was started",
      };
    },
  };
}

/** @param {Record<string, unknown>} saved results by request, as in "table 3" @returns {Host} */
function inSavedPage(saved) {
  const error =
    "New evidence needs the live explorer: run factorgraph explore, or viz.explore in a notebook";
  return {
    isLive: false,
    async send(request) {
      const result = saved[Object.values(request).join(" ")];
      return result === undefined ? { error } : { result };
    },
  };
}

/** A tab's own storage outlasts a reload. A frame, or a strict browser, may have none. */
function tabMemory() {
  try {
    return window === top ? sessionStorage : undefined;
  } catch {
    return undefined;
  }
}

export function openPage() {
  const saved = JSON.parse(document.getElementById("saved")?.textContent ?? "null");
  const place = /** @type {HTMLElement} */ (document.getElementById("explorer"));
  const host = saved ? inSavedPage(saved) : onServer();
  start(place, { ...host, memory: tabMemory() }, false);
  addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target !== document.body) return;
    event.preventDefault();
    place.shadowRoot?.querySelector("input")?.focus();
  });
}

/**
 * What anywidget calls for each display of the widget.
 * @param {{model: WidgetModel, el: HTMLElement}} context
 */
function render({ model, el }) {
  /** @type {Map<string, (reply: Reply) => void>} */
  const pending = new Map();
  /** All displays hear every reply. @param {{id: string, reply: Reply}} message */
  const hear = ({ id, reply }) => {
    pending.get(id)?.(reply);
    pending.delete(id);
  };
  /** @type {Host["send"]} */
  const send = (request) =>
    new Promise((resolve) => {
      const id = String(Math.random());
      pending.set(id, resolve);
      model.send({ id, request });
    });
  model.on("msg:custom", hear);

  // JupyterLab takes no keys from such an element, and marks its theme on the body.
  const place = html("div", { "data-lm-suppress-shortcuts": "true", style: "height: 640px" });
  const followTheme = () => {
    const isLight = document.body.dataset.jpThemeLight;
    place.style.setProperty(
      "--scheme",
      isLight ? (isLight === "true" ? "light" : "dark") : "light dark",
    );
  };
  const observer = new MutationObserver(followTheme);
  observer.observe(document.body, { attributeFilter: ["data-jp-theme-light"] });
  followTheme();
  el.append(place);
  start(place, { isLive: true, send }, true);
  return () => {
    model.off("msg:custom", hear);
    observer.disconnect();
  };
}

export default { render };
