// The tree of runs, and any other one beside the one on show.

import {
  el,
  find,
  keyed,
  quiet,
  quietSpan,
  redraw,
  rootOf,
  smallButton,
  withCode,
} from "../elements.js";
import { watchQuery, wholeRun } from "../queries.js";
import { currentBranch } from "../store.js";
import { sideBySide } from "./side_by_side.js";

const HINT =
  "Click an allowed candidate, force a text or edit the constraint: each makes a branch, and none is lost.";
const DEEPEST_INDENT = 8;

/**
 * The branch to compare with: the one picked, or else the one that this one came from.
 * @param {State} state
 */
function otherBranch(state) {
  const others = state.branches.filter((branch) => !branch.current);
  const origin = currentBranch(state)?.origin;
  return (
    others.find(({ name }) => name === state.compared) ??
    others.find(({ name }) => name === origin) ??
    others.at(-1)
  );
}

/** @type {DockTab} */
export function branches(element, context) {
  const { store, driver } = context;
  const tree = el("ul", { className: "dp-tree" });
  const comparison = el("div", { className: "dp-comparison" });
  element.append(tree, comparison);

  /** @param {py.BranchView} branch @param {string | undefined} compared */
  function row({ name, current, depth, label, excerpt, status }, compared) {
    const open = smallButton(name, () => current || driver.switchTo(name), {
      ariaLabel: `Show branch ${name}`,
      ariaPressed: String(current),
    });
    const compare = smallButton("Compare", () => store.set({ compared: name }), {
      ariaLabel: `Compare with branch ${name}`,
      ariaPressed: String(name === compared),
    });
    const item = el(
      "li",
      {},
      keyed(`show ${name}`, open),
      el("span", {}, ...withCode(label)),
      el("code", { className: "dp-excerpt", title: excerpt }, excerpt),
      quietSpan(status),
      current
        ? el("span", { className: "dp-quiet dp-shown" }, "on show")
        : keyed(`compare ${name}`, compare),
    );
    item.style.setProperty("--dp-depth", String(Math.min(depth, DEEPEST_INDENT)));
    item.classList.toggle("dp-child", depth > 0);
    return item;
  }

  store.watch(
    (state) => [state.tab === "Branches" && state.branches, otherBranch(state)?.name],
    (all, compared) => all && redraw(tree, ...all.map((branch) => row(branch, compared))),
  );

  watchQuery(context, "compare", {
    args(state) {
      const run = state.tab === "Branches" && wholeRun(state);
      const other = otherBranch(state);
      return run && other ? { ...run, name: other.name } : null;
    },
    show({ answer, problem }) {
      const hint = otherBranch(store.state) ? "" : HINT;
      if (answer) comparison.replaceChildren(...sideBySide(answer));
      else comparison.replaceChildren(quiet(problem?.message ?? hint));
    },
  });
}

/**
 * Under the ribbon: which branch this is, and what the one that it came from wrote instead.
 * @type {Panel}
 */
export function lineage(element, { store }) {
  const compare = smallButton("Compare", () => {
    store.set({ tab: "Branches", compared: null });
    find(rootOf(element), ".dp-dock").scrollIntoView({ block: "nearest" });
  });
  const words = el("span");
  const excerpt = el("code", { className: "dp-excerpt" });
  element.append(words, excerpt, compare);
  store.watch(
    (state) => {
      const branch = currentBranch(state);
      return [branch?.name, branch?.label, branch?.origin, branch?.replaced];
    },
    (name, label = "", origin, replaced = "") => {
      element.hidden = !origin;
      if (!origin) return;
      const lead = el("strong", {}, `Branch ${name}: `);
      words.replaceChildren(lead, ...withCode(label), `. ${origin} wrote`);
      excerpt.textContent = replaced;
    },
  );
}
