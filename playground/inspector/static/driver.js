// What the controls do. Actions are sent one at a time, so the run is never ahead of the screen.

import { createHistory } from "./history.js";
import { withOwnConstraint, withOwnWork } from "./leftovers.js";
import { WHERE_IT_WILL_RUN } from "./lint_work.js";
import { createLoading } from "./loading.js";
import { createQuoting } from "./quoting.js";
import { nextPoll } from "./recovery.js";
import { createRequests } from "./requests.js";
import { firstDrafts, partOf, sentRow, typedConstraint, typedSetup } from "./setup.js";
import { canStep, isBlank, isStale, stepCount } from "./store.js";
import { withColumns } from "./study.js";

const PLAY_MS = 50; // The shortest time for which Play shows a step.

/**
 * Where an error in a part of the setup is shown, if not beside that part.
 * @type {Record<string, Problem["place"]>}
 */
const PLACE_OF = { engine: "constraint", documents: "prompt" };

/**
 * @typedef {object} ActionQueue
 * @property {(task: (wanted: IsWanted) => unknown) => Promise<unknown>} enqueue
 *   Run a task after those before it, unless there has been an interrupt by then.
 * @property {() => void} interrupt
 *   Stop Play, and make every task that is waiting or under way unwanted.
 * @property {<N extends ActionName>(
 *   action: N, args: ActionArgs<N>, wanted: IsWanted, follow?: IsWanted
 * ) => Promise<boolean>} act
 *   Send an action once the model has loaded. Its newest step is shown if `follow()` still holds.
 */

