// The documents of the prompt: pasted or uploaded, the top few picked, and constraints from them.

import { keepAnswered } from "../answers.js";
import { messagesOf } from "../conversation.js";
import { counted, el, part, quiet } from "../elements.js";
import { typedSetup } from "../setup.js";
import { askAboutFile, pickFiles } from "../uploads.js";

const MOST_LISTED = 12; // Beside those that are picked.
const PICKED_AT_FIRST = 3;
const WAIT_MS = 200;

/** Whether the constraint quotes a text that is not among the documents `given` to the model. */
function quotesOthers({ kind, drafts }, given) {
  try {
    const texts = new Set(given.map((document) => document?.text));
    const quoted = kind === "quotes" && given.length ? JSON.parse(drafts.quotes.text) : [];
    return quoted.some((document) => !texts.has(document.text ?? document));
  } catch {
    return false; // It is being typed.
  }
}

export function documents(element, context) {
  const { store, driver } = context;
  const named = (name) => element.querySelector(`[name="${name}"]`);
  const [list, pasted, files, top] = [part(element, "list"), ...["pasted", "files", "top"].map(named)];
  const typed = () => store.state.setup.documents ?? [];
  const rows = new Map();
  let picks = [];
  let listed = MOST_LISTED;

  const tell = (lines, failed) =>
    part(element, "notes").replaceChildren(
      ...lines.map((line) => (failed ? el("p", { className: "dp-problem" }, line) : quiet(line))),
    );
  const wording = ({ message, hint }) => [message, hint].filter(Boolean).join(" ");

  /** Returns whether the text or the file was read. */
  function add(answer, name) {
    if (answer.problem) {
      tell([`✕ ${name ? `${name}: ` : ""}${wording(answer.problem)}`], true);
      return false;
    }
    const all = [...typed(), ...answer.documents];
    const crowded = typed().length <= PICKED_AT_FIRST && all.length > PICKED_AT_FIRST;
    const count = store.state.setup.top_documents ?? (crowded ? PICKED_AT_FIRST : null);
    driver.edit({ documents: all, top_documents: count });
    tell(answer.notes);
    return true;
  }

  named("add").onclick = async () => {
    if (!pasted.value.trim()) return pasted.focus();
    if (add(await driver.askNow("read_documents", { text: pasted.value }))) pasted.value = "";
  };
  pickFiles(named("upload"), files, async (...picked) => {
    for (const file of picked) {
      if (!add(await askAboutFile(driver.askNow, "read_documents", file), file.name)) break;
    }
  });
  top.oninput = () => driver.edit({ top_documents: top.value === "" ? null : Number(top.value) });
  named("clear").onclick = () => {
    driver.setAside();
    driver.edit({ documents: [], top_documents: null });
    tell([]);
    pasted.focus();
  };
  named("more").onclick = () => {
    listed *= 10;
    draw();
  };
  for (const button of part(element, "offers").querySelectorAll("button")) {
    button.onclick = async () => {
      const constraint = await driver.askNow("offered", { name: button.value });
      if (constraint.problem) return tell([`✕ ${wording(constraint.problem)}`], true);
      if (constraint.kind === "regex") driver.setAside(); // It takes the place of a typed one.
      driver.edit(typedSetup({ constraint }, store.state.setup.drafts));
    };
  }

  function row(index) {
    const name = `Document ${index + 1}`;
    const change = (patch) =>
      driver.edit({ documents: typed().with(index, { ...typed()[index], ...patch }) });
    const [label, mark] = [el("span"), el("span", { className: "dp-quiet" })];
    const title = el("input", { ariaLabel: `${name}: title` });
    const text = el("textarea", { ariaLabel: `${name}: text`, rows: 4 });
    const remove = el("button", { className: "dp-bare", ariaLabel: `Remove ${name}` }, "×");
    title.oninput = () => change({ title: title.value });
    text.oninput = () => change({ text: text.value });
    remove.onclick = () => {
      picks = [];
      driver.edit({ documents: typed().toSpliced(index, 1) });
      pasted.focus();
    };
    const details = el("details", {}, el("summary", {}, label, mark), title, text);
    const item = el("li", {}, details, remove);
    item.show = (given, rank) => {
      label.textContent = given.title || name;
      if (title.value !== given.title) title.value = given.title ?? "";
      if (text.value !== given.text) text.value = given.text ?? "";
      const score = picks[rank]?.score;
      item.dataset.picked = rank >= 0;
      mark.textContent = score == null ? "" : `✓ pick ${rank + 1} · BM25 ${score.toFixed(2)}`;
    };
    return item;
  }

  function draw() {
    const all = typed();
    const sendsAll = store.state.setup.top_documents == null;
    if (sendsAll) picks = all.map((_, index) => ({ index }));
    const ranks = new Map(picks.map((pick, rank) => [pick.index, rank]));
    const isRanked = (index) => picks[ranks.get(index)]?.score != null;
    const shown = [...all.keys()].filter((index) => index < listed || isRanked(index));
    const items = shown.map((index) => rows.get(index) ?? rows.set(index, row(index)).get(index));
    shown.forEach((index, i) => items[i].show(all[index], ranks.get(index) ?? -1));
    // A row that is moved loses the caret, so only those that differ are touched.
    [...list.children].filter((item) => !items.includes(item)).forEach((item) => item.remove());
    items.forEach((item, i) => list.children[i] === item || list.insertBefore(item, list.children[i]));
    named("more").hidden = shown.length === all.length;
    named("more").textContent = `Show more of the ${all.length.toLocaleString("en")}`;
    part(element, "using").hidden = !all.length;
    part(element, "stale").hidden = !quotesOthers(store.state.setup, picks.map((p) => all[p.index]));
    const some = picks.length && picks.length < all.length ? `${picks.length} picked of ` : "";
    element.querySelector("summary span").textContent = all.length
      ? some + counted(all.length, "document")
      : "paste or upload";
  }

  store.watch(
    ({ setup }) => [setup.documents, setup.top_documents, setup.kind, setup.drafts.quotes],
    (all, count) => {
      element.open ||= all?.length > 0 && !list.children.length;
      if (document.activeElement !== top) top.value = count ?? "";
      draw();
    },
  );

  // The request carries the setup. These only say when the picks may have changed.
  const versions = new WeakMap();
  let version = 0;
  const versionOf = (all) => versions.get(all) ?? versions.set(all, ++version).get(all);
  const question = ({ setup }) =>
    setup.documents?.length && setup.top_documents != null
      ? { of: [versionOf(setup.documents), setup.top_documents, messagesOf(setup)] }
      : null;
  const show = (answer) => {
    if (!answer) return;
    picks = answer.problem ? [] : answer;
    draw();
  };
  keepAnswered(context, "picks", question, show, { waitMs: WAIT_MS });
}
