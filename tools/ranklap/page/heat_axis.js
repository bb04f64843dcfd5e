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
 * A host's name may reach over the hosts after it, which then have none.
 * @type {(columns: HeatColumns, width: number) => HTMLElement[]}
 */
export function hostLabels({ order, groups }, width) {
  let taken = 0;
  return groups.flatMap(({ name, first, end }) => {
    const needed = (Math.min(characterWidth * name.length + 6, 160) * order.length) / width;
    if (first < taken || (first > 0 && first + needed > order.length)) return [];
    taken = Math.max(end, first + needed);
    const label = axisLabel(name, first, Math.min(taken, order.length), order.length);
    label.classList.add("tick");
    return [label];
  });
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
