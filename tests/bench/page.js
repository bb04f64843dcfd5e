// Prints the milliseconds in which a page opens, and in which it answers its slowest kind of key.
// Each is a median, and runs until the browser has drawn the result. With --all, it lists each key.
import { execSync } from "node:child_process";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

const executablePath = execSync("command -v chromium", { encoding: "utf8" }).trim();
const browser = await chromium.launch({ executablePath });
const median = (values) => values.sort((a, b) => a - b)[values.length >> 1];

// This runs in the page. A task that a frame's callback queues runs after that frame is drawn.
function addClocks() {
  const drawn = () =>
    new Promise((done) => requestAnimationFrame(() => setTimeout(() => done(performance.now()))));
  // The views draw in the frame after the one that gives them their widths.
  window.opened = new Promise((done) => addEventListener("load", done)).then(drawn).then(drawn);
  const timeKey = ({ timeStamp }) => (window.answered = drawn().then((now) => now - timeStamp));
  addEventListener("keydown", timeKey, true);
}

const openings = [];
let page;
for (let round = 0; round < 5; round += 1) {
  await page?.close();
  page = await browser.newPage({ viewport: { width: 1280, height: 1600 } });
  await page.addInitScript(addClocks);
  await page.goto(pathToFileURL(process.argv[2]).href);
  openings.push(await page.evaluate(() => window.opened));
}

// The keys of each list are pressed in turn.
const keysByPlace = [
  [".flame [tabindex='0']", ["ArrowDown", "ArrowDown", "ArrowRight", "Enter", "Escape", "Escape"]],
  [".grid", ["ArrowDown", "PageDown", "ArrowLeft", "ArrowRight", "End", "Home"]],
  [".heat", ["ArrowDown", "ArrowRight", "s"]],
  ["input[type=search]", ["1", "7", "Backspace", "Backspace"]],
  ["#ranks input >> nth=0", ["Space"]],
  ["#ranks input >> nth=1", ["Space"]],
  ["#regions input >> nth=1", ["Space"]],
];
let slowest = 0;
for (const [place, keys] of keysByPlace) {
  await page.locator(place).focus();
  const times = keys.map(() => []);
  for (let round = 0; round < 6; round += 1) {
    for (const [i, key] of keys.entries()) {
      await page.keyboard.press(key);
      times[i].push(await page.evaluate(() => window.answered));
    }
  }
  const medians = times.map(median);
  if (process.argv[3] === "--all") console.error(place, keys, medians.map(Math.round));
  slowest = Math.max(slowest, ...medians);
}
console.log(median(openings), slowest);
await browser.close();
