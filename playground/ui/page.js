// Gradio runs this as the body of a function, with `element` and `server` in scope.
const address = (name) => new URL(`playground/${name}`, document.baseURI).href;
const tab = crypto.getRandomValues(new Uint32Array(4)).join("-");

addEventListener("pagehide", (event) => {
  if (!event.persisted) navigator.sendBeacon(address(`close/${tab}`));
});

import(address("playground.js")).then(({ mount }) =>
  mount(element.querySelector(".dp"), {
    send: (request) => server.answer({ tab, request }),
    plotlyAddress: async () => address("plotly.min.js"),
    keysFrom: document,
    // Once it is read, a reload must bring back the edits and not the link.
    takeLink() {
      const link = location.hash.slice(1);
      if (link) history.replaceState(null, "", location.pathname + location.search);
      return link;
    },
  }),
);
