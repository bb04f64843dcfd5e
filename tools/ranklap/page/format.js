// Formats numbers. Times and sizes read as they do in the command's text.

const wholeNumbers = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });

/**
 * Formats a time for a table's cell. A long one stays in seconds, so that cells can be compared.
 * @type {(ns: number) => string}
 */
export function cellTime(ns) {
  const size = Math.abs(ns);
  if (size === 0) return "0";
  if (size < 1e3) return `${ns.toFixed(0)} ns`;
  if (size < 1e6) return `${(ns / 1e3).toFixed(1)} µs`;
  if (size < 1e9) return `${(ns / 1e6).toFixed(1)} ms`;
  return `${(ns / 1e9).toFixed(2)} s`;
}

/**
 * Formats a time for a sentence or a label, where a long one reads as minutes or hours.
 * @type {(ns: number) => string}
 */
export function duration(ns) {
  const seconds = Math.floor(ns / 1e9);
  if (seconds < 120) return cellTime(ns);
  const minutes = Math.floor(seconds / 60);
  if (minutes < 120) return `${minutes} min ${seconds % 60} s`;
  return `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

/** @type {(fraction: number) => string} */
export function percent(fraction) {
  return `${(100 * fraction).toFixed(1)}%`;
}

/** @type {(value: number, format: (size: number) => string) => string} */
export function signed(value, format) {
  return (value > 0 ? "+" : value < 0 ? "−" : "") + format(Math.abs(value));
}

/** @type {(count: number) => string} */
export function integer(count) {
  return wholeNumbers.format(count);
}

/** @type {(count: number, noun: string) => string} */
export function counted(count, noun) {
  return `${integer(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/**
 * Formats a metric's value in one of the units of a profile.
 * @type {(value: number, unit: string) => string}
 */
export function amount(value, unit) {
  if (unit === "ns") return duration(value);
  if (unit === "ppm") return percent(value / 1e6);
  if (unit !== "bytes") return integer(value);
  if (value < 1024) return `${value} B`;
  const power = Math.min(Math.floor(Math.log2(value) / 10), 5);
  return `${(value / 1024 ** power).toFixed(1)} ${"KMGTP"[power - 1]}iB`;
}
