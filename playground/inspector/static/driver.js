// What the controls do. Requests go one at a time, so the run is never ahead of the screen.

import { createArrivals } from "./arrivals.js";
import { createRequests } from "./requests.js";
import { firstDrafts, typedSetup } from "./setup.js";
import { canStep, isStale, stepCount } from "./store.js";

const POLL_MS = 250;
const PLAY_MS = 50; // The shortest time for which Play shows a step.
const PLACE_OF = {
  model: "model",
  prompt: "prompt",
  chat: "prompt",
  messages: "prompt",
  documents: "prompt",
  top_documents: "prompt",
  sampling: "sampling",
  callbacks: "callbacks",
};

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

export function createDriver(store, host) {
  const { ask, absorb } = createRequests(store, host);
  let queue = Promise.resolve();
  let turn = 0; // Raised by anything that makes the waiting actions unwanted.
  let plays = 0;
  let questions = Promise.resolve();

  /** Run `task(wanted)` after those before it, unless something has overtaken it by then. */
  function enqueue(task) {
    const asked = turn;
    const wanted = () => asked === turn;
    store.set({ pending: store.state.pending + 1 });
    queue = queue
      .then(() => wanted() && task(wanted))
      .catch((error) => reportError(error))
      .finally(() => store.set({ pending: store.state.pending - 1 }));
    return queue;
  }

  function interrupt() {
    turn += 1;
    pause();
  }

  /** Ask about the run without changing it. Resolves to the answer, or to { problem }. */
  async function askNow(name, args = {}) {
    const { problem, answer } = await ask("query", { name, args });
    return problem ? { problem } : answer;
  }

  /** As `askNow`, but one at a time, so that a step never waits for more than one. */
  function query(name, args) {
    questions = questions.then(() => askNow(name, args));
    return questions;
  }

  /** Wait for the chosen model. False if it cannot be loaded, or is no longer wanted. */
  async function modelLoads(wanted) {
    while (wanted()) {
      const { model, setup } = store.state;
      if (model?.ready && model.name === setup.model) {
        if (setup.chat && !setup.messages && !model.chat)
          store.set({ setup: { ...setup, chat: false } });
        return true;
      }
      const reply = await ask("load");
      if (reply.setup.model !== store.state.setup.model) continue;
      if (!absorb(reply)) return false;
      if (!reply.model.ready) await sleep(POLL_MS);
    }
    return false;
  }

  async function act(action, wanted, follow = wanted, extra = {}) {
    while (await modelLoads(wanted)) {
      const reply = await ask(action, extra);
      if (!absorb(reply, follow())) return false;
      if (reply.run) return true;
    }
    return false;
  }

  /** One step on: through the recorded steps first, and then by the model. */
  async function advance(wanted, follow, args = {}) {
    const { state } = store;
    if (!canStep(state)) return false;
    if (isStale(state) || state.cursor >= stepCount(state) - 1) {
      return act("step", wanted, follow, { args });
    }
    store.set({ cursor: state.cursor + 1 });
    return true;
  }

  /** Step until the run stops, once `first` has resolved to true. */
  function play(first = () => true) {
    const mine = ++plays;
    store.set({ playing: true });
    enqueue(async (wanted) => {
      const playing = () => wanted() && mine === plays;
      if (!(await first())) return pause();
      while (playing()) {
        const shown = sleep(PLAY_MS);
        if (!(await advance(playing, wanted, store.state.shortcuts))) break;
        const { run, cursor } = store.state;
        if (run.outcome && cursor === run.steps.length - 1) break;
        const { jumped, draft } = run.steps[cursor];
        if (!jumped && draft !== "accepted") await shown;
      }
      if (mine === plays) pause();
    });
  }

  function pause() {
    plays += 1;
    store.set({ playing: false });
  }

  function select(index) {
    if (!stepCount(store.state)) return;
    interrupt();
    store.set({ cursor: Math.max(0, Math.min(index, stepCount(store.state) - 1)) });
  }

  /** Change what is typed. An error that the change may have mended goes away. */
  function edit(patch) {
    const { setup, problem } = store.state;
    const places = Object.keys(patch).map((name) => PLACE_OF[name] ?? "constraint");
    pause();
    store.set({
      setup: { ...setup, ...patch },
      problem: places.includes(problem?.place) ? null : problem,
    });
  }

  /** Branch from the run on show, whatever has been typed since. */
  async function grow(args) {
    const reply = await ask("branch", { args });
    return absorb({ ...reply, setup: store.state.run?.setup });
  }

  /** Take in a change that Python has sent as `news`, or ask for one that another view made. */
  async function refresh(news) {
    const reply = news ? JSON.parse(news) : await ask("show");
    if (!reply.run) return absorb(reply);
    const { state } = store;
    const same = reply.run_id === state.run?.id;
    if (reply.run.known > (same ? stepCount(state) : 0)) return refresh();
    if (!same) interrupt();
    const follow = Boolean(news) || state.cursor === stepCount(state) - 1;
    absorb({ ...reply, restored: same ? null : reply.restored }, follow);
    if (isStale(state)) store.set({ setup: state.setup }); // An edit that has not run is kept.
  }

  const arrivals = createArrivals(store, host, { enqueue, interrupt, act, askNow });

  /** For a change that is meant for the run on show, and not for what has been typed since. */
  function backToRun() {
    interrupt();
    const { run, setup } = store.state;
    arrivals.setAside();
    const { kind, drafts } = run.setup;
    const used = [kind, drafts[kind].answer].filter(Boolean).map((name) => [name, drafts[name]]);
    edit({ ...run.setup, drafts: { ...setup.drafts, ...Object.fromEntries(used) } });
  }

  return {
    ...arrivals,
    select,
    edit,
    pause,
    askNow,
    query,

    async open(link) {
      const reply = await ask("open");
      const { restored, choices } = reply;
      if (restored) store.set({ setup: typedSetup(restored, firstDrafts(choices)) });
      if (!absorb(reply)) return false;
      store.set({ maxTokens: reply.max_tokens });
      if (!restored) await arrivals.start(link);
      if (store.state.host === "file") select(0);
      return true;
    },

    refresh,

    step() {
      pause();
      return enqueue((wanted) => advance(wanted, wanted));
    },

    back: () => select(store.state.cursor - 1),

    toggle: () => (store.state.playing ? pause() : play()),

    reset() {
      if (store.state.host === "file") return select(0);
      interrupt();
      enqueue((wanted) => act("reset", wanted));
    },

    /** A new branch that takes `what`, which is { token_id } or { text }, at the step on show. */
    branch(what) {
      const step = Math.max(0, store.state.cursor);
      interrupt();
      return enqueue(() => grow({ step, ...what }));
    },

    /** Show another branch, and put what it was made with in the editor. */
    switchTo(name) {
      interrupt();
      arrivals.setAside();
      enqueue(async () => absorb(await ask("switch", { args: { name } })));
    },

    /** Change what is typed as a finding proposes, or branch, and run to the end. */
    applyFix({ constraint, prompt, max_tokens: maxTokens, force }) {
      backToRun();
      if (constraint) edit(typedSetup({ constraint }, store.state.setup.drafts));
      if (typeof prompt === "string") edit({ prompt });
      store.set({ cursor: stepCount(store.state) - 1, ...(maxTokens && { maxTokens }) });
      play(() => !force || grow(force));
    },

    /** Run to the end with `change(setup)` made to the setup of the run on show. */
    playWith(change) {
      backToRun();
      edit(change(store.state.setup));
      play();
    },

    /** Show the next step at which much was pruned, going round to the first. */
    async nextBigPrune() {
      pause();
      const { cursor, run } = store.state;
      let index = await askNow("next_big_prune", { after: cursor });
      if (index === null) index = await askNow("next_big_prune", { after: -1 });
      if (store.state.run?.id !== run?.id) return;
      if (index?.problem) store.set({ problem: index.problem });
      else if (index === null)
        store.set({ offer: { text: "No step of this run has a big prune.", passing: true } });
      else select(index);
    },

    chooseModel(model) {
      interrupt();
      edit({ model });
      enqueue(modelLoads);
    },
  };
}
