// A textarea with unseen text, over a layer that draws the same text with colours and marks.

import { el } from "./elements.js";
import { spans } from "./highlight.js";

/** Returns show(text, language, fault), where a fault has a line and a column from 1. */
export function codeField(element, { label, numbered, onInput }) {
  const layer = el("div", { className: "dp-layer", ariaHidden: true });
  const input = el("textarea", { ariaLabel: label, spellcheck: false, autocapitalize: "off" });
  input.addEventListener("input", () => onInput(input.value));
  element.className = `dp-field ${numbered ? "dp-numbered" : ""}`;
  element.append(el("div", { className: "dp-sheet" }, layer, input));
  let drawn = [];

  return (text, language, fault = null) => {
    if (input.value !== text) input.value = text;
    input.ariaInvalid = Boolean(fault);
    element.dataset.language = language;
    const lines = input.value.split("\n");
    const faulty = fault?.line ? Math.min(fault.line, lines.length) - 1 : -1;
    const keys = lines.map((line, i) => `${language} ${i === faulty && fault.column} ${line}`);
    lines.forEach((line, i) => {
      if (keys[i] === drawn[i]) return;
      const row = drawLine(line, language, i === faulty ? fault : null);
      if (layer.children[i]) layer.children[i].replaceWith(row);
      else layer.append(row);
    });
    while (layer.children.length > lines.length) layer.lastChild.remove();
    drawn = keys;
    if (faulty >= 0) element.scrollTop = layer.children[faulty].offsetTop - element.clientHeight / 2;
  };
}

function drawLine(line, language, fault) {
  const row = el("div", { className: fault ? "dp-line dp-faulty" : "dp-line" });
  const draw = (text, kind) => row.append(kind ? el("span", { className: `dp-${kind}` }, text) : text);
  // Python counts a column in characters, where JavaScript's strings count UTF-16 units.
  let before = fault?.column ? fault.column - 1 : Infinity;
  for (const { text, kind } of spans(line, language)) {
    const characters = [...text];
    if (before >= 0 && before < characters.length) {
      if (before) draw(characters.slice(0, before).join(""), kind);
      draw(characters[before], "fault");
      if (before + 1 < characters.length) draw(characters.slice(before + 1).join(""), kind);
    } else {
      draw(text, kind);
    }
    before -= characters.length;
  }
  if (before >= 0 && before < Infinity) draw(" ", "fault");
  return row;
}
