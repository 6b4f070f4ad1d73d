// Large type, for a projector.

import { onResize } from "../elements.js";

// A projector's picture is as wide whatever its pixels, so the page is laid out at one width.
const WIDTH = 930;
const [LEAST, MOST] = [1.15, 1.8];

export function largeType(button, { store, signal }) {
  const root = button.closest(".dp");
  button.addEventListener("click", () => store.set({ large: !store.state.large }));

  function measure() {
    if (!store.state.large) return;
    const scale = root.parentElement.clientWidth / WIDTH;
    root.style.setProperty("--dp-enlarged", Math.max(LEAST, Math.min(scale, MOST)).toFixed(3));
    // A transform takes up no room of its own, so the stylesheet needs the height to make some.
    root.style.setProperty("--dp-height", `${root.offsetHeight}px`);
  }
  onResize(root, signal, () => requestAnimationFrame(measure));
  store.watch(
    ({ large }) => [large],
    (large) => {
      button.ariaPressed = large;
      root.toggleAttribute("data-large", large);
      measure();
    },
  );
}
