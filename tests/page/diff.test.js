/* The page of a comparison. scenes.c has the recordings. */

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, describe, it } from "node:test";
import { clickFrame, colourAt, cutFigures, frameAt, loaded, Rig, tableOf, textOf } from "./rig.js";

const BOTH = ["before.sysprof", "after.sysprof"];
const PYTHON = ["python_before.sysprof", "python.sysprof"];

let rig;

const open = (words, use) => rig.visit(rig.write("html", "diff", ...words), use);
const namesIn = async (page) => (await tableOf(page)).map((row) => row[4]);

/* Each frame's name and colour, at these shares of a row. */
async function framesIn(page, depth, ...shares) {
	const found = [];

	for (const share of shares) {
		const [red, , blue] = await colourAt(page, depth, share);

		found.push(`${(await frameAt(page, depth, share))[0]} ${Math.abs(red - blue) < 12 ? "grey" : red > blue ? "red" : "blue"}`);
	}
	return found;
}

async function assertTableIsDiff(page, ...words) {
	const { rows, basis } = JSON.parse(rig.sysprof("diff", "--format", "json", "--top", "0", ...words));
	const shown = (cost) => (basis === "share" ? cost : cost / 1e6).toFixed(1);

	assert.ok(rows.length);
	assert.deepEqual((await tableOf(page)).map((row) => row.filter((_, i) => i !== 1)),
		rows.map((row) => [row.verdict, shown(row.old_cost), shown(row.new_cost), row.name, row.library]));
}

