// Convert between Python's `Setup` and what is typed. The typed form has one draft for each kind
// of constraint, so that switching between the editor's tabs loses nothing.

import { needsChat } from "./conversation.js";

/**
 * The part of the page that holds a field, where that is not the field's own name.
 * @type {Record<string, string>}
 */
const PART_OF = {
  kind: "constraint",
  drafts: "constraint",
  chat: "prompt",
  messages: "prompt",
  show_schema: "prompt",
  row: "prompt",
  top_documents: "documents",
  thinking_budget: "thinking",
  template_kwargs: "thinking",
  maxTokens: "token limit",
  tests: "test texts",
};

/** @param {string} field */
export const partOf = (field) => PART_OF[field] ?? field;

/** @param {unknown} a @param {unknown} b */
export const isSame = (a, b) => a === b || JSON.stringify(a ?? null) === JSON.stringify(b ?? null);

/**
 * The names of the parts of the page in whose fields two setups differ.
 * @param {Record<string, unknown>} a @param {Record<string, unknown>} b
 */
export function editedParts(a, b) {
  const fields = Object.keys({ ...a, ...b }).filter((field) => !isSame(a[field], b[field]));
  return [...new Set(fields.map(partOf))];
}

/**
 * A choice's source is a JSON list, which the editor shows as one choice a line.
 * @param {string} kind @param {string} source
 * @returns {string}
 */
const textOf = (kind, source) => (kind === "choice" ? JSON.parse(source).join("\n") : source);

/** @param {py.ConstraintSourceInput} constraint @returns {Draft} */
export function draftOf(constraint) {
  const { kind, source } = constraint;
  const draft = {
    text: textOf(kind, source),
    source,
    whitespace: constraint.whitespace ?? "flexible",
    start: constraint.start ?? "start",
    style: constraint.style,
    anyOrder: Boolean(constraint.any_order),
  };
  if (kind !== "tools") return draft;
  const { tool_choice: choice, tool_name: only, parallel, answer } = constraint;
  return { ...draft, choice, only, parallel, answer: answer?.kind };
}

/** @param {string} kind */
export const blankDraft = (kind) =>
  draftOf({
    kind,
    source: kind === "choice" ? "[]" : "",
    style: kind === "quotes" ? "passage" : null,
    tool_choice: "auto",
    parallel: true,
  });

/**
 * The `drafts` of the other kinds are kept.
 * @param {py.ConstraintSource} constraint @param {TypedConstraint["drafts"]} drafts
 * @returns {TypedConstraint}
 */
export function typedConstraint(constraint, drafts) {
  const { kind, answer } = constraint;
  const answerDraft = answer && { [answer.kind]: draftOf(answer) };
  return { kind, drafts: { ...drafts, ...answerDraft, [kind]: draftOf(constraint) } };
}

/** @param {py.Setup} setup @param {TypedConstraint["drafts"]} drafts @returns {TypedSetup} */
export function typedSetup({ constraint, ...rest }, drafts = {}) {
  return { ...rest, ...typedConstraint(constraint, drafts) };
}

/**
 * A draft of each kind from the first example that has that kind, so that no tab starts empty.
 * @param {py.Menus} menus
 */
export function firstDrafts({ examples, programs }) {
  const constraints = examples.map((example) => example.setup.constraint).reverse();
  const all = [
    { kind: "python", source: programs[0] },
    { kind: "none", source: "" },
    ...constraints,
  ];
  return Object.fromEntries(all.map((constraint) => [constraint.kind, draftOf(constraint)]));
}

/** @param {TypedConstraint} typed @returns {py.ConstraintSourceInput} */
export function sentConstraint({ kind, drafts }) {
  const draft = drafts[kind];
  const source = draft.text;
  switch (kind) {
    case "choice": {
      // A loaded list may hold choices that one line cannot, so it is sent as it is until edited.
      if (textOf(kind, draft.source) === draft.text) return { kind, source: draft.source };
      return { kind, source: JSON.stringify(draft.text.split("\n").filter(Boolean)) };
    }
    case "json_schema":
      return { kind, source, whitespace: draft.whitespace, any_order: draft.anyOrder };
    case "lark":
      return { kind, source, start: draft.start };
    case "quotes":
      return { kind, source, style: draft.style };
    case "tools": {
      const { choice, only = null, parallel } = draft;
      const answer = draft.answer ? sentConstraint({ kind: draft.answer, drafts }) : null;
      return { kind, source, tool_choice: choice, tool_name: only, parallel, answer };
    }
    default:
      return { kind, source };
  }
}

