// Test texts, judged as the user types. The same query finds the errors in the constraint.

import { codeField } from "../code_field.js";
import {
  editableList,
  el,
  find,
  findAll,
  part,
  quiet,
  removeButton,
  showInUse,
} from "../elements.js";
import { watchQuery } from "../queries.js";
import { sentConstraint } from "../setup.js";
import { isBlank, isReplayable, stepCount } from "../store.js";
import { pointsAt } from "./token_rows.js";

const SIGNS = { accepted: "✓", incomplete: "…", rejected: "✕", unknown: "" };
const MOST_TEXTS = 50;

/** @param {State} state */
const hasConstraint = (state) => !isBlank(state) && state.setup.kind !== "none";

/** @type {Panel} */
export function tests(element, context) {
  const { store, driver } = context;
  const list = part(element, "list");
  const add = find(element, 'button[name="add"]');
  const random = find(element, 'button[name="random"]');
  let seed = 0;

  /** @param {(texts: string[]) => string[]} edit */
  const change = (edit) => store.set({ tests: edit(store.state.tests) });
  /** @param {string} text */
  const verdictOf = (text, check = store.state.check) =>
    check?.answer?.verdicts.find((verdict) => verdict.text === text);

  add.addEventListener("click", () => {
    change((texts) => [...texts, ""]);
    findAll(list, "textarea").at(-1)?.focus();
  });
  random.addEventListener("click", async () => {
    const constraint = sentConstraint(store.state.setup);
    const { answer, problem } = await driver.query("samples", { constraint, seed: seed++ });
    const fresh = answer?.filter((text) => !store.state.tests.includes(text)) ?? [];
    part(element, "note").textContent =
      problem?.message ?? (fresh.length ? "" : "No new example was found.");
    if (fresh.length) change((texts) => [...texts.filter(Boolean), ...fresh].slice(0, MOST_TEXTS));
  });

  /** @param {number} index */
  function createRow(index) {
    const sign = el("span", { ariaHidden: "true" });
    const field = el("div");
    const reason = quiet();
    const showText = codeField(field, {
      label: `Test text ${index + 1}`,
      placeholder: "A text to try",
      onInput: (text) => change((texts) => texts.with(index, text)),
    });
    const remove = removeButton(`test text ${index + 1}`);
    remove.addEventListener("click", () => {
      add.focus();
      change((texts) => (texts.length > 1 ? texts.toSpliced(index, 1) : [""]));
    });
    const row = el("li", {}, sign, field, remove, reason);
    pointsAt(row, store, () => verdictOf(store.state.tests[index])?.marks);

    /** @param {string} text */
    function show(text) {
      // The empty field that invites a first text is not itself a test.
      const verdict = text || store.state.tests.length > 1 ? verdictOf(text) : null;
      showText(text, "text", verdict?.status === "rejected" ? verdict : null);
      row.dataset.status = verdict?.status ?? "";
      sign.textContent = SIGNS[verdict?.status ?? "unknown"];
      reason.textContent = verdict?.sentence ?? (text ? "\u00a0" : "");
    }
    return { row, show };
  }

  const showRows = editableList(list, createRow);
  store.watch(
    ({ tests, check }) => [tests, check],
    (texts) => {
      showRows(texts);
      showInUse(element, String(texts.filter(Boolean).length || ""));
      add.disabled = random.disabled = texts.length >= MOST_TEXTS;
    },
  );

  watchQuery(context, "check", {
    args: (state) =>
      hasConstraint(state) && {
        constraint: sentConstraint(state.setup),
        texts: state.tests,
        run: isReplayable(state) ? state.run?.id : null,
        dependsOn: isReplayable(state) && stepCount(state),
      },
    show(check) {
      const hasNoConstraint = !hasConstraint(store.state);
      const isChecking = !check.answer && !check.problem && !hasNoConstraint;
      element.ariaBusy = String(isChecking);
      store.set({ isChecking });
      if (hasNoConstraint) return store.set({ check: null });
      if (!check.answer && !check.problem) return;
      const { problem } = check; // An error in the constraint is shown in its editor instead.
      part(element, "note").textContent =
        problem?.place === "constraint" ? "" : (problem?.message ?? "");
      // The marks that were pointed at belong to the constraint as it was before this edit.
      const focused = [...list.children].findIndex((row) => row.contains(document.activeElement));
      store.set({ check, pointed: verdictOf(store.state.tests[focused], check)?.marks ?? null });
    },
  });
}
