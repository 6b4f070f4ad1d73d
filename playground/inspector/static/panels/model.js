// The choice of model, and how far its loading has come.

import { el, find, part } from "../elements.js";

const ANOTHER = "";
/** @param {string} name */
const shortName = (name) => name.split("/").filter(Boolean).at(-1) ?? name;

/** @type {Panel} */
export function model(element, context) {
  const { store } = context;
  if (store.state.host === "page") modelMenu(element, context);
  const progress = find(element, "progress");

  store.watch(
    ({ model, setup, problem }) => [model, setup?.model, problem?.place === "model"],
    (status, chosen, failed) => {
      const known = status && (!chosen || status.name === chosen) ? status : null;
      const share = known?.share ?? null;
      let text = failed ? "not loaded" : "";
      const inMenu = store.state.host === "page" && !store.state.recorded;
      if (known?.ready)
        text = inMenu ? known.message : `${shortName(known.name)} · ${known.message}`;
      else if (known)
        text = known.message + (share === null ? "…" : ` · ${Math.floor(share * 100)}%`);
      part(element, "status").textContent = text;
      progress.hidden = !known || known.ready;
      if (share === null) progress.removeAttribute("value");
      else progress.value = share;
    },
  );
}

/** @type {Panel} */
function modelMenu(element, { store, driver }) {
  const { models, any_model: anyModel } = store.state.choices;
  const menu = find(element, "select");
  const form = find(element, "form");
  const input = find(element, "input");
  /** @param {string} chosen */
  const show = (chosen) => {
    const names = [...new Set([...models, chosen])];
    menu.replaceChildren(
      ...names.map((name) => el("option", { value: name, title: name }, shortName(name))),
    );
    if (anyModel) menu.append(el("option", { value: ANOTHER }, "Another model…"));
    menu.value = chosen;
    form.hidden = true;
  };

  menu.addEventListener("change", () => {
    form.hidden = menu.value !== ANOTHER;
    if (form.hidden) driver.chooseModel(menu.value);
    else input.focus();
  });
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    if (input.value.trim()) driver.chooseModel(input.value.trim());
    show(store.state.setup.model);
  });
  input.addEventListener("keydown", ({ key }) => key === "Escape" && show(store.state.setup.model));
  store.watch(
    ({ setup }) => [setup.model],
    (chosen) => show(chosen),
  );
}
