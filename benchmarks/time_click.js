// Runs in the page. Each time is from a click until the frame that shows its result is done.

const THINKING_MS = 200;

const changed = (element, isDone) =>
  new Promise((resolve) => {
    const observer = new MutationObserver(() => isDone() && resolve(observer.disconnect()));
    observer.observe(element, { attributes: true, childList: true });
  });

// A task posted from an animation frame runs after that frame's layout and paint.
const painted = () =>
  new Promise((resolve) =>
    requestAnimationFrame(() =>
      scheduler.postTask(() => resolve(performance.now()), { priority: "user-blocking" }),
    ),
  );

const think = () => new Promise((resolve) => setTimeout(resolve, THINKING_MS));

/** Resolves to the times until the figures, and until the timeline, show `count` steps. */
window.timeStep = async (count) => {
  await think();
  const ribbon = document.querySelector(".dp-ribbon");
  const timeline = document.querySelector(".dp-timeline");
  const ends = [
    changed(ribbon, () => Number(ribbon.dataset.steps) === count).then(painted),
    changed(timeline, () => Number(timeline.dataset.steps) === count).then(painted),
  ];
  const began = performance.now();
  document.querySelector('[name="step"]').click();
  return (await Promise.all(ends)).map((end) => end - began);
};

/** Resolves to the times until a step is shown, and until its reasons are. */
window.timePick = async (index) => {
  await think();
  const table = document.querySelector(".dp-candidates");
  const explained = changed(table, () => table.dataset.explained === String(index)).then(painted);
  const began = performance.now();
  document.querySelector(`.dp-ribbon [data-step="${index}"]`).click();
  return (await Promise.all([painted(), explained])).map((end) => end - began);
};

/** Resolves to the time until errors, test texts and the run are judged under the new text. */
window.timeKeystroke = async (text) => {
  await think();
  const tests = document.querySelector(".dp-tests");
  const editor = document.querySelector('[aria-label="Constraint"] textarea');
  const judged = changed(tests, () => tests.ariaBusy === "false").then(painted);
  const began = performance.now();
  editor.value = text;
  editor.dispatchEvent(new Event("input"));
  return (await judged) - began;
};
