// What is typed. It is the controller's `Setup`, but with one draft for each kind of constraint.

const OPTIONS = { json_schema: "whitespace", lark: "start" };

const textOf = (kind, source) => (kind === "choice" ? JSON.parse(source).join("\n") : source);

export function draftOf({ kind, source, whitespace, start }) {
  const text = textOf(kind, source);
  return { text, source, whitespace: whitespace ?? "flexible", start: start ?? "start" };
}

/** The typed form of a controller's setup, keeping `drafts` for the other kinds. */
export function typedSetup({ constraint, ...rest }, drafts = {}) {
  const { kind } = constraint;
  return { ...rest, kind, drafts: { ...drafts, [kind]: draftOf(constraint) } };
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
  return constraint;
}

export function sentSetup(setup) {
  const { model, engine, prompt, chat, sampling } = setup;
  return { model, engine, prompt, chat, sampling, constraint: sentConstraint(setup) };
}

function remembered(keyOf) {
  const keys = new WeakMap();
  return (setup) => keys.get(setup) ?? keys.set(setup, JSON.stringify(keyOf(setup))).get(setup);
}

/** Equal for two setups exactly when they give the same run. */
export const setupKey = remembered(sentSetup);

export const constraintKey = remembered(sentConstraint);

/** Equal for two setups when they differ at most in the constraint and the engine. */
export const readingKey = remembered(({ model, prompt, chat, sampling }) => [
  model,
  prompt,
  chat,
  sampling,
]);
