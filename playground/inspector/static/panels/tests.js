// Test texts, judged as one types. The same answer holds the constraint's errors.

import { keepAnswered } from "../answers.js";
import { codeField } from "../code_field.js";
import { el, part } from "../elements.js";
import { sentConstraint } from "../setup.js";
import { isReplayable, stepCount } from "../store.js";
import { pointsAt } from "./token_rows.js";

const SIGNS = { accepted: "✓", incomplete: "…", rejected: "✕" };
const MOST_TEXTS = 50;

export function tests(element, context) {
  const { store, driver } = context;
  const list = part(element, "list");
  const [add, random] = ["add", "random"].map((name) => element.querySelector(`[name="${name}"]`));
  const shows = [];
  let seed = 0;

  const change = (edit) => store.set({ tests: edit(store.state.tests) });
  const verdictOf = (text) => store.state.check?.verdicts?.find((verdict) => verdict.text === text);

  add.addEventListener("click", () => {
    change((texts) => [...texts, ""]);
    list.lastChild.querySelector("textarea").focus();
  });
  random.addEventListener("click", async () => {
    const answer = await driver.askNow("samples", {
      constraint: sentConstraint(store.state.setup),
      seed: seed++,
    });
    const fresh = answer.problem ? [] : answer.filter((text) => !store.state.tests.includes(text));
    part(element, "note").textContent =
      answer.problem?.message ?? (fresh.length ? "" : "No new example was found.");
    if (fresh.length) change((texts) => [...texts.filter(Boolean), ...fresh].slice(0, MOST_TEXTS));
  });

  function addRow(index) {
    const [sign, field, reason] = [
      el("span", { ariaHidden: true }),
      el("div"),
      el("p", { className: "dp-quiet" }),
    ];
    const showText = codeField(field, {
      label: `Test text ${index + 1}`,
      placeholder: "A text to try",
      onInput: (text) => change((texts) => texts.with(index, text)),
    });
    const remove = el(
      "button",
      { className: "dp-bare", ariaLabel: `Remove test text ${index + 1}` },
      "×",
    );
    remove.addEventListener("click", () => {
      add.focus();
      change((texts) => (texts.length > 1 ? texts.toSpliced(index, 1) : [""]));
    });
    const row = el("li", {}, sign, field, remove, reason);
    pointsAt(row, store, () => verdictOf(store.state.tests[index])?.marks);
    list.append(row);
    return (text) => {
      // The empty field that invites a first text is not itself a test.
      const verdict = text || store.state.tests.length > 1 ? verdictOf(text) : null;
      showText(text, "text", verdict?.status === "rejected" ? verdict : null);
      row.dataset.status = verdict?.status ?? "";
      sign.textContent = SIGNS[verdict?.status] ?? "";
      reason.textContent = verdict?.sentence ?? (text ? "\u00a0" : "");
    };
  }

  store.watch(
    ({ tests, check }) => [tests, check],
    (texts) => {
      while (shows.length < texts.length) shows.push(addRow(shows.length));
      shows.splice(texts.length).forEach(() => list.lastChild.remove());
      texts.forEach((text, i) => shows[i](text));
      add.disabled = random.disabled = texts.length >= MOST_TEXTS;
    },
  );

  const question = (state) => ({
    constraint: sentConstraint(state.setup),
    texts: state.tests,
    ...(isReplayable(state) && { run: state.run.id, count: stepCount(state) }),
  });
  keepAnswered(context, "check", question, (check) => {
    element.ariaBusy = !check;
    if (!check) return;
    part(element, "note").textContent =
      check.problem && check.problem.place !== "constraint" ? check.problem.message : "";
    // Marks that were pointed at belong to the constraint as it was.
    const focused =
      store.state.tests[
        [...list.children].findIndex((row) => row.contains(document.activeElement))
      ];
    store.set({
      check,
      pointed: check.verdicts?.find(({ text }) => text === focused)?.marks ?? null,
    });
  });
}
