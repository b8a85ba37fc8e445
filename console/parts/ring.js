// A drawing of a ring: how much it holds, and where the next point goes.
import { h, svg } from "../dom.js";
import { counted, number, rough } from "../format.js";

const RADIUS = 78;
const TICKS_MAX = 60;

/** @param {number} turn from 0 to 1, clockwise from the top @param {number} radius */
const spot = (turn, radius) =>
  [radius * Math.sin(2 * Math.PI * turn), -radius * Math.cos(2 * Math.PI * turn)];

/** @param {number} turn @param {string} style */
const arc = (turn, style) => svg("circle", {
  r: RADIUS, class: style, pathLength: 1, "stroke-dasharray": `${turn} 2`,
  transform: "rotate(-90)" });

/** @param {number} turn @param {number} reach @param {string} style */
function spoke(turn, reach, style) {
  const [[x1, y1], [x2, y2]] = [spot(turn, RADIUS - reach), spot(turn, RADIUS + reach)];
  return svg("line", { x1, y1, x2, y2, class: style });
}

/** @param {import("../api.js").Ring} ring */
export function ringDrawing({ m, n, pj, di, oldest, end }) {
  // A ring that never wraps is drawn with room for a few more pages.
  const pages = n || Math.max(8, Math.ceil((pj + 1) * 1.25));
  const turn = (pj * m + di) / (pages * m);
  const lap = n ? Math.floor(end / (m * n)) : 0;
  const next = `page ${number(pj)}, index ${number(di)}`;
  const ticks = Array.from({ length: pages <= TICKS_MAX ? pages : 0 },
    (_, page) => spoke(page / pages, 11, "tick"));
  return h("div", { class: "ring" },
    svg("svg", { viewBox: "-100 -100 200 200", role: "img", "aria-label": `Next write: ${next}` },
      arc(1, lap ? "earlier" : "unused"), arc(turn, "current"), ...ticks, spoke(turn, 17, "head"),
      svg("text", { y: 4, class: "share" }, n ? `${rough(100 * (end - oldest) / (m * n))}%` : "∞"),
      svg("text", { y: 24 }, n ? `full, lap ${number(lap + 1)}` : "never wraps")),
    h("dl", {},
      h("dt", {}, "Holds"), h("dd", {}, counted(end - oldest, "point")),
      h("dt", {}, "Size"), h("dd", {}, `${n ? counted(n, "page") : "pages"} of ${number(m)}`),
      h("dt", {}, "Next write"), h("dd", {}, next)));
}
