// What page.cpp writes into the page. Times are in nanoseconds, and each list of a `regions` has
// one entry a region, parents first.

export interface Paths {
  name: string[];
  /** -1 for a root. */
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
  /** The standard errors of estimated times. Null where a time is exact. */
  error: (number | null)[];
  selfError: (number | null)[];
}

export interface DiffRegions extends Paths {
  /** Null where that side never entered the region. */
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
  /** There are no blocks because those of the ranks, or of the legs, did not fit together. */
  unfit: boolean;
}

export interface Finding {
  topic: string;
  text: string;
  /** -1 if it is about no region. */
  region: number;
}

interface Common {
  name: string;
  summary: string;
  findings: Finding[];
  problems: string[];
  /** The key, then its value; in a diff, the value of each side. */
  metadata: string[][];
}

export interface ProfileData extends Common {
  kind: "profile";
  regions: ProfileRegions;
  /** The time of all ranks together, which shares are taken of. */
  total: number;
  ranks: number[];
  hosts: [string, number[]][];
  heat: HeatRow[];
  loops: Loop[];
}

export interface DiffData extends Common {
  kind: "diff";
  regions: DiffRegions;
  hasSpread: boolean;
  /** A label, the time on each side, and a verdict. */
  phases: [string, number, number, string][];
}

export interface PageData {
  components: (ProfileData | DiffData)[];
}
