// Uses the page on profiles like real ones, by mouse and keys on a desktop and by touch on a phone.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import {
  block,
  colourOf,
  desktop,
  heading,
  nameCell,
  onDesktopAndPhone,
  onPage,
} from "./browser.js";
import { phone, press, readout, rowNames, selectedRow, settled, showButton } from "./browser.js";
import {
  assertApart,
  isInWindow,
  tableRow,
  tableRows,
  visibleTexts,
  warmColumns,
  widthOf,
} from "./browser.js";

const search = (page) => page.getByLabel("Find a region");
const tab = (page, name) => page.getByRole("navigation").getByRole("button", { name });

onDesktopAndPhone("two.html", "the address holds all that was chosen", async (page, touch) => {
  await touch(tab(page, "ocean"));
  await touch(block(page, "step"));
  await touch(nameCell(page, "reduce"));
  await page.getByLabel("Colour by").selectOption("cells");
  await search(page).fill("red");
  const address = await page.evaluate(() => location.href);
  await page.goto("about:blank");
  await page.goto(address);
  await settled(page);
  assert.equal(await tab(page, "ocean").getAttribute("aria-pressed"), "true");
  assert.equal(await selectedRow(page), "reduce");
  assert.ok(await isInWindow(nameCell(page, "reduce")));
  assert.equal(await widthOf(block(page, "step")), await widthOf(block(page, "main")));
  assert.equal(await search(page).inputValue(), "red");
  assert.deepEqual(await rowNames(page), ["main", "step", "reduce"]);
  assert.equal(await page.getByLabel("Colour by").inputValue(), "cells");
});

onDesktopAndPhone(
  "two.html",
  "Back undoes a zoom, and then the choice of a component",
  async (page, touch) => {
    await touch(tab(page, "ocean"));
    await touch(block(page, "step"));
    await touch(nameCell(page, "reduce"));
    assert.equal(await block(page, "init").count(), 0);
    await page.goBack();
    await block(page, "init").waitFor();
    await page.goBack();
    await page.getByRole("heading", { name: /^kernels/ }).waitFor();
    await page.goForward();
    await page.goForward();
    await page.locator(".rows [aria-selected=true]", { hasText: "reduce" }).waitFor();
  },
);

onPage("uneven.html", "an address from another run says what this one lacks", async (page) => {
  await page.goto(`${page.url()}#region=main&region=gone%&zoom=gone&rank=x&metric=none`);
  await page.getByText('This page has no region "main > gone%".').waitFor();
  assert.equal(await selectedRow(page), "main");
});

onPage("templates.html", "a key that is held down changes the address once", async (page) => {
  await page.locator(".rows .name").nth(2).click();
  await page.evaluate(() => {
    const replace = history.replaceState.bind(history);
    window.changes = 0;
    history.replaceState = (...rest) => ((window.changes += 1), replace(...rest));
  });
  for (let repeat = 0; repeat < 10; repeat += 1) await page.keyboard.down("ArrowDown");
  await page.keyboard.up("ArrowDown");
  assert.equal(await page.evaluate(() => window.changes), 2);
  const chosen = await selectedRow(page);
  await page.reload();
  assert.equal(await selectedRow(page), chosen);
});

onDesktopAndPhone(
  "templates.html",
  "long names show the parts in which they differ",
  async (page, touch) => {
    const assertDistinct = async (locator, least) => {
      const texts = await visibleTexts(locator);
      assert.ok(texts.length >= least);
      assert.equal(new Set(texts).size, texts.length, texts.join("\n"));
      return texts;
    };
    assert.match((await assertDistinct(page.locator(".rows .name"), 18))[2], /float.*1.*Left/);
    await page.locator(".grid").press("End");
    assert.match(
      (await assertDistinct(page.locator(".rows .name"), 18)).at(-1),
      /double.*12.*Right/,
    );
    await page.locator(".grid").press("Home");
    await assertDistinct(page.locator(".heat .label"), 50);
    await touch(page.locator(".rows .name").nth(3));
    assert.match((await visibleTexts(page.locator("#flame .readout .name")))[0], /float.*1.*Right/);
    // A phone has 7 pixels for each of the 48 blocks, and so no labels.
    const hasRoom = page.viewportSize().width > 1000;
    await assertDistinct(page.locator(".flame button:has(span)"), hasRoom ? 50 : 2);
  },
);

