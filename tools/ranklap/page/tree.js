// The regions as a tree, and the one selected region that all views share.

/** @import {Paths} from "./data" */

export class Tree {
  /**
   * @param {Paths} paths
   * @param {number} [outside] The entry that is no region, but the time outside them all.
   */
  constructor(paths, outside) {
    this.size = paths.name.length;
    this.outside = outside;
    /** The index that stands for the whole run, above all the roots. */
    this.top = this.size;
    this.names = [...paths.name, "all"];
    this.parents = paths.parent.map((parent) => (parent < 0 ? this.top : parent));
    /** @type {number[][]} */
    this.children = this.names.map(() => []);
    this.depths = this.names.map(() => 0);
    this.parents.forEach((parent, region) => {
      this.children[parent].push(region);
      this.depths[region] = this.depths[parent] + 1;
    });
    this.selected = this.top;
    /** @type {((region: number) => void)[]} */
    this.listeners = [];
  }

  /**
   * Returns the regions above this one, outermost first.
   * @param {number} region
   */
  ancestors(region) {
    const found = [];
    for (let at = region; at !== this.top; at = this.parents[at]) found.push(this.parents[at]);
    return found.reverse();
  }

  /** @param {number} region */
  path(region) {
    const steps = [...this.ancestors(region).slice(1), region];
    const names = steps.slice(-12).map((step) => this.names[step]);
    return (steps.length > names.length ? ["…", ...names] : names).join(" › ");
  }

  /**
   * Selects a region, and notifies every view except the one that selected it.
   * @param {number} region
   * @param {(region: number) => void} [source]
   */
  select(region, source) {
    this.selected = region;
    for (const listener of this.listeners) if (listener !== source) listener(region);
  }
}
