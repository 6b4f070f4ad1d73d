// What went wrong in the run, each with a jump to its step and perhaps a fix.

import { keepAnswered, settledRun } from "../answers.js";
import { el, keyed, quiet, redraw, smallButton, withCode } from "../elements.js";
import { stepCount } from "../store.js";

const WAIT_MS = 150;

export function findings(element, context) {
  const { store, driver, showCount } = context;
  let found = null; // { run, answer }. It stays while the same run grows.

  const applies = (fix) => fix && !store.state.recorded;

  function row({ kind, step, title, text, fix }) {
    const jump = smallButton(`Step ${step}`, () => driver.select(step), {
      ariaLabel: `Show step ${step}`,
    });
    const apply = () => {
      element
        .closest(".dp-dock")
        .querySelector('[aria-selected="true"]')
        .focus({ preventScroll: true });
      driver.applyFix(fix);
    };
    const item = el(
      "li",
      {},
      keyed(`${kind} ${step}`, jump),
      el("p", {}, el("strong", {}, title), " ", ...withCode(text)),
      applies(fix) ? keyed(`fix ${kind} ${step}`, smallButton(fix.label, apply)) : "",
    );
    Object.assign(item.dataset, { kind, step });
    return item;
  }

  function draw() {
    const answer = found && found.run === store.state.run?.id ? found.answer : null;
    showCount(answer?.length);
    if (answer?.length) redraw(element, el("ul", { className: "dp-findings" }, ...answer.map(row)));
    else element.replaceChildren(quiet(answer?.problem?.message ?? nothing(store.state, answer)));
    mark(store.state.cursor);
  }

  function mark(cursor) {
    for (const item of element.querySelectorAll("li")) {
      item.ariaCurrent = Number(item.dataset.step) === cursor ? "step" : null;
    }
  }

  const take = (answer, args) => {
    if (!answer) return;
    found = { run: args.run, answer };
    draw();
  };
  keepAnswered(context, "findings", settledRun, take, { waitMs: WAIT_MS, keep: true });
  store.watch((state) => [state.run?.id, stepCount(state) > 0, state.playing], draw);
  store.watch(({ cursor }) => [cursor], mark);
}

function nothing(state, answer) {
  if (!stepCount(state)) return "Findings appear here once the run has a step.";
  if (state.playing) return "The run is read when it stops or is paused.";
  if (!answer) return "Reading the run…";
  return state.run.outcome
    ? "None of the known faults shows in this run. That does not make its text right."
    : "Nothing so far. Play the run to its end.";
}
