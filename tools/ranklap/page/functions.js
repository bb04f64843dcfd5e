// Lists the functions that the selected region's own time went to, from profile.samples.

import { element, hint, plainTable, section } from "./dom.js";

/** @import {Functions} from "./data" */
/** @import {State} from "./state.js" */

/** @type {(state: State, functions: Functions) => HTMLElement} */
export function functionsView(state, { ofRegions, ofRun }) {
  const headings = ["Function", "Share", "Time", "Samples", "Busiest lines"];
  const subject = element("p");
  const list = element("div", { class: "list" });
  state.watch(["region"], () => {
    const { tree, chosen } = state;
    const region = tree.holderOf(chosen.region);
    const isRun = region === tree.top;
    const rows = isRun ? ofRun : ofRegions[region];
    subject.replaceChildren(isRun ? element("strong", {}, "Whole run") : tree.pathLabel(region));
    list.replaceChildren(
      rows.length > 0 ? plainTable(headings, rows) : hint("No sample fell in its own code."),
    );
  });
  const help =
    "A region's samples leave out the regions inside it. A function's time is its CPU time on all ranks and threads.";
  return section("functions", "Functions", [], subject, list, hint(help));
}
