// Presents the regions of a diff, by the change in their inclusive times or in their self times.

import { cellTime, duration, percent, signed } from "./format.js";
import { column, errorColumns, margin, tint } from "./presenter.js";

/** @import {Changes, DiffData, DiffRegions} from "./data" */
/** @import {Colouring, Presenter} from "./presenter.js" */

/** @type {(changes: Changes) => number[]} */
function amountsOf({ a, b }) {
  return a.map((before, i) => (b[i] ?? 0) - (before ?? 0));
}

/** @type {(data: DiffData, regions: DiffRegions, bySelf: boolean) => Presenter} */
export function diffPresenter(data, { inclusive, self }, bySelf) {
  const [times, other] = bySelf ? [self, inclusive] : [inclusive, self];
  const { a, b, spread, noise, error } = times;
  const change = amountsOf(times);
  const otherChange = amountsOf(other);
  // A region that came from nothing sorts above any that grew.
  const ratio = a.map((before, i) => (before ? change[i] / before : change[i] > 0 ? 1e9 : 0));
  /** @type {(i: number) => string} */
  const newOrGone = (i) => (a[i] === null ? "new" : b[i] === null ? "gone" : "");
  /** @type {(i: number) => string} */
  const ratioText = (i) => newOrGone(i) || (a[i] ? signed(ratio[i], percent) : "");
  /** @type {(time: number | null) => string} */
  const timeText = (time) => (time === null ? "–" : duration(time));
  /** @type {Colouring["colour"]} */
  const colour = (i, base) =>
    tint(change[i] > 0 ? "warm" : "cool", noise[i] ? 0 : Math.sqrt(2 * Math.abs(ratio[i])), base);
  return {
    weight: (i) => (inclusive.a[i] ?? 0) + (inclusive.b[i] ?? 0),
    badges: (i) =>
      [noise[i] ? "noise" : newOrGone(i), error[i] === null ? "" : "estimated"].filter(Boolean),
    describe: (i) =>
      `${bySelf ? "self time in " : ""}A ${timeText(a[i])}, B ${timeText(b[i])}: ` +
      `${signed(change[i], duration)}${margin(error[i])} (${ratioText(i)})` +
      (bySelf ? "" : `, of which ${signed(otherChange[i], duration)} in its self time`) +
      (noise[i] ? "; within the spread of the runs" : ""),
    columns: [
      column("A", a, cellTime),
      column("B", b, cellTime),
      column("Change", change, (time) => signed(time, cellTime)),
      {
        title: "Change %",
        value: (i) => ratio[i],
        text: ratioText,
        background: (i) => colour(i, "transparent"),
      },
      ...errorColumns("Error", error),
      column(bySelf ? "Inclusive" : "In self", otherChange, (time) => signed(time, cellTime)),
      ...(data.hasSpread ? [column("Spread", spread, cellTime)] : []),
    ],
    deciding: ["Change", "Change %"],
    colourings: [
      {
        name: "Change in time",
        colour,
        caption: ratioText,
        legend: ["50% faster", "ramp-both", "50% slower"],
      },
    ],
    explanation: "Width is the time in A and B together.",
  };
}
