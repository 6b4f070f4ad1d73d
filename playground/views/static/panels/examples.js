// The menu of examples, and the story of the one that is loaded.

import { el, part } from "../elements.js";
import { setupKey, typedSetup } from "../setup.js";

const isEdited = ({ example, setup }) => setupKey(setup) !== setupKey(typedSetup(example.setup));

export function examples(element, { store, driver }) {
  const menu = element.querySelector("select");
  // An edited example stands as its own entry, so that choosing the original restores it.
  const edited = el("option", { value: "", hidden: true });
  const entry = ({ name, title }) => el("option", { value: name }, `Example: ${title}`);
  menu.append(edited, ...store.state.choices.examples.map(entry));
  menu.addEventListener("change", () => driver.loadExample(menu.value));

  store.watch(
    (state) => [state.example, isEdited(state)],
    (example, changed) => {
      edited.textContent = `Edited: ${example.title}`;
      menu.value = changed ? "" : example.name;
    },
  );
}

export function story(element, { store }) {
  store.watch(
    ({ example, setup }) => [example, setup.model, setup.kind],
    (example, model, kind) => {
      const pieces = example.story.split("`").map((text, i) => (i % 2 ? el("code", {}, text) : text));
      element.hidden = kind !== example.setup.constraint.kind;
      part(element, "story").replaceChildren(...pieces);
      part(element, "caveat").textContent =
        model === example.told_for ? "" : `That is what ${example.told_for} does. Yours may differ.`;
    },
  );
}
