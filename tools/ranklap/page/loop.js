// This chart shows the time per iteration over the run: the min, mean and max over the ranks.

import { clamp, element, hint, indexOfHighest, onKeys, onPointer, readout, shape } from "./dom.js";
import { counted, duration, integer } from "./format.js";

/** @import {Block, Loop} from "./data" */

/** @type {(block: Block) => string} */
function describeBlock({ first, last, min, mean, max, slowest }) {
  const which = first === last ? `Iteration ${first}:` : `Iterations ${first} to ${last}: each`;
  const range = `, from ${duration(min)} to ${duration(max)} (rank ${slowest}) over the ranks`;
  return `${which} ${duration(mean)}${min < max ? range : ""}`;
}

/**
 * Returns the time at the top of the chart. A few blocks far above the rest, such as a first
 * iteration that sets things up, go off the scale so that they do not flatten the others.
 * @type {(blocks: Block[]) => number}
 */
function topOfScale(blocks) {
  const times = blocks.map(({ max }) => Math.max(max, 1)).sort((a, b) => b - a);
  const few = Math.min(Math.ceil(times.length / 10), times.length - 1);
  const usual = times[few];
  return times[0] > 4 * usual
    ? 1.15 * (times.find((time) => time <= 2 * usual) ?? usual)
    : 1.05 * times[0];
}

/** @type {(loop: Loop) => HTMLElement[]} */
function seriesChart({ name, blocks }) {
  // Blocks are laid end to end: indices may start again, as in the segments of a restarted run.
  const edges = [0];
  for (const { iterations } of blocks)
    edges.push(edges[edges.length - 1] + Math.max(iterations, 1));
  const total = edges[blocks.length];
  const highest = topOfScale(blocks);
  /** @type {(which: "min" | "mean" | "max") => string[]} */
  const steps = (which) =>
    blocks.flatMap((block, i) =>
      [edges[i], edges[i + 1]].map(
        (x) => `${(100 * x) / total},${100 - 100 * Math.min(block[which] / highest, 1.1)}`,
      ),
    );
  const picture = shape("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none" });
  picture.append(
    shape("polygon", { points: [...steps("max"), ...steps("min").reverse()].join(" ") }),
    shape("polyline", { points: steps("mean").join(" ") }),
  );
  const cursor = element("div", { class: "cursor" });
  const described = { role: "application", "aria-label": `Time per iteration of ${name}` };
  const plot = element("div", { class: "plot", tabindex: 0, ...described }, picture, cursor);
  const offScale = [...blocks.keys()].filter((i) => blocks[i].max > highest);
  for (const i of offScale) {
    const mark = element("span", { class: "off-scale" }, "▲");
    mark.style.left = `${(50 * (edges[i] + edges[i + 1])) / total}%`;
    plot.append(mark);
  }
  const longest = duration(blocks[indexOfHighest(blocks.map(({ max }) => max))].max);
  const note = `▲ marks ${counted(offScale.length, "block")} above the scale, at up to ${longest}.`;
  const line = readout();

  let current = 0;
  const moveTo = (/** @type {number} */ index) => {
    current = clamp(index, 0, blocks.length - 1);
    cursor.style.left = `${(100 * edges[current]) / total}%`;
    cursor.style.width = `${(100 * (edges[current + 1] - edges[current])) / total}%`;
    line.textContent = describeBlock(blocks[current]);
  };
  onPointer(plot, (across) => moveTo(edges.filter((edge) => edge <= across * total).length - 1));
  onKeys(plot, {
    ArrowLeft: () => moveTo(current - 1),
    ArrowRight: () => moveTo(current + 1),
    Home: () => moveTo(0),
    End: () => moveTo(Infinity),
  });
  moveTo(indexOfHighest(blocks.map(({ mean }) => mean)));

  /** @type {(kind: string, labels: string[]) => HTMLElement} */
  const axis = (kind, labels) =>
    element("div", { class: kind }, ...labels.map((label) => element("span", {}, label)));
  const times = axis("times", [duration(highest), duration(highest / 2), "0"]);
  const indices = axis("indices", [
    `${blocks[0].first}`,
    "iteration",
    `${blocks[blocks.length - 1].last}`,
  ]);
  const chart = element("div", { class: "series" }, times, plot, indices);
  return offScale.length > 0 ? [chart, hint(note), line] : [chart, line];
}

/** @type {(loop: Loop) => HTMLElement} */
export function loopView(loop) {
  const each = duration(loop.inside / Math.max(loop.iterations, 1));
  const summary =
    ` ${integer(Math.round(loop.iterations))} iterations of ${each} take ` +
    `${duration(loop.inside)}, after ${duration(loop.before)} of start-up.`;
  const whyNone = loop.unfit
    ? "There is no series: the ranks or restart segments have block sizes that do not match."
    : "Add loop-report to RANKLAP_CONFIG to see how this changed over the run.";
  const series = loop.blocks.length > 0 ? seriesChart(loop) : [hint(whyNone)];
  return element("div", {}, element("p", {}, element("strong", {}, loop.name), summary), ...series);
}
