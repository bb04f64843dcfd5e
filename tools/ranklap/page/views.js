// Keeps track of the view that the reader is looking at, so that an address can lead to it.

/** @import {State} from "./state.js" */

/**
 * Scrolls as little as it takes to show these views. Where they do not all fit, the later ones win.
 * @param {string[]} ids
 */
export function scrollToViews(...ids) {
  for (const id of ids) document.getElementById(id)?.scrollIntoView({ block: "nearest" });
}

/** @type {(view: Element) => number} */
function heightInWindow(view) {
  const { top, bottom } = view.getBoundingClientRect();
  return Math.min(bottom, innerHeight) - Math.max(top, 0);
}

/**
 * The reader looks at the view that was used last, until most of that has left the window.
 * @type {(main: HTMLElement, stateOf: () => State) => void}
 */
export function followReader(main, stateOf) {
  const noteUse = (/** @type {Event} */ { target }) => {
    const view = target instanceof Element && target.closest("main > section");
    if (view) stateOf().chosen.view = view.id;
  };
  for (const type of ["click", "keydown", "input", "change"])
    main.addEventListener(type, noteUse, true);

  const noteScroll = () => {
    const used = document.getElementById(stateOf().chosen.view);
    const isInSight = used && heightInWindow(used) > Math.min(used.offsetHeight, innerHeight) / 2;
    // A reader who has chosen nothing keeps the plain address.
    if (isInSight || !location.hash) return;
    const [largest] = [...main.querySelectorAll("main > [id]")].sort(
      (a, b) => heightInWindow(b) - heightInWindow(a),
    );
    stateOf().choose({ view: largest.id });
  };
  let timer = 0;
  addEventListener("scroll", () => {
    clearTimeout(timer);
    timer = setTimeout(noteScroll, 150);
  });
}
