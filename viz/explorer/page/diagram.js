// Draws a picture that Python laid out, and turns clicks and keys on it into actions.

import { Card, lettering, rectangle } from "./bars.js";
import { html, svg } from "./dom.js";
import { Viewport } from "./viewport.js";

const KEYS =
  "The picture. Left and right choose a variable, up and down a state, and Enter observes it.";

/** @type {Record<string, Point>} */
const ARROW_KEYS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

export class Diagram {
  /** By variable. @type {Map<number, Card>} */
  cards = new Map();
  /** By factor. @type {Map<number, SVGElement>} */
  squares = new Map();
  /** The elements that have each class of mark. @type {Map<string, Element[]>} */
  marks = new Map();
  /** The state that is outlined, on which the keys act. */
  cursor = { variable: -1, row: 0 };
  drawing = svg("g");
  arrows = svg("g", { class: "arrows" });
  element = svg("svg", { class: "diagram", tabindex: 0, role: "application", "aria-label": KEYS });
  spoken = html("div", { class: "spoken", "aria-live": "polite" });

  /** @param {Model} model @param {Actions} actions */
  constructor(model, actions) {
    this.model = model;
    this.actions = actions;
    this.element.append(this.drawing);
    this.viewport = new Viewport(this.element, this.drawing);
    this.element.addEventListener("keydown", (event) => this.press(event));
  }

  /** @param {Picture} picture */
  draw(picture) {
    this.cards.clear();
    this.squares.clear();
    const [edges, nodes] = [svg("g", { class: "edges" }, picture.edges.flatMap(strokes)), svg("g")];
    for (const shape of picture.nodes) {
      nodes.append("variable" in shape ? this.card(shape) : this.other(shape));
    }
    this.viewport.fit(picture.frame);
    this.arrows.replaceChildren();
    this.drawing.replaceChildren(edges, this.arrows, nodes);
  }

  /** @param {Answer} answer @param {Answer} earlier */
  show(answer, earlier) {
    const [now, before] = [answer, earlier].map(
      ({ findings }) => new Map(findings.map((x) => [x[0], x])),
    );
    for (const [v, card] of this.cards) {
      card.show(answer, earlier, now.get(v), String(now.get(v)) !== String(before.get(v)));
    }
    this.point(this.cursor.variable, this.cursor.row);
  }

  /**
   * Give a class to these alone.
   * @param {string} name @param {number[]} variables @param {number} [factor]
   */
  mark(name, variables, factor = -1) {
    const elements = [
      ...variables.map((v) => this.cards.get(v)?.element),
      this.squares.get(factor),
    ];
    this.markElements(name, elements);
  }

  /** @param {string} name @param {(Element | undefined)[]} elements */
  markElements(name, elements) {
    for (const element of this.marks.get(name) ?? []) element.classList.remove(name);
    const present = elements.filter((element) => element !== undefined);
    for (const element of present) element.classList.add(name);
    this.marks.set(name, present);
  }

  /** @param {Step | null} step */
  showMessage(step) {
    this.mark("source", step?.source ?? []);
    this.mark("destination", step?.target ?? []);
    this.arrows.replaceChildren(
      ...(step?.arrows ?? []).flatMap((line) => strokes({ ...line, colour: "red" })),
    );
  }

  /** @param {number[]} variables */
  reveal(variables, isSought = false) {
    const shapes = variables.flatMap((v) => this.cards.get(v)?.shape ?? []);
    const boxes = shapes.flatMap((shape) => [shape.box, shape.panel]);
    if (boxes.length) this.viewport.reveal(around(boxes), isSought);
  }

  /**
   * Outline a variable, or a factor and its variables.
   * @param {number[]} variables @param {number} [factor]
   */
  outline(variables, factor) {
    this.mark("chosen", variables, factor);
    const variable = factor === undefined ? (variables[0] ?? -1) : -1;
    this.point(variable, variable === this.cursor.variable ? this.cursor.row : 0);
  }

  /** @param {number} variable @param {number} row */
  point(variable, row) {
    this.cursor = { variable, row };
    const bar = this.cards.get(variable)?.bars[row];
    this.markElements("cursor", [bar?.element]);
    const name = this.model.variables[variable]?.name;
    const text = bar ? `${name}: ${bar.label.textContent} ${bar.value.textContent}` : "";
    if (this.spoken.textContent !== text) this.spoken.textContent = text;
  }

