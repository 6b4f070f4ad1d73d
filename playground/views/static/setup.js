// What is typed. It is the controller's `Setup`, but with one draft for each kind of constraint.

const OPTIONS = { json_schema: "whitespace", lark: "start" };

const textOf = (kind, source) => (kind === "choice" ? JSON.parse(source).join("\n") : source);

export function draftOf({ kind, source, whitespace, start, any_order: anyOrder }) {
  const text = textOf(kind, source);
  const options = { whitespace: whitespace ?? "flexible", start: start ?? "start" };
  return { text, source, ...options, anyOrder: Boolean(anyOrder) };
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
  if (kind === "json_schema" && draft.anyOrder) constraint.any_order = true;
  return constraint;
}

// They are kept while another kind is on show, and apply to a schema alone.
const sentCallbacks = ({ kind, callbacks }) => (kind === "json_schema" && callbacks) || [];

export function sentSetup(setup) {
  const { model, engine, prompt, chat, sampling } = setup;
  const constraint = sentConstraint(setup);
  return { model, engine, prompt, chat, sampling, constraint, callbacks: sentCallbacks(setup) };
}

function remembered(keyOf) {
  const keys = new WeakMap();
  return (setup) => keys.get(setup) ?? keys.set(setup, JSON.stringify(keyOf(setup))).get(setup);
}

/** Equal for two setups exactly when they give the same run. */
export const setupKey = remembered(sentSetup);

export const constraintKey = remembered(sentConstraint);

/** Equal for two setups when they differ at most in the constraint and the engine. */
export const readingKey = remembered((setup) => {
  const { model, prompt, chat, sampling } = setup;
  return [model, prompt, chat, sampling, sentCallbacks(setup)];
});
