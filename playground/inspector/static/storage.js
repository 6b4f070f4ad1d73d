// What is typed outlives a reload, in sessionStorage, and so do the tokens of its run.

import { tokensOf } from "./recovery.js";
import { isStale } from "./store.js";

const KEY = "decoding-playground.1";

/**
 * `asking` is set if the user had not yet agreed to load the setup's model.
 * @typedef {Pick<State, "setup" | "maxTokens" | "tests" | "aside" | "large">
 *   & { example?: string, tokens: Tokens, asking: boolean }} SavedState
 */

/** What the page held before it was reloaded, or null. */
export function savedState() {
  try {
    /** @type {SavedState} */
    const saved = JSON.parse(sessionStorage.getItem(KEY) ?? "null");
    return typeof saved.setup.drafts[saved.setup.kind].text === "string" ? saved : null;
  } catch {
    return null;
  }
}

/** @param {Context} context */
export function saveOnLeaving({ store, signal }) {
  const save = () => {
    const { setup, maxTokens, tests, aside, example, run, retaking, offer, large } = store.state;
    const steps = run && !isStale(store.state) ? run.steps : [];
    /** @type {SavedState} */
    const saved = {
      setup,
      maxTokens,
      tests,
      aside,
      large,
      example: example?.name,
      tokens: retaking ?? tokensOf(steps),
      asking: Boolean(offer?.accept),
    };
    try {
      sessionStorage.setItem(KEY, JSON.stringify(saved));
    } catch {
      // Storage is full or switched off, and the page is going away.
    }
  };
  addEventListener("pagehide", save, { signal });
  document.addEventListener("visibilitychange", save, { signal });
}
