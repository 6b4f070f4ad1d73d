// The keyboard. While one is typing, only Ctrl+Enter is taken.

export function listenToKeys(root, { store, driver, host, signal }) {
  const toggleLarge = () => store.set({ large: !store.state.large });
  const actions = {
    ArrowRight: driver.step,
    ArrowLeft: driver.back,
    Home: () => driver.select(0),
    End: () => driver.select(Infinity),
    p: driver.toggle,
    P: driver.toggle,
    " ": driver.toggle,
    n: driver.nextBigPrune,
    N: driver.nextBigPrune,
    "/": () => root.querySelector('[name="search"]').focus(),
    l: toggleLarge,
    L: toggleLarge,
    r: driver.reset,
    R: driver.reset,
  };

  function actionFor({ key, target, ctrlKey, metaKey, altKey, shiftKey }) {
    if (key === "Enter" && (ctrlKey || metaKey)) return shiftKey ? driver.toggle : driver.step;
    if (ctrlKey || metaKey || altKey || target.closest("input, textarea, select, dialog"))
      return null;
    if (key === " " && target.closest("button, summary")) return null;
    return actions[key];
  }

  const onKey = (event) => {
    const action = !event.defaultPrevented && actionFor(event);
    if (!action) return;
    event.preventDefault();
    event.stopPropagation();
    // A held key must not pile up steps that go on after it is let go.
    if (!event.repeat || (event.key.startsWith("Arrow") && !store.state.pending)) action();
  };
  host.keysFrom.addEventListener("keydown", onKey, { signal });
}
