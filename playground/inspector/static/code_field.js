// A textarea with unseen text, over a layer that draws the same text with colours and marks.

import { el } from "./elements.js";
import { spans } from "./highlight.js";

/**
 * Returns show(text, language, fault, marks). A fault has a line and a column from 1. A mark is
 * { line, start, end, kind }, counted from 0. Columns count characters, as Python does.
 */
export function codeField(element, { label, numbered, onInput, placeholder = "" }) {
  const layer = el("div", { className: "dp-layer", ariaHidden: true });
  const input = el("textarea", {
    ariaLabel: label,
    spellcheck: false,
    autocapitalize: "off",
    placeholder,
  });
  input.addEventListener("input", () => onInput(input.value));
  element.className = `dp-field ${numbered ? "dp-numbered" : ""}`;
  element.append(el("div", { className: "dp-sheet" }, layer, input));
  let drawn = [];
  let revealed = -1;

  return (text, language, fault = null, marks = []) => {
    if (input.value !== text) input.value = text;
    input.ariaInvalid = Boolean(fault);
    element.dataset.language = language;
    const lines = input.value.split("\n");
    const all = fault?.line ? [markOf(fault, lines)] : marks;
    const byLine = Map.groupBy(all, (mark) => mark.line);
    const keys = lines.map((line, i) => `${language} ${JSON.stringify(byLine.get(i))} ${line}`);
    lines.forEach((line, i) => {
      if (keys[i] === drawn[i]) return;
      const row = drawLine(line, language, byLine.get(i) ?? []);
      if (layer.children[i]) layer.children[i].replaceWith(row);
      else layer.append(row);
    });
    while (layer.children.length > lines.length) layer.lastChild.remove();
    drawn = keys;

    // While one types, the field stays where the caret is.
    const first = all[0]?.line ?? -1;
    if (first !== revealed && document.activeElement !== input) {
      requestAnimationFrame(() => reveal(element, layer.children[first]));
    }
    revealed = first;
  };
}

function markOf({ line, column }, lines) {
  const start = column ? column - 1 : 0;
  return {
    line: Math.min(line, lines.length) - 1,
    start,
    end: column ? start + 1 : 0,
    kind: "fault",
  };
}

function reveal(element, row) {
  const top = row ? row.offsetTop - element.scrollTop : 0;
  if (top < 0 || top > element.clientHeight - 20)
    element.scrollTop += top - element.clientHeight / 2;
}

// Where marks overlap, the first wins.
function drawLine(line, language, marks) {
  const row = el("div", { className: "dp-line" });
  if (marks.length) row.dataset.marked = marks[0].kind;
  const draw = (text, ...kinds) => {
    const className = kinds
      .filter(Boolean)
      .map((kind) => `dp-${kind}`)
      .join(" ");
    row.append(className ? el("span", { className }, text) : text);
  };
  const markAt = (column) => marks.find(({ start, end }) => start <= column && column < end)?.kind;
  let column = 0;
  for (const { text, kind } of spans(line, language)) {
    const characters = [...text];
    let from = 0;
    characters.forEach((_, i) => {
      if (i + 1 < characters.length && markAt(column + i + 1) === markAt(column + i)) return;
      draw(characters.slice(from, i + 1).join(""), kind, markAt(column + i));
      from = i + 1;
    });
    column += characters.length;
  }
  if (marks.some(({ kind, start, end }) => kind === "fault" && start >= column && end > start))
    draw(" ", "fault");
  return row;
}