/** @param {Store} store @param {Host} host */
export function createDriver(store, host) {
  const requests = createRequests(store, host);
  const { ask, query, applyReply } = requests;
  const history = createHistory(store);
  const quoting = createQuoting(store, query, history);
  /** @type {Promise<unknown>} */
  let actions = Promise.resolve();
  /** @type {Promise<unknown>} */
  let slowQueries = Promise.resolve();
  // A task notes these counters when it begins, and stops once the one that it watches has moved.
  let interrupts = 0;
  let plays = 0;
  let isBranching = false;

  /** @type {ActionQueue["enqueue"]} */
  const enqueue = (task) => {
    const interruptsBefore = interrupts;
    const wanted = () => interruptsBefore === interrupts;
    store.set({ pending: store.state.pending + 1 });
    actions = actions
      .then(quoting.settled)
      .then(() => wanted() && task(wanted))
      .catch((error) => reportError(error))
      .finally(() => store.set({ pending: store.state.pending - 1 }));
    return actions;
  };

  function interrupt() {
    interrupts += 1;
    pause();
  }

  /**
   * Like `query`, but one at a time, so that a step never waits behind more than one of them.
   * @type {Query}
   */
  const queryInTurn = (name, args) => {
    const result = slowQueries.then(() => query(name, args));
    slowQueries = result;
    return result;
  };

  /**
   * Wait for the chosen model. False if it cannot be loaded, or is no longer wanted.
   * @param {IsWanted} wanted
   */
  async function modelLoads(wanted) {
    while (wanted()) {
      const { model, setup } = store.state;
      if (model?.ready && model.name === setup.model) {
        const mustBeRaw = !model.chat && setup.rawFor !== model.name;
        if (mustBeRaw) store.set({ setup: { ...setup, rawFor: model.name } });
        return true;
      }
      const reply = await ask("load", {});
      if (reply.setup.model !== store.state.setup.model) continue;
      if (!applyReply(reply)) return false;
      if (!reply.model?.ready) await nextPoll();
    }
    return false;
  }

  /** @type {ActionQueue["act"]} */
  const act = async (action, args, wanted, follow = wanted) => {
    while (await modelLoads(wanted)) {
      const reply = await ask(action, args);
      if (!applyReply(reply, follow())) return false;
      if (reply.run) return true;
    }
    return false;
  };

  /**
   * Move one step on: through the steps that the run already has, and then by asking the model.
   * @param {ActionArgs<"step">} args @param {IsWanted} wanted @param {IsWanted} follow
   */
  async function advance(args, wanted, follow) {
    const { state } = store;
    if (!canStep(state)) return false;
    // The first run after a blank start comes from no other.
    if (!state.run && state.branches.length && !(await act("reset", {}, wanted))) return false;
    if (isStale(state) || state.cursor >= stepCount(state) - 1) {
      return act("step", args, wanted, follow);
    }
    store.set({ cursor: state.cursor + 1 });
    return true;
  }

  /**
   * Step until the run stops, provided that `prepare` succeeds.
   * @param {(wanted: IsWanted) => boolean | Promise<boolean>} prepare
   */
  function play(prepare = () => true) {
    const thisPlay = ++plays;
    store.set({ playing: true });
    enqueue(async (wanted) => {
      const playing = () => wanted() && thisPlay === plays;
      if (!(await prepare(wanted))) return thisPlay === plays && pause();
      while (playing()) {
        const shownLongEnough = new Promise((resolve) => setTimeout(resolve, PLAY_MS));
        const { jump_forward, drafts } = store.state.shortcuts;
        // With `drafts` null, a model on a server still drafts, which saves requests.
        if (!(await advance({ jump_forward, drafts: drafts || null }, playing, wanted))) break;
        const { run, cursor } = store.state;
        if (!run || (run.outcome && cursor === run.steps.length - 1)) break;
        const { jumped, draft } = run.steps[cursor];
        if (!jumped && draft !== "accepted") await shownLongEnough;
      }
      if (thisPlay === plays) pause();
    });
  }

  function pause() {
    plays += 1;
    store.set({ playing: false });
  }

  /** @param {number} index */
  function select(index) {
    if (!stepCount(store.state)) return;
    interrupt();
    store.set({ cursor: Math.max(0, Math.min(index, stepCount(store.state) - 1)) });
  }

  /**
   * Change what is typed. An error that the change may have mended goes away.
   * @param {Partial<TypedSetup>} patch
   */
  function edit(patch) {
    const { setup, problem } = store.state;
    const places = Object.keys(patch).map((field) => PLACE_OF[partOf(field)] ?? partOf(field));
    const mayBeMended = places.some((place) => place === problem?.place);
    pause();
    store.set({ setup: { ...setup, ...patch }, problem: mayBeMended ? null : problem });
  }

  /**
   * In a notebook, take in `news` that a cell has caused, or fetch what another view has changed.
   * @param {string} [news]
   * @returns {Promise<unknown>}
   */
  async function refresh(news) {
    /** @type {Reply} */
    const reply = news ? JSON.parse(news) : await ask("show", {});
    if (!reply.run) return applyReply(reply);
    const { state } = store;
    const isSameRun = reply.run_id === state.run?.id;
    const hasMissedSteps = reply.run.known > (isSameRun ? stepCount(state) : 0);
    if (hasMissedSteps) return refresh();
    if (!isSameRun) interrupt();
    const follow = Boolean(news) || state.cursor === stepCount(state) - 1;
    applyReply({ ...reply, restored: isSameRun ? null : reply.restored }, follow);
    // An edit that has not run stays in the editor.
    if (!isStale(state) && isStale(store.state)) {
      history.step("Changed in the notebook", loading.putRunInEditor);
    }
  }

  const queue = { enqueue, interrupt, act };
  const loading = createLoading(store, host, queue, requests, history);

  return {
    ...loading,
    query,
    queryInTurn,
    modelLoads,
    select,
    edit,
    editsSettled: quoting.settled,
    asOneStep: history.step,
    pause,
    refresh,

    /**
     * The first request. Resolves to whether there is anything to show.
     * @param {string} [link]
     */
    async open(link) {
      const reply = await ask("open", {});
      const { restored, choices } = reply;
      const maxTokens = reply.max_tokens ?? 0;
      store.set({ maxTokens, defaultMaxTokens: maxTokens });
      if (restored && choices) {
        const setup = typedSetup(restored, firstDrafts(choices));
        history.step("The session", () => store.set({ setup }));
      }
      if (!applyReply(reply)) return false;
      if (!restored) await loading.loadFirstSetup(link);
      if (host.widgetKey) loading.restoreWidget(host.widgetKey);
      // A file opens at its answer's first step, so that any reasoning is folded.
      if (store.state.host === "file") select(store.state.run?.reasoning?.step_count ?? 0);
      return true;
    },

    step() {
      pause();
      return enqueue((wanted) => advance({}, wanted, wanted));
    },

    back: () => select(store.state.cursor - 1),

    toggle: () => (store.state.playing ? pause() : play()),

    /** @param {py.OpenedSetup} request */
    playRequest(request) {
      loading.openPastedRequest(request);
      // With no model, what can still be done with a request is to lint its constraint.
      if (store.state.recorded) store.set({ view: WHERE_IT_WILL_RUN });
      else play();
      const text = request.notes.join(" ");
      store.set({ offer: text ? { text, view: store.state.view } : null });
    },

    reset() {
      if (store.state.host === "file") return select(0);
      interrupt();
      if (!isBlank(store.state)) enqueue((wanted) => act("reset", {}, wanted));
    },

    /**
     * Start the run again under what is typed, and force `text` from its first step.
     * @param {string | null} text
     */
    restartWith(text) {
      interrupt();
      enqueue(async (wanted) => {
        if ((await act("reset", {}, wanted)) && text)
          await act("branch", { step: 0, text }, wanted);
      });
    },

    /**
     * Give the draft of `kind` a wholly new text.
     * @param {string} kind @param {Partial<Draft>} draft
     */
    replaceConstraint(kind, draft) {
      edit({ kind });
      store.set(withOwnConstraint(store.state, kind, draft));
    },

    /** @param {string} prompt */
    replacePrompt(prompt) {
      const { state } = store;
      store.set(withOwnWork({ ...state, setup: { ...state.setup, prompt } }));
      edit({ prompt });
    },

    /**
     * Make a branch that takes a token or a text at the step on show, under what is typed.
     * @param {Omit<ActionArgs<"branch">, "step">} tokenOrText
     */
    async branch(tokenOrText) {
      if (isBranching || isBlank(store.state)) return;
      const step = Math.max(0, store.state.cursor);
      isBranching = true;
      interrupt();
      await enqueue(async (wanted) => {
        if (store.state.run || (await act("reset", {}, wanted))) {
          await act("branch", { step, ...tokenOrText }, wanted);
        }
      });
      isBranching = false;
    },

    /**
     * Change the run on show as a fix proposes, and run to the end.
     * @param {py.Fix} fix
     */
    applyFix({ label, constraint, prompt, max_tokens: maxTokens, force, show_schema }) {
      interrupt();
      const change = () => {
        loading.putRunInEditor();
        const row = sentRow(store.state.setup);
        if (constraint) edit(typedConstraint(constraint, store.state.setup.drafts));
        if (prompt !== null) edit({ prompt: withColumns(prompt, row), chat: false });
        if (show_schema != null) edit({ show_schema });
        store.set({ cursor: stepCount(store.state) - 1, ...(maxTokens && { maxTokens }) });
      };
      history.step(`Fix: ${label}`, change, Boolean(force));
      play(async (wanted) => {
        const start = () =>
          force
            ? act("branch", { step: force.step, token_id: force.token_id }, wanted)
            : advance({}, wanted, wanted);
        if (await start()) return true;
        // As in `apply_fix`, "auto" takes over from an engine that refuses the new constraint.
        const { setup, problem } = store.state;
        if (!wanted() || problem?.place !== "constraint" || setup.engine === "auto") return false;
        history.amend(() => store.set({ setup: { ...setup, engine: "auto" } }));
        return start();
      });
    },

    /**
     * Change the setup of the run on show, and run to the end.
     * @param {(setup: TypedSetup) => Partial<TypedSetup>} change
     */
    playWith(change) {
      interrupt();
      history.step("Went on with the results", () => {
        loading.putRunInEditor();
        edit(change(store.state.setup));
      });
      play();
    },

    /** Raise the token limit of a run that was cut off, and play on from its end. */
    goOn() {
      const count = stepCount(store.state);
      const maxTokens = count + store.state.defaultMaxTokens;
      history.step("Raised the token limit", () => store.set({ maxTokens, cursor: count - 1 }));
      play();
    },

    /** Show the next step at which much was pruned, going round to the first. */
    async nextBigPrune() {
      pause();
      const { cursor, run } = store.state;
      let next = await query("next_big_prune", { after: cursor });
      if (!next.problem && next.answer === null)
        next = await query("next_big_prune", { after: -1 });
      if (store.state.run?.id !== run?.id) return;
      if (next.problem) store.set({ problem: next.problem });
      else if (next.answer !== null) select(next.answer);
      else store.set({ offer: { text: "No step of this run has a big prune.", passing: true } });
    },

    /** @param {string} model */
    chooseModel(model) {
      interrupt();
      // A link's run may have left thinking unset, which need not hold for another model.
      edit({ model, thinking: store.state.setup.thinking ?? "auto" });
      enqueue(modelLoads);
    },
  };
}
