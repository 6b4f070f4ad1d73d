// The plotly timeline. Python says what is drawn; this adds the steps, the theme and the cursor.

import { CONFIG, hoverLabel, loadPlotly, themedLayout } from "../charts.js";
import { el, onResize, quiet, targetOf } from "../elements.js";
import { stepCount } from "../store.js";
import { palette } from "../theme.js";

const FEWEST_COLUMNS = 24;
const MOST_BARS = 60; // Beyond this a series is one filled outline, which is far quicker to draw.
const MOST_POINTS = 200; // Beyond this each row draws one step of each few.

/** @param {State} state */
const columnsOf = (state) => Math.max(FEWEST_COLUMNS, stepCount(state));

/** @type {DockTab} */
export function timeline(page, { store, driver, host, signal }) {
  const plot = el("div", { className: "dp-plot" });
  const marker = el("div", { className: "dp-cursor", hidden: true });
  const element = el("div", { className: "dp-timeline" }, marker, plot);
  page.append(element);
  const note = quiet();
  /** @type {Set<string>} */
  const hidden = new Set(); // The phases that are switched off in the legend.
  element.append(
    ...rowLabels(store.state.timeline.layout),
    legend(store.state.timeline.series, hidden, schedule, note),
  );
  const { margin } = store.state.timeline.layout;
  /** @type {Plotly | null} */
  let plotly = null;
  let scheduled = false;
  let restUntil = 0;
  let columns = FEWEST_COLUMNS;

  // Draw only after the step's figures are painted. During Play, rest three times as long as the
  // last drawing took, so that the chart takes at most a quarter of the time.
  function schedule() {
    if (scheduled || !plotly) return;
    scheduled = true;
    const rest = store.state.playing ? Math.max(0, restUntil - performance.now()) : 0;
    requestAnimationFrame(() => setTimeout(draw, rest));
  }

  function draw() {
    scheduled = false;
    if (!plotly || signal.aborted || !element.clientWidth) return;
    const began = performance.now();
    const colour = palette(element);
    const { state } = store;
    plotly.react(plot, tracesOf(state, colour, hidden), layoutOf(state, element), CONFIG);
    columns = columnsOf(state);
    element.dataset.steps = String(stepCount(state));
    element.classList.toggle("dp-remote", Boolean(state.run?.server));
    const stride = strideOf(state.run?.steps ?? []);
    const thinned = `Of every ${stride} steps: the most pruned, the narrowest, the slowest`;
    note.textContent = stride > 1 ? thinned : "";
    placeMarker(state.cursor);
    restUntil = performance.now() + 3 * (performance.now() - began);
  }

  /**
   * The cursor is an element of our own, so that picking a step redraws no chart.
   * @param {number} cursor
   */
  function placeMarker(cursor) {
    const span = `(100% - ${margin.l + margin.r}px)`;
    marker.hidden = cursor < 0 || !plotly;
    marker.style.left = `calc(${margin.l}px + ${span} * ${Math.min(cursor, columns - 1) / columns})`;
    marker.style.width = `calc(${span} / ${columns})`;
  }

  element.addEventListener("click", (event) => {
    const { clientX, clientY } = event;
    const box = element.getBoundingClientRect();
    const scale = box.width / element.offsetWidth;
    const x = (clientX - box.left) / scale;
    const share = (x - margin.l) / (element.offsetWidth - margin.l - margin.r);
    const index = Math.floor(share * columns);
    const onLegend =
      targetOf(event).closest(".dp-legend") || clientY > box.bottom - (scale * margin.b) / 2;
    if (!onLegend && index >= 0 && index < stepCount(store.state)) driver.select(index);
  });

  store.watch(({ run, theme }) => [run, theme], schedule);
  store.watch(
    ({ cursor }) => [cursor],
    (cursor) => placeMarker(cursor),
  );
  onResize(element, signal, schedule);
  signal.addEventListener("abort", () => plotly?.purge(plot));
  store.watch(
    ({ tab }) => [tab === "Timeline"],
    async (isShown) => {
      if (isShown) plotly ??= await loadPlotly(host, plot, "timeline");
      schedule();
    },
  );
}

/**
 * The labels and the legend are ours: plotly would measure their text anew at every step, and its
 * legend cannot be reached from the keyboard.
 * @param {State["timeline"]["layout"]} layout
 */
