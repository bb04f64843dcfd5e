// A presenter says what the flame graph and the table show for each region: its width, colour,
// text and columns. There is one for a profile and one for a diff.

import { clamp, duration, legend, percent, signed, integer } from "./dom.js";

/** @import {DiffData, ProfileData, RegionMetric} from "./data" */

/**
 * @typedef {object} Column
 * @property {string} title
 * @property {(region: number) => number} value The number that the column is sorted by.
 * @property {(region: number) => string} text
 * @property {(region: number) => string} [background]
 * @property {number} [width] Its width in pixels, if it needs more than the usual.
 *
 * @typedef {object} Presenter
 * @property {(region: number) => number} weight The region's relative width in the flame graph.
 * @property {(region: number) => string} colour
 * @property {(region: number) => string} caption
 * @property {(region: number) => string} describe
 * @property {(region: number) => string} badge
 * @property {Column[]} columns
 * @property {HTMLElement} legend
 * @property {string} explanation
 */

/** @type {(hue: string, strength: number, base: string) => string} */
function tint(hue, strength, base) {
  return `color-mix(in oklab, var(--${hue}) ${Math.round(100 * clamp(strength, 0, 1))}%, ${base})`;
}

/** @type {(title: string, values: number[], format: (value: number) => string) => Column} */
function column(title, values, format) {
  return { title, value: (i) => values[i], text: (i) => format(values[i]) };
}

/** @type {(applies: (region: number) => boolean, full: Column) => Column} */
function onlyWhere(applies, full) {
  return { ...full, text: (i) => (applies(i) ? full.text(i) : "–") };
}

/** @type {(data: ProfileData) => (rank: number) => string} */
export function rankNamer(data) {
  const hosts = new Map(data.hosts.flatMap(([host, ranks]) => ranks.map((rank) => [rank, host])));
  return (rank) => (hosts.has(rank) ? `rank ${rank} on ${hosts.get(rank)}` : `rank ${rank}`);
}

/** @type {(error: number | null) => string} */
function margin(error) {
  return error === null ? "" : ` ± ${duration(error)}`;
}

/** @type {(title: string, errors: (number | null)[]) => Column} */
function errorColumn(title, errors) {
  return { title, value: (i) => errors[i] ?? -1, text: (i) => margin(errors[i]).trim() };
}

/**
 * Adds a column for each metric to a presenter, and adds a region's metrics to its description.
 * @type {(presenter: Presenter, metrics: RegionMetric[], titlePrefix: string) => Presenter}
 */
export function withMetrics(presenter, metrics, titlePrefix) {
  const indexed = metrics.map(({ name, cells }) => ({
    name,
    byRegion: new Map(cells.map((cell) => [cell.region, cell])),
  }));
  /** @type {Column[]} */
  const columns = indexed.map(({ name, byRegion }) => ({
    title: titlePrefix + name,
    value: (i) => byRegion.get(i)?.value ?? 0,
    text: (i) => byRegion.get(i)?.text ?? "",
    width: Math.min(30 + 7.5 * (titlePrefix + name).length, 260),
  }));
  /** @type {(region: number) => string[]} */
  const descriptions = (i) =>
    indexed
      .filter(({ byRegion }) => byRegion.has(i))
      .map(({ name, byRegion }) => `${name} ${byRegion.get(i)?.description}`);
  return {
    ...presenter,
    columns: [...presenter.columns, ...columns],
    describe: (i) => [presenter.describe(i), ...descriptions(i)].join("; "),
  };
}

