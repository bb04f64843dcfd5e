// Loads a trace with the engine of Chrome's DevTools, and prints the call trees that it finds.

import { analyzeTrace } from "@paulirish/trace_engine/analyze-trace.mjs";

const { parsedTrace } = await analyzeTrace(process.argv[2]);
const { Meta, Renderer } = parsedTrace.data;

function callsUnder(nodes, above) {
  return [...nodes].flatMap(({ entry, children }) => {
    const path = [...above, entry.name];
    return [{ path, ts: entry.ts, dur: entry.dur }, ...callsUnder(children, path)];
  });
}

const threads = [...Renderer.processes].flatMap(([pid, { threads: byId }]) =>
  [...byId.values()].map(({ name, tree }) => ({
    pid,
    process: Meta.processNames.get(pid)?.args.name,
    name,
    calls: callsUnder(tree.roots, []),
  })),
);
process.stdout.write(JSON.stringify(threads));
