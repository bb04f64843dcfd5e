// Opens the pages that test_command_page.py has put in the current folder, and looks at them.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

// Without a GPU, Chromium would emulate one, which is slower than drawing in software.
const browser = await chromium.launch({
  executablePath: process.env.CHROMIUM,
  args: ["--disable-gpu"],
});
after(() => browser.close());

const tallWindow = { viewport: { width: 1280, height: 1600 } };
export const desktop = { viewport: { width: 1280, height: 800 } };
export const phone = { viewport: { width: 390, height: 844 }, hasTouch: true, isMobile: true };

// Waits until the page has drawn all that it has been asked to.
export async function settled(page) {
  const frame = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  await page.evaluate(frame);
  await page.evaluate(frame);
}

// Starting a tab costs more than most tests, so each device keeps one.
const tabs = new Map();
async function tabOf(device) {
  if (!tabs.has(device)) {
    const page = await browser.newPage(device);
    const [errors, requests] = [[], []];
    page.on("pageerror", (error) => errors.push(error.message));
    page.on("console", (message) => message.type() === "error" && errors.push(message.text()));
    page.on("request", (request) => requests.push(request.url()));
    tabs.set(device, { page, errors, requests });
  }
  return tabs.get(device);
}

// A test of one page, which must raise no error, ask for nothing but itself, and fit the window.
// The body also gets `touch`, which taps on a phone and clicks elsewhere.
export function onPage(file, sentence, body, device = tallWindow) {
  test(sentence, async () => {
    const { page, errors, requests } = await tabOf(device);
    errors.length = requests.length = 0;
    // The query makes this a new page, and not the last test's at another place.
    const url = `${pathToFileURL(file).href}?${encodeURIComponent(sentence)}`;
    await page.setViewportSize(device.viewport);
    await page.mouse.move(0, 0);
    await page.goto(url);
    await settled(page);
    await body(page, async (locator, options) => {
      await (device.hasTouch ? locator.tap(options) : locator.click(options));
      await settled(page);
    });
    assert.deepEqual([...errors, ...requests.filter((each) => !each.startsWith(url))], []);
    const width = await page.evaluate(() => document.documentElement.scrollWidth);
    assert.ok(width <= page.viewportSize().width, `the page is ${width} pixels wide`);
  });
}

export function onDesktopAndPhone(file, sentence, body) {
  onPage(file, `${sentence}, on a desktop`, body, desktop);
  onPage(file, `${sentence}, on a phone`, body, phone);
}

export const block = (page, name) =>
  page.locator(".flame").getByRole("button", { name, exact: true });
export const widthOf = async (locator) => (await locator.boundingBox()).width;
export const rowNames = (page) => page.locator(".rows .name").allTextContents();
export const selectedRow = (page) => page.locator(".rows [aria-selected=true] .name").textContent();
export const readout = (page, id) => page.locator(`#${id} .readout`).textContent();
export const heading = (page, name) => page.getByRole("columnheader").getByRole("button", { name });
export const nameCell = (page, name) =>
  page.locator(".rows .name").filter({ hasText: new RegExp(`^${name}$`) });
export const showButton = (page, topic) =>
  page
    .locator("#findings li", { has: page.getByRole("heading", { name: topic }) })
    .getByRole("button");

// Returns the table's rows, each as its cells' texts by heading.
export function tableRows(page) {
  return page.locator(".grid").evaluate((grid) => {
    const [titles, ...rows] = [...grid.querySelectorAll("[role=row]")].map((row) =>
      [...row.children].map((cell) => (cell.querySelector(".name") ?? cell).textContent),
    );
    titles[0] = "name";
    return rows.map((cells) => Object.fromEntries(cells.map((text, i) => [titles[i], text])));
  });
}

export const tableRow = async (page, name) =>
  (await tableRows(page)).find((row) => row.name === name);

// Returns, for each element, the characters that nothing clips or covers. An ellipsis hides some
// more at the end of a box, so a box that overflows counts as 12 pixels narrower.
export function visibleTexts(locator) {
  return locator.evaluateAll((elements) =>
    elements.map((element) => {
      let text = "";
      const nodes = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
      while (nodes.nextNode()) {
        const node = nodes.currentNode;
        const own = getComputedStyle(node.parentElement);
        if (own.visibility === "hidden" || own.color === "rgba(0, 0, 0, 0)") continue;
        let [left, right] = [0, innerWidth];
        for (let box = node.parentElement; box; box = box.parentElement) {
          const { overflowX, textOverflow } = getComputedStyle(box);
          if (overflowX === "visible") continue;
          const rect = box.getBoundingClientRect();
          const hasEllipsis = textOverflow === "ellipsis" && box.scrollWidth > box.clientWidth;
          left = Math.max(left, rect.left);
          right = Math.min(right, rect.right - (hasEllipsis ? 12 : 0));
        }
        const names = element.closest("[role=row]")?.firstChild;
        if (names && !names.contains(node))
          left = Math.max(left, names.getBoundingClientRect().right);
        const range = document.createRange();
        for (let at = 0; at < node.length; at += 1) {
          range.setStart(node, at);
          range.setEnd(node, at + 1);
          const rect = range.getBoundingClientRect();
          if (rect.left >= left - 1 && rect.right <= right + 1) text += node.data[at];
        }
      }
      return text;
    }),
  );
}

export async function press(page, ...keys) {
  for (const key of keys) await page.keyboard.press(key);
}

// The red, green and blue of any colour that the style sheet can give.
export function colourOf(locator, property) {
  return locator.evaluate((element, name) => {
    const context = new OffscreenCanvas(1, 1).getContext("2d");
    context.fillStyle = getComputedStyle(element)[name];
    context.fillRect(0, 0, 1, 1);
    return [...context.getImageData(0, 0, 1, 1).data].slice(0, 3);
  }, property);
}

// The columns of one row of the heat map that are warm, and how many it has.
export function warmColumns(page, row) {
  return page.locator("canvas").evaluate((canvas, y) => {
    const { data } = canvas.getContext("2d").getImageData(0, y, canvas.width, 1);
    const warm = [...Array(canvas.width).keys()].filter((x) => data[4 * x] > data[4 * x + 2] + 60);
    return { warm, of: canvas.width };
  }, row);
}

export const isInWindow = (locator) =>
  locator.evaluate((element) => {
    const { top, bottom } = element.getBoundingClientRect();
    return top >= 0 && bottom <= innerHeight;
  });

export async function assertApart(locator) {
  const boxes = await locator.evaluateAll((labels) =>
    labels.map((label) => {
      const range = document.createRange();
      range.selectNodeContents(label);
      return range.getBoundingClientRect().toJSON();
    }),
  );
  assert.ok(boxes.length >= 2);
  boxes.slice(1).forEach(({ left }, i) => assert.ok(left >= boxes[i].right + 3));
}
