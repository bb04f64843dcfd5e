// Shows the component that the page's address names, from the data that the command wrote.

import { componentView } from "./component.js";
import { button, element } from "./dom.js";
import { addressFields, writeAddress } from "./state.js";
import { followReader, scrollToViews } from "./views.js";

/** @import {PageData} from "./data" */
/** @import {State} from "./state.js" */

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

/**
 * Returns a sentence on what the address names and the page lacks, or an empty text.
 * @type {(fields: URLSearchParams, state: State) => string}
 */
function mismatchText(fields, { component, tree, chosen }) {
  const wanted = fields.get("component") ?? component;
  if (wanted !== component) return `This page has no component "${wanted}".`;
  const steps = fields.getAll("region");
  const isFound = tree.depths[chosen.region] === steps.length;
  return isFound ? "" : `This page has no region "${steps.join(" > ")}".`;
}

/** @type {(page: PageData) => void} */
function showPage({ components }) {
  const main = element("main");
  const mismatch = element("p", { id: "mismatch", role: "alert" });
  /** @type {ReturnType<typeof componentView>[]} */
  const views = [];
  let shown = -1;
  const showAddress = () => {
    const fields = addressFields();
    const index = Math.max(
      0,
      components.findIndex(({ name }) => name === fields.get("component")),
    );
    const { state, elements } = (views[index] ??= componentView(components[index]));
    tabs.forEach((tab, i) => tab.setAttribute("aria-pressed", String(i === index)));
    document.title = `${components[index].name} · ranklap`;
    if (index !== shown) main.replaceChildren(...elements);
    shown = index;
    state.restore(fields);
    mismatch.textContent = mismatchText(fields, state);
  };
  const showSendersView = () => {
    const { region, view } = views[shown].state.chosen;
    const hasRegion = region !== views[shown].state.tree.top;
    history.replaceState("seen", "");
    if (mismatch.textContent) scrollTo(0, 0);
    else
      scrollToViews(
        ...(hasRegion ? ["flame", "regions"] : []),
        view || (hasRegion ? "scaling" : ""),
      );
  };
  const tabs = components.map((data) => {
    const tab = button(data.name, () => {
      writeAddress(new URLSearchParams({ component: data.name }), true);
      showAddress();
    });
    if (data.kind === "diff" && data.gate?.failsHere) {
      tab.className = "failed";
      tab.title = "It fails the gate";
    }
    return tab;
  });
  const chooser = element("nav", { "aria-label": "Components" }, ...(tabs.length > 1 ? tabs : []));
  const header = element("header", {}, element("b", {}, "ranklap"), chooser, themeButton());
  document.body.append(header, mismatch, main);
  showAddress();
  showSendersView();

  followReader(main, () => views[shown].state);
  addEventListener("popstate", ({ state }) => {
    showAddress();
    // After Back and Forward, the browser itself returns to where the reader was.
    if (state === null) showSendersView();
  });
  addEventListener("keydown", (event) => views[shown].state.holdKey(event.repeat), true);
  for (const type of ["keyup", "blur"])
    addEventListener(type, () => views[shown].state.holdKey(false));
  document.addEventListener("keydown", (event) => {
    const search = document.querySelector("input[type=search]");
    if (event.key !== "/" || !(search instanceof HTMLElement) || event.target === search) return;
    event.preventDefault();
    search.focus();
  });
}

showPage(JSON.parse(document.getElementById("data")?.textContent ?? ""));
