// The particles' weights and resampling, in plotly. Python says what is drawn; this adds the theme.

import { CONFIG, loadPlotly, themedLayout } from "../charts.js";
import { onResize } from "../elements.js";
import { palette } from "../theme.js";

const NARROWEST_STEP = 76; // Room for a token's label. A longer run scrolls.
const WIDEST_STEP = 190;

/**
 * Returns the function that draws a figure, or none.
 * @param {HTMLElement} element @param {HTMLElement} scroller @param {Context} context
 * @returns {(figure: PlotlyJson | null) => Promise<void>}
 */
export function particlesChart(element, scroller, { store, host, signal }) {
  /** @type {PlotlyJson | null} */
  let figure = null;
  /** @type {Plotly | null} */
  let plotly = null;

  async function draw() {
    const room = scroller.clientWidth;
    if (!figure || !room) return;
    plotly ??= await loadPlotly(host, element);
    if (!plotly || signal.aborted || !figure) return;
    const colour = palette(element);
    const { data, layout } = structuredClone(figure);
    for (const { meta, line, marker, textfont } of data) {
      for (const paint of [line, marker, marker.line ?? {}, textfont]) paint.color = colour(meta);
    }
    const steps = layout.xaxis.tickvals.length;
    Object.assign(layout, themedLayout(element), {
      width: Math.max(NARROWEST_STEP * steps, Math.min(room, WIDEST_STEP * Math.max(steps, 3))),
      dragmode: false,
      showlegend: false, // It would scroll out of sight, so the tab has a key of its own.
      margin: { ...layout.margin, t: 4 },
    });
    await plotly.react(element, data, layout, CONFIG);
  }

  store.watch(({ theme }) => [theme], draw);
  onResize(scroller, signal, draw);
  signal.addEventListener("abort", () => plotly?.purge(element));
  return async (shown) => {
    figure = shown;
    scroller.hidden = !figure;
    await draw();
    /** @type {PlotlyJson[]} */
    const traces = figure?.data ?? [];
    const firstResampled = traces.find((trace) => trace.name === "resampled")?.x[0] ?? 0;
    scroller.scrollLeft = (firstResampled + 1) * NARROWEST_STEP - scroller.clientWidth / 2;
  };
}
