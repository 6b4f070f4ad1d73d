// The tokens on which one engine's mask is not the exact one: by step, likeliest first, in pages.

import { chip, el, quiet, smallButton } from "../elements.js";

const atStake = (step) => step.stake ?? -1;

/** Returns the function that takes the rows of a comparison which have disagreements. */
export function disputes(element, { driver }) {
  const engine = el("select", { ariaLabel: "Engine that differs", onchange: pickEngine });
  const step = el("select", { ariaLabel: "Step at which it differs", onchange: () => turnTo(0) });
  const jump = smallButton("Show this step", () => driver.select(Number(step.value)));
  const previous = smallButton(
    "Previous",
    () => previous.ariaDisabled === "true" || turnTo(page - 1),
  );
  const next = smallButton("Next", () => next.ariaDisabled === "true" || turnTo(page + 1));
  const [body, position] = [el("div"), el("span", { className: "dp-quiet" })];
  const pager = el("div", { className: "dp-pager" }, position, previous, next);
  const heading = el("h2", {}, "Where masks differ");
  const controls = el("div", { className: "dp-ask" }, heading, engine, step, jump, pager);
  let rows = [];
  let page = 0;
  let asked = 0;

  // It opens on the step with the most probability at stake.
  function pickEngine() {
    const { disputed } = rows[engine.selectedIndex];
    step.replaceChildren(
      ...disputed.map(({ step: value, label }) => el("option", { value }, label)),
    );
    step.value = disputed.reduce((best, other) =>
      atStake(other) > atStake(best) ? other : best,
    ).step;
    turnTo(0);
  }

  async function turnTo(wanted) {
    const mine = ++asked;
    body.ariaBusy = true;
    const answer = await driver.query("disagreements", {
      engine: engine.value,
      step: Number(step.value),
      page: wanted,
    });
    if (mine !== asked) return;
    body.ariaBusy = false;
    pager.hidden = Boolean(answer.problem);
    if (answer.problem) return body.replaceChildren(quiet(answer.problem.message));
    page = answer.page;
    position.textContent = answer.position;
    previous.ariaDisabled = page === 0;
    next.ariaDisabled = page === answer.pages - 1;
    const place = answer.before.length
      ? ["After ", ...answer.before.map((token) => chip(token)), " "]
      : [];
    body.replaceChildren(
      el(
        "p",
        { className: "dp-stake" },
        el("strong", {}, answer.summary),
        " ",
        el("span", {}, ...place),
      ),
      sheet(answer.rows),
    );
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

function sheet(rows) {
  const row = ({ token, probability, verdict, reason, masked }) =>
    el(
      "tr",
      {},
      el("th", { scope: "row" }, chip(token, masked ? "dp-refused" : "")),
      el("td", { className: "dp-number" }, probability),
      el("td", { className: "dp-who" }, verdict),
      el("td", { className: "dp-verdict" }, reason),
    );
  const classes = { token: "", model: "dp-number", verdict: "", why: "dp-verdict" };
  const heads = Object.entries(classes).map(([name, className]) =>
    el("th", { scope: "col", className }, name),
  );
  return el(
    "table",
    { className: "dp-ledger", ariaLabel: "Tokens in dispute" },
    el("thead", {}, el("tr", {}, ...heads)),
    el("tbody", {}, ...rows.map(row)),
  );
}
