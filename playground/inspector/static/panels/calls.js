// The calls that the run has made, each with a place for its result.

import { keepAnswered, settledRun } from "../answers.js";
import { messagesOf } from "../conversation.js";
import { el, part } from "../elements.js";

export function calls(element, context) {
  const { store, driver } = context;
  const [form, list] = [element.querySelector("form"), part(element, "list")];
  const results = new Map(); // What is typed outlives a step or a switch of branch.
  let turn = null;

  const keyOf = (call) => `${call.id} ${call.name}`;
  const whole = () => turn.calls.filter((call) => call.closed);

  function row(call, index) {
    const written = el("code", {}, el("strong", {}, call.name), " ", call.arguments);
    if (!call.closed) written.append(el("span", { className: "dp-quiet" }, " … not finished"));
    if (!call.closed) return el("li", {}, written);
    const result = el("textarea", {
      ariaLabel: `Result of call ${index + 1}`,
      placeholder: "Its result, as text or JSON",
      rows: 1,
      required: true,
      spellcheck: false,
      value: results.get(keyOf(call)) ?? "",
    });
    result.oninput = () => results.set(keyOf(call), result.value);
    return el("li", {}, written, result);
  }

  form.addEventListener("submit", (event) => {
    event.preventDefault();
    const answers = whole().map((call) => ({
      role: "tool",
      tool_call_id: call.id,
      content: results.get(keyOf(call)),
    }));
    const { message } = turn;
    element.closest(".dp").querySelector('[name="play"]').focus({ preventScroll: true });
    driver.playWith((setup) => ({
      messages: [...messagesOf(setup), message, ...answers],
      drafts: { ...setup.drafts, tools: { ...setup.drafts.tools, choice: "auto", only: null } },
    }));
  });

  const hasTools = ({ run }) => run?.setup?.kind === "tools";
  const question = (state) => (hasTools(state) ? settledRun(state) : null);
  let shownRun = null;
  const show = (answer, args) => {
    // While the same run grows, its calls stay, so that the page does not jump at each step.
    element.inert = !answer;
    if (!answer && shownRun === store.state.run?.id) return;
    shownRun = args?.run;
    turn = answer?.calls?.length ? answer : null;
    element.hidden = !turn;
    if (!turn) return;
    list.replaceChildren(...turn.calls.map(row));
    form.querySelector("button").hidden = !whole().length;
  };
  keepAnswered(context, "turn", question, show, { keep: true });
}
