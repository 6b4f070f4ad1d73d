// The link, saving and opening a run, its steps as CSV, and its constraint as code.

import { el, part, tabs } from "../elements.js";
import { isStale, stepCount } from "../store.js";

export function share(element, { store, driver }) {
  const button = (name) => element.querySelector(`[name="${name}"]`);
  const [menu, dialog, picker, output] = ["details", "dialog", "input", "dialog pre"].map((tag) =>
    element.querySelector(tag),
  );
  const failed = ({ problem }) =>
    problem && (store.set({ offer: { text: problem.message, failed: true } }), true);

  async function download(name, type) {
    const file = await driver.askNow(name);
    if (failed(file)) return;
    const href = URL.createObjectURL(new Blob([file.text], { type }));
    el("a", { href, download: file.name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  }

  async function copy() {
    try {
      await navigator.clipboard.writeText(output.textContent);
      part(element, "copied").textContent = "Copied.";
    } catch {
      getSelection().selectAllChildren(output);
      part(element, "copied").textContent = "It is selected: press Ctrl+C to copy it.";
    }
  }

  function present(title, text, notes, withTargets) {
    dialog.querySelector("h2").textContent = dialog.ariaLabel = title;
    dialog.querySelector(".dp-tabs").hidden = !withTargets;
    dialog.dataset.shows = withTargets ? "code" : "link";
    output.textContent = text;
    part(element, "notes").replaceChildren(
      ...notes.map((note) => el("p", { className: "dp-warning" }, `⚠ ${note}`)),
    );
    part(element, "copied").textContent = "";
    if (!dialog.open) dialog.showModal();
  }

  let showTarget = null;
  let latest = null;
  async function showCode(target) {
    latest = target;
    const answer = await driver.askNow("code", { target });
    if (latest !== target || failed(answer)) return;
    showTarget ??= tabs(dialog.querySelector(".dp-tabs"), answer.targets, showCode);
    showTarget(answer.target);
    const stale = isStale(store.state)
      ? ["This is the run on show. Your last edit has not run yet."]
      : [];
    present("The constraint as code", answer.code, [...stale, ...answer.warnings], true);
  }

  const actions = {
    save: () => download("save", "application/json"),
    html: () => download("html", "text/html"),
    csv: () => download("csv", "text/csv"),
    code: () => showCode(latest),
    open: () => picker.click(),
    async link() {
      const answer = await driver.askNow("link");
      if (failed(answer)) return;
      present(
        "A link to this run",
        `${location.origin}${location.pathname}#${answer.link}`,
        answer.notes,
        false,
      );
      copy();
    },
    copy,
    close: () => dialog.close(),
  };
  for (const [name, action] of Object.entries(actions)) {
    button(name)?.addEventListener("click", () => {
      if (menu.open) menu.querySelector("summary").focus();
      menu.open = false;
      action();
    });
  }
  picker.addEventListener("change", async () => {
    if (picker.files[0]) await driver.openFile(picker.files[0]);
    picker.value = "";
  });
  menu.addEventListener("keydown", ({ key }) => {
    if (key !== "Escape") return;
    menu.open = false;
    menu.querySelector("summary").focus();
  });
  element
    .closest(".dp")
    .addEventListener("pointerdown", ({ target }) => (menu.open &&= menu.contains(target)));

  store.watch(
    (state) => [stepCount(state) > 0, Boolean(state.run)],
    (stepped, started) => {
      for (const name of ["save", "html", "csv"]) button(name).disabled = !stepped;
      button("code").disabled = !started;
    },
  );
}
