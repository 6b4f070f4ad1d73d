// The particles' weights and resampling, in plotly. Python says what is drawn; this adds the theme.

import { onResize } from "../elements.js";
import { palette } from "../theme.js";
import { loadPlotly } from "./timeline.js";

const NARROWEST_STEP = 76; // Room for a token's label. A longer run scrolls.
const WIDEST_STEP = 190;

/** Returns the function that draws a figure, or none. */
export function particlesChart(element, { store, host, signal }) {
  let figure = null;
  let plotly = null;

  async function draw() {
    const room = element.parentElement.clientWidth;
    if (!figure || !room) return;
    try {
      plotly ??= await loadPlotly(host);
    } catch {
      element.textContent = "The chart cannot be drawn: plotly did not load.";
      return;
    }
    if (signal.aborted || !figure) return;
    const colour = palette(element);
    const family = getComputedStyle(element).fontFamily;
    const { data, layout } = structuredClone(figure);
    for (const { meta, line, marker, textfont } of data) {
      for (const paint of [line, marker, marker.line ?? {}, textfont]) paint.color = colour(meta);
    }
    const steps = layout.xaxis.tickvals.length;
    Object.assign(layout, {
      width: Math.max(NARROWEST_STEP * steps, Math.min(room, WIDEST_STEP * Math.max(steps, 3))),
      paper_bgcolor: "rgba(0,0,0,0)",
      plot_bgcolor: "rgba(0,0,0,0)",
      font: { family, size: 11, color: colour("quiet") },
      dragmode: false,
      showlegend: false, // It would scroll out of sight, so the tab has a key of its own.
      margin: { ...layout.margin, t: 4 },
    });
    await plotly.react(element, data, layout, { displayModeBar: false, doubleClick: false });
  }

  store.watch(({ theme }) => [theme], draw);
  onResize(element.parentElement, signal, draw);
  signal.addEventListener("abort", () => plotly?.purge(element));
  return async (shown) => {
    figure = shown;
    element.parentElement.hidden = !figure;
    await draw();
    const [first = 0] = figure?.data.find((trace) => trace.name === "resampled").x ?? [];
    const frame = element.parentElement;
    frame.scrollLeft = (first + 1) * NARROWEST_STEP - frame.clientWidth / 2;
  };
}