/** @type {(data: ProfileData) => Presenter} */
export function profilePresenter(data) {
  const { min, mean, max, self, calls, ranks, slowest, open, error, selfError } = data.regions;
  const share = mean.map((time, i) => (data.total > 0 ? (time * ranks[i]) / data.total : 0));
  const lost = mean.map((time, i) => Math.max(0, max[i] - time));
  const uneven = lost.map((time, i) => (time > 0 ? time / mean[i] : 0));
  const mostLost = lost.reduce((most, time) => Math.max(most, time), 1);
  const nameOfRank = rankNamer(data);
  const all = data.ranks.length;
  const anyEstimated = error.some((each) => each !== null);
  /** @type {(i: number) => string} */
  const shareBar = (i) => `linear-gradient(to right, var(--bar) ${percent(share[i])}, #0000 0)`;
  /** @type {(i: number) => boolean} */
  const isRegion = (i) => i !== data.outside?.row;
  /** @type {(i: number) => boolean} */
  const hasExtremes = (i) => isRegion(i) || Boolean(data.outside?.hasExtremes);
  const overRanks = [
    onlyWhere(hasExtremes, column("Min", min, duration)),
    column("Mean", mean, duration),
    onlyWhere(hasExtremes, column("Max", max, duration)),
    {
      ...onlyWhere(hasExtremes, column("Max − mean", lost, duration)),
      background: (/** @type {number} */ i) =>
        tint("warm", Math.min(2 * uneven[i], lost[i] / mostLost), "transparent"),
    },
  ];
  const rankColumns = [
    column("Ranks", ranks, (count) => (count === all ? integer(all) : `${count}/${all}`)),
    onlyWhere(hasExtremes, column("Slowest", slowest, String)),
  ];
  return {
    weight: (i) => mean[i] * ranks[i],
    colour: (i) => tint("warm", 2 * uneven[i], "var(--block)"),
    caption: (i) => duration(mean[i]),
    badge: (i) => `${open[i] ? "open" : ""} ${error[i] === null ? "" : "estimated"}`.trim(),
    describe: (i) =>
      `${duration(mean[i])}${margin(error[i])} a rank, ${percent(share[i])} of the time; ` +
      `self ${duration(self[i])}${margin(selfError[i])}` +
      (isRegion(i) ? `; ${integer(calls[i])} ${calls[i] === 1 ? "call" : "calls"}` : "") +
      (all > 1 && hasExtremes(i)
        ? `; slowest ${duration(max[i])}, ${nameOfRank(slowest[i])}`
        : "") +
      (ranks[i] < all ? `; on ${ranks[i]} of ${all} ranks` : ""),
    columns: [
      { ...column("Time %", share, percent), background: shareBar },
      ...(all > 1 ? overRanks : [column("Time", mean, duration)]),
      ...(anyEstimated ? [errorColumn("Error", error)] : []),
      column("Self", self, duration),
      ...(anyEstimated ? [errorColumn("Self error", selfError)] : []),
      onlyWhere(isRegion, column("Calls", calls, integer)),
      ...(all > 1 ? rankColumns : []),
    ],
    legend: legend("balanced", "ramp-warm", "slowest rank 50% over the mean"),
    explanation: "Width is the time of all ranks together.",
  };
}

/** @type {(data: DiffData) => Presenter} */
export function diffPresenter(data) {
  const { a, b, selfChange, spread, noise, error } = data.regions;
  const change = a.map((before, i) => (b[i] ?? 0) - (before ?? 0));
  // A region that came from nothing sorts above any that grew.
  const ratio = a.map((before, i) => (before ? change[i] / before : change[i] > 0 ? 1e9 : 0));
  /** @type {(i: number) => string} */
  const newOrGone = (i) => (a[i] === null ? "new" : b[i] === null ? "gone" : "");
  /** @type {(i: number) => string} */
  const ratioText = (i) => newOrGone(i) || (a[i] ? signed(ratio[i], percent) : "");
  /** @type {(time: number | null) => string} */
  const timeText = (time) => (time === null ? "–" : duration(time));
  /** @type {(i: number, base: string) => string} */
  const shade = (i, base) =>
    tint(change[i] > 0 ? "warm" : "cool", noise[i] ? 0 : Math.sqrt(2 * Math.abs(ratio[i])), base);
  /** @type {(title: string, times: (number | null)[]) => Column} */
  const side = (title, times) => ({
    title,
    value: (i) => times[i] ?? -1,
    text: (i) => timeText(times[i]),
  });
  return {
    weight: (i) => (a[i] ?? 0) + (b[i] ?? 0),
    colour: (i) => shade(i, "var(--neutral)"),
    caption: ratioText,
    badge: (i) =>
      `${noise[i] ? "noise" : newOrGone(i)} ${error[i] === null ? "" : "estimated"}`.trim(),
    describe: (i) =>
      `A ${timeText(a[i])}, B ${timeText(b[i])}: ${signed(change[i], duration)}` +
      `${margin(error[i])} (${ratioText(i)}), ` +
      `of which ${signed(selfChange[i], duration)} in its self time` +
      (noise[i] ? "; within the spread of the runs" : ""),
    columns: [
      side("A", a),
      side("B", b),
      column("Change", change, (time) => signed(time, duration)),
      {
        title: "Change %",
        value: (i) => ratio[i],
        text: ratioText,
        background: (i) => shade(i, "transparent"),
      },
      ...(error.some((each) => each !== null) ? [errorColumn("Error", error)] : []),
      column("In self", selfChange, (time) => signed(time, duration)),
      ...(data.hasSpread ? [column("Spread", spread, duration)] : []),
    ],
    legend: legend("50% faster", "ramp-both", "50% slower"),
    explanation: "Width is the time in A and B together.",
  };
}
