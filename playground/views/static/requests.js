// One request to the controller, and what its reply changes in the store.

import { sentSetup, typedSetup } from "./setup.js";

const UNREACHABLE = {
  place: "run",
  message: "The server does not answer.",
  hint: "Check that it is running, and try again. What you typed is still here.",
};

export function createRequests(store, host) {
  /** The reply, with the `setup` that was typed when it was asked for. Never rejects. */
  async function ask(action, extra = {}) {
    const { run, vocabulary, setup, maxTokens } = store.state;
    const request = {
      action,
      ...extra,
      seen: { run: run?.id, steps: run?.steps.length, vocabulary: vocabulary?.fingerprint },
      ...(setup && { setup: sentSetup(setup) }),
      ...((setup || maxTokens) && { max_tokens: maxTokens }),
    };
    try {
      return { ...JSON.parse(await host.send(JSON.stringify(request))), setup };
    } catch {
      return { problem: UNREACHABLE, setup };
    }
  }

  /** Take in a reply. With `follow`, show its newest step. */
  function absorb(reply, follow = true) {
    const { run, cursor, setup } = store.state;
    const patch = { problem: reply.problem };
    if (reply.problem?.place === "model") patch.model = null;
    for (const name of ["model", "vocabulary", "timeline", "choices", "branches"]) {
      if (reply[name]) patch[name] = reply[name];
    }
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
