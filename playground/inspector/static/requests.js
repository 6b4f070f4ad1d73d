// One request to the controller, and what its reply changes in the store.

import { createRecovery } from "./recovery.js";
import { sentSetup, typedSetup } from "./setup.js";

const UNREACHABLE = {
  place: "run",
  message: "The server does not answer.",
  hint: "Check that it is running, and try again. What you typed is still here.",
};
const LOST = 410;
const TAKEN_AS_SENT = [
  "model",
  "vocabulary",
  "timeline",
  "choices",
  "branches",
  "recorded",
  "measured",
];

export function createRequests(store, host) {
  const recover = createRecovery(store, send, absorb);
  let recovery = null;
  let recoveries = 0;
  let lost = false;

  async function send(action, extra, { run, vocabulary, setup, maxTokens, playing } = store.state) {
    const request = {
      action,
      ...extra,
      playing,
      seen: { run: run?.id, steps: run?.steps.length, vocabulary: vocabulary?.fingerprint },
      ...(setup && { setup: sentSetup(setup) }),
      ...((setup || maxTokens) && { max_tokens: maxTokens }),
    };
    try {
      return { ...JSON.parse(await host.send(JSON.stringify(request))), setup };
    } catch (error) {
      const status = error?.status ?? 0;
      const problem = status ? { place: "run", message: error.message } : UNREACHABLE;
      return { problem, status, setup };
    }
  }

  /** One recovery serves all who ask. If the server goes away in the middle, it is begun anew. */
  function recovered() {
    if (recovery) return recovery;
    recoveries += 1;
    host.server.startOver();
    store.set({ recovering: true });
    recovery = recover()
      .then((failure) => {
        lost = failure?.status !== undefined;
        return failure;
      })
      .finally(() => {
        recovery = null;
        store.set({ recovering: false });
      });
    return recovery;
  }

  /** The reply, with the `setup` that was typed when it was asked for. Never rejects. */
  async function ask(action, extra = {}) {
    if (!lost) {
      const era = recoveries;
      const reply = await send(action, extra);
      if (reply.status !== LOST) return reply;
      lost ||= era === recoveries;
    }
    const failure = lost && (await recovered());
    return failure ? { problem: failure.problem, setup: store.state.setup } : send(action, extra);
  }

  /** Take in a reply. With `follow`, show its newest step. */
  function absorb(reply, follow = true) {
    const { run, cursor, setup } = store.state;
    const patch = { problem: reply.problem };
    if (reply.problem?.place === "model") patch.model = null;
    for (const name of TAKEN_AS_SENT) if (reply[name]) patch[name] = reply[name];
    if (reply.restored && setup) patch.setup = typedSetup(reply.restored, setup.drafts);
    if (reply.run) {
      const { known, steps, prompt, ...whole } = reply.run;
      patch.run = {
        ...whole,
        id: reply.run_id,
        setup: patch.setup ?? (reply.run_id === run?.id ? run.setup : reply.setup),
        prompt: prompt ?? run.prompt,
        steps: known ? [...run.steps.slice(0, known), ...steps] : steps,
      };
      if (store.state.offer?.passing) patch.offer = null;
      patch.cursor = follow || reply.run_id !== run?.id ? patch.run.steps.length - 1 : cursor;
    }
    store.set(patch);
    return !reply.problem;
  }

  return { ask, absorb };
}
