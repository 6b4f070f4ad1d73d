// The settings of tool calls, under the editor that holds the tools.

import { el } from "../elements.js";

const CHOICES = ["auto", "required", "none"];

function namesIn(text) {
  try {
    const names = JSON.parse(text).map((tool) => tool.function?.name ?? tool.name ?? tool.title);
    return names.filter((name) => typeof name === "string");
  } catch {
    return []; // It is being typed.
  }
}

export function toolOptions(element, { store }, editDraft) {
  const [choice, parallel, answer] = ["tool_choice", "parallel", "answer"].map((name) =>
    element.querySelector(`[name="${name}"]`),
  );
  choice.addEventListener("change", () => {
    const named = choice.selectedIndex >= CHOICES.length;
    const text = choice.selectedOptions[0].textContent;
    editDraft(named ? { choice: "required", only: text } : { choice: text, only: null });
  });
  parallel.addEventListener("change", () => editDraft({ parallel: parallel.value === "several" }));
  answer.addEventListener("change", () => editDraft({ answer: answer.value || null }));

  store.watch(
    ({ setup }) => [setup.drafts.tools],
    (draft) => {
      if (!draft) return;
      const names = [...new Set([...namesIn(draft.text), ...(draft.only ? [draft.only] : [])])];
      choice.replaceChildren(...[...CHOICES, ...names].map((text) => el("option", {}, text)));
      choice.selectedIndex = draft.only
        ? CHOICES.length + names.indexOf(draft.only)
        : CHOICES.indexOf(draft.choice);
      parallel.value = draft.parallel ? "several" : "one";
      answer.value = draft.answer ?? "";
    },
  );
}
