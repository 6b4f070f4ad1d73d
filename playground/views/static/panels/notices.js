// What must be said about the run as a whole, and errors at their places.

import { el } from "../elements.js";
import { isStale, stepCount } from "../store.js";

const ELSEWHERE = { constraint: "the constraint", prompt: "the prompt", sampling: "the sampling" };

export function notices(element, { store }) {
  store.watch(
    (state) => [noticeFor(state)],
    (text) => (element.textContent = text),
  );
}

function noticeFor(state) {
  const { model, problem, run, setup } = state;
  const last = stepCount(state) ? " This is the last run, as it was." : "";
  if (problem) {
    const place = ELSEWHERE[problem.place];
    return place ? `Nothing ran: see the error in ${place}.${last}` : "";
  }
  if (model && !model.ready) return `The model is loading. Step and Play will wait for it.${last}`;
  if (isStale(state) && last) return "Edited since this run. Step or Play starts a new one.";
  if (run?.outcome?.tone !== "invalid" || isStale(state)) return "";
  const atLimit = setup && run.outcome.reason === "length" && stepCount(state) >= state.maxTokens;
  return run.outcome.message + (atLimit ? " Raise the token limit under Sampling to go on." : "");
}

/** Fill each `data-problem` element with the error whose place it lists. */
export function showProblems(root, { store }) {
  store.watch(
    (state) => [state.problem],
    (problem) => {
      for (const box of root.querySelectorAll("[data-problem]")) {
        box.hidden = !box.dataset.problem.split(" ").includes(problem?.place);
        box.replaceChildren(...(box.hidden ? [] : paragraphs(problem)));
      }
    },
  );
}

function paragraphs({ message, hint, line, column }) {
  const place = line ? `Line ${line}${column ? `, column ${column}` : ""}: ` : "";
  const lines = [el("p", {}, el("strong", {}, `✕ ${place}`), message)];
  return hint ? [...lines, el("p", { className: "dp-hint" }, hint)] : lines;
}
