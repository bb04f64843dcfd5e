// Checks that what decides a reader's question is in view, on a desktop and on a phone.
import assert from "node:assert/strict";
import {
  assertApart,
  block,
  desktop,
  heading,
  isInWindow,
  nameCell,
  onDesktopAndPhone,
} from "./browser.js";
import { onPage, phone, readout, rowNames, selectedRow, settled, showButton } from "./browser.js";
import { tableRow, visibleTexts, warmColumns, widthOf } from "./browser.js";

const addressOf = (page) => page.evaluate(() => location.href);

async function open(page, address) {
  await page.goto("about:blank");
  await page.goto(address);
  await settled(page);
}

// Goes to the address in a tab that has the page open at its top.
async function paste(page, address) {
  await open(page, address.split("#")[0]);
  await page.evaluate((href) => (location.href = href), address);
  await settled(page);
}

// Returns the host whose name lies over that part of the heat map, from 0 to 1.
async function hostAt(page, across) {
  const labels = page.locator(".heat .axis span");
  const plot = await page.locator(".heat .plot").boundingBox();
  const boxes = await labels.evaluateAll((all) =>
    all.map((it) => it.getBoundingClientRect().toJSON()),
  );
  const x = plot.x + across * plot.width;
  return (await visibleTexts(labels))[boxes.findIndex(({ left, right }) => left <= x && x < right)];
}

for (const [file, slow] of [
  ["host9.html", 9],
  ["host15.html", 15],
]) {
  onDesktopAndPhone(
    file,
    `slow host ${slow} of 16 has its name, and so has a chosen one`,
    async (page, touch) => {
      await touch(page.getByLabel("By host"));
      const name = `cluster-node${String(slow).padStart(2, "0")}`;
      assert.equal(await hostAt(page, (slow + 0.5) / 16), name);
      const plot = page.locator(".heat .plot");
      await touch(plot, { position: { x: ((await widthOf(plot)) * 3.5) / 16, y: 9 } });
      assert.equal(await hostAt(page, 3.5 / 16), "cluster-node03");
      if (page.viewportSize().width > 1000) await assertApart(page.locator(".heat .axis span"));

      await touch(page.getByLabel("By host"));
      await touch(showButton(page, "Slow host"));
      assert.equal(await hostAt(page, (slow + 0.5) / 16), name);
      assert.match(await readout(page, "ranks"), new RegExp(`the mean on ${name}`));
      assert.ok(await isInWindow(page.locator(".heat .cursor")));
    },
  );
}

onDesktopAndPhone(
  "many.html",
  "an address shows a small region and the order",
  async (page, touch) => {
    await heading(page, /Mean$/).press("Enter");
    await heading(page, /Mean$/).press("Enter");
    await page.locator(".grid").press("Home");
    for (const key of ["PageDown", "PageDown", "PageDown"]) await page.locator(".grid").press(key);
    await touch(page.locator(".rows [aria-selected=true] .name"));
    const [address, chosen] = [await addressOf(page), await selectedRow(page)];
    assert.equal(chosen, "part 146");
    for (const go of [open, paste]) {
      await go(page, address);
      assert.ok(await isInWindow(nameCell(page, chosen)));
      await nameCell(page, chosen).click({ trial: true, timeout: 5000 });
      assert.equal(await page.locator("[aria-sort=ascending]").textContent(), "Mean");
      const names = await rowNames(page);
      assert.equal(names[names.indexOf(chosen) + 1], "part 145");
    }
    await paste(page, `${address.split("#")[0]}#region=main&region=part+199`);
    assert.equal(await block(page, "part 199").getAttribute("aria-current"), "true");
    assert.ok(await isInWindow(nameCell(page, "part 199")));
  },
);

onDesktopAndPhone(
  "sizes.html",
  "an address leads to the plot that its sender looked at",
  async (page, touch) => {
    await touch(nameCell(page, "solve"));
    await page.locator("#scaling").evaluate((plot) => plot.scrollIntoView());
    await page.waitForFunction(() => location.hash.includes("view=scaling"));
    await page.locator(".scaling").press("ArrowLeft");
    const [address, seen] = [await addressOf(page), await readout(page, "scaling")];
    assert.match(seen, /solve on 16 ranks/);
    for (const go of [open, paste]) {
      await go(page, address);
      assert.ok(await isInWindow(page.locator(".scaling")));
      assert.equal(await readout(page, "scaling"), seen);
    }
  },
);

onDesktopAndPhone(
  "sizes.html",
  "a scaling study has its notes, and keys that differ",
  async (page) => {
    const cards = await page.locator("#findings").innerText();
    assert.match(cards, /With one run a size, noise cannot be told from loss/);
    assert.match(cards, /numbers of threads are from the metadata "threads"/);
    assert.deepEqual(await visibleTexts(page.locator(".key > span")), [
      "whole run",
      ...["limit", "flux", "solve"].map((name) => `${name}›MPI_Allreduceself`),
    ]);
  },
);

