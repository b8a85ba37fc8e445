// Numbers over time, as lines or bars. Dragging across them chooses a range.
import { colour, fill, h } from "../dom.js";
import { axisLabels, number } from "../format.js";
import uPlot from "../vendor/uplot.js";
import { dragToZoom } from "./drag.js";

/**
 * Times are in ms, and null breaks a line. With `band`, the last two lines are its edges.
 * @typedef {{times: number[], lines: (number | null | undefined)[][],
 *   tell: (index: number) => string}} Picture
 * @typedef {{lines?: number, band?: boolean, bars?: boolean, fromZero?: boolean,
 *   zoom?: (from: number, to: number) => void}} Style
 */

export const LINE_COLOURS = ["accent", "mark", "third", "fourth", "fifth", "sixth", "bad", "muted"];

const FONT = "12px system-ui, sans-serif";
const DIGIT_WIDTH = 7.5;
const DOTS_MAX = 60;

/** @returns {uPlot.Axis} */
const axis = () => ({
  stroke: colour("muted"), font: FONT, ticks: { show: false },
  grid: { stroke: colour("line"), width: 1 },
});

/**
 * Few values all get a dot, and of many those that no line shows.
 * @param {uPlot} plot @param {number} series
 */
function dotted(plot, series) {
  const values = plot.data[series];
  return [...Array.from(values).keys()].filter((at) => values[at] != null
    && (values.length <= DOTS_MAX || (values[at - 1] == null && values[at + 1] == null)));
}

/** @param {Style} style @returns {uPlot.Series[]} */
function seriesOf({ lines = 1, band, bars }) {
  const drawn = LINE_COLOURS.slice(0, lines).map(colour).map((stroke) => bars
    ? { fill: stroke, width: 0, points: { show: false },
      paths: uPlot.paths.bars?.({ size: [0.8] }) }
    : { stroke, width: 1.5, points: { show: true, filter: dotted, fill: stroke, space: 0 } });
  const edge = { stroke: "transparent", points: { show: false } };
  return [{}, ...drawn, ...band ? [{ ...edge }, { ...edge }] : []];
}

/** @param {string} title @param {string} note */
export function figure(title, note) {
  const readout = h("div", { class: "readout", "aria-live": "polite" });
  const canvas = h("div", { role: "img", tabindex: 0,
    "aria-label": `Chart of ${title}; the arrow keys read it out` });
  const element = h("figure", { class: "chart" },
    h("figcaption", {}, h("strong", {}, title), h("span", { class: "muted" }, note)), canvas,
    readout);
  return { element, canvas, readout };
}

/** @param {HTMLElement} canvas @param {() => number} count @param {(index: number) => void} tell */
export function stepByKeys(canvas, count, tell) {
  let index = -1;
  canvas.onkeydown = (event) => {
    const next = { ArrowLeft: index - 1, ArrowRight: index + 1, Home: 0, End: count() }[event.key];
    if (next == null || !count()) return;
    event.preventDefault();
    index = Math.max(0, Math.min(next, count() - 1));
    tell(index);
  };
}

/** @param {AbortSignal} page @param {string} title @param {string} note @param {Style} style */
export function chart(page, title, note, style) {
  const { element, canvas, readout } = figure(title, note);
  /** @type {[number, number]} */
  let range = [0, 1];
  /** @type {Picture?} */
  let shown = null;
  const series = seriesOf(style);
  const plot = new uPlot({
    width: 300, height: 170, ms: 1, legend: { show: false }, padding: [8, 24, 0, 0], series,
    cursor: { y: false, drag: { x: false }, bind: { dblclick: () => null },
      points: { size: (_, index) => index <= (style.lines ?? 1) ? 7 : 0 } },
    scales: { x: { range: () => range }, y: style.fromZero || style.bars
      ? { range: (_, least, most) => [Math.min(0, least), most > 0 ? most * 1.15 : 1] } : {} },
    axes: [
      { ...axis(), space: 100, size: 46,
        values: (_, times, __, ___, step) => axisLabels(times, step) },
      { ...axis(), values: (_, ticks) => ticks.map(number),
        size: (_, labels) => 14 + DIGIT_WIDTH * Math.max(5, ...(labels ?? []).map(
          (label) => label.length)) }],
    bands: style.band ? [{ series: [3, 2], fill: colour("band") }] : [],
    hooks: { setCursor: [({ cursor: { idx } }) => fill(readout, idx != null && shown?.tell(idx))] },
  }, [[], ...series.slice(1).map(() => [])], canvas);
  stepByKeys(canvas, () => shown?.times.length ?? 0, (index) => fill(readout, shown?.tell(index)));
  if (style.zoom) dragToZoom(plot.over, () => range, style.zoom);

  const observer = new ResizeObserver(([{ contentRect: { width, height } }]) =>
    width > 0 && plot.setSize({ width, height }));
  observer.observe(canvas);
  page.addEventListener("abort", () => {
    observer.disconnect();
    plot.destroy();
  });
  return {
    element,
    /** @param {Picture} picture @param {number} from @param {number} to */
    draw(picture, from, to) {
      [shown, range] = [picture, [from, to]];
      plot.setData([picture.times, ...picture.lines]);
    },
  };
}
