// The heat map has a row for each region and a column for each rank. A cell's colour shows how far
// the rank is from the region's median. A mean would let one slow rank colour all the others.

import { clamp, element, hint, indexOfHighest, legend, nameLabel } from "./dom.js";
import { onKeys, onNewWidth, readout, section } from "./dom.js";
import { amount, integer, percent, signed } from "./format.js";
import { heatColumns, hostBorders, hostLabels, outlyingHosts, rankLabels } from "./heat_axis.js";
import { rankNamer } from "./profile_presenter.js";

/** @import {ProfileData} from "./data" */
/** @import {State} from "./state.js" */

const cellHeight = 18;
const narrowestCell = 3;

/** @type {WeakMap<number[], number>} */
const medians = new WeakMap();

/** @type {(values: number[]) => number} */
function medianOfEntered(values) {
  if (!medians.has(values)) {
    const sorted = new Float64Array(values).sort();
    const entered = sorted.subarray(sorted.lastIndexOf(-1) + 1);
    medians.set(values, (entered[(entered.length - 1) >> 1] + entered[entered.length >> 1]) / 2);
  }
  return medians.get(values) ?? NaN;
}

export class HeatMap {
  /**
   * @param {State} state
   * @param {ProfileData} data
   */
  constructor(state, data) {
    this.state = state;
    this.tree = state.tree;
    this.data = data;
    this.nameOfRank = rankNamer(data);
    this.columns = heatColumns(data, false);
    this.outlying = this.columns.groups;
    this.quantity = { name: "", unit: "ns", absent: "" };
    /** @type {{cells: Float64Array, median: number}[]} The values of each row, in the order of the columns. */
    this.rows = [];

    this.canvas = element("canvas");
    this.cursor = element("div", { class: "cursor" });
    this.borders = element("div", { class: "borders" });
    this.plot = element("div", { class: "plot" }, this.canvas, this.borders, this.cursor);
    this.plot.style.height = `${data.heat.length * cellHeight}px`;
    this.corner = element("div", { class: "axis" });
    this.axis = element("div", { class: "axis" });
    this.labels = data.heat.map(({ region }) => this.makeLabel(region));
    const described = { role: "application", "aria-label": "Time by region and rank" };
    this.area = element("div", { class: "heat", tabindex: 0, ...described });
    this.area.append(this.corner, this.axis, element("div", {}, ...this.labels), this.plot);
    this.readout = readout();
    const all = this.tree.regionCount;
    const part =
      data.heat.length < all
        ? `These are the ${integer(data.heat.length)} longest of ${integer(all)} regions. `
        : "";
    this.root = section(
      "ranks",
      "Ranks",
      [
        legend("50% under the median", "ramp-both", "50% over"),
        state.checkbox("Self time", "self"),
        ...(data.hosts.length > 1 ? [state.checkbox("By host", "hosts")] : []),
      ],
      this.area,
      this.readout,
      hint(`${part}A striped cell has no value. The arrow keys move; S finds the slowest rank.`),
    );
    this.listen();
  }

  listen() {
    this.state.watch(["self", "metric", "hosts"], () => {
      this.takeValues();
      this.draw();
    });
    this.state.watch(["region", "rank"], () => this.showSelection());
    onNewWidth(this.plot, () => this.draw());
    document.addEventListener("themechange", () => this.draw());
    this.plot.addEventListener("pointermove", (event) => this.describe(...this.cellAt(event)));
    this.plot.addEventListener("pointerleave", () => this.describe(...this.selection()));
    this.plot.addEventListener("click", (event) => this.choose(...this.cellAt(event)));
    const move = (/** @type {number} */ down, /** @type {number} */ across) => () => {
      const [row, column] = this.selection();
      this.choose(row + down, column + across);
    };
    const toSlowest = () => {
      const row = Math.max(this.selection()[0], 0);
      this.choose(row, indexOfHighest(this.rows[row].cells));
    };
    onKeys(this.area, {
      ArrowUp: move(-1, 0),
      ArrowDown: move(1, 0),
      ArrowLeft: move(0, -1),
      ArrowRight: move(0, 1),
      Home: move(0, -Infinity),
      End: move(0, Infinity),
      s: toSlowest,
      S: toSlowest,
    });
  }

