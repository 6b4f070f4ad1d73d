// An automaton as SVG, left to right. Python gives each state its column and row.

import { el } from "../elements.js";

const RADIUS = 10;
const ROW = 26;
const LETTER = 7; // The width of one character of a label.
const BEND = 20; // The width in which an edge curves from one row to another.
const TOP = 16;

/** @param {string} tag @param {Record<string, string | number>} attributes @param {...Child} children */
function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.append(...children);
  return element;
}

/** @param {py.DrawnEdge} edge */
const labelWidth = ({ label, transition }) =>
  LETTER * ([...label].length + (transition ? transition.after.length + 1 : 0));

/** @param {py.DrawnEdge} edge */
const edgeClass = ({ transition }) =>
  transition ? `dp-edge dp-out${transition.taken ? " dp-taken" : ""}` : "dp-edge";

/** @param {number} x @param {number} y */
function arrowhead(x, y, degrees = 0) {
  const transform = `translate(${x} ${y}) rotate(${degrees})`;
  return svg("path", { class: "dp-head", d: "M0 0l-7 -3.5v7z", transform });
}

/** @param {number} x @param {number} y @param {py.DrawnEdge} edge */
function caption(x, y, { label, transition }, anchor = "start") {
  const share = transition ? svg("tspan", { class: "dp-edge-share", dx: 6 }, transition.after) : "";
  return svg("text", { x, y, "text-anchor": anchor }, label, share);
}

/** @param {py.AutomatonView} view */
export function graph({ states, title }) {
  /** @param {py.DrawnState} state */
  const edgesOut = (state) =>
    states.filter(({ parent }) => parent !== null && states[parent] === state).length;

  /**
   * Where edges fan out to the right, a loop's label stands on the left, and needs room there.
   * @param {py.DrawnState} state
   */
  const leftLoopWidth = (state) => (state.loop && edgesOut(state) > 1 ? labelWidth(state.loop) : 0);

  /** @param {py.DrawnState} state */
  const roomBefore = (state) => Math.max(labelWidth(state.edge), leftLoopWidth(state));

  const columnXs = [RADIUS + 22 + roomBefore(states[0])];
  for (let column = 1; states.some((state) => state.column === column); column++) {
    const widths = states.filter((state) => state.column === column).map(roomBefore);
    columnXs.push(columnXs[column - 1] + 2 * RADIUS + BEND + 14 + Math.max(...widths));
  }

  /** @param {py.DrawnState} state */
  const centreOf = ({ column, row }) => [columnXs[column], TOP + row * ROW];

  /** @param {py.DrawnState} state */
  function drawEdge(state) {
    const { parent, edge } = state;
    const [x, y] = centreOf(state);
    const [parentX, fromY] = parent === null ? [-RADIUS, y] : centreOf(states[parent]);
    const fromX = parentX + RADIUS;
    const bend = parent === null ? 0 : BEND;
    const curve = `C${fromX + bend * 0.7} ${fromY} ${fromX + bend * 0.3} ${y} ${fromX + bend} ${y}`;
    const line = svg("path", {
      class: "dp-stroke",
      d: `M${fromX} ${fromY}${curve}H${x - RADIUS - 6}`,
      "stroke-width": edge.transition ? 1.2 + 2 * edge.transition.share : 1,
    });
    const label = caption(fromX + bend + 2, y - 5, edge);
    return svg("g", { class: edgeClass(edge) }, line, arrowhead(x - RADIUS, y), label);
  }

  /** @param {py.DrawnState} state */
  function drawLoop(state) {
    if (!state.loop) return "";
    const [x, y] = centreOf(state);
    const line = svg("path", {
      class: "dp-stroke",
      d: `M${x - 6} ${y - 8}C${x - 18} ${y - 34} ${x + 18} ${y - 34} ${x + 8} ${y - 13}`,
    });
    const label = leftLoopWidth(state)
      ? caption(x - 13, y - 23, state.loop, "end")
      : caption(x + 13, y - 23, state.loop);
    return svg("g", { class: edgeClass(state.loop) }, line, arrowhead(x + 6, y - 8, 112), label);
  }

  /** @param {py.DrawnState} state */
  function drawState(state) {
    const { number, current, accepting, echo, left_out: leftOut } = state;
    const [cx, cy] = centreOf(state);
    const classes = ["dp-state", current ? "dp-current" : "", echo ? "dp-echo" : ""];
    const name = `State ${number}${current ? ", current" : ""}${accepting ? ", accepting" : ""}`;
    const below = { x: cx - RADIUS - 2, y: cy + RADIUS + 12, "text-anchor": "end" };
    const undrawnEdges = edgesOut(state)
      ? svg("text", { class: "dp-rest", ...below }, `+${leftOut}`)
      : svg("text", { class: "dp-rest", x: cx + RADIUS + 5, y: cy + 4 }, "…");
    return svg(
      "g",
      { class: classes.join(" ") },
      svg("title", {}, name),
      svg("circle", { cx, cy, r: RADIUS + (accepting ? 1 : 0) }),
      accepting ? svg("circle", { cx, cy, r: RADIUS - 1.5 }) : "",
      svg("text", { class: "dp-number", x: cx, y: cy + 3.5 }, String(number)),
      leftOut ? undrawnEdges : "",
    );
  }

  const loopEnds = states.map((s) => (s.loop ? centreOf(s)[0] + 16 + labelWidth(s.loop) : 0));
  const width = Math.max(Math.max(...columnXs) + RADIUS + 20, ...loopEnds);
  const height = TOP + Math.max(...states.map((state) => state.row)) * ROW + RADIUS + 6;
  const picture = svg(
    "svg",
    { width, height, role: "img", "aria-label": `${title}. The table lists its ways out.` },
    ...states.map(drawEdge),
    ...states.map(drawLoop),
    ...states.map(drawState),
  );
  return el("div", { className: "dp-graph" }, picture);
}
