// Where the constraint stands at the step on show, and the probability on each way out.

import { keepAnswered, shownStep } from "../answers.js";
import { chip, el, quiet } from "../elements.js";
import { stepCount } from "../store.js";
import { graph } from "./automaton_graph.js";

export function automaton(element, context) {
  const { store } = context;
  const question = (state) => (state.tab === "Automaton" ? shownStep(state) : null);

  // The last picture stays, dimmed, until the next comes, so that the page does not jump.
  function show(view) {
    element.ariaBusy = !view && stepCount(store.state) > 0;
    if (view?.transitions) {
      const body = el("div", { className: "dp-outlook" }, place(view), ways(view));
      body.dataset.kind = view.kind;
      element.replaceChildren(body);
      element.dataset.step = view.step;
      centre(element.querySelector(".dp-graph"));
    } else if (view || !stepCount(store.state) || !element.children.length) {
      element.replaceChildren(
        quiet(view?.problem.message ?? "The automaton appears here when the run is at a step."),
      );
    }
  }
  keepAnswered(context, "automaton", question, show, { keep: true });
}

function place(view) {
  const frame = ({ name, note }, depth) => {
    const item = el(
      "li",
      {},
      el("code", {}, name),
      " ",
      el("span", { className: "dp-quiet" }, note),
    );
    item.style.setProperty("--dp-depth", Math.min(depth, 12));
    return item;
  };
  const picture = view.states.length
    ? [
        graph(view),
        quiet(
          "A double ring accepts. A dashed ring stands for the state of that number. Shares are after the mask.",
        ),
      ]
    : [
        view.frames.length
          ? el("ol", { className: "dp-frames" }, ...view.frames.map(frame))
          : quiet("Nothing is open here."),
      ];
  return el(
    "section",
    { className: "dp-place" },
    el("h2", {}, `${view.title}, before step ${view.step}`),
    ...picture,
    quiet(view.note),
  );
}

function ways(view) {
  const cell = (...children) => el("td", {}, ...children);
  const row = ({ label, rule, model, after, share, taken, count, tokens }) => {
    const bar = el("i");
    bar.style.setProperty("--dp-share", share);
    const name = el(
      "th",
      { scope: "row" },
      taken ? el("span", { title: "The way that the run took" }, "✓ ") : "",
      el("code", {}, label),
    );
    if (rule) name.append(" ", el("span", { className: "dp-quiet" }, `in ${rule}`));
    return el(
      "tr",
      { className: taken ? "dp-taken" : "" },
      name,
      cell(model),
      cell(el("div", { className: "dp-meter" }, bar, after)),
      cell(
        el(
          "div",
          { className: "dp-likeliest" },
          el("span", {}, count),
          ...tokens.map((token) => chip(token)),
        ),
      ),
    );
  };
  const heads = ["way out", "model", "after the mask", "tokens"].map((name) =>
    el("th", { scope: "col" }, name),
  );
  const masked = el(
    "tr",
    { className: "dp-none" },
    el("th", { scope: "row" }, "✕ masked"),
    cell(view.pruned),
    cell("—"),
    cell(),
  );
  return el(
    "table",
    { className: "dp-ledger dp-ways", ariaLabel: "Ways out" },
    el("thead", {}, el("tr", {}, ...heads)),
    el("tbody", {}, ...view.transitions.map(row), masked),
  );
}

function centre(scroller) {
  const current = scroller?.querySelector(".dp-current");
  if (!current) return;
  const offset = current.getBoundingClientRect().left - scroller.getBoundingClientRect().left;
  scroller.scrollLeft = offset - scroller.clientWidth / 4;
}
