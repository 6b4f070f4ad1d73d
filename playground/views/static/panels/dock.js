// The views of the whole run: each `data-tab` element inside, and then each of TABS.

import { el, part, tabs } from "../elements.js";
import { branches } from "./branches.js";

// Each is called as tab(element, { store, driver, host, signal }) on an element of its own.
// `store.state.tab` is the name of the one on show, and setting it shows another.
const TABS = { Branches: branches };

export function dock(element, context) {
  const { store } = context;
  for (const [name, tab] of Object.entries(TABS)) {
    const page = el("div", { className: "dp-page", role: "tabpanel", ariaLabel: name, hidden: true });
    page.dataset.tab = name;
    element.append(page);
    tab(page, context);
  }
  const pages = [...element.querySelectorAll("[data-tab]")];
  const labels = Object.fromEntries(pages.map(({ dataset }) => [dataset.tab, dataset.tab]));
  const showTab = tabs(element.querySelector(".dp-tabs"), labels, (tab) => store.set({ tab }));

  store.watch(
    ({ tab }) => [tab],
    (name) => {
      showTab(name);
      pages.forEach((page) => (page.hidden = page.dataset.tab !== name));
    },
  );
  store.watch(
    ({ run }) => [run?.totals ?? ""],
    (totals) => (part(element, "totals").textContent = totals),
  );
}
