// Puts together the views of one component: a profile, a diff or a scaling study.

import { withCalls } from "./calls_presenter.js";
import { diffPresenter } from "./diff_presenter.js";
import { button, element, hint, plainTable, section } from "./dom.js";
import { FlameGraph } from "./flame.js";
import { functionsView } from "./functions.js";
import { HeatMap } from "./heat.js";
import { loopView } from "./loop.js";
import { withMetrics } from "./presenter.js";
import { profilePresenter } from "./profile_presenter.js";
import { Rows } from "./rows.js";
import { ScalingPlot } from "./scaling_plot.js";
import { scalingPresenter } from "./scaling_presenter.js";
import { State } from "./state.js";
import { TreeTable } from "./table.js";
import { Tree } from "./tree.js";
import { scrollToViews } from "./views.js";

/** @import {ComponentData, DiffData, Finding, FlatList, Listing, Paths, ProfileData} from "./data" */
/** @import {Presenter} from "./presenter.js" */

/** @type {(state: State, findings: Finding[]) => HTMLElement} */
function findingsList(state, findings) {
  const items = findings.map(({ topic, text, region, rank, self, metric, hosts }) => {
    // A line never breaks between a number and its unit.
    const sentence =
      text[0].toUpperCase() + text.slice(1).replace(/(?<=\d) (?=([mun]?s|min|h)\b)/g, "\u00a0");
    const item = element("li", {}, element("h2", {}, topic), sentence, " ");
    const show = () => {
      const view = hosts ? "ranks" : document.getElementById("scaling") ? "scaling" : "regions";
      const grouping = hosts ? { hosts } : {};
      state.choose(
        { region, rank, self, metric, search: "", flat: false, view, ...grouping },
        true,
      );
      scrollToViews("ranks", "regions", view);
    };
    if (region >= 0) item.append(button("Show", show));
    return item;
  });
  return element("ul", { id: "findings" }, ...items);
}

/**
 * Makes the flame graph and the table. `present` is called once for each kind of time that is shown.
 * @template {Paths} Regions
 * @param {State} state
 * @param {Listing<Regions> & {flat?: FlatList<Regions>}} data
 * @param {(regions: Regions, bySelf: boolean) => Presenter} present
 * @param {(presenter: Presenter, bySelf: boolean) => Presenter} [extend] Covers the tree's functions.
 */
function regionViews(state, data, present, extend) {
  if (state.tree.size === 0) return [hint("No regions to show.")];
  /** @type {(listing: Listing<Regions>, finish?: typeof extend) => (bySelf: boolean) => Presenter} */
  const presenters = ({ regions, regionMetrics }, finish = (presenter) => presenter) => {
    /** @type {Presenter[]} */
    const made = [];
    return (bySelf) =>
      (made[Number(bySelf)] ??= finish(
        withMetrics(present(regions, bySelf), regionMetrics),
        bySelf,
      ));
  };
  const ofTree = presenters(data, extend);
  const ofNames = data.flat && state.tree.firstCall > 0 ? presenters(data.flat) : undefined;
  const flat = data.flat &&
    ofNames && {
      rows: new Rows(new Tree(data.flat.regions), () => ofNames(true), data.flat),
      note: data.flat.note,
    };
  return [
    new FlameGraph(state, ofTree).root,
    new TreeTable(state, new Rows(state.tree, ofTree), flat).root,
  ];
}

/** @type {(state: State, data: ProfileData) => HTMLElement[]} */
function profileViews(state, data) {
  const views = regionViews(
    state,
    data,
    (regions, bySelf) => profilePresenter(data, regions, bySelf),
    (presenter, bySelf) => withCalls(presenter, data, state.tree, bySelf),
  );
  if (data.heat.length > 0) {
    views.push(new HeatMap(state, data).root);
  } else if (data.ranks.length > 1 && state.tree.regionCount > 0) {
    const how = "For a heat map, save the profile with runtime-profile(per_rank).";
    views.push(section("ranks", "Ranks", [], hint(`Each rank's own times are not here. ${how}`)));
  }
  if (data.functions) views.push(functionsView(state, data.functions));
  if (data.loops.length > 0) {
    views.push(section("loops", "Time per iteration", [], ...data.loops.map(loopView)));
  }
  return views;
}

/** @type {(state: State, data: ComponentData) => HTMLElement[]} */
function viewsOf(state, data) {
  if (data.kind === "profile") return profileViews(state, data);
  if (data.kind === "diff")
    return regionViews(state, data, (regions, bySelf) => diffPresenter(data, regions, bySelf));
  return [
    new ScalingPlot(state, data).root,
    ...regionViews(state, data, (_, bySelf) => scalingPresenter(data, bySelf)),
  ];
}

/** @type {(gate: NonNullable<DiffData["gate"]>) => HTMLElement} */
function gateSection({ failed, text }) {
  const made = section(
    "gate",
    failed ? "The gate fails" : "The gate passes",
    [],
    element("p", {}, text),
  );
  made.classList.toggle("failed", failed);
  return made;
}

/** @type {(data: ComponentData) => {state: State, elements: HTMLElement[]}} */
export function componentView(data) {
  const state = new State(
    data.name,
    new Tree(data.regions, data.kind === "profile" ? data.calls : undefined),
  );
  const problems = element("ul", {}, ...data.problems.map((problem) => element("li", {}, problem)));
  const elements = [
    element("h1", {}, data.name, " ", element("small", {}, data.summary)),
    ...(data.kind === "diff" && data.gate ? [gateSection(data.gate)] : []),
    ...(data.problems.length > 0 ? [section("problems", "Problems", [], problems)] : []),
    findingsList(state, data.findings),
    ...viewsOf(state, data),
    ...data.tables.map(({ id, title, headings, rows }) =>
      section(id, title, [], rows.length > 0 ? plainTable(headings, rows) : hint("None.")),
    ),
  ];
  return { state, elements };
}
