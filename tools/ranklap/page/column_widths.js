// Makes the table's columns as wide as their numbers need, and finds those that are wholly in view.

import { clamp } from "./dom.js";

/** @import {Column} from "./presenter.js" */

const cellPadding = 20;
const longestHeading = 190;

/** @type {WeakMap<Column, number>} */
const measuredColumns = new WeakMap();

/** @type {(column: Column, rows: number) => number} */
function neededWidth({ title, text }, rows) {
  let longest = "";
  for (let row = 0; row < rows; row += 1) {
    const own = text(row);
    if (own.length > longest.length) longest = own;
  }
  const context = /** @type {CanvasRenderingContext2D} */ (
    document.createElement("canvas").getContext("2d")
  );
  const { fontFamily, fontSize } = getComputedStyle(document.body);
  // The table's digits are all as wide as a zero, and another text of this length may be wider.
  context.font = `${fontSize} ${fontFamily}`;
  const numbers = context.measureText(longest.replace(/\d/g, "0")).width + 4;
  context.font = `600 12px ${fontFamily}`;
  const heading = Math.min(context.measureText(`↓ ${title}`).width, longestHeading - cellPadding);
  return Math.ceil(Math.max(numbers, heading)) + cellPadding;
}

export class ColumnWidths {
  /**
   * Where the columns do not all fit, the names take what a whole number of them leaves.
   * @param {Column[]} columns
   * @param {number} rows
   * @param {number} room The width of the table.
   */
  constructor(columns, rows, room) {
    this.room = room;
    this.widths = columns.map((each) => {
      const width = measuredColumns.get(each) ?? neededWidth(each, rows);
      measuredColumns.set(each, width);
      return width;
    });
    const leastForNames = clamp(0.42 * room, 100, 280);
    /** The left edge of each column, and then the right edge of the last. */
    this.edges = [0];
    for (const width of this.widths) this.edges.push(this.edges[this.edges.length - 1] + width);
    const fitting = this.edges.filter((edge) => edge <= room - leastForNames).pop() ?? 0;
    const widest = this.widths.reduce((most, width) => Math.max(most, width), 0);
    this.names = Math.max(room - Math.max(fitting, widest), 60);
  }

  /** @param {HTMLElement} grid */
  applyTo({ style, classList }) {
    classList.toggle("scrolls", this.names + this.edges[this.widths.length] > this.room);
    const all = [this.names, ...this.widths];
    style.setProperty("--columns", all.map((width) => `${width}px`).join(" "));
    style.setProperty("--row-width", `${this.names + this.edges[this.widths.length]}px`);
    style.setProperty("--indent", this.names < 240 ? "7px" : "14px");
    style.scrollPaddingLeft = `${this.names}px`;
  }

  /**
   * Returns whether a part of the column's numbers may be under the names or beyond the edge.
   * @type {(column: number, scrolled: number) => boolean}
   */
  isCut(column, scrolled) {
    const slack = cellPadding / 2 - 2;
    const right = scrolled + this.room - this.names;
    return this.edges[column] < scrolled - slack || this.edges[column + 1] > right + slack;
  }
}