/**
 * Callbacks apply only to a schema. They stay typed, unsent, while another kind is on show.
 * @param {TypedSetup} setup
 */
const sentCallbacks = ({ kind, callbacks }) => (kind === "json_schema" && callbacks) || [];

/**
 * A model with no chat template reads a single message as a raw prompt. `chat` stays as it was
 * chosen, for the next model.
 * @param {TypedSetup} setup
 */
export const isChat = (setup) =>
  needsChat(setup) || (setup.chat && (setup.rawFor !== setup.model || Boolean(setup.messages)));

/**
 * The kind whose text `show_schema` adds to the prompt, if it can. The model reads tools anyway.
 * @param {TypedSetup} setup
 */
export function kindToShow({ kind, drafts }) {
  const shown = kind === "tools" ? drafts.tools.answer : kind;
  return shown && !["quotes", "python", "none"].includes(shown) ? shown : null;
}

/** @param {TypedSetup} setup */
const showsSchema = (setup) => Boolean(setup.show_schema && kindToShow(setup));

/**
 * The cells that the prompt has a `{column}` for.
 * @param {TypedSetup} setup
 */
export function sentRow({ row = {}, prompt, messages }) {
  const text = JSON.stringify([prompt, messages]);
  const isUsed = (/** @type {string} */ name) =>
    text.includes(JSON.stringify(`{${name}}`).slice(1, -1));
  return Object.fromEntries(Object.entries(row).filter(([name]) => isUsed(name)));
}

/**
 * Messages stay typed, unsent, while the prompt is raw.
 * @param {TypedSetup} setup
 * @returns {Pick<py.SetupInput, "prompt" | "row" | "chat" | "messages" | "show_schema" | "documents" | "top_documents">}
 */
function sentPrompt(setup) {
  const chat = isChat(setup);
  const messages = (chat && setup.messages) || null;
  const documents = setup.documents ?? [];
  const top = documents.length ? (setup.top_documents ?? null) : null;
  const prompt = messages ? "" : setup.prompt;
  const shown = { row: sentRow(setup), show_schema: showsSchema(setup) };
  return { prompt, chat, messages, ...shown, documents, top_documents: top };
}

/**
 * The budget stays typed, unsent, unless thinking is on. A setup that was stored without these
 * fields must give the run that it gave, so it does not get "auto".
 * @param {TypedSetup} setup
 */
function sentThinking({ thinking = null, thinking_budget = "", template_kwargs = "" }) {
  return { thinking, thinking_budget: thinking === true ? thinking_budget : "", template_kwargs };
}

/**
 * A setup that was stored without the optional settings has them off.
 * @param {TypedSetup} setup @returns {py.SamplingFields}
 */
function sentSampling({ sampling }) {
  const { temperature, top_k, top_p, seed, ...optional } = sampling;
  const penalties = { repetition_penalty: null, frequency_penalty: null, presence_penalty: null };
  const off = { min_p: null, ...penalties, logit_bias: "" };
  return { temperature, top_k, top_p, seed, ...off, ...optional };
}

/** @param {TypedSetup} setup @returns {py.SetupInput} */
export function sentSetup(setup) {
  const { model, engine } = setup;
  const sampling = sentSampling(setup);
  const constraint = sentConstraint(setup);
  const callbacks = sentCallbacks(setup);
  const input = { ...sentPrompt(setup), ...sentThinking(setup) };
  return { model, engine, ...input, sampling, constraint, callbacks };
}

/**
 * Watchers compare setups at every change of state, so each setup's key is computed only once.
 * @param {(setup: TypedSetup) => unknown} partsOf
 * @returns {(setup: TypedSetup) => string}
 */
function memoizedKey(partsOf) {
  const keys = new WeakMap();
  return (setup) => {
    if (!keys.has(setup)) keys.set(setup, JSON.stringify(partsOf(setup)));
    return keys.get(setup);
  };
}

/** Equal for two setups exactly when they give the same run. */
export const setupKey = memoizedKey(sentSetup);

export const constraintKey = memoizedKey(sentConstraint);

/** Equal for two setups that differ at most in the constraint and the engine. */
export const inputKey = memoizedKey((setup) => {
  // The model reads these texts too.
  const tools = setup.kind === "tools" && setup.drafts.tools.text;
  const shown = showsSchema(setup) && setup.drafts[String(kindToShow(setup))].text;
  const read = [sentPrompt(setup), sentThinking(setup), tools, shown];
  return [setup.model, read, sentSampling(setup), sentCallbacks(setup)];
});
