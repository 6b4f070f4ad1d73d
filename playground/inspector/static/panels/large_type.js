// Large type, for a projector.

import { onResize, rootOf } from "../elements.js";

// A projected picture is equally wide at any resolution, so the page is laid out at this width
// and then scaled to fill the window.
const WIDTH = 930;
const LEAST_SCALE = 1.15;
const MOST_SCALE = 1.8;

/** @type {Panel} */
export function largeType(button, { store, signal }) {
  const root = rootOf(button);
  button.addEventListener("click", () => store.set({ large: !store.state.large }));

  function measure() {
    if (!store.state.large || !root.parentElement) return;
    const filling = root.parentElement.clientWidth / WIDTH;
    const scale = Math.max(LEAST_SCALE, Math.min(filling, MOST_SCALE));
    root.style.setProperty("--dp-enlarged", scale.toFixed(3));
    // A transform takes up no room of its own, so the stylesheet needs the height to make some.
    root.style.setProperty("--dp-height", `${root.offsetHeight}px`);
  }
  onResize(root, signal, () => requestAnimationFrame(measure));
  store.watch(
    ({ large }) => [large],
    (large) => {
      button.ariaPressed = String(large);
      root.toggleAttribute("data-large", large);
      measure();
    },
  );
}
