// Say so when an action is slow because the server is shared, or is making the runs again.

import { counted } from "../elements.js";

const POLL_MS = 500;

export function waiting(element, { store, host, signal }) {
  let others = 0;
  let timer = null;

  function show() {
    const crowd = others ? `Waiting: taking turns with ${counted(others, "other")}` : "";
    element.textContent = store.state.recovering ? "Recovering the run…" : crowd;
  }

  async function poll() {
    const mine = timer;
    const count = await host.server.others().catch(() => 0);
    if (mine !== timer || signal.aborted) return;
    others = count;
    timer = setTimeout(poll, POLL_MS);
    show();
  }

  store.watch(({ recovering }) => [recovering], show);
  store.watch(
    ({ pending }) => [pending > 0],
    (busy) => {
      clearTimeout(timer);
      timer = busy && host.server ? setTimeout(poll, POLL_MS) : null;
      others = 0;
      show();
    },
  );
}
