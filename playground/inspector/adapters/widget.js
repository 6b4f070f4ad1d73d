// The notebook's host, which carries the renderer's requests over the widget's channel.

function render({ model, el }) {
  const waiting = new Map();
  const ask = (message) =>
    new Promise((resolve) => {
      const id = crypto.getRandomValues(new Uint32Array(2)).join("-");
      waiting.set(id, resolve);
      model.send({ id, ...message });
    });

  el.textContent = "The playground appears once its kernel is running and free.";
  const mounted = ask({ asset: "renderer" }).then((renderer) =>
    install(el, JSON.parse(renderer), (root) => ({
      kind: "notebook",
      send: (request) => ask({ request }),
      plotlyAddress: async () => addressOf(await ask({ asset: "plotly" })),
      keysFrom: root,
    })),
  );

  // Every view of the widget hears every message, and takes each in before the next.
  const hear = ({ id, text, changed, news }) => {
    if (waiting.has(id)) waiting.get(id)(text);
    else if (changed || news) mounted.then((view) => view.refresh(news));
    waiting.delete(id);
  };
  const listen = (message) => setTimeout(hear, 0, message);
  model.on("msg:custom", listen);
  return () => {
    model.off("msg:custom", listen);
    mounted.then((view) => view.unmount());
  };
}

export default { render };
