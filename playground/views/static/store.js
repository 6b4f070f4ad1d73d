// The state that all panels share. Values are replaced, never changed in place.

import { setupKey } from "./setup.js";

export function createStore() {
  const watchers = [];
  const store = {
    state: {
      choices: null, // What the menus offer. Null where the host fixes the session.
      example: null,
      setup: null, // What is typed: see setup.js.
      maxTokens: null,
      model: null,
      run: null, // { id, setupKey, steps, prompt, engine, outcome, totals }
      cursor: -1, // The index of the step on show.
      vocabulary: null,
      timeline: null,
      problem: null,
      playing: false,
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
  Boolean(state.run && state.setup && state.run.setupKey !== setupKey(state.setup));

export function canStep(state) {
  const outcome = state.run?.outcome;
  if (!outcome || isStale(state) || state.cursor < stepCount(state) - 1) return true;
  return outcome.reason === "length" && stepCount(state) < state.maxTokens;
}
