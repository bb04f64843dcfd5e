// The flame graph. Only blocks wide enough to see are made, so its cost follows the width of the
// window and not the number of regions.

import { button, clamp, element, hint, legend, nameLabel } from "./dom.js";
import { onKeys, onNewWidth, readout, section } from "./dom.js";
import { integer } from "./format.js";
import { colouringOf, meaningsOf } from "./presenter.js";
import { matchingRegions } from "./search.js";
import { scopesOf } from "./tree.js";

/** @import {Presenter} from "./presenter.js" */
/** @import {State} from "./state.js" */

const blockHeight = 24;
const narrowestBlock = 5;
const maxAncestors = 6;

/**
 * Labels a block. One that is too narrow even for the parts in which its name differs from its
 * siblings gets their numbers and the first letters of their words.
 * @type {(parts: string[], width: number) => Node[]}
 */
function blockLabel(parts, width) {
  if (parts.length === 1) return width > 30 ? [nameLabel(parts)] : [];
  const differing = parts.filter((_, i) => i % 2).join(" ");
  if (width > 8 * differing.length + 16) return [nameLabel(parts)];
  const words = differing.match(/\d+|\p{L}\p{Ll}*/gu) ?? [differing];
  const texts = [8, 6, 4, 3, 2, 1].map((letters) =>
    words.map((word) => (/\d/.test(word) ? word : word.slice(0, letters))).join(""),
  );
  // A name's first letter tells it only from siblings of another kind, so it is the first to go.
  if (parts[0] === "" && parts[1].length === 1) texts.push(texts[texts.length - 1].slice(1));
  const text = texts.find(({ length }) => 5.8 * length <= width);
  return text ? [element("span", { class: "abbreviated" }, text)] : [];
}

/**
 * Labels a function's block with as many of its innermost scopes as fit.
 * @type {(parts: string[], width: number) => Node[]}
 */
function functionLabel(parts, width) {
  if (parts.length > 2) return blockLabel(parts, width);
  const scopes = scopesOf(parts.join(""));
  while (scopes.length > 1 && 7.5 * scopes.join("").length > width) scopes.shift();
  return blockLabel([scopes.join("")], width);
}

export class FlameGraph {
  /**
   * @param {State} state
   * @param {(bySelf: boolean) => Presenter} presenterOf
   */
  constructor(state, presenterOf) {
    this.state = state;
    this.tree = state.tree;
    this.presenterOf = presenterOf;
    this.presenter = presenterOf(false);
    this.colouring = this.presenter.colourings[0];
    /** @type {Map<number, HTMLElement>} The blocks, in the order drawn: each level from left to right. */
    this.blocks = new Map();
    this.area = element("div", { class: "flame", role: "group", "aria-label": "Flame graph" });
    this.lastLevel = this.fixHeight();
    this.readout = readout();
    this.legend = element("span");
    this.meaning = element("p", { class: "hint meaning" });
    this.meaning.hidden = this.presenter.colourings.length === 1;
    this.reset = button("Reset zoom", () => this.zoomTo(this.tree.top));
    const chooser = this.presenter.colourings.length > 1 ? [this.colourChooser()] : [];
    const help = "Click or press Enter to zoom in; the arrow keys move, and Escape zooms out.";
    this.root = section(
      "flame",
      "Flame graph",
      [this.legend, ...chooser, this.reset],
      this.area,
      this.meaning,
      this.readout,
      hint(`${this.presenter.explanation} ${help}`),
    );
    this.listen();
  }

