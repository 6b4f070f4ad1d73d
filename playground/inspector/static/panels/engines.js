// The run replayed through every engine, on request: what each costs, and where masks differ.

import { counted, el, quiet, smallButton } from "../elements.js";
import { stepCount } from "../store.js";
import { enginesChart } from "./engines_chart.js";
import { disputes } from "./engines_disputes.js";

const MARKS = { agrees: "✓", wrong: "✕", differs: "≠", refuses: "" };
const INVITATION =
  "Replays this run’s tokens through every installed engine, and holds each mask against the exact one. It can take some seconds.";

export function engines(element, context) {
  const { store, driver } = context;
  const button = smallButton("Compare engines", compare);
  const status = el("p", { className: "dp-quiet", role: "status" });
  const [table, plot, tokens] = [
    el("div"),
    el("div", { className: "dp-masks" }),
    el("section", { className: "dp-disputes" }),
  ];
  const result = el("div", { className: "dp-engines" }, table, plot, tokens);
  element.append(el("div", { className: "dp-ask" }, button, status), result);
  const drawChart = enginesChart(plot, context);
  const showDisputes = disputes(tokens, context);
  let compared = null; // { run, view }
  let busy = false;

  async function compare() {
    if (busy || !stepCount(store.state)) return;
    driver.pause();
    const run = store.state.run.id;
    busy = true;
    report();
    const view = await driver.query("engines");
    busy = false;
    if (run === store.state.run?.id) compared = { run, view };
    draw();
  }

  function draw() {
    if (compared?.run !== store.state.run?.id) compared = null;
    const rows = compared?.view.rows ?? [];
    result.hidden = !rows.length;
    table.replaceChildren(rows.length ? sheet(rows) : "");
    drawChart(rows.filter((row) => row.mask_ms.length));
    showDisputes(rows.filter((row) => row.disputed.length));
    report();
  }

  function report() {
    const [steps, view] = [stepCount(store.state), compared?.view];
    button.ariaDisabled = busy || !steps;
    button.textContent = view?.rows ? "Compare again" : "Compare engines";
    element.ariaBusy = busy;
    if (busy) status.textContent = `Replaying ${counted(steps, "step")} through each engine…`;
    else if (view?.problem)
      status.textContent = [view.problem.message, view.problem.hint].filter(Boolean).join(" ");
    else if (!view) status.textContent = INVITATION;
    else {
      const where = store.state.recorded ? "when they were recorded" : "on this machine";
      const extent =
        view.steps < steps
          ? `The first ${view.steps} of ${steps} steps`
          : counted(view.steps, "step");
      status.textContent = `${extent}, timed once ${where}. Each engine reads the constraint anew, and csd starts with empty caches.`;
    }
  }

  store.watch(({ run }) => [run?.id], draw);
  store.watch((state) => [stepCount(state)], report);
}

function sheet(rows) {
  const figure = (text) => el("td", { className: "dp-number" }, text);
  const row = ({ name, tone, verdict, notes, compile, median_mask: mask, whole_run: whole }) => {
    const said = [
      el("p", {}, tone === "refuses" ? `Refuses: ${verdict}` : `${MARKS[tone]} ${verdict}`),
      ...notes.map((note) => quiet(note)),
    ];
    const cells = tone === "refuses" ? [] : [compile, mask, whole].map(figure);
    const line = el(
      "tr",
      {},
      el("th", { scope: "row" }, name),
      ...cells,
      el("td", { colSpan: 4 - cells.length, className: "dp-verdict" }, ...said),
    );
    line.dataset.tone = tone;
    return line;
  };
  const head = (name, className = "") => el("th", { scope: "col", className }, name);
  const heads = [
    head("engine"),
    ...["compile", "median mask", "masks + advances"].map((name) => head(name, "dp-number")),
    head("masks", "dp-verdict"),
  ];
  return el(
    "table",
    { className: "dp-ledger", ariaLabel: "Engines" },
    el("thead", {}, el("tr", {}, ...heads)),
    el("tbody", {}, ...rows.map(row)),
  );
}
