// The sortable tree table. Only the visible rows exist as elements.

import { button, checkbox, clamp, element, hint, onKeys, section, integer } from "./dom.js";

/** @import {Presenter} from "./presenter.js" */
/** @import {Tree} from "./tree.js" */

const rowHeight = 26;
const columnWidth = 98;
const visibleRows = 18;
const rowsOpenAtFirst = 300;

export class TreeTable {
  /**
   * @param {Tree} tree
   * @param {Presenter} presenter
   */
  constructor(tree, presenter) {
    this.tree = tree;
    this.presenter = presenter;
    this.flat = false;
    /** The sorted column: 0 is the name, and the others follow. -1 keeps the order of visits. */
    this.sortedBy = -1;
    this.descending = false;
    /** @type {Set<number> | undefined} The regions whose names match the search, if there is one. */
    this.matches = undefined;
    /** @type {number[]} */
    this.rows = [];
    this.expanded = this.openAtFirst();

    this.headings = ["Region", ...presenter.columns.map(({ title }) => title)].map((title, index) =>
      element(
        "div",
        { role: "columnheader", title },
        button(title, () => this.sortBy(index)),
      ),
    );
    this.body = element("div", { role: "rowgroup", class: "rows" });
    this.grid = element(
      "div",
      { role: "treegrid", class: "grid", tabindex: 0, "aria-label": "Regions" },
      element("div", { role: "row", class: "head" }, ...this.headings),
      this.body,
    );
    const widths = presenter.columns.map(({ width }) => Math.max(width ?? 0, columnWidth));
    this.grid.style.setProperty("--columns", widths.map((width) => `${width}px`).join(" "));
    this.grid.style.setProperty("--columns-width", `${widths.reduce((a, b) => a + b)}px`);
    this.grid.style.maxHeight = `${(visibleRows + 1) * rowHeight}px`;
    this.count = element("span", { class: "hint", role: "status" });
    this.search = element("input", { type: "search", placeholder: "Find a region ( / )" });
    this.search.setAttribute("aria-label", "Find a region");
    const flat = checkbox("Flat list", (checked) => {
      this.flat = checked;
      this.update();
    });
    this.root = section(
      "regions",
      "Regions",
      [this.count, flat, this.search],
      this.grid,
      hint("Click a heading to sort. Up and down move; left and right close and open."),
    );

    this.follow = (/** @type {number} */ region) => this.reveal(region);
    tree.listeners.push(this.follow);
    this.listen();
    this.update();
  }

  listen() {
    this.search.addEventListener("input", () => this.find(this.search.value));
    onKeys(this.search, { ArrowDown: () => this.enterRows(), Enter: () => this.enterRows() });
    this.grid.addEventListener("scroll", () => this.draw());
    const step = (/** @type {number} */ rows) => () =>
      this.moveTo(this.rows.indexOf(this.tree.selected) + rows);
    onKeys(this.grid, {
      ArrowUp: step(-1),
      ArrowDown: step(1),
      PageUp: step(-visibleRows),
      PageDown: step(visibleRows),
      Home: () => this.moveTo(0),
      End: () => this.moveTo(Infinity),
      ArrowRight: () => this.setExpanded(this.tree.selected, true),
      ArrowLeft: () => this.closeOrGoToParent(this.tree.selected),
    });
  }

  /** Opens as many whole levels as a reader can take in. */
  openAtFirst() {
    const expanded = new Set([this.tree.top]);
    let level = this.tree.children[this.tree.top];
    for (let rows = level.length; level.length > 0;) {
      const next = level.flatMap((region) => this.tree.children[region]);
      rows += next.length;
      if (rows > rowsOpenAtFirst && level.length > 1) break;
      for (const region of level) expanded.add(region);
      level = next;
    }
    return expanded;
  }

  /**
   * A second click reverses the order, and a third restores that of the program.
   * @param {number} index
   */
  sortBy(index) {
    const atFirst = index > 0;
    const again = this.sortedBy === index;
    this.sortedBy = again && this.descending !== atFirst ? -1 : index;
    this.descending = again ? !atFirst : atFirst;
    this.headings.forEach((heading, i) => {
      const direction = this.descending ? "descending" : "ascending";
      heading.setAttribute("aria-sort", i === this.sortedBy ? direction : "none");
    });
    this.grid.scrollTop = 0;
    this.update();
  }

  /** @param {number[]} regions */
  sorted(regions) {
    if (this.sortedBy < 0) return regions;
    const { names } = this.tree;
    const value = this.presenter.columns[this.sortedBy - 1]?.value;
    const byName = new Intl.Collator("en", { numeric: true }).compare;
    const sign = this.descending ? -1 : 1;
    return [...regions].sort(
      (a, b) => sign * (value ? value(a) - value(b) : byName(names[a], names[b])),
    );
  }

  /** @param {string} text */
  find(text) {
    const wanted = text.trim().toLowerCase();
    const { names, parents, outside } = this.tree;
    const found = [...parents.keys()].filter(
      (i) => i !== outside && names[i].toLowerCase().includes(wanted),
    );
    this.matches = wanted ? new Set(found) : undefined;
    for (const region of this.matchesAndAncestors() ?? []) {
      if (region !== this.tree.top) this.expanded.add(parents[region]);
    }
    this.grid.scrollTop = 0;
    this.update();
  }

