// Two runs, token under token, with what was pruned at each step.

import { chip, el } from "../elements.js";

/** Draws a `SideBySide` of views/pairs.py. */
export function sideBySide({ names, start, columns, fork }) {
  const cell = (side, index) => {
    if (!side) return el("td");
    const token = chip(side.token, side.refused ? "dp-refused" : "");
    const data = el(
      "td",
      { className: index === fork ? "dp-parting" : "", title: side.detail },
      token,
      el("small", {}, side.pruned),
    );
    token.style.setProperty("--dp-shade", side.shade.toFixed(3));
    return data;
  };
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
      ...columns.map((sides, i) => cell(sides[row], start + i)),
    ),
  );
  const box = el(
    "div",
    { className: "dp-pair", tabIndex: 0, role: "group", ariaLabel: names.join(" beside ") },
    el("table", {}, head, ...rows),
  );
  // The arrow keys scroll it, and do not step.
  box.addEventListener(
    "keydown",
    (event) => event.key.startsWith("Arrow") && event.stopPropagation(),
  );
  requestAnimationFrame(() => {
    const parted = box.querySelector(".dp-parting");
    if (parted) box.scrollLeft = parted.offsetLeft - box.clientWidth * 0.7;
  });
  return box;
}
