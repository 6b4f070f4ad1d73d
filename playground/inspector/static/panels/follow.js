// One token that the user follows: its figures at the step on show, and its history over the run.

import { chip, el, find, focusControl, part, quiet, withCommas } from "../elements.js";
import { shownStep, watchQuery, wholeRun } from "../queries.js";
import { editorMatches } from "../store.js";
import { palette } from "../theme.js";
import { pointsAt, refusedChip, verdictOf } from "./token_rows.js";

const DECADES = 8; // A bar's height is its probability on a log scale, down to 1e-8.
const FEWEST_COLUMNS = 24;

/** @type {Panel} */
export function follow(element, context) {
  const { store } = context;
  /** @type {py.TokenStatsView | null} */
  let stats = null;

  find(element, '[name="close"]').addEventListener("click", () => {
    focusControl(element, "search");
    store.set({ followed: null, pointed: null });
  });
  pointsAt(element, store, () => (editorMatches(store.state) ? stats?.reason?.marks : null));
  store.watch(
    ({ followed }) => [followed],
    (followed) => {
      element.hidden = followed === null;
      if (!element.hidden)
        requestAnimationFrame(() => element.scrollIntoView({ block: "nearest" }));
    },
  );
  // An id means another token in another vocabulary.
  store.watch(
    ({ vocabulary }) => [vocabulary?.fingerprint],
    () => store.set({ followed: null }),
  );

  watchQuery(context, "token_stats", {
    args(state) {
      const step = shownStep(state);
      return step && state.followed !== null && { ...step, token_id: state.followed };
    },
    cache: true,
    show({ answer, problem }) {
      stats = answer;
      const words = stats ? sentence(stats, store.state.cursor) : [quiet(problem?.message ?? "…")];
      part(element, "stats").replaceChildren(...words);
    },
  });
  historyChart(element, context);
}

/** @param {py.TokenStatsView} stats @param {number} step */
function sentence({ candidate, reason, rank }, step) {
  const bytesFit = reason?.byte === 1 ? "byte fits" : `${reason?.byte} bytes fit`;
  return [
    reason ? refusedChip(candidate.token, reason) : chip(candidate.token),
    ` at step ${step}: `,
    el("strong", {}, candidate.before_text),
    `, ${rank ? `rank ${withCommas(rank)}, ` : ""}id ${candidate.token.id}. `,
    ...verdictOf(candidate, reason),
    reason?.fitting ? `. Its first ${bytesFit}.` : ".",
  ];
}

/**
 * A bar for each step: solid where the token is allowed, and outlined where it is not.
 * @type {Panel}
 */
function historyChart(element, context) {
  const { store, driver } = context;
  const canvas = find(element, "canvas");
  const marker = find(element, ".dp-cursor");
  /** @type {py.HistoryPoint[]} */
  let points = [];
  const columns = () => Math.max(FEWEST_COLUMNS, points.length);

  watchQuery(context, "token_history", {
    args(state) {
      const run = wholeRun(state);
      return run && state.followed !== null && { ...run, token_id: state.followed };
    },
    cache: true,
    show({ answer, problem }) {
      points = answer?.points ?? [];
      part(element, "history").textContent = problem?.message ?? answer?.summary ?? "\u00a0";
      draw();
    },
  });
  store.watch(({ theme }) => [theme], draw);
  store.watch(({ cursor }) => [cursor], placeMarker);

  /** @param {MouseEvent} event */
  const stepAt = ({ offsetX }) => Math.floor((offsetX / canvas.clientWidth) * columns());
  canvas.addEventListener("click", (event) => {
    if (points[stepAt(event)]) driver.select(stepAt(event));
  });
  canvas.addEventListener("pointermove", (event) => {
    canvas.title = points[stepAt(event)]?.text ?? "";
  });

  function placeMarker() {
    marker.hidden = !points[store.state.cursor];
    marker.style.left = `${(100 * store.state.cursor) / columns()}%`;
    marker.style.width = `${100 / columns()}%`;
  }

  function draw() {
    placeMarker();
    const pen = !element.hidden && canvas.getContext("2d");
    if (!pen) return;
    const width = canvas.clientWidth * devicePixelRatio;
    const height = canvas.clientHeight * devicePixelRatio;
    Object.assign(canvas, { width, height });
    const colour = palette(element);
    const column = width / columns();
    const barWidth = Math.max(1, 0.75 * column);
    points.forEach(({ log10, allowed }, index) => {
      const barHeight = Math.max(2, height * (1 + (log10 ?? -DECADES) / DECADES));
      const left = (index + 0.125) * column;
      pen.fillStyle = pen.strokeStyle = colour(allowed ? "allowed" : "pruned");
      pen.globalAlpha = allowed ? 1 : 0.3;
      pen.fillRect(left, height - barHeight, barWidth, barHeight);
      pen.globalAlpha = 1;
      if (!allowed) pen.strokeRect(left, height - barHeight, barWidth, barHeight);
    });
  }
}
