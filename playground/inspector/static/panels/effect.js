// The same answer's probabilities with and without the documents.

import { chip, el, part, quiet } from "../elements.js";
import { watchQuery, wholeRun } from "../queries.js";

const WAIT_MS = 400; // It takes a forward pass, so it waits until the run rests.
const DARKEST_BITS = 8;
const HEADINGS = ["moved most", "with", "without", "change", "its favourite without them"];

/** @param {State} state */
const hasDocuments = ({ run, recorded, measured }) =>
  Boolean(run?.prompt?.documents) && (!recorded || measured.includes("effect"));

/** @type {Panel<HTMLDetailsElement>} */
export function effect(element, context) {
  const { store, driver } = context;
  const body = part(element, "body");

  /** @param {py.TokenEffectView} effect */
  function shaded({ step, token, bits, change, with_documents: given, without }) {
    const item = chip(token, bits < 0 ? "dp-lowered" : "dp-raised");
    item.style.setProperty("--dp-moved", `${50 * Math.min(1, Math.abs(bits) / DARKEST_BITS)}%`);
    item.title = `Step ${step}: ${given} with, ${without} without, ${change}`;
    item.onclick = () => driver.select(step);
    return item;
  }

  /** @param {py.TokenEffectView} moved */
  const row = (moved) =>
    el(
      "tr",
      {},
      ...[
        [shaded(moved)],
        [moved.with_documents],
        [moved.without],
        [moved.change],
        moved.instead ? [chip(moved.instead), ` ${moved.instead_share}`] : ["the same"],
      ].map((cell) => el("td", {}, ...cell)),
    );

  /** @param {Awaiting<py.EffectView>} result */
  function show({ answer, problem }) {
    const run = store.state.run?.id;
    body.ariaBusy = String(!answer && !problem);
    if (!answer && !problem) {
      const note = "The answer is read again when the run stops or is paused.";
      if (body.dataset.run !== run) body.replaceChildren(quiet(note));
      return;
    }
    body.dataset.run = run;
    if (problem) return body.replaceChildren(quiet(`✕ ${problem.message}`));
    const head = el("tr", {}, ...HEADINGS.map((text) => el("th", {}, text)));
    const rows = answer.largest.map((step) => row(answer.tokens[step]));
    body.replaceChildren(
      el("p", { role: "status" }, answer.sentence),
      el("p", { className: "dp-tokens" }, ...answer.tokens.map(shaded)),
      quiet("Shaded: likelier with the documents. Dashed: less likely."),
      rows.length ? el("table", {}, el("thead", {}, head), el("tbody", {}, ...rows)) : "",
    );
  }

  // Whether it is open is not in the store, so an empty change makes the watchers look again.
  element.addEventListener("toggle", () => store.set({}));
  store.watch(
    (state) => [hasDocuments(state)],
    (has) => (element.hidden = !has),
  );
  watchQuery(context, "effect", {
    args: (state) => element.open && hasDocuments(state) && wholeRun(state),
    waitMs: WAIT_MS,
    cache: true,
    show,
  });
}
