// A constraint that is opened, dropped or pasted: what was assumed, and what else it could mean.

import { keepAnswered } from "../answers.js";
import { el, part, smallButton } from "../elements.js";
import { constraintKey, draftOf } from "../setup.js";
import { constraintProblem } from "../store.js";
import { askAboutFile, pickFiles } from "../uploads.js";
import { problemLines } from "./notices.js";

const NOUNS = {
  regex: "a regex",
  json_schema: "a JSON Schema",
  lark: "a grammar",
  choice: "a list of choices",
  tools: "tools",
};
const WAIT_MS = 600;

export function reading(card, context) {
  const { store, driver } = context;
  const [box, field] = ["reading", "field"].map((name) => part(card, name));
  const editor = field.querySelector("textarea");
  const typedKey = () => constraintKey(store.state.setup);
  const tab = ({ kind, drafts }) => ({ kind, source: "", start: drafts[kind].start });
  let about = null; // The typed constraint that the box speaks of.

  function show(...rows) {
    box.replaceChildren(...rows.filter(Boolean));
    about = box.children.length ? typedKey() : null;
  }

  const row = (className, content, ...buttons) =>
    el("div", { className }, el("div", {}, ...content), ...buttons);

  function undoButton({ kind, drafts }, changed) {
    return smallButton("Undo", () => {
      driver.edit({ kind, drafts: { ...store.state.setup.drafts, [changed]: drafts[changed] } });
      show();
      editor.focus();
    });
  }

  /** Put a source in the editor, with the options as they are. Returns the button that undoes it. */
  function put(given) {
    const before = store.state.setup;
    const { kind } = given;
    const { text, source, start } = draftOf(given);
    const draft = { ...before.drafts[kind], text, source, start };
    driver.edit({ kind, drafts: { ...before.drafts, [kind]: draft } });
    return undoButton(before, kind);
  }

  /** Text that was pasted into the wrong tab leaves that tab as it was before. */
  function restoreDraft({ kind, drafts }) {
    const { setup } = store.state;
    if (kind !== setup.kind) driver.edit({ drafts: { ...setup.drafts, [kind]: drafts[kind] } });
  }

  function offerButton({ label, source }) {
    return smallButton(label, async () => {
      const undo = put(source);
      const done = () => row("dp-offer", [`✓ ${label}.`], undo);
      show(done());
      editor.focus();
      const key = typedKey();
      const args = { text: editor.value, constraint: tab(store.state.setup) };
      const next = await driver.askNow("read_constraint", args);
      if (key === typedKey() && !next.problem) show(done(), doubts(next));
    });
  }

  function doubts({ warnings = [], offers = [], fault, problem }, prefix = "") {
    const error = fault ?? problem;
    const lines = [...warnings, ...offers.map((offer) => offer.doubt)].filter(Boolean);
    if (!error && !lines.length && !offers.length) return null;
    const paragraphs = lines.map((line) => el("p", {}, error ? line : `⚠ ${line}`));
    const buttons = el("p", { className: "dp-actions" }, ...offers.map(offerButton));
    const content = [...(error ? problemLines(error, prefix) : []), ...paragraphs, buttons];
    return el("div", { className: error ? "dp-problem" : "dp-warning" }, ...content);
  }

  function told(subject, { source, notes }, undo) {
    const lead = el("strong", {}, `${subject} read as ${NOUNS[source.kind]}.`);
    return row("dp-offer", [lead, ` ${notes.join(" ")}`], undo);
  }

  function differs({ source, notes }) {
    const { kind, drafts } = store.state.setup;
    const { text, start } = draftOf(source);
    const alike = text.trimEnd() === drafts[kind].text.trimEnd() && start === drafts[kind].start;
    return source.kind !== kind || notes.length > 0 || !alike;
  }

  async function open(file) {
    const constraint = tab(store.state.setup);
    const answer = await askAboutFile(driver.askNow, "read_constraint", file, { constraint });
    if (answer.source) driver.setAside();
    const undo = answer.source && put(answer.source);
    const lead = answer.fault
      ? row("dp-offer", [`${file.name} is in the editor as it came.`], undo ?? "")
      : undo && told(`${file.name} was`, answer, undo);
    show(undo && lead, doubts(answer, undo ? "" : `${file.name}: `));
  }

  async function pasted(before) {
    const { setup } = store.state;
    const key = typedKey();
    const args = { text: editor.value, constraint: tab(setup) };
    const answer = await driver.askNow("read_constraint", args);
    if (key !== typedKey()) return;
    if (!answer.source || answer.fault || !differs(answer)) return show(doubts(answer));
    const undo = put(answer.source);
    restoreDraft(before);
    undo.addEventListener("click", () => driver.edit({ drafts: setup.drafts }));
    show(told("The pasted text was", answer, undo), doubts(answer));
  }

  pickFiles(card.querySelector('[name="open"]'), card.querySelector('[type="file"]'), open);

  field.addEventListener("dragover", (event) => {
    if (event.dataTransfer.types.includes("Files")) event.preventDefault();
  });
  field.addEventListener("drop", (event) => {
    const [file] = event.dataTransfer.files;
    if (!file) return;
    event.preventDefault();
    event.stopPropagation(); // JupyterLab would open it too.
    open(file);
  });

  // A piece that is pasted into a constraint is typing. Only a whole one is read.
  let replaced = null;
  editor.addEventListener("paste", () => {
    const { value, selectionStart: from, selectionEnd: to } = editor;
    const whole = !(value.slice(0, from) + value.slice(to)).trim();
    replaced = whole && NOUNS[store.state.setup.kind] ? store.state.setup : null;
  });
  editor.addEventListener("input", ({ inputType }) => {
    if (replaced && inputType === "insertFromPaste") pasted(replaced);
    replaced = null;
  });

  store.watch(
    ({ setup }) => [constraintKey(setup)],
    (key) => key !== about && show(),
  );

  // What is typed is never changed unasked. If it is malformed and can be read, that is offered.
  const malformed = (state) => {
    const { setup } = state;
    if (!constraintProblem(state) || !NOUNS[setup.kind] || about) return null;
    return { text: setup.drafts[setup.kind].text, constraint: tab(setup) };
  };
  const offerMending = (answer) => {
    if (!answer?.source || about) return;
    const { source, notes } = answer;
    if (answer.fault && answer.offers.length) show(doubts(answer));
    else if (!answer.fault && answer.notes.length) {
      const lead = el("strong", {}, `It can be read as ${NOUNS[answer.source.kind]}.`);
      show(row("dp-offer", [lead, ` ${notes.join(" ")}`], offerButton({ label: "Mend it", source })));
    }
  };
  keepAnswered(context, "read_constraint", malformed, offerMending, { waitMs: WAIT_MS });
}
