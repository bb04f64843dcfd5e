// Orders the columns of the heat map, by rank or by host, and labels as many as there is room for.

import { element } from "./dom.js";

/** @import {ProfileData} from "./data" */

/**
 * @typedef {object} HeatColumns
 * @property {number[]} order For each column, the index of its rank in the data's lists.
 * @property {{name: string, first: number, end: number}[]} groups The columns of each host.
 */

const characterWidth = 8;

/** @type {(data: ProfileData, byHost: boolean) => HeatColumns} */
export function heatColumns({ ranks, hosts }, byHost) {
  if (!byHost) return { order: [...ranks.keys()], groups: [] };
  const unplaced = new Map(ranks.map((rank, index) => [rank, index]));
  /** @type {HeatColumns} */
  const { order, groups } = { order: [], groups: [] };
  for (const host of [...hosts, { name: "unknown", ranks }]) {
    const first = order.length;
    // In a restarted run a rank may have had several hosts. It goes with the first.
    for (const rank of host.ranks) {
      const index = unplaced.get(rank);
      if (unplaced.delete(rank) && index !== undefined) order.push(index);
    }
    if (order.length > first) groups.push({ name: host.name, first, end: order.length });
  }
  return { order, groups };
}

/** @type {(text: string, first: number, end: number, count: number) => HTMLElement} */
function axisLabel(text, first, end, count) {
  const label = element("span", { title: text }, text);
  label.style.left = `${(100 * first) / count}%`;
  label.style.width = `${(100 * (end - first)) / count}%`;
  return label;
}

/** @type {(ranks: number[], width: number) => HTMLElement[]} */
export function rankLabels(ranks, width) {
  const count = ranks.length;
  const needed = characterWidth * String(ranks[count - 1]).length + 10;
  const least = Math.max((count * needed) / width, count / 32, 1);
  const power = 10 ** Math.floor(Math.log10(least));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
  const labels = [];
  for (let first = 0; ((count - first) * width) / count >= needed - 10; first += step) {
    const label = axisLabel(String(ranks[first]), first, Math.min(first + step, count), count);
    label.classList.add(step === 1 ? "centred" : "tick");
    labels.push(label);
  }
  return labels;
}

/**
 * A host's name may reach over its neighbours, which then have none. So the `notable` hosts are
 * labelled first, in that order, and a bar under each of their names marks its own columns.
 * @type {(columns: HeatColumns, width: number, notable: HeatColumns["groups"]) => HTMLElement[]}
 */
export function hostLabels({ order, groups }, width, notable) {
  const count = order.length;
  /** @type {{from: number, to: number, label: HTMLElement}[]} */
  const placed = [];
  for (const host of new Set([...notable, ...groups])) {
    const { name, first, end } = host;
    const isNotable = notable.includes(host);
    const needed = (Math.min(characterWidth * name.length + 6, 160, width) * count) / width;
    const forwards = [first, Math.max(end, first + needed)];
    const backwards = [Math.min(first, end - needed), end];
    const shifted = [count - needed, count];
    const [from, to] =
      (isNotable ? [forwards, backwards, ...(end > shifted[0] ? [shifted] : [])] : [forwards]).find(
        ([left, right]) =>
          left >= 0 && right <= count && placed.every((it) => right <= it.from || left >= it.to),
      ) ?? [];
    if (from === undefined || to === undefined) continue;
    const label = axisLabel(name, from, to, count);
    label.classList.add(from < first ? "backwards" : "tick");
    if (isNotable) {
      label.classList.add("notable");
      label.style.setProperty("--from", `${(100 * (first - from)) / (to - from)}%`);
      label.style.setProperty("--to", `${(100 * (end - from)) / (to - from)}%`);
    }
    placed.push({ from, to, label });
  }
  return placed.sort((a, b) => a.from - b.from).map(({ label }) => label);
}

/**
 * Returns the hosts whose mean in some row is far from that row's median, the furthest first.
 * @type {(columns: HeatColumns, rows: {cells: Float64Array, median: number}[]) => HeatColumns["groups"]}
 */
export function outlyingHosts({ groups }, rows) {
  const distances = groups.map(({ first, end }) =>
    rows.reduce((most, { cells, median }) => {
      const values = cells.subarray(first, end).filter((cell) => cell >= 0);
      const distance = Math.abs(
        values.reduce((sum, cell) => sum + cell, 0) / values.length - median,
      );
      return distance > median / 10 ? Math.max(most, distance) : most;
    }, 0),
  );
  const furthest = distances.reduce((most, distance) => Math.max(most, distance), 0);
  return [...groups.keys()]
    .filter((i) => distances[i] > furthest / 2)
    .sort((a, b) => distances[b] - distances[a])
    .slice(0, 4)
    .map((i) => groups[i]);
}

/**
 * Returns a line between each two hosts, unless they are too narrow for that.
 * @type {(columns: HeatColumns, width: number) => HTMLElement[]}
 */
export function hostBorders({ order, groups }, width) {
  if (width < 8 * groups.length) return [];
  return groups.slice(1).map(({ first }) => {
    const border = element("i");
    border.style.left = `${(100 * first) / order.length}%`;
    return border;
  });
}
