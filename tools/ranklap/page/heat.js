// The heat map has a row for each region and a column for each rank. A cell's colour shows how far
// the rank is from the region's median. A mean would let one slow rank colour all the others.

import { checkbox, clamp, duration, element, hint, legend, onKeys, onNewWidth } from "./dom.js";
import { percent, readout, section, signed, integer } from "./dom.js";
import { rankNamer } from "./presenter.js";

/** @import {ProfileData} from "./data" */
/** @import {Tree} from "./tree.js" */

const cellHeight = 18;
const narrowestCell = 3;

/** @type {(cells: number[]) => number} */
function medianOfEntered(cells) {
  const entered = Int32Array.from(cells.filter((cell) => cell >= 0)).sort();
  return (entered[(entered.length - 1) >> 1] + entered[entered.length >> 1]) / 2;
}

export class HeatMap {
  /**
   * @param {Tree} tree
   * @param {ProfileData} data
   */
  constructor(tree, data) {
    this.tree = tree;
    this.rows = data.heat;
    this.ranks = data.ranks;
    this.nameOfRank = rankNamer(data);
    /** @type {"inclusive" | "self"} */
    this.time = "inclusive";
    this.row = 0;
    this.column = 0;

    this.canvas = element("canvas");
    this.cursor = element("div", { class: "cursor" });
    this.plot = element("div", { class: "plot" }, this.canvas, this.cursor);
    this.plot.style.height = `${this.rows.length * cellHeight}px`;
    const labels = element("div", {}, ...this.rows.map(({ region }) => this.makeLabel(region)));
    const described = { role: "application", "aria-label": "Time by region and rank" };
    this.area = element("div", { class: "heat", tabindex: 0, ...described });
    this.area.append(element("div", { class: "axis" }, "Rank"), this.makeAxis(), labels, this.plot);
    this.readout = readout();
    const selfTime = checkbox("Self time", (checked) => {
      this.time = checked ? "self" : "inclusive";
      this.draw();
    });
    const part =
      this.rows.length < tree.size
        ? `These are the ${integer(this.rows.length)} longest of ${integer(tree.size)} regions. `
        : "";
    this.root = section(
      "ranks",
      "Ranks",
      [legend("50% under the median", "ramp-both", "50% over"), selfTime],
      this.area,
      this.readout,
      hint(
        `${part}A striped cell was never entered. The arrow keys move; S finds the slowest rank.`,
      ),
    );
    this.follow = (/** @type {number} */ region) => {
      const row = this.rows.findIndex((candidate) => candidate.region === region);
      if (row >= 0) this.moveTo(row, this.slowestIn(row));
    };
    tree.listeners.push(this.follow);
    this.listen();
  }

  listen() {
    onNewWidth(this.plot, () => this.draw());
    document.addEventListener("themechange", () => this.draw());
    this.plot.addEventListener("pointermove", (event) => this.describe(...this.cellAt(event)));
    this.plot.addEventListener("pointerleave", () => this.describe(this.row, this.column));
    this.plot.addEventListener("click", (event) => this.choose(...this.cellAt(event)));
    const toSlowest = () => this.choose(this.row, this.slowestIn(this.row));
    onKeys(this.area, {
      ArrowUp: () => this.choose(this.row - 1, this.column),
      ArrowDown: () => this.choose(this.row + 1, this.column),
      ArrowLeft: () => this.choose(this.row, this.column - 1),
      ArrowRight: () => this.choose(this.row, this.column + 1),
      Home: () => this.choose(this.row, 0),
      End: () => this.choose(this.row, Infinity),
      s: toSlowest,
      S: toSlowest,
    });
  }

  /** @param {number} region */
  makeLabel(region) {
    const { names, depths } = this.tree;
    const label = element("div", { class: "label", title: this.tree.path(region) }, names[region]);
    label.style.paddingLeft = `${8 + 10 * Math.min(depths[region] - 1, 10)}px`;
    label.addEventListener("click", () => this.tree.select(region));
    return label;
  }

  makeAxis() {
    const count = this.ranks.length;
    const least = count / 16;
    const power = 10 ** Math.floor(Math.log10(Math.max(least, 1)));
    const step = power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
    const axis = element("div", { class: "axis" });
    for (let column = 0; column < count; column += step) {
      const tick = element("span", {}, String(this.ranks[column]));
      tick.style.left = `${(100 * column) / count}%`;
      if (step === 1) tick.style.width = `${100 / count}%`;
      axis.append(tick);
    }
    return axis;
  }

