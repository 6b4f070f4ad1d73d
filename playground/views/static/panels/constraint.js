// The constraint's editor: its kind, its text, and the engine.

import { codeField } from "../code_field.js";
import { el, part, tabs } from "../elements.js";

const KINDS = { regex: "Regex", json_schema: "JSON Schema", lark: "Grammar", choice: "Choice" };
const HELP = {
  regex: "Python’s syntax, matched in full. Spaces and line breaks count.",
  lark: "Lark’s syntax. You can %import from common.",
  choice: "One choice a line. Spaces count; empty lines do not.",
};

export function constraint(element, { store, driver }) {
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

  const [engine, whitespace, start] = ["engine", "whitespace", "start"].map((name) =>
    element.querySelector(`[name="${name}"]`),
  );
  engine.append(...store.state.choices.engines.map((name) => el("option", {}, name)));
  engine.addEventListener("change", () => driver.edit({ engine: engine.value }));
  whitespace.addEventListener("change", () => editDraft({ whitespace: whitespace.value }));
  start.addEventListener("input", () => editDraft({ start: start.value }));

  store.watch(
    ({ setup, problem }) => [
      setup.kind,
      setup.drafts[setup.kind],
      setup.engine,
      problem?.place === "constraint" ? problem : null,
    ],
    (kind, draft, engineName, problem) => {
      showKind(kind);
      showText(draft.text, kind, problem);
      part(element, "help").textContent = HELP[kind] ?? "";
      engine.value = engineName;
      whitespace.value = draft.whitespace;
      if (start.value !== draft.start) start.value = draft.start;
      for (const option of element.querySelectorAll("[data-kind]")) {
        option.hidden = option.dataset.kind !== kind;
      }
    },
  );
}
