// The prompt, and what the model read of it.

import { keepAnswered } from "../answers.js";
import { codeField } from "../code_field.js";
import { chip, counted, el, part, switcher } from "../elements.js";
import { readingKey } from "../setup.js";

export function prompt(element, { store, driver }) {
  const showForm = switcher(element.querySelector(".dp-switch"), (form) =>
    driver.edit({ chat: form === "chat" }),
  );
  const showText = codeField(part(element, "field"), {
    label: "Prompt",
    numbered: false,
    onInput: (text) => driver.edit({ prompt: text }),
  });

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
      details.querySelector("summary").textContent =
        `${title} · ${counted(read.token_count, "token")}`;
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
