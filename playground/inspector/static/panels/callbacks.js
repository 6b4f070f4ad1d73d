// Callbacks as data: a path, a kind and a text each. None of them is code.

import { counted, el, part, quiet, smallButton } from "../elements.js";
import { askAboutFile, pickFiles } from "../uploads.js";

const KINDS = {
  constant: { label: "Constant", help: "One JSON value.", sample: '"unknown"' },
  template: {
    label: "Template",
    help: "A string, with earlier fields in braces.",
    sample: "{title}, by {parent.name}",
  },
  lookup: {
    label: "Lookup",
    help: "A table. The column named as the value is the answer. Those named as earlier fields are matched, and the rest ignored. With no row, the model writes the value.",
    sample: "parent.name,title,isbn\nJane Austen,Emma,978-0-14-143958-7",
  },
  function: { label: "Function", help: "Registered by whoever started this server." },
};

export function callbacks(element, { store, driver }) {
  const list = part(element, "list");
  const { functions } = store.state.choices;
  const typed = () => store.state.setup.callbacks ?? [];
  const change = (index, patch) =>
    driver.edit({ callbacks: typed().with(index, { ...typed()[index], ...patch }) });

  element.querySelector('[name="add"]').addEventListener("click", () => {
    driver.edit({ callbacks: [...typed(), { path: "$.", kind: "constant", text: "" }] });
    list.lastChild.querySelector("input").focus();
  });

  function row(index) {
    const name = `Callback ${index + 1}`;
    const option = (value, label = value) => el("option", { value }, label);
    const path = el("input", { ariaLabel: `${name}: path`, spellcheck: false });
    const text = el("textarea", { ariaLabel: `${name}: text`, spellcheck: false, wrap: "off" });
    const named = el("select", { ariaLabel: `${name}: function` }, ...functions.map((f) => option(f)));
    const kind = el("select", { ariaLabel: `${name}: kind` });
    kind.append(...Object.entries(KINDS).map(([value, { label }]) => option(value, label)));
    kind.lastChild.disabled = !functions.length;
    path.oninput = () => change(index, { path: path.value });
    text.oninput = () => change(index, { text: text.value });
    named.onchange = () => change(index, { text: named.value });
    kind.onchange = () =>
      change(index, { kind: kind.value, text: kind.value === "function" ? named.value : text.value });
    const remove = smallButton("Remove", () => {
      driver.edit({ callbacks: typed().toSpliced(index, 1) });
      element.querySelector('[name="add"]').focus();
    });
    const help = quiet();
    const upload = smallButton("Open a table…", null);
    const picker = el("input", { type: "file", hidden: true, ariaLabel: `${name}: file` });
    pickFiles(upload, picker, async (file) => {
      const { text: table, problem } = await askAboutFile(driver.askNow, "read_text", file);
      if (problem) {
        const message = `${file.name}: ${problem.message}`;
        return store.set({ problem: { ...problem, message, place: "callbacks" } });
      }
      if (text.value) driver.setAside();
      change(index, { text: table });
    });
    const item = el("li", {}, el("div", {}, path, kind, remove), text, named, help, upload, picker);
    item.show = (callback) => {
      const isFunction = callback.kind === "function";
      if (path.value !== callback.path) path.value = callback.path;
      if (!isFunction && text.value !== callback.text) text.value = callback.text;
      if (isFunction) named.value = callback.text;
      kind.value = callback.kind;
      named.hidden = !isFunction;
      upload.hidden = callback.kind !== "lookup";
      text.hidden = isFunction;
      text.placeholder = KINDS[callback.kind]?.sample ?? "";
      text.rows = Math.min(6, (text.value || text.placeholder).split("\n").length);
      help.textContent = KINDS[callback.kind]?.help ?? "";
    };
    return item;
  }

  store.watch(
    ({ setup }) => [setup.kind, setup.callbacks],
    (kind) => {
      const all = typed();
      element.hidden = kind !== "json_schema";
      element.open ||= all.length > list.children.length;
      while (list.children.length > all.length) list.lastChild.remove();
      while (list.children.length < all.length) list.append(row(list.children.length));
      all.forEach((callback, index) => list.children[index].show(callback));
      element.querySelector("summary span").textContent = all.length
        ? counted(all.length, "path")
        : "supply a value at a path";
    },
  );

  store.watch(
    ({ problem }) => [problem?.place === "callbacks" && problem],
    (problem) => (element.open ||= Boolean(problem)),
  );
}
