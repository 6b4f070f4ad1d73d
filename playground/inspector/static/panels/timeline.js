// The plotly timeline. Python says what is drawn; this adds the steps, the theme and the cursor.

import { el, onResize, quiet } from "../elements.js";
import { stepCount } from "../store.js";
import { palette } from "../theme.js";

const FEWEST_COLUMNS = 24;
const MOST_BARS = 60; // Beyond this a series is one filled outline, which is far quicker to draw.
const MOST_POINTS = 200; // Beyond this each row draws only the most telling of neighbouring steps.

const columnsOf = (state) => Math.max(FEWEST_COLUMNS, stepCount(state));

export function timeline(element, { store, driver, host, signal }) {
  const plot = element.querySelector(".dp-plot");
  const marker = element.querySelector(".dp-cursor");
  const note = quiet();
  const hidden = new Set();
  element.append(
    ...rowLabels(store.state.timeline.layout),
    legend(store.state.timeline.series, hidden, schedule, note),
  );
  const { margin } = store.state.timeline.layout;
  let plotly = null;
  let scheduled = false;
  let restUntil = 0;
  let columns = FEWEST_COLUMNS;

  // Drawing waits for the figures to be painted, and takes at most a quarter of a playing run.
  function schedule() {
    if (scheduled || !plotly) return;
    scheduled = true;
    const rest = store.state.playing ? Math.max(0, restUntil - performance.now()) : 0;
    requestAnimationFrame(() => setTimeout(draw, rest));
  }

  function draw() {
    scheduled = false;
    if (signal.aborted || !element.clientWidth) return;
    const began = performance.now();
    const colour = palette(element);
    const { state } = store;
    const config = { displayModeBar: false, doubleClick: false, showTips: false };
    plotly.react(plot, tracesOf(state, colour, hidden), layoutOf(state, colour, element), config);
    columns = columnsOf(state);
    element.dataset.steps = stepCount(state);
    element.classList.toggle("dp-remote", Boolean(state.run?.server));
    const stride = strideOf(state.run?.steps ?? []);
    const thinned = `Of every ${stride} steps: the most pruned, the narrowest, the slowest`;
    note.textContent = stride > 1 ? thinned : "";
    placeMarker(state.cursor);
    restUntil = performance.now() + 3 * (performance.now() - began);
  }

  // The cursor is an element of our own, so that picking a step redraws no chart.
  function placeMarker(cursor) {
    const span = `(100% - ${margin.l + margin.r}px)`;
    marker.hidden = cursor < 0 || !plotly;
    marker.style.left = `calc(${margin.l}px + ${span} * ${Math.min(cursor, columns - 1) / columns})`;
    marker.style.width = `calc(${span} / ${columns})`;
  }

  element.addEventListener("click", ({ clientX, clientY, target }) => {
    const box = element.getBoundingClientRect();
    const scale = box.width / element.offsetWidth;
    const x = (clientX - box.left) / scale;
    const share = (x - margin.l) / (element.offsetWidth - margin.l - margin.r);
    const index = Math.floor(share * columns);
    const onLegend = target.closest(".dp-legend") || clientY > box.bottom - (scale * margin.b) / 2;
    if (!onLegend && index >= 0 && index < stepCount(store.state)) driver.select(index);
  });

  store.watch(({ run, theme }) => [run, theme], schedule);
  store.watch(({ cursor }) => [cursor], placeMarker);
  onResize(element, signal, schedule);
  signal.addEventListener("abort", () => plotly?.purge(plot));
  loadPlotly(host).then(
    (loaded) => {
      plotly = loaded;
      schedule();
    },
    () => (plot.textContent = "The timeline cannot be drawn: plotly did not load."),
  );
}

// The labels and the legend are ours: plotly would measure their text anew at every step, and its
// legend cannot be reached from the keyboard.
function rowLabels({ annotations, margin }) {
  return annotations.map(({ text, y }) => {
    const label = el("span", { className: "dp-row-label" }, text);
    label.style.bottom = `calc(${margin.b}px + (100% - ${margin.b + margin.t}px) * ${y})`;
    return label;
  });
}

function legend(series, hidden, redraw, note) {
  const phases = series.filter(({ name }) => name);
  const entry = ({ name, meta }) => {
    const button = el(
      "button",
      { className: "dp-bare", ariaPressed: true, title: "Show or hide this phase" },
      name,
    );
    button.dataset.phase = meta;
    button.style.setProperty("--dp-swatch", `var(--dp-${meta})`);
    button.addEventListener("click", () => {
      // With no phase left, plotly would drop the row.
      if (!hidden.delete(meta) && hidden.size < phases.length - 1) hidden.add(meta);
      button.ariaPressed = !hidden.has(meta);
      redraw();
    });
    return button;
  };
  return el("div", { className: "dp-legend" }, note, ...phases.map(entry));
}

// Imported rather than put in a script tag, and once for all the widgets of a document.
export function loadPlotly(host) {
  const loading = Symbol.for("decoding-playground.plotly");
  globalThis[loading] ??= host
    .plotlyAddress()
    .then((address) => import(address))
    .then(() => globalThis.Plotly);
  return globalThis[loading];
}

const strideOf = (steps) => Math.ceil(steps.length / MOST_POINTS);

// Which of two steps each axis would rather show: the most pruned, the narrowest, the slowest.
const WEIGHTS = {
  y: (step) => step.points.pruned.y ?? -1,
  y2: (step) => -step.points.allowed.y,
  y3: (step) =>
    Object.entries(step.points).reduce(
      (sum, [key, { y }]) => sum + (key.startsWith("time") ? y : 0),
      0,
    ),
};

/** From each stretch of the run, the step with the most weight. */
function telling(steps, weigh) {
  const stride = strideOf(steps);
  const kept = [];
  for (let from = 0; from < steps.length; from += stride) {
    kept.push(
      steps
        .slice(from, from + stride)
        .reduce((best, step) => (weigh(step) > weigh(best) ? step : best)),
    );
  }
  return kept;
}

function tracesOf({ timeline, run }, colour, hidden) {
  const steps = run?.steps ?? [];
  const shown = Object.fromEntries(
    Object.entries(WEIGHTS).map(([axis, weigh]) => [axis, telling(steps, weigh)]),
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

function layoutOf(state, colour, element) {
  const layout = structuredClone(state.timeline.layout);
  const family = getComputedStyle(element).fontFamily;
  layout.xaxis.range = [-0.5, columnsOf(state) - 0.5];
  Object.assign(layout.yaxis3, stepCount(state) ? { autorange: true } : { range: [0, 100] });
  for (const axis of [layout.yaxis, layout.yaxis2, layout.yaxis3]) axis.gridcolor = colour("faint");
  return {
    ...layout,
    width: element.clientWidth,
    height: element.clientHeight,
    showlegend: false,
    annotations: [],
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "rgba(0,0,0,0)",
    font: { family, size: 11, color: colour("quiet") },
    hoverlabel: {
      align: "left",
      bgcolor: colour("card"),
      bordercolor: colour("line"),
      font: { family, size: 12, color: colour("text") },
    },
  };
}
