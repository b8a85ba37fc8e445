// One quantity over time. Dragging across it chooses a range.
import { colour, fill, h } from "../dom.js";
import { axisLabels, moment, number } from "../format.js";
import uPlot from "../vendor/uplot.js";

/**
 * Times are in ms. With `lows` and `highs`, the values are means.
 * @typedef {{times: number[], values: number[], lows?: number[], highs?: number[]}} Series
 */

const HEIGHT = 170;
const FONT = "12px system-ui, sans-serif";
const DOTS_MAX = 60;

/** @returns {uPlot.Axis} */
const axis = () => ({
  stroke: colour("muted"), font: FONT, ticks: { show: false },
  grid: { stroke: colour("line"), width: 1 },
});

/**
 * @param {AbortSignal} page @param {string} title @param {string} unit
 * @param {(from: number, to: number) => void} [zoom] without it, the values start at 0
 */
export function chart(page, title, unit, zoom) {
  const readout = h("span", { class: "muted" });
  const canvas = h("div", { role: "img", "aria-label": `Chart of ${title}` });
  const element = h("figure", { class: "chart" }, h("figcaption", {},
    h("span", {}, h("strong", {}, title), " ", h("span", { class: "muted" }, unit)), readout),
  canvas);
  const accent = colour("accent");
  const edge = { stroke: "transparent", points: { show: false } };
  /** @type {[number, number]} */
  let range = [0, 1];

  const plot = new uPlot({
    width: 300, height: HEIGHT, ms: 1, legend: { show: false }, padding: [8, 24, 0, 0],
    cursor: { y: false, drag: { x: Boolean(zoom), setScale: false }, bind: { dblclick: () => null },
      points: { size: (_, series) => series === 1 ? 7 : 0 } },
    scales: { x: { range: () => range },
      y: zoom ? {} : { range: (_, __, most) => [0, Math.max(1, most * 1.15)] } },
    axes: [
      { ...axis(), space: 100, size: 46,
        values: (_, times, __, ___, step) => axisLabels(times, step) },
      { ...axis(), size: 58, values: (_, ticks) => ticks.map(number) }],
    series: [{}, { stroke: accent, width: 1.5,
      points: { show: (self) => self.data[0].length <= DOTS_MAX, fill: accent } }, edge, edge],
    bands: [{ series: [3, 2], fill: colour("band") }],
    hooks: {
      setCursor: [({ cursor: { idx }, data }) => fill(readout, idx != null && data[1][idx] != null
        && `${moment(data[0][idx])}: ${number(data[1][idx])} ${unit}`)],
      setSelect: [(self) => {
        const { left, width } = self.select;
        self.setSelect({ left: 0, top: 0, width: 0, height: 0 }, false);
        if (width > 4) zoom?.(self.posToVal(left, "x"), self.posToVal(left + width, "x"));
      }],
    },
  }, [[], [], [], []], canvas);

  const observer = new ResizeObserver(([{ contentRect: { width } }]) =>
    width > 0 && plot.setSize({ width, height: HEIGHT }));
  observer.observe(canvas);
  page.addEventListener("abort", () => {
    observer.disconnect();
    plot.destroy();
  });
  return {
    element,
    /** @param {Series} series @param {number} from @param {number} to */
    draw({ times, values, lows, highs }, from, to) {
      range = [from, to];
      plot.setData([times, values, lows ?? values, highs ?? values]);
    },
  };
}
