// The step in a sentence: its finding if it has one, with the fix.

import { keepAnswered, settledRun } from "../answers.js";
import { chip, el, smallButton, withCode } from "../elements.js";
import { currentStep } from "../store.js";

const WAIT_MS = 150;
const NO_STEP = {
  headline: "No step yet.",
  sentence: ["Step writes one token, and Play goes on to the end."],
};

export function banner(element, context) {
  const { store, driver } = context;
  let foundFor = null;

  // Findings stay while the same run grows or is walked through, and go with it.
  const showFindings = (answer, args) => {
    if (!Array.isArray(answer)) return;
    foundFor = args.run;
    store.set({ findings: answer });
  };
  keepAnswered(context, "findings", settledRun, showFindings, { waitMs: WAIT_MS, keep: true });

  store.watch(
    (state) => [
      currentStep(state),
      state.run?.id === foundFor && state.findings.find(({ step }) => step === state.cursor),
    ],
    (step, finding) => {
      element.classList.toggle("dp-overruled", Boolean(finding || step?.summary.overruled));
      const { headline, sentence } = step?.summary ?? NO_STEP;
      const pieces = finding
        ? withCode(finding.text)
        : sentence.map((piece) => (typeof piece === "string" ? piece : chip(piece)));
      const title = finding ? withCode(finding.title.replace(/[^.?!]$/, "$&.")) : [headline];
      const fix = finding?.fix;
      element.replaceChildren(
        el("p", {}, el("strong", {}, ...title), " ", ...pieces),
        fix && !store.state.recorded ? fixButton(fix, driver, element) : "",
      );
    },
  );
}

function fixButton(fix, driver, element) {
  const button = smallButton("", () => {
    element.closest(".dp").querySelector('[name="play"]').focus({ preventScroll: true });
    driver.applyFix(fix);
  });
  button.append(...withCode(fix.label));
  return button;
}
