// The flame graph. Only blocks wide enough to see are made, so its cost follows the width of the
// window and not the number of regions.

import { button, element, hint, onKeys, onNewWidth, readout, section, integer } from "./dom.js";

/** @import {Presenter} from "./presenter.js" */
/** @import {Tree} from "./tree.js" */

const blockHeight = 24;
const narrowestBlock = 3;
const maxLevels = 24;
const maxAncestors = 6;

export class FlameGraph {
  /**
   * @param {Tree} tree
   * @param {Presenter} presenter
   */
  constructor(tree, presenter) {
    this.tree = tree;
    this.presenter = presenter;
    this.zoomed = tree.top;
    this.current = tree.top;
    /** @type {Map<number, HTMLElement>} The blocks, in the order drawn: each level from left to right. */
    this.blocks = new Map();
    this.levels = 0;
    this.area = element("div", { class: "flame", role: "group", "aria-label": "Flame graph" });
    this.readout = readout();
    this.reset = button("Reset zoom", () => this.choose(tree.top));
    const help = "Click or press Enter to zoom in; the arrow keys move, and Escape zooms out.";
    this.root = section(
      "flame",
      "Flame graph",
      [presenter.legend, this.reset],
      this.area,
      this.readout,
      hint(`${presenter.explanation} ${help}`),
    );

    this.follow = (/** @type {number} */ region) => {
      this.current = region;
      this.draw();
      if (!this.blocks.has(region)) this.zoomToShow(region);
    };
    tree.listeners.push(this.follow);
    onNewWidth(this.area, () => this.draw());
    this.area.addEventListener("pointerleave", () => this.describe(this.current));
    onKeys(this.area, {
      ArrowUp: () => this.move(tree.parents[this.current]),
      ArrowDown: () => this.move(tree.children[this.current].find((i) => this.blocks.has(i))),
      ArrowLeft: () => this.move(this.beside(-1)),
      ArrowRight: () => this.move(this.beside(1)),
      Escape: () => this.choose(tree.parents[this.zoomed] ?? tree.top),
    });
  }

  /**
   * Zooms no further than it must, so that the region keeps its surroundings.
   * @param {number} region
   */
  zoomToShow(region) {
    for (const candidate of [this.tree.top, this.tree.parents[region], region]) {
      this.zoomed = candidate;
      this.draw();
      if (this.blocks.has(region)) return;
    }
  }

  /** @param {number} region */
  choose(region) {
    this.zoomed = this.current = region;
    this.tree.select(region, this.follow);
    this.draw();
    this.blocks.get(region)?.focus();
  }

  /** @param {number} step */
  beside(step) {
    const { depths } = this.tree;
    const level = [...this.blocks.keys()].filter((i) => depths[i] === depths[this.current]);
    return level[level.indexOf(this.current) + step];
  }

  /** @param {number | undefined} region */
  move(region) {
    if (region === undefined || !this.blocks.has(region)) return;
    this.current = region;
    this.tree.select(region, this.follow);
    this.draw();
  }

  /** @param {number} region */
  describe(region) {
    const path = element("strong", {}, this.tree.path(region));
    if (region === this.tree.top) this.readout.replaceChildren("Point at a region for its times.");
    else this.readout.replaceChildren(path, ` ${this.presenter.describe(region)}`);
  }

  draw() {
    const hadFocus = this.area.contains(document.activeElement);
    this.area.replaceChildren();
    this.blocks.clear();
    this.levels = 0;
    const width = this.area.clientWidth;
    const above = this.tree.ancestors(this.zoomed).slice(-maxAncestors);
    above.forEach((region, level) => this.addBlock(region, level, 0, width).classList.add("above"));
    this.addSubtree(this.zoomed, above.length, 0, width);
    this.area.style.height = `${this.levels * blockHeight}px`;
    this.reset.disabled = this.zoomed === this.tree.top;
    const entry = this.blocks.get(this.current) ?? this.blocks.get(this.zoomed);
    entry?.setAttribute("tabindex", "0");
    if (hadFocus) entry?.focus({ preventScroll: true });
    this.describe(this.current);
  }

  /** @type {(region: number, level: number, left: number, width: number) => void} */
  addSubtree(region, level, left, width) {
    this.addBlock(region, level, left, width);
    const { weight } = this.presenter;
    const children = this.tree.children[region];
    const inChildren = children.reduce((sum, child) => sum + weight(child), 0);
    // Estimates and threads can make the children add up to more than their parent.
    const scale = width / Math.max(inChildren, region === this.tree.top ? 0 : weight(region), 1);
    let at = left;
    let leftOut = 0;
    for (const child of children) {
      const own = weight(child) * scale;
      if (own < narrowestBlock || level + 1 >= maxLevels) {
        leftOut += 1;
      } else {
        this.addSubtree(child, level + 1, at, own);
        at += own;
      }
    }
    const rest = left + inChildren * scale - at;
    if (leftOut === 0 || rest < 1) return;
    const title = `${integer(leftOut)} more, too narrow or too deep to draw: zoom in, or use the table`;
    this.place(
      element("span", { class: "rest", title }, `${integer(leftOut)} more`),
      level + 1,
      at,
      rest,
    );
  }

  /** @type {(region: number, level: number, left: number, width: number) => HTMLElement} */
  addBlock(region, level, left, width) {
    const name = this.tree.names[region];
    const block = button(width > 30 ? name : "", () => this.choose(region));
    block.setAttribute("aria-label", name);
    block.setAttribute("aria-current", String(region === this.tree.selected));
    block.tabIndex = -1;
    block.addEventListener("pointerenter", () => this.describe(region));
    if (region !== this.tree.top) {
      block.style.background = this.presenter.colour(region);
      const caption = `${this.presenter.caption(region)} ${this.presenter.badge(region)}`;
      const words = [...new Set(caption.trim().split(" "))].join(" ");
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
    this.levels = Math.max(this.levels, level + 1);
    this.area.append(block);
    return block;
  }
}
