// Force a text at the step on show, or see how the model would have gone on with no constraint.

import { keepAnswered, shownStep } from "../answers.js";
import { chip, el, part } from "../elements.js";

const WAIT_MS = 200; // It takes forward passes, so it waits until the step on show stays.

export function whatIf(element, context) {
  const { store, driver } = context;
  const [form, input, toggle] = ["form", "input", '[name="unconstrained"]'].map((selector) =>
    element.querySelector(selector),
  );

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
      toggle.ariaPressed = shown;
      part(element, "free").hidden = !shown;
    },
  );

  const question = (state) => (state.unconstrained ? shownStep(state) : null);
  const show = (answer, args) => {
    const note = (text) => el("span", { className: "dp-quiet" }, text);
    if (!answer?.tokens)
      return part(element, "free").replaceChildren(note(answer?.problem.message ?? "…"));
    part(element, "free").replaceChildren(
      note(`With no constraint from step ${args.step}:`),
      ...answer.tokens.map((token) => chip(token)),
      answer.ended ? "" : note("…"),
    );
  };
  keepAnswered(context, "unconstrained", question, show, { waitMs: WAIT_MS, keep: true });
}
