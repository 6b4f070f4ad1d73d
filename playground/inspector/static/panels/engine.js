// Which engine made the run's masks, with its notes and warnings.

import { el } from "../elements.js";
import { constraintProblem, isStale } from "../store.js";

export function engine(element, { store }) {
  store.watch(
    (state) => [state.run?.id, isStale(state), Boolean(constraintProblem(state))],
    (id, stale, faulty) => {
      const line = (text) => el("p", { className: "dp-quiet" }, text);
      if (faulty || (stale && store.state.recorded)) return element.replaceChildren();
      if (!id || stale) return element.replaceChildren(line("Compiles on the next step."));
      const { summary, exact, notes } = store.state.run.engine;
      element.replaceChildren(
        line(`${exact ? "✓" : "≈"} ${summary}`),
        ...notes.map((note) => el("p", { className: "dp-quiet dp-note" }, note)),
      );
    },
  );
}
