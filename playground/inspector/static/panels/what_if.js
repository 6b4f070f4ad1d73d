// Force a text at the step on show, or see how the model would have gone on with no constraint.

import { chip, find, part, quietSpan } from "../elements.js";
import { shownStep, watchQuery } from "../queries.js";

const WAIT_MS = 200; // It takes forward passes, so it waits until the step on show stays.

/** @type {Panel} */
export function whatIf(element, context) {
  const { store, driver } = context;
  const form = find(element, "form");
  const input = find(element, "input");
  const toggle = find(element, '[name="unconstrained"]');
  const continuation = part(element, "free");

  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (!input.value) return input.focus();
    await driver.branch({ text: input.value });
    if (!store.state.problem) input.value = "";
  });
  input.addEventListener(
    "input",
    () => store.state.problem?.place === "branch" && store.set({ problem: null }),
  );
  toggle.addEventListener("click", () => store.set({ unconstrained: !store.state.unconstrained }));

  store.watch(
    ({ cursor, unconstrained }) => [Math.max(0, cursor), unconstrained],
    (step, shown) => {
      input.placeholder = `Text to force at step ${step}`;
      toggle.ariaPressed = String(shown);
      continuation.hidden = !shown;
    },
  );

  watchQuery(context, "unconstrained", {
    args: (state) => state.unconstrained && shownStep(state),
    waitMs: WAIT_MS,
    cache: true,
    show({ answer, problem }) {
      if (!answer) return continuation.replaceChildren(quietSpan(problem?.message ?? "…"));
      continuation.replaceChildren(
        quietSpan(`With no constraint from step ${store.state.cursor}:`),
        ...answer.tokens.map((token) => chip(token)),
        answer.ended ? "" : quietSpan("…"),
      );
    },
  });
}
