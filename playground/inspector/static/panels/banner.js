// The step in a sentence: its finding if it has one, with the fix.

import { chip, el, focusControl, smallButton, withCode } from "../elements.js";
import { watchQuery, wholeRun } from "../queries.js";
import { currentStep } from "../store.js";

const WAIT_MS = 150;
const NO_STEP = {
  headline: "No step yet.",
  sentence: ["Step writes one token, and Play goes on to the end."],
};

/** @type {Panel} */
export function banner(element, context) {
  const { store, driver } = context;
  /** @type {string | undefined} */
  let runOfFindings; // Findings stay on show while that run grows or is walked through.

  watchQuery(context, "findings", {
    args: wholeRun,
    waitMs: WAIT_MS,
    cache: true,
    show({ answer: findings }) {
      if (!findings) return;
      runOfFindings = store.state.run?.id;
      store.set({ findings });
    },
  });

  /** @param {State} state */
  const currentFinding = ({ run, findings, cursor }) =>
    run?.id === runOfFindings ? findings.find(({ step }) => step === cursor) : undefined;

  /** @param {py.Fix} fix */
  function fixButton(fix) {
    const button = smallButton("", () => {
      focusControl(element, "play");
      driver.applyFix(fix);
    });
    button.append(...withCode(fix.label));
    return button;
  }

  store.watch(
    (state) => [currentStep(state), currentFinding(state)],
    (step, finding) => {
      element.classList.toggle("dp-overruled", Boolean(finding || step?.summary.overruled));
      const { headline, sentence } = step?.summary ?? NO_STEP;
      const pieces = finding
        ? withCode(finding.text)
        : sentence.map((piece) => (typeof piece === "string" ? piece : chip(piece)));
      const title = finding ? withCode(finding.title.replace(/[^.?!]$/, "$&.")) : [headline];
      element.replaceChildren(
        el("p", {}, el("strong", {}, ...title), " ", ...pieces),
        finding?.fix && !store.state.recorded ? fixButton(finding.fix) : "",
      );
    },
  );
}
