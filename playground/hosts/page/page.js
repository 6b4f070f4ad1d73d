// Gradio runs this as the body of a function, with `element` in scope.
const address = (name) => new URL(`playground/${name}`, location.origin + location.pathname).href;
const newTab = () => ({ id: crypto.getRandomValues(new Uint32Array(4)).join("-"), known: false });
const closeTab = () => navigator.sendBeacon(address(`close/${tab.id}`));
let tab = newTab();

addEventListener("pagehide", (event) => event.persisted || closeTab());

/** The answer's text. A refusal rejects with the server's message and its `status`. */
async function fetched(name, body) {
  const response = await fetch(address(name), body === undefined ? {} : { method: "POST", body });
  if (response.ok) return response.text();
  const { error } = await response.json();
  throw Object.assign(new Error(error.message), { status: response.status });
}

import(address("playground.js")).then(({ mount }) =>
  mount(element.querySelector(".dp"), {
    async send(request) {
      const asking = tab;
      const reply = await fetched(`answer/${asking.id}${asking.known ? "?known" : ""}`, request);
      asking.known = true;
      return reply;
    },
    plotlyAddress: async () => address("plotly.min.js"),
    keysFrom: document,
    // Once it is read, a reload must bring back the edits and not the link.
    takeLink() {
      const link = location.hash.slice(1);
      if (link) history.replaceState(null, "", location.pathname + location.search);
      return link;
    },
    server: {
      others: async () => Number(await fetched(`others/${tab.id}`)),
      linkedRun: (key) => fetched(`runs/${encodeURIComponent(key)}`),
      readRequest: async (text) => JSON.parse(await fetched("pasted", text)).answer,
      startOver() {
        closeTab();
        tab = newTab();
      },
    },
  }),
);