  /** Returns the matching regions and their ancestors. */
  matchesAndAncestors() {
    if (!this.matches) return undefined;
    const leading = new Set(this.matches);
    for (const region of leading) leading.add(this.tree.parents[region] ?? this.tree.top);
    return leading;
  }

  treeRows() {
    const kept = this.matchesAndAncestors();
    const rows = [];
    const pending = [this.tree.top];
    for (let region; (region = pending.pop()) !== undefined;) {
      if (region !== this.tree.top) rows.push(region);
      if (!this.expanded.has(region)) continue;
      const children = this.tree.children[region].filter((child) => kept?.has(child) ?? true);
      for (const child of this.sorted(children).reverse()) pending.push(child);
    }
    return rows;
  }

  update() {
    const { parents, outside } = this.tree;
    const size = this.tree.size - (outside === undefined ? 0 : 1);
    this.rows = this.flat ? this.sorted([...(this.matches ?? parents.keys())]) : this.treeRows();
    this.count.textContent =
      (this.matches ? `${integer(this.matches.size)} of ` : "") +
      `${integer(size)} ${size === 1 ? "region" : "regions"}`;
    this.body.style.height = `${this.rows.length * rowHeight}px`;
    this.grid.setAttribute("aria-rowcount", String(this.rows.length + 1));
    this.draw();
  }

  draw() {
    const first = Math.max(0, Math.floor(this.grid.scrollTop / rowHeight) - visibleRows);
    const shown = this.rows.slice(first, first + 3 * visibleRows);
    this.body.replaceChildren(...shown.map((region, i) => this.makeRow(region, first + i)));
    const active = shown.includes(this.tree.selected) ? `row-${this.tree.selected}` : "";
    this.grid.setAttribute("aria-activedescendant", active);
  }

  /** @type {(region: number, position: number) => HTMLElement} */
  makeRow(region, position) {
    const row = element("div", {
      id: `row-${region}`,
      role: "row",
      "aria-rowindex": position + 2,
      "aria-level": this.flat ? 1 : this.tree.depths[region],
      "aria-selected": region === this.tree.selected,
    });
    if (this.canOpen(region)) row.setAttribute("aria-expanded", String(this.expanded.has(region)));
    row.style.top = `${position * rowHeight}px`;
    row.append(this.makeNameCell(region));
    for (const { text, background } of this.presenter.columns) {
      const cell = element("div", { role: "gridcell" }, text(region));
      cell.style.background = background?.(region) ?? "";
      row.append(cell);
    }
    row.addEventListener("click", () => this.moveTo(position));
    return row;
  }

  /** @param {number} region */
  makeNameCell(region) {
    const { names, parents, depths, top } = this.tree;
    const arrow = element("span", { class: "arrow", "aria-hidden": true });
    arrow.style.marginLeft = this.flat ? "0" : `${14 * Math.min(depths[region] - 1, 20)}px`;
    arrow.addEventListener("click", (event) => {
      event.stopPropagation();
      this.setExpanded(region, !this.expanded.has(region));
    });
    const name = element(
      this.matches?.has(region) ? "mark" : "span",
      { class: "name" },
      names[region],
    );
    const cell = element("div", { role: "gridcell", title: this.tree.path(region) }, arrow, name);
    const badge = this.presenter.badge(region);
    if (badge) cell.append(element("span", { class: "badge" }, badge));
    if (this.flat && parents[region] !== top) {
      cell.append(element("small", {}, `in ${this.tree.path(parents[region])}`));
    }
    return cell;
  }

  /** @param {number} region */
  canOpen(region) {
    return !this.flat && region !== this.tree.top && this.tree.children[region].length > 0;
  }

  /** @type {(region: number, open: boolean) => void} */
  setExpanded(region, open) {
    if (!this.canOpen(region)) return;
    if (open) this.expanded.add(region);
    else this.expanded.delete(region);
    this.update();
  }

  /** @param {number} region */
  closeOrGoToParent(region) {
    const parentRow = this.rows.indexOf(this.tree.parents[region]);
    if (this.canOpen(region) && this.expanded.has(region)) this.setExpanded(region, false);
    else if (!this.flat && parentRow >= 0) this.moveTo(parentRow);
  }

  enterRows() {
    this.grid.focus();
    this.moveTo(this.rows.findIndex((region) => this.matches?.has(region)));
  }

  /** @param {number} position */
  moveTo(position) {
    if (this.rows.length === 0) return;
    this.tree.select(this.rows[clamp(position, 0, this.rows.length - 1)], this.follow);
    this.scrollToSelected();
  }

  /** @param {number} region */
  reveal(region) {
    for (const above of this.tree.ancestors(region)) this.expanded.add(above);
    this.update();
    this.scrollToSelected();
  }

  scrollToSelected() {
    const top = this.rows.indexOf(this.tree.selected) * rowHeight;
    const lowest = top + 2 * rowHeight - this.grid.clientHeight;
    if (top >= 0) this.grid.scrollTop = clamp(this.grid.scrollTop, lowest, top);
    this.draw();
  }
}
