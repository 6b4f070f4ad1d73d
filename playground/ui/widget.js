// anywidget loads one module from a string. This one links the renderer's modules, which come
// as strings too, and carries its requests over the widget's channel.

const addressOf = (source) => URL.createObjectURL(new Blob([source], { type: "text/javascript" }));

function link(sources, path, addresses = new Map()) {
  if (!addresses.has(path)) {
    const source = sources[path].replace(/ from "(\.[^"]+)";/g, (_, relative) => {
      const target = new URL(relative, `file:///${path}`).pathname.slice(1);
      return ` from "${link(sources, target, addresses)}";`;
    });
    addresses.set(path, addressOf(source));
  }
  return addresses.get(path);
}

async function render({ model, el }) {
  const { mount } = await import(link(model.get("_modules"), "playground.js"));
  const waiting = new Map();
  const ask = (message) =>
    new Promise((resolve) => {
      const id = crypto.getRandomValues(new Uint32Array(2)).join("-");
      waiting.set(id, resolve);
      model.send({ id, ...message });
    });

  // Every view of the widget hears every reply. One that changed the run for another is news.
  const listen = ({ id, text, changed }) => {
    if (waiting.has(id)) waiting.get(id)(text);
    else if (changed) view.refresh();
    waiting.delete(id);
  };
  model.on("msg:custom", listen);

  el.innerHTML = model.get("_markup");
  const root = el.querySelector(".dp");
  const view = mount(root, {
    send: (request) => ask({ request }),
    plotlyAddress: async () => addressOf(await ask({ plotly: true })),
    keysFrom: root,
  });
  return () => {
    model.off("msg:custom", listen);
    view.unmount();
  };
}

export default { render };
