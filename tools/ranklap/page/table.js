// The sortable tree table. Only the visible rows exist as elements.

import { ColumnWidths } from "./column_widths.js";
import { button, clamp, element, hint, nameLabel, onKeys, onNewWidth, section } from "./dom.js";
import { counted, integer } from "./format.js";
import { colouringOf, meaningsOf } from "./presenter.js";
import { matchingRegions } from "./search.js";

/** @import {Rows} from "./rows.js" */
/** @import {Choices, State} from "./state.js" */

const rowHeight = 26;
const visibleRows = 18;
const spareRows = 4;
const namesTitle = "Region";

export class TreeTable {
  /**
   * @param {State} state
   * @param {Rows} treeRows
   * @param {{rows: Rows, note: string}} [flat] A scaling study has no flat list.
   */
  constructor(state, treeRows, flat) {
    this.state = state;
    this.treeRows = treeRows;
    this.flat = flat;
    this.source = treeRows;
    this.presenter = treeRows.presenterOf(false);
    /** The presenter's columns, in the order shown. */
    this.columns = this.presenter.columns;
    this.widths = new ColumnWidths([], 0, 0);
    /** @type {number[]} */
    this.rows = [];
    /** The position of the first row that is an element, and how far right those were scrolled. */
    this.drawn = { first: 0, scrollLeft: 0 };

    this.head = element("div", { role: "row", class: "head" });
    this.body = element("div", { role: "rowgroup", class: "rows" });
    const described = { role: "treegrid", "aria-label": "Regions" };
    this.grid = element("div", { class: "grid", tabindex: 0, ...described }, this.head, this.body);
    // Opening a region or searching does not change the height, which would move the views below.
    this.body.style.minHeight = `${Math.min(state.tree.size, visibleRows + 1) * rowHeight}px`;
    this.grid.style.maxHeight = `${(visibleRows + 2) * rowHeight + 2}px`;
    this.count = element("span", { class: "hint", role: "status" });
    const find = `Find a region${state.tree.size > state.tree.firstCall ? " or function" : ""}`;
    this.search = element("input", { type: "search", placeholder: "Find by name ( / )" });
    this.search.setAttribute("aria-label", find);
    this.help = hint("");
    const boxes = [state.checkbox("Self time", "self")];
    if (flat) boxes.push(state.checkbox("Flat list", "flat"));
    this.root = section(
      "regions",
      "Regions",
      [this.count, ...boxes, this.search],
      this.grid,
      this.help,
    );
    this.listen();
  }

  listen() {
    this.state.watch(
      ["region", "search", "metric", "self", "flat", "sort", "flatSort"],
      (changes) => this.follow(changes),
    );
    onNewWidth(this.grid, () => {
      this.fitColumns();
      this.update();
    });
    this.search.addEventListener("input", () => this.state.choose({ search: this.search.value }));
    onKeys(this.search, { ArrowDown: () => this.enterRows(), Enter: () => this.enterRows() });
    this.grid.addEventListener("scroll", () => this.draw());
    const step = (/** @type {number} */ rows) => () =>
      this.moveTo(this.rows.indexOf(this.selected()) + rows);
    onKeys(this.grid, {
      ArrowUp: step(-1),
      ArrowDown: step(1),
      PageUp: step(-visibleRows),
      PageDown: step(visibleRows),
      Home: () => this.moveTo(0),
      End: () => this.moveTo(Infinity),
      ArrowRight: () => this.setExpanded(this.selected(), true),
      ArrowLeft: () => this.closeOrGoToParent(this.selected()),
    });
  }

  selected() {
    return this.source.rowOf(this.state.chosen.region);
  }

  /** @param {Partial<Choices>} changes */
  follow(changes) {
    const { search, self, flat } = this.state.chosen;
    if ("flat" in changes || "self" in changes) {
      this.source = flat && this.flat ? this.flat.rows : this.treeRows;
      this.presenter = this.source.presenterOf(self);
      this.fitColumns();
    }
    if ("flat" in changes || "search" in changes) {
      if (this.search.value !== search) this.search.value = search;
      this.source.keep(matchingRegions(this.state.tree, search));
      this.grid.scrollTop = 0;
    }
    if ("sort" in changes || "flatSort" in changes) this.grid.scrollTop = 0;
    const reveals = "region" in changes || "flat" in changes;
    const row = this.selected();
    const onlyMoves = Object.keys(changes).every((name) => name === "region" || name === "rank");
    if (onlyMoves && this.rows.includes(row)) return this.scrollToSelected();
    if (reveals) this.source.reveal(row);
    this.update();
    // A region that was chosen in another view ends a search that would hide it.
    const isHidden = row !== this.source.tree.top && !this.rows.includes(row);
    if (isHidden && "region" in changes && !("search" in changes))
      this.state.choose({ search: "" });
    if (reveals) this.scrollToSelected();
    if (changes.metric) this.scrollToColumn(changes.metric);
    if (changes.sort || changes.flatSort) this.scrollToColumn(this.sorting().title);
  }

