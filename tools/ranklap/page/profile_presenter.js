// Presents the regions of a profile, by their inclusive times or by their self times.

import { cellTime, counted, duration, integer, percent } from "./format.js";
import { column, errorColumns, largestSize, margin, tint } from "./presenter.js";

/** @import {ProfileData, ProfileRegions} from "./data" */
/** @import {Colouring, Column, Presenter} from "./presenter.js" */

/** @type {(applies: (region: number) => boolean, full: Column) => Column} */
function onlyWhere(applies, full) {
  return { ...full, text: (i) => (applies(i) ? full.text(i) : "–") };
}

/** @type {(data: ProfileData) => (rank: number) => string} */
export function rankNamer(data) {
  const hosts = new Map(data.hosts.flatMap(({ name, ranks }) => ranks.map((rank) => [rank, name])));
  return (rank) => (hosts.has(rank) ? `rank ${rank} on ${hosts.get(rank)}` : `rank ${rank}`);
}

/** @type {(data: ProfileData, regions: ProfileRegions, bySelf: boolean) => Presenter} */
export function profilePresenter(data, regions, bySelf) {
  const { inclusive, self, calls, ranks, open } = regions;
  const [times, other] = bySelf ? [self, inclusive] : [inclusive, self];
  const { min, mean, max, quickest, slowest, error, waiting } = times;
  const otherName = bySelf ? "Inclusive" : "Self";
  const share = mean.map((time, i) => (data.total > 0 ? (time * ranks[i]) / data.total : 0));
  const lost = mean.map((time, i) => Math.max(0, max[i] - time));
  const uneven = lost.map((time, i) => (time > 0 ? time / mean[i] : 0));
  const mostLost = largestSize(lost);
  const nameOfRank = rankNamer(data);
  const all = data.ranks.length;
  /** @type {(i: number) => string} */
  const shareBar = (i) => `linear-gradient(to right, var(--bar) ${percent(share[i])}, #0000 0)`;
  /** @type {(i: number) => boolean} */
  const isRegion = (i) => i !== regions.outside;
  /** @type {(i: number) => boolean} */
  const hasExtremes = (i) => isRegion(i) || data.outsideHasExtremes;
  /** @type {(i: number) => string} */
  const hue = (i) => (waiting[i] ? "waiting" : "warm");

  const overRanks = [
    onlyWhere(hasExtremes, column("Min", min, cellTime)),
    column("Mean", mean, cellTime),
    onlyWhere(hasExtremes, column("Max", max, cellTime)),
    {
      ...onlyWhere(hasExtremes, column("Max − mean", lost, cellTime)),
      background: (/** @type {number} */ i) =>
        tint(hue(i), Math.min(2 * uneven[i], lost[i] / mostLost), "transparent"),
    },
  ];
  const rankColumns = [
    column("Ranks", ranks, (count) => (count === all ? integer(all) : `${count}/${all}`)),
    onlyWhere(hasExtremes, column("Slowest", slowest, String)),
  ];
  /** @type {Colouring} */
  const imbalance = {
    name: "Imbalance",
    colour: (i, base) => tint(hue(i), 2 * uneven[i], base),
    caption: (i) => `${bySelf ? "self " : ""}${duration(mean[i])}`,
    legend: ["balanced", "ramp-warm", "slowest rank 50% over the mean"],
  };
  /** @type {(i: number) => string} */
  const extremes = (i) =>
    `; slowest ${duration(max[i])}, ${nameOfRank(slowest[i])}` +
    (waiting[i] ? `; quickest ${duration(min[i])}, ${nameOfRank(quickest[i])}` : "");
  return {
    weight: (i) => inclusive.mean[i] * ranks[i],
    badges: (i) =>
      [
        open[i] ? "open" : "",
        error[i] === null ? "" : "estimated",
        waiting[i] ? "waiting" : "",
      ].filter(Boolean),
    describe: (i) =>
      `${imbalance.caption(i)}${margin(error[i])} a rank, ${percent(share[i])} of the time; ` +
      `${otherName.toLowerCase()} ${duration(other.mean[i])}${margin(other.error[i])}` +
      (isRegion(i) ? `; ${counted(calls[i], "call")}` : "") +
      (all > 1 && hasExtremes(i) ? extremes(i) : "") +
      (ranks[i] < all ? `; on ${ranks[i]} of ${all} ranks` : ""),
    columns: [
      { ...column("Time %", share, percent), background: shareBar },
      ...(all > 1 ? overRanks : [column("Time", mean, cellTime)]),
      ...errorColumns("Error", error),
      column(otherName, other.mean, cellTime),
      ...errorColumns(`${otherName} error`, other.error),
      onlyWhere(isRegion, column("Calls", calls, integer)),
      ...(all > 1 ? rankColumns : []),
    ],
    deciding: all > 1 ? ["Max − mean", "Time %"] : [],
    colourings: [imbalance],
    explanation:
      "Width is the time of all ranks together." +
      (waiting.includes(true) ? " Violet marks where ranks wait for others, or seem to." : ""),
  };
}
