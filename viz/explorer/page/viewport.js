// Pans and zooms a drawing, by dragging, by the wheel and with two fingers.

const LEGIBLE = 0.45; // pixels for each point, below which no text is drawn
const LARGEST_FIT = 1.7;
const MARGIN = 16; // pixels

export class Viewport {
  x = 0;
  y = 0;
  scale = 1;
  /** Until the user moves it, the drawing follows the window's size. Later it keeps its centre. */
  isFitted = true;
  /** Whether the press that just ended was a drag, and so no click. */
  dragged = false;
  /** The window's size when the drawing was last placed. @type {Point} */
  shownAt = [0, 0];
  /** @type {Box} */
  frame = [0, 0, 1, 1];
  /** @type {Map<number, Point>} */
  pointers = new Map();

  /** @param {SVGSVGElement} window @param {SVGGElement} drawing */
  constructor(window, drawing) {
    this.window = window;
    this.drawing = drawing;
    window.addEventListener("pointerdown", (event) => {
      this.pointers.set(event.pointerId, this.within(event));
      this.dragged = false;
    });
    window.addEventListener("pointermove", (event) => this.drag(event));
    for (const name of /** @type {const} */ (["pointerup", "pointercancel", "pointerleave"])) {
      window.addEventListener(name, (event) => this.pointers.delete(event.pointerId));
    }
    new ResizeObserver(() => {
      const [was, now] = [this.shownAt, this.size];
      if (this.isFitted) this.fit();
      else if (was[0] && now[0]) this.pan((now[0] - was[0]) / 2, (now[1] - was[1]) / 2);
    }).observe(window);
  }

  get isLegible() {
    return this.scale >= LEGIBLE;
  }

  /** Where the user has moved the drawing; or null, while it is fitted. @returns {Outlook} */
  get outlook() {
    return this.isFitted ? null : [this.x, this.y, this.scale];
  }

  /** @returns {Point} */
  get size() {
    const { width, height } = this.window.getBoundingClientRect();
    return [width, height];
  }

  /** @param {Box} [frame] */
  fit(frame = this.frame) {
    this.frame = frame;
    this.centre(frame, Math.min(LARGEST_FIT, this.scaleFor(frame)));
    this.isFitted = true;
  }

  /**
   * Move only if the box is out of sight or too small to read.
   * @param {Box} box @param {boolean} isSought so that it should also be easy to read
   */
  reveal(box, isSought) {
    const [width, height] = this.size;
    const [left, top] = [this.x + box[0] * this.scale, this.y + box[1] * this.scale];
    const [right, bottom] = [left + box[2] * this.scale, top + box[3] * this.scale];
    const isClear = this.scale >= (isSought ? 2 : 1) * LEGIBLE;
    if (isClear && left >= 0 && top >= 0 && right <= width && bottom <= height) return;
    this.centre(box, Math.min(isClear ? this.scale : 1.3, this.scaleFor(box)));
  }

  /** @param {number} factor @param {Point} [about] */
  zoom(factor, about = [this.size[0] / 2, this.size[1] / 2]) {
    const least = Math.min(0.5, this.scaleFor(this.frame) / 2);
    const scale = Math.min(8, Math.max(least, this.scale * factor));
    const ratio = scale / this.scale;
    this.show(
      about[0] - (about[0] - this.x) * ratio,
      about[1] - (about[1] - this.y) * ratio,
      scale,
    );
  }

  /** @param {number} dx @param {number} dy */
  pan(dx, dy) {
    this.show(this.x + dx, this.y + dy, this.scale);
  }

  /** @param {WheelEvent} event */
  roll(event) {
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode === event.DOM_DELTA_PIXEL ? 1 : 30);
    this.zoom(Math.exp(-pixels / 400), this.within(event));
  }

  /** @param {PointerEvent} event */
  drag(event) {
    const last = this.pointers.get(event.pointerId);
    const now = this.within(event);
    if (!last || (!this.dragged && distance(last, now) < 5)) return;
    this.dragged = true;
    this.window.setPointerCapture(event.pointerId);
    const other = [...this.pointers.values()].find((point) => point !== last);
    if (other) this.zoom(distance(now, other) / Math.max(1, distance(last, other)), other);
    else this.pan(now[0] - last[0], now[1] - last[1]);
    this.pointers.set(event.pointerId, now);
  }

  /** @param {MouseEvent} event @returns {Point} */
  within(event) {
    const { left, top } = this.window.getBoundingClientRect();
    return [event.clientX - left, event.clientY - top];
  }

  /** @param {Box} box */
  scaleFor(box) {
    const [width, height] = this.size.map((side) => Math.max(side - 2 * MARGIN, 40));
    return Math.min(width / Math.max(box[2], 1), height / Math.max(box[3], 1));
  }

  /** @param {Box} box @param {number} scale */
  centre([left, top, width, height], scale) {
    const [across, down] = this.size;
    this.show(
      across / 2 - (left + width / 2) * scale,
      down / 2 - (top + height / 2) * scale,
      scale,
    );
  }

  /** @param {number} x @param {number} y @param {number} scale */
  show(x, y, scale) {
    Object.assign(this, { x, y, scale, isFitted: false, shownAt: this.size });
    this.drawing.setAttribute("transform", `translate(${x} ${y}) scale(${scale})`);
    this.window.classList.toggle("far", !this.isLegible);
  }
}

/** @param {Point} a @param {Point} b */
function distance(a, b) {
  return Math.hypot(a[0] - b[0], a[1] - b[1]);
}