  makeHeadings() {
    const isFlat = this.source !== this.treeRows;
    const bySelf = isFlat || this.state.chosen.self;
    const titles = [namesTitle, ...this.columns.map(({ title }) => title)];
    const labels = [bySelf ? `${namesTitle} (self times)` : namesTitle, ...titles.slice(1)];
    // New headings would take the keyboard's focus away.
    if (this.head.textContent === labels.join("")) return;
    const headings = titles.map((title, index) => {
      const meaning = meaningsOf(this.presenter.colourings.filter(({ name }) => name === title));
      const sort = button(labels[index], () => this.sortBy(title));
      return element("div", { role: "columnheader", title: meaning || labels[index] }, sort);
    });
    this.head.replaceChildren(...headings);
  }

  fitColumns() {
    const { columns, deciding, colourings } = this.presenter;
    const fit = (/** @type {typeof columns} */ order) => {
      this.columns = order;
      this.widths = new ColumnWidths(order, this.source.tree.size, this.grid.clientWidth);
    };
    fit(columns);
    const first = deciding.flatMap((wanted) => columns.find(({ title }) => title === wanted) ?? []);
    if (first.some((column) => this.widths.isCut(columns.indexOf(column), 0)))
      fit([...new Set([...first, ...columns])]);
    this.widths.applyTo(this.grid);
    this.makeHeadings();
    const beyond = this.columns.filter((_, index) => this.widths.isCut(index, 0)).length;
    this.help.replaceChildren(
      beyond > 0 ? element("b", {}, `Scroll sideways for ${counted(beyond, "more column")}. `) : "",
      "Click a heading to sort. Up and down move; left and right close and open. ",
      meaningsOf(colourings),
      this.source === this.flat?.rows ? this.flat.note : "",
    );
  }

  /** Returns the sorted column: its index, where 0 is the names and -1 is none, and its direction. */
  sorting() {
    /** @type {"sort" | "flatSort"} */
    const choice = this.source === this.treeRows ? "sort" : "flatSort";
    const text = this.state.chosen[choice];
    const title = text.slice(1);
    const index = [namesTitle, ...this.columns.map((column) => column.title)].indexOf(title);
    return { choice, title, index, sign: index < 0 ? 0 : text[0] === "-" ? -1 : 1 };
  }

  /**
   * A second call reverses the order, and a third restores that of the data.
   * @param {string} title
   */
  sortBy(title) {
    const { choice } = this.sorting();
    const steps = [...(title === namesTitle ? "+-" : "-+")].map((direction) => direction + title);
    this.state.choose({ [choice]: steps[steps.indexOf(this.state.chosen[choice]) + 1] ?? "" });
  }

  countText() {
    const { tree, matches, links } = this.source;
    const calls = [...(matches ?? [])].filter((row) => tree.isCall(row)).length;
    if (tree.regionCount === 0) return counted(matches ? calls : tree.size, "function");
    const regions =
      (matches ? `${integer(matches.size - calls)} of ` : "") +
      counted(tree.regionCount, links ? "name" : "region");
    return calls > 0 ? `${regions}, ${counted(calls, "function")}` : regions;
  }

  update() {
    const { index, sign } = this.sorting();
    this.rows = this.source.list(sign, this.columns[index - 1]?.value);
    this.count.textContent = this.countText();
    const direction = sign < 0 ? "descending" : "ascending";
    [...this.head.children].forEach((heading, i) =>
      heading.setAttribute("aria-sort", i === index ? direction : "none"),
    );
    this.body.style.height = `${this.rows.length * rowHeight}px`;
    this.grid.setAttribute("aria-rowcount", String(this.rows.length + 1));
    this.body.replaceChildren();
    this.draw();
  }

