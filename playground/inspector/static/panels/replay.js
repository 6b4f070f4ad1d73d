// The run on show, replayed under the constraint that is being typed.

import { find, focusControl, part, quiet, withCode } from "../elements.js";
import { watchQuery } from "../queries.js";
import { setupKey } from "../setup.js";
import { constraintProblem, isBlank, isReplayable, stepCount } from "../store.js";
import { sideBySide } from "./side_by_side.js";

const WAIT_MS = 350;
const MOST_UNASKED = 200; // A longer run takes seconds to replay, so it waits for a click.

/** @param {State} state */
const isShown = (state) => isReplayable(state) && !state.pending && !isBlank(state);

/** @param {State} state */
const isWanted = (state) =>
  !state.recorded && (stepCount(state) <= MOST_UNASKED || state.replayAsked === state.setup);

/** @type {Panel} */
export function replay(element, context) {
  const { store, driver } = context;
  const replayButton = find(element, '[name="replay"]');
  const runButton = find(element, '[name="go"]');
  const pair = part(element, "pair");
  replayButton.addEventListener("click", () => store.set({ replayAsked: store.state.setup }));
  runButton.addEventListener("click", () => {
    focusControl(element, "play");
    driver.toggle();
  });

  store.watch(
    (state) => [isShown(state), isWanted(state), state.check, constraintProblem(state)],
    (shown, wanted, check, problem) => {
      element.hidden = !shown;
      replayButton.hidden = wanted || Boolean(problem);
      runButton.hidden = pair.hidden = Boolean(problem);
      const sentence = problem
        ? "The constraint has an error, so the run cannot be replayed under it."
        : check?.answer?.run;
      part(element, "verdict").replaceChildren(...withCode(sentence ?? ""));
    },
  );

  store.watch(
    ({ isChecking }) => [isChecking],
    (isChecking) => (part(element, "verdict").ariaBusy = String(isChecking)),
  );

  watchQuery(context, "replay", {
    args(state) {
      if (!isShown(state) || !isWanted(state) || constraintProblem(state)) return null;
      return { dependsOn: [state.run?.id, stepCount(state), setupKey(state.setup)] };
    },
    waitMs: WAIT_MS,
    // The last replay stays, dimmed, so that the page does not jump at each keystroke.
    show({ answer, problem }) {
      pair.ariaBusy = String(!answer && !problem);
      if (answer) pair.replaceChildren(...sideBySide(answer));
      else if (problem) pair.replaceChildren(quiet(`✕ ${problem.message}`));
      else if (!isShown(store.state)) pair.replaceChildren();
    },
  });
}
