// The views of the whole run. Each `data-tab` element inside becomes a tab.

import { part, tabs } from "../elements.js";

export function dock(element, { store }) {
  const pages = [...element.querySelectorAll("[data-tab]")];
  const labels = Object.fromEntries(pages.map(({ dataset }) => [dataset.tab, dataset.tab]));
  const showTab = tabs(element.querySelector(".dp-tabs"), labels, pick);

  function pick(name) {
    showTab(name);
    pages.forEach((page) => (page.hidden = page.dataset.tab !== name));
  }

  pick(pages[0].dataset.tab);
  store.watch(
    ({ run }) => [run?.totals ?? ""],
    (totals) => (part(element, "totals").textContent = totals),
  );
}
