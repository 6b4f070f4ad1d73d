// Load a setup that is not typed: from an example, a link, a saved run, or before a reload.

import { retakes } from "./recovery.js";
import { firstDrafts, setupKey, typedSetup } from "./setup.js";
import { savedState } from "./storage.js";
import { currentBranch, isStale } from "./store.js";
import { uploadedText } from "./uploads.js";

const API_LINK = "request="; // How a link begins that an answer of the HTTP API has given out.

/**
 * @param {Store} store
 * @param {Host} host
 * @param {import("./driver.js").ActionQueue} queue
 * @param {Query} query
 */
export function createLoading(store, host, { enqueue, interrupt, act }, query) {
  /** Keep an edit that has never run, and so is in no branch, before something replaces it. */
  function setAside() {
    const { setup, run, example, aside } = store.state;
    if (!setup || (run && !isStale(store.state))) return;
    if (example && setupKey(setup) === setupKey(typedSetup(example.setup))) return;
    const others = aside.filter((other) => setupKey(other) !== setupKey(setup));
    store.set({ aside: [...others, setup] });
  }

  /** @param {Partial<State>} patch */
  function replaceSetup(patch) {
    interrupt();
    setAside();
    store.set({ problem: null, offer: null, example: null, retaking: null, ...patch });
  }

  /**
   * @param {{ setup: py.Setup, max_tokens: number }} loaded
   * @param {py.MenuExample | null} example
   */
  function putInEditor({ setup, max_tokens: maxTokens }, example = null) {
    const drafts = store.state.setup?.drafts ?? firstDrafts(store.state.choices);
    replaceSetup({ setup: typedSetup(setup, drafts), maxTokens, example });
  }

  /**
   * Start a run of the typed setup, and take `tokens` again.
   * @param {Tokens | null} [tokens]
   * @param {(wanted: IsWanted) => Promise<boolean>} start
   */
  function begin(tokens, start = (wanted) => act("reset", {}, wanted)) {
    const retaking = tokens?.token_ids.length ? tokens : null;
    store.set({ retaking });
    enqueue(async (wanted) => {
      let succeeded = await start(wanted);
      for (const args of retaking ? retakes(retaking) : []) {
        succeeded &&= await act("retake", args, wanted);
      }
      // A first step fills the panels. It is left out if the user has queued an action meanwhile.
      if (succeeded && !retaking && store.state.pending === 1) await act("step", {}, wanted);
    }).then(() => store.state.retaking === tokens && store.set({ retaking: null }));
  }

  /**
   * Make a branch of the run on show that takes `tokens` from the first step on.
   * @param {Tokens} tokens @param {string} label
   */
  function branchWith(tokens, label) {
    const parent = currentBranch(store.state)?.name;
    interrupt();
    begin(tokens, (wanted) => act("recreate_branch", { parent, step: 0, label }, wanted));
  }

  /** @param {string} name */
  function loadExample(name) {
    const example = store.state.choices.examples.find((candidate) => candidate.name === name);
    if (!example) return;
    putInEditor(example, example);
    begin();
  }

  /** @param {py.OpenedSetup} request */
  function openPastedRequest(request) {
    putInEditor(request);
    begin();
  }

  /**
   * A model's name in someone else's link or file can mean a large download, so ask first.
   * @param {string} name @param {"link" | "file"} source @param {() => void} proceed
   */
  function confirmModel(name, source, proceed) {
    const { choices, model, recorded } = store.state;
    if (recorded || choices.models.includes(name) || model?.name === name) return proceed();
    const text = `This ${source} uses the model ${name}, which is not in the menu.`;
    const accept = () => {
      store.set({ offer: null });
      proceed();
    };
    store.set({ offer: { text, label: "Load that model", accept } });
  }

  /** @param {string} text */
  function fail(text) {
    store.set({ offer: { text, failed: true } });
    return false;
  }

  /**
   * Resolves to whether the link could be read.
   * @param {string} link
   */
  async function openLink(link) {
    if (link.startsWith(API_LINK) && host.server) {
      try {
        const run = await host.server.linkedRun(link.slice(API_LINK.length));
        return await openFile(new File([run], "The request's run"));
      } catch (error) {
        return fail(/** @type {HostError} */ (error).message);
      }
    }
    const { answer, problem } = await query("read_link", { link });
    if (problem) return fail([problem.message, problem.hint].join(" "));
    putInEditor(answer);
    confirmModel(answer.setup.model, "link", () => begin(answer.tokens));
    return true;
  }

  /**
   * Open a saved run. Resolves to whether the file could be read.
   * @param {File} file
   */
  async function openFile(file) {
    /** @param {Problem} problem */
    const refuse = ({ message, hint }) => fail(`${file.name}: ${[message, hint].join(" ")}`);
    const upload = await uploadedText(query, file);
    if (upload.problem) return refuse(upload.problem);
    const { text } = upload.answer;
    const { answer, problem } = await query("read_file", { text });
    if (problem) return refuse(problem);
    confirmModel(answer.setup.model, "file", () => {
      putInEditor(answer);
      enqueue((wanted) => act("open_file", { text }, wanted));
    });
    return true;
  }

  /**
   * The link's setup, or else what the page held before a reload, or else the first example.
   * @param {string} [link]
   */
  async function loadFirstSetup(link) {
    const { choices } = store.state;
    const saved = savedState();
    if (saved) {
      const { tokens, asking, example: name, ...typed } = saved;
      store.set({ ...typed, example: choices.examples.find((e) => e.name === name) ?? null });
    }
    if (link && (await openLink(link))) return;
    if (saved?.asking) return confirmModel(saved.setup.model, "link", () => begin(saved.tokens));
    const { offer } = store.state; // It says why the link failed, and must outlast the loading.
    if (saved) begin(saved.tokens);
    else loadExample(choices.first_example);
    store.set({ offer });
  }

  /** Bring back the latest edit that was set aside. What it replaces goes to the back of those. */
  function restoreAside() {
    const { aside, example } = store.state;
    store.set({ aside: [] });
    replaceSetup({ setup: aside[aside.length - 1], example });
    store.set({ aside: [...store.state.aside, ...aside.slice(0, -1)] });
  }

  return {
    branchWith,
    loadExample,
    loadFirstSetup,
    openFile,
    openLink,
    openPastedRequest,
    restoreAside,
    setAside,
  };
}
