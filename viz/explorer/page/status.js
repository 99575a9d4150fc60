// Around the picture: log Z, the notes on it, what went wrong, and the legend.
// None of these changes its size with the evidence, since that would move the picture.

import { hint, html, sentence } from "./dom.js";
import { figure, signed } from "./numbers.js";
import { menu } from "./toolbar.js";

const SAVED = "This is a saved page. New evidence needs the live explorer";

export class Status {
  logZ = html("span", { class: "log-z", role: "status" });
  notes = menu("");
  alert = html("div", { class: "alert", role: "alert" });
  legend = html("div", { class: "keys legend" });
  element = html("div", { class: "status" }, [this.logZ, this.notes.element]);

  /** @param {boolean} isLive */
  constructor(isLive) {
    this.isLive = isLive;
    this.notes.element.classList.add("notes");
  }

  /** @param {Answer} answer @param {Answer} earlier */
  show(answer, earlier) {
    /** Rounding leaves 1e-16 where 0 is meant. @param {number} x */
    const tidy = (x) => Number(x.toFixed(6));
    const { logZ, engine } = answer;
    const isNew = answer.findings !== earlier.findings;
    const change = isNew && logZ !== null && earlier.logZ !== null ? logZ - earlier.logZ : null;
    const words = [
      change === null ? "" : `(change ${signed(tidy(change), 12)})`,
      engine && `· ${engine}`,
    ];
    this.logZ.replaceChildren(
      html("b", {}, [
        logZ === null ? "log Z is out of reach" : `log Z = ${figure(tidy(logZ), 12)}`,
      ]),
      html("span", { class: "hint" }, [` ${words.join(" ")}`]),
    );
    this.logZ.title = this.logZ.textContent ?? "";
    const notes = [...answer.notes, ...(this.isLive ? [] : [SAVED])].map(sentence);
    this.notes.summary.textContent = notes.join(" ");
    this.notes.box.replaceChildren(...notes.map(hint));
    this.notes.element.classList.toggle("none", !notes.length);
  }

  /** @param {string} message none, if it is empty */
  warn(message) {
    this.alert.textContent = message && sentence(message);
  }

  /** @param {Picture} picture */
  explain(picture) {
    /** @param {string} text @param {import("./dom.js").Properties} look */
    const key = (text, look) => html("span", {}, [html("i", look), text]);
    this.legend.replaceChildren(
      key("observed", { style: "background: var(--shade); border-color: var(--ink)" }),
      key("soft evidence", { style: "background: var(--track); border-color: var(--ink)" }),
      key("MAP state", { style: "background: var(--orange)" }),
      ...(this.isLive ? [key("before the last change", { class: "tick" })] : []),
      ...picture.legend.map(({ text, fill, outline, dashed }) =>
        key(text, {
          style: `background: var(--${fill}); border-color: var(--${outline})`,
          class: dashed && "dashed",
        }),
      ),
    );
  }
}
