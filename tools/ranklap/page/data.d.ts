// These types describe the data that the command writes into the page. Times are in nanoseconds.
// Each list in a `regions` has one entry for each region, and parents come first.

export interface Paths {
  /** Each name is in parts, of which every second one tells it from its siblings. */
  name: string[][];
  /** The index of the parent, or -1 for a root. */
  parent: number[];
  /** The entry for the time outside all regions. */
  outside?: number;
}

/** The inclusive times or the self times of the regions, over the ranks. */
export interface Times {
  min: number[];
  mean: number[];
  max: number[];
  quickest: number[];
  slowest: number[];
  /** The standard errors of estimated times, or null where a time is exact. */
  error: (number | null)[];
  /** Whether the time is uneven because ranks wait for others. */
  waiting: boolean[];
}

export interface ProfileRegions extends Paths {
  inclusive: Times;
  self: Times;
  calls: number[];
  ranks: number[];
  open: boolean[];
}

export interface Changes {
  /** A time is null where that side never entered the region. */
  a: (number | null)[];
  b: (number | null)[];
  spread: number[];
  noise: boolean[];
  /** The standard error of a change that rests on an estimate, else null. */
  error: (number | null)[];
}

export interface DiffRegions extends Paths {
  inclusive: Changes;
  self: Changes;
}

/** A time at one size of a scaling study: its mean over the repeats, and their extremes. */
export interface ScalingPoint {
  time: number;
  min: number;
  max: number;
  /** These are 0 and null if the smallest run never entered the region. */
  ideal: number;
  speedup: number | null;
  efficiency: number | null;
}

export interface ScalingTimes {
  /** A region has a point for each size, which is null if those runs never entered it. */
  points: (ScalingPoint | null)[][];
  /** How much longer than the ideal the region takes at the largest size. */
  lost: number[];
}

export interface ScalingRegions extends Paths {
  inclusive: ScalingTimes;
  self: ScalingTimes;
}

/** Each list has a time for each rank, or -1 for a rank that never entered. */
export interface HeatRow {
  region: number;
  inclusive: number[];
  /** It is missing if it is the same as `inclusive`. */
  self?: number[];
}

export interface HeatMetric {
  name: string;
  unit: string;
  /** There is a list for each row of the heat map. It is empty if the region has no value. */
  cells: number[][];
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
  /** The rank that it names, if any. */
  rank: number | null;
  /** Whether it is about the region's self time. */
  self: boolean;
  /** The metric that it is about, or an empty text. */
  metric: string;
  /** Whether it is about the host of that rank. */
  hosts: boolean;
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
  /** How its values are coloured. An efficiency is a fraction, and is best at 1. */
  ramp: "amount" | "change" | "efficiency";
  /** What a value covers, such as "the region's self amount, summed over the ranks". */
  meaning: string;
  cells: MetricCell[];
}

export interface Listing<Regions> {
  regions: Regions;
  regionMetrics: RegionMetric[];
}

/** The flat list has one root for each name. */
export interface FlatList<Regions> extends Listing<Regions> {
  /** For each region of the tree, the row of its name. */
  rowOf: number[];
  /** For each row, the region of that name with the most self time. */
  regionOf: number[];
  note: string;
}

/**
 * The functions that divide each region's self time. Their indices follow those of the regions.
 * Times are sums over the ranks.
 */
export interface Calls extends Paths {
  /** A caller lies below the MPI call that it led to. A rest stands for several small functions. */
  kind: ("function" | "caller" | "cut" | "rest" | "off")[];
  library: string[];
  time: number[];
  self: number[];
  /** Half the width of the time's 95% confidence interval. */
  margin: number[];
}

/** Each row has a function's name, share, time, samples and busiest lines. */
export interface Functions {
  ofRegions: string[][][];
  ofRun: string[][];
}

/** A table of finished text, such as the metadata. */
export interface TextTable {
  id: string;
  title: string;
  headings: string[];
  rows: string[][];
}

interface Common<Regions> extends Listing<Regions> {
  name: string;
  summary: string;
  findings: Finding[];
  problems: string[];
  tables: TextTable[];
}

export interface ProfileData extends Common<ProfileRegions> {
  kind: "profile";
  flat: FlatList<ProfileRegions>;
  /** The wall time of all ranks together, which is 100% in the table. */
  total: number;
  /** Some files give only the mean of the time outside the regions. */
  outsideHasExtremes: boolean;
  ranks: number[];
  hosts: { name: string; ranks: number[] }[];
  heat: HeatRow[];
  heatMetrics: HeatMetric[];
  loops: Loop[];
  /** These are missing without profile.samples. */
  functions?: Functions;
  calls?: Calls;
}

export interface DiffData extends Common<DiffRegions> {
  kind: "diff";
  flat: FlatList<DiffRegions>;
  hasSpread: boolean;
  /** The verdict of --fail-above, on all components, and whether this one fails. */
  gate?: { failed: boolean; text: string; failsHere: boolean };
}

export interface ScalingData extends Common<ScalingRegions> {
  kind: "scaling";
  /** The labels are such as "4 ranks of 2 threads" and "4x2". The smallest size comes first. */
  sizes: { label: string; short: string; cores: number; threads: number }[];
  wholeRun: ScalingPoint[];
}

export type ComponentData = ProfileData | DiffData | ScalingData;

export interface PageData {
  components: ComponentData[];
}
