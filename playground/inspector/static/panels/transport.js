// The buttons that move through the run, and where it stands.

import { counted, part } from "../elements.js";
import { canStep, stepCount } from "../store.js";

const SIGNS = { valid: "✓ ", invalid: "✕ ", plain: "" };

export function transport(element, { store, driver }) {
  const actions = {
    reset: driver.reset,
    back: driver.back,
    step: driver.step,
    play: driver.toggle,
    prune: driver.nextBigPrune,
  };
  const button = (name) => element.querySelector(`[name="${name}"]`);
  for (const [name, action] of Object.entries(actions)) {
    // A button that is truly disabled drops the focus, and the keys with it.
    button(name).addEventListener("click", () => button(name).ariaDisabled !== "true" && action());
  }

  for (const box of element.querySelectorAll(".dp-shortcuts input")) {
    box.addEventListener("change", () => {
      store.set({ shortcuts: { ...store.state.shortcuts, [box.name]: box.checked } });
    });
  }
  store.watch(
    ({ recorded }) => [Boolean(recorded)],
    (recorded) => (element.querySelector(".dp-shortcuts").hidden = recorded),
  );

  store.watch(
    (state) => [state.cursor, canStep(state), state.playing, state.pending > 0],
    (cursor, open, playing, busy) => {
      button("back").ariaDisabled = cursor <= 0;
      button("prune").ariaDisabled = cursor < 0;
      button("step").ariaDisabled = !open;
      button("play").ariaDisabled = !open && !playing;
      button("play").textContent = playing ? "Pause" : "Play";
      element.closest(".dp-run").ariaBusy = busy;
    },
  );

  store.watch(
    (state) => [state.cursor, stepCount(state), state.run?.outcome],
    (cursor, count, outcome) => {
      const tokens = counted(count, "token");
      part(element, "position").textContent = count ? `step ${cursor} · ${tokens}` : "no steps yet";
      const verdict = part(element, "outcome");
      verdict.textContent = outcome ? SIGNS[outcome.tone] + outcome.label : "";
      verdict.title = outcome?.message ?? "";
      verdict.dataset.tone = outcome?.tone ?? "";
    },
  );
}
