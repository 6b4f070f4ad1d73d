// One token at one step, as a row of a table and as a reason.

import { chip, el, keyed } from "../elements.js";
import { editorMatches } from "../store.js";

const VERDICTS = {
  chosen: "✓ chosen",
  forced: "✓ forced",
  jumped: "✓ jumped",
  allowed: "allowed",
  "top-k": "allowed, but cut by top-k",
  "top-p": "allowed, but cut by top-p",
  unchecked: "? not ruled out",
  struck: "✕ drawn, then struck",
  masked: "✕ masked",
};

export const isRefused = ({ status }) => status === "masked" || status === "struck";

/** The verdict, with the reason where there is one. The part that quotes the constraint stands out. */
export function verdictOf({ status }, reason) {
  if (!reason) return [VERDICTS[status]];
  const { text, rule, byte } = reason;
  const at = rule ? text.indexOf(rule) : -1;
  const words =
    at < 0 ? [text] : [text.slice(0, at), el("u", {}, rule), text.slice(at + rule.length)];
  return [status === "struck" ? "✕ struck: " : "✕ ", byte ? `at byte ${byte}: ` : "", ...words];
}

/** A refused token, with the bytes that would have fitted set apart from the rest. */
export function refusedChip(token, reason) {
  if (!reason?.fitting) return chip(token, "dp-refused");
  const whole = chip({ ...token, pieces: [] }, "dp-refused");
  const [fitting, failing] = [reason.fitting, reason.failing].map((pieces) => [
    ...chip({ pieces }).childNodes,
  ]);
  whole.append(el("span", { className: "dp-fitting" }, ...fitting), el("s", {}, ...failing));
  return whole;
}

/** Has the editor mark a reason's source while the pointer or the focus is on `element`. */
export function pointsAt(element, store, marks) {
  const point = () => store.set({ pointed: marks() ?? null });
  const leave = () => store.set({ pointed: null });
  for (const [name, action] of Object.entries({
    pointerenter: point,
    focusin: point,
    pointerleave: leave,
    focusout: leave,
  })) {
    element.addEventListener(name, action);
  }
}

/** A click branches from a token that could be taken instead, and follows any other. */
export function tokenRow({ candidate, reason, rank, afterGap }, { store, driver }) {
  const { token } = candidate;
  const refused = isRefused(candidate) || Boolean(reason);
  const open = !refused && !["chosen", "forced", "jumped"].includes(candidate.status);
  const follow = () => store.set({ followed: token.id });
  const name = token.pieces.map((piece) => piece.text).join("");
  const main = el(
    "button",
    { className: "dp-bare", ariaLabel: `${open ? "Branch from" : "Explain"} ${name}` },
    refused ? refusedChip(token, reason) : chip(token),
  );
  const tracker = el("button", {
    className: "dp-bare dp-track",
    ariaLabel: `Follow ${name}`,
    title: "Follow it across the run",
  });
  const verdict = el(
    "p",
    {},
    rank ? el("b", {}, `#${rank.toLocaleString("en")} `) : "",
    ...verdictOf(candidate, reason),
  );
  verdict.title = verdict.textContent;
  const row = el(
    "tr",
    { className: afterGap ? "dp-after-gap" : "" },
    el("td", {}, keyed(`take ${token.id}`, main)),
    el("td", {}, meter(candidate.before, candidate.before_text, refused)),
    el("td", {}, refused ? "—" : meter(candidate.after, candidate.after_text)),
    el("td", { className: "dp-verdict" }, verdict),
    el("td", {}, keyed(`follow ${token.id}`, tracker)),
  );
  main.disabled = Boolean(store.state.recorded);
  if (!main.disabled) {
    row.onclick = ({ target }) =>
      open && target !== tracker ? driver.branch({ token_id: token.id }) : follow();
  }
  pointsAt(row, store, () => (editorMatches(store.state) ? reason?.marks : null));
  if (afterGap) row.title = "From here down, likelier tokens may be left out between the rows.";
  row.dataset.status = candidate.status;
  return row;
}

function meter(share, text, refused = false) {
  const bar = el("i", { className: refused ? "dp-pruned" : "" });
  bar.style.setProperty("--dp-share", share.toFixed(4));
  return el("span", { className: "dp-meter" }, bar, text);
}