  /** @param {number} row */
  slowestIn(row) {
    const { cells } = this.rows[row][this.time];
    return cells.reduce((best, cell, column) => (cell > cells[best] ? column : best), 0);
  }

  /**
   * Where ranks outnumber the pixels, a stripe shows the one furthest from the median, so that a
   * single outlier is never averaged away. Returns -1 if none of its ranks entered.
   * @type {(cells: number[], median: number, stripe: number) => number}
   */
  outlierIn(cells, median, stripe) {
    const start = (/** @type {number} */ at) => Math.floor((at * cells.length) / this.canvas.width);
    let outlier = -1;
    for (let column = start(stripe); column < start(stripe + 1); column += 1) {
      if (cells[column] < 0) continue;
      if (outlier < 0 || Math.abs(cells[column] - median) > Math.abs(cells[outlier] - median))
        outlier = column;
    }
    return outlier;
  }

  /** @type {(event: MouseEvent) => [number, number]} */
  cellAt(event) {
    const box = this.plot.getBoundingClientRect();
    const across = clamp((event.clientX - box.left) / box.width, 0, 0.999999);
    const row = clamp(Math.floor((event.clientY - box.top) / cellHeight), 0, this.rows.length - 1);
    const { cells } = this.rows[row][this.time];
    const outlier = this.outlierIn(
      cells,
      medianOfEntered(cells),
      Math.floor(across * this.canvas.width),
    );
    return [row, outlier >= 0 ? outlier : Math.floor(across * cells.length)];
  }

  /** Draws one pixel for each cell. The style sheet stretches the canvas. */
  draw() {
    const context = this.canvas.getContext("2d");
    if (!context || this.plot.clientWidth === 0) return;
    const stripes = Math.min(this.ranks.length, Math.ceil(this.plot.clientWidth / narrowestCell));
    this.canvas.width = stripes;
    this.canvas.height = this.rows.length;
    const [cool, neutral, warm] = ["--cool", "--neutral", "--warm"].map((name) => {
      this.canvas.style.color = `var(${name})`;
      return (getComputedStyle(this.canvas).color.match(/\d+/g) ?? []).map(Number);
    });
    const image = context.createImageData(stripes, this.rows.length);
    this.rows.forEach((row, y) => {
      const { cells } = row[this.time];
      const median = medianOfEntered(cells);
      for (let x = 0; x < stripes; x += 1) {
        const column = this.outlierIn(cells, median, x);
        if (column < 0) continue;
        const deviation = (cells[column] - median) / Math.max(median, 1);
        const strength = Math.min(1, 2 * Math.abs(deviation));
        const hue = deviation > 0 ? warm : cool;
        const pixel = neutral.map((part, i) => part + strength * (hue[i] - part));
        image.data.set([...pixel, 255], 4 * (y * stripes + x));
      }
    });
    context.putImageData(image, 0, 0);
    this.moveTo(this.row, this.column);
  }

  /** @type {(row: number, column: number) => void} */
  choose(row, column) {
    this.moveTo(row, column);
    this.tree.select(this.rows[this.row].region, this.follow);
  }

  /** @type {(row: number, column: number) => void} */
  moveTo(row, column) {
    this.row = clamp(row, 0, this.rows.length - 1);
    this.column = clamp(column, 0, this.ranks.length - 1);
    const top = this.row * cellHeight;
    this.cursor.style.top = `${top}px`;
    this.cursor.style.left = `${(100 * this.column) / this.ranks.length}%`;
    this.cursor.style.width = `${100 / this.ranks.length}%`;
    const lowest = top + this.plot.offsetTop + cellHeight - this.area.clientHeight;
    this.area.scrollTop = clamp(this.area.scrollTop, lowest, top);
    this.describe(this.row, this.column);
  }

  /** @type {(row: number, column: number) => void} */
  describe(row, column) {
    const { region } = this.rows[row];
    const { unit, cells } = this.rows[row][this.time];
    const median = medianOfEntered(cells);
    const against =
      median > 0 ? `, ${signed(cells[column] / median - 1, percent)} against the median` : "";
    const time = cells[column] < 0 ? "never entered" : duration(cells[column] * unit) + against;
    const path = element("strong", {}, this.tree.path(region));
    this.readout.replaceChildren(path, ` ${this.nameOfRank(this.ranks[column])}: ${time}`);
  }
}
