// Keep a panel's question answered, however fast the state changes.

const MOST_KEPT = 400;
const underWay = new WeakMap();

// Two panels that ask the same at the same time share one request.
function askOnce(driver, name, key) {
  const asked = underWay.get(driver) ?? underWay.set(driver, new Map()).get(driver);
  const whole = `${name} ${key}`;
  if (!asked.has(whole)) {
    asked.set(
      whole,
      driver.askNow(name, JSON.parse(key)).finally(() => asked.delete(whole)),
    );
  }
  return asked.get(whole);
}

/**
 * `question(state)` gives the arguments of the query `name`, or null for none. Whenever they
 * change, show(null) is called, and then show(answer, args) unless they have changed again. One
 * request is under way at a time. With `keep`, a repeated question is answered from memory.
 */
export function keepAnswered({ store, driver, signal }, name, question, show, options = {}) {
  const { waitMs = 0, keep = false } = options;
  const kept = new Map();
  let wanted = null;
  let busy = false;
  let timer = null;

  async function ask() {
    if (busy || wanted === null || signal.aborted || kept.has(wanted)) return;
    const key = wanted;
    busy = true;
    const answer = await askOnce(driver, name, key);
    busy = false;
    if (keep && !answer?.problem) kept.set(key, answer);
    if (kept.size > MOST_KEPT) kept.delete(kept.keys().next().value);
    if (key === wanted) show(answer, JSON.parse(key));
    else if (timer === null) ask();
  }

  store.watch(
    (state) => {
      const args = question(state);
      return [args ? JSON.stringify(args) : null];
    },
    (key) => {
      wanted = key;
      clearTimeout(timer);
      timer = setTimeout(() => {
        timer = null;
        ask();
      }, waitMs);
      if (kept.has(key)) show(kept.get(key), JSON.parse(key));
      else show(null);
    },
  );
}

/** What a question about the whole run depends on. Null while it is still growing. */
export function settledRun({ run, playing, pending }) {
  if (!run?.steps.length || playing || pending) return null;
  return { run: run.id, count: run.steps.length, stop: run.outcome?.reason ?? null };
}

/** What a question about the step on show depends on. Null during Play, which it would slow. */
export function shownStep({ run, cursor, playing }) {
  return run?.steps[cursor] && !playing ? { run: run.id, step: cursor } : null;
}
