// A double click acts only on what its first click was aimed at.

const CONTROLS = "button, summary, label, li, .state, .variable, .factor, .input";
const SOON = 500; // milliseconds
const NEAR = 4; // pixels

/**
 * A click may zoom the picture, close a list or fill the pane. The next one in that spot is dropped
 * if it comes before the user could have seen what lies there now.
 * @param {HTMLElement} root @param {() => unknown} outlook changes whenever the picture moves
 */
export function guardClicks(root, outlook) {
  /** @type {{event: MouseEvent, control: Element | null, outlook: unknown} | undefined} */
  let first;
  /** @param {MouseEvent} event */
  const guard = (event) => {
    if (!event.isTrusted || !event.detail) return; // It came from a key, or from a label.
    const control = /** @type {Element} */ (event.target).closest(CONTROLS);
    const isSecond =
      first &&
      (event.detail > 1 ||
        (event.timeStamp - first.event.timeStamp < SOON &&
          Math.hypot(event.screenX - first.event.screenX, event.screenY - first.event.screenY) <
            NEAR));
    const hasMoved = control instanceof SVGElement && outlook() !== first?.outlook;
    if (isSecond && (control !== first?.control || hasMoved)) {
      event.stopPropagation();
      event.preventDefault();
    } else first = { event, control, outlook: outlook() };
  };
  root.addEventListener("click", guard, { capture: true });
  for (const name of ["keydown", "beforeinput"])
    root.addEventListener(name, () => (first = undefined), true);
}
