// Uses each view of the page in a large window, as a person would.
import assert from "node:assert/strict";
import { block, colourOf, desktop, heading, onPage, press, readout, rowNames } from "./browser.js";
import { phone } from "./browser.js";
import { selectedRow, settled, showButton, tableRow, warmColumns, widthOf } from "./browser.js";

onPage("solver.html", "the flame graph has true widths, and zooms on a click", async (page) => {
  const full = await widthOf(block(page, "main"));
  assert.ok(Math.abs((await widthOf(block(page, "solve"))) / full - 5.5 / 13) < 0.005);
  await block(page, "solve").click();
  assert.equal(await widthOf(block(page, "solve")), full);
  assert.equal(await block(page, "init").count(), 0);
  assert.match(await readout(page, "flame"), /slowest 9.00 s, rank 5 on n2/);
  assert.equal(await selectedRow(page), "solve");
  await page.getByRole("button", { name: "Reset zoom" }).click();
  assert.equal(await block(page, "init").count(), 1);
});

onPage("filtered.html", "what a filter hides stays part of the whole run", async (page) => {
  assert.deepEqual(await rowNames(page), ["init", "(outside regions)"]);
  assert.match(await page.locator(".rows").innerText(), /15\.4%[^]*84\.6%/);
  assert.equal(await page.locator("#regions [role=status]").textContent(), "1 region");
});

onPage("solver.html", "the table sorts within each parent, folds and searches", async (page) => {
  const visited = ["main", "init", "step", "solve", "smooth", "halo", "poll", "write"];
  assert.deepEqual(await rowNames(page), visited);
  await heading(page, /Mean$/).click();
  assert.equal((await rowNames(page)).join(), "main,step,solve,smooth,halo,init,write,poll");
  await heading(page, /Mean$/).click();
  assert.equal((await rowNames(page)).join(), "main,poll,write,init,step,halo,solve,smooth");
  await heading(page, /Mean$/).click();
  assert.deepEqual(await rowNames(page), visited);

  await page.getByRole("row", { name: /^step/ }).locator(".arrow").click();
  assert.equal((await rowNames(page)).join(), "main,init,step,poll,write");
  await page.getByLabel("Find a region").fill("SMOO");
  assert.equal((await rowNames(page)).join(), "main,step,solve,smooth");
  await page.getByLabel("Find a region").fill("");
  await page.getByLabel("Flat list").check();
  assert.equal((await rowNames(page)).slice(0, 3).join(), "smooth,halo,init");
});

onPage("solver.html", "the heat map shows the slow rank, and who never entered", async (page) => {
  assert.deepEqual(await warmColumns(page, 3), { warm: [5], of: 8 });
  const plot = page.locator(".heat .plot");
  const x = ((await widthOf(plot)) * 5.5) / 8;
  await plot.click({ position: { x, y: 3.5 * 18 } });
  assert.match(await readout(page, "ranks"), /solve rank 5 on n2: 9.00 s, \+80.0% against/);
  assert.equal(await selectedRow(page), "solve");
  await plot.hover({ position: { x, y: 7.5 * 18 } });
  assert.match(await readout(page, "ranks"), /write rank 5 on n2: never entered/);
  await page.locator("#ranks").getByLabel("Self time").check();
  assert.deepEqual((await warmColumns(page, 3)).warm, []);
});

onPage("solver.html", "a finding leads to its region in every view", async (page) => {
  await showButton(page, "Imbalance").click();
  assert.equal(await selectedRow(page), "smooth");
  assert.equal(await block(page, "smooth").getAttribute("aria-current"), "true");
  assert.match(await readout(page, "ranks"), /smooth rank 5 on n2: 8.00 s/);
});

onPage("solver.html", "every view can be reached and used by the keyboard alone", async (page) => {
  const tabTo = async (selector) => {
    for (let presses = 0; (await page.locator(`${selector}:focus`).count()) === 0; presses += 1) {
      assert.ok(presses < 30, `Tab never reaches ${selector}`);
      await press(page, "Tab");
    }
  };
  await tabTo(".flame button");
  await press(page, "ArrowDown", "ArrowDown", "ArrowRight", "Enter");
  assert.equal(await widthOf(block(page, "step")), await widthOf(block(page, "main")));
  await press(page, "Escape");
  assert.equal(await block(page, "init").count(), 1);

  await tabTo(".grid");
  await press(page, "Home", "ArrowDown", "ArrowDown", "ArrowLeft", "ArrowDown");
  assert.equal(await selectedRow(page), "poll");
  await tabTo(".heat");
  await press(page, "ArrowUp", "ArrowUp", "Home", "s", "ArrowRight");
  assert.match(await readout(page, "ranks"), /smooth rank 6 on n3: 4.00 s/);
  await tabTo(".series .plot");
  assert.match(await readout(page, "loops"), /Iterations 30 to 39: each 300.0 ms/);
  await press(page, "ArrowRight");
  assert.match(await readout(page, "loops"), /Iterations 40 to 49: each 100.0 ms/);
  await press(page, "/", "h", "a", "Enter");
  assert.equal(await selectedRow(page), "halo");
});

