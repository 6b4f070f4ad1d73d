// What is typed. It is the controller's `Setup`, but with one draft for each kind of constraint.

const OPTIONS = { json_schema: "whitespace", lark: "start" };

function draftOf({ kind, source, whitespace, start }) {
  const text = kind === "choice" ? JSON.parse(source).join("\n") : source;
  return { text, whitespace: whitespace ?? "flexible", start: start ?? "start" };
}

/** The typed form of a controller's setup, keeping `drafts` for the other kinds. */
export function typedSetup({ constraint, ...rest }, drafts = {}) {
  const { kind } = constraint;
  return { ...rest, kind, drafts: { ...drafts, [kind]: draftOf(constraint) } };
}

/** A draft of each kind from the first example that has it, so that no tab starts empty. */
export function firstDrafts(examples) {
  const constraints = examples.map((example) => example.setup.constraint).reverse();
  return Object.fromEntries(constraints.map((c) => [c.kind, draftOf(c)]));
}

export function sentSetup({ model, engine, prompt, chat, sampling, kind, drafts }) {
  const draft = drafts[kind];
  const constraint = { kind, source: draft.text };
  if (kind === "choice") constraint.source = JSON.stringify(draft.text.split("\n").filter(Boolean));
  if (OPTIONS[kind]) constraint[OPTIONS[kind]] = draft[OPTIONS[kind]];
  return { model, engine, prompt, chat, sampling, constraint };
}

const keys = new WeakMap();

/** Equal for two setups exactly when they give the same run. */
export function setupKey(setup) {
  if (!keys.has(setup)) keys.set(setup, JSON.stringify(sentSetup(setup)));
  return keys.get(setup);
}