  /** Makes the rows in view and a few more. Those that are already there stay, which is quicker. */
  draw() {
    const { scrollTop, scrollLeft } = this.grid;
    const first = Math.max(0, Math.floor(scrollTop / rowHeight) - spareRows);
    const end = Math.min(first + visibleRows + 1 + 2 * spareRows, this.rows.length);
    [...this.body.children].forEach((made, i) => {
      const position = this.drawn.first + i;
      if (position < first || position >= end || scrollLeft !== this.drawn.scrollLeft)
        made.remove();
    });
    const kept = this.body.children.length;
    const firstKept = kept > 0 ? Math.max(first, this.drawn.first) : first;
    /** @type {(from: number, to: number) => HTMLElement[]} */
    const make = (from, to) =>
      this.rows.slice(from, to).map((row, i) => this.makeRow(row, from + i, scrollLeft));
    this.body.prepend(...make(first, firstKept));
    this.body.append(...make(firstKept + kept, end));
    this.drawn = { first, scrollLeft };
    // A heading over hidden numbers would say that there are none.
    this.columns.forEach((_, index) =>
      this.head.children[index + 1]?.classList.toggle("cut", this.widths.isCut(index, scrollLeft)),
    );

    const active = this.body.querySelector(`#row-${this.selected()}`);
    this.body.querySelector("[aria-selected=true]")?.setAttribute("aria-selected", "false");
    active?.setAttribute("aria-selected", "true");
    this.grid.setAttribute("aria-activedescendant", active?.id ?? "");
  }

  /** @type {(row: number, position: number, scrolled: number) => HTMLElement} */
  makeRow(row, position, scrolled) {
    const { tree, expanded } = this.source;
    const made = element("div", {
      id: `row-${row}`,
      role: "row",
      "aria-rowindex": position + 2,
      "aria-level": tree.depths[row],
      "aria-selected": false,
    });
    if (this.source.canOpen(row)) made.setAttribute("aria-expanded", String(expanded.has(row)));
    made.style.top = `${position * rowHeight}px`;
    made.append(this.makeNameCell(row));
    const colouring = colouringOf(this.presenter, this.state.chosen.metric);
    this.columns.forEach(({ title, text, background }, index) => {
      const cell = element("div", { role: "gridcell" }, text(row));
      const tinted = title === colouring.name ? colouring.colour(row, "transparent") : "";
      cell.style.background = background?.(row) ?? tinted;
      // A part of a number would read as another number.
      if (this.widths.isCut(index, scrolled)) cell.className = "cut";
      made.append(cell);
    });
    made.addEventListener("click", () => this.moveTo(position));
    return made;
  }

  /** @param {number} row */
  makeNameCell(row) {
    const { tree, expanded, matches, links } = this.source;
    const arrow = element("span", { class: "arrow", "aria-hidden": true });
    arrow.style.setProperty("--depth", String(tree.depths[row] - 1));
    if (this.source.canOpen(row)) {
      arrow.addEventListener("click", (event) => {
        event.stopPropagation();
        this.setExpanded(row, !expanded.has(row));
      });
    }
    const name = nameLabel(tree.nameParts[row]);
    name.classList.toggle("call", tree.isCall(row));
    name.classList.toggle("match", Boolean(matches?.has(row)));
    const path = this.state.tree.path(this.source.regionOf(row));
    const title = links ? `Most of its self time is in ${path}` : path;
    const badges = this.presenter
      .badges(row)
      .map((text) => element("span", { class: `badge ${text}` }, text));
    return element("div", { role: "gridcell", title }, arrow, name, ...badges);
  }

  /** @type {(row: number, open: boolean) => void} */
  setExpanded(row, open) {
    if (!this.source.canOpen(row)) return;
    if (open) this.source.expanded.add(row);
    else this.source.expanded.delete(row);
    this.update();
  }

  /** @param {number} row */
  closeOrGoToParent(row) {
    const parentPosition = this.rows.indexOf(this.source.tree.parents[row]);
    if (this.source.canOpen(row) && this.source.expanded.has(row)) this.setExpanded(row, false);
    else if (parentPosition >= 0) this.moveTo(parentPosition);
  }

  enterRows() {
    this.grid.focus();
    this.moveTo(this.rows.findIndex((row) => this.source.matches?.has(row)));
  }

  /** @param {number} position */
  moveTo(position) {
    if (this.rows.length === 0) return;
    const row = this.rows[clamp(position, 0, this.rows.length - 1)];
    this.state.choose({ region: this.source.regionOf(row) });
  }

  /** @param {string} title */
  scrollToColumn(title) {
    const index = this.columns.map((column) => column.title).lastIndexOf(title);
    if (index >= 0 && this.widths.isCut(index, this.grid.scrollLeft))
      this.grid.scrollLeft = this.widths.edges[index];
  }

  scrollToSelected() {
    const top = this.rows.indexOf(this.selected()) * rowHeight;
    const lowest = top + 2 * rowHeight - this.grid.clientHeight;
    if (top >= 0) this.grid.scrollTop = clamp(this.grid.scrollTop, lowest, top);
    this.draw();
  }
}
