// A setup's prompt as a list of messages. One plain user message is stored as `prompt` alone.

/** @param {TypedSetup} setup @returns {Message[]} */
export const messagesOf = ({ messages, prompt }) => messages ?? [{ role: "user", content: prompt }];

/**
 * The patch that makes a setup hold these messages.
 * @param {Message[]} messages
 * @returns {Partial<TypedSetup>}
 */
export function withMessages(messages) {
  const { role, content, ...more } = messages[0] ?? { role: "user", content: "" };
  const isPlain = role === "user" && typeof content === "string" && !Object.keys(more).length;
  if (messages.length < 2 && isPlain) return { messages: null, prompt: content };
  const question = messages.findLast((message) => message.role === "user");
  return { messages, prompt: textOfMessage(question ?? {}) };
}

/**
 * Tools and documents go through the chat template, so the prompt cannot be raw.
 * @param {TypedSetup} setup
 */
export const needsChat = ({ kind, documents }) => kind === "tools" || Boolean(documents?.length);

/** @param {Message} message */
export function textOfMessage({ content }) {
  if (Array.isArray(content) && content.every((part) => typeof part?.text === "string")) {
    return content.map((part) => part.text).join("\n");
  }
  if (typeof content === "string") return content;
  return content == null ? "" : JSON.stringify(content);
}

/**
 * A tool call of an earlier message, as one line.
 * @param {(Message & { function?: Message }) | null} call
 */
export function lineOfCall(call) {
  const { name, arguments: given = "" } = call?.function ?? call ?? {};
  return `${name} ${typeof given === "string" ? given : JSON.stringify(given)}`;
}
