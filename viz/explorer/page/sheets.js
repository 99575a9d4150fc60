// Tables in the side pane.

import { button, hint, html, sentence } from "./dom.js";
import { figure, fromLog } from "./numbers.js";

const ROWS_AT_ONCE = 200;
const WIDEST_KEY = 24; // characters

/** A table that scrolls, with its title and its notes. @param {Sheet} sheet */
export function sheetOf({ title, head, keys, rows, notes }, asLogs = false) {
  const widths = head.slice(0, keys).map((text, i) => {
    const heading = Math.min(text.length, WIDEST_KEY / 2); // A longer one wraps.
    const longest = rows.reduce((most, row) => Math.max(most, String(row[i]).length), heading);
    return 1.15 * Math.min(longest, keys > 1 ? WIDEST_KEY : Infinity) + 1;
  });

  /**
   * A row's keys share one cell, which stays in sight and wraps, so that it never hides the numbers.
   * @param {Cell[]} cells @param {"row" | "col"} scope
   */
  const line = (cells, scope) => {
    const names = widths.map((width, i) =>
      html("span", { title: String(cells[i]), style: `width: ${width}ch` }, [String(cells[i])]),
    );
    const values = cells.slice(keys).map((cell) => {
      const text = typeof cell === "string" ? cell : (asLogs ? figure : fromLog)(cell ?? -Infinity);
      return scope === "col" ? html("th", { scope }, [text]) : html("td", {}, [text]);
    });
    const key = html("th", { scope, class: "key" }, [html("div", {}, names)]);
    return html("tr", {}, keys ? [key, ...values] : values);
  };

  const body = html("tbody");
  const extend = () => {
    const count = body.children.length;
    body.append(...rows.slice(count, Math.max(4 * count, ROWS_AT_ONCE)).map((x) => line(x, "row")));
    more.disabled = body.children.length === rows.length;
  };
  const more = button("More rows", extend, { hidden: rows.length <= ROWS_AT_ONCE });
  extend();
  const table = html("table", {}, [html("thead", {}, [line(head, "col")]), body]);
  return [
    html("h3", {}, [title]),
    html("div", { class: "grid", tabindex: 0 }, [table]),
    more,
    ...notes.map((note) => hint(sentence(note))),
  ];
}
