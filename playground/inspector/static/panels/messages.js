// The prompt as a conversation: system text, earlier turns, calls and their results.

import { codeField } from "../code_field.js";
import { lineOfCall, messagesOf, textOfMessage, withMessages } from "../conversation.js";
import { el } from "../elements.js";

const ROLES = ["system", "user", "assistant", "tool"];

/** Fills `list`, and returns show(messages) with add(role), which puts the caret in the new one. */
export function messageEditor(list, { store, driver }, leave) {
  const typed = () => messagesOf(store.state.setup);
  const write = (messages) => driver.edit({ chat: true, ...withMessages(messages) });
  const change = (index, patch) => write(typed().with(index, { ...typed()[index], ...patch }));

  function row(index) {
    const name = `Message ${index + 1}`;
    const role = el("select", { ariaLabel: `${name}: role` });
    const [field, calls] = [el("div"), el("div", { className: "dp-called" })];
    const showText = codeField(field, {
      label: name,
      onInput: (content) => change(index, { content }),
    });
    const remove = el("button", { className: "dp-bare", ariaLabel: `Remove ${name}` }, "×");
    role.onchange = () => change(index, { role: role.value });
    remove.onclick = () => {
      write(typed().toSpliced(index, 1));
      leave();
    };
    const item = el("li", {}, role, el("div", {}, field, calls), remove);
    item.show = (message) => {
      const roles = [...new Set([...ROLES, String(message.role)])];
      if (role.length !== roles.length || !ROLES.includes(message.role))
        role.replaceChildren(...roles.map((each) => el("option", {}, each)));
      role.value = message.role;
      const made = Array.isArray(message.tool_calls) ? message.tool_calls : [];
      field.hidden = made.length > 0 && !message.content && !field.matches(":focus-within");
      showText(textOfMessage(message), "prompt");
      calls.replaceChildren(...made.map((call) => el("code", {}, lineOfCall(call))));
    };
    return item;
  }

  return {
    show(messages) {
      while (list.children.length > messages.length) list.lastChild.remove();
      while (list.children.length < messages.length) list.append(row(list.children.length));
      messages.forEach((message, index) => list.children[index].show(message));
    },

    add(role) {
      const all = typed();
      const index = role === "system" ? 0 : all.length;
      role ??= all.at(-1).role === "user" ? "assistant" : "user";
      write(all.toSpliced(index, 0, { role, content: "" }));
      list.children[index].querySelector("textarea").focus();
    },
  };
}
