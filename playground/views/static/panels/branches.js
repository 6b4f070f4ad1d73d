// The runs that this one has branched from and into.

import { el } from "../elements.js";
import { stepCount } from "../store.js";

export function branches(element, { store }) {
  store.watch(
    (state) => [stepCount(state)],
    (count) => element.replaceChildren(el("p", {}, `One branch, of ${count} tokens.`)),
  );
}