describe("the page of a comparison", () => {
	before(async () => rig = await Rig.start("before", "after", "hostile", "python_before", "python"));
	after(() => rig.stop());

	it("has the rows of diff, and colours the way to what they mark", () => open(BOTH, async (page) => {
		await assertTableIsDiff(page, ...BOTH);
		assert.equal(await page.title(), "Change in CPU time a second: before.sysprof → after.sysprof");
		assert.match(await textOf(page, "#facts"), /^\+21.5% in all2 functions cost more1 costs less/);
		assert.deepEqual(await framesIn(page, 2, 0.2, 0.6, 0.9, 0.98), ["serve red", "parse grey", "tidy blue", "cache red"]);
		assert.deepEqual(await framesIn(page, 3, 0.2, 0.6, 0.9), ["hash red", "scan grey", "write blue"]);
		assert.match((await frameAt(page, 3, 0.2)).join("|"),
			/^hash\|in app\|old 300.0 ms\/s, 300 ticks\|new 500.0 ms\/s, 500 ticks\|this frame: \+66.7%\|.*self.*: more, \+66.7% ± \d+%$/);
		await page.click("#inverted");
		assert.deepEqual(await framesIn(page, 1, 0.2, 0.6, 0.9), ["hash red", "scan grey", "write blue"]);
	}));

	it("keeps its counts and colours when --top shortens the table", () => open([...BOTH, "--top", "1"], async (page) => {
		assert.deepEqual(await namesIn(page), ["hash"]);
		assert.match(await textOf(page, "#facts"), /2 functions cost more1 costs less/);
		assert.deepEqual(await framesIn(page, 2, 0.9, 0.98), ["tidy blue", "cache red"]);
	}));

	it("takes widths from either side, zooms and searches", () => open(BOTH, async (page) => {
		await page.selectOption("#widths", "old");
		assert.deepEqual(await framesIn(page, 2, 0.37, 0.39, 0.99), ["serve red", "parse grey", "tidy blue"]);
		await page.selectOption("#widths", "new");
		assert.deepEqual(await framesIn(page, 2, 0.51, 0.53, 0.9), ["serve red", "parse grey", "cache red"]);
		await clickFrame(page, 2, 0.6);
		assert.deepEqual(await namesIn(page), ["scan"]);
		await page.click("#reset-zoom");
		await page.fill("#search", "hash|cache");
		assert.equal(await textOf(page, "#matched"), "38.0% of old and 62.5% of new matched");
		assert.deepEqual(await namesIn(page), ["hash", "cache"]);
		await page.click("th:has-text('Change')");
		assert.deepEqual(await namesIn(page), ["cache", "hash"]);
	}));

	it("follows --total, and compares folded stacks by share", async () => {
		await open([...BOTH, "--total"], async (page) => {
			await assertTableIsDiff(page, ...BOTH, "--total");
			assert.deepEqual(await framesIn(page, 2, 0.2, 0.6, 0.9), ["serve red", "parse grey", "tidy blue"]);
		});
		writeFileSync(join(rig.folder, "old.folded"), "main;serve;hash 900\nmain;parse;scan 100\n");
		await open(["old.folded", "after.sysprof"], (page) => assertTableIsDiff(page, "old.folded", "after.sysprof"));
	});

	it("cuts off no figure, and goes to the stack that changed", async () => {
		writeFileSync(join(rig.folder, "calm.folded"), "main;wide;hash 40000\nmain;narrow;hash 2000\nmain;rare 20\nmain;rest 57980\n");
		writeFileSync(join(rig.folder, "steep.folded"), "main;wide;hash 40000\nmain;narrow;hash 18000\nmain;rare 4040\nmain;rest 37960\n");
		await open(["calm.folded", "steep.folded"], async (page) => {
			assert.deepEqual(await framesIn(page, 2, 0.6, 0.93), ["wide grey", "narrow red"]);
			assert.deepEqual(await framesIn(page, 3, 0.6, 0.93), ["hash grey", "hash red"]);
			await page.dblclick("#table tbody tr:has-text('hash')");
			assert.deepEqual([(await frameAt(page, 2, 0.5))[0], ...await framesIn(page, 3, 0.5)], ["narrow", "hash red"]);
			await page.reload();
			await loaded(page);
			assert.equal((await frameAt(page, 2, 0.5))[0], "narrow");
			await page.click("#reset-zoom");
			await page.fill("#search", "hash");
			await page.keyboard.press("Enter");
			assert.match(await textOf(page, "#status"), /^hash .* this frame: \+800.0%/);
			await page.fill("#search", "rare");
			await page.keyboard.press("Enter");
			for (const width of [320, 390, 800, 1100, 1280, 1920]) {
				await page.setViewportSize({ width, height: 900 });
				await page.waitForFunction((wanted) => innerWidth === wanted, width);
				assert.equal(await page.locator("#table td.share:visible").textContent(), "+20100%");
				assert.deepEqual(await cutFigures(page, "#table td, #facts span, #heading, output, .scroll"), [], `at ${width} px`);
			}
			await page.click("#show-help");
			assert.deepEqual((await page.locator("#terms dt:visible").allTextContents()).slice(-4), ["more, less", "in step", "noise", "colours"]);
		});
	});

	it("starts with the language's functions, and keeps the zoom without them", () => open(PYTHON, async (page) => {
		const { functions } = JSON.parse(rig.sysprof("diff", "--format", "json", ...PYTHON));

		assert.equal(await textOf(page, "#only-language[aria-pressed=true]"), "Python only");
		assert.deepEqual((await tableOf(page)).map((row) => [row[0], row[4]]), functions.rows.map(({ verdict, name }) => [verdict, name]));
		assert.deepEqual((await tableOf(page))[0].slice(4), ["find", "orders.py:1"]);
		await page.dblclick("#table tbody tr:has-text('find')");
		assert.deepEqual([(await frameAt(page, 2, 0.5))[0], ...(await frameAt(page, 3, 0.5)).slice(0, 2)], ["audit", "find", "Python, in orders.py:1"]);
		await page.click("#only-language");
		assert.equal(await textOf(page, "#zoomed"), "zoomed to find");
		assert.match(await textOf(page, "#status"), /this frame: \+1400%/);
		assert.deepEqual((await tableOf(page))[0].slice(4), ["list_contains", "python3.11"]);
	}));

	it("keeps hostile names as text, and colours nothing that is the same", () => open(
		["hostile.sysprof", "hostile.sysprof", "--title", "</title><img src=x>"], async (page) => {
			assert.ok((await namesIn(page)).includes("<img src=x onerror=\"document.title='ran'\">"));
			for (const frame of await framesIn(page, 1, 0.1, 0.3, 0.45, 0.55, 0.97))
				assert.match(frame, / grey$/);
			assert.equal(await page.title(), "</title><img src=x>");
			assert.equal(await page.locator("script, img").count(), 2);
			assert.doesNotMatch(await textOf(page, "main"), /[^\P{Cc}\n\t]|\p{Cf}/u);
		}));
});
