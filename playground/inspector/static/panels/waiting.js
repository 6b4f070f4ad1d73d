// Say so when an action is slow because the server is shared, or is making the runs again.

import { counted } from "../elements.js";

const POLL_MS = 500;

/** @type {Panel} */
export function waiting(element, { store, host, signal }) {
  let others = 0;
  /** @type {number | undefined} */
  let timer;

  function show() {
    const crowd = others ? `Waiting: taking turns with ${counted(others, "other")}` : "";
    element.textContent = store.state.recovering ? "Recovering the run…" : crowd;
  }

  async function poll() {
    const timerBefore = timer;
    const count = await host.server?.others().catch(() => 0);
    if (timerBefore !== timer || signal.aborted) return;
    others = count ?? 0;
    timer = setTimeout(poll, POLL_MS);
    show();
  }

  store.watch(({ recovering }) => [recovering], show);
  store.watch(
    ({ pending }) => [pending > 0],
    (busy) => {
      clearTimeout(timer);
      timer = busy && host.server ? setTimeout(poll, POLL_MS) : undefined;
      others = 0;
      show();
    },
  );
}
