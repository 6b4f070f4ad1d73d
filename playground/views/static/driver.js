// What the controls do. Requests go one at a time, so the run is never ahead of the screen.

import { firstDrafts, sentSetup, setupKey, typedSetup } from "./setup.js";
import { canStep, isStale, stepCount } from "./store.js";

const POLL_MS = 250;
const PLAY_MS = 50; // The shortest time for which Play shows a step.
const UNREACHABLE = {
  place: "run",
  message: "The server does not answer.",
  hint: "Check that it is running, and try again. What you typed is still here.",
};
const PLACE_OF = { model: "model", prompt: "prompt", chat: "prompt", sampling: "sampling" };

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

export function createDriver(store, host) {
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

  async function ask(action, extra = {}) {
    const { run, vocabulary, setup, maxTokens } = store.state;
    const request = {
      action,
      ...extra,
      seen: { run: run?.id, steps: run?.steps.length, vocabulary: vocabulary?.fingerprint },
      ...(setup && { setup: sentSetup(setup), max_tokens: maxTokens }),
    };
    try {
      return { ...JSON.parse(await host.send(JSON.stringify(request))), setup };
    } catch {
      return { problem: UNREACHABLE, setup };
    }
  }

  /** Take in a reply. With `follow`, show its newest step. */
  function absorb(reply, follow = true) {
    const { run, cursor } = store.state;
    const patch = { problem: reply.problem };
    if (reply.problem?.place === "model") patch.model = null;
    for (const name of ["model", "vocabulary", "timeline", "choices"]) {
      if (reply[name]) patch[name] = reply[name];
    }
    if (reply.run) {
      const { known, steps, prompt, ...whole } = reply.run;
      patch.run = {
        ...whole,
        id: reply.run_id,
        setupKey: reply.setup && setupKey(reply.setup),
        prompt: prompt ?? run.prompt,
        steps: known ? [...run.steps.slice(0, known), ...steps] : steps,
      };
      patch.cursor = follow || reply.run_id !== run?.id ? patch.run.steps.length - 1 : cursor;
    }
    store.set(patch);
    return !reply.problem;
  }

  /** Wait for the chosen model. False if it cannot be loaded, or is no longer wanted. */
  async function modelLoads(wanted) {
    while (store.state.setup && wanted()) {
      const { model, setup } = store.state;
      if (model?.ready && model.name === setup.model) {
        if (setup.chat && !model.chat) store.set({ setup: { ...setup, chat: false } });
        return true;
      }
      const reply = await ask("load");
      if (reply.setup.model !== store.state.setup.model) continue;
      if (!absorb(reply)) return false;
      if (!reply.model.ready) await sleep(POLL_MS);
    }
    return wanted();
  }

  async function act(action, wanted, follow = wanted) {
    while (await modelLoads(wanted)) {
      const reply = await ask(action);
      if (!absorb(reply, follow())) return false;
      if (reply.run) return true;
    }
    return false;
  }

  /** One step on: through the recorded steps first, and then by the model. */
  async function advance(wanted, follow) {
    const { state } = store;
    if (!canStep(state)) return false;
    if (isStale(state) || state.cursor >= stepCount(state) - 1) return act("step", wanted, follow);
    store.set({ cursor: state.cursor + 1 });
    return true;
  }

  function play() {
    const mine = ++plays;
    store.set({ playing: true });
    enqueue(async (wanted) => {
      const playing = () => wanted() && mine === plays;
      while (playing()) {
        const shown = sleep(PLAY_MS);
        if (!(await advance(playing, wanted))) break;
        const { run, cursor } = store.state;
        if (run.outcome && cursor === run.steps.length - 1) break;
        await shown;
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

  function loadExample(name) {
    const { choices, setup } = store.state;
    const example = choices.examples.find((candidate) => candidate.name === name);
    interrupt();
    store.set({
      example,
      setup: typedSetup(example.setup, setup?.drafts ?? firstDrafts(choices.examples)),
      maxTokens: example.max_tokens,
      problem: null,
    });
    // The first step is taken unasked so that nothing is empty, unless one is asked for meanwhile.
    enqueue(async (wanted) => {
      if ((await act("reset", wanted)) && store.state.pending === 1) await act("step", wanted);
    });
  }

  return {
    select,
    edit,
    loadExample,
    pause,

    /** Ask about the run without changing it. Resolves to the answer, or to { problem }. */
    query(name, args = {}) {
      // One at a time, so that a step never waits for more than one.
      questions = questions.then(async () => {
        const { problem, answer } = await ask("query", { name, args });
        return problem ? { problem } : answer;
      });
      return questions;
    },

    /** Change what is typed as a finding proposes, or branch, and run to the end. */
    applyFix({ constraint, prompt, max_tokens: maxTokens }) {
      const { setup } = store.state;
      interrupt();
      if (maxTokens) store.set({ maxTokens });
      if (setup && constraint) edit(typedSetup({ constraint }, setup.drafts));
      if (setup && typeof prompt === "string") edit({ prompt });
      play();
    },

    async open() {
      const reply = await ask("open");
      if (!absorb(reply)) return false;
      store.set({ maxTokens: reply.max_tokens });
      if (reply.choices) loadExample(reply.choices.first_example);
      return true;
    },

    refresh: () => enqueue(async () => absorb(await ask("open"))),

    step() {
      pause();
      enqueue((wanted) => advance(wanted, wanted));
    },

    back: () => select(store.state.cursor - 1),

    toggle: () => (store.state.playing ? pause() : play()),

    reset() {
      interrupt();
      enqueue((wanted) => act("reset", wanted));
    },

    chooseModel(model) {
      interrupt();
      edit({ model });
      enqueue(modelLoads);
    },

    /** Resolves to { name, text }, or to null if the run cannot be saved. */
    async save() {
      const reply = await ask("save");
      if (reply.problem) store.set({ problem: reply.problem });
      return reply.file ?? null;
    },
  };
}
