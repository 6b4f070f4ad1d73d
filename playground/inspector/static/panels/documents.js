// The documents of the prompt: pasted or uploaded, the top few picked by BM25, and constraints
// that are made from them.

import { messagesOf } from "../conversation.js";
import {
  counted,
  el,
  find,
  findAll,
  part,
  problemText,
  quietSpan,
  removeButton,
  withCommas,
  showInUse,
} from "../elements.js";
import { watchQuery } from "../queries.js";
import { followsDocuments } from "../quoting.js";
import { draftOf } from "../setup.js";
import { documentImport } from "./document_import.js";

const MOST_LISTED = 12; // Beside those that are picked.
const WAIT_MS = 200;

/** @typedef {py.Setup["documents"]} Documents */

/**
 * Whether the constraint quotes a text that is not among the documents `given` to the model.
 * @param {TypedConstraint} typed @param {Documents} given
 */
function quotesOthers({ kind, drafts }, given) {
  try {
    const texts = new Set(given.map((document) => document?.text));
    /** @type {(string | { text: string })[]} */
    const quoted = kind === "quotes" && given.length ? JSON.parse(drafts.quotes.text) : [];
    return quoted.some((each) => !texts.has(typeof each === "string" ? each : each.text));
  } catch {
    return false; // It is being typed.
  }
}

/** @type {Panel<HTMLDetailsElement>} */
export function documents(element, context) {
  const { store, driver } = context;
  const list = part(element, "list");
  const pasted = find(element, 'textarea[name="pasted"]');
  const topInput = find(element, 'input[name="top"]');
  const more = find(element, '[name="more"]');
  const typed = () => store.state.setup.documents ?? [];
  /** @type {ReturnType<typeof createRow>[]} */
  const rows = []; // By the document's index. A row is made when it is first shown.
  /** @type {Answer<"retrieved_documents">} */
  let picks = [];
  let listed = MOST_LISTED;

  documentImport(element, context);
  topInput.oninput = () =>
    driver.edit({ top_documents: topInput.value === "" ? null : Number(topInput.value) });
  find(element, '[name="clear"]').onclick = () => {
    driver.edit({ documents: [], top_documents: null });
    part(element, "notes").replaceChildren();
    pasted.focus();
  };
  more.onclick = () => {
    listed *= 10;
    draw();
  };
  for (const button of findAll(part(element, "offers"), "button")) {
    button.onclick = async () => {
      const { answer, problem } = await driver.query("documents_constraint", {
        name: button.value,
      });
      if (problem) {
        const line = el("p", { className: "dp-problem" }, `✕ ${problemText(problem)}`);
        return part(element, "notes").replaceChildren(line);
      }
      const draft = { ...draftOf(answer), isOfDocuments: true };
      const drafts = { ...store.state.setup.drafts, [answer.kind]: draft };
      driver.edit({ kind: answer.kind, drafts });
    };
  }

  /** @param {number} index */
  function createRow(index) {
    const name = `Document ${index + 1}`;
    /** @param {Documents[number]} patch */
    const change = (patch) =>
      driver.edit({ documents: typed().with(index, { ...typed()[index], ...patch }) });
    const label = el("span");
    const pickNote = quietSpan();
    const title = el("input", { ariaLabel: `${name}: title` });
    const text = el("textarea", { ariaLabel: `${name}: text`, rows: 4 });
    const remove = removeButton(name);
    title.oninput = () => change({ title: title.value });
    text.oninput = () => change({ text: text.value });
    remove.onclick = () => {
      picks = [];
      driver.edit({ documents: typed().toSpliced(index, 1) });
      pasted.focus();
    };
    const details = el("details", {}, el("summary", {}, label, pickNote), title, text);
    const item = el("li", {}, details, remove);

    /** @param {Documents[number]} given @param {number} rank Among the picks, or -1. */
    function show(given, rank) {
      label.textContent = given.title || name;
      if (title.value !== given.title) title.value = given.title ?? "";
      if (text.value !== given.text) text.value = given.text ?? "";
      const score = picks[rank]?.score;
      item.dataset.picked = String(rank >= 0);
      pickNote.textContent = score == null ? "" : `✓ pick ${rank + 1} · BM25 ${score.toFixed(2)}`;
    }
    return { item, show };
  }

  function draw() {
    const all = typed();
    const sendsAll = store.state.setup.top_documents == null;
    if (sendsAll) picks = all.map((_, index) => ({ index, score: null }));
    const ranks = new Map(picks.map((pick, rank) => [pick.index, rank]));
    const items = all.flatMap((document, index) => {
      const rank = ranks.get(index) ?? -1;
      if (index >= listed && picks[rank]?.score == null) return [];
      rows[index] ??= createRow(index);
      rows[index].show(document, rank);
      return [rows[index].item];
    });
    // A row that is moved loses the caret, so only those that differ are touched.
    for (const item of findAll(list, "li")) if (!items.includes(item)) item.remove();
    items.forEach((item, i) => {
      if (list.children[i] !== item) list.insertBefore(item, list.children[i]);
    });
    more.hidden = items.length === all.length;
    more.textContent = `Show more of the ${withCommas(all.length)}`;
    part(element, "using").hidden = !all.length;
    const picked = picks.map((pick) => all[pick.index]);
    const { setup } = store.state;
    part(element, "stale").hidden = !quotesOthers(setup, picked);
    part(element, "follows").hidden = !followsDocuments(setup.drafts[setup.kind]);
    const some = picks.length && picks.length < all.length ? `${picks.length} picked of ` : "";
    showInUse(element, all.length ? some + counted(all.length, "document") : "");
  }

  store.watch(
    ({ setup }) => [setup.documents, setup.top_documents, setup.kind, setup.drafts[setup.kind]],
    (all, count) => {
      element.open ||= all?.length > 0 && !list.children.length;
      if (document.activeElement !== topInput) topInput.value = String(count ?? "");
      draw();
    },
  );

  // A number stands for each list of documents, which is too long to compare at every change.
  /** @type {WeakMap<Documents, number>} */
  const versions = new WeakMap();
  let version = 0;
  watchQuery(context, "retrieved_documents", {
    args({ setup }) {
      if (!setup.documents?.length || setup.top_documents == null) return null;
      if (!versions.has(setup.documents)) versions.set(setup.documents, ++version);
      return { dependsOn: [versions.get(setup.documents), setup.top_documents, messagesOf(setup)] };
    },
    waitMs: WAIT_MS,
    show({ answer, problem }) {
      if (!answer && !problem) return;
      picks = answer ?? [];
      draw();
    },
  });
}
