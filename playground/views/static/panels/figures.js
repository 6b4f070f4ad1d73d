// The step in a sentence, and its three figures.

import { chip, el } from "../elements.js";
import { currentStep } from "../store.js";

export function summary(element, { store }) {
  store.watch(
    (state) => [currentStep(state)],
    (step) => {
      element.classList.toggle("dp-overruled", Boolean(step?.summary.overruled));
      const { headline, sentence } = step?.summary ?? {
        headline: "No step yet.",
        sentence: ["Step writes one token, and Play goes on to the end."],
      };
      const pieces = sentence.map((piece) => (typeof piece === "string" ? piece : chip(piece)));
      element.replaceChildren(el("strong", {}, headline), " ", ...pieces);
    },
  );
}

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
