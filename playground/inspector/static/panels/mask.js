// The mask over the whole vocabulary. Each token has a fixed place in the region of its kind.

import { keepAnswered } from "../answers.js";
import { chip, el, onResize, part } from "../elements.js";
import { currentStep } from "../store.js";
import { palette } from "../theme.js";
import { isRefused } from "./token_rows.js";

const SMALLEST_DOT = 2.5; // Pixels. A few allowed tokens among thousands are enlarged to this.
const LARGEST_DOT = 7;
const CERTAIN_RADIUS = 16; // Of the circle of a token with probability 1.
const LEAST_CIRCLED = 0.02;
const REACH = 3; // Pixels beyond a dot at which the pointer still means it.

const bytesOf = (base64) => Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
const isAllowed = (bits, id) => (bits[id >> 3] >> (id & 7)) & 1;
const count = (number) => number.toLocaleString("en");

export function mask(element, context) {
  const { store, signal } = context;
  const board = element.querySelector(".dp-regions");
  let regions = [];
  let bits = null;
  let colours = {}; // Reading a style makes the browser lay the page out, so each is read once.
  const colour = (name) => (colours[name] ||= palette(element)(name));

  function draw() {
    const { run } = store.state;
    const step = currentStep(store.state);
    const packed = typeof step?.mask === "number" ? run.steps[step.mask].mask : step?.mask;
    bits = packed && bytesOf(packed);
    regions.forEach((region) => drawRegion(region, step, bits, colour));
  }

  store.watch(
    ({ vocabulary }) => [vocabulary],
    (vocabulary) => {
      regions = vocabulary ? regionsOf(vocabulary) : [];
      board.replaceChildren(...regions.map((region) => region.element));
      measure();
    },
  );
  store.watch(
    ({ theme }) => [theme],
    () => (colours = {}),
  );
  store.watch((state) => [currentStep(state), state.theme], draw);
  onResize(board, signal, () => {
    measure();
    draw();
  });

  function tokenAt({ target, offsetX, offsetY }) {
    const region = regions.find(({ canvas }) => canvas === target);
    return region?.grid && bits ? (region.ids[placeAt(region, offsetX, offsetY)] ?? null) : null;
  }
  board.addEventListener("pointermove", (event) => store.set({ hovered: tokenAt(event) }));
  board.addEventListener("pointerleave", () => store.set({ hovered: null }));
  board.addEventListener("click", (event) =>
    store.set({ followed: tokenAt(event) ?? store.state.followed }),
  );

  const question = ({ hovered, vocabulary, cursor }) =>
    hovered === null ? null : { token_id: hovered, vocabulary: vocabulary.fingerprint, cursor };
  const showName = (token) => {
    const known = Boolean(token && !token.problem && bits);
    part(element, "key").hidden = store.state.hovered !== null;
    part(element, "name").hidden = store.state.hovered === null;
    if (!known) return part(element, "name").replaceChildren("\u00a0");
    const inMask = currentStep(store.state).exact ? "allowed" : "not ruled out";
    const verdict = isAllowed(bits, token.id) ? inMask : "masked";
    part(element, "name").replaceChildren(chip(token), ` ${verdict} · click to follow`);
  };
  keepAnswered(context, "name", question, showName, { keep: true });

  function measure() {
    for (const region of regions) {
      region.width = region.canvas.clientWidth;
      region.height = region.canvas.clientHeight;
      region.enlarged = store.state.large
        ? region.canvas.getBoundingClientRect().width / (region.width || 1)
        : 1;
    }
  }
}

function regionsOf({ kinds, kind_of: kindOf }) {
  const ids = kinds.map(() => []);
  bytesOf(kindOf).forEach((kind, id) => ids[kind].push(id));
  return kinds.map((name, kind) => {
    const [canvas, tally] = [el("canvas"), el("span")];
    const heading = el("p", {}, el("span", {}, name), tally);
    const element = el("div", { className: "dp-region", role: "img" }, heading, canvas);
    element.dataset.kind = name;
    return { name, ids: ids[kind], element, canvas, tally, width: 0, height: 0, enlarged: 1 };
  });
}

