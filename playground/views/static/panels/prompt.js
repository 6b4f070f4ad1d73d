// The prompt, and what the model read of it.

import { codeField } from "../code_field.js";
import { part, switcher } from "../elements.js";
import { isStale } from "../store.js";

export function prompt(element, { store, driver }) {
  const showForm = switcher(element.querySelector(".dp-switch"), (form) =>
    driver.edit({ chat: form === "chat" }),
  );
  const showText = codeField(part(element, "field"), {
    label: "Prompt",
    numbered: false,
    onInput: (text) => driver.edit({ prompt: text }),
  });
  const rendered = element.querySelector("details");

  store.watch(
    ({ setup, model }) => [
      setup.prompt,
      setup.chat,
      Boolean(model?.ready && model.name === setup.model && !model.chat),
    ],
    (text, chat, rawOnly) => {
      showText(text, "prompt");
      showForm(chat ? "chat" : "raw");
      element.querySelector('[value="chat"]').disabled = rawOnly;
      part(element, "note").textContent = rawOnly ? "This model has no chat template." : "";
    },
  );

  store.watch(
    (state) => [state.run?.prompt, isStale(state)],
    (read, stale) => {
      rendered.hidden = !read;
      if (!read) return;
      const count = `${read.token_count.toLocaleString("en")} token${read.token_count === 1 ? "" : "s"}`;
      const title = stale ? "What the model saw in the last run" : "What the model sees";
      rendered.querySelector("summary").textContent = `${title} · ${count}`;
      rendered.querySelector("pre").textContent = read.text;
    },
  );
}
