// Two runs, token under token, with what was pruned at each step.

import { chip, el, quiet, withCode } from "../elements.js";

/**
 * Returns the table, and the sentence that goes under it.
 * @param {py.SideBySide} view
 */
export function sideBySide({ names, start, columns, fork, sentence }) {
  /** @param {py.StepChip | null} step @param {number} index */
  function cell(step, index) {
    if (!step) return el("td");
    const token = chip(step.token, step.refused ? "dp-refused" : "");
    token.style.setProperty("--dp-shade", step.shade.toFixed(3));
    const className = index === fork ? "dp-fork" : "";
    return el("td", { className, title: step.detail }, token, el("small", {}, step.pruned));
  }
  const head = el(
    "tr",
    {},
    el("th", { scope: "row" }, "step"),
    ...columns.map((_, i) => el("th", {}, String(start + i))),
  );
  const rows = names.map((name, row) =>
    el(
      "tr",
      {},
      el("th", { scope: "row" }, name, el("small", {}, "pruned")),
      ...columns.map((column, i) => cell(column[row], start + i)),
    ),
  );
  const box = el(
    "div",
    { className: "dp-pair", tabIndex: 0, role: "group", ariaLabel: names.join(" beside ") },
    el("table", {}, head, ...rows),
  );
  // The arrow keys scroll it, and do not step.
  box.addEventListener("keydown", (event) => {
    if (event.key.startsWith("Arrow")) event.stopPropagation();
  });
  requestAnimationFrame(() => {
    const forkCell = box.querySelector(".dp-fork");
    if (forkCell instanceof HTMLElement)
      box.scrollLeft = forkCell.offsetLeft - box.clientWidth * 0.7;
  });
  return [box, quiet(...withCode(sentence))];
}
