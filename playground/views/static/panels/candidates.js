// The likeliest tokens, before and after the mask.

import { chip, el, switcher } from "../elements.js";
import { currentStep } from "../store.js";

const VERDICTS = {
  chosen: "✓ chosen",
  forced: "✓ forced",
  allowed: "allowed",
  unchecked: "? not ruled out",
  struck: "✕ drawn, then struck",
  masked: "✕ masked",
};

export const isRefused = ({ status }) => status === "masked" || status === "struck";

export function candidates(element, { store }) {
  let order = "before";
  const showOrder = switcher(element.querySelector(".dp-switch"), (picked) => {
    order = picked;
    draw(currentStep(store.state));
  });

  function draw(step) {
    showOrder(order);
    const byId = new Map(step?.candidates.map((candidate) => [candidate.token.id, candidate]));
    const rows = step?.rows[order].map((row) => rowOf(byId.get(row.token_id), row.after_gap));
    element.querySelector("tbody").replaceChildren(...(rows ?? []));
  }

  store.watch((state) => [currentStep(state)], draw);
}

function rowOf(candidate, afterGap) {
  const refused = isRefused(candidate);
  const row = el(
    "tr",
    { className: afterGap ? "dp-after-gap" : "" },
    el("td", {}, chip(candidate.token, refused ? "dp-refused" : "")),
    el("td", {}, meter(candidate.before, candidate.before_text, refused)),
    el("td", {}, refused ? candidate.after_text : meter(candidate.after, candidate.after_text)),
    el("td", {}, VERDICTS[candidate.status]),
  );
  if (afterGap) row.title = "From here down, likelier tokens may be left out between the rows.";
  row.dataset.status = candidate.status;
  return row;
}

function meter(share, text, refused = false) {
  const bar = el("i", { className: refused ? "dp-pruned" : "" });
  bar.style.setProperty("--dp-share", share.toFixed(4));
  return el("span", { className: "dp-meter" }, bar, text);
}
