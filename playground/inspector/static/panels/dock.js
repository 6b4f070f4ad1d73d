// The views of the whole run: each `data-tab` element inside, and then each of TABS.

import { el, part, tabs } from "../elements.js";
import { automaton } from "./automaton.js";
import { branches } from "./branches.js";
import { distortion } from "./distortion.js";
import { engines } from "./engines.js";
import { findings } from "./findings.js";

// Each is called as tab(element, { store, driver, host, signal, showCount }) on an element of its
// own. `store.state.tab` is the name of the one on show, and setting it shows another.
const TABS = {
  Findings: findings,
  Branches: branches,
  Engines: engines,
  Automaton: automaton,
  Distortion: distortion,
};
const ALWAYS_RECORDED = ["timeline", "findings"];

export function dock(element, context) {
  const { store } = context;
  const list = element.querySelector(".dp-tabs");
  for (const name of Object.keys(TABS)) {
    const page = el("div", {
      className: "dp-page",
      role: "tabpanel",
      ariaLabel: name,
      hidden: true,
    });
    page.dataset.tab = name;
    element.append(page);
  }
  const pages = [...element.querySelectorAll("[data-tab]")];
  const labels = Object.fromEntries(pages.map(({ dataset }) => [dataset.tab, dataset.tab]));
  const showTab = tabs(list, labels, (tab) => store.set({ tab }));

  store.watch(
    ({ tab }) => [tab],
    (name) => {
      showTab(name);
      pages.forEach((page) => (page.hidden = page.dataset.tab !== name));
    },
  );
  store.watch(
    ({ recorded, measured }) => [Boolean(recorded), measured.join()],
    (recorded) => {
      const held = [...ALWAYS_RECORDED, ...store.state.measured];
      const isOffered = (name) => !recorded || held.includes(name.toLowerCase());
      for (const button of list.children) button.hidden = !isOffered(button.value);
      if (!isOffered(store.state.tab)) store.set({ tab: "Timeline" });
    },
  );
  store.watch(
    ({ run }) => [run?.totals ?? ""],
    (totals) => (part(element, "totals").textContent = totals),
  );
  for (const [name, tab] of Object.entries(TABS)) {
    const button = list.querySelector(`[value="${name}"]`);
    const showCount = (count) => (button.textContent = count ? `${name} (${count})` : name);
    tab(element.querySelector(`[data-tab="${name}"]`), { ...context, showCount });
  }
}
