// The notebook's host, which carries the renderer's requests over the widget's channel.

/** @param {{ model: WidgetModel, el: HTMLElement }} view */
function render({ model, el }) {
  /** @type {Map<string, (text: string) => void>} */
  const waiting = new Map();
  /** @param {{ request: string } | { asset: string }} message @returns {Promise<string>} */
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

  // Every view of the widget hears every message, also the replies to another view's requests.
  /** @param {WidgetMessage} message */
  const hear = ({ id, text, changed, news }) => {
    if (waiting.has(id)) waiting.get(id)?.(text);
    else if (changed || news) mounted.then((view) => view.refresh(news));
    waiting.delete(id);
  };
  // Each message gets a task of its own, so that it is fully applied before the next is read.
  /** @param {WidgetMessage} message */
  const listen = (message) => setTimeout(hear, 0, message);
  model.on("msg:custom", listen);
  return () => {
    model.off("msg:custom", listen);
    mounted.then((view) => view.unmount());
  };
}

export default { render };
