// Builds elements and formats numbers. Users' names reach the page only as text nodes and
// attribute values, never as markup.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string | number | boolean>} attributes
 * @param {(Node | string)[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function element(tag, attributes = {}, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, String(value));
  made.append(...children);
  return made;
}

/** @type {(label: string, action: () => void) => HTMLButtonElement} */
export function button(label, action) {
  const made = element("button", { type: "button" }, label);
  made.addEventListener("click", action);
  return made;
}

/** @type {(label: string, action: (checked: boolean) => void) => HTMLElement} */
export function checkbox(label, action) {
  const box = element("input", { type: "checkbox" });
  box.addEventListener("change", () => action(box.checked));
  return element("label", {}, box, label);
}

/** @type {(id: string, title: string, controls: Node[], ...content: Node[]) => HTMLElement} */
export function section(id, title, controls, ...content) {
  const heading = element("h2", { id: `${id}-title` }, title);
  const bar = element("div", { class: "bar" }, heading, ...controls);
  return element("section", { id, "aria-labelledby": heading.id }, bar, ...content);
}

/** @type {(text: string) => HTMLElement} */
export function hint(text) {
  return element("p", { class: "hint" }, text);
}

/**
 * Makes the line under a chart that describes what the pointer or the keyboard is on.
 * @type {() => HTMLElement}
 */
export function readout() {
  return element("p", { class: "readout", "aria-live": "polite" });
}

/** @type {(low: string, ramp: string, high: string) => HTMLElement} */
export function legend(low, ramp, high) {
  return element("span", { class: "legend" }, low, element("i", { class: ramp }), high);
}

/** @type {(target: HTMLElement, actions: Record<string, () => void>) => void} */
export function onKeys(target, actions) {
  target.addEventListener("keydown", (event) => {
    if (event.altKey || event.ctrlKey || event.metaKey || !Object.hasOwn(actions, event.key))
      return;
    event.preventDefault();
    actions[event.key]();
  });
}

/** @type {(target: HTMLElement, draw: () => void) => void} */
export function onNewWidth(target, draw) {
  let width = 0;
  new ResizeObserver(() => {
    if (target.clientWidth === width) return;
    width = target.clientWidth;
    // Drawing may change the height, which is not allowed while sizes are being reported.
    if (width > 0) requestAnimationFrame(draw);
  }).observe(target);
}

/** @type {(value: number, least: number, most: number) => number} */
export function clamp(value, least, most) {
  return Math.max(least, Math.min(most, value));
}

/** @type {(ns: number) => string} */
export function duration(ns) {
  const size = Math.abs(ns);
  if (size === 0) return "0";
  if (size < 1e3) return `${ns.toFixed(0)} ns`;
  if (size < 1e6) return `${(ns / 1e3).toFixed(1)} µs`;
  if (size < 1e9) return `${(ns / 1e6).toFixed(1)} ms`;
  return `${(ns / 1e9).toFixed(2)} s`;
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
  return count.toLocaleString("en-US");
}