onPage(
  "extremes.html",
  "on a phone, names stay beside whole numbers",
  async (page) => {
    const cells = page.locator("#row-1 > *");
    const whole = await cells.allTextContents();
    const seen = new Set();
    for (let left = 0; left < 1000; left += 45) {
      await page.locator(".grid").evaluate((grid, x) => grid.scrollTo(x, 0), left);
      await settled(page);
      const texts = await visibleTexts(cells);
      assert.equal(texts[0], "flux");
      assert.ok(texts.filter(Boolean).length >= 2);
      texts.forEach((text, i) =>
        assert.ok(text === "" || (text === whole[i] && seen.add(i)), text),
      );
    }
    assert.equal(seen.size, whole.length);
  },
  phone,
);

onDesktopAndPhone(
  "extremes.html",
  "large and small numbers are right, and labels stay apart",
  async (page, touch) => {
    const calls = page.locator("#row-1 > *", { hasText: "12,800" });
    await heading(page, "Calls").evaluate((button) => button.scrollIntoView({ inline: "start" }));
    await settled(page);
    assert.deepEqual(await visibleTexts(calls), ["12,800,000,000"]);
    assert.match(await page.locator("h1").innerText(), /2 h 30 min/);
    assert.equal((await tableRow(page, "main")).Mean, "9000.00 s");

    await touch(page.locator(".heat .plot"), { position: { x: 20, y: 45 } });
    assert.match(await readout(page, "ranks"), /write rank \d+ on node00\d: 25.0 ms, 0.0% against/);
    await page.locator(".heat").press("s");
    assert.match(await readout(page, "ranks"), /rank 300 on node009: 10 min 0 s, 24,000 times/);
    await assertApart(page.locator(".heat .axis span"));
    await touch(page.getByLabel("By host"));
    await assertApart(page.locator(".heat .axis span"));
  },
);

onDesktopAndPhone(
  "uneven.html",
  "the trend shows beside a very long first iteration",
  async (page, touch) => {
    const heights = await page
      .locator(".series polyline")
      .evaluate((line) => [...line.points].map(({ y }) => y));
    assert.ok(
      heights[2] - heights.at(-1) > 35,
      "the rise to nearly twice takes a third of the chart",
    );
    assert.match(
      await page.locator("#loops").innerText(),
      /1 block above the scale, at up to 30.00 s/,
    );
    const plot = page.locator(".series .plot");
    await touch(plot, { position: { x: (await widthOf(plot)) / 2, y: 70 } });
    assert.match(await readout(page, "loops"), /Iterations 100 to 109: each 145.0 ms/);
    await assertApart(page.locator(".series .indices span"));
  },
);

onDesktopAndPhone(
  "uneven.html",
  "Show gives the rank and the time of its finding",
  async (page, touch) => {
    assert.match(
      await page.locator("#findings").innerText(),
      /step" loses[^]*self time.*rank 5 on n1, takes 8.00\ss/,
    );
    await touch(showButton(page, "Imbalance"));
    const { Max, Slowest } = await tableRow(page, "step");
    assert.deepEqual([await selectedRow(page), Max, Slowest], ["step", "8.00 s", "5"]);
    assert.match(await readout(page, "flame"), /self 2.75 s a rank.*slowest 8.00 s, rank 5 on n1/);
    assert.match(await readout(page, "ranks"), /step rank 5 on n1: self time 8.00 s/);
    assert.ok(await isInWindow(nameCell(page, "step")));
    assert.ok(await isInWindow(page.locator(".heat .cursor")));
    await touch(showButton(page, "Waiting"));
    assert.match(await readout(page, "ranks"), /reduce rank 5 on n1: self time 500.0 ms/);
  },
);

onDesktopAndPhone(
  "waits.html",
  "a wait at the top of Max − mean is marked",
  async (page, touch) => {
    const marked = () => page.locator(".rows > :has(.waiting:visible) .name").allTextContents();
    for (const first of [
      ["main", "reduce"],
      ["reduce", "flux"],
    ]) {
      await heading(page, "Max − mean").press("Enter");
      assert.deepEqual((await rowNames(page)).slice(0, 2), first);
      assert.deepEqual(await marked(), ["reduce"]);
      await touch(page.getByLabel("Flat list"));
    }
  },
);