function rowLabels({ annotations, margin }) {
  return /** @type {PlotlyJson[]} */ (annotations).map(({ text, y }) => {
    const label = el("span", { className: "dp-row-label" }, text);
    label.style.bottom = `calc(${margin.b}px + (100% - ${margin.b + margin.t}px) * ${y})`;
    return label;
  });
}

/** @param {PlotlyJson[]} series @param {Set<string>} hidden @param {() => void} redraw @param {Child} note */
function legend(series, hidden, redraw, note) {
  const phases = series.filter(({ name }) => name);
  /** @param {PlotlyJson} phase */
  const entry = ({ name, meta }) => {
    const button = el(
      "button",
      { className: "dp-bare", ariaPressed: "true", title: "Show or hide this phase" },
      name,
    );
    button.dataset.phase = meta;
    button.style.setProperty("--dp-swatch", `var(--dp-${meta})`);
    button.addEventListener("click", () => {
      // With no phase left, plotly would drop the row.
      if (!hidden.delete(meta) && hidden.size < phases.length - 1) hidden.add(meta);
      button.ariaPressed = String(!hidden.has(meta));
      redraw();
    });
    return button;
  };
  return el("div", { className: "dp-legend" }, note, ...phases.map(entry));
}

/** @param {py.StepView[]} steps */
const strideOf = (steps) => Math.ceil(steps.length / MOST_POINTS);

/**
 * Of a few neighbouring steps, each axis shows the one that weighs most by its own measure: the
 * most pruned, the narrowest, the slowest.
 * @type {Record<string, (step: py.StepView) => number>}
 */
const WEIGHTS = {
  y: (step) => step.points.pruned.y ?? -1,
  y2: (step) => -(step.points.allowed.y ?? 0),
  y3: (step) =>
    Object.entries(step.points).reduce(
      (sum, [key, { y }]) => sum + (key.startsWith("time") ? (y ?? 0) : 0),
      0,
    ),
};

/** @param {py.StepView[]} steps @param {(step: py.StepView) => number} weigh */
function thin(steps, weigh) {
  const stride = strideOf(steps);
  const kept = [];
  for (let from = 0; from < steps.length; from += stride) {
    const weights = steps.slice(from, from + stride).map(weigh);
    kept.push(steps[from + weights.indexOf(Math.max(...weights))]);
  }
  return kept;
}

/** @param {State} state @param {import("../theme.js").Palette} colour @param {Set<string>} hidden */
function tracesOf({ timeline, run }, colour, hidden) {
  const steps = run?.steps ?? [];
  const shown = Object.fromEntries(
    Object.entries(WEIGHTS).map(([axis, weigh]) => [axis, thin(steps, weigh)]),
  );
  return structuredClone(timeline.series).map((trace) => {
    const drawn = (trace.meta === "only-end" ? steps : shown[trace.yaxis]).filter(
      (step) => step.points[trace.meta].y !== null,
    );
    const points = drawn.map((step) => step.points[trace.meta]);
    const color = colour(trace.meta);
    Object.assign(trace, {
      uid: trace.meta,
      visible: !hidden.has(trace.meta),
      // A trace with no points loses its axis.
      x: drawn.length ? drawn.map((step) => step.index) : [0],
      y: drawn.length ? points.map((point) => point.y) : [null],
      hovertext: trace.hoverinfo === "skip" ? "" : points.map((point) => point.hover),
      marker: { ...trace.marker, color },
    });
    if (steps.length <= MOST_BARS || trace.meta === "only-end") return trace;
    if (trace.type !== "bar") return { ...trace, mode: "lines", line: { ...trace.line, color } };
    const line = { shape: "hvh", width: 0, color };
    return { ...trace, type: "scatter", mode: "lines", line, stackgroup: "all", fillcolor: color };
  });
}

/** @param {State} state @param {HTMLElement} element */
function layoutOf(state, element) {
  const layout = structuredClone(state.timeline.layout);
  const colour = palette(element);
  layout.xaxis.range = [-0.5, columnsOf(state) - 0.5];
  Object.assign(layout.yaxis3, stepCount(state) ? { autorange: true } : { range: [0, 100] });
  for (const axis of [layout.yaxis, layout.yaxis2, layout.yaxis3]) axis.gridcolor = colour("faint");
  return {
    ...layout,
    width: element.clientWidth,
    height: element.clientHeight,
    showlegend: false,
    annotations: [],
    ...themedLayout(element),
    hoverlabel: { ...hoverLabel(element, 12), align: "left" },
  };
}
