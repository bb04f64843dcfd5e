// The log-log plot of time against cores. It shows the whole run, and beside it the selected region
// or else the self times that the findings name. Each has a dashed line for ideal scaling.

import { clamp, element, hint, indexOfHighest, nameLabel, onKeys } from "./dom.js";
import { onNewWidth, onPointer, readout, section, shape } from "./dom.js";
import { integer } from "./format.js";
import { describePoint } from "./scaling_presenter.js";

/** @import {ScalingData, ScalingPoint} from "./data" */
/** @import {State} from "./state.js" */

const plotHeight = 320;
const plotMargin = { left: 56, right: 22, top: 12, bottom: 40 };

/**
 * Returns a function that places a value between two pixel positions on a logarithmic axis.
 * @type {(least: number, most: number, from: number, to: number) => (value: number) => number}
 */
function logAxis(least, most, from, to) {
  return (value) => from + ((to - from) * Math.log(value / least)) / Math.log(most / least);
}

const timeUnits = [
  { name: "ns", ns: 1, below: 1000 },
  { name: "µs", ns: 1e3, below: 1000 },
  { name: "ms", ns: 1e6, below: 1000 },
  { name: "s", ns: 1e9, below: 60 },
  { name: "min", ns: 60e9, below: 60 },
  { name: "h", ns: 3600e9, below: 1e6 },
];

/**
 * Returns the times in that range that are round in their unit, as many as have room for a label.
 * @type {(least: number, most: number, y: (time: number) => number) => {time: number, label: string}[]}
 */
function timeTicks(least, most, y) {
  const decades = Math.log10(most / least);
  const factors = decades > 3 ? [1] : decades > 0.8 ? [1, 2, 5] : [1, 1.5, 2, 3, 4, 5, 7];
  const ticks = [];
  let taken = Infinity;
  for (const { name, ns, below } of timeUnits) {
    for (let power = 1; power < below; power *= 10) {
      for (const count of factors.map((factor) => factor * power)) {
        const time = count * ns;
        if (count >= below || time < least || time > most || y(time) > taken) continue;
        taken = y(time) - 14;
        ticks.push({ time, label: `${count} ${name}` });
      }
    }
  }
  return ticks;
}

export class ScalingPlot {
  /**
   * @param {State} state
   * @param {ScalingData} data
   */
  constructor(state, data) {
    this.state = state;
    this.data = data;
    /** The index of the size that the readout describes. */
    this.size = data.sizes.length - 1;
    /** A study of how to divide the same cores among ranks and threads has threads on its axis. */
    this.isByThreads = data.sizes.every(({ cores }) => cores === data.sizes[0].cores);
    /** @type {number[]} Where each size lies, in pixels from the left. */
    this.places = [];
    const title = `Time against ${this.isByThreads ? "threads" : "cores"}`;
    const described = { role: "application", "aria-label": title };
    this.area = element("div", { class: "scaling", tabindex: 0, ...described });
    this.area.style.height = `${plotHeight}px`;
    this.key = element("div", { class: "key" });
    this.readout = readout();
    const help =
      "Both axes are logarithmic. A dashed line is ideal scaling, and a bar spans the repeats. " +
      "Left and right move between the sizes.";
    this.root = section("scaling", title, [], this.key, this.area, this.readout, hint(help));

    state.watch(["region", "self", "size"], () => {
      const size = data.sizes.findIndex(({ short }) => short === state.chosen.size);
      this.size = size < 0 ? data.sizes.length - 1 : size;
      this.draw();
    });
    onNewWidth(this.area, () => this.draw());
    onPointer(this.area, (across) => {
      const x = across * this.area.clientWidth;
      this.moveTo(indexOfHighest(this.places.map((place) => -Math.abs(place - x))));
    });
    onKeys(this.area, {
      ArrowLeft: () => this.moveTo(this.size - 1),
      ArrowRight: () => this.moveTo(this.size + 1),
    });
  }

  /** @param {number} size */
  moveTo(size) {
    const { short } = this.data.sizes[clamp(size, 0, this.data.sizes.length - 1)];
    if (short !== this.state.chosen.size) this.state.choose({ size: short, view: "scaling" });
  }

  showsSelfTimes() {
    const { tree, chosen } = this.state;
    return chosen.self || chosen.region === tree.top;
  }

  /** @param {number} region */
  pointsOf(region) {
    const { wholeRun, regions } = this.data;
    if (region === this.state.tree.top) return wholeRun;
    return regions[this.showsSelfTimes() ? "self" : "inclusive"].points[region];
  }

