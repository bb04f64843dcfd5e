// This chart shows the time per iteration over the run: the min, mean and max over the ranks.

import { clamp, duration, element, hint, onKeys, readout, integer } from "./dom.js";

/** @import {Block, Loop} from "./data" */

/** @type {(tag: string, attributes: Record<string, string>) => SVGElement} */
function shape(tag, attributes) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  return made;
}

/** @type {(block: Block) => string} */
function describeBlock({ first, last, min, mean, max, slowest }) {
  const which = first === last ? `Iteration ${first}:` : `Iterations ${first} to ${last}: each`;
  const range = `, from ${duration(min)} to ${duration(max)} (rank ${slowest}) over the ranks`;
  return `${which} ${duration(mean)}${min < max ? range : ""}`;
}

/** @type {(loop: Loop) => HTMLElement[]} */
function seriesChart({ name, blocks }) {
  // Blocks are laid end to end: indices may start again, as in the segments of a restarted run.
  const edges = [0];
  for (const { iterations } of blocks)
    edges.push(edges[edges.length - 1] + Math.max(iterations, 1));
  const total = edges[blocks.length];
  const highest = 1.05 * blocks.reduce((most, { max }) => Math.max(most, max), 1);
  /** @type {(which: "min" | "mean" | "max") => string[]} */
  const steps = (which) =>
    blocks.flatMap((block, i) =>
      [edges[i], edges[i + 1]].map(
        (x) => `${(100 * x) / total},${100 - (100 * block[which]) / highest}`,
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
  const line = readout();

  let current = 0;
  const moveTo = (/** @type {number} */ index) => {
    current = clamp(index, 0, blocks.length - 1);
    cursor.style.left = `${(100 * edges[current]) / total}%`;
    cursor.style.width = `${(100 * (edges[current + 1] - edges[current])) / total}%`;
    line.textContent = describeBlock(blocks[current]);
  };
  plot.addEventListener("pointermove", (event) => {
    const box = plot.getBoundingClientRect();
    const x = (total * (event.clientX - box.left)) / box.width;
    moveTo(edges.filter((edge) => edge <= x).length - 1);
  });
  onKeys(plot, {
    ArrowLeft: () => moveTo(current - 1),
    ArrowRight: () => moveTo(current + 1),
    Home: () => moveTo(0),
    End: () => moveTo(Infinity),
  });
  moveTo(blocks.reduce((best, block, i) => (block.mean > blocks[best].mean ? i : best), 0));

  /** @type {(kind: string, labels: string[]) => HTMLElement} */
  const axis = (kind, labels) =>
    element("div", { class: kind }, ...labels.map((label) => element("span", {}, label)));
  const times = axis("times", [duration(highest), duration(highest / 2), "0"]);
  const indices = axis("indices", [
    `${blocks[0].first}`,
    "iteration",
    `${blocks[blocks.length - 1].last}`,
  ]);
  return [element("div", { class: "series" }, times, plot, indices), line];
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
