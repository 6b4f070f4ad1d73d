// The run's tokens, each shaded by the mass that was pruned at its step.

import { chip, el } from "../elements.js";

const BLOCK = 80; // Tokens stand in blocks, and one that is scrolled out of view is not laid out.
const AFTER_INSERTION = 4; // So many tokens show whether the model recovered from one.

export function ribbon(element, { store, driver }) {
  let shownRun = null;
  let selected = null;
  let tokens = [];

  element.addEventListener("click", ({ target }) => {
    const token = target.closest("[data-step]");
    if (token) driver.select(Number(token.dataset.step));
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
      for (const step of run?.steps.slice(tokens.length) ?? []) {
        if (step.index % BLOCK === 0) element.append(el("div", { role: "presentation" }));
        tokens.push(element.lastChild.appendChild(tokenOf(step, run.steps)));
      }
      element.dataset.steps = tokens.length;

      if (selected) Object.assign(selected, { ariaSelected: false, tabIndex: -1 });
      selected?.parentNode.classList.remove("dp-current");
      selected = tokens[cursor];
      selected?.parentNode.classList.add("dp-current");
      if (!selected) return;
      Object.assign(selected, { ariaSelected: true, tabIndex: 0 });
      if (focused) selected.focus({ preventScroll: true });
      requestAnimationFrame(() => selected && reveal(element, selected));
    },
  );
}

function tokenOf(step, steps) {
  const token = chip(step.token);
  const near = steps.slice(Math.max(0, step.index - AFTER_INSERTION), step.index + 1);
  if (near.some(({ inserted }) => inserted)) token.dataset.bits = step.surprisal;
  const aside = [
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
  token.title = `Step ${step.index}: ${step.token.description}\n${step.figures.pruned.value} pruned${aside}`;
  Object.assign(token, {
    role: "option",
    ariaLabel: token.title,
    ariaSelected: false,
    tabIndex: -1,
  });
  token.dataset.step = step.index;
  token.classList.toggle("dp-inserted", step.inserted);
  token.classList.toggle("dp-redrawn", step.redrawn);
  token.classList.toggle("dp-only-end", step.only_end);
  token.classList.toggle("dp-forced", step.forced);
  token.classList.toggle("dp-jumped", step.jumped);
  if (step.draft) token.dataset.draft = step.draft;
  token.classList.toggle("dp-approximate", step.approximate);
  if (step.unsure_mass && !step.only_end)
    token.style.setProperty("--dp-unsure-mass", step.unsure_mass.toFixed(3));
  token.style.setProperty("--dp-shade", step.only_end ? 0 : step.pruned_mass.toFixed(3));
  return token;
}

// scrollIntoView would move the whole page as well.
function reveal(element, token) {
  const margin = 4;
  const offset =
    token.getBoundingClientRect().top - element.getBoundingClientRect().top + element.scrollTop;
  const top = offset - margin;
  const bottom = offset + token.offsetHeight + margin - element.clientHeight;
  element.scrollTop = Math.max(bottom, Math.min(element.scrollTop, top));
}
