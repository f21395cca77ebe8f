/* The time strip, and the rows of threads under it. scenes.c has the recordings. */

import assert from "node:assert/strict";
import { after, before, describe, it } from "node:test";
import { dragTime, pick, Rig, settled, tableOf, textOf } from "./rig.js";

const SPIKE = (14 * 60 + 37.5) / 1440;
const ROW_HEIGHT = 15;

let rig;

const open = (words, use, options) => rig.visit(rig.write("html", "export", ...words), use, options);
const namesOf = (page) => page.locator("#thread-names button:visible").allTextContents();

/* The colour of each pixel in one line of a canvas. */
async function lineOf(page, selector, y) {
	await settled(page);
	return page.locator(selector).evaluate((canvas, top) => {
		const copy = new OffscreenCanvas(canvas.width, 1).getContext("2d");

		copy.drawImage(canvas, 0, -top);
		return [...new Uint32Array(copy.getImageData(0, 0, canvas.width, 1).data.buffer)];
	}, y);
}

async function rowOf(page, row) {
	const line = await lineOf(page, "#thread-bars", Math.floor((row + 0.5) * ROW_HEIGHT));

	return (share) => line[Math.floor(share * line.length)];
}

async function tooltipAt(page, selector, share, y) {
	const box = await page.locator(selector).boundingBox();

	await page.mouse.move(box.x + share * box.width, box.y + y);
	return page.locator("#tooltip:visible p").allTextContents();
}

/* Near the top of the strip there must be the spike, the gap, and otherwise only the background. */
async function assertSpikeAndGapShow(page) {
	const line = await lineOf(page, "#strip", 6), [background] = line;
	const tall = line.flatMap((colour, x) => colour && colour !== background ? x : []);

	assert.ok(tall.length >= 1 && tall.length <= 2, `${tall.length} pixels are tall`);
	assert.ok(Math.abs(tall[0] - SPIKE * line.length) <= 2);
	assert.notEqual(background, 0);
	assert.equal(line[Math.floor(7 / 24 * line.length)], 0);
	assert.equal((await tooltipAt(page, "#strip", 7 / 24, 20))[0], "not recorded");
	assert.deepEqual(await tooltipAt(page, "#strip", (tall[0] + 0.5) / line.length, 20), ["1.25 CPUs", "1 Mar, 14:37 to 1 Mar, 14:38"]);
}

describe("time on the page", () => {
	before(async () => {
		process.env.TZ = "UTC";
		rig = await Rig.start("shop", "waits", "day", "crowded_day");
	});
	after(() => rig.stop());

	it("shows a spike of one minute in a day, at any width", async () => {
		const file = rig.write("html", "export", "day.sysprof");

		for (const width of [390, 1920])
			await rig.visit(file, assertSpikeAndGapShow, { width });
	});

	it("keeps that minute's own stacks when others are joined", () => open(["crowded_day.sysprof"], async (page) => {
		await assertSpikeAndGapShow(page);
		await page.click("#peak");
		assert.equal(await textOf(page, "#range"), "1 Mar, 14:37 to 1 Mar, 14:38");
		assert.deepEqual((await tableOf(page))[0].slice(0, 2), ["6,000", "80.0%"]);

		const [start, end] = (await tooltipAt(page, "#thread-bars", 0.1, 7))[2].match(/\d\d:\d\d/g).map((time) => Date.parse(`2025-03-01T${time}Z`));

		assert.ok(end - start > 60000);

		/* A range grows to whole stretches, and has exactly the ticks of the time that it then names. */
		await dragTime(page, 0.1, 0.11);

		const [since, until] = new URLSearchParams(await page.evaluate(() => location.hash.slice(1))).get("range").split("..").map(Date.parse);
		const minutes = (until - since) / 60000;

		assert.match(await textOf(page, "#scope"), RegExp(` in ${(1500 * minutes).toLocaleString("en-US")} ticks`));
	}));

	it("has a row for each busy thread, filled while it ran", () => open(["shop.sysprof"], async (page) => {
		assert.deepEqual(await namesOf(page), ["app (100)", "node (200)", "flusher (101)", "cc1 (300)", "cc1 (301)"]);

		const [app, node] = [await rowOf(page, 0), await rowOf(page, 1)], idle = app(0.99);

		assert.deepEqual([0.1, 0.7].flatMap((share) => [app(share) !== idle, node(share) !== idle]), [true, false, false, true]);
		assert.deepEqual((await tooltipAt(page, "#thread-bars", 0.55, 2.5 * ROW_HEIGHT)).slice(0, 2), ["flusher (101) of app (100)", "1.00 CPUs"]);

		const boxes = await Promise.all(["#strip", "#thread-bars"].map((id) => page.locator(id).boundingBox()));

		assert.ok(Math.abs(boxes[0].x - boxes[1].x) < 1 && Math.abs(boxes[0].width - boxes[1].width) < 1);
	}));

	it("lets a row choose its thread, and keeps the rows' switch in the address", () => open(["shop.sysprof"], async (page) => {
		await page.click("#thread-names >> text=flusher");
		assert.match(await textOf(page, "#scope"), / in 100 ticks/);
		await page.click("#thread-names >> text=flusher");
		assert.match(await textOf(page, "#scope"), / in 1,000 ticks/);
		await pick(page, "#process", "cc1");
		assert.deepEqual(await namesOf(page), ["cc1 (300)", "cc1 (301)"]);
		await page.click("#show-threads");
		assert.match(await page.evaluate(() => location.hash), /rows=0/);
		assert.deepEqual(await namesOf(page), []);
	}));

	it("has a row for a thread that was busy only in the spike", () => open(["day.sysprof"], async (page) => {
		assert.deepEqual(await namesOf(page), ["app (100)", "cron (200)"]);
	}));

	it("colours the rows of a wall profile by state", () => open(["waits.sysprof"], async (page) => {
		assert.match(await textOf(page, "#range"), /^peak 1.00 threads/);
		await page.click("#idle");
		assert.equal((await namesOf(page)).length, 9);

		const [main, pool] = [await rowOf(page, 0), await rowOf(page, 1)];
		const moments = { running: 0.1, runnable: 0.25, sleeping: 0.5, uninterruptible: 0.95 };

		assert.equal(new Set(Object.values(moments).map(main)).size, 4);
		assert.equal(pool(0.1), main(moments.sleeping));
		for (const [state, share] of Object.entries(moments))
			assert.equal((await tooltipAt(page, "#thread-bars", share, 7))[1], `${state} 100.0%`);
	}));
});