  listen() {
    const { state, tree } = this;
    state.watch(["region", "zoom", "metric", "self"], (changes) => {
      if ("zoom" in changes || "metric" in changes || "self" in changes)
        this.draw(state.chosen.zoom);
      else this.showSelection();
      if (changes.region !== undefined) this.zoomToShow(changes.region);
    });
    state.watch(["search"], () => this.showMatches());
    onNewWidth(this.area, () => this.draw(state.chosen.zoom));
    this.area.addEventListener("pointerleave", () => this.describe(state.chosen.region));
    onKeys(this.area, {
      ArrowUp: () => this.move(tree.parents[this.current()]),
      ArrowDown: () => this.move(tree.children[this.current()].find((i) => this.blocks.has(i))),
      ArrowLeft: () => this.move(this.beside(-1)),
      ArrowRight: () => this.move(this.beside(1)),
      Escape: () => this.zoomTo(tree.parents[state.chosen.zoom] ?? tree.top),
    });
  }

  /**
   * The height suits the whole run and never changes, so that a zoom does not move the views below.
   * Returns the last level that has blocks.
   */
  fixHeight() {
    const { depths, children, top } = this.tree;
    const { weight } = this.presenter;
    const whole = children[top].reduce((sum, root) => sum + weight(root), 0);
    const deepest = (/** @type {number} */ least) =>
      depths.reduce((most, depth, i) => (depth > most && weight(i) >= least ? depth : most), 0);
    const lastLevel = clamp(deepest(whole / 400), maxAncestors + 2, 23);
    this.area.style.height = `${(Math.min(deepest(0), lastLevel + 1) + 1) * blockHeight}px`;
    return lastLevel;
  }

  colourChooser() {
    const names = this.presenter.colourings.map(({ name }) => name);
    const list = element("select", {}, ...names.map((name) => element("option", {}, name)));
    list.addEventListener("change", () =>
      this.state.choose({ metric: list.selectedIndex > 0 ? names[list.selectedIndex] : "" }),
    );
    this.state.watch(["metric"], () => {
      list.selectedIndex = Math.max(0, names.indexOf(this.state.chosen.metric, 1));
    });
    return element("label", {}, "Colour by", list);
  }

  /** Returns the region from which the keys move. */
  current() {
    const { region, zoom } = this.state.chosen;
    return this.blocks.has(region) ? region : zoom;
  }

  /**
   * Zooms no further than it must, so that the region keeps its surroundings.
   * @param {number} region
   */
  zoomToShow(region) {
    if (this.blocks.has(region) || region === this.tree.top) return;
    const zoom = [this.tree.top, this.tree.parents[region]].find((candidate) =>
      this.wouldDraw(region, candidate),
    );
    this.state.choose({ zoom: zoom ?? region });
  }

  /** @type {(region: number, zoom: number) => boolean} */
  wouldDraw(region, zoom) {
    const { parents, depths } = this.tree;
    let width = this.area.clientWidth;
    for (let at = region; at !== zoom; at = parents[at])
      width *= this.presenter.weight(at) / this.weights(parents[at]).whole;
    const level = Math.min(depths[zoom], maxAncestors) + depths[region] - depths[zoom];
    return width >= narrowestBlock && level <= this.lastLevel;
  }

  /**
   * Returns the weight of a region's children, and the weight that its block stands for. Estimates
   * and threads can make the children add up to more than their parent.
   * @param {number} region
   */
  weights(region) {
    const { weight } = this.presenter;
    const inChildren = this.tree.children[region].reduce((sum, child) => sum + weight(child), 0);
    const own = region === this.tree.top ? 0 : weight(region);
    return { inChildren, whole: Math.max(inChildren, own, 1) };
  }

  /** @param {number} region */
  zoomTo(region) {
    this.state.choose({ region, zoom: region }, true);
    this.blocks.get(region)?.focus({ preventScroll: true });
  }

  /** @param {number} step */
  beside(step) {
    const { depths } = this.tree;
    const current = this.current();
    const level = [...this.blocks.keys()].filter((i) => depths[i] === depths[current]);
    return level[level.indexOf(current) + step];
  }

  /** @param {number | undefined} region */
  move(region) {
    if (region !== undefined && this.blocks.has(region)) this.state.choose({ region });
  }

  /** @param {number} region */
  describe(region) {
    if (region === this.tree.top) this.readout.replaceChildren("Point at a region for its times.");
    else
      this.readout.replaceChildren(...this.tree.described(region, this.presenter.describe(region)));
  }

