// What is typed. It is the controller's `Setup`, but with one draft for each kind of constraint.

import { needsChat } from "./conversation.js";

const OPTIONS = { json_schema: "whitespace", lark: "start", quotes: "style" };

const textOf = (kind, source) => (kind === "choice" ? JSON.parse(source).join("\n") : source);

/** For tools, `answer` is the kind whose draft governs a reply that makes no call. */
export function draftOf({ kind, source, whitespace, start, style, any_order: anyOrder, ...calls }) {
  const text = textOf(kind, source);
  const options = { whitespace: whitespace ?? "flexible", start: start ?? "start", style };
  const draft = { text, source, ...options, anyOrder: Boolean(anyOrder) };
  if (kind !== "tools") return draft;
  const { tool_choice: choice, tool_name: only, parallel, answer } = calls;
  return { ...draft, choice, only, parallel, answer: answer?.kind };
}

/** The typed form of a controller's setup, keeping `drafts` for the other kinds. */
export function typedSetup({ constraint, ...rest }, drafts = {}) {
  const given = [constraint.answer, constraint].filter(Boolean).map((c) => [c.kind, draftOf(c)]);
  return { ...rest, kind: constraint.kind, drafts: { ...drafts, ...Object.fromEntries(given) } };
}

/** A draft of each kind from the first example that has it, so that no tab starts empty. */
export function firstDrafts({ examples, programs }) {
  const constraints = examples.map((example) => example.setup.constraint).reverse();
  const all = [{ kind: "python", source: programs[0] }, ...constraints];
  return Object.fromEntries(all.map((c) => [c.kind, draftOf(c)]));
}

export function sentConstraint({ kind, drafts }) {
  const draft = drafts[kind];
  const constraint = { kind, source: draft.text };
  if (kind === "choice") {
    // A list that came from elsewhere may hold what lines cannot, so it stands until it is edited.
    const untouched = textOf(kind, draft.source) === draft.text;
    constraint.source = untouched
      ? draft.source
      : JSON.stringify(draft.text.split("\n").filter(Boolean));
  }
  if (OPTIONS[kind]) constraint[OPTIONS[kind]] = draft[OPTIONS[kind]];
  if (kind === "json_schema" && draft.anyOrder) constraint.any_order = true;
  if (kind !== "tools") return constraint;
  const { choice, only = null, parallel } = draft;
  const answer = draft.answer ? sentConstraint({ kind: draft.answer, drafts }) : null;
  return { ...constraint, tool_choice: choice, tool_name: only, parallel, answer };
}

// They are kept while another kind is on show, and apply to a schema alone.
const sentCallbacks = ({ kind, callbacks }) => (kind === "json_schema" && callbacks) || [];

// Messages are kept while the prompt is raw.
function sentPrompt(setup) {
  const chat = setup.chat || needsChat(setup);
  const messages = (chat && setup.messages) || null;
  const documents = setup.documents ?? [];
  const top = documents.length ? (setup.top_documents ?? null) : null;
  return { prompt: messages ? "" : setup.prompt, chat, messages, documents, top_documents: top };
}

export function sentSetup(setup) {
  const { model, engine, sampling } = setup;
  const constraint = sentConstraint(setup);
  const callbacks = sentCallbacks(setup);
  return { model, engine, ...sentPrompt(setup), sampling, constraint, callbacks };
}

function remembered(keyOf) {
  const keys = new WeakMap();
  return (setup) => keys.get(setup) ?? keys.set(setup, JSON.stringify(keyOf(setup))).get(setup);
}

/** Equal for two setups exactly when they give the same run. */
export const setupKey = remembered(sentSetup);

export const constraintKey = remembered(sentConstraint);

/** Equal for two setups when they differ at most in the engine and in how they constrain. */
export const readingKey = remembered((setup) => {
  const tools = setup.kind === "tools" && setup.drafts.tools.text;
  return [setup.model, sentPrompt(setup), tools, setup.sampling, sentCallbacks(setup)];
});
