// Presents the functions that lie below the regions of a profile with samples.

import { cellTime, duration, percent } from "./format.js";

/** @import {Calls, ProfileData} from "./data" */
/** @import {Column, Presenter} from "./presenter.js" */
/** @import {Tree} from "./tree.js" */

/** @type {Record<Calls["kind"][number], {fill: string, meaning: string}>} */
const callKinds = {
  function: { fill: "var(--code)", meaning: "" },
  caller: { fill: "var(--code)", meaning: "It led to the MPI call above." },
  cut: { fill: "var(--hatched)", meaning: "The stack is cut here: these callers are not known." },
  rest: { fill: "var(--neutral)", meaning: "`ranklap report --call-tree` has them." },
  off: { fill: "var(--neutral)", meaning: "No sample covers this time." },
};

/** @type {(presenter: Presenter, data: ProfileData, tree: Tree, bySelf: boolean) => Presenter} */
export function withCalls(presenter, { calls, regions, ranks, total }, tree, bySelf) {
  if (!calls) return presenter;
  /**
   * @template Result
   * @param {(call: number) => Result} ofCall
   * @param {(region: number, base: string) => Result} ofRegion
   * @returns {(region: number, base?: string) => Result}
   */
  const either =
    (ofCall, ofRegion) =>
    (i, base = "") =>
      tree.isCall(i) ? ofCall(i - tree.firstCall) : ofRegion(i, base);
  /** @type {(times: number[]) => (call: number) => number} */
  const perRank = (times) => (call) =>
    times[call] / (regions.ranks[tree.holderOf(call + tree.firstCall)] ?? ranks.length);
  const [times, other] = bySelf ? [calls.self, calls.time] : [calls.time, calls.self];
  const mean = perRank(times);
  /** @type {Map<string, [(call: number) => number, (value: number) => string]>} */
  const known = new Map([
    ["Time %", [(call) => times[call] / Math.max(total, 1), percent]],
    ["Time", [mean, cellTime]],
    ["Mean", [mean, cellTime]],
    [bySelf ? "Inclusive" : "Self", [perRank(other), cellTime]],
  ]);
  /** @type {(column: Column) => Column} */
  const extended = ({ title, value, text, background }) => {
    const [ofCall, format] = known.get(title) ?? [() => -1, () => "–"];
    return {
      title,
      value: either(ofCall, value),
      text: either((call) => format(ofCall(call)), text),
      background: background && either(() => "", background),
    };
  };
  /** @type {(call: number) => string} */
  const describe = (call) =>
    `${duration(perRank(calls.time)(call))} ± ${duration(perRank(calls.margin)(call))} a rank, ` +
    `${percent(calls.time[call] / Math.max(total, 1))} of the time, from samples` +
    (calls.kind[call] === "function" ? `; self ${duration(perRank(calls.self)(call))}` : "") +
    (calls.library[call] ? `; in ${calls.library[call]}` : "") +
    `. ${callKinds[calls.kind[call]].meaning}`;
  return {
    ...presenter,
    weight: either((call) => calls.time[call], presenter.weight),
    describe: either(describe, presenter.describe),
    badges: either(() => [], presenter.badges),
    columns: presenter.columns.map(extended),
    colourings: presenter.colourings.map((colouring) => ({
      ...colouring,
      colour: (i, base) =>
        !tree.isCall(i)
          ? colouring.colour(i, base)
          : base === "transparent"
            ? base
            : callKinds[calls.kind[i - tree.firstCall]].fill,
      caption: either((call) => (colouring.meaning ? "" : duration(mean(call))), colouring.caption),
    })),
    explanation: `${presenter.explanation} Green blocks divide a region's self time among its functions, by samples.`,
  };
}
