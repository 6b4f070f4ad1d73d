// What must be said about the run as a whole, and errors at their places.

import { el, smallButton } from "../elements.js";
import { constraintProblem, isReplayable, isStale, stepCount } from "../store.js";

const ELSEWHERE = {
  constraint: "the constraint",
  prompt: "the prompt",
  sampling: "the sampling",
  callbacks: "the callbacks",
};

export function notices(element, { store }) {
  store.watch(
    (state) => [noticeFor(state)],
    (text) => (element.textContent = text),
  );
}

function noticeFor(state) {
  const { model, problem, run } = state;
  const last = stepCount(state) ? " This is the last run, as it was." : "";
  if (problem) {
    const place = ELSEWHERE[problem.place];
    return place ? `Nothing ran: see the error in ${place}.${last}` : "";
  }
  if (model && !model.ready) return `The model is loading. Step and Play will wait for it.${last}`;
  if (state.retaking) return `Taking the run's ${state.retaking.token_ids.length} tokens again…`;
  if (isStale(state) && last && !isReplayable(state)) {
    return "Edited since this run. Step or Play starts a new one, and this one stays as a branch.";
  }
  if (run?.outcome?.tone !== "invalid" || isStale(state)) return "";
  if (run.outcome.reason === "error" && !state.recorded)
    return `${run.outcome.message} The run so far is kept, and Step or Play goes on with it.`;
  const atLimit =
    !state.recorded && run.outcome.reason === "length" && stepCount(state) >= state.maxTokens;
  return run.outcome.message + (atLimit ? " Raise the token limit under Sampling to go on." : "");
}

export function recorded(element, { store }) {
  store.watch(
    (state) => [state.recorded],
    (origin) => {
      element.hidden = !origin;
      element.closest(".dp").toggleAttribute("data-recorded", Boolean(origin));
      element.replaceChildren(el("strong", {}, "A recording. "), origin ?? "");
    },
  );
}

/** Messages that stay until they are dismissed, some with a way forward. */
export function offers(element, { store, driver }) {
  const line = ({ text, failed, label, accept }, dismiss) =>
    el(
      "p",
      { className: failed ? "dp-offer dp-failed" : "dp-offer" },
      el("span", {}, failed ? `✕ ${text}` : text),
      label ? smallButton(label, accept) : "",
      smallButton("Dismiss", () => store.set(dismiss)),
    );
  const setAside = (count) => ({
    text:
      count > 1
        ? `${count} edits that had not run were set aside.`
        : "An edit that had not run was set aside.",
    label: count > 1 ? "Bring back the last" : "Bring it back",
    accept: driver.restoreAside,
  });
  store.watch(
    ({ offer, aside }) => [offer, aside.length],
    (offer, count) =>
      element.replaceChildren(
        offer ? line(offer, { offer: null }) : "",
        count ? line(setAside(count), { aside: [] }) : "",
      ),
  );
}

/** Fill each `data-problem` element with the error whose place it lists. */
export function showProblems(root, { store }) {
  store.watch(
    (state) => [state.problem, constraintProblem(state)],
    (...problems) => {
      for (const box of root.querySelectorAll("[data-problem]")) {
        const problem = problems.find((found) =>
          box.dataset.problem.split(" ").includes(found?.place),
        );
        box.hidden = !problem;
        box.replaceChildren(...(problem ? problemLines(problem) : []));
      }
    },
  );
}

export function problemLines({ message, hint, line, column }, prefix = "") {
  const place = line ? `Line ${line}${column ? `, column ${column}` : ""}: ` : "";
  const lines = [el("p", {}, el("strong", {}, `✕ ${prefix}${place}`), message)];
  return hint ? [...lines, el("p", { className: "dp-hint" }, hint)] : lines;
}
