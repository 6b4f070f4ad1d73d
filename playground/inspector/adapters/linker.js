// For a host with no server: the renderer's modules come as strings, and are linked here.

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

/** Put the renderer in `parent`. `hostOf(root)` gives what `mount` wants of a host. */
async function install(parent, { markup, stylesheet, modules }, hostOf) {
  const { mount } = await import(link(modules, "playground.js"));
  parent.innerHTML = markup;
  parent.prepend(Object.assign(document.createElement("style"), { textContent: stylesheet }));
  const root = parent.querySelector(".dp");
  return mount(root, hostOf(root));
}
