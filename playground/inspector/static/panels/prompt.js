// The prompt, and what the model read of it.

import { keepAnswered } from "../answers.js";
import { codeField } from "../code_field.js";
import { needsChat } from "../conversation.js";
import { chip, counted, el, part, switcher } from "../elements.js";
import { readingKey } from "../setup.js";
import { messageEditor } from "./messages.js";

export function prompt(element, context) {
  const { store, driver } = context;
  const [field, list] = [part(element, "field"), part(element, "messages")];
  const showForm = switcher(element.querySelector(".dp-switch"), (form) =>
    driver.edit({ chat: form === "chat" }),
  );
  const showText = codeField(field, {
    label: "Prompt",
    numbered: false,
    onInput: (text) => driver.edit({ prompt: text }),
  });
  const [system, another] = ["system", "message"].map((name) =>
    element.querySelector(`[name="${name}"]`),
  );
  const editor = messageEditor(list, context, () => another.focus());
  system.onclick = () => editor.add("system");
  another.onclick = () => editor.add();

  store.watch(
    ({ setup, model }) => [
      setup.prompt,
      setup.messages,
      setup.chat,
      needsChat(setup),
      Boolean(model?.ready && model.name === setup.model && !model.chat),
    ],
    (text, messages, chosen, needed, noTemplate) => {
      const chat = chosen || needed;
      list.hidden = !(chat && messages);
      field.hidden = !list.hidden;
      showText(text, "prompt");
      editor.show(list.hidden ? [] : messages);
      showForm(chat ? "chat" : "raw");
      part(element, "adding").hidden = !chat;
      system.hidden = messages?.[0]?.role === "system";
      element.querySelector('[value="chat"]').disabled = noTemplate && !needed;
      element.querySelector('[value="raw"]').disabled = needed;
      part(element, "note").textContent =
        noTemplate && !needed ? "This model has no chat template." : "";
    },
  );
}

export function rendered(element, context) {
  const { store } = context;
  const details = element.querySelector("details");
  let report = null;

  // A long prompt has thousands of tokens, which are drawn only for someone who looks.
  function drawTokens() {
    const breaks = (token) => token.pieces.at(-1).mark && token.pieces.at(-1).text.includes("↵");
    const tokens = details.open && report?.tokens ? report.tokens : [];
    part(element, "tokens").replaceChildren(
      ...tokens.flatMap((token) => [chip(token), breaks(token) ? el("br") : ""]),
    );
  }
  details.addEventListener("toggle", drawTokens);

  store.watch(
    ({ run, setup }) => [
      run?.prompt,
      Boolean(run && setup) && readingKey(run.setup) !== readingKey(setup),
    ],
    (read, stale) => {
      element.hidden = !read;
      if (!read) return;
      const title = stale ? "What the model saw in the last run" : "What the model sees";
      const facts = [title, counted(read.token_count, "token"), read.cached];
      details.querySelector("summary").textContent = facts.filter(Boolean).join(" · ");
    },
  );

  const question = ({ run }) => run && { run: run.id };
  keepAnswered(context, "prompt", question, (answer) => {
    report = answer;
    const warnings = answer?.problem ? [] : (answer?.warnings ?? []);
    part(element, "warnings").replaceChildren(
      ...warnings.map((warning) => el("p", { className: "dp-warning" }, `⚠ ${warning}`)),
    );
    drawTokens();
  });
}
