// Builds elements. Users' names reach the page only as text nodes and attribute values, never as
// markup.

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

/** @type {(tag: string, attributes: Record<string, string | number>, text?: string) => SVGElement} */
export function shape(tag, attributes, text = "") {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, String(value));
  made.textContent = text;
  return made;
}

/**
 * Shows a name from its parts, of which every second one tells it from its siblings. Where the
 * name does not fit, the style sheet cuts only the others.
 * @type {(parts: string[]) => HTMLElement}
 */
export function nameLabel(parts) {
  if (parts.length === 1) return element("span", { class: "name" }, parts[0]);
  const spans = parts.flatMap((part, i) =>
    part ? [element("span", { class: i % 2 ? "differs" : "shared" }, part)] : [],
  );
  return element("span", { class: `name in-parts${parts.length > 5 ? " many" : ""}` }, ...spans);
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
 * Makes the lines under a chart that describe what the pointer or the keyboard is on. Their height
 * is fixed, so that nothing below them moves.
 * @type {() => HTMLElement}
 */
export function readout() {
  return element("div", { class: "readout", "aria-live": "polite" });
}

/** @type {(low: string, ramp: string, high: string) => HTMLElement} */
export function legend(low, ramp, high) {
  return element("span", { class: "legend" }, low, element("i", { class: ramp }), high);
}

/** @type {(headings: string[], rows: (string | Node)[][]) => HTMLElement} */
export function plainTable(headings, rows) {
  const heads = headings.map((heading) => element("th", { scope: "col" }, heading));
  const table = element("table", {}, element("tr", {}, ...heads));
  table.classList.toggle("many-columns", headings.length > 3);
  for (const [label, ...values] of rows) {
    const head = element("th", { scope: "row", "data-heading": headings[0] }, label);
    const cells = values.map((text, i) => element("td", { "data-heading": headings[i + 1] }, text));
    table.append(element("tr", {}, head, ...cells));
  }
  return element("div", { class: "table" }, table);
}

/**
 * Calls `point` with how far across the target the mouse or a finger is, from 0 to 1.
 * @type {(target: HTMLElement, point: (across: number) => void) => void}
 */
export function onPointer(target, point) {
  const report = (/** @type {PointerEvent} */ event) => {
    const box = target.getBoundingClientRect();
    point((event.clientX - box.left) / box.width);
  };
  target.addEventListener("pointermove", report);
  target.addEventListener("pointerdown", report);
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

/**
 * Returns the index of the highest value, or 0 if there is none.
 * @type {(values: ArrayLike<number>) => number}
 */
export function indexOfHighest(values) {
  let best = 0;
  for (let i = 1; i < values.length; i += 1) if (values[i] > values[best]) best = i;
  return best;
}
