// The controls above the picture.

import { button, html } from "./dom.js";

const MOST_MATCHES = 12;

/**
 * A box that finds variables by a part of the name.
 * @param {string[]} names @param {(variable: number, byKey: boolean) => void} choose
 */
export function searchBox(names, choose) {
  /** @param {string} text */
  const folded = (text) =>
    text
      .normalize("NFKD")
      .replace(/[\p{M}\s()]/gu, "")
      .toLowerCase();
  const keys = names.map(folded);
  const list = html("ul", { role: "listbox", id: "matches", hidden: true });
  const input = html("input", {
    type: "search",
    role: "combobox",
    placeholder: "Find a variable",
    "aria-label": "Find a variable",
    "aria-controls": "matches",
    autocomplete: "off",
  });
  /** @type {number[]} */
  let matches = [];
  let [current, others] = [0, 0];

  /** @param {boolean} isOpen */
  function showMatches(isOpen) {
    const items = matches.map((variable, i) => {
      const properties = {
        role: "option",
        id: `match-${i}`,
        "aria-selected": String(i === current),
        click: () => pick(variable, false),
      };
      return html("li", properties, [names[variable]]);
    });
    const rest = items.length ? `${others} more; go on typing` : "No variable has that name";
    const hasRest = others || !items.length;
    list.replaceChildren(...items, ...(hasRest ? [html("li", { class: "hint" }, [rest])] : []));
    list.hidden = !isOpen;
    input.setAttribute("aria-expanded", String(isOpen));
    input.setAttribute("aria-activedescendant", `match-${current}`);
  }

  /** @param {number} variable @param {boolean} byKey */
  function pick(variable, byKey) {
    input.value = "";
    matches = [];
    showMatches(false);
    choose(variable, byKey);
  }

  input.addEventListener("input", () => {
    const wanted = folded(input.value.trim());
    /** @param {number} v */
    const rank = (v) =>
      names[v] === input.value ? 0 : keys[v] === wanted ? 1 : keys[v].startsWith(wanted) ? 2 : 3;
    const found = wanted ? keys.flatMap((key, v) => (key.includes(wanted) ? [v] : [])) : [];
    matches = found.sort((a, b) => rank(a) - rank(b)).slice(0, MOST_MATCHES);
    [current, others] = [0, found.length - matches.length];
    showMatches(wanted !== "");
  });
  input.addEventListener("keydown", (event) => {
    const way = { ArrowDown: 1, ArrowUp: matches.length - 1 }[event.key];
    if (event.key === "Escape") showMatches(false);
    if (!matches.length) return;
    if (event.key === "Enter") {
      event.preventDefault();
      pick(matches[current], true);
    } else if (way !== undefined) {
      event.preventDefault();
      current = (current + way) % matches.length;
      showMatches(true);
    }
  });
  // The box keeps the focus, or the list would close before the click arrives.
  list.addEventListener("mousedown", (event) => event.preventDefault());
  input.addEventListener("blur", () => showMatches(false));
  return { input, element: html("div", { class: "search" }, [input, list]) };
}

/**
 * Buttons of which one is pressed.
 * @template {string} Key
 * @param {string} label @param {Record<Key, string>} titles @param {(key: Key) => void} choose
 */
export function switcher(label, titles, choose) {
  const keys = /** @type {Key[]} */ (Object.keys(titles));
  const buttons = keys.map((key) => button(titles[key], () => choose(key)));
  /** @param {Key} chosen */
  const show = (chosen) =>
    keys.forEach((key, i) => buttons[i].setAttribute("aria-pressed", String(key === chosen)));
  return {
    show,
    element: html("div", { class: "switcher", role: "group", "aria-label": label }, buttons),
  };
}

/**
 * A box that drops down over the page. A button in it closes it, and so does a click beside it,
 * which then does nothing else.
 * @param {string} title @param {Element[]} [items]
 */
export function menu(title, items = []) {
  const [summary, box] = [html("summary", {}, [title]), html("div", {}, items)];
  const beside = html("span", { class: "beside" });
  const element = html("details", { class: "menu" }, [summary, beside, box]);
  const close = () => {
    element.open = false;
    summary.focus();
  };
  beside.addEventListener("click", close);
  box.addEventListener("click", ({ target }) => {
    if (target instanceof Element && target.closest("button:enabled")) close();
  });
  element.addEventListener("keydown", (event) => event.key === "Escape" && close());
  element.addEventListener("focusout", ({ relatedTarget }) => {
    if (relatedTarget instanceof Node && !element.contains(relatedTarget)) element.open = false;
  });
  return { element, summary, box };
}

/** @param {HTMLElement} root */
export function themeButton(root) {
  const flip = () => {
    const scheme = getComputedStyle(root).colorScheme;
    const prefersDark = matchMedia("(prefers-color-scheme: dark)").matches;
    const isDark = scheme === "dark" || (scheme !== "light" && prefersDark);
    root.style.colorScheme = isDark ? "light" : "dark";
  };
  return button("◐", flip, { "aria-label": "Light or dark", title: "Light or dark" });
}
