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
    changed(ribbon, () => ribbon.children.length === count).then(painted),
    changed(timeline, () => Number(timeline.dataset.steps) === count).then(painted),
  ];
  const began = performance.now();
  document.querySelector('[name="step"]').click();
  return (await Promise.all(ends)).map((end) => end - began);
};

window.timePick = async (index) => {
  await think();
  const began = performance.now();
  document.querySelector(".dp-ribbon").children[index].click();
  return (await painted()) - began;
};
