// Make a tab's runs again on a server that has lost them, from what the page has seen of each.

import { readingKey } from "./setup.js";

const RETAKEN_AT_ONCE = 16; // So that a long run grows on the screen, and can be interrupted.
const POLL_MS = 250;

export const tokensOf = (steps) => ({
  token_ids: steps.map((step) => step.token.id),
  forced: steps.filter((step) => step.forced).map((step) => step.index),
  jumped: steps.filter((step) => step.jumped).map((step) => step.index),
});

/** The arguments of each `retake` that takes `tokens`, from the step `start` on. */
export function* retakes({ token_ids: ids, forced, jumped = [], vocabulary = null }, start = 0) {
  for (let from = start; from < ids.length; from += RETAKEN_AT_ONCE) {
    const to = from + RETAKEN_AT_ONCE;
    const here = (marks) => marks.filter((i) => from <= i && i < to).map((i) => i - from);
    yield { token_ids: ids.slice(from, to), forced: here(forced), jumped: here(jumped), vocabulary };
  }
}

/** How many first steps a run has from its origin. */
function shared(origin, { setup, steps }) {
  if (readingKey(origin.setup) !== readingKey(setup)) return 0;
  const same = (a, b) => a.token.id === b?.token.id && a.forced === b.forced;
  const fork = steps.findIndex((step, i) => !same(step, origin.steps[i]));
  return fork < 0 ? steps.length : fork;
}

/** `send(action, extra, state)` asks as if the store held `state`, and resolves to the reply. */
export function createRecovery(store, send, absorb) {
  const runs = new Map();
  store.watch(
    ({ run, branches }) => [run, branches.find((branch) => branch.current)?.name],
    (run, name) => run && runs.set(name, run),
  );

  async function regrow({ name, origin, label }) {
    const { setup, steps } = runs.get(name);
    const state = { ...store.state, setup, run: null };
    const step = origin ? shared(runs.get(origin), runs.get(name)) : 0;
    const args = { name: origin ?? "", step, text: label };
    let reply = await send("regrow", { args }, state);
    while (!reply.problem && !reply.run) {
      store.set({ model: reply.model });
      await new Promise((resolve) => setTimeout(resolve, POLL_MS));
      reply = await send("regrow", { args }, state);
    }
    if (reply.problem) return reply;
    const id = reply.run_id;
    for (const args of retakes(tokensOf(steps), reply.run.steps.length)) {
      reply = await send("retake", { args }, { ...state, run: { id, steps } });
      if (reply.problem) break;
    }
    return reply;
  }

  /** A server with no model shows one run, which has no name. */
  async function regrowRecording(run) {
    const reply = await regrow({});
    if (reply.problem) return reply;
    store.set({ run: { ...run, id: reply.run_id } });
    return null;
  }

  /** Resolves to the reply that stopped it, or to null once all is as it was. */
  return async function recover() {
    const { run, branches } = store.state;
    if (!run) return null;
    // The server names them A, B, C… in the order in which they are made.
    const byAge = (a, b) => a.name.length - b.name.length || a.name.localeCompare(b.name);
    for (const branch of branches.toSorted(byAge)) {
      const reply = await regrow(branch);
      if (reply.problem) return reply;
    }
    if (!branches.length) return regrowRecording(run);
    const { name } = branches.find((branch) => branch.current);
    const reply = await send("switch", { args: { name } }, { ...store.state, run: null });
    if (reply.problem) return reply;
    const { cursor } = store.state;
    absorb({ ...reply, restored: null, setup: run.setup });
    store.set({ cursor });
    return null;
  };
}
