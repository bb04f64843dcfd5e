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
    /** @type {Set<number>} The rows that lead to a match. */
    this.leading = new Set();
    /** @type {Set<number>} The rows that lead to one that has been selected. */
    this.revealed = new Set();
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

  /**
   * Opens as many whole levels of regions as a reader can take in, and the largest functions of
   * the time outside them.
   */
  openAtFirst() {
    const { tree } = this;
    const regionsIn = (/** @type {number} */ row) =>
      tree.children[row].filter((child) => !tree.isCall(child));
    const expanded = new Set([tree.top]);
    let level = regionsIn(tree.top);
    for (let rows = level.length; level.length > 0;) {
      const next = level.flatMap(regionsIn);
      rows += next.length;
      if (rows > rowsOpenAtFirst && level.length > 1) break;
      for (const row of level) if (regionsIn(row).length > 0) expanded.add(row);
      level = next;
    }
    const { weight } = this.presenterOf(false);
    const whole = tree.children[tree.top].reduce((sum, root) => sum + weight(root), 0);
    for (let row = tree.outside ?? tree.firstCall; row < tree.size; row += 1) {
      const holder = tree.holderOf(row);
      if ((holder === tree.outside || holder === tree.top) && weight(row) > whole / 10)
        expanded.add(row);
    }
    return expanded;
  }

  /**
   * Beside regions, a function has a row only once the reader has asked for it.
   * @param {number} row
   */
  rowsIn(row) {
    const children = this.tree.children[row];
    const hasRegions = !this.tree.isCall(children[0]);
    const isAskedFor = (/** @type {number} */ child) =>
      !hasRegions ||
      !this.tree.isCall(child) ||
      this.leading.has(child) ||
      this.revealed.has(child);
    return children.filter((child) => isAskedFor(child) && (this.kept?.has(child) ?? true));
  }

  /** @param {number} row */
  reveal(row) {
    const above = this.tree.ancestors(row);
    for (const each of above) this.expanded.add(each);
    for (const each of [...above, row]) this.revealed.add(each);
  }

  /** @param {number} row */
  canOpen(row) {
    return row !== this.tree.top && this.tree.children[row].length > 0;
  }

  /**
   * Keeps only the rows of these regions, those that lead to them and those inside them.
   * @param {Set<number> | undefined} regions
   */
  keep(regions) {
    this.matches = this.kept = regions && new Set([...regions].map((each) => this.rowOf(each)));
    const { parents, top } = this.tree;
    this.matches?.delete(top); // A function has no row in the flat list.
    const leading = (this.leading = new Set(this.matches));
    if (!this.matches) return;
    for (const row of leading) {
      if (!this.tree.isCall(this.tree.children[row][0])) this.expanded.add(row);
      this.expanded.add(parents[row] ?? top);
      leading.add(parents[row] ?? top);
    }
    const inside = new Set(this.matches);
    parents.forEach((parent, row) => inside.has(parent) && inside.add(row));
    this.kept = new Set([...leading, ...inside]);
  }

  /**
   * @param {number} sign The direction of the sort. 0 keeps the order of the data.
   * @param {(row: number) => number} [value] What is sorted, if not the names.
   */
  list(sign, value) {
    const { names, top } = this.tree;
    /** @type {(a: number, b: number) => number} */
    const order = (a, b) => sign * (value ? value(a) - value(b) : compareNames(names[a], names[b]));
    const rows = [];
    const pending = [top];
    for (let row; (row = pending.pop()) !== undefined;) {
      if (row !== top) rows.push(row);
      if (!this.expanded.has(row)) continue;
      const shown = this.rowsIn(row);
      if (sign !== 0) shown.sort(order);
      for (const child of shown.reverse()) pending.push(child);
    }
    return rows;
  }
}
