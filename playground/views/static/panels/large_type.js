// Large type, for a projector.

import { onResize } from "../elements.js";

export function largeType(button, { store, signal }) {
  const root = button.closest(".dp");
  button.addEventListener("click", () => store.set({ large: !store.state.large }));
  // A transform takes up no room of its own, so the stylesheet needs the height to make some.
  const measure = () =>
    store.state.large && root.style.setProperty("--dp-height", `${root.offsetHeight}px`);
  onResize(root, signal, measure);
  store.watch(
    ({ large }) => [large],
    (large) => {
      button.ariaPressed = large;
      root.toggleAttribute("data-large", large);
    },
  );
}
