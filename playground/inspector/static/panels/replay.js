// The run on show, replayed under the constraint that is being typed.

import { keepAnswered } from "../answers.js";
import { el, part, quiet, withCode } from "../elements.js";
import { setupKey } from "../setup.js";
import { constraintProblem, isReplayable, stepCount } from "../store.js";
import { sideBySide } from "./side_by_side.js";

const WAIT_MS = 350;
const MOST_UNASKED = 200; // A longer run takes seconds to replay, so it waits for a click.

export function replay(element, context) {
  const { store, driver } = context;
  const [asking, going] = ["replay", "go"].map((name) => element.querySelector(`[name="${name}"]`));
  const isShown = (state) => isReplayable(state) && !state.pending;
  const isWanted = (state) =>
    !state.recorded && (stepCount(state) <= MOST_UNASKED || state.replayAsked === state.setup);
  asking.addEventListener("click", () => store.set({ replayAsked: store.state.setup }));
  going.addEventListener("click", () => {
    element.closest(".dp").querySelector('[name="play"]').focus({ preventScroll: true });
    driver.toggle();
  });

  store.watch(
    (state) => [isShown(state), isWanted(state), state.check, constraintProblem(state)],
    (shown, wanted, check, problem) => {
      element.hidden = !shown;
      asking.hidden = wanted || Boolean(problem);
      going.hidden = part(element, "pair").hidden = Boolean(problem);
      const sentence = problem
        ? "The constraint has an error, so this is the last run, as it was."
        : check?.run;
      part(element, "verdict").replaceChildren(
        el("strong", {}, "Edited. "),
        ...withCode(sentence ?? ""),
      );
    },
  );

  const question = (state) =>
    isShown(state) && isWanted(state) && !constraintProblem(state)
      ? { run: state.run.id, count: stepCount(state), setup: setupKey(state.setup) }
      : null;
  const show = (answer) => {
    const pair = part(element, "pair");
    // The last replay stays, dimmed, so that the page does not jump at each keystroke.
    pair.ariaBusy = !answer;
    if (!answer && !isShown(store.state)) pair.replaceChildren();
    if (answer?.problem) pair.replaceChildren(quiet(`✕ ${answer.problem.message}`));
    else if (answer) pair.replaceChildren(sideBySide(answer), quiet(...withCode(answer.sentence)));
  };
  keepAnswered(context, "replay", question, show, { waitMs: WAIT_MS });
}
