// An example brings settings that are out of sight: a start rule, callbacks, a low token limit.
// When the user replaces its constraint or its prompt outright, those that they left alone go too.

import { followsDocuments } from "./quoting.js";
import { blankDraft, draftOf, isSame } from "./setup.js";

/** @type {[keyof Draft, string][]} */
const OPTIONS = [
  ["start", "start rule"],
  ["whitespace", "white space setting"],
  ["anyOrder", "property order"],
  ["style", "style of quoting"],
  ["choice", "tool choice"],
  ["only", "tool choice"],
  ["parallel", "number of calls"],
  ["answer", "answer"],
];

/**
 * The example that the draft of `kind` was made from, however it has been edited since.
 * @param {State} state @param {string} kind
 */
function originOf({ setup, example, choices }, kind) {
  const isOrigin = (/** @type {py.MenuExample | null} */ each) =>
    each?.setup.constraint.source === setup.drafts[kind].source;
  return [example, ...choices.examples].find(isOrigin) ?? null;
}

/** @param {string} grammar @param {string} rule */
const defines = (grammar, rule) =>
  grammar.split("\n").some((line) => /^[\s?!]*(\w+)[.\d\s]*:/.exec(line)?.[1] === rule);

/**
 * The state once the draft of `kind` has been replaced by `given`.
 * @param {State} state @param {string} kind @param {Partial<Draft>} given
 */
export function withOwnConstraint(state, kind, given) {
  const { setup } = state;
  const blank = blankDraft(kind);
  const draft = { ...setup.drafts[kind], source: blank.source, isOfDocuments: false, ...given };
  const origin = originOf(state, kind);
  const brought = origin ? draftOf(origin.setup.constraint) : blank;
  const dropped = [];
  for (const [option, name] of OPTIONS) {
    const isLeftover = draft[option] === brought[option] && !isSame(draft[option], blank[option]);
    if (!isLeftover || option in given) continue;
    Object.assign(draft, { [option]: blank[option] });
    dropped.push(name);
  }
  // Wherever a start rule came from, it belonged to the grammar that has gone.
  if (!defines(draft.text, draft.start) && defines(draft.text, "start")) draft.start = "start";

  const patch = { kind, drafts: { ...setup.drafts, [kind]: draft }, callbacks: setup.callbacks };
  if (origin && setup.callbacks.length && isSame(setup.callbacks, origin.setup.callbacks)) {
    patch.callbacks = [];
    dropped.push("callbacks");
  }
  return withOwnWork({ ...state, setup: { ...setup, ...patch } }, dropped);
}

/**
 * The state without those settings of the loaded example that no longer serve anything of its own.
 * @param {State} state @param {string[]} dropped The names of the settings that have gone already.
 * @returns {Partial<State>}
 */
export function withOwnWork(state, dropped = []) {
  let { setup, maxTokens, example } = state;
  if (example && !originOf(state, setup.kind)) {
    const brought = example.setup;
    if (maxTokens === example.max_tokens && maxTokens < state.defaultMaxTokens) {
      maxTokens = state.defaultMaxTokens;
      dropped.push("token limit");
    }
    // Documents and thinking belong to the prompt as much as to the constraint.
    if (setup.prompt !== brought.prompt) {
      const areQuoted = followsDocuments(setup.drafts[setup.kind]);
      if (!areQuoted && setup.documents.length && isSame(setup.documents, brought.documents)) {
        setup = { ...setup, documents: [], top_documents: null };
        dropped.push("documents");
      }
      if (setup.thinking === brought.thinking && setup.thinking !== "auto") {
        setup = { ...setup, thinking: "auto" };
        dropped.push("thinking setting");
      }
      example = null;
    }
  }
  const names = new Intl.ListFormat("en-GB").format(new Set(dropped));
  const offer = names ? { text: `The example’s ${names} left with it.`, passing: true } : null;
  return { setup, maxTokens, example, offer: offer ?? state.offer };
}
