// The menu of examples, and the story of the one that is loaded.

import { el, find, part, withCode } from "../elements.js";
import { setupKey, typedSetup } from "../setup.js";

/** @param {State} state */
const isEdited = ({ example, setup }) =>
  !example || setupKey(setup) !== setupKey(typedSetup(example.setup));

/** @type {Panel} */
export function examples(element, { store, driver }) {
  const menu = find(element, "select");
  // An edited example stands as its own entry, so that choosing the original restores it.
  const edited = el("option", { value: "", hidden: true });
  /** @param {py.MenuExample} example */
  const entry = ({ name, title }) => el("option", { value: name }, `Example: ${title}`);
  menu.append(edited, ...store.state.choices.examples.map(entry));
  menu.addEventListener("change", () => driver.loadExample(menu.value));

  store.watch(
    (state) => [state.example, isEdited(state)],
    (example, changed) => {
      edited.textContent = example ? `Edited: ${example.title}` : "Choose an example";
      menu.value = example && !changed ? example.name : "";
    },
  );
}

/** @type {Panel} */
export function story(element, { store }) {
  store.watch(
    ({ example, setup }) => [example, setup.model, setup.kind],
    (example, model, kind) => {
      element.hidden = kind !== example?.setup.constraint.kind;
      if (!example) return;
      part(element, "story").replaceChildren(...withCode(example.story));
      part(element, "caveat").textContent =
        model === example.told_for
          ? ""
          : `That is what ${example.told_for} does. Yours may differ.`;
    },
  );
}
