// The settings of tool calls, under the editor that holds the tools.

import { el, find } from "../elements.js";

const CHOICES = ["auto", "required", "none"];

/** @param {string} text The tools as JSON: OpenAI's definitions, or bare schemas. */
function namesIn(text) {
  try {
    /** @type {{ function?: { name?: unknown }, name?: unknown, title?: unknown }[]} */
    const tools = JSON.parse(text);
    const names = tools.map((tool) => tool.function?.name ?? tool.name ?? tool.title);
    return names.filter((name) => typeof name === "string");
  } catch {
    return []; // It is being typed.
  }
}

/**
 * @param {HTMLElement} element
 * @param {Context} context
 * @param {import("./constraint.js").EditDraft} editDraft
 */
export function toolOptions(element, { store }, editDraft) {
  const choice = find(element, 'select[name="tool_choice"]'); // It lists CHOICES, then the tools.
  const parallel = find(element, 'select[name="parallel"]');
  const answer = find(element, 'select[name="answer"]');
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
        : CHOICES.indexOf(draft.choice ?? "");
      parallel.value = draft.parallel ? "several" : "one";
      answer.value = draft.answer ?? "";
    },
  );
}
