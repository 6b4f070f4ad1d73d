// The tokens on which one engine's mask is not the exact one: by step, likeliest first, in pages.

import { chip, el, onClickIfEnabled, quiet, quietSpan, smallButton, table } from "../elements.js";

/** @param {py.DisputedStep} step */
const atStake = (step) => step.stake ?? -1;

/**
 * Returns the function that takes the rows of a comparison which have disagreements.
 * @param {HTMLElement} element @param {Context} context
 * @returns {(rows: py.EngineRow[]) => void}
 */
export function disputes(element, { driver }) {
  const engine = el("select", { ariaLabel: "Engine that differs", onchange: pickEngine });
  const step = el("select", { ariaLabel: "Step at which it differs", onchange: () => turnTo(0) });
  const jump = smallButton("Show this step", () => driver.select(Number(step.value)));
  const previous = smallButton("Previous", undefined);
  const next = smallButton("Next", undefined);
  onClickIfEnabled(previous, () => turnTo(page - 1));
  onClickIfEnabled(next, () => turnTo(page + 1));
  const body = el("div");
  const position = quietSpan();
  const pager = el("div", { className: "dp-pager" }, position, previous, next);
  const heading = el("h2", {}, "Where masks differ");
  const controls = el("div", { className: "dp-ask" }, heading, engine, step, jump, pager);
  /** @type {py.EngineRow[]} */
  let rows = [];
  let page = 0;
  let asked = 0; // Counts the questions, so that only the latest one's answer is shown.

  // It opens on the step with the most probability at stake.
  function pickEngine() {
    const { disputed } = rows[engine.selectedIndex];
    const options = disputed.map((each) => el("option", { value: String(each.step) }, each.label));
    step.replaceChildren(...options);
    const largest = disputed.reduce((best, other) =>
      atStake(other) > atStake(best) ? other : best,
    );
    step.value = String(largest.step);
    turnTo(0);
  }

  /** @param {number} wanted */
  async function turnTo(wanted) {
    const question = ++asked;
    body.ariaBusy = "true";
    const { answer, problem } = await driver.queryInTurn("disagreements", {
      engine: engine.value,
      step: Number(step.value),
      page: wanted,
    });
    if (question !== asked) return;
    body.ariaBusy = "false";
    pager.hidden = Boolean(problem);
    if (problem) return body.replaceChildren(quiet(problem.message));
    page = answer.page;
    position.textContent = answer.position;
    previous.ariaDisabled = String(page === 0);
    next.ariaDisabled = String(page === answer.pages - 1);
    const chips = answer.before.map((token) => chip(token));
    const before = el("span", {}, ...(chips.length ? ["After ", ...chips, " "] : []));
    const lead = el("p", { className: "dp-stake" }, el("strong", {}, answer.summary), " ", before);
    body.replaceChildren(lead, tokenTable(answer.rows));
  }

  return (shown) => {
    rows = shown;
    asked += 1;
    element.replaceChildren(...(rows.length ? [controls, body] : []));
    body.replaceChildren();
    engine.replaceChildren(...rows.map(({ name }) => el("option", { value: name }, name)));
    if (rows.length) pickEngine();
  };
}

/** @param {py.DisputedToken[]} rows */
function tokenTable(rows) {
  const lines = rows.map(({ token, probability, verdict, reason, masked }) =>
    el(
      "tr",
      {},
      el("th", { scope: "row" }, chip(token, masked ? "dp-refused" : "")),
      el("td", { className: "dp-number" }, probability),
      el("td", { className: "dp-who" }, verdict),
      el("td", { className: "dp-verdict" }, reason),
    ),
  );
  const columns = { token: "", model: "dp-number", verdict: "", why: "dp-verdict" };
  return table({ ariaLabel: "Tokens in dispute" }, columns, lines);
}