  /** @param {number} zoom */
  draw(zoom) {
    const { metric, self } = this.state.chosen;
    this.presenter = this.presenterOf(self);
    this.colouring = colouringOf(this.presenter, metric);
    const hadFocus = this.area.contains(document.activeElement);
    const width = this.area.clientWidth;
    this.legend.replaceChildren(legend(...this.colouring.legend));
    this.meaning.textContent = meaningsOf([this.colouring]);
    this.area.replaceChildren();
    this.blocks.clear();
    const above = this.tree.ancestors(zoom).slice(-maxAncestors);
    above.forEach((each, level) => this.addBlock(each, level, 0, width).classList.add("above"));
    this.addSubtree(zoom, above.length, 0, width);
    this.reset.disabled = zoom === this.tree.top;
    this.showSelection(hadFocus);
    this.showMatches();
  }

  showMatches() {
    const matches = matchingRegions(this.tree, this.state.chosen.search, this.blocks.keys());
    for (const [region, block] of this.blocks)
      block.classList.toggle("match", Boolean(matches?.has(region)));
  }

  showSelection(hasFocus = this.area.contains(document.activeElement)) {
    const { region } = this.state.chosen;
    this.area.querySelector("[aria-current]")?.removeAttribute("aria-current");
    this.blocks.get(region)?.setAttribute("aria-current", "true");
    const entry = this.blocks.get(this.current());
    this.area.querySelector("[tabindex='0']")?.setAttribute("tabindex", "-1");
    entry?.setAttribute("tabindex", "0");
    if (hasFocus) entry?.focus({ preventScroll: true });
    this.describe(region);
  }

  /** @type {(region: number, level: number, left: number, width: number) => void} */
  addSubtree(region, level, left, width) {
    this.addBlock(region, level, left, width);
    const { weight } = this.presenter;
    const children = this.tree.children[region];
    const { inChildren, whole } = this.weights(region);
    const scale = width / whole;
    let at = left;
    let leftOut = 0;
    for (const child of children) {
      const own = weight(child) * scale;
      if (own < narrowestBlock || level >= this.lastLevel) {
        leftOut += 1;
      } else {
        this.addSubtree(child, level + 1, at, own);
        at += own;
      }
    }
    const rest = left + inChildren * scale - at;
    if (leftOut === 0 || rest < narrowestBlock) return;
    const more = `${integer(leftOut)} more`;
    const title = `${more}, too narrow or too deep to draw: zoom in, or use the table`;
    this.place(
      element("span", { class: "rest", title }, rest > 30 ? more : ""),
      level + 1,
      at,
      rest,
    );
  }

  /** @type {(region: number, level: number, left: number, width: number) => HTMLElement} */
  addBlock(region, level, left, width) {
    const name = this.tree.names[region];
    const block = button("", () => this.zoomTo(region));
    block.append(
      ...(this.tree.isCall(region) ? functionLabel : blockLabel)(
        this.tree.nameParts[region],
        width,
      ),
    );
    block.setAttribute("aria-label", name);
    block.tabIndex = -1;
    // A block that is drawn under a resting pointer gets "pointerenter", but not this.
    block.addEventListener("pointermove", () => this.describe(region));
    if (region !== this.tree.top) {
      block.style.background = this.colouring.colour(region, "var(--block)");
      const caption = new Set([this.colouring.caption(region), ...this.presenter.badges(region)]);
      const words = [...caption].join(" ").trim();
      if (width > 7.5 * (name.length + words.length) + 16)
        block.append(element("small", {}, words));
    }
    this.blocks.set(region, block);
    return this.place(block, level, left, width);
  }

  /** @type {(block: HTMLElement, level: number, left: number, width: number) => HTMLElement} */
  place(block, level, left, width) {
    block.style.left = `${left}px`;
    block.style.top = `${level * blockHeight}px`;
    block.style.width = `${width - 1}px`;
    this.area.append(block);
    return block;
  }
}
