// An automaton as SVG, left to right. Python gives each state its column and row.

import { el } from "../elements.js";

const RADIUS = 10;
const ROW = 26;
const LETTER = 7; // The width of one character of a label.
const BEND = 20;
const TOP = 16;

function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

const lengthOf = (label, way) => LETTER * ([...label].length + (way ? way.after.length + 1 : 0));
const toneOf = (way) => (way ? `dp-edge dp-out${way.taken ? " dp-taken" : ""}` : "dp-edge");
const arrow = (x, y, turn = 0) =>
  svg("path", {
    class: "dp-head",
    d: "M0 0l-7 -3.5v7z",
    transform: `translate(${x} ${y}) rotate(${turn})`,
  });

function caption(x, y, label, way, anchor = "start") {
  const share = way ? [svg("tspan", { class: "dp-edge-share", dx: 6 }, way.after)] : [];
  return svg("text", { x, y, "text-anchor": anchor }, label, ...share);
}

export function graph({ states: spots, title }) {
  const edgesOf = (spot) => spots.filter(({ parent }) => spots[parent] === spot).length;
  // Where edges fan out to the right, a loop's label stands on the left.
  const leftLoop = (spot) =>
    spot.loop !== null && edgesOf(spot) > 1 ? lengthOf(spot.loop.label, spot.loop.transition) : 0;
  const xs = [RADIUS + 22 + Math.max(lengthOf(spots[0].edge.label), leftLoop(spots[0]))];
  for (let column = 1; spots.some((spot) => spot.column === column); column++) {
    const lengths = spots
      .filter((spot) => spot.column === column)
      .map((spot) => Math.max(lengthOf(spot.edge.label, spot.edge.transition), leftLoop(spot)));
    xs.push(xs.at(-1) + 2 * RADIUS + BEND + 14 + Math.max(...lengths));
  }
  const at = ({ column, row }) => [xs[column], TOP + row * ROW];

  function edge(spot) {
    const [x, y] = at(spot);
    const [left, top] = spot.parent === null ? [-RADIUS, y] : at(spots[spot.parent]);
    const [from, bend] = [left + RADIUS, spot.parent === null ? 0 : BEND];
    const d = `M${from} ${top}C${from + bend * 0.7} ${top} ${from + bend * 0.3} ${y} ${from + bend} ${y}H${x - RADIUS - 6}`;
    const line = svg("path", {
      class: "dp-stroke",
      d,
      "stroke-width": spot.edge.transition ? 1.2 + 2 * spot.edge.transition.share : 1,
    });
    const label = spot.edge.label;
    return svg(
      "g",
      { class: toneOf(spot.edge.transition) },
      line,
      arrow(x - RADIUS, y),
      caption(from + bend + 2, y - 5, label, spot.edge.transition),
    );
  }

  function loop(spot) {
    const [x, y] = at(spot);
    const line = svg("path", {
      class: "dp-stroke",
      d: `M${x - 6} ${y - 8}C${x - 18} ${y - 34} ${x + 18} ${y - 34} ${x + 8} ${y - 13}`,
    });
    const [left, anchor] = leftLoop(spot) ? [x - 13, "end"] : [x + 13, "start"];
    const label = caption(left, y - 23, spot.loop.label, spot.loop.transition, anchor);
    return svg("g", { class: toneOf(spot.loop.transition) }, line, arrow(x + 6, y - 8, 112), label);
  }

  function state(spot) {
    const [cx, cy] = at(spot);
    const kinds = ["dp-state", spot.current ? "dp-current" : "", spot.echo ? "dp-echo" : ""];
    const hasEdges = edgesOf(spot) > 0;
    const rest = hasEdges
      ? { x: cx - RADIUS - 2, y: cy + RADIUS + 12, "text-anchor": "end" }
      : { x: cx + RADIUS + 5, y: cy + 4 };
    return svg(
      "g",
      { class: kinds.join(" ") },
      svg(
        "title",
        {},
        `State ${spot.number}${spot.current ? ", current" : ""}${spot.accepting ? ", accepting" : ""}`,
      ),
      svg("circle", { cx, cy, r: RADIUS + (spot.accepting ? 1 : 0) }),
      spot.accepting ? svg("circle", { cx, cy, r: RADIUS - 1.5 }) : "",
      svg("text", { class: "dp-number", x: cx, y: cy + 3.5 }, String(spot.number)),
      spot.left_out
        ? svg("text", { class: "dp-rest", ...rest }, hasEdges ? `+${spot.left_out}` : "…")
        : "",
    );
  }

  const loops = spots.filter((spot) => spot.loop !== null);
  const width = Math.max(
    xs.at(-1) + RADIUS + 20,
    ...loops.map((spot) => at(spot)[0] + 16 + lengthOf(spot.loop.label, spot.loop.transition)),
  );
  const height = TOP + Math.max(...spots.map((spot) => spot.row)) * ROW + RADIUS + 6;
  const picture = svg(
    "svg",
    { width, height, role: "img", "aria-label": `${title}. The table lists its ways out.` },
    ...spots.map(edge),
    ...loops.map(loop),
    ...spots.map(state),
  );
  return el("div", { className: "dp-graph" }, picture);
}