  /** @param {number} region */
  makeLabel(region) {
    const { nameParts, depths } = this.tree;
    const label = element(
      "div",
      { class: "label", title: this.tree.path(region) },
      nameLabel(nameParts[region]),
    );
    label.style.setProperty("--depth", String(depths[region] - 1));
    label.addEventListener("click", () => this.state.choose({ region }));
    return label;
  }

  /** Takes the metric that gives the colour if each rank's values are here, and otherwise the time. */
  takeValues() {
    const { self, metric, hosts } = this.state.chosen;
    const { heat, heatMetrics } = this.data;
    const measured = heatMetrics.find(({ name }) => name === metric);
    this.quantity = measured
      ? { name: measured.name, unit: measured.unit, absent: "no value" }
      : { name: self ? "self time" : "", unit: "ns", absent: "never entered" };
    this.columns = heatColumns(this.data, hosts);
    const { order } = this.columns;
    this.rows = heat.map((row, i) => {
      const values = measured ? measured.cells[i] : (self && row.self) || row.inclusive;
      const cells = new Float64Array(order.length);
      for (let column = 0; column < order.length; column += 1)
        cells[column] = values[order[column]] ?? -1;
      return { cells, median: medianOfEntered(values) };
    });
    this.outlying = outlyingHosts(this.columns, this.rows);
  }

  /**
   * Returns the selected cell. Its row is -1 if the selected region has none.
   * @type {() => [number, number]}
   */
  selection() {
    const { region, rank } = this.state.chosen;
    const row = this.data.heat.findIndex(
      (candidate) => candidate.region === this.tree.holderOf(region),
    );
    const column = this.columns.order.findIndex((index) => this.data.ranks[index] === rank);
    return [row, column >= 0 ? column : indexOfHighest(this.rows[row]?.cells ?? [])];
  }

