// The colours of each language, one line at a time. A group's name is the class of its text.

const EDGE_SPACE = /(?<space>^[ \t]+|(?<![ \t])[ \t]+$)/g;

const JSON_TEXT =
  /(?<name>"(?:[^"\\]|\\.)*"(?=\s*:))|(?<string>"(?:[^"\\]|\\.)*"?)|(?<literal>-?\d[\d.eE+-]*|\b(?:true|false|null)\b)/g;

/** @type {Record<string, RegExp>} */
const LANGUAGES = {
  json_schema: JSON_TEXT,
  tools: JSON_TEXT,
  quotes: JSON_TEXT,
  sequence: JSON_TEXT,
  json: JSON_TEXT,
  regex: /(?<literal>\\\S)|(?<space>[ \t])|(?<name>\{\d*,?\d*\}|[()[\]|*+?^$.])/g,
  lark: /(?<comment>\/\/.*|#.*)|(?<string>"(?:[^"\\]|\\.)*"?)|(?<literal>\/(?:[^/\\]|\\.)+\/|%\w+)|(?<name>^\s*[?!]?[\w.]+(?=\s*:))/g,
  choice: EDGE_SPACE,
  text: EDGE_SPACE,
  prompt: /(?<space>(?<![ \t])[ \t]+$)/g,
};

/**
 * A line as [{ text, kind }], where `kind` is "" for plain text.
 * @param {string} line @param {string} language
 */
export function spans(line, language) {
  const found = [];
  let end = 0;
  for (const match of line.matchAll(LANGUAGES[language])) {
    const { groups = {} } = match;
    const kind = Object.keys(groups).find((name) => groups[name] !== undefined) ?? "";
    const texts = kind === "space" ? [...match[0]] : [match[0]];
    found.push({ text: line.slice(end, match.index), kind: "" });
    for (const text of texts) found.push({ text, kind });
    end = match.index + match[0].length;
  }
  found.push({ text: line.slice(end), kind: "" });
  return found.filter((span) => span.text);
}