for (const [file, titles] of [
  ["host9.html", ["Max − mean", "Time %"]],
  ["sizes.html", ["Lost", "Eff. 32x2"]],
  ["coupled.html", ["Change", "Change %"]],
]) {
  const check = async (page) => {
    const shown = await visibleTexts(page.locator(".head button"));
    assert.deepEqual(shown.slice(1, 3), titles);
    assert.ok((await visibleTexts(page.locator("#row-0 > *"))).slice(1, 3).every(Boolean));
  };
  onPage(file, `on a phone, ${titles[0]} is the first column`, check, phone);
}

onDesktopAndPhone(
  "coupled.html",
  "a diff opens on the component that fails the gate",
  async (page) => {
    assert.match(await page.locator("h1").textContent(), /^waves/);
    assert.match(await page.locator("#gate p").textContent(), /^FAIL waves[^]*(PASS[^]*){4}/);
    const tabs = page.getByRole("navigation").getByRole("button");
    assert.deepEqual(await visibleTexts(tabs), await tabs.allTextContents());
    assert.deepEqual(await page.locator("nav .failed").allTextContents(), ["waves-at-the-surface"]);
  },
);

onPage(
  "sleepy.html",
  "a metric says what it covers, and time outside MPI is whole",
  async (page) => {
    const meaning = /cpu\.time: the self amount, without the regions inside, summed over the ranks/;
    assert.match(await page.locator("#regions").innerText(), meaning);
    await page.getByLabel("Colour by").selectOption("cpu.time");
    assert.match(await page.locator("#flame").innerText(), meaning);
    await page.getByLabel("Colour by").selectOption("Outside MPI");
    const times = [];
    for (const name of ["step", "solve", "output", "MPI_Allreduce"])
      times.push((await tableRow(page, name))["Outside MPI"]);
    assert.deepEqual(times, ["8.00 s", "3.00 s", "5.00 s", ""]);
    assert.deepEqual(await warmColumns(page, 1), { warm: [1], of: 2 });
  },
  desktop,
);

onDesktopAndPhone(
  "sleepy.html",
  "a region that sleeps has its time off the CPU",
  async (page, touch) => {
    const shares = async () => (await page.locator("#functions tr:has(td)").allInnerTexts()).join();
    await touch(nameCell(page, "output"));
    assert.match(await shares(), /\(off the CPU\)\s+88.0%\s+8.80 s.*model\)\s+12.0%\s+1.20 s/s);
    const part =
      (await widthOf(block(page, "(off the CPU)"))) / (await widthOf(block(page, "output")));
    assert.ok(Math.abs(part - 0.88) < 0.01);
    await touch(nameCell(page, "solve"));
    assert.doesNotMatch(await shares(), /off the CPU/);
  },
);

const search = (page) => page.getByLabel("Find a region or function");
const pathIn = async (page) => page.locator("#flame .path").getAttribute("title");

onDesktopAndPhone(
  "plain.html",
  "a program with no regions has its functions",
  async (page, touch) => {
    const part = (await widthOf(block(page, "solve"))) / (await widthOf(block(page, "step")));
    assert.ok(Math.abs(part - 0.75) < 0.1, `solve has ${part}`);
    await search(page).fill("advect > kern");
    assert.equal(await page.locator("#regions [role=status]").textContent(), "1 function");
    assert.deepEqual(await page.locator(".flame .match .name").allTextContents(), ["kernel"]);
    await touch(nameCell(page, "kernel"));
    await open(page, await addressOf(page));
    assert.equal(await pathIn(page), "main › run_case › phases › step › advect › kernel");
    assert.match(
      await readout(page, "flame"),
      /ms ± .* of the time, from samples.*in callers_plain/,
    );
    assert.ok(await isInWindow(nameCell(page, "kernel")));
  },
);

onPage(
  "annotated.html",
  "the flame graph goes on below a region",
  async (page, touch) => {
    assert.ok(!(await rowNames(page)).includes("advect"));
    await touch(block(page, "advect"));
    assert.equal(await pathIn(page), "transport › advect");
    assert.equal(await selectedRow(page), "advect");
    assert.match(await page.locator("#functions").innerText(), /transport[^]*kernel/);
    await page.keyboard.press("ArrowDown");
    assert.equal(await pathIn(page), "transport › advect › kernel");
    await page.getByLabel("Flat list").check();
    assert.deepEqual((await rowNames(page)).slice(0, 2), ["solve", "transport"]);
  },
  desktop,
);

onPage(
  "wrapped.html",
  "an MPI call has its nearest callers first",
  async (page, touch) => {
    // A sample in the program's reading of its clock adds a second, narrow path through solve.
    await touch(block(page, "from solve").first());
    await page.keyboard.press("ArrowDown");
    assert.equal(await pathIn(page), "MPI_Allreduce › from kernel › from solve › from step");
  },
  desktop,
);

onPage(
  "sleepy.html",
  "a stack whose callers are not known is shown as cut",
  async (page, touch) => {
    await touch(block(page, "solve"));
    await touch(block(page, "(cut)"));
    assert.match(await readout(page, "flame"), /The stack is cut here/);
    assert.match(await page.locator("#problems").innerText(), /The samples have no callers/);
  },
  desktop,
);
