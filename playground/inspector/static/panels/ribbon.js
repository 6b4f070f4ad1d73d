// The run's tokens, each shaded by the mass that was pruned at its step.

import { chip, el, targetOf } from "../elements.js";

const BLOCK = 80; // Tokens stand in blocks, and one that is scrolled out of view is not laid out.
// After a callback inserts a token, so many more show their surprisal: has the model recovered?
const AFTER_INSERTION = 4;

/** @type {Panel} */
export function ribbon(element, { store, driver }) {
  /** @type {string | undefined} */
  let shownRun;
  /** @type {HTMLElement[]} */
  let tokens = [];
  /** @type {HTMLElement | undefined} */
  let selected;

  element.addEventListener("click", (event) => {
    const token = targetOf(event).closest("[data-step]");
    if (token) driver.select(Number(token.getAttribute("data-step")));
  });

  store.watch(
    ({ run, cursor }) => [run, cursor],
    (run, cursor) => {
      const focused = element.contains(document.activeElement);
      if (run?.id !== shownRun) {
        element.replaceChildren();
        tokens = [];
      }
      shownRun = run?.id;
      const steps = run?.steps ?? [];
      for (const step of steps.slice(tokens.length)) {
        if (step.index % BLOCK === 0) element.append(el("div", { role: "presentation" }));
        const token = stepChip(step, steps);
        element.lastElementChild?.append(token);
        tokens.push(token);
      }
      element.dataset.steps = String(tokens.length);

      if (selected) markSelected(selected, false);
      selected = tokens[cursor];
      if (!selected) return;
      markSelected(selected, true);
      if (focused) selected.focus({ preventScroll: true });
      requestAnimationFrame(() => selected && reveal(element, selected));
    },
  );
}

/** @param {HTMLElement} token @param {boolean} isSelected */
function markSelected(token, isSelected) {
  token.ariaSelected = String(isSelected);
  token.tabIndex = isSelected ? 0 : -1;
  token.parentElement?.classList.toggle("dp-current", isSelected);
}

/** @param {py.StepView} step @param {py.StepView[]} steps */
function stepChip(step, steps) {
  const token = chip(step.token);
  const near = steps.slice(Math.max(0, step.index - AFTER_INSERTION), step.index + 1);
  if (near.some(({ inserted }) => inserted)) token.dataset.bits = step.surprisal;
  const remarks = [
    step.only_end && ", only the end allowed",
    step.forced && ", forced",
    step.jumped && ", taken by jump-forward",
    step.draft && `, draft ${step.draft}`,
    step.inserted && ", inserted by a callback",
    step.redrawn && ", drawn again after a struck token",
    step.approximate && ", an approximate choice",
    token.dataset.bits && `, surprisal ${step.surprisal} bits`,
  ]
    .filter(Boolean)
    .join("");
  token.title = `Step ${step.index}: ${step.token.description}\n${step.figures.pruned.value} pruned${remarks}`;
  token.role = "option";
  token.ariaLabel = token.title;
  markSelected(token, false);
  token.dataset.step = String(step.index);
  token.classList.toggle("dp-inserted", step.inserted);
  token.classList.toggle("dp-redrawn", step.redrawn);
  token.classList.toggle("dp-only-end", step.only_end);
  token.classList.toggle("dp-forced", step.forced);
  token.classList.toggle("dp-jumped", step.jumped);
  if (step.draft) token.dataset.draft = step.draft;
  token.classList.toggle("dp-approximate", step.approximate);
  if (step.unsure_mass && !step.only_end)
    token.style.setProperty("--dp-unsure-mass", step.unsure_mass.toFixed(3));
  token.style.setProperty("--dp-shade", step.only_end ? "0" : step.pruned_mass.toFixed(3));
  return token;
}

/**
 * Scroll the ribbon to a token. `scrollIntoView` would move the whole page as well.
 * @param {HTMLElement} element @param {HTMLElement} token
 */
function reveal(element, token) {
  const margin = 4;
  const offset =
    token.getBoundingClientRect().top - element.getBoundingClientRect().top + element.scrollTop;
  const top = offset - margin;
  const bottom = offset + token.offsetHeight + margin - element.clientHeight;
  element.scrollTop = Math.max(bottom, Math.min(element.scrollTop, top));
}
