// Where a setup comes from when it is not typed: an example, a link, a file, or a reload.

import { recall } from "./memory.js";
import { retakes } from "./recovery.js";
import { firstDrafts, setupKey, typedSetup } from "./setup.js";
import { isStale } from "./store.js";
import { askAboutFile } from "./uploads.js";

const LINKED = "request=";

export function createArrivals(store, host, { enqueue, interrupt, act, askNow }) {
  const drafts = () => store.state.setup?.drafts ?? firstDrafts(store.state.choices);

  /** Keep an edit that no branch holds, before something replaces it. */
  function setAside() {
    const { setup, run, example, aside } = store.state;
    const untouched = example && setup && setupKey(setup) === setupKey(typedSetup(example.setup));
    if (!setup || untouched || (run && !isStale(store.state))) return;
    store.set({ aside: [...aside.filter((kept) => setupKey(kept) !== setupKey(setup)), setup] });
  }

  function arrive(patch) {
    interrupt();
    setAside();
    store.set({ problem: null, offer: null, example: null, retaking: null, ...patch });
  }

  /** Start the typed setup, and take `tokens` again. With none, take a first step. */
  function begin(tokens, action = "reset", extra = {}) {
    const count = tokens?.token_ids.length ?? 0;
    store.set({ retaking: count ? tokens : null });
    enqueue(async (wanted) => {
      let going = await act(action, wanted, wanted, extra);
      for (const args of count ? retakes(tokens) : []) {
        going &&= await act("retake", wanted, wanted, { args });
      }
      // It is taken unasked so that nothing is empty, unless one is asked for meanwhile.
      if (going && !count && store.state.pending === 1) await act("step", wanted);
    }).then(() => store.state.retaking === tokens && store.set({ retaking: null }));
  }

  /** A branch of the run on show that takes `tokens` from the first step on. */
  function branchWith(tokens, label) {
    const { name } = store.state.branches.find((branch) => branch.current);
    interrupt();
    begin(tokens, "regrow", { args: { name, step: 0, text: label } });
  }

  function loadExample(name) {
    const example = store.state.choices.examples.find((candidate) => candidate.name === name);
    arrive({ example, setup: typedSetup(example.setup, drafts()), maxTokens: example.max_tokens });
    begin();
  }

  /** A name in someone else's link or file can mean a large download, so that is asked first. */
  function withModel(name, what, go) {
    const { choices, model, recorded } = store.state;
    if (recorded || choices.models.includes(name) || model?.name === name) return go();
    const text = `This ${what} uses the model ${name}, which is not in the menu.`;
    const accept = () => {
      store.set({ offer: null });
      go();
    };
    store.set({ offer: { text, label: "Load that model", accept } });
  }

  function openSetup({ setup, max_tokens: maxTokens }) {
    arrive({ setup: typedSetup(setup, drafts()), maxTokens });
    begin();
  }

  /** The run that an answer of the HTTP API links to. */
  async function openLinkedRun(key) {
    try {
      return await openFile(new File([await host.server.linkedRun(key)], "The request's run"));
    } catch ({ message }) {
      store.set({ offer: { text: message, failed: true } });
      return false;
    }
  }

  async function openLink(link) {
    if (link.startsWith(LINKED)) return openLinkedRun(link.slice(LINKED.length));
    const shared = await askNow("read_link", { link });
    if (shared.problem) {
      store.set({
        offer: { text: [shared.problem.message, shared.problem.hint].join(" "), failed: true },
      });
      return false;
    }
    arrive({ setup: typedSetup(shared.setup, drafts()), maxTokens: shared.max_tokens });
    withModel(shared.setup.model, "link", () => begin(shared.tokens));
    return true;
  }

  async function openFile(file) {
    const refuse = (text) => store.set({ offer: { text: `${file.name}: ${text}`, failed: true } });
    const { text, problem } = await askAboutFile(askNow, "read_text", file);
    const saved = problem ? { problem } : await askNow("read_file", { text });
    if (saved.problem) return refuse([saved.problem.message, saved.problem.hint].join(" "));
    withModel(saved.setup.model, "file", () => {
      arrive({ setup: typedSetup(saved.setup, drafts()), maxTokens: saved.max_tokens });
      enqueue((wanted) => act("open_file", wanted, wanted, { args: { text } }));
    });
    return true;
  }

  /** The first setup: the link's, else what the tab held before a reload, else an example. */
  async function start(link) {
    const { choices } = store.state;
    const held = recall();
    if (held) {
      const { tokens, asking, example: name, ...typed } = held;
      store.set({ ...typed, example: choices.examples.find((e) => e.name === name) ?? null });
    }
    if (link && (await openLink(link))) return;
    if (held?.asking) return withModel(held.setup.model, "link", () => begin(held.tokens));
    const { offer } = store.state;
    if (held) begin(held.tokens);
    else loadExample(choices.first_example);
    store.set({ offer });
  }

  /** Put the latest edit that was set aside in the editor. What it replaces goes to the back. */
  function restoreAside() {
    const { aside, example } = store.state;
    store.set({ aside: [] });
    arrive({ setup: aside.at(-1), example });
    store.set({ aside: [...store.state.aside, ...aside.slice(0, -1)] });
  }

  return { branchWith, loadExample, openLink, openFile, openSetup, start, setAside, restoreAside };
}