  draw() {
    const { tree, chosen } = this.state;
    const named = this.data.findings.map(({ region }) => region).filter((region) => region >= 0);
    const shown = [tree.top, ...(chosen.region === tree.top ? named : [chosen.region])];
    const times = shown
      .flatMap((region) => this.pointsOf(region))
      .flatMap((point) => (point ? [point.min, point.max, point.ideal] : []))
      .filter((time) => time > 0);
    const least = Math.min(...times) / 1.3;
    const most = Math.max(...times) * 1.3;
    const counts = this.data.sizes.map(({ cores, threads }) =>
      this.isByThreads ? threads : cores,
    );
    const right = this.area.clientWidth - plotMargin.right;
    this.places = counts.map(
      logAxis(counts[0], counts[counts.length - 1], plotMargin.left + 12, right),
    );
    const y = logAxis(least, most, plotHeight - plotMargin.bottom, plotMargin.top);

    const picture = shape("svg", {});
    for (const { time, label } of timeTicks(least, most, y)) {
      picture.append(
        shape("line", {
          class: "rule",
          x1: plotMargin.left,
          x2: right + 12,
          y1: y(time),
          y2: y(time),
        }),
        shape("text", { class: "time", x: plotMargin.left - 6, y: y(time) + 4 }, label),
      );
    }
    picture.append(...this.sizeAxis(right));
    picture.append(...shown.map((region, line) => this.series(this.pointsOf(region), line, y)));
    this.area.replaceChildren(picture);
    // Empty entries keep the key's height, so that a choice does not move the views below.
    const entries = Array.from({ length: 1 + Math.max(named.length, 1) }, (_, line) =>
      line < shown.length ? this.keyEntry(shown, line) : element("span"),
    );
    this.key.replaceChildren(...entries);

    const { label } = this.data.sizes[this.size];
    const text = `on ${label}: ${describePoint(this.pointsOf(chosen.region)[this.size])}`;
    this.readout.replaceChildren(
      ...(chosen.region === tree.top
        ? [element("strong", {}, "Whole run"), element("div", {}, ` ${text}`)]
        : tree.described(chosen.region, chosen.self ? `self time ${text}` : text)),
    );
  }

  /** @param {number} right */
  sizeAxis(right) {
    const bottom = plotHeight - plotMargin.bottom;
    const middle = (plotMargin.left + right) / 2;
    const title = this.isByThreads ? "ranks × threads" : "cores (ranks × threads)";
    const shapes = [shape("text", { x: middle, y: plotHeight - 4 }, title)];
    let taken = 0;
    this.places.forEach((x, size) => {
      const kind = size === this.size ? "rule current" : "rule";
      shapes.push(shape("line", { class: kind, x1: x, x2: x, y1: plotMargin.top, y2: bottom }));
      const { short, cores } = this.data.sizes[size];
      const label = this.isByThreads ? short : integer(cores);
      if (x - 4 * label.length < taken) return;
      taken = x + 4 * label.length + 6;
      shapes.push(shape("text", { x, y: bottom + 16 }, label));
    });
    return shapes;
  }

  /** @type {(points: (ScalingPoint | null)[], line: number, y: (time: number) => number) => SVGElement} */
  series(points, line, y) {
    const placed = points.flatMap((point, i) =>
      point?.time ? [{ ...point, x: this.places[i] }] : [],
    );
    const measured = placed.map(({ x, time }) => `${x},${y(time)}`);
    const ideals = placed
      .filter(({ ideal }) => ideal > 0)
      .map(({ x, ideal }) => `${x},${y(ideal)}`);
    const group = shape("g", { class: `line-${line}` });
    group.append(
      shape("polyline", { class: "ideal", points: ideals.join(" ") }),
      shape("polyline", { class: "measured", points: measured.join(" ") }),
    );
    for (const { x, time, min, max } of placed) {
      if (min > 0) group.append(shape("line", { x1: x, x2: x, y1: y(min), y2: y(max) }));
      group.append(shape("circle", { cx: x, cy: y(time), r: 3.5 }));
    }
    return group;
  }

  /**
   * A name that another line has too comes with the nearest region above it that tells them apart.
   * @type {(shown: number[], line: number) => HTMLElement}
   */
  keyEntry(shown, line) {
    const { tree } = this.state;
    const region = shown[line];
    const outwards = (/** @type {number} */ at) => [at, ...tree.ancestors(at).reverse()];
    const own = outwards(region);
    const differsAt = (/** @type {number} */ other) =>
      outwards(other).findIndex((at, i) => tree.names[at] !== tree.names[own[i]]);
    const levels = [...new Set(shown.map(differsAt))].filter(
      (level) => level > 0 && own[level] < tree.top,
    );
    const above = levels
      .sort((a, b) => b - a)
      .flatMap((level) => [nameLabel(tree.nameParts[own[level]]), "›"]);
    const name = nameLabel(region === tree.top ? ["whole run"] : tree.nameParts[region]);
    const sample = element("i", { class: `line-${line}` });
    const entry = element("span", { title: tree.path(region) }, sample, ...above, name);
    if (region !== tree.top && this.showsSelfTimes()) entry.append(element("small", {}, "self"));
    return entry;
  }
}
