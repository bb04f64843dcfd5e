// Decides which rows the table has, and in what order: by what is open, sorted and searched for.
// The flat list is a tree too, in which every name is a root.

/** @import {Presenter} from "./presenter.js" */
/** @import {Tree} from "./tree.js" */

const rowsOpenAtFirst = 300;
const compareNames = new Intl.Collator("en", { numeric: true }).compare;

export class Rows {
  /**
   * @param {Tree} tree
   * @param {(bySelf: boolean) => Presenter} presenterOf
   * @param {{rowOf: number[], regionOf: number[]}} [links] How a flat list's rows stand for regions.
   */
  constructor(tree, presenterOf, links) {
    this.tree = tree;
    this.presenterOf = presenterOf;
    this.links = links;
    /** The sorted column: 0 is the name, and the others follow. -1 keeps the order of the data. */
    this.sortedBy = -1;
    this.descending = false;
    /** @type {Set<number> | undefined} The rows that match the search, if there is one. */
    this.matches = undefined;
    /** @type {Set<number> | undefined} Those, and the rows above and below them. */
    this.kept = undefined;
    this.expanded = this.openAtFirst();
  }

  /** @param {number} region */
  rowOf(region) {
    return this.links ? (this.links.rowOf[region] ?? this.tree.top) : region;
  }

  /** @param {number} row */
  regionOf(row) {
    return this.links ? this.links.regionOf[row] : row;
  }

  /** Opens as many whole levels as a reader can take in. */
  openAtFirst() {
    const expanded = new Set([this.tree.top]);
    let level = this.tree.children[this.tree.top];
    for (let rows = level.length; level.length > 0;) {
      const next = level.flatMap((row) => this.tree.children[row]);
      rows += next.length;
      if (rows > rowsOpenAtFirst && level.length > 1) break;
      for (const row of level) expanded.add(row);
      level = next;
    }
    return expanded;
  }

  /** @param {number} row */
  canOpen(row) {
    return row !== this.tree.top && this.tree.children[row].length > 0;
  }

  /**
   * A second call reverses the order, and a third restores that of the data.
   * @param {number} index
   */
  sortBy(index) {
    const atFirst = index > 0;
    const again = this.sortedBy === index;
    this.sortedBy = again && this.descending !== atFirst ? -1 : index;
    this.descending = again ? !atFirst : atFirst;
  }

  /**
   * Keeps only the rows of these regions, those that lead to them and those inside them.
   * @param {Set<number> | undefined} regions
   */
  keep(regions) {
    this.matches = this.kept = regions && new Set([...regions].map((each) => this.rowOf(each)));
    if (!this.matches) return;
    const { parents, top } = this.tree;
    const leading = new Set(this.matches);
    for (const row of leading) {
      this.expanded.add(row);
      leading.add(parents[row] ?? top);
    }
    const inside = new Set(this.matches);
    parents.forEach((parent, row) => inside.has(parent) && inside.add(row));
    this.kept = new Set([...leading, ...inside]);
  }

  /** @param {Presenter} presenter */
  list(presenter) {
    const { names, children, top } = this.tree;
    const value = presenter.columns[this.sortedBy - 1]?.value;
    const sign = this.descending ? -1 : 1;
    /** @type {(a: number, b: number) => number} */
    const order = (a, b) => sign * (value ? value(a) - value(b) : compareNames(names[a], names[b]));
    const rows = [];
    const pending = [top];
    for (let row; (row = pending.pop()) !== undefined;) {
      if (row !== top) rows.push(row);
      if (!this.expanded.has(row)) continue;
      const shown = children[row].filter((child) => this.kept?.has(child) ?? true);
      if (this.sortedBy >= 0) shown.sort(order);
      for (const child of shown.reverse()) pending.push(child);
    }
    return rows;
  }
}
