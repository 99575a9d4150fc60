// A second click in one spot acts only on what the first was aimed at.

const CONTROLS = "button, summary, label, li, .state, .variable, .factor, .input";
const SOON = 500; // milliseconds
const NEAR = 4; // pixels

/**
 * A click may close a list or fill the pane. The next one in that spot is dropped if it comes
 * before the user could have seen what lies there now. If the click zoomed the picture, the next
 * one is dropped however late it comes, unless the pointer has gone elsewhere in between.
 * @param {HTMLElement} root @param {() => unknown} outlook changes whenever the picture moves
 */
export function guardClicks(root, outlook) {
  /** @type {{event: MouseEvent, control: Element | null, outlook: unknown} | undefined} */
  let first;
  const forget = () => (first = undefined);
  /** @param {MouseEvent} a @param {MouseEvent} b */
  const isNear = (a, b) => Math.hypot(a.screenX - b.screenX, a.screenY - b.screenY) < NEAR;

  /** @param {MouseEvent} event */
  const guard = (event) => {
    if (!event.isTrusted || !event.detail) return; // It came from a key, or from a label.
    const control = /** @type {Element} */ (event.target).closest(CONTROLS);
    if (first && (event.detail > 1 || isNear(event, first.event))) {
      const isQuick = event.detail > 1 || event.timeStamp - first.event.timeStamp < SOON;
      const hasMoved = control instanceof SVGElement && outlook() !== first.outlook;
      if (hasMoved || (isQuick && control !== first.control)) {
        event.stopPropagation();
        event.preventDefault();
        if (!isQuick) forget();
        return;
      }
    }
    first = { event, control, outlook: outlook() };
  };
  root.addEventListener("click", guard, true);
  for (const name of ["keydown", "beforeinput", "wheel"]) root.addEventListener(name, forget, true);
  root.addEventListener("pointermove", (event) => {
    if (first && event.pointerType === "mouse" && !isNear(event, first.event)) forget();
  });
}
