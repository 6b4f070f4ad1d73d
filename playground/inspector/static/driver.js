// What the controls do. Actions are sent one at a time, so the run is never ahead of the screen.

import { createLoading } from "./loading.js";
import { nextPoll } from "./recovery.js";
import { createRequests } from "./requests.js";
import { firstDrafts, typedConstraint, typedSetup } from "./setup.js";
import { canStep, isStale, stepCount } from "./store.js";

const PLAY_MS = 50; // The shortest time for which Play shows a step.

/**
 * Where an error in each field of the setup is shown. Any other field belongs to the constraint.
 * @type {Record<string, Problem["place"]>}
 */
const PLACE_OF = {
  model: "model",
  prompt: "prompt",
  chat: "prompt",
  messages: "prompt",
  documents: "prompt",
  top_documents: "prompt",
  thinking: "thinking",
  thinking_budget: "thinking",
  template_kwargs: "thinking",
  sampling: "sampling",
  callbacks: "callbacks",
};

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
  const { ask, query, applyReply } = createRequests(store, host);
  /** @type {Promise<unknown>} */
  let actions = Promise.resolve();
  /** @type {Promise<unknown>} */
  let slowQueries = Promise.resolve();
  // A task notes these counters when it begins, and stops once the one that it watches has moved.
  let interrupts = 0;
  let plays = 0;

  /** @type {ActionQueue["enqueue"]} */
  const enqueue = (task) => {
    const interruptsBefore = interrupts;
    const wanted = () => interruptsBefore === interrupts;
    store.set({ pending: store.state.pending + 1 });
    actions = actions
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
        // A model with no chat template reads a single message as a raw prompt.
        const mustBeRaw = setup.chat && !setup.messages && !model.chat;
        if (mustBeRaw) store.set({ setup: { ...setup, chat: false } });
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
    if (isStale(state) || state.cursor >= stepCount(state) - 1) {
      return act("step", args, wanted, follow);
    }
    store.set({ cursor: state.cursor + 1 });
    return true;
  }

  /**
   * Step until the run stops, provided that `prepare` succeeds.
   * @param {() => boolean | Promise<boolean>} prepare
   */
  function play(prepare = () => true) {
    const thisPlay = ++plays;
    store.set({ playing: true });
    enqueue(async (wanted) => {
      const playing = () => wanted() && thisPlay === plays;
      if (!(await prepare())) return pause();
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
    const places = Object.keys(patch).map((name) => PLACE_OF[name] ?? "constraint");
    const mayBeMended = places.some((place) => place === problem?.place);
    pause();
    store.set({ setup: { ...setup, ...patch }, problem: mayBeMended ? null : problem });
  }

  /**
   * Branch from the run on show, whatever has been typed since.
   * @param {ActionArgs<"branch">} args
   */
  async function branchFromRun(args) {
    const reply = await ask("branch", args);
    return applyReply({ ...reply, setup: store.state.run?.setup ?? reply.setup });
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
    if (isStale(state)) store.set({ setup: state.setup }); // An edit that has not run is kept.
  }

  const loading = createLoading(store, host, { enqueue, interrupt, act }, query);

  /** Put the run's own setup back in the editor, for a change that is meant for that run. */
  function editRunOnShow() {
    interrupt();
    const { run, setup } = store.state;
    if (!run) return;
    loading.setAside();
    const { kind, drafts } = run.setup;
    const { answer } = drafts[kind];
    const used = { [kind]: drafts[kind], ...(answer && { [answer]: drafts[answer] }) };
    edit({ ...run.setup, drafts: { ...setup.drafts, ...used } });
  }

  return {
    ...loading,
    query,
    queryInTurn,
    select,
    edit,
    pause,
    refresh,

    /**
     * The first request. Resolves to whether there is anything to show.
     * @param {string} [link]
     */
    async open(link) {
      const reply = await ask("open", {});
      const { restored, choices } = reply;
      if (restored && choices) store.set({ setup: typedSetup(restored, firstDrafts(choices)) });
      if (!applyReply(reply)) return false;
      store.set({ maxTokens: reply.max_tokens });
      if (!restored) await loading.loadFirstSetup(link);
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

    reset() {
      if (store.state.host === "file") return select(0);
      interrupt();
      enqueue((wanted) => act("reset", {}, wanted));
    },

    /**
     * Make a branch that takes a token or a text at the step on show.
     * @param {Omit<ActionArgs<"branch">, "step">} tokenOrText
     */
    branch(tokenOrText) {
      const step = Math.max(0, store.state.cursor);
      interrupt();
      return enqueue(() => branchFromRun({ step, ...tokenOrText }));
    },

    /**
     * Show another branch, and put what it was made with in the editor.
     * @param {string} name
     */
    switchTo(name) {
      interrupt();
      loading.setAside();
      enqueue(async () => applyReply(await ask("switch", { name })));
    },

    /**
     * Make the edit or the branch that a finding proposes, and run to the end.
     * @param {py.Fix} fix
     */
    applyFix({ constraint, prompt, max_tokens: maxTokens, force }) {
      editRunOnShow();
      if (constraint) edit(typedConstraint(constraint, store.state.setup.drafts));
      if (prompt !== null) edit({ prompt });
      store.set({ cursor: stepCount(store.state) - 1, ...(maxTokens && { maxTokens }) });
      play(() => !force || branchFromRun({ step: force.step, token_id: force.token_id }));
    },

    /**
     * Change the setup of the run on show, and run to the end.
     * @param {(setup: TypedSetup) => Partial<TypedSetup>} change
     */
    playWith(change) {
      editRunOnShow();
      edit(change(store.state.setup));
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
