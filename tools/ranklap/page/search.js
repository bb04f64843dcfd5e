// Finds regions by a part of their name, or by a path as the findings and the tables print it:
// perhaps in quotes, with ">" between names, and with dots where text was left out.

/** @import {Tree} from "./tree.js" */

/** @type {(text: string) => string} */
function searchable(text) {
  return text
    .toLowerCase()
    .replace(/\s+/g, " ")
    .replace(/ ?[>›] ?/g, ">");
}

/**
 * Returns whether the pieces occur in this order in a path, the last one reaching its last name.
 * @type {(path: string, nameLength: number, pieces: string[]) => boolean}
 */
function endsInName(path, nameLength, pieces) {
  let end = path.length;
  for (let i = pieces.length - 1; i >= 0; i -= 1) {
    const at = path.slice(0, end).lastIndexOf(pieces[i]);
    const isLast = i === pieces.length - 1;
    if (at < 0 || (isLast && at + pieces[i].length < path.length - nameLength)) return false;
    end = at;
  }
  return true;
}

/**
 * Returns the regions that match, or undefined if the text asks for nothing.
 * @type {(tree: Tree, text: string, among?: Iterable<number>) => Set<number> | undefined}
 */
export function matchingRegions(tree, text, among = tree.parents.keys()) {
  const wanted = searchable(text.trim().replace(/^["“]|["”][.,:]?$/g, ""));
  const pieces = wanted
    .replace(/^(\.\.\.|…)>/, "")
    .split(/\.\.+|…/)
    .filter(Boolean);
  if (pieces.length === 0) return undefined;
  /** @type {string[]} */
  const names = [];
  const nameOf = (/** @type {number} */ region) =>
    (names[region] ??= searchable(tree.names[region]));
  // A name may hold ">" too, so this is only the most names that the text can span.
  const span = wanted.split(">").length;
  const found = [...among].filter((region) => {
    if (region === tree.outside || region === tree.top) return false;
    let path = nameOf(region);
    let above = tree.parents[region];
    for (let count = 1; count < span && above !== tree.top; count += 1) {
      path = `${nameOf(above)}>${path}`;
      above = tree.parents[above];
    }
    return endsInName(path, nameOf(region).length, pieces);
  });
  return new Set(found);
}
