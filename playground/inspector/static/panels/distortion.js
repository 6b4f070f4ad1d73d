// What masking does to the distribution over whole texts, and particles as the cure.

import { el, quiet, smallButton } from "../elements.js";
import { setupKey } from "../setup.js";
import { isStale } from "../store.js";
import { particlesChart } from "./particles_chart.js";

const KINDS = {
  distortion: {
    action: "Measure distortion",
    count: ["Samples", 64, "Taken only if the constraint has too many texts to search"],
    invitation:
      "Sets what masking writes at temperature 1 beside what the model finds likely among the accepted texts.",
  },
  particles: {
    action: "Decode with particles",
    count: ["Particles", 32, "The texts that are written at once"],
    invitation:
      "Sequential Monte Carlo writes many texts as one batch, and drops those that the mask cost most.",
  },
};
const KEY =
  "Each row is a particle, and a dot’s area is its weight. Resampling copies along the lines, and drops the crosses.";
const COUNT_END = { "by the prompt": null, "for every text": true, "for no text": false };

const subjectOf = ({ run }) => (run?.setup ? setupKey(run.setup) : null);

export function distortion(element, context) {
  const { store, driver, signal } = context;
  let working = null; // The section whose work the server holds.
  let queue = Promise.resolve();

  async function work(section, mine) {
    if (isStale(store.state) || !store.state.run) await driver.step();
    if (!mine()) return null;
    if (isStale(store.state)) return { problem: store.state.problem ?? { message: "Cancelled." } };
    section.subject = subjectOf(store.state);
    let answer = await driver.askNow(section.name, section.settings());
    while (mine() && answer.share !== undefined) {
      section.show(answer);
      answer = await driver.askNow("weigh_more");
    }
    if (!mine()) await driver.askNow("weigh_cancel");
    return answer;
  }

  function start(section) {
    cancel();
    driver.pause();
    const job = (working = { section });
    const mine = () => working === job && !signal.aborted;
    section.subject = null;
    section.show({ message: "Starting", share: 0 });
    queue = queue.then(async () => {
      const answer = mine() && (await work(section, mine));
      if (!mine()) return;
      working = null;
      section.show(answer);
    });
  }

  function cancel() {
    working?.section.show({ problem: { message: "Cancelled." } });
    working = null;
  }

  const sections = Object.keys(KINDS).map((name) => createSection(name, context, start, cancel));
  element.append(...sections.map((section) => section.element));
  // A result belongs to a prompt and a constraint, and so outlasts steps, resets and branches.
  store.watch(
    (state) => [subjectOf(state)],
    (subject) => {
      for (const section of sections.filter((one) => one.subject && one.subject !== subject)) {
        if (working?.section === section) cancel();
        section.subject = null;
        section.show({});
      }
    },
  );
}

function createSection(name, context, start, cancel) {
  const { store, driver } = context;
  const { action, count, invitation } = KINDS[name];
  const [label, value, title] = count;
  const number = el("input", { type: "number", min: 1, value });
  const end = el("select", {}, ...Object.keys(COUNT_END).map((text) => el("option", {}, text)));
  const button = smallButton(action, () => (element.ariaBusy === "true" ? cancel() : start(self)));
  const meter = el("progress", { ariaLabel: action });
  const status = el("p", { className: "dp-quiet", role: "status" });
  const [lead, body, plot] = [el("div", { className: "dp-lead" }), el("div"), el("div")];
  const endTitle = "By the prompt: for every text in a chat, and for none after a raw prompt";
  const controls = el(
    "div",
    { className: "dp-ask" },
    button,
    el("label", { title }, label, number),
    el("label", { title: endTitle }, "End token counts", end),
    meter,
    status,
  );
  const element = el(
    "section",
    { className: "dp-weighing", ariaLabel: action },
    controls,
    lead,
    el("div", { className: "dp-swarm" }, plot),
    body,
  );
  const drawChart = particlesChart(plot, context);
  let chosen = [];
  const open = smallButton("Open as a branch", () =>
    driver.branchWith({ token_ids: chosen, forced: [] }, "chosen by particles"),
  );
  store.watch(
    (state) => [isStale(state)],
    (stale) => (open.disabled = stale),
  );

  /** Progress as { message, share }, a { problem }, a result with its `table`, or nothing yet. */
  function show({ message, share, problem, table, figure, token_ids: tokens = [] }) {
    const busy = share !== undefined;
    element.ariaBusy = busy;
    button.textContent = busy ? "Cancel" : action;
    meter.hidden = !busy;
    meter.value = share ?? 0;
    const fault = problem && [problem.message, problem.hint].filter(Boolean).join(" ");
    status.textContent = busy ? `${message}…` : (fault ?? (table ? "" : invitation));
    chosen = tokens;
    lead.replaceChildren(...(table ? [headline(table), tokens.length ? open : ""] : []));
    body.replaceChildren(figure ? quiet(KEY) : "", ...(table ? sheet(table) : []));
    drawChart(figure);
  }

  const settings = () => ({
    count: Number.isFinite(number.valueAsNumber) ? number.valueAsNumber : null,
    count_end: COUNT_END[end.value],
  });
  const self = { name, element, show, settings, subject: null };
  show({});
  return self;
}

const headline = (table) =>
  el("p", { role: "status" }, el("strong", {}, table.headline), " ", table.sentence);

function sheet({ columns, rows, notes, method }) {
  const meter = ({ share, label }, index) => {
    const bar = el("i", { className: index < columns.length - 1 ? "dp-pruned" : "" });
    bar.style.setProperty("--dp-share", share);
    return el("td", {}, el("span", { className: "dp-meter" }, bar, label));
  };
  const piece = ({ text, mark }) => (mark ? el("span", { className: "dp-mark" }, text) : text);
  const row = ({ pieces, name, bars }) =>
    el(
      "tr",
      {},
      el("th", { scope: "row" }, name || el("bdi", {}, ...pieces.map(piece))),
      ...bars.map(meter),
    );
  const heads = ["text", ...columns].map((name) => el("th", { scope: "col" }, name));
  const table = el(
    "table",
    { className: "dp-ledger", hidden: !rows.length },
    el("thead", {}, el("tr", {}, ...heads)),
    el("tbody", {}, ...rows.map(row)),
  );
  return [table, ...notes.map((note) => el("p", { className: "dp-caveat" }, note)), quiet(method)];
}
