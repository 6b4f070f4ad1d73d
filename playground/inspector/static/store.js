// The state that all panels share, and questions about it. `State` in typings/renderer.d.ts says
// what each field holds. Watchers compare by identity, so a value is replaced, never changed.

import { constraintKey, inputKey, setupKey } from "./setup.js";

// Stands for a field that `driver.open` fills before any panel can read it.
const UNTIL_OPENED = /** @type {never} */ (null);

/** @param {HostKind} host */
export function createStore(host) {
  /** @type {(() => void)[]} */
  const watchers = [];
  /** @type {Store} */
  const store = {
    state: {
      host,
      theme: "light",
      large: false,
      view: "One run",

      choices: UNTIL_OPENED,
      timeline: UNTIL_OPENED,
      setup: UNTIL_OPENED,

      example: null,
      maxTokens: null,
      defaultMaxTokens: UNTIL_OPENED,
      tests: [""],
      unsent: {},
      check: null,
      isChecking: false,
      history: { versions: [], at: -1 },

      model: null,
      vocabulary: null,
      run: null,
      branches: [],
      diagnosis: null,
      branchRuns: {},
      recorded: null,
      measured: [],

      cursor: -1,
      reasons: null,
      listing: { order: "before", text: "", offset: 0, isBrief: true },
      followed: null,
      hovered: null,
      pointed: null,
      compared: null,
      unconstrained: false,
      replayAsked: null,
      tab: "Fields",

      files: [],
      study: null,
      studyChoice: { selected: null, tab: { name: "Rows", filter: "all", offset: 0 } },
      studyJob: {},
      lostResults: false,

      lint: null,
      log: null,

      playing: false,
      shortcuts: { jump_forward: false, drafts: false },
      pending: 0,
      retaking: null,
      recovering: false,
      problem: null,
      offer: null,
    },

    set(patch) {
      store.state = { ...store.state, ...patch };
      watchers.forEach((watcher) => watcher());
    },

    watch(pick, render) {
      /** @type {unknown[] | null} */
      let last = null;
      const watcher = () => {
        const values = pick(store.state);
        if (last?.every((value, i) => value === values[i])) return;
        last = values;
        render(...values);
      };
      watchers.push(watcher);
      watcher();
    },
  };
  return store;
}

/** @param {State} state */
export const stepCount = (state) => state.run?.steps.length ?? 0;

/** @param {State} state */
export const currentStep = (state) => state.run?.steps[state.cursor] ?? null;

/** @param {State} state */
export const currentBranch = (state) => state.branches.find((branch) => branch.current);

/**
 * Whether the model in the editor has loaded, and has a thinking format.
 * @param {State} state
 */
export const modelThinks = ({ model, setup }) => model?.name === setup.model && model.thinks;

/**
 * The reasons for the step on show, or null until they have come.
 * @param {State} state
 */
export const currentReasons = ({ reasons, run, cursor }) =>
  reasons && reasons.run === run?.id && reasons.step === cursor ? reasons : null;

/**
 * Whether the editor holds no constraint yet. Spaces are a regex, or a choice.
 * @param {Pick<State, "setup">} state
 */
export function isBlank({ setup: { kind, drafts } }) {
  const blank = ["regex", "choice"].includes(kind) ? /^\n*$/ : /^\s*$/;
  return kind !== "none" && blank.test(drafts[kind].text);
}

/**
 * Whether what is typed differs from what the run on show was made with.
 * @param {State} state
 */
export const isStale = ({ run, setup }) =>
  Boolean(run && setup && setupKey(run.setup) !== setupKey(setup));

/**
 * Whether the editor holds the constraint of the run on show, so that the run's marks fit it.
 * @param {State} state
 */
export const editorMatches = ({ run, setup }) =>
  Boolean(run && setup && constraintKey(run.setup) === constraintKey(setup));

/**
 * Whether only the constraint or the engine was edited, so that the run can be replayed.
 * @param {State} state
 */
export function isReplayable(state) {
  if (!state.run?.steps.length || !isStale(state)) return false;
  return inputKey(state.run.setup) === inputKey(state.setup);
}

/**
 * The error in the constraint: the last action's, or else the one that was found while typing.
 * @param {State} state
 */
export const constraintProblem = ({ problem, check }) =>
  [problem, check?.problem].find((found) => found?.place === "constraint") ?? null;

/** @param {State} state */
export function canStep(state) {
  const isLookingBack = state.cursor < stepCount(state) - 1;
  if (state.host === "file") return isLookingBack;
  if (isBlank(state)) return false;
  const outcome = state.run?.outcome;
  if (!outcome || isStale(state) || isLookingBack) return true;
  if (outcome.reason === "error") return !state.recorded; // A server that failed may be back.
  return outcome.reason === "length" && stepCount(state) < (state.maxTokens ?? 0);
}
