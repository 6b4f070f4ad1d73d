// A constraint that was made from the documents follows them, until its text is edited by hand.
// It is made again when one is added, changed or removed, and when BM25 picks others.
//
// A link or a file does not say how its constraint was made. So Python makes one from the documents
// that came with it, and if the two are equal, that constraint follows too.

import { blankDraft, draftOf } from "./setup.js";

const KINDS = ["quotes", "regex"]; // "Cite titles" makes a regex.

/** @param {Draft} draft */
const isUnedited = (draft) => draft.text === draft.source;

/** @param {Draft | undefined} draft */
export const followsDocuments = (draft) => Boolean(draft?.isOfDocuments && isUnedited(draft));

/**
 * All that decides which documents the model is given. The question counts only if BM25 picks.
 * @param {TypedSetup} setup
 */
function retrievalInputs({ documents, top_documents: top, prompt, messages, chat, row }) {
  return [documents, top, ...(top == null ? [] : [prompt, messages, chat, row])];
}

/**
 * @param {Store} store @param {Query} query
 * @param {ReturnType<typeof import("./history.js").createHistory>} history
 */
export function createQuoting(store, query, history) {
  /** @type {Promise<unknown>} */
  let updates = Promise.resolve();
  let isDue = false;

  /** @param {() => Promise<void>} update */
  function enqueue(update) {
    updates = updates.then(update).catch((error) => reportError(error));
  }

  /**
   * The draft that the documents give as they are now. Null if they give none.
   * @param {string} kind @param {Draft} draft
   */
  async function made(kind, { style }) {
    if (!store.state.setup.documents?.length) return { ...blankDraft(kind), style };
    const name = kind === "quotes" ? (style ?? "passage") : "cite";
    const { answer } = await query("documents_constraint", { name });
    return answer && draftOf(answer);
  }

  /**
   * Put `draft` in the place of `old`, unless the user has changed that meanwhile.
   * @param {string} kind @param {Draft} old @param {Draft} draft
   */
  function replace(kind, old, draft) {
    const { setup } = store.state;
    if (setup.drafts[kind] !== old) return;
    const drafts = { ...setup.drafts, [kind]: { ...draft, isOfDocuments: true } };
    history.follow(() => store.set({ setup: { ...setup, drafts } }));
  }

  /** @param {string} kind @param {Draft | undefined} draft A draft that has just come. */
  function recognise(kind, draft) {
    if (!draft?.text || draft.isOfDocuments || !isUnedited(draft)) return;
    if (!store.state.setup.documents?.length) return;
    const expected = made(kind, draft); // It is asked at once, before a document can be edited.
    enqueue(async () => {
      if ((await expected)?.text === draft.text) replace(kind, draft, draft);
    });
  }

  async function remake() {
    isDue = false;
    for (const kind of KINDS) {
      const old = store.state.setup.drafts[kind];
      const draft = followsDocuments(old) && (await made(kind, old));
      if (isDue) return; // The documents have changed again, and another turn follows.
      if (draft && draft.text !== old.text) replace(kind, old, draft);
    }
  }

  for (const kind of KINDS) {
    store.watch(
      ({ setup }) => [setup?.drafts[kind]],
      (draft) => recognise(kind, draft),
    );
  }
  store.watch(
    ({ setup }) => (setup ? retrievalInputs(setup) : [null]),
    (documents) => {
      if (isDue || !documents) return;
      isDue = true;
      enqueue(remake);
    },
  );

  /** `settled` resolves once the constraint has caught up with every edit so far. */
  return { settled: () => updates };
}
