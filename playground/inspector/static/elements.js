// Small pieces of DOM. Text always goes in as text nodes, never as markup.

export function el(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

export const part = (element, name) => element.querySelector(`[data-part="${name}"]`);

/** A token, with its white space and partial characters drawn as marks. */
export function chip(token, className = "") {
  const pieces = token.pieces.map(({ text, mark }) =>
    mark ? el("span", { className: "dp-mark" }, text) : text,
  );
  return el("bdi", { className: `dp-token ${className}`, title: token.description }, ...pieces);
}

/** Text in which backticks mark code. */
export const withCode = (text) =>
  text.split("`").map((piece, i) => (i % 2 ? el("code", {}, piece) : piece));

export const quiet = (...children) => el("p", { className: "dp-quiet" }, ...children);

export const smallButton = (label, onclick, properties = {}) =>
  el("button", { type: "button", className: "dp-small", onclick, ...properties }, label);

export const counted = (count, noun) =>
  `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** Replace the children, and hand the focus to the one with the same `data-key`. */
export function redraw(element, ...children) {
  const key = element.contains(document.activeElement) && document.activeElement.dataset.key;
  element.replaceChildren(...children);
  if (!key) return;
  const keyed = [...element.querySelectorAll("[data-key]")];
  (keyed.find((heir) => heir.dataset.key === key) ?? keyed[0])?.focus({ preventScroll: true });
}

export function keyed(key, element) {
  element.dataset.key = key;
  return element;
}

/** Buttons of which one is pressed. Returns the function that says which. */
export function switcher(element, onPick) {
  const buttons = [...element.querySelectorAll("button")];
  buttons.forEach((button) => button.addEventListener("click", () => onPick(button.value)));
  return (value) => buttons.forEach((button) => (button.ariaPressed = button.value === value));
}

/** Fill a tab list from { value: label }. Returns the function that says which is selected. */
export function tabs(element, labels, onPick) {
  const buttons = Object.entries(labels).map(([value, label]) =>
    el("button", { role: "tab", value, onclick: () => onPick(value) }, label),
  );
  element.replaceChildren(...buttons);
  element.addEventListener("keydown", (event) => {
    const move = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!move || buttons.length < 2) return;
    event.preventDefault();
    const shown = buttons.filter((button) => !button.hidden);
    const next = shown.at((shown.indexOf(event.target) + move) % shown.length);
    next.focus();
    next.click();
  });
  return (value) => {
    for (const button of buttons) {
      button.ariaSelected = button.value === value;
      button.tabIndex = button.value === value ? 0 : -1;
    }
  };
}

export function onResize(element, signal, callback) {
  const observer = new ResizeObserver(callback);
  observer.observe(element);
  signal.addEventListener("abort", () => observer.disconnect());
}