function luminance(colour) {
  const linear = colour.map((part) => part / 255);
  const [r, g, b] = linear.map((x) => (x <= 0.04045 ? x / 12.92 : ((x + 0.055) / 1.055) ** 2.4));
  return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
}

for (const theme of ["light", "dark"]) {
  const check = async (page) => {
    const isDark = async () => luminance(await colourOf(page.locator("body"), "color")) > 0.5;
    assert.equal(await isDark(), theme === "dark");
    for (const each of await page.locator(".flame button").all()) {
      const text = luminance(await colourOf(each, "color"));
      const fill = luminance(await colourOf(each, "backgroundColor"));
      assert.ok(Math.max(text / fill, fill / text) >= 4.5);
    }
    await page.getByRole("button", { name: /theme/ }).click();
    assert.equal(await isDark(), theme !== "dark");
  };
  onPage("diff.html", `the ${theme} theme follows the system and has contrast`, check, {
    ...desktop,
    colorScheme: theme,
  });
}

onPage("diff.html", "a diff is coloured by change, and lists what differs", async (page) => {
  const warmth = async (name) => {
    const [red, , blue] = await colourOf(block(page, name), "backgroundColor");
    return Math.round((red - blue) / 100);
  };
  assert.ok((await warmth("halo")) > 0 && (await warmth("poll")) < 0);
  assert.ok((await warmth("solve")) === 0);
  const halo = await page.getByRole("row", { name: /^halo/ }).innerText();
  assert.match(halo, /4.50 s\s+7.50 s\s+\+3.00 s\s+\+66.7%/);
  assert.match(await page.locator("#findings").innerText(), /halo" is 3.00\ss slower/);
  assert.match(await page.locator("#metadata").innerText(), /transport\s+tcp\s+ucx/);
});

onPage("components.html", "names stay text, and each component has its own view", async (page) => {
  const hostile = JSON.parse(process.env.HOSTILE);
  assert.deepEqual(await rowNames(page), hostile);
  assert.ok((await page.locator("#metadata").innerText()).includes(hostile[1]));
  assert.ok((await page.locator("#metrics").innerText()).includes(hostile[1]));
  assert.equal(
    await page.locator(".grid").getByRole("columnheader").last().innerText(),
    hostile[0],
  );
  assert.equal(await page.evaluate(() => window.ran ?? document.querySelector("img")), null);
  await page.getByRole("button", { name: "idle" }).click();
  assert.match(await page.locator("main").innerText(), /No regions to show/);
  await page.getByRole("button", { name: "ocean" }).click();
  assert.match(await page.locator("#problems").innerText(), /rank 2[^]*mismatched-end, 2 times/);
  assert.deepEqual(await page.locator(".badge:not(.waiting)").allTextContents(), [
    "open",
    "estimated",
  ]);
});

onPage("large.html", "10,000 paths on 1,000 ranks stay usable", async (page) => {
  const { warm, of } = await warmColumns(page, 0);
  assert.ok(of < 1000 && warm.length === 1, "one slow rank is not averaged away");
  const plot = page.locator(".heat .plot");
  await plot.hover({ position: { x: ((await widthOf(plot)) * (warm[0] + 0.5)) / of, y: 9 } });
  assert.match(await readout(page, "ranks"), /main rank 777: 33 min 20 s/);
  assert.match(await page.locator("#ranks").innerText(), /500 longest of 10,000 regions/);

  await page.getByLabel("Flat list").check();
  await heading(page, /Max$/).click();
  await page.locator(".grid").press("End");
  assert.equal(await selectedRow(page), "kernel 600");
  assert.equal(await block(page, "kernel 600").count(), 1);
  await page.getByLabel("Find a region").fill("kernel 9999");
  assert.deepEqual(await rowNames(page), ["kernel 9999"]);
  await page.getByLabel("Find a region").fill("");
  await page.getByRole("button", { name: "Reset zoom" }).click();
  assert.ok((await page.locator("*").count()) < 3000, "only what is in sight is an element");
});

onPage("sampled.html", "an estimate is marked, and has its standard error", async (page) => {
  await block(page, "flux").click();
  assert.match(await readout(page, "flame"), /2.00 s ± 30.0 ms a rank/);
  assert.match(await page.locator(".rows [aria-selected=true]").textContent(), /estimated.*± 30.0/);
  await block(page, "main").click();
  assert.match(await readout(page, "flame"), /10.00? s a rank.* self 6.00 s ± 50.0 ms/);
});

onPage("sampled-diff.html", "a change that rests on an estimate is marked", async (page) => {
  await block(page, "flux").click();
  assert.match(await readout(page, "flame"), /\+1.00 s ± 50.0 ms/);
  assert.match(await page.locator(".rows [aria-selected=true]").textContent(), /estimated.*± 50.0/);
});

const lastCells = async (page, region) => Object.values(await tableRow(page, region)).slice(-2);
const metricRows = async (page) =>
  (await page.locator("#metrics tr").allInnerTexts()).map((row) => row.trim().split("\t"));

onPage("metrics.html", "each metric has a column or a row, and follows its rule", async (page) => {
  assert.deepEqual(
    (await page.locator(".grid").getByRole("columnheader").allInnerTexts()).slice(-2),
    ["cells", "queue"],
  );
  assert.deepEqual(await lastCells(page, "solve"), ["600", "9"]);
  assert.deepEqual(await lastCells(page, "main"), ["", ""]);
  await block(page, "solve").click();
  assert.match(
    await readout(page, "flame"),
    /cells 600, at most 300 \(rank 2\); queue 9 \(rank 2\)$/,
  );
  await page.getByLabel("Flat list").check();
  await heading(page, "cells").click();
  assert.deepEqual(await rowNames(page), ["solve", "halo", "main"]);
  assert.deepEqual(await metricRows(page), [
    ["Metric", "Min", "Mean", "Max", "Sum"],
    ["energy", "10 (rank 0)", "20", "30 (rank 2)", "60"],
    ["heap", "1.0 KiB (rank 0)", "2.0 KiB", "3.0 KiB (rank 2)"],
  ]);

  await page.setViewportSize({ width: 700, height: 1600 });
  await page.locator(".grid").evaluate((grid) => grid.scrollTo(grid.scrollWidth, 0));
  // Scrolling draws the rows anew, so the row is found and measured in one step.
  const left = await page
    .locator(".grid")
    .evaluate((grid) => grid.querySelector(".rows .name").getBoundingClientRect().x);
  assert.ok(left > 0, "the names stay in view beside the last column");
});

onPage("metrics-diff.html", "a diff shows the change of each metric", async (page) => {
  assert.deepEqual(await lastCells(page, "solve"), ["+300", "+9"]);
  await block(page, "solve").click();
  assert.match(await readout(page, "flame"), /cells A 600, B 900; queue A 9, B 18$/);
  const rows = await metricRows(page);
  assert.deepEqual(rows[1], ["cells", "655", "955", "+300", "+45.8%"]);
  assert.deepEqual(rows[4], ["heap", "3.0 KiB", "6.0 KiB", "+3.0 KiB", "+100.0%"]);
});

// Works the page's controls in an order that the seed decides. This runs in the page.
function useAtRandom(seed) {
  const pick = (list) => list[(seed = (seed * 48271) % 2147483647) % list.length];
  const any = (selector) => pick([...document.querySelectorAll(selector)]);
  const keys = "ArrowUp ArrowDown ArrowLeft ArrowRight Home End PageDown Escape s".split(" ");
  const change = (control, values, type) => {
    if (!control) return;
    control.value = pick(values);
    control.dispatchEvent(new Event(type));
  };
  const options = [...document.querySelectorAll("option")].map(({ value }) => value);
  const actions = [
    () => any("#findings button, .bar button, .head button, .arrow, .heat .label")?.click(),
    () => any("[type=checkbox]").click(),
    () => any(".rows > *, .flame button").click(),
    () => change(any("select"), options, "change"),
    () => change(any("[type=search]"), ["", "", "s", "halo", "main >", "..", "zz"], "input"),
    () => {
      const event = new KeyboardEvent("keydown", { key: pick(keys), bubbles: true });
      any(".flame, .grid, [role=application]").dispatchEvent(event);
    },
  ];
  for (let step = 0; step < 60; step += 1) pick(actions)();
}

for (const file of ["solver.html", "metrics-diff.html", "metrics.html"]) {
  onPage(file, `after any use of ${file}, its address gives the same views`, async (page) => {
    const views = () => page.locator("#flame, #ranks, .head, [role=status]").allTextContents();
    for (let seed = 1; seed <= Number(process.env.SEEDS); seed += 1) {
      await page.evaluate(useAtRandom, seed);
      await settled(page);
      const before = await views();
      await page.reload();
      await settled(page);
      assert.deepEqual(await views(), before, `seed ${seed}`);
    }
  });
}

onPage("where.html", "the verdict leads a tree whose branches fold", async (page) => {
  assert.equal(await page.locator("h1").textContent(), "Verdict: unknown");
  const regions = () => page.locator("td.region:visible").allTextContents();
  assert.deepEqual(await regions(), [
    "[main]",
    `[${JSON.parse(process.env.HOSTILE)[1]}]`,
    "[wait]",
  ]);
  assert.equal(await page.locator("script, img").count(), 0);
  await page.getByText("1 rank: 1 on n0").click();
  assert.deepEqual(await regions(), ["[main]", "[wait]"]);
  await press(page, "Shift+Tab", "Enter");
  assert.deepEqual(await regions(), []);
});

onPage(
  "cycle.html",
  "on a phone, the remark on a frame stays whole and in view, and a long list unfolds",
  async (page, touch) => {
    const remark = await page.locator("td.remark").boundingBox();
    assert.ok(remark.height < 20 && remark.x + remark.width < page.viewportSize().width);
    const peers = () => page.getByText(/on rank \d: from/).locator("visible=true");
    assert.equal(await peers().count(), 4);
    await touch(page.getByText("... and 2 more"));
    assert.equal(await peers().count(), 6);
  },
  phone,
);
