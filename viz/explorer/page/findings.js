// The evidence above the picture: a count, and a chip for each finding.

import { button, html } from "./dom.js";

const MOST_NAMED = 6; // states, in one chip

/** @param {Finding} a @param {Finding} b */
export function isSame(a, b) {
  return String(a) === String(b);
}

export class FindingsBar {
  count = html("span", { class: "count" });
  strip = html("span", { class: "findings" });
  /** @type {{finding: Finding, chip: HTMLButtonElement}[]} */
  chips = [];

  /** @param {Model} model @param {Actions} actions @param {boolean} isLive */
  constructor(model, actions, isLive) {
    this.model = model;
    this.actions = actions;
    this.isLive = isLive;
    this.clear = button("Retract all", () => actions.retractAll(), { hidden: !isLive });
    this.element = html("div", { class: "evidence" }, [this.count, this.strip, this.clear]);
  }

  /**
   * A chip that is retracted stays in its place, struck through, until something new is observed.
   * So its neighbour never slides under the pointer, and a second click brings it back.
   * @param {Finding[]} findings
   */
  show(findings) {
    const held = new Set(findings.map(String));
    const known = new Set(this.chips.map(({ finding }) => String(finding)));
    if (findings.some((finding) => !known.has(String(finding)))) {
      // Likelihoods can't be clicked into being again, so their chips stay for good.
      const spare = this.chips.map((x) => x.finding).filter((x) => x[2] && !held.has(String(x)));
      this.chips = [...findings, ...spare].map((finding) => ({
        finding,
        chip: this.chip(finding),
      }));
      this.strip.replaceChildren(...this.chips.map(({ chip }) => chip));
      this.strip.scrollLeft = 0;
    }
    for (const { finding, chip } of this.chips) {
      const isHeld = !chip.classList.toggle("retracted", !held.has(String(finding)));
      if (this.isLive) chip.ariaLabel = `${isHeld ? "Retract" : "Restore"} ${chip.textContent}`;
    }
    const count = findings.length.toLocaleString("en");
    this.count.textContent = held.size
      ? `${count} finding${held.size > 1 ? "s" : ""}`
      : "No evidence";
    this.clear.ariaDisabled = String(!held.size);
  }

  /** @param {Finding} finding */
  chip(finding) {
    const [variable, states, weighted] = finding;
    const { name, label, states: labels } = this.model.variables[variable];
    const is = /[=<>]/.test(label || name) ? "is" : "=";
    const named = states.map((state) => labels[state]);
    if (named.length > MOST_NAMED) named.splice(2, named.length - 3, "…");
    const parts = [
      ...(named.length ? [`${named.length > 1 ? "is one of" : is} ${named.join(", ")}`] : []),
      ...(weighted ? ["has likelihoods"] : []),
    ];
    const toggle = () => this.actions.toggle(finding);
    return button(`${label || name} ${parts.join(", and ")}`, toggle, {
      class: "chip",
      disabled: !this.isLive,
    });
  }
}
