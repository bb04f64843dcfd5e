// A presenter says what the flame graph and the table show for each region: its width, colour,
// text and columns. This file has what the presenters of a profile, a diff and a scaling study share.

import { clamp } from "./dom.js";
import { cellTime } from "./format.js";

/** @import {RegionMetric} from "./data" */

/**
 * @typedef {object} Column
 * @property {string} title
 * @property {(region: number) => number} value The number that the column is sorted by.
 * @property {(region: number) => string} text
 * @property {(region: number) => string} [background]
 *
 * @typedef {object} Colouring
 * @property {string} name
 * @property {(region: number, base: string) => string} colour It is a tint of the base colour.
 * @property {(region: number) => string} caption
 * @property {[string, string, string]} legend Its low end, the class of its ramp, and its high end.
 * @property {string} [meaning] What the values of a metric cover.
 *
 * @typedef {object} Presenter
 * @property {(region: number) => number} weight The region's relative width in the flame graph.
 * @property {(region: number) => string} describe
 * @property {(region: number) => string[]} badges
 * @property {Column[]} columns
 * @property {string[]} deciding The titles of the columns that come first where they would not show.
 * @property {Colouring[]} colourings The first is the default.
 * @property {string} explanation
 */

/** @type {(hue: string, strength: number, base: string) => string} */
export function tint(hue, strength, base) {
  return `color-mix(in oklab, var(--${hue}) ${Math.round(100 * clamp(strength, 0, 1))}%, ${base})`;
}

/** @type {(title: string, values: (number | null)[], format: (value: number) => string) => Column} */
export function column(title, values, format) {
  const text = (/** @type {number | null} */ value) => (value === null ? "–" : format(value));
  return { title, value: (i) => values[i] ?? -1, text: (i) => text(values[i]) };
}

/** @type {(error: number | null) => string} */
export function margin(error) {
  return error === null ? "" : ` ± ${cellTime(error)}`;
}

/**
 * Returns a column of standard errors, or none if all times are exact.
 * @type {(title: string, errors: (number | null)[]) => Column[]}
 */
export function errorColumns(title, errors) {
  if (errors.every((error) => error === null)) return [];
  return [{ title, value: (i) => errors[i] ?? -1, text: (i) => margin(errors[i]).trim() }];
}

/** @type {(values: number[]) => number} */
export function largestSize(values) {
  return values.reduce((most, value) => Math.max(most, Math.abs(value)), Number.MIN_VALUE);
}

/** @type {(metric: RegionMetric) => {column: Column, colouring: Colouring, words: (region: number) => string[]}} */
function presentMetric({ name, ramp, meaning, cells }) {
  const byRegion = new Map(cells.map((cell) => [cell.region, cell]));
  const most = largestSize(cells.map(({ value }) => value));
  const title = ramp === "change" ? `Δ ${name}` : name;
  /** @type {(region: number) => string} */
  const text = (i) => byRegion.get(i)?.text ?? "";
  /** @type {Colouring["colour"]} */
  const colour = (i, base) => {
    const value = byRegion.get(i)?.value;
    if (value === undefined) return base === "transparent" ? base : "var(--neutral)";
    if (ramp === "efficiency") return tint("warm", 2 * (1 - value), base);
    return tint(value < 0 ? "cool" : "warm", Math.abs(value) / most, base);
  };
  const highest = cells.find(({ value }) => Math.abs(value) === most)?.text ?? "0";
  const size = highest.replace(/^[-+]/, "");
  /** @type {Record<RegionMetric["ramp"], Colouring["legend"]>} */
  const legends = {
    amount: ["0", "ramp-warm", highest],
    change: [`−${size}`, "ramp-both", `+${size}`],
    efficiency: ["100%", "ramp-warm", "50% or less"],
  };
  return {
    column: { title, value: (i) => byRegion.get(i)?.value ?? 0, text },
    colouring: { name: title, colour, caption: text, legend: legends[ramp], meaning },
    words: (i) => (byRegion.has(i) ? [`${name} ${byRegion.get(i)?.description}`] : []),
  };
}

/**
 * Adds a column and a colouring for each metric, and adds a region's metrics to its description.
 * @type {(presenter: Presenter, metrics: RegionMetric[]) => Presenter}
 */
export function withMetrics(presenter, metrics) {
  const added = metrics.map(presentMetric);
  return {
    ...presenter,
    columns: [...presenter.columns, ...added.map((metric) => metric.column)],
    colourings: [...presenter.colourings, ...added.map(({ colouring }) => colouring)],
    describe: (i) => [presenter.describe(i), ...added.flatMap(({ words }) => words(i))].join("; "),
  };
}

/**
 * Returns a sentence for each group of metrics whose values cover the same.
 * @type {(colourings: Colouring[]) => string}
 */
export function meaningsOf(colourings) {
  return [...new Set(colourings.map(({ meaning }) => meaning))]
    .filter(Boolean)
    .map((meaning) => {
      const names = colourings.filter((each) => each.meaning === meaning).map(({ name }) => name);
      return `${names.join(", ")}: ${meaning}. `;
    })
    .join("");
}

/**
 * Returns the colouring of that name, or else the default.
 * @type {(presenter: Presenter, name: string) => Colouring}
 */
export function colouringOf({ colourings }, name) {
  return colourings.slice(1).find((colouring) => colouring.name === name) ?? colourings[0];
}