onDesktopAndPhone(
  "two.html",
  "a search shows children and paths, and yields to Show",
  async (page, touch) => {
    const quoted = /"(.*)"/.exec(
      await showButton(page, "Most self time").locator("..").innerText(),
    );
    assert.match(quoted[0], /\.\./);
    await search(page).fill(quoted[0]);
    assert.match(await page.locator("#regions [role=status]").textContent(), /^1 of 50/);
    assert.match((await rowNames(page))[1], /float.*, 9, .*Right/);

    await touch(tab(page, "ocean"));
    await search(page).fill("step");
    assert.deepEqual(await rowNames(page), ["main", "step", "reduce", "halo"]);
    for (const path of ['"main > init > halo"', "... > init >\n  halo", "Init › HALO"]) {
      await search(page).fill(path);
      assert.deepEqual(await rowNames(page), ["main", "init", "halo"]);
    }
    await touch(showButton(page, "Waiting"));
    assert.equal(await selectedRow(page), "reduce");
    await search(page).fill("init");
    await touch(block(page, "step"));
    assert.equal(await selectedRow(page), "step");
  },
);

onDesktopAndPhone(
  "uneven.html",
  "a reset of the zoom clears the selection everywhere",
  async (page, touch) => {
    await touch(block(page, "step"));
    assert.match(await readout(page, "ranks"), /step rank 2/);
    await touch(page.getByRole("button", { name: "Reset zoom" }));
    assert.doesNotMatch(await readout(page, "ranks"), /step/);
    assert.equal(await page.locator(".heat .cursor:visible, [aria-selected=true]").count(), 0);
  },
);

onPage(
  "uneven.html",
  "the keys win over a pointer that rests on the flame graph",
  async (page) => {
    await block(page, "main").click();
    await block(page, "step").hover();
    assert.match(await readout(page, "flame"), /^main › step/);
    await press(page, "ArrowDown");
    await page.waitForTimeout(300); // Chromium looks at what lies under the pointer after 100 ms.
    assert.equal(await selectedRow(page), "init");
    assert.match(await readout(page, "flame"), /^main › init/);
  },
  desktop,
);

onDesktopAndPhone("templates.html", "no choice moves the views", async (page, touch) => {
  const layout = () =>
    page.locator("section").evaluateAll((all) => all.map((each) => each.offsetTop));
  const before = await layout();
  const row = page.locator(".rows .name").nth(3);
  await row.scrollIntoViewIfNeeded();
  const { y } = await row.boundingBox();
  await touch(row);
  assert.equal((await row.boundingBox()).y, y);
  assert.deepEqual(await layout(), before);
  await touch(block(page, "main"));
  await search(page).fill("no such region");
  assert.deepEqual(await layout(), before);
});

for (const [file, title] of [
  ["fails", "The gate fails"],
  ["passes", "The gate passes"],
]) {
  onDesktopAndPhone(
    `${file}.html`,
    `${title} as in the command, with the note on noise`,
    async (page) => {
      const text = readFileSync(`${file}.txt`, "utf8");
      assert.equal(await page.locator("#gate h2").textContent(), title);
      assert.equal(await page.locator("#gate p").textContent(), /^(PASS|FAIL)[^]*/m.exec(text)[0]);
      const note = /^Times are .*one run a side.*/m.exec(text)[0];
      assert.ok((await page.locator("#findings").innerText()).includes(note));
    },
  );
}

onDesktopAndPhone("uneven.html", "the flat list is that of --flat", async (page, touch) => {
  const [titles, ...lines] = readFileSync("flat.csv", "utf8")
    .trim()
    .split("\r\n")
    .map((line) => line.split(","));
  const expected = lines.map((cells) => {
    const cell = (title) => cells[titles.indexOf(title)].replaceAll('"', "");
    const seconds = ["self_min_s", "self_avg_s", "self_max_s"].map((title) =>
      Number(cell(title)).toFixed(2),
    );
    return [cell("name"), ...seconds, cell("calls"), cell("self_slowest_rank")];
  });
  await touch(page.getByLabel("Flat list"));
  const seconds = (text) => (Number.parseFloat(text) / (text.endsWith("ms") ? 1000 : 1)).toFixed(2);
  const rows = (await tableRows(page)).filter(({ name }) => name !== "(outside regions)");
  const shown = rows.map((row) => [
    row.name,
    ...[row.Min, row.Mean, row.Max].map(seconds),
    row.Calls,
    row.Slowest,
  ]);
  assert.deepEqual(shown, expected);
  await touch(nameCell(page, "halo"));
  assert.match(await readout(page, "flame"), /^main › step › halo/);
});

onDesktopAndPhone(
  "uneven.html",
  "a metric gives the colour, and ranks go with their hosts",
  async (page, touch) => {
    const warmth = async (name) => {
      const [red, , blue] = await colourOf(block(page, name), "backgroundColor");
      return red - blue;
    };
    await page.getByLabel("Colour by").selectOption("cells");
    assert.ok((await warmth("step")) > 100 && (await warmth("init")) < 0);
    assert.deepEqual(await warmColumns(page, 3), { warm: [3], of: 8 });
    await touch(page.getByLabel("By host"));
    assert.deepEqual(await page.locator(".heat .axis span").allTextContents(), ["n0", "n1"]);
    assert.deepEqual(await warmColumns(page, 3), { warm: [5], of: 8 });
    await touch(page.locator(".heat .label", { hasText: "step" }));
    assert.match(await readout(page, "ranks"), /rank 3 on n1: cells 300, .*the mean on n1 is 150$/);
  },
);

