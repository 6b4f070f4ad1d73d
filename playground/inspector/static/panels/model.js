// The choice of model, and how far its loading has come.

import { el, part } from "../elements.js";

const ANOTHER = "";
const shortName = (name) => name.split("/").filter(Boolean).at(-1) ?? name;

export function model(element, { store, driver }) {
  if (store.state.host === "page") offerModels(element, store, driver);
  const progress = element.querySelector("progress");

  store.watch(
    ({ model, setup, problem }) => [model, setup?.model, problem?.place === "model"],
    (status, chosen, failed) => {
      const known = status && (!chosen || status.name === chosen) ? status : null;
      const share = known?.share ?? null;
      let text = failed ? "not loaded" : "";
      const inMenu = store.state.host === "page" && !store.state.recorded;
      if (known?.ready) text = inMenu ? known.message : `${shortName(known.name)} · ${known.message}`;
      else if (known)
        text = known.message + (share === null ? "…" : ` · ${Math.floor(share * 100)}%`);
      part(element, "status").textContent = text;
      progress.hidden = !known || known.ready;
      if (share === null) progress.removeAttribute("value");
      else progress.value = share;
    },
  );
}

function offerModels(element, store, driver) {
  const { models, any_model: anyModel } = store.state.choices;
  const [menu, form, input] = ["select", "form", "input"].map((tag) => element.querySelector(tag));
  const show = (chosen) => {
    const entry = (name) => el("option", { value: name, title: name }, shortName(name));
    menu.replaceChildren(...[...new Set([...models, chosen])].map(entry));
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
  store.watch(({ setup }) => [setup.model], show);
}
