// Around the picture: the evidence, log Z, what went wrong, and the legend.

import { signed } from "./details.js";
import { button, figure, hint, html, sentence } from "./dom.js";

export class Status {
  logZ = html("span", { class: "log-z", role: "status" });
  findings = html("span", { class: "findings", tabindex: -1 });
  notes = html("div", { class: "notes" });
  alert = html("div", { class: "alert", role: "alert" });
  legend = html("div", { class: "keys legend" });
  element = html("div", { class: "status" }, [this.logZ, this.findings, this.notes]);

  /** @param {Model} model @param {Actions} actions @param {(() => void) | null} clear */
  constructor(model, actions, clear) {
    this.model = model;
    this.actions = actions;
    this.clear = clear;
  }

  /** @param {Answer} answer */
  show(answer) {
    /** Rounding leaves 1e-16 where 0 is meant. @param {number} x */
    const tidy = (x) => Number(x.toFixed(6));
    const change = answer.change === null ? "" : `(change ${signed(tidy(answer.change), 12)}) `;
    this.logZ.replaceChildren(
      html("b", {}, [`log Z = ${figure(tidy(answer.logZ), 12)}`]),
      html("span", { class: "hint" }, [` ${change}· ${answer.engine}`]),
    );
    const chips = answer.findings.map(({ variable, text }) => this.chip(variable, text));
    const hadFocus = this.findings.matches(":focus-within");
    this.findings.replaceChildren(
      ...(chips.length ? chips : [html("span", { class: "hint" }, ["No evidence"])]),
    );
    if (this.clear && chips.length > 1) this.findings.prepend(button("Retract all", this.clear));
    if (hadFocus) this.findings.focus();
    this.notes.replaceChildren(...answer.notes.map((note) => hint(sentence(note))));
    if (!this.clear)
      this.notes.append(hint("This is a saved page. New evidence needs the live explorer."));
  }

  /** @param {number} variable @param {string} text */
  chip(variable, text) {
    const finding = `${this.model.variables[variable].name} ${text}`;
    if (!this.clear) return html("span", { class: "chip" }, [finding]);
    const retract = () => this.actions.toggle(variable, null);
    return button(`${finding} ×`, retract, { class: "chip", "aria-label": `Retract ${finding}` });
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
      key("MAP state", { style: "background: var(--orange)" }),
      ...(this.clear ? [key("before the last change", { class: "tick" })] : []),
      ...picture.legend.map(({ text, fill, outline, dashed }) =>
        key(text, {
          style: `background: var(--${fill}); border-color: var(--${outline})`,
          class: dashed && "dashed",
        }),
      ),
    );
  }
}
