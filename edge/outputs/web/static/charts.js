// The trend charts, on uPlot.

import { figure, themeColour, timeOfDay } from "./dom.js";

const LINES = ["#2f83d8", "#d9772b", "#2a9d78", "#b565c9", "#a08a1c", "#d4577b", "#4aa3b5", "#858d99"];
const DASHES = [[], [8, 4], [2, 3]];
const FONT = "11px system-ui, sans-serif";
const LEAST_SECONDS = 30;
export const MOST_INPUTS = LINES.length;

export function axis(more) {
  const rule = { stroke: () => themeColour("rule"), width: 1 };
  return {
    stroke: () => themeColour("quiet"),
    font: FONT,
    labelFont: FONT,
    grid: rule,
    ticks: { show: false },
    ...more,
  };
}

/** A chart as wide as its box. `remove` frees it. */
export function plot(box, options, data) {
  const height = box.clientHeight;
  const chart = new uPlot({ width: box.clientWidth, height, ...options }, data, box);
  const observer = new ResizeObserver(() => box.clientWidth && chart.setSize({ width: box.clientWidth, height }));
  observer.observe(box);
  const remove = () => (observer.disconnect(), chart.destroy());
  return Object.assign(chart, { remove });
}

function trendChart(box, unit, series, bands) {
  // A steady temperature must look steady, so the scale never closes in on its noise.
  const leastHalf = unit === "°C" ? 0.5 : 0;
  const valueRange = (_, low, high) => {
    if (low == null) return [null, null];
    const half = Math.max(0.58 * (high - low), leastHalf) || 1;
    return [(low + high) / 2 - half, (low + high) / 2 + half];
  };
  const times = (_, splits, _axis, _space, step) =>
    splits.map((at) => timeOfDay(1000 * at).slice(0, step < 60 ? 8 : 5));
  const line = { points: { show: false }, width: 2, value: (_, value) => (value == null ? "" : figure(value, unit)) };
  const options = {
    padding: [8, 14, 0, 0],
    cursor: { y: false, drag: { x: false }, points: { show: false }, sync: { key: "time" } },
    scales: {
      x: { range: (_, first, last) => [Math.min(first, last - LEAST_SECONDS), last] },
      y: { range: valueRange },
    },
    axes: [axis({ size: 24, space: 72, values: times }), axis({ size: 46, space: 26 })],
    series: [
      { label: " ", value: (_, at) => (at == null ? "" : timeOfDay(1000 * at)) },
      ...series.map((one) => ({ ...line, ...one })),
    ],
    bands,
  };
  return plot(box, options, [[], ...series.map(() => [])]);
}

function drawer(chart, columns) {
  return {
    remove: chart.remove,
    draw(ticks) {
      const column = (pick) => ticks.map((tick) => (tick.gap ? null : (pick(tick) ?? null)));
      chart.setData([ticks.map((tick) => tick.ts / 1000), ...columns.map(column)]);
    },
  };
}

export function siteTrend(box, name, unit) {
  const edge = (sign) => (tick) =>
    tick.values[name] == null || tick.margins[name] == null ? null : tick.values[name] + sign * tick.margins[name];
  const series = [{ label: unit || " ", stroke: () => themeColour("line") }, { width: 0 }, { width: 0 }];
  const chart = trendChart(box, unit, series, [{ series: [2, 3], fill: () => themeColour("band") }]);
  return drawer(chart, [(tick) => tick.values[name], edge(1), edge(-1)]);
}

export function inputTrend(box, names) {
  const series = names.map((label, index) => ({ label, stroke: LINES[index], dash: DASHES[index % DASHES.length] }));
  const chart = trendChart(box, "°C", series, []);
  chart.root.querySelectorAll(".u-marker").forEach((marker, index) => {
    if (index) marker.style.borderStyle = ["solid", "dashed", "dotted"][(index - 1) % DASHES.length];
  });
  return drawer(
    chart,
    names.map((name) => (tick) => tick.inputs[name]),
  );
}
