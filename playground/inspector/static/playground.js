// The renderer's entry. A host puts layout.html in the document, and calls `mount` on its root.

import { createDriver } from "./driver.js";
import { listenToKeys } from "./keys.js";
import { rememberOnLeaving } from "./memory.js";
import { banner } from "./panels/banner.js";
import { lineage } from "./panels/branches.js";
import { callbacks } from "./panels/callbacks.js";
import { calls } from "./panels/calls.js";
import { candidates } from "./panels/candidates.js";
import { constraint } from "./panels/constraint.js";
import { dock } from "./panels/dock.js";
import { documents } from "./panels/documents.js";
import { effect } from "./panels/effect.js";
import { engine } from "./panels/engine.js";
import { examples, story } from "./panels/examples.js";
import { figures } from "./panels/figures.js";
import { follow } from "./panels/follow.js";
import { largeType } from "./panels/large_type.js";
import { mask } from "./panels/mask.js";
import { model } from "./panels/model.js";
import { notices, offers, recorded, showProblems } from "./panels/notices.js";
import { paste } from "./panels/paste.js";
import { prompt, rendered } from "./panels/prompt.js";
import { replay } from "./panels/replay.js";
import { ribbon } from "./panels/ribbon.js";
import { sampling } from "./panels/sampling.js";
import { server } from "./panels/server.js";
import { share } from "./panels/share.js";
import { tests } from "./panels/tests.js";
import { timeline } from "./panels/timeline.js";
import { transport } from "./panels/transport.js";
import { waiting } from "./panels/waiting.js";
import { whatIf } from "./panels/what_if.js";
import { createStore } from "./store.js";
import { followTheme } from "./theme.js";

// Each is called as panel(element, { store, driver, host, signal }) for its `data-panel`.
const PANELS = {
  banner,
  callbacks,
  calls,
  candidates,
  constraint,
  dock,
  documents,
  effect,
  engine,
  examples,
  figures,
  follow,
  largeType,
  lineage,
  mask,
  model,
  notices,
  server,
  offers,
  paste,
  prompt,
  recorded,
  rendered,
  replay,
  ribbon,
  sampling,
  share,
  story,
  tests,
  timeline,
  transport,
  waiting,
  whatIf,
};

/**
 * host.kind is "page", "notebook" or "file", and a part with `data-for` lists those that have it.
 * host.send(json) resolves to the controller's reply. host.plotlyAddress() resolves to where
 * plotly.min.js is. host.keysFrom is the node whose keys drive the run. host.takeLink(), if
 * there is one, gives the shared run in the address and removes it from there. host.server,
 * if there is one, is a server that others share: see ui/page.js.
 */
export function mount(root, host) {
  const life = new AbortController();
  const { kind = "page" } = host;
  const store = createStore(kind);
  const driver = createDriver(store, host);
  const context = { store, driver, host, signal: life.signal };
  followTheme(root, context);
  showProblems(root, context);

  driver.open(host.takeLink?.()).then((opened) => {
    // A mere part of a panel stays in the document, so that the panel need not know the host.
    for (const part of root.querySelectorAll(`[data-for]:not([data-for~=${kind}])`)) {
      if (part.dataset.panel) part.remove();
      else part.style.display = "none";
    }
    root.querySelector(".dp-setup").disabled = kind === "file";
    Object.assign(root.dataset, { ready: "", host: kind });
    if (!opened) return;
    for (const element of root.querySelectorAll("[data-panel]")) {
      PANELS[element.dataset.panel](element, context);
    }
    listenToKeys(root, context);
    if (kind !== "page") return;
    rememberOnLeaving(context);
    const openLink = () => {
      const link = host.takeLink();
      if (link) driver.openLink(link);
    };
    addEventListener("hashchange", openLink, { signal: life.signal });
  });

  return {
    refresh: driver.refresh,
    unmount() {
      driver.pause();
      life.abort();
    },
  };
}
