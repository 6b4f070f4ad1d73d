// The host in Gradio, which carries the renderer's requests to hosts/page/component.py.
// Gradio runs this file as the body of a function, with `element`, `server`, `props`, `watch` and
// `trigger` in scope.

// Once a tab is `known`, a server that does not know it has lost its runs, and says so.
const newTab = () => ({ tab: crypto.getRandomValues(new Uint32Array(4)).join("-"), known: false });
let visitor = newTab();

/**
 * The call's result. A refusal rejects with the server's message and its `status`.
 * @param {GradioCall["name"]} name
 */
async function call(name, text = "") {
  const reply = await server.serve({ name, text, ...visitor });
  if (!reply) throw new Error("The server does not answer.");
  if (reply.error) throw Object.assign(new Error(reply.error.message), { status: reply.status });
  return reply.result;
}

/** A route of the HTTP API, which only our own page has beside it. @param {string} route */
async function fetchText(route) {
  const response = await fetch(new URL(`playground/${route}`, location.origin + location.pathname));
  if (response.ok) return response.text();
  const { error } = await response.json();
  throw Object.assign(new Error(error.message), { status: response.status });
}

const closeTab = () => call("close").catch(() => {});
/** @param {PageTransitionEvent} event */
const onLeaving = (event) => event.persisted || closeTab();
addEventListener("pagehide", onLeaving);

/** The link leaves the address, so that a reload brings back the user's edits instead. */
function takeLink() {
  const link = location.hash.slice(1);
  if (link) history.replaceState(null, "", location.pathname + location.search);
  return link;
}

/**
 * Tell the app around the component what the run does. Gradio fires `change` for a new value.
 * @param {Context} context
 */
function sendEvents({ store }) {
  store.watch(
    ({ run }) => [run?.text ?? ""],
    (text) => (props.value = text),
  );
  store.watch(
    ({ run }) => [run?.outcome ? `${run.id} ${run.steps.length}` : ""],
    (ending) => ending && trigger("stop"),
  );
  store.watch(
    ({ run, cursor }) => [run?.steps[cursor]],
    (step) => step && trigger("select", { index: step.index, value: step.token.id }),
  );
}

/**
 * Put in the editor what the app's handlers set. A constraint may be any Python object, so a prop
 * only says that there is a new one, and Python is asked for it.
 * @param {Context} context
 */
function receiveUpdates({ store, driver }) {
  let updates = Promise.resolve();
  /** @param {"constraint" | "prompt"} part */
  const fetchPart = (part) =>
    call(part).then(
      (value) => value !== null && driver.takeFromApp({ [part]: value }),
      ({ message }) => {
        const text = `The app sent a ${part} that was not taken. ${message}`;
        store.set({ offer: { text, failed: true } });
      },
    );
  /** @param {("constraint" | "prompt")[]} parts */
  function update(...parts) {
    updates = updates.then(async () => {
      const before = store.state.setup;
      for (const part of parts) await fetchPart(part);
      // With no steps to lose or to wait for, the run on show follows the editor.
      const { run, setup, pending } = store.state;
      if (!run?.steps.length && (setup !== before || !pending)) driver.reset();
    });
  }
  watch(["constraint", "constraint_revision"], () => update("constraint"));
  watch(["prompt", "prompt_revision"], () => update("prompt"));
  update("constraint", "prompt"); // Either may have been set before the component was on show.
}

/** @param {HostKind} kind @param {HTMLElement} root @returns {Host} */
const hostOf = (kind, root) => ({
  kind,
  async send(request) {
    const asking = visitor;
    const reply = await call("answer", request);
    asking.known = true;
    return reply;
  },
  plotlyAddress: async () => addressOf(await call("plotly")),
  // A component shares its document, so it leaves the keys and the address to their owner.
  keysFrom: kind === "page" ? document : root,
  takeLink: kind === "page" ? takeLink : undefined,
  onOpen(context) {
    if (kind === "page") return;
    sendEvents(context);
    receiveUpdates(context);
  },
  server: {
    others: () => call("others"),
    linkedRun: (key) => fetchText(`runs/${encodeURIComponent(key)}`),
    recentRuns: async () => JSON.parse(await fetchText("runs")),
    readRequest: async (text) => JSON.parse(await call("pasted", text)).answer,
    startOver() {
      closeTab();
      visitor = newTab();
    },
  },
});

/** @param {{ kind: HostKind, files: py.RendererFiles }} renderer */
async function start({ kind, files }) {
  const view = await install(element, files, (root) => hostOf(kind, root));
  // Gradio does not say when it removes a component, but the element then loses its size.
  const observer = new ResizeObserver(() => {
    if (element.isConnected) return;
    observer.disconnect();
    view.unmount();
    removeEventListener("pagehide", onLeaving);
  });
  observer.observe(element);
}

call("renderer").then(start, ({ message }) => {
  element.textContent = `The playground did not load. ${message}`;
});