  /** @param {VariableShape} shape */
  card(shape) {
    const card = new Card(shape, this.model.variables[shape.variable]);
    this.cards.set(shape.variable, card);
    this.onClick(card.element, (target) => {
      const row = card.bars.findIndex((bar) => bar.element.contains(target));
      const isLegible = this.viewport.isLegible;
      if (row < 0 && isLegible) this.actions.openDetails();
      this.actions.showVariable(shape.variable, !isLegible);
      if (row >= 0 && isLegible) this.choose(shape.variable, row);
    });
    return card.element;
  }

  /** @param {Shape} shape */
  other(shape) {
    const { box, factor, owner } = shape;
    const style = `fill: var(--${shape.fill}); stroke: var(--${shape.outline})`;
    const group = svg("g", { class: shape.kind });
    if (shape.dots)
      group.append(...shape.dots.map(([cx, cy]) => svg("circle", { cx, cy, r: 0.8 })));
    else
      group.append(
        rectangle(box, shape.radius, { class: shape.dashed ? "shape dashed" : "shape", style }),
      );
    if (shape.text && shape.textAt) group.append(lettering(shape.text, shape.textAt, "name"));
    if (shape.caption && shape.captionAt)
      group.append(lettering(shape.caption, shape.captionAt, "caption"));
    if (shape.kind === "factor") {
      group.prepend(
        rectangle([box[0] - 3, box[1] - 3, box[2] + 6, box[3] + 6], 2, { class: "target" }),
      );
    }
    if (factor !== undefined) {
      group.append(svg("title", {}, [this.model.factors[factor].title]));
      this.squares.set(factor, group);
      this.onClick(group, () => this.actions.showFactor(factor));
    } else if (owner !== undefined) {
      this.onClick(group, () => {
        this.actions.openDetails();
        this.actions.showVariable(owner);
      });
    }
    return group;
  }

  /** @param {Element} element @param {(target: Node) => void} listener */
  onClick(element, listener) {
    element.addEventListener("click", (event) => {
      if (!this.viewport.dragged) listener(/** @type {Node} */ (event.target));
    });
  }

  /** @param {number} variable @param {number} row */
  choose(variable, row) {
    const states = this.cards.get(variable)?.bars[row].states ?? [];
    this.point(variable, row);
    if (states.length) this.actions.toggle([variable, states, false]);
    else this.actions.openDetails();
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const way = ARROW_KEYS[event.key];
    if (way && event.shiftKey) this.viewport.pan(-60 * way[0], -60 * way[1]);
    else if (way) this.step(way);
    else if (event.key === "Enter" || event.key === " ") {
      if (this.cards.has(this.cursor.variable) && !event.repeat)
        this.choose(this.cursor.variable, this.cursor.row);
    } else if (event.key === "+" || event.key === "=") this.viewport.zoom(1.3);
    else if (event.key === "-") this.viewport.zoom(1 / 1.3);
    else if (event.key === "0") this.viewport.fit();
    else return;
    event.preventDefault();
    event.stopPropagation();
  }

  /** Through the variables in reading order, or through one's states. @param {Point} way */
  step([across, down]) {
    /** @param {Card} card */
    const level = (card) => Math.round(card.shape.box[1] / 20);
    const cards = [...this.cards.values()];
    cards.sort((a, b) => level(a) - level(b) || a.shape.box[0] - b.shape.box[0]);
    const here = cards.findIndex((card) => card.shape.variable === this.cursor.variable);
    const card = cards.at(here < 0 ? 0 : (here + across) % cards.length);
    if (!card) return;
    const row =
      here < 0 || across ? 0 : (this.cursor.row + down + card.bars.length) % card.bars.length;
    this.actions.showVariable(card.shape.variable, true);
    this.point(card.shape.variable, row);
  }
}

/** @param {Line} line */
function strokes({ path, head, colour, dashed }) {
  const edge = svg("path", {
    d: path,
    class: dashed ? "edge dashed" : "edge",
    style: `stroke: var(--${colour})`,
  });
  return head ? [edge, svg("path", { d: head, style: `fill: var(--${colour})` })] : [edge];
}

/** @param {Box[]} boxes @returns {Box} */
function around(boxes) {
  const [left, top] = [0, 1].map((i) => Math.min(...boxes.map((box) => box[i])));
  const [right, bottom] = [0, 1].map((i) => Math.max(...boxes.map((box) => box[i] + box[i + 2])));
  return [left, top, right - left, bottom - top];
}
