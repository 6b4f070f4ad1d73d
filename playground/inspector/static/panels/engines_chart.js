// Each engine's mask time against the step, in plotly.

import { onResize } from "../elements.js";
import { palette } from "../theme.js";
import { loadPlotly } from "./timeline.js";

// Blue and orange mean allowed and pruned, so no engine gets either.
const STYLES = [
  ["time-mask", "solid", "circle"],
  ["string", "dash", "square"],
  ["time-advance", "dot", "diamond"],
  ["text", "dashdot", "triangle-up"],
  ["time-own", "longdash", "x"],
  ["time-apply", "longdashdot", "triangle-down"],
];
const MOST_MARKERS = 60;

/** Returns the function that draws some rows of a comparison. */
export function enginesChart(element, { store, driver, host, signal }) {
  let rows = [];
  let plotly = null;

  async function draw() {
    if (!rows.length || !element.clientWidth) return;
    try {
      plotly ??= await loadPlotly(host);
    } catch {
      element.textContent = "The chart cannot be drawn: plotly did not load.";
      return;
    }
    if (signal.aborted || !rows.length) return;
    const colour = palette(element);
    const config = { displayModeBar: false, doubleClick: false, showTips: false };
    await plotly.react(
      element,
      rows.map((row, i) => trace(row, i, colour)),
      layout(element, rows, colour),
      config,
    );
    element.removeAllListeners("plotly_click");
    element.on("plotly_click", ({ points }) => driver.select(points[0].x));
  }

  store.watch(({ theme }) => [theme], draw);
  onResize(element, signal, draw);
  signal.addEventListener("abort", () => plotly?.purge(element));
  return (shown) => {
    rows = shown;
    element.hidden = !rows.length;
    draw();
  };
}

function trace({ name, mask_ms: y, hover }, index, colour) {
  const [key, dash, symbol] = STYLES[index % STYLES.length];
  return {
    type: "scatter",
    mode: y.length > MOST_MARKERS ? "lines" : "lines+markers",
    name,
    y,
    hovertext: hover,
    hoverinfo: "text",
    line: { color: colour(key), width: 1.5, dash },
    marker: { symbol, size: 5 },
  };
}

function layout(element, rows, colour) {
  const family = getComputedStyle(element).fontFamily;
  const axis = { fixedrange: true, zeroline: false, gridcolor: colour("faint") };
  const steps = Math.max(...rows.map((row) => row.mask_ms.length));
  const times = rows
    .flatMap((row) => row.mask_ms)
    .filter((time) => time > 0)
    .map(Math.log10);
  const range = [Math.floor(Math.min(...times)) - 0.1, Math.ceil(Math.max(...times)) + 0.1];
  return {
    width: element.clientWidth,
    height: element.clientHeight,
    margin: { l: 58, r: 8, t: 26, b: 34 },
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "rgba(0,0,0,0)",
    font: { family, size: 11, color: colour("quiet") },
    hovermode: "x unified",
    hoverlabel: {
      bgcolor: colour("card"),
      bordercolor: colour("line"),
      font: { family, color: colour("text") },
    },
    dragmode: false,
    showlegend: true,
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", maxheight: 140 },
    xaxis: {
      ...axis,
      title: { text: "step", standoff: 4, font: { size: 11 } },
      showgrid: false,
      range: [-0.5, steps - 0.5],
      ...(steps < 8 && { dtick: 1 }),
    },
    yaxis: {
      ...axis,
      title: { text: "mask, ms", font: { size: 11 } },
      type: "log",
      range,
      dtick: 1,
      tickformat: "~g",
    },
  };
}
