// Presents the regions of a scaling study, by their efficiency and the time that they lose.

import { cellTime, duration, percent, signed } from "./format.js";
import { column, tint } from "./presenter.js";

/** @import {ScalingData, ScalingPoint} from "./data" */
/** @import {Colouring, Column, Presenter} from "./presenter.js" */

/** @type {(point: ScalingPoint | null) => string} */
export function describePoint(point) {
  if (point === null) return "never entered";
  const { time, min, max, ideal, speedup, efficiency } = point;
  return (
    duration(time) +
    (min < max ? ` (${duration(min)} to ${duration(max)})` : "") +
    (speedup === null || efficiency === null
      ? ""
      : `, ideally ${duration(ideal)}; speedup ${speedup.toFixed(2)}, efficiency ${percent(efficiency)}`)
  );
}

/** @type {(data: ScalingData, bySelf: boolean) => Presenter} */
export function scalingPresenter({ sizes, regions: { inclusive, self } }, bySelf) {
  const [{ points, lost }, other] = bySelf ? [self, inclusive] : [inclusive, self];
  const last = sizes.length - 1;
  /** @type {(size: number) => (number | null)[]} */
  const timesAt = (size) => points.map((series) => series[size]?.time ?? null);
  // All the time of a region that the smallest run never entered is lost.
  /** @type {(size: number) => Colouring["colour"]} */
  const colourAt = (size) => (i, base) => {
    const point = points[i][size];
    return tint("warm", point?.time ? 1 - (point.efficiency ?? 0) : 0, base);
  };
  /** @type {(size: number) => Column} */
  const efficiencyAt = (size) => ({
    ...column(
      `Eff. ${sizes[size].short}`,
      points.map((series) => series[size]?.efficiency ?? null),
      percent,
    ),
    background: (i) => colourAt(size)(i, "transparent"),
  });
  const efficiencies = [...sizes.keys()].slice(1).map(efficiencyAt);
  /** @type {(time: number) => string} */
  const lossText = (time) => signed(time, cellTime);
  return {
    weight: (i) => inclusive.points[i][last]?.time ?? 0,
    badges: (i) => (points[i][0] === null ? ["new"] : []),
    describe: (i) =>
      `${bySelf ? "self time " : ""}on ${sizes[last].label}: ${describePoint(points[i][last])}; ` +
      `${signed(lost[i], duration)} against the ideal` +
      (bySelf ? "" : `, and ${signed(self.lost[i], duration)} in its self time`),
    columns: [
      ...efficiencies,
      column("Lost", lost, lossText),
      column(bySelf ? "Lost inclusive" : "Lost in self", other.lost, lossText),
      ...sizes.map(({ short }, size) => column(`Time ${short}`, timesAt(size), cellTime)),
    ],
    deciding: ["Lost", efficiencies[last - 1].title],
    colourings: [
      {
        name: "Efficiency",
        colour: colourAt(last),
        caption: (i) => (points[i][0] === null ? "" : efficiencies[last - 1].text(i)),
        legend: ["efficiency 100%", "ramp-warm", "0%"],
      },
    ],
    explanation: `Width is the slowest rank's time on ${sizes[last].label}.`,
  };
}
