// The run replayed through every engine, on request: what each costs, and where masks differ.

import { counted, el, problemText, quiet, smallButton, table } from "../elements.js";
import { stepCount } from "../store.js";
import { enginesChart } from "./engines_chart.js";
import { disputes } from "./engines_disputes.js";

const MARKS = { agrees: "✓", wrong: "✕", differs: "≠", refuses: "Refuses:" };
const FASTEST_HELP = "By masks + advances, among the engines that followed the whole run";
const INVITATION =
  "Replays this run’s tokens through every installed engine, and holds each mask against the exact one. It can take some seconds.";

/** @type {DockTab} */
export function engines(element, context) {
  const { store, driver } = context;
  const button = smallButton("Compare engines", compare);
  const status = el("p", { className: "dp-quiet", role: "status" });
  const summary = el("div");
  const plot = el("div", { className: "dp-masks" });
  const tokens = el("section", { className: "dp-disputes" });
  const result = el("div", { className: "dp-engines" }, summary, plot, tokens);
  element.append(el("div", { className: "dp-ask" }, button, status), result);
  const drawChart = enginesChart(plot, context);
  const showDisputes = disputes(tokens, context);
  /** @type {(Result<py.EnginesView> & { run: string }) | null} */
  let compared = null;
  let busy = false;

  async function compare() {
    const { run } = store.state;
    if (busy || !run?.steps.length) return;
    driver.pause();
    busy = true;
    showStatus();
    const comparison = await driver.queryInTurn("engines", {});
    busy = false;
    if (run.id === store.state.run?.id) compared = { ...comparison, run: run.id };
    draw();
  }

  function draw() {
    if (compared?.run !== store.state.run?.id) compared = null;
    const rows = compared?.answer?.rows ?? [];
    const model = compared?.answer?.model ?? null;
    result.hidden = !rows.length;
    summary.replaceChildren(rows.length ? engineTable(rows, model) : "");
    const timed = rows.filter((row) => row.mask_ms.length);
    drawChart(timed, model);
    showDisputes(rows.filter((row) => row.disputed.length));
    showStatus();
  }

  function showStatus() {
    const steps = stepCount(store.state);
    const view = compared?.answer;
    button.ariaDisabled = String(busy || !steps);
    button.textContent = view ? "Compare again" : "Compare engines";
    element.ariaBusy = String(busy);
    if (busy) status.textContent = `Replaying ${counted(steps, "step")} through each engine…`;
    else if (compared?.problem) status.textContent = problemText(compared.problem);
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
  store.watch((state) => [stepCount(state)], showStatus);
}

/** @param {py.ModelStep} model */
const modelRow = ({ text }) =>
  el(
    "tr",
    { className: "dp-model-step" },
    el("th", { scope: "row" }, "the model’s step"),
    ...["", text, ""].map((time) => el("td", { className: "dp-number" }, time)),
    el("td", { className: "dp-verdict" }, "The median forward pass of this run, for scale"),
  );

/** @param {py.EngineRow[]} rows @param {py.ModelStep | null} model */
function engineTable(rows, model) {
  const lines = rows.map((row) => {
    const refuses = row.tone === "refuses";
    const times = refuses ? [] : [row.compile, row.median_mask, row.whole_run];
    const verdict = el(
      "td",
      { colSpan: 4 - times.length, className: "dp-verdict" },
      el("p", {}, `${MARKS[row.tone]} ${row.verdict}`),
      ...row.notes.map((note) => quiet(note)),
    );
    const cells = times.map((time) => el("td", { className: "dp-number" }, time));
    const name = el("th", { scope: "row" }, row.name);
    if (row.badge) name.append(" ", el("small", { title: FASTEST_HELP }, `★ ${row.badge}`));
    const line = el("tr", {}, name, ...cells, verdict);
    line.dataset.tone = row.tone;
    return line;
  });
  // The model's step comes first, so that it is on a projector's screen with the engines.
  if (model) lines.unshift(modelRow(model));
  const columns = {
    engine: "",
    compile: "dp-number",
    "median mask": "dp-number",
    "masks + advances": "dp-number",
    masks: "dp-verdict",
  };
  return table({ ariaLabel: "Engines" }, columns, lines);
}
