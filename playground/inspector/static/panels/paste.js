// Paste an API request, as JSON or as a curl command, and play its run.

import { part } from "../elements.js";

function isRequest(text) {
  if (/^\s*(\$ +)?curl(\.exe)?\s/.test(text)) return true;
  try {
    const { messages, prompt, input, model } = JSON.parse(text);
    return Array.isArray(messages) || Boolean(prompt || (input && model));
  } catch {
    return false;
  }
}

export function paste(element, { store, driver, host, signal }) {
  if (!host.server) return element.remove();
  const [dialog, field] = ["dialog", "textarea"].map((tag) => element.querySelector(tag));
  const button = (name) => element.querySelector(`[name="${name}"]`);
  const problem = part(element, "problem");

  async function open(text) {
    field.value = text;
    try {
      const { notes, ...arrival } = await host.server.readRequest(text);
      dialog.close();
      problem.hidden = true;
      driver.openSetup(arrival);
      driver.toggle();
      if (notes.length) store.set({ offer: { text: notes.join(" ") } });
    } catch ({ message, status }) {
      problem.textContent = `✕ ${status ? message : "The server does not answer."}`;
      problem.hidden = false;
      if (!dialog.open) dialog.showModal();
    }
  }

  button("paste").addEventListener("click", () => {
    dialog.showModal();
    field.select();
  });
  button("run").addEventListener("click", () => open(field.value));
  button("cancel").addEventListener("click", () => dialog.close());

  // In a field the text may be meant as it is, so there it is pasted, and opening is offered.
  const notice = ({ clipboardData, target }) => {
    const text = clipboardData.getData("text");
    if (dialog.open || !isRequest(text)) return;
    if (!target.closest?.("textarea, input")) return open(text);
    const offer = { text: "That looks like a whole API request.", label: "Open its run" };
    store.set({ offer: { ...offer, accept: () => open(text) } });
  };
  document.addEventListener("paste", notice, { signal });
}
