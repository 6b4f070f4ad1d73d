// The run's tokens, each shaded by the mass that was pruned at its step.

import { chip } from "../elements.js";

export function ribbon(element, { store, driver }) {
  let shownRun = null;
  let selected = null;

  element.addEventListener("click", ({ target }) => {
    const token = target.closest("[data-step]");
    if (token) driver.select(Number(token.dataset.step));
  });

  store.watch(
    ({ run, cursor }) => [run, cursor],
    (run, cursor) => {
      const focused = element.contains(document.activeElement);
      if (run?.id !== shownRun) element.replaceChildren();
      shownRun = run?.id;
      element.append(...(run?.steps.slice(element.children.length).map(tokenOf) ?? []));

      if (selected) Object.assign(selected, { ariaSelected: false, tabIndex: -1 });
      selected = element.children[cursor];
      if (!selected) return;
      Object.assign(selected, { ariaSelected: true, tabIndex: 0 });
      if (focused) selected.focus({ preventScroll: true });
      requestAnimationFrame(() => selected && reveal(element, selected));
    },
  );
}

function tokenOf(step) {
  const token = chip(step.token);
  const aside = step.only_end ? ", only the end allowed" : step.forced ? ", forced" : "";
  token.title = `Step ${step.index}: ${step.token.description}\n${step.figures.pruned.value} pruned${aside}`;
  Object.assign(token, { role: "option", ariaLabel: token.title, ariaSelected: false, tabIndex: -1 });
  token.dataset.step = step.index;
  token.classList.toggle("dp-only-end", step.only_end);
  token.classList.toggle("dp-forced", step.forced);
  token.style.setProperty("--dp-shade", step.only_end ? 0 : step.pruned_mass.toFixed(3));
  return token;
}

// scrollIntoView would move the whole page as well.
function reveal(element, token) {
  const margin = 4;
  const top = token.offsetTop - margin;
  const bottom = token.offsetTop + token.offsetHeight + margin - element.clientHeight;
  element.scrollTop = Math.max(bottom, Math.min(element.scrollTop, top));
}