onDesktopAndPhone(
  "calls.html",
  "a region has its efficiencies and its functions",
  async (page, touch) => {
    const findings = await page.locator("#findings").innerText();
    assert.match(findings, /35%: load balance 44%, communication 80%/);
    const step = await tableRow(page, "step");
    assert.deepEqual(
      [step["Parallel eff."], step["Load balance"], step.Communication],
      ["35.0%", "43.8%", "80.0%"],
    );
    const shares = () => page.locator("#functions tr:has(td)").allInnerTexts();
    assert.match(
      (await shares()).join(),
      /not sampled\)\s+60.0%.*model\)\s+25.0%.*libblas.so\)\s+15.0%/s,
    );
    await touch(nameCell(page, "solve"));
    assert.match((await shares()).join(), /libblas.so\)\s+75.0%\s+6.00 s\s+12.*model\)\s+25.0%/s);
    await touch(nameCell(page, "step"));
    assert.deepEqual(await shares(), []);
    assert.match(
      await page.locator("#regions").innerText(),
      /Scroll sideways for \d+ more columns/,
    );
    await page.getByLabel("Colour by").selectOption("Outside MPI");
    await settled(page);
    assert.deepEqual(await visibleTexts(page.locator("#row-0 > :last-child")), ["3.50 s"]);
    const metrics = page.locator("#metrics td");
    assert.deepEqual(await visibleTexts(metrics), await metrics.allTextContents());
    assert.deepEqual(await warmColumns(page, 0), { warm: [3], of: 4 });
  },
);

onDesktopAndPhone(
  "scaling.html",
  "the scaling plot is log-log, and has the ideal line",
  async (page, touch) => {
    const pointsOf = (selector) =>
      page.locator(selector).evaluate((line) => [...line.points].map(({ x, y }) => ({ x, y })));
    const ticks = await page.locator(".scaling .time").allTextContents();
    assert.deepEqual(ticks.slice(-3), ["20 s", "50 s", "2 min"]);
    const ideal = await pointsOf(".line-0 .ideal");
    const measured = await pointsOf(".line-0 .measured");
    const [halving, doubling] = [ideal[1].y - ideal[0].y, ideal[1].x - ideal[0].x];
    assert.ok(Math.abs(ideal[3].y - ideal[0].y - 3 * halving) < 0.1 && halving > 10);
    assert.ok(Math.abs(ideal[3].x - ideal[0].x - 3 * doubling) < 0.1);
    assert.ok(Math.abs((ideal[3].y - measured[3].y) / halving - Math.log2(23.25 / 12.5)) < 0.01);
    assert.match(
      await readout(page, "scaling"),
      /on 8 ranks: 23.25 s .*ideally 12.50 s; speedup 4.30, efficiency 53.8%/,
    );

    await touch(showButton(page, "Loses most"));
    assert.equal(await selectedRow(page), "write");
    assert.equal((await tableRow(page, "write"))["Eff. 8"], "12.5%");
    await touch(page.locator(".scaling"), { position: { x: ideal[1].x, y: 100 } });
    assert.match(
      await readout(page, "scaling"),
      /write self time on 2 ranks: 10.00 s .*efficiency 50.0%/,
    );
    await page.locator(".scaling").press("ArrowRight");
    assert.match(await readout(page, "scaling"), /write self time on 4 ranks/);
    await touch(nameCell(page, "halo"));
    assert.equal((await pointsOf(".line-1 .measured")).length, 3);
    assert.deepEqual(await pointsOf(".line-1 .ideal"), []);
    await touch(nameCell(page, "main"));
    assert.match(await readout(page, "scaling"), /main self time on 4 ranks: 0$/);
    await touch(page.getByLabel("Self time"));
    assert.match(await readout(page, "scaling"), /main on 4 ranks: 33.50 s/);
  },
);

onPage(
  "hybrid.html",
  "runs on the same cores are plotted against threads",
  async (page) => {
    const labels = page.locator(".scaling text", { hasText: /^\dx\d$/ });
    assert.deepEqual(await labels.allTextContents(), ["4x1", "2x2", "1x4"]);
    await assertApart(labels);
  },
  phone,
);
