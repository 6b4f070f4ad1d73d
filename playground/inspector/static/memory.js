// What is typed in a tab outlives a reload, and so do the tokens of its run.

import { tokensOf } from "./recovery.js";
import { isStale } from "./store.js";

const KEY = "decoding-playground.1";

/** What the tab held before it was reloaded, or null. */
export function recall() {
  try {
    const held = JSON.parse(sessionStorage.getItem(KEY));
    return typeof held.setup.drafts[held.setup.kind].text === "string" ? held : null;
  } catch {
    return null;
  }
}

export function rememberOnLeaving({ store, signal }) {
  const remember = () => {
    const { setup, maxTokens, tests, aside, example, run, retaking, offer, large } = store.state;
    const steps = run && !isStale(store.state) ? run.steps : [];
    const tokens = retaking ?? tokensOf(steps);
    const held = {
      setup,
      maxTokens,
      tests,
      aside,
      large,
      example: example?.name,
      tokens,
      asking: Boolean(offer?.accept),
    };
    try {
      sessionStorage.setItem(KEY, JSON.stringify(held));
    } catch {
      // Storage is full or switched off, and the page is going away.
    }
  };
  addEventListener("pagehide", remember, { signal });
  document.addEventListener("visibilitychange", remember, { signal });
}
