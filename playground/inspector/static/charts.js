// What the plotly charts share: the library, which is loaded on demand, and the theme's look.

import { palette } from "./theme.js";

export const CONFIG = { displayModeBar: false, doubleClick: false, showTips: false };

// Each widget of a notebook has its own copy of this module, so they meet on the global object.
const LOADING = Symbol.for("decoding-playground.plotly");
const shared = /** @type {{ [LOADING]?: Promise<Plotly>, Plotly: Plotly }} */ (
  /** @type {unknown} */ (globalThis)
);

/**
 * Resolves to plotly. If it cannot be loaded, `element` says so, and this resolves to null.
 * @param {Host} host @param {HTMLElement} element
 */
export function loadPlotly(host, element, noun = "chart") {
  shared[LOADING] ??= host
    .plotlyAddress()
    .then((address) => import(address))
    .then(() => shared.Plotly);
  return shared[LOADING].catch(() => {
    element.textContent = `The ${noun} cannot be drawn: plotly did not load.`;
    return null;
  });
}

/**
 * The part of a layout that gives a chart the font and the colours of the page around it.
 * @param {HTMLElement} element
 */
export function themedLayout(element) {
  const family = getComputedStyle(element).fontFamily;
  return {
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "rgba(0,0,0,0)",
    font: { family, size: 11, color: palette(element)("quiet") },
  };
}

/** @param {HTMLElement} element @param {number} [size] */
export function hoverLabel(element, size) {
  const colour = palette(element);
  const family = getComputedStyle(element).fontFamily;
  return {
    bgcolor: colour("card"),
    bordercolor: colour("line"),
    font: { family, size, color: colour("text") },
  };
}
