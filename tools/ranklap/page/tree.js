// The regions as a tree, and below them the functions of profile.samples. A region is an index into
// the lists of the page's data. The views treat a function as one more region.

import { element, nameLabel } from "./dom.js";

/** @import {Paths} from "./data" */

/**
 * Splits a C++ name after each "::" that is outside brackets.
 * @param {string} name
 */
export function scopesOf(name) {
  const scopes = [""];
  let depth = 0;
  for (const piece of name.split(/(?<=::)/)) {
    scopes[scopes.length - 1] += piece;
    depth += piece.split(/[<(]/).length - piece.split(/[>)]/).length;
    if (depth <= 0 && piece.endsWith("::")) scopes.push("");
  }
  return scopes;
}

/**
 * A function is best known by its own name, unless that is too long to keep whole.
 * @param {string[]} parts
 */
function functionParts(parts) {
  const scopes = scopesOf(parts.join(""));
  const own = scopes.pop() ?? "";
  return own.length > 32 ? parts : scopes.length > 0 ? [scopes.join(""), own] : [own];
}

export class Tree {
  /**
   * @param {Paths} paths
   * @param {Paths} calls
   */
  constructor(paths, calls = { name: [], parent: [] }) {
    this.firstCall = paths.name.length;
    this.size = this.firstCall + calls.name.length;
    this.regionCount = this.firstCall - (paths.outside === undefined ? 0 : 1);
    /** The entry that is no region, but the time outside them all. */
    this.outside = paths.outside;
    /** The index that stands for the whole run, above all the roots. */
    this.top = this.size;
    this.nameParts = [...paths.name, ...calls.name.map(functionParts), ["all"]];
    this.names = this.nameParts.map((parts) => parts.join(""));
    this.parents = [...paths.parent, ...calls.parent].map((parent) =>
      parent < 0 ? this.top : parent,
    );
    /** @type {number[][]} */
    this.children = this.names.map(() => []);
    this.depths = this.names.map(() => 0);
    this.parents.forEach((parent, region) => {
      this.children[parent].push(region);
      this.depths[region] = this.depths[parent] + 1;
    });
  }

  /** @param {number} region */
  isCall(region) {
    return region >= this.firstCall && region !== this.top;
  }

  /**
   * Returns the region itself, or for a function the region that it ran in.
   * @param {number} region
   */
  holderOf(region) {
    while (this.isCall(region)) region = this.parents[region];
    return region;
  }

  /**
   * Returns the name in an address. A function may share its name with a sibling, and is then numbered.
   * @param {number} region
   */
  key(region) {
    const name = this.names[region];
    if (!this.isCall(region)) return name;
    const alike = this.children[this.parents[region]].filter((each) => this.names[each] === name);
    return alike[0] === region ? name : `${name} #${alike.indexOf(region) + 1}`;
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

  /**
   * Returns the names from a root down to the region.
   * @param {number} region
   */
  steps(region) {
    return [...this.ancestors(region), region].slice(1).map((step) => this.key(step));
  }

  /**
   * Follows names down from the top for as long as they exist, and returns where that ends.
   * @param {string[]} steps
   */
  follow(steps) {
    let at = this.top;
    for (const name of steps) {
      const child = this.children[at].find(
        (each) => name.startsWith(this.names[each]) && this.key(each) === name,
      );
      if (child === undefined) break;
      at = child;
    }
    return at;
  }

  /** @param {number} region */
  path(region) {
    const steps = this.steps(region);
    return (steps.length > 12 ? ["…", ...steps.slice(-12)] : steps).join(" › ");
  }

  /**
   * Shows the path on one line, on which the region's own name has the first claim.
   * @param {number} region
   */
  pathLabel(region) {
    const above = this.path(this.parents[region]);
    const path = element("strong", { class: "path", title: this.path(region) });
    if (above) path.append(element("span", { class: "shared" }, `${above} › `));
    path.append(nameLabel(this.nameParts[region]));
    return path;
  }

  /**
   * Returns the content of a readout: the region's path, and a text below it.
   * @type {(region: number, text: string) => Node[]}
   */
  described(region, text) {
    const details = element("div", {}, ` ${text}`);
    // A finger cannot rest on a name to see all of it.
    if (this.names[region].length > 32)
      details.append(element("p", { class: "hint" }, this.names[region]));
    return [this.pathLabel(region), details];
  }
}
