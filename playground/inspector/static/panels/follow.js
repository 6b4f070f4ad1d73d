// One token: its standing at the step on show, and across the run.

import { keepAnswered, settledRun, shownStep } from "../answers.js";
import { chip, el, part, quiet } from "../elements.js";
import { editorMatches } from "../store.js";
import { pointsAt, refusedChip, verdictOf } from "./token_rows.js";

const DECADES = 8; // A bar's height is its probability on a log scale, down to 1e-8.

export function follow(element, context) {
  const { store, driver } = context;
  const canvas = element.querySelector("canvas");
  const cursor = element.querySelector(".dp-cursor");
  let [standing, course] = [null, []];

  element.querySelector('[name="close"]').addEventListener("click", () => {
    element.closest(".dp").querySelector('[name="search"]').focus({ preventScroll: true });
    store.set({ followed: null, pointed: null });
  });
  pointsAt(element, store, () => (editorMatches(store.state) ? standing?.reason?.marks : null));
  store.watch(
    ({ followed }) => [followed],
    (followed) => {
      element.hidden = followed === null;
      if (followed !== null)
        requestAnimationFrame(() => element.scrollIntoView({ block: "nearest" }));
    },
  );
  // An id means another token in another vocabulary.
  store.watch(
    ({ vocabulary }) => [vocabulary?.fingerprint],
    () => store.set({ followed: null }),
  );

  const about = (part) => (state) =>
    state.followed !== null && part(state) ? { ...part(state), token_id: state.followed } : null;

  const showStanding = (answer, args) => {
    standing = answer;
    if (!answer?.candidate)
      return part(element, "standing").replaceChildren(quiet(answer?.problem.message ?? "…"));
    const { candidate, reason, rank } = answer;
    const refused = reason?.fitting
      ? ` Its first ${reason.byte === 1 ? "byte fits" : `${reason.byte} bytes fit`}.`
      : "";
    part(element, "standing").replaceChildren(
      reason ? refusedChip(candidate.token, reason) : chip(candidate.token),
      ` at step ${args.step}: `,
      el("strong", {}, candidate.before_text),
      `, ${rank ? `rank ${rank.toLocaleString("en")}, ` : ""}id ${candidate.token.id}. `,
      ...verdictOf(candidate, reason),
      `.${refused}`,
    );
  };
  keepAnswered(context, "standing", about(shownStep), showStanding, { keep: true });

  const showCourse = (answer) => {
    course = answer?.points ?? [];
    part(element, "course").textContent = answer?.problem?.message ?? answer?.summary ?? "\u00a0";
    draw();
  };
  keepAnswered(context, "course", about(settledRun), showCourse, { keep: true });
  store.watch(({ theme }) => [theme], draw);
  store.watch(({ cursor }) => [cursor], place);

  const indexAt = ({ offsetX }) => Math.floor((offsetX / canvas.clientWidth) * columns());
  canvas.addEventListener(
    "click",
    (event) => course[indexAt(event)] && driver.select(indexAt(event)),
  );
  canvas.addEventListener(
    "pointermove",
    (event) => (canvas.title = course[indexAt(event)]?.text ?? ""),
  );

  function columns() {
    return Math.max(24, course.length);
  }

  function place() {
    cursor.hidden = !course[store.state.cursor];
    cursor.style.left = `${(100 * store.state.cursor) / columns()}%`;
    cursor.style.width = `${100 / columns()}%`;
  }

  function draw() {
    place();
    if (element.hidden) return;
    const [width, height] = [canvas.clientWidth, canvas.clientHeight].map(
      (size) => size * devicePixelRatio,
    );
    Object.assign(canvas, { width, height });
    const [pen, style, column] = [
      canvas.getContext("2d"),
      getComputedStyle(element),
      width / columns(),
    ];
    course.forEach(({ log10, allowed }, index) => {
      const bar = Math.max(2, height * (1 + (log10 ?? -DECADES) / DECADES));
      const box = [(index + 0.125) * column, height - bar, Math.max(1, 0.75 * column), bar];
      pen.fillStyle = pen.strokeStyle = style.getPropertyValue(
        allowed ? "--dp-allowed" : "--dp-pruned",
      );
      pen.globalAlpha = allowed ? 1 : 0.3;
      pen.fillRect(...box);
      pen.globalAlpha = 1;
      if (!allowed) pen.strokeRect(...box);
    });
  }
}
