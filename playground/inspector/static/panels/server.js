// What a run on a server has cost, and what that server cannot tell.

import { quiet } from "../elements.js";

export function server(element, { store }) {
  store.watch(
    ({ run }) => [run?.server],
    (view) => {
      element.hidden = !view;
      element.replaceChildren(...(view ? [view.summary, ...view.notes].map((text) => quiet(text)) : []));
    },
  );
}
