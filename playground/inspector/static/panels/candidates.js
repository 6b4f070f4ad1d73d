// The likeliest tokens with their reasons, all the allowed ones by the page, or any that is searched for.

import { keepAnswered, shownStep } from "../answers.js";
import { el, part, redraw, switcher } from "../elements.js";
import { currentStep, currentWhy } from "../store.js";
import { tokenRow } from "./token_rows.js";

const ROWS = 8;
const count = (number) => number.toLocaleString("en");

export function candidates(element, context) {
  const { store } = context;
  const search = element.querySelector('[name="search"]');
  const [earlier, later] = ["earlier", "later"].map((name) =>
    element.querySelector(`[name="${name}"]`),
  );
  let fetched = null;

  const list = (patch) => store.set({ listing: { ...store.state.listing, offset: 0, ...patch } });
  const showOrder = switcher(element.querySelector(".dp-switch"), (order) =>
    list({ order, text: "" }),
  );
  search.addEventListener("input", () => list({ text: search.value }));
  const turn = (button, by) =>
    button.addEventListener(
      "click",
      () => button.ariaDisabled !== "true" && list({ offset: store.state.listing.offset + by }),
    );
  turn(earlier, -ROWS);
  turn(later, ROWS);

  function draw() {
    const { listing } = store.state;
    const step = currentStep(store.state);
    const why = currentWhy(store.state);
    const rows = isFetched(store.state)
      ? (fetched?.rows ?? [])
      : step
        ? recorded(step, listing.order, why)
        : [];
    showOrder(listing.text ? null : listing.order);
    if (search.value !== listing.text) search.value = listing.text;
    redraw(element.querySelector("tbody"), ...rows.map((row) => tokenRow(row, context)));
    element.dataset.explained = why ? step.index : "";

    const pages = listing.order === "after" && !store.state.recorded;
    const paged = Boolean(step) && (pages || Boolean(listing.text));
    const total = fetched?.total ?? (listing.text ? null : step?.allowed_count);
    part(element, "pager").hidden = !paged;
    earlier.ariaDisabled = !listing.offset;
    later.ariaDisabled = !(listing.offset + ROWS < total);
    part(element, "range").textContent = rangeOf(listing, rows.length, total, fetched);
    const removed = paged ? [] : (why?.removed ?? []);
    part(element, "removed").replaceChildren(...removed.map((text) => el("span", {}, text)));
    part(element, "active").textContent =
      paged || removed.length ? "" : why?.active.text ? `Here: ${why.active.text}` : "\u00a0";
  }

  // A row that is drawn anew never hears the pointer leave.
  const forget = () => {
    const { listing, pointed } = store.state;
    if (listing.offset || pointed) store.set({ pointed: null, listing: { ...listing, offset: 0 } });
  };
  store.watch((state) => [currentStep(state)], forget);
  store.watch((state) => [currentStep(state), currentWhy(state), state.listing], draw);

  const showWhy = (why, args) => why && !why.problem && store.set({ why: { ...why, ...args } });
  keepAnswered(context, "why", shownStep, showWhy, { keep: true });

  const question = (state) => {
    const { text, offset } = state.listing;
    return isFetched(state) && shownStep(state) ? { ...shownStep(state), text, offset } : null;
  };
  const showRows = (answer) => {
    const changed = answer !== fetched;
    fetched = answer;
    if (changed) draw();
  };
  keepAnswered(context, "tokens", question, showRows, { keep: true });
}

// During Play, and in a recording, the allowed tokens are the ones that came with the step.
const isFetched = (state) =>
  Boolean(state.listing.text) ||
  (state.listing.order === "after" && !state.playing && !state.recorded);

function recorded(step, order, why) {
  const byId = new Map(step.candidates.map((candidate) => [candidate.token.id, candidate]));
  return step.rows[order].map(({ token_id: id, after_gap: afterGap }) => ({
    candidate: byId.get(id),
    reason: why?.reasons[id],
    afterGap,
  }));
}

function rangeOf({ text, offset }, shown, total, fetched) {
  if (fetched?.problem) return fetched.problem.message;
  if (!fetched) return "";
  if (fetched.spelling) return "No one token holds that text. These spell it.";
  return `${count(offset + 1)}–${count(offset + shown)} of ${count(total)}${fetched.more ? "+" : ""} ${text ? "found" : "in the mask"}`;
}
