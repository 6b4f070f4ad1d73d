// The step's three figures.

import { el } from "../elements.js";
import { currentStep } from "../store.js";

export function figures(element, { store }) {
  for (const card of element.querySelectorAll("[data-figure]")) {
    const value = el("strong", { className: "dp-value" });
    const caption = el("span", { className: "dp-quiet" });
    const detail = el("p", { className: "dp-quiet dp-fine" });
    card.append(el("p", { className: "dp-reading" }, value, caption), detail);
    store.watch(
      (state) => [currentStep(state)],
      (step) => {
        const figure = step?.figures[card.dataset.figure];
        card.classList.toggle("dp-uncounted", Boolean(step?.only_end));
        card.classList.toggle("dp-blank", !step);
        value.textContent = figure?.value ?? "—";
        caption.textContent = figure?.caption ?? "";
        detail.textContent = figure?.detail ?? "\u00a0";
      },
    );
  }
}
