// These types describe the data that page.cpp writes into the page. Times are in nanoseconds.
// Each list in a `regions` has one entry for each region, and parents come first.

export interface Paths {
  name: string[];
  /** The index of the parent, or -1 for a root. */
  parent: number[];
}

export interface ProfileRegions extends Paths {
  min: number[];
  mean: number[];
  max: number[];
  self: number[];
  calls: number[];
  ranks: number[];
  slowest: number[];
  open: boolean[];
  /** The standard errors of estimated times, or null where a time is exact. */
  error: (number | null)[];
  selfError: (number | null)[];
}

export interface DiffRegions extends Paths {
  /** A time is null where that side never entered the region. */
  a: (number | null)[];
  b: (number | null)[];
  selfChange: number[];
  spread: number[];
  noise: boolean[];
  /** The standard error of a change that rests on an estimate, else null. */
  error: (number | null)[];
}

/** Each rank's time is its cell times the unit. A cell of -1 is a rank that never entered. */
export interface HeatCells {
  unit: number;
  cells: number[];
}

export interface HeatRow {
  region: number;
  inclusive: HeatCells;
  self: HeatCells;
}

/** The times are those of one iteration, over the ranks. */
export interface Block {
  first: number;
  last: number;
  iterations: number;
  min: number;
  mean: number;
  max: number;
  slowest: number;
}

export interface Loop {
  name: string;
  iterations: number;
  before: number;
  inside: number;
  blocks: Block[];
  /** There are no blocks because those of the ranks, or restart segments, did not fit together. */
  unfit: boolean;
}

export interface Finding {
  topic: string;
  text: string;
  /** The region that the finding is about, or -1. */
  region: number;
}

/** A metric's value in one region. In a diff, the value is the change. */
export interface MetricCell {
  region: number;
  value: number;
  text: string;
  /** A longer text, for the line below the flame graph. */
  description: string;
}

/** A metric of the regions. It has a cell only for the regions that have a value. */
export interface RegionMetric {
  name: string;
  cells: MetricCell[];
}

interface Common {
  name: string;
  summary: string;
  findings: Finding[];
  problems: string[];
  regionMetrics: RegionMetric[];
  /** The rows of the table of metrics. Each starts with a metric's name. */
  metricRows: string[][];
  /** Each row has a key and its value or, in a diff, a key and the value of each side. */
  metadata: string[][];
}

export interface ProfileData extends Common {
  kind: "profile";
  regions: ProfileRegions;
  /** The wall time of all ranks together, which is 100% in the table. */
  total: number;
  /** The entry of `regions` for the time outside them all. Some files give only its mean. */
  outside?: { row: number; hasExtremes: boolean };
  ranks: number[];
  hosts: [string, number[]][];
  heat: HeatRow[];
  loops: Loop[];
}

export interface DiffData extends Common {
  kind: "diff";
  regions: DiffRegions;
  hasSpread: boolean;
  /** Each row has a label, the time on each side, and the change in words. */
  phases: [string, number, number, string][];
}

export interface PageData {
  components: (ProfileData | DiffData)[];
}
