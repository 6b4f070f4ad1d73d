// The tree of runs, and any other one beside the one on show.

import { keepAnswered, settledRun } from "../answers.js";
import { el, keyed, quiet, redraw, smallButton, withCode } from "../elements.js";
import { sideBySide } from "./side_by_side.js";

const currentOf = ({ branches }) => branches.find((branch) => branch.current);

/** The branch to compare with: the one picked, else the one that this one came from. */
function otherOf(state) {
  const others = state.branches.filter((branch) => !branch.current);
  const named = (name) => others.find((branch) => branch.name === name);
  return named(state.compared) ?? named(currentOf(state)?.origin) ?? others.at(-1) ?? null;
}

export function branches(element, context) {
  const { store, driver } = context;
  const [tree, pair] = [
    el("ul", { className: "dp-tree" }),
    el("div", { className: "dp-comparison" }),
  ];
  element.append(tree, pair);

  function row(branch, compared) {
    const { name, current, depth, label, excerpt, status } = branch;
    const open = smallButton(name, () => current || driver.switchTo(name), {
      ariaLabel: `Show branch ${name}`,
      ariaPressed: current,
    });
    const compare = smallButton("Compare", () => store.set({ compared: name }), {
      ariaLabel: `Compare with branch ${name}`,
      ariaPressed: name === compared,
    });
    const item = el(
      "li",
      {},
      keyed(`show ${name}`, open),
      el("span", {}, ...withCode(label)),
      el("code", { className: "dp-excerpt", title: excerpt }, excerpt),
      el("span", { className: "dp-quiet" }, status),
      current
        ? el("span", { className: "dp-quiet dp-shown" }, "on show")
        : keyed(`compare ${name}`, compare),
    );
    item.style.setProperty("--dp-depth", Math.min(depth, 8));
    item.classList.toggle("dp-child", depth > 0);
    return item;
  }

  store.watch(
    (state) => [state.tab === "Branches" && state.branches, otherOf(state)?.name],
    (all, compared) => all && redraw(tree, ...all.map((branch) => row(branch, compared))),
  );

  const question = (state) =>
    state.tab === "Branches" && settledRun(state) && otherOf(state)
      ? { ...settledRun(state), name: otherOf(state).name }
      : null;
  keepAnswered(context, "compare", question, (answer) => {
    const hint = otherOf(store.state)
      ? ""
      : "Click an allowed candidate, force a text or edit the constraint: each makes a branch, and none is lost.";
    if (answer?.columns)
      pair.replaceChildren(sideBySide(answer), quiet(...withCode(answer.sentence)));
    else pair.replaceChildren(quiet(answer?.problem.message ?? hint));
  });
}

/** Under the ribbon: which branch this is, and what the one before it wrote. */
export function lineage(element, { store }) {
  const compare = smallButton("Compare", () => {
    store.set({ tab: "Branches", compared: null });
    element.closest(".dp").querySelector(".dp-dock").scrollIntoView({ block: "nearest" });
  });
  const [words, excerpt] = [el("span"), el("code", { className: "dp-excerpt" })];
  element.append(words, excerpt, compare);
  store.watch(
    (state) => ["name", "label", "origin", "replaced"].map((key) => currentOf(state)?.[key]),
    (name, label, origin, replaced) => {
      element.hidden = !origin;
      if (!origin) return;
      words.replaceChildren(
        el("strong", {}, `Branch ${name}: `),
        ...withCode(label),
        `. ${origin} wrote`,
      );
      excerpt.textContent = replaced;
    },
  );
}
