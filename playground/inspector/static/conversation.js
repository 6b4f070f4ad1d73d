// A setup's prompt as a list of messages. One plain user message is kept as `prompt` alone.

export const messagesOf = ({ messages, prompt }) => messages ?? [{ role: "user", content: prompt }];

/** The patch that makes a setup hold these messages. */
export function withMessages(messages) {
  const [{ role, content, ...more } = { role: "user", content: "" }] = messages;
  const plain = role === "user" && typeof content === "string" && !Object.keys(more).length;
  if (messages.length < 2 && plain) return { messages: null, prompt: content };
  return { messages, prompt: textOfMessage(messages.findLast((m) => m.role === "user") ?? {}) };
}

/** Tools and documents go through the chat template, so the prompt cannot be raw. */
export const needsChat = ({ kind, documents }) => kind === "tools" || Boolean(documents?.length);

export function textOfMessage({ content }) {
  if (Array.isArray(content) && content.every((part) => typeof part?.text === "string"))
    return content.map((part) => part.text).join("\n");
  return typeof content === "string" ? content : content == null ? "" : JSON.stringify(content);
}

/** A call of an earlier message, as one line. */
export function lineOfCall(call) {
  const { name, arguments: given = "" } = call?.function ?? call ?? {};
  return `${name} ${typeof given === "string" ? given : JSON.stringify(given)}`;
}