/** The place of the circle or the enlarged dot at a point, else of the token whose cell it is. */
function placeAt({ grid, spots }, x, y) {
  let [nearest, least] = [null, REACH];
  for (const spot of spots) {
    const gap = Math.hypot(spot.x - x, spot.y - y) - spot.radius;
    if (gap < least) [nearest, least] = [spot.place, gap];
  }
  const index = (value, size, cells) =>
    Math.max(0, Math.min(cells - 1, Math.floor((value / size) * cells)));
  return (
    nearest ?? index(y, grid.height, grid.rows) * grid.columns + index(x, grid.width, grid.columns)
  );
}

function drawRegion(region, step, bits, colour) {
  const { name, ids, element, canvas, tally, width, height } = region;
  Object.assign(region, { grid: null, spots: [] });
  const places = [];
  if (bits) ids.forEach((id, place) => isAllowed(bits, id) && places.push(place));
  const allowed = `${step?.exact === false && places.length ? "≤ " : ""}${count(places.length)}`;
  tally.textContent = step ? allowed : "";
  tally.className = places.length ? "dp-some" : "";
  element.ariaLabel =
    element.firstChild.title = `${name}: ${step ? `${allowed} allowed of ` : ""}${count(ids.length)} tokens`;

  const scale = devicePixelRatio * region.enlarged;
  const size = { width: Math.round(width * scale), height: Math.round(height * scale) };
  if (canvas.width !== size.width || canvas.height !== size.height) Object.assign(canvas, size);
  const pen = canvas.getContext("2d");
  pen.reset();
  if (!step || !ids.length || !width || !height) return;
  pen.scale(scale, scale);

  const columns = Math.ceil(Math.sqrt((ids.length * width) / height));
  const rows = Math.ceil(ids.length / columns);
  const grid = { columns, rows, width, height };
  region.grid = grid;
  const cell = Math.min(width / columns, height / rows);
  const dot = Math.max(SMALLEST_DOT, Math.min(cell - 1, LARGEST_DOT));
  pen.fillStyle = colour("allowed");
  if (cell > SMALLEST_DOT || places.length * dot * dot < (width * height) / 10) {
    for (const place of places) {
      const [x, y] = centreOf(place, grid, dot / 2);
      pen.fillRect(x - dot / 2, y - dot / 2, dot, dot);
      region.spots.push({ place, x, y, radius: dot / 2 });
    }
  } else {
    fillDensely(pen, places, grid);
  }

  for (const candidate of step.candidates.filter(({ before }) => before >= LEAST_CIRCLED)) {
    const place = ids.indexOf(candidate.token.id);
    if (place >= 0) region.spots.push(drawCircle(pen, candidate, place, grid, colour));
  }
}

function centreOf(place, { columns, rows, width, height }, margin) {
  const within = (value, size) => Math.max(margin, Math.min(value, size - margin));
  const x = (((place % columns) + 0.5) * width) / columns;
  const y = ((Math.floor(place / columns) + 0.5) * height) / rows;
  return [within(x, width), within(y, height)];
}

// Where tokens are smaller than pixels, a pixel's strength is the share of them that is allowed.
function fillDensely(pen, places, { columns, rows, width, height }) {
  const image = new ImageData(columns, rows);
  for (const place of places) image.data[place * 4 + 3] = 255;
  const stencil = new OffscreenCanvas(columns, rows);
  stencil.getContext("2d").putImageData(image, 0, 0);
  pen.save();
  pen.imageSmoothingEnabled = columns > width * devicePixelRatio;
  pen.drawImage(stencil, 0, 0, width, height);
  pen.globalCompositeOperation = "source-in";
  pen.globalAlpha = 0.55; // Light enough for the circles to stand out.
  pen.fillRect(0, 0, width, height);
  pen.restore();
}

function drawCircle(pen, candidate, place, grid, colour) {
  const radius = CERTAIN_RADIUS * Math.sqrt(candidate.before);
  const [x, y] = centreOf(place, grid, radius + 1);
  pen.beginPath();
  pen.arc(x, y, radius, 0, 2 * Math.PI);
  pen.fillStyle = colour(isRefused(candidate) ? "pruned" : "allowed");
  pen.strokeStyle = colour("card");
  pen.lineWidth = 1.5;
  pen.fill();
  pen.stroke();

  const label = candidate.token.pieces.map((piece) => piece.text).join("");
  if (radius >= 7) {
    Object.assign(pen, { font: "600 11px monospace", textAlign: "center", textBaseline: "middle" });
    pen.fillStyle = colour("card");
    if (pen.measureText(label).width < 2 * radius - 2) pen.fillText(label, x, y + 0.5);
  }
  return { place, x, y, radius };
}
