// Puts the page together from the data that the command wrote into it.

import { button, duration, element, hint, section } from "./dom.js";
import { FlameGraph } from "./flame.js";
import { HeatMap } from "./heat.js";
import { diffPresenter, profilePresenter, withMetrics } from "./presenter.js";
import { loopView } from "./loop.js";
import { TreeTable } from "./table.js";
import { Tree } from "./tree.js";

/** @import {DiffData, Finding, PageData, ProfileData} from "./data" */

/** @type {(headings: string[], rows: string[][]) => HTMLElement} */
function plainTable(headings, rows) {
  const heads = headings.map((heading) => element("th", { scope: "col" }, heading));
  const table = element("table", {}, element("tr", {}, ...heads));
  for (const [label, ...values] of rows) {
    const cells = values.map((value) => element("td", {}, value));
    table.append(element("tr", {}, element("th", { scope: "row" }, label), ...cells));
  }
  return table;
}

/** @type {(tree: Tree, findings: Finding[]) => HTMLElement} */
function findingsList(tree, findings) {
  const items = findings.map(({ topic, text, region }) => {
    // A line never breaks between a number and its unit.
    const sentence =
      text[0].toUpperCase() + text.slice(1).replace(/(?<=\d) (?=[mun]?s\b)/g, "\u00a0");
    const item = element("li", {}, element("h2", {}, topic), sentence, " ");
    if (region >= 0) item.append(button("Show", () => tree.select(region)));
    return item;
  });
  return element("ul", { id: "findings" }, ...items);
}

/** @type {(tree: Tree, data: ProfileData) => HTMLElement[]} */
function profileSections(tree, data) {
  const sections = [];
  if (data.heat.length > 0) {
    sections.push(new HeatMap(tree, data).root);
  } else if (data.ranks.length > 1 && tree.size > 0) {
    const how = "For a heat map, save the profile with runtime-profile(per_rank).";
    sections.push(
      section("ranks", "Ranks", [], hint(`Each rank's own times are not here. ${how}`)),
    );
  }
  if (data.loops.length > 0) {
    sections.push(section("loops", "Time per iteration", [], ...data.loops.map(loopView)));
  }
  return sections;
}

/** @type {(data: DiffData) => HTMLElement[]} */
function diffSections(data) {
  const rows = data.phases.map(([label, a, b, verdict]) => [
    label,
    duration(a),
    duration(b),
    verdict,
  ]);
  return [section("phases", "Phases", [], plainTable(["Phase", "A", "B", "B is"], rows))];
}

/** @type {(data: ProfileData | DiffData) => HTMLElement} */
function metricsSection({ kind, metricRows }) {
  const isDiff = kind === "diff";
  const headings = isDiff ? ["A", "B", "Change", "Change %"] : ["Min", "Mean", "Max", "Sum"];
  const title = isDiff ? "Metrics of the whole run" : "Metrics of the ranks";
  return section("metrics", title, [], plainTable(["Metric", ...headings], metricRows));
}

/** @type {(data: ProfileData | DiffData) => HTMLElement} */
function metadataSection({ kind, metadata }) {
  const isDiff = kind === "diff";
  const content =
    metadata.length > 0
      ? plainTable(isDiff ? ["Key", "A", "B"] : ["Key", "Value"], metadata)
      : hint(isDiff ? "None, apart from ids and times." : "None.");
  return section("metadata", isDiff ? "Metadata that differs" : "Metadata", [], content);
}

/** @type {(data: ProfileData | DiffData) => HTMLElement[]} */
function componentView(data) {
  const tree = new Tree(data.regions, data.kind === "profile" ? data.outside?.row : undefined);
  const presenter =
    data.kind === "diff"
      ? withMetrics(diffPresenter(data), data.regionMetrics, "Δ ")
      : withMetrics(profilePresenter(data), data.regionMetrics, "");
  const problems = data.problems.map((problem) => element("li", {}, problem));
  return [
    element("h1", {}, data.name, " ", element("small", {}, data.summary)),
    ...(problems.length > 0
      ? [section("problems", "Problems", [], element("ul", {}, ...problems))]
      : []),
    findingsList(tree, data.findings),
    ...(tree.size > 0
      ? [new FlameGraph(tree, presenter).root, new TreeTable(tree, presenter).root]
      : [hint("No regions to show.")]),
    ...(data.kind === "diff" ? diffSections(data) : profileSections(tree, data)),
    ...(data.metricRows.length > 0 ? [metricsSection(data)] : []),
    metadataSection(data),
  ];
}

/** Makes the theme button. The page follows the system's theme until the button is pressed. */
function themeButton() {
  const prefersDark = matchMedia("(prefers-color-scheme: dark)");
  let dark = prefersDark.matches;
  const apply = (/** @type {boolean} */ wanted) => {
    dark = wanted;
    document.documentElement.dataset.theme = dark ? "dark" : "light";
    toggle.textContent = dark ? "Light theme" : "Dark theme";
    document.dispatchEvent(new Event("themechange"));
  };
  const toggle = button("", () => apply(!dark));
  prefersDark.addEventListener("change", () => apply(prefersDark.matches));
  apply(dark);
  return toggle;
}

/** @type {(page: PageData) => void} */
function showPage({ components }) {
  const main = element("main");
  const tabs = components.map(({ name }, index) => button(name, () => show(index)));
  const show = (/** @type {number} */ index) => {
    tabs.forEach((tab, i) => tab.setAttribute("aria-pressed", String(i === index)));
    document.title = `${components[index].name} · ranklap`;
    main.replaceChildren(...componentView(components[index]));
  };
  const chooser = element("nav", { "aria-label": "Components" }, ...(tabs.length > 1 ? tabs : []));
  document.body.append(
    element("header", {}, element("b", {}, "ranklap"), chooser, themeButton()),
    main,
  );
  show(0);

  document.addEventListener("keydown", (event) => {
    const search = document.querySelector("input[type=search]");
    if (event.key !== "/" || !(search instanceof HTMLElement) || event.target === search) return;
    event.preventDefault();
    search.focus();
  });
}

showPage(JSON.parse(document.getElementById("data")?.textContent ?? ""));
