// The state that all panels share. Values are replaced, never changed in place.

import { constraintKey, readingKey, setupKey } from "./setup.js";

export function createStore(host) {
  const watchers = [];
  const store = {
    state: {
      host, // "page", "notebook" or "file".
      recorded: null, // Where the run comes from, if no model is behind it.
      measured: [], // The slow queries that its recording can answer.
      large: false,
      choices: null, // What the menus offer.
      example: null,
      setup: null, // What is typed: see setup.js.
      maxTokens: null,
      model: null,
      run: null, // { id, setup, steps, prompt, engine, outcome, totals }
      cursor: -1, // The index of the step on show.
      branches: [], // The tree of runs, each parent before its children.
      compared: null, // The name of the branch picked for comparison.
      why: null, // The reasons for the step on show, once they have come.
      followed: null, // The id of the token that is followed across the run.
      listing: { order: "before", text: "", offset: 0 }, // Which tokens the table shows.
      hovered: null, // The id of the token under the pointer, in the picture of the mask.
      pointed: null, // Marks in the editor for the reason under the pointer or the focus.
      unconstrained: false, // Whether to show how the model would go on with no constraint.
      tests: [""],
      check: null, // What the typed constraint makes of the test texts and of the run.
      replayAsked: null, // The setup under which a long run was asked to be replayed.
      aside: [], // The edits that were replaced before they ran, the latest last.
      offer: null, // A message, perhaps with a button: { text, failed, passing, label, accept }.
      retaking: null, // The tokens of a link or a reload, while they are taken again.
      recovering: false, // Whether the runs are being made again on a server that lost them.
      vocabulary: null,
      timeline: null,
      problem: null,
      playing: false,
      shortcuts: { jump_forward: false, drafts: false }, // What Play may use, and Step never does.
      pending: 0, // Actions that are queued or under way.
      tab: "Timeline", // The dock's tab on show.
      findings: [], // Of the run on show: { kind, step, title, text, fix }.
      theme: "light",
    },

    set(patch) {
      store.state = { ...store.state, ...patch };
      watchers.forEach((watcher) => watcher());
    },

    /** Call `render(...pick(state))` now, and again whenever one of the picked values changes. */
    watch(pick, render) {
      let last = null;
      const watcher = () => {
        const values = pick(store.state);
        if (last && values.every((value, i) => value === last[i])) return;
        last = values;
        render(...values);
      };
      watchers.push(watcher);
      watcher();
    },
  };
  return store;
}

export const stepCount = (state) => state.run?.steps.length ?? 0;

export const currentStep = (state) => state.run?.steps[state.cursor] ?? null;

/** Whether what is typed differs from what the run on show was made with. */
export const isStale = (state) =>
  Boolean(state.run && state.setup && setupKey(state.run.setup) !== setupKey(state.setup));

/** Whether the editor holds the constraint of the run on show, so that its marks apply. */
export const editorMatches = ({ run, setup }) =>
  Boolean(run && setup && constraintKey(run.setup) === constraintKey(setup));

/** Whether only the constraint or the engine was edited, so that the run can be replayed. */
export const isReplayable = (state) =>
  isStale(state) && stepCount(state) > 0 && readingKey(state.run.setup) === readingKey(state.setup);

/** The reasons for the step on show, or null until they have come. */
export const currentWhy = ({ why, run, cursor }) =>
  why && why.run === run?.id && why.step === cursor ? why : null;

/** The error in the constraint: the last action's, else the one found while typing. */
export const constraintProblem = ({ problem, check }) =>
  [problem, check?.problem].find((found) => found?.place === "constraint") ?? null;

export function canStep(state) {
  if (state.host === "file") return state.cursor < stepCount(state) - 1;
  const outcome = state.run?.outcome;
  if (!outcome || isStale(state) || state.cursor < stepCount(state) - 1) return true;
  if (outcome.reason === "error") return !state.recorded; // A server may be well again.
  return outcome.reason === "length" && stepCount(state) < state.maxTokens;
}