  /**
   * Where ranks outnumber the pixels, a stripe shows the one furthest from the median, so that a
   * single outlier is never averaged away. Returns -1 if none of its ranks has a value.
   * @type {(row: number, stripe: number, stripes: number) => number}
   */
  outlierIn(row, stripe, stripes) {
    const { cells, median } = this.rows[row];
    const end = Math.floor(((stripe + 1) * cells.length) / stripes);
    let outlier = -1;
    for (let column = Math.floor((stripe * cells.length) / stripes); column < end; column += 1) {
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
    const outlier = this.outlierIn(row, Math.floor(across * this.canvas.width), this.canvas.width);
    return [row, outlier >= 0 ? outlier : Math.floor(across * this.data.ranks.length)];
  }

  /** Draws one pixel for each cell. The style sheet stretches the canvas. */
  draw() {
    const context = this.canvas.getContext("2d");
    const width = this.plot.clientWidth;
    if (!context || width === 0) return;
    const stripes = Math.min(this.data.ranks.length, Math.ceil(width / narrowestCell));
    this.canvas.width = stripes;
    this.canvas.height = this.rows.length;
    const [cool, neutral, warm] = ["--cool", "--neutral", "--warm"].map((name) => {
      const hexadecimal = getComputedStyle(this.canvas).getPropertyValue(name);
      return (hexadecimal.match(/\w\w/g) ?? []).map((pair) => Number.parseInt(pair, 16));
    });
    const image = context.createImageData(stripes, this.rows.length);
    this.rows.forEach(({ cells, median }, y) => {
      for (let x = 0; x < stripes; x += 1) {
        const column = this.outlierIn(y, x, stripes);
        if (column < 0) continue;
        const deviation = (cells[column] - median) / Math.max(median, 1);
        const strength = Math.min(1, 2 * Math.abs(deviation));
        const hue = deviation > 0 ? warm : cool;
        const pixel = 4 * (y * stripes + x);
        for (let i = 0; i < 3; i += 1)
          image.data[pixel + i] = neutral[i] + strength * (hue[i] - neutral[i]);
        image.data[pixel + 3] = 255;
      }
    });
    context.putImageData(image, 0, 0);

    const byHost = this.columns.groups.length > 0;
    this.corner.textContent = `${this.quantity.name || "time"} by ${byHost ? "host" : "rank"}`;
    if (!byHost) this.axis.replaceChildren(...rankLabels(this.data.ranks, width));
    this.borders.replaceChildren(...hostBorders(this.columns, width));
    this.showSelection();
  }

  /** @type {(row: number, column: number) => void} */
  choose(row, column) {
    const { heat, ranks } = this.data;
    const { region } = heat[clamp(row, 0, heat.length - 1)];
    this.state.choose({
      region,
      rank: ranks[this.columns.order[clamp(column, 0, ranks.length - 1)]],
    });
  }

  showSelection() {
    const [row, column] = this.selection();
    this.area.querySelector(".label.selected")?.classList.remove("selected");
    this.cursor.hidden = row < 0;
    this.describe(row, column);
    if (this.columns.groups.length > 0) {
      const chosen = this.columns.groups.filter(
        ({ first, end }) =>
          row >= 0 && this.state.chosen.rank !== null && column >= first && column < end,
      );
      const notable = [...chosen, ...this.outlying];
      this.axis.replaceChildren(...hostLabels(this.columns, this.plot.clientWidth, notable));
    }
    if (row < 0) return;
    this.labels[row].classList.add("selected");
    const top = row * cellHeight;
    this.cursor.style.top = `${top}px`;
    this.cursor.style.left = `${(100 * column) / this.data.ranks.length}%`;
    this.cursor.style.width = `${100 / this.data.ranks.length}%`;
    const lowest = top + this.plot.offsetTop + cellHeight - this.area.clientHeight;
    this.area.scrollTop = clamp(this.area.scrollTop, lowest, top);
  }

  /** @type {(row: number, column: number) => void} */
  describe(row, column) {
    const { region } = row < 0 ? this.state.chosen : this.data.heat[row];
    if (region === this.tree.top)
      return this.readout.replaceChildren("Point at a cell for its rank.");
    const text = row < 0 ? "has no row in the heat map." : this.cellText(row, column);
    this.readout.replaceChildren(...this.tree.described(region, text));
  }

  /** @type {(row: number, column: number) => string} */
  cellText(row, column) {
    const { name, unit, absent } = this.quantity;
    const { cells, median } = this.rows[row];
    const rank = this.nameOfRank(this.data.ranks[this.columns.order[column]]);
    if (cells[column] < 0) return `${rank}: ${absent}`;
    const ratio = cells[column] / median;
    const against =
      ratio >= 10
        ? `${integer(ratio)} times the median`
        : `${signed(ratio - 1, percent)} against the median`;
    const value = `${name} ${amount(cells[column], unit)}`.trim();
    return `${rank}: ${value}${median > 0 ? `, ${against} of ${amount(median, unit)}` : ""}${this.hostText(row, column)}`;
  }

  /**
   * Gives the mean of the column's host, where the columns are grouped by host.
   * @type {(row: number, column: number) => string}
   */
  hostText(row, column) {
    const host = this.columns.groups.find(({ end }) => column < end);
    if (!host) return "";
    const values = this.rows[row].cells.slice(host.first, host.end).filter((cell) => cell >= 0);
    const mean = values.reduce((sum, value) => sum + value, 0) / values.length;
    return `; the mean on ${host.name} is ${amount(Math.round(mean), this.quantity.unit)}`;
  }
}
