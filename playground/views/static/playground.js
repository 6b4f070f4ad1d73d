// The renderer's entry. A host puts layout.html in the document, and calls `mount` on its root.

import { createDriver } from "./driver.js";
import { listenToKeys } from "./keys.js";
import { candidates } from "./panels/candidates.js";
import { constraint } from "./panels/constraint.js";
import { dock } from "./panels/dock.js";
import { engine } from "./panels/engine.js";
import { examples, story } from "./panels/examples.js";
import { figures, summary } from "./panels/figures.js";
import { mask } from "./panels/mask.js";
import { model } from "./panels/model.js";
import { notices, showProblems } from "./panels/notices.js";
import { prompt } from "./panels/prompt.js";
import { ribbon } from "./panels/ribbon.js";
import { sampling } from "./panels/sampling.js";
import { timeline } from "./panels/timeline.js";
import { save, transport } from "./panels/transport.js";
import { createStore } from "./store.js";
import { followTheme } from "./theme.js";

// Each is called as panel(element, { store, driver, host, signal }) for its `data-panel`.
const PANELS = {
  candidates,
  constraint,
  dock,
  engine,
  examples,
  figures,
  mask,
  model,
  notices,
  prompt,
  ribbon,
  sampling,
  save,
  story,
  summary,
  timeline,
  transport,
};

/**
 * host.send(json) resolves to the controller's reply. host.plotlyAddress() resolves to where
 * plotly.min.js is. host.keysFrom is the node whose keys drive the run.
 */
export function mount(root, host) {
  const life = new AbortController();
  const store = createStore();
  const driver = createDriver(store, host);
  const context = { store, driver, host, signal: life.signal };
  followTheme(root, context);
  showProblems(root, context);

  driver.open().then((opened) => {
    const unused = store.state.setup ? "session" : "setup";
    root.querySelectorAll(`[data-for="${unused}"]`).forEach((part) => part.remove());
    root.dataset.ready = "";
    if (!opened) return;
    for (const element of root.querySelectorAll("[data-panel]")) {
      PANELS[element.dataset.panel](element, context);
    }
    listenToKeys(context);
  });

  return {
    refresh: driver.refresh,
    unmount() {
      driver.pause();
      life.abort();
    },
  };
}
