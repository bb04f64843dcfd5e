// The state is what the reader has chosen in one component. All views show the same state, and the
// page's address holds it, so that it can be reloaded, sent on, and undone with Back.

import { element } from "./dom.js";

/** @import {Tree} from "./tree.js" */

/**
 * @typedef {object} Choices
 * @property {number} region The selected region, or the tree's top.
 * @property {number} zoom The region that fills the flame graph.
 * @property {number | null} rank The selected rank. Null stands for the region's slowest.
 * @property {string} search
 * @property {string} metric What the colour shows. It is empty for the default.
 * @property {string} sort The title of the tree's sorted column, after "+" or "-" for the direction.
 * @property {string} flatSort The same for the flat list.
 * @property {string} size The size that the scaling plot describes. It is empty for the largest.
 * @property {string} view The id of the view that the reader is looking at.
 * @property {boolean} self Whether times are self times.
 * @property {boolean} flat Whether the table has one row for each name.
 * @property {boolean} hosts Whether the heat map groups the ranks by host.
 *
 * @typedef {"self" | "flat" | "hosts"} Switch
 */

/** @type {Switch[]} */
const switches = ["self", "flat", "hosts"];
const textChoices = /** @type {const} */ (["search", "metric", "sort", "flatSort", "size", "view"]);

export function addressFields() {
  return new URLSearchParams(location.hash.slice(1));
}

/**
 * An entry of the history that has a state was made or shown here, and any other has been pasted.
 * @type {(fields: URLSearchParams, isNewStep: boolean) => void}
 */
export function writeAddress(fields, isNewStep) {
  const address = new URL(location.href);
  address.hash = String(fields);
  if (address.href === location.href) return;
  history[isNewStep ? "pushState" : "replaceState"]("seen", "", address);
}

export class State {
  /**
   * @param {string} component
   * @param {Tree} tree
   */
  constructor(component, tree) {
    this.component = component;
    this.tree = tree;
    this.chosen = this.choicesIn(new URLSearchParams());
    /** @type {((changes: Partial<Choices>) => void)[]} */
    this.listeners = [];
    this.isKeyHeld = false;
  }

  /**
   * A path is a list of names, and not an index, so that an address also fits a later run's page.
   * @type {(fields: URLSearchParams) => Choices}
   */
  choicesIn(fields) {
    const rank = Number.parseInt(fields.get("rank") ?? "");
    return {
      region: this.tree.follow(fields.getAll("region")),
      zoom: this.tree.follow(fields.getAll("zoom")),
      rank: Number.isNaN(rank) ? null : rank,
      search: fields.get("search") ?? "",
      metric: fields.get("metric") ?? "",
      sort: fields.get("sort") ?? "",
      flatSort: fields.get("flatSort") ?? "",
      size: fields.get("size") ?? "",
      view: fields.get("view") ?? "",
      self: fields.has("self"),
      flat: fields.has("flat"),
      hosts: fields.has("hosts"),
    };
  }

  /** @param {boolean} isNewStep */
  save(isNewStep) {
    const { region, zoom, rank } = this.chosen;
    const fields = new URLSearchParams({ component: this.component });
    for (const name of this.tree.steps(region)) fields.append("region", name);
    for (const name of this.tree.steps(zoom)) fields.append("zoom", name);
    if (rank !== null) fields.set("rank", String(rank));
    for (const name of textChoices) if (this.chosen[name]) fields.set(name, this.chosen[name]);
    for (const name of switches) if (this.chosen[name]) fields.set(name, "on");
    writeAddress(fields, isNewStep);
  }

  /**
   * Browsers limit how often the address may change, so it waits while a key is held down.
   * @param {boolean} isHeld
   */
  holdKey(isHeld) {
    if (this.isKeyHeld && !isHeld) this.save(false);
    this.isKeyHeld = isHeld;
  }

  /** @param {URLSearchParams} fields */
  restore(fields) {
    this.chosen = this.choicesIn(fields);
    for (const listener of this.listeners) listener(this.chosen);
  }

  /**
   * Makes the changes and tells the views. Back undoes a change that is a new step.
   * @param {Partial<Choices>} changes
   */
  choose(changes, isNewStep = false) {
    const rank = "region" in changes ? null : this.chosen.rank;
    this.chosen = { ...this.chosen, rank, ...changes };
    if (!this.isKeyHeld) this.save(isNewStep);
    for (const listener of this.listeners) listener(changes);
  }

  /**
   * Calls the listener after any of those choices is made.
   * @type {(names: (keyof Choices)[], listener: (changes: Partial<Choices>) => void) => void}
   */
  watch(names, listener) {
    this.listeners.push((changes) => names.some((name) => name in changes) && listener(changes));
  }

  /** @type {(label: string, name: Switch) => HTMLElement} */
  checkbox(label, name) {
    const box = element("input", { type: "checkbox" });
    box.addEventListener("change", () => this.choose({ [name]: box.checked }));
    this.watch([name], () => (box.checked = this.chosen[name]));
    return element("label", {}, box, label);
  }
}
