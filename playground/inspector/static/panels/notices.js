// Short messages: about the run as a whole, its engine and its server, and errors in their places.

import { currentDiagnosis } from "../diagnosis.js";
import { el, findAll, focusControl, quiet, rootOf, smallButton } from "../elements.js";
import { explained } from "../terms.js";
import { editedParts, sentSetup } from "../setup.js";
import { constraintProblem, isBlank, isStale, stepCount } from "../store.js";

/**
 * Errors with these places are shown in the editor's column, so the run points to them.
 * @type {Record<string, string>}
 */
const ELSEWHERE = {
  constraint: "the constraint",
  prompt: "the prompt",
  thinking: "the thinking settings",
  sampling: "the sampling",
  callbacks: "the callbacks",
};

/**
 * A line that says what was edited since the run on show. It is hidden while nothing was.
 * @param {Store} store
 */
export function editedNotice(store) {
  const line = el("p", { className: "dp-edited" });
  store.watch(
    (state) => [isStale(state) && stepCount(state) > 0 && state.run?.setup, state.setup],
    (ran, typed) => {
      line.hidden = !ran;
      if (!ran) return line.replaceChildren();
      const parts = editedParts({ ...sentSetup(ran) }, { ...sentSetup(typed) });
      const names = new Intl.ListFormat("en-GB").format(parts);
      const sentence = ` What you see here is from before you changed the ${names}.`;
      line.replaceChildren(el("strong", {}, "Edited."), sentence);
    },
  );
  return line;
}

/** @type {Panel} */
export function notices(element, { store, driver }) {
  const edited = editedNotice(store);
  const goOn = smallButton(`Go on for ${store.state.defaultMaxTokens} more tokens`, () => {
    focusControl(element, "play");
    driver.goOn();
  });
  store.watch(
    (state) => [noticeFor(state), isStale(state), stepCount(state) > 0, mayGoOn(state)],
    (text, stale, hasSteps, offersMore) => {
      const line = el("p", { className: "dp-lead" }, el("span", {}, text), offersMore ? goOn : "");
      rootOf(element).toggleAttribute("data-stale", stale);
      element.replaceChildren(stale && hasSteps ? edited : "", text && line);
    },
  );
}

/** @param {State} state */
const isAtLimit = (state) =>
  state.run?.outcome?.reason === "length" &&
  !state.recorded &&
  stepCount(state) >= (state.maxTokens ?? 0);

/** @param {State} state */
const mayGoOn = (state) =>
  isAtLimit(state) && !isStale(state) && !state.problem && !currentDiagnosis(state)?.loops;

/** @param {State} state */
function noticeFor(state) {
  const { model, problem, run, setup } = state;
  if (isBlank(state)) return "Type or paste a constraint and a prompt, and then press Play.";
  if (problem) {
    const place = problem.place && ELSEWHERE[problem.place];
    return place ? `Nothing ran: see the error in ${place}.` : "";
  }
  if (model?.name === setup.model && !model.ready) {
    return "The model is loading. Step and Play will wait for it.";
  }
  if (state.retaking) return `Taking the run's ${state.retaking.token_ids.length} tokens again…`;
  if (run?.outcome?.reason === "stop" && !isStale(state)) return run.outcome.message;
  if (run?.outcome?.tone !== "invalid" || isStale(state)) return "";
  if (run.outcome.reason === "error" && !state.recorded)
    return `${run.outcome.message} The run so far is kept, and Step or Play goes on with it.`;
  if (currentDiagnosis(state)?.loops && run.outcome.reason === "length")
    return `${run.outcome.message} It loops, so mend what the diagnosis names before you raise the limit.`;
  if (isAtLimit(state) && run.reasoning?.has_ended === false)
    return `${run.outcome.message} To end the reasoning sooner, set a budget under Thinking.`;
  return run.outcome.message;
}

/**
 * Which engine made the run's masks, with its notes.
 * @type {Panel}
 */
export function engine(element, { store }) {
  store.watch(
    (state) => [state.run?.id, isStale(state), Boolean(constraintProblem(state)) || isBlank(state)],
    (_id, stale, hasError) => {
      const { run, recorded } = store.state;
      if (hasError || (stale && recorded)) return element.replaceChildren();
      if (!run || stale) return element.replaceChildren(quiet("Compiles on the next step."));
      const { brief, details, exact, notes } = run.engine;
      element.replaceChildren(
        quiet(exact ? "✓ " : "≈ ", explained(brief, details)),
        ...notes.map((note) => el("p", { className: "dp-quiet dp-note" }, note)),
      );
    },
  );
}

/**
 * What a run on a server has cost, and what that server cannot tell.
 * @type {Panel}
 */
export function server(element, { store }) {
  store.watch(
    ({ run }) => [run?.server],
    (view) => {
      const lines = view ? [view.summary, ...view.notes] : [];
      element.hidden = !view;
      element.replaceChildren(...lines.map((text) => quiet(text)));
    },
  );
}

/** @type {Panel} */
export function recorded(element, { store }) {
  store.watch(
    (state) => [state.recorded],
    (origin) => {
      element.hidden = !origin;
      rootOf(element).toggleAttribute("data-recorded", Boolean(origin));
      element.replaceChildren(el("strong", {}, "A recording. "), origin ?? "");
    },
  );
}

/**
 * A message that stays until it is dismissed, perhaps with a button.
 * @type {Panel}
 */
export function offers(element, { store }) {
  /** @param {Offer} offer */
  const line = ({ text, failed, label, accept }) =>
    el(
      "p",
      { className: failed ? "dp-offer dp-failed" : "dp-offer" },
      el("span", {}, failed ? `✕ ${text}` : text),
      label ? smallButton(label, accept) : "",
      smallButton("Dismiss", () => store.set({ offer: null })),
    );
  store.watch(
    ({ offer, view }) => [(offer?.view ?? view) === view ? offer : null],
    (offer) => element.replaceChildren(offer ? line(offer) : ""),
  );
}

/**
 * Fill each `data-problem` element with the error whose place it lists.
 * @type {Panel}
 */
export function showProblems(root, { store }) {
  store.watch(
    (state) => [state.problem, constraintProblem(state)],
    (...problems) => {
      for (const box of findAll(root, "[data-problem]")) {
        const places = String(box.dataset.problem).split(" ");
        const problem = problems.find((each) => each?.place && places.includes(each.place));
        box.hidden = !problem;
        box.replaceChildren(...(problem ? problemLines(problem) : []));
      }
    },
  );
}

/** @param {Problem} problem */
export function problemLines({ message, hint, line, column }, prefix = "") {
  const place = line ? `Line ${line}${column ? `, column ${column}` : ""}: ` : "";
  const lines = [el("p", {}, el("strong", {}, `✕ ${prefix}${place}`), message)];
  return hint ? [...lines, el("p", { className: "dp-hint" }, hint)] : lines;
}
