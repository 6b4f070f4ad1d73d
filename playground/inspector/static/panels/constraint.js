// The constraint's editor: its kind, its text, and the engine.

import { keepAnswered } from "../answers.js";
import { codeField } from "../code_field.js";
import { el, part, tabs } from "../elements.js";
import { draftOf } from "../setup.js";
import { constraintProblem, currentWhy, editorMatches } from "../store.js";
import { reading } from "./reading.js";
import { toolOptions } from "./tools.js";

const KINDS = {
  regex: "Regex",
  json_schema: "JSON Schema",
  lark: "Grammar",
  choice: "Choice",
  tools: "Tools",
  quotes: "Quotes",
  python: "Python",
};
const HELP = {
  regex: "Python’s syntax, matched in full. Spaces and line breaks count.",
  json_schema: "You can paste it as YAML or Python too.",
  lark: "Lark, or pasted GBNF. You can %import from common.",
  choice: "One choice a line. Spaces count; empty lines do not.",
  tools: "In OpenAI’s format, or bare schemas. The model reads them too.",
  quotes: "What may be quoted. The model reads what is under Documents.",
  python:
    "A completion engine is a program. It can narrow a grammar by what the text so far means.",
};

export function constraint(element, context) {
  const { store, driver } = context;
  const editDraft = (patch) => {
    const { kind, drafts } = store.state.setup;
    driver.edit({ drafts: { ...drafts, [kind]: { ...drafts[kind], ...patch } } });
  };
  const showKind = tabs(element.querySelector(".dp-tabs"), KINDS, (kind) => driver.edit({ kind }));
  const showText = codeField(part(element, "field"), {
    label: "Constraint",
    numbered: true,
    onInput: (text) => editDraft({ text }),
  });

  const names = ["engine", "whitespace", "start", "order", "style"];
  const [engine, whitespace, start, order, style] = names.map((name) =>
    element.querySelector(`[name="${name}"]`),
  );
  engine.append(...store.state.choices.engines.map((name) => el("option", {}, name)));
  engine.addEventListener("change", () => driver.edit({ engine: engine.value }));
  whitespace.addEventListener("change", () => editDraft({ whitespace: whitespace.value }));
  order.addEventListener("change", () => editDraft({ anyOrder: order.value === "any" }));
  start.addEventListener("input", () => editDraft({ start: start.value }));
  style.addEventListener("change", () => editDraft({ style: style.value }));

  program(part(element, "program"), context, editDraft);
  toolOptions(element, context, editDraft);
  reading(element, context);

  // There is room for the tab of quotes only where it is of use.
  store.watch(
    ({ setup: { kind, drafts, documents } }) => [
      [kind, drafts[kind].answer].includes("quotes") || Boolean(documents?.length),
    ],
    (wanted) => (element.querySelector('[role="tab"][value="quotes"]').hidden = !wanted),
  );

  store.watch(
    (state) => [
      state.setup.kind,
      state.setup.drafts[state.setup.kind],
      state.setup.engine,
      constraintProblem(state),
      editorMatches(state) ? currentWhy(state) : null,
      state.pointed,
    ],
    (kind, draft, engineName, problem, why, pointed) => {
      showKind(kind);
      const marks = [
        ...(pointed ?? why?.refusing ?? []).map((mark) => ({ ...mark, kind: "refusing" })),
        ...(why?.active.marks ?? []).map((mark) => ({ ...mark, kind: "active" })),
      ];
      part(element, "field").hidden = kind === "python";
      if (kind !== "python")
        showText(draft.text, kind, problem, kind === "choice" ? onLines(marks, draft.text) : marks);
      part(element, "help").textContent = HELP[kind] ?? "";
      engine.value = engineName;
      whitespace.value = draft.whitespace;
      order.value = draft.anyOrder ? "any" : "as listed";
      style.value = draft.style;
      if (start.value !== draft.start) start.value = draft.start;
      for (const option of element.querySelectorAll("[data-kind]")) {
        option.hidden = option.dataset.kind !== kind;
      }
    },
  );
}

// A choice's mark counts the choices, and the editor may have empty lines between them.
function onLines(marks, text) {
  const lines = text.split("\n").flatMap((line, i) => (line ? [i] : []));
  return marks.map((mark) => ({ ...mark, line: lines[mark.line] }));
}

/** The choice of a completion engine, above the plain grammar that it narrows. */
function program(element, context, editDraft) {
  const { store, driver } = context;
  const [menu, button] = ["select", "button"].map((tag) => element.querySelector(tag));
  const showGrammar = codeField(part(element, "grammar"), {
    label: "Its plain grammar",
    numbered: true,
    onInput() {},
  });
  element.querySelector("textarea").readOnly = true;
  menu.append(...store.state.choices.programs.map((name) => el("option", {}, name)));
  menu.addEventListener("change", () => editDraft({ text: menu.value }));

  const question = ({ setup }) =>
    setup.kind === "python" ? { name: setup.drafts.python.text } : null;
  const show = (grammar) => {
    menu.value = store.state.setup.drafts.python.text;
    showGrammar(grammar?.source ?? "", "lark");
    button.disabled = !grammar?.source;
    part(element, "grammar").hidden = Boolean(grammar?.problem);
    button.onclick = () => {
      const { setup } = store.state;
      driver.edit({ kind: "lark", drafts: { ...setup.drafts, lark: draftOf(grammar) } });
    };
  };
  keepAnswered(context, "plain_grammar", question, show, { keep: true });
}
