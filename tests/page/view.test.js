/* What a profile's page shows of its samples: the view in its address, a language's frames, and the states of waits. */

import assert from "node:assert/strict";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, describe, it } from "node:test";
import { clickFrame, colourAt, cutFigures, dragTime, frameAt, loaded, navigate, pick, Rig, tableOf, textOf } from "./rig.js";

let rig;

const open = (words, use, options) => rig.visit(rig.write("html", "export", ...words), use, options);
const nameAt = async (page, depth, share) => (await frameAt(page, depth, share))[0];
const namesIn = async (page) => (await tableOf(page)).map((row) => row[4]);
const textsOf = async (page, selector) => (await page.locator(selector).allTextContents()).map((text) => text.trim().replace(/\s+/g, " "));
const go = (page, hash) => navigate(page, (text) => location.hash = text, hash);

/* All that the user can see of the view. */
function viewOf(page) {
	return page.evaluate(() => [
		...[...document.querySelectorAll("#search, select")].map(({ value }) => value),
		...[...document.querySelectorAll("[aria-pressed]")].map(({ ariaPressed }) => ariaPressed),
		...[...document.querySelectorAll("#zoomed, #range, #matched, #facts, #scope, #function-name, th[aria-sort], #table tbody")]
			.map(({ textContent }) => textContent),
	]);
}

describe("the view of a profile's page", () => {
	before(async () => rig = await Rig.start("shop", "python", "waits"));
	after(() => rig.stop());

	it("is in the address, for Back, a reload and a link to another export", async () => {
		const steps = [
			(page) => dragTime(page, 0.102, 0.548),
			(page) => pick(page, "#process", "app"),
			(page) => pick(page, "#thread", "app"),
			(page) => clickFrame(page, 3, 0.1),
			(page) => page.click("#inverted"),
			(page) => page.locator("#search").pressSequentially("copy"),
			(page) => page.click("th:has-text('Total %')"),
		];
		const views = [];
		let hash;

		await open(["shop.sysprof"], async (page) => {
			views.push(await viewOf(page));
			for (const step of steps) {
				await step(page);
				views.push(await viewOf(page));
				assert.notDeepEqual(views.at(-1), views.at(-2));
			}
			hash = await page.evaluate(() => location.hash);
			await page.reload();
			await loaded(page);
			assert.deepEqual(await viewOf(page), views.at(-1));
			for (const view of views.slice(0, -1).reverse()) {
				await navigate(page, () => history.back());
				assert.deepEqual(await viewOf(page), view);
			}
		});
		await open(["shop.sysprof", "--ignore", "checksum"], async (page) => {
			assert.equal(await textOf(page, "#zoomed"), "in the stacks under serve");
			assert.deepEqual(await namesIn(page), ["copy"]);
			assert.ok(await page.isHidden("#notice"));
			assert.equal(await page.title(), "app (100) and 3 more processes on alpha: shop.sysprof --ignore checksum");
			assert.equal(await textOf(page, "h1"), await page.title());
		}, { hash });
	});

	it("drops what does not fit of a stale or damaged address, and says so", () => open(["shop.sysprof"], async (page) => {
		const complaints = () => textsOf(page, "#dropped li");

		assert.deepEqual(await complaints(), ["Dropped zoom=gone~1.", "Dropped range=9..x.", "Dropped <img src=x>=\ufffd.", "Dropped __proto__=1."]);
		assert.match(await textOf(page, "#facts"), /^600 ticks/);
		assert.equal(await page.locator("img").count(), 0);
		await go(page, "zoom=serve~1&callers=%E0%A4&process=nginx&inverted=yes&state=sleeping&sort=constructor");
		assert.equal(await textOf(page, "#zoomed"), "zoomed to serve");
		assert.match((await complaints()).join(" "),
			/^Changed zoom=serve~1 to zoom=serve~\w+\. Dropped callers=.+ Dropped process=nginx\. .*inverted=yes.*state=sleeping.*sort=constructor\.$/);
		await go(page, `search=${encodeURIComponent("(.*)*!")}`);
		assert.match((await complaints())[0], /runs only if you type it/);
		await go(page, `zoom=parse&search=${encodeURIComponent("<b>x</b>")}`);
		assert.deepEqual([await textOf(page, "#zoomed"), await page.inputValue("#search"), await page.isHidden("#notice")],
			["zoomed to parse", "<b>x</b>", true]);
	}, { hash: "#process=app&zoom=gone~1&range=9..x&%3Cimg%20src%3Dx%3E=%E2%80%AE&__proto__=1" }));

	it("keeps the zoom when inverted, has menus that follow the range, and explains its words", () => open(["shop.sysprof"], async (page) => {
		await clickFrame(page, 3, 0.1);

		const table = await tableOf(page);

		await page.click("#inverted");
		assert.deepEqual([await nameAt(page, 1, 0.59), await nameAt(page, 1, 0.61), await tableOf(page)], ["copy", "hash", table]);
		await page.click("#top-down");
		assert.equal(await textOf(page, "#zoomed"), "zoomed to serve");
		await dragTime(page, 0.502, 0.898);
		assert.deepEqual((await textsOf(page, "#process option")).slice(1, 4), ["node (200) · 62.5%", "app (100) · 25.0%", "cc1 ×2 · 12.5%"]);
		await page.click("#show-help");
		assert.deepEqual(await textsOf(page, "#terms dt:visible"), ["tick", "self", "total", "frame", "inverted", "language only"]);
	}));

	it("finds a pasted name, steps through matches, and shows every caller", async () => {
		const pasted = "std::map<int, std::vector<char> >::operator[]";

		writeFileSync(join(rig.folder, "many.folded"), [`main;${pasted} 900`, "main;a+b 500", "main;aab 400",
			...Array.from({ length: 9 }, (_, i) => `main;caller${i};shared ${100 - i}`),
			...Array.from({ length: 80 }, (_, i) => `main;filler${i} 1`)].join("\n"));
		await open(["many.folded"], async (page) => {
			const pane = page.locator("#functions .scroll"), callers = () => textsOf(page, "#neighbours > div:first-child button");

			assert.equal((await namesIn(page))[0], "std::map<…>::operator[]");
			await page.click("#table tbody tr:has-text('shared')");
			assert.equal((await callers()).at(-1), "and 4 more");
			await page.click("#neighbours .more");
			assert.deepEqual((await callers()).map((text) => text.at(-1)).join(""), "012345678");
			assert.equal(await pane.evaluate((box) => new Promise((done) => {
				box.addEventListener("scroll", () => done(box.scrollTop), { once: true });
				box.scrollTop = 300;
			})), 300);
			await page.fill("#search", "filler");
			assert.equal(await pane.evaluate((box) => box.scrollTop), 0);
			for (const [text, names] of [[pasted, ["std::map<…>::operator[]"]], ["a+b", ["a+b"]], ["^a+b", ["aab"]]]) {
				await page.fill("#search", text);
				assert.deepEqual(await namesIn(page), names);
			}
			await page.fill("#search", "shared");
			for (const [key, number] of [["Enter", 1], ["Enter", 2], ["Shift+Enter", 1], ["Shift+Enter", 9]]) {
				await page.keyboard.press(key);
				assert.deepEqual([await textOf(page, "#match-number"), await nameAt(page, 2, 0.5)], [`${number} of 9`, `caller${number - 1}`]);
			}
		});
	});

	it("starts with only the language's frames, which have files and lines", async () => {
		mkdirSync(join(rig.folder, "source"));
		writeFileSync(join(rig.folder, "source/orders.py"), "def find(a):\n\tif a in seen: # </p>\n\t\treturn a\n\ndef audit():\n\tfind(1)\n");
		await open(["python.sysprof", "--source-dir", "source"], async (page) => {
			const neighbours = () => textsOf(page, "#neighbours button");

			assert.equal(await textOf(page, "#only-language[aria-pressed=true]"), "Python only");
			assert.deepEqual((await tableOf(page))[0], ["800", "80.0%", "800", "80.0%", "find", "orders.py:1"]);
			assert.deepEqual(await textsOf(page, "#legend li"), ["native", "Python"]);
			assert.deepEqual(await frameAt(page, 3, 0.1), ["find", "Python, in orders.py:1", "total 50.0%, 500 ticks, 5.00 s",
				"self 50.0%, 500 ticks, 5.00 s", "on line 2 (80.0%), 3 (20.0%)"]);
			assert.deepEqual(await textsOf(page, "#lines p"), ["87.5%orders.py:2if a in seen: # </p>", "12.5%orders.py:3return a"]);
			assert.equal(await page.locator("#table td.library:visible").count(), (await tableOf(page)).length);
			assert.deepEqual(await cutFigures(page, "#table td, #table td.library :is(bdi, span)"), []);
			await page.fill("#search", "orders.py");
			assert.deepEqual([await textOf(page, "#matched"), await namesIn(page)], ["80.0% matched (by file)", ["find", "audit"]]);
			await page.fill("#search", "");
			await page.dblclick("#table tbody tr:has-text('audit')");
			await page.click("#only-language");
			assert.deepEqual([await textOf(page, "#zoomed"), (await namesIn(page))[0]], ["zoomed to audit", "list_contains"]);
			assert.match(await page.evaluate(() => location.hash), /only-language=0/);
			await page.click("#reset-zoom");
			await page.click("#table tbody tr:has-text('walk')");
			assert.deepEqual(await neighbours(), ["100.0%serve"]);
			await page.click("#table tbody tr:has-text('find')");
			assert.deepEqual((await neighbours()).slice(0, 2), ["62.5%serve", "37.5%audit"]);
		}, { width: 1280 });
		await open(["shop.sysprof"], async (page) => assert.equal(await page.locator("#only-language[aria-pressed=true]").count(), 0));
	});

	it("colours and filters a wall profile by state, and hides idle threads", async () => {
		await open(["waits.sysprof"], async (page) => {
			const swatches = await page.locator("#legend li").evaluateAll((all) =>
				all.map((item) => [item.textContent, getComputedStyle(item.firstChild).backgroundColor.match(/\d+/g)]));
			const stateAt = async (depth, share) => {
				const colour = await colourAt(page, depth, share);
				const distance = ([, other]) => Math.hypot(...colour.map((part, i) => part - other[i]));

				return swatches.toSorted((a, b) => distance(a) - distance(b))[0][0];
			};

			assert.match(await textOf(page, "#facts"), /^1,000 ticks10.00 s of threads' time.*8 idle threads hidden$/);
			assert.deepEqual([await stateAt(3, 0.2), await stateAt(3, 0.6), await stateAt(3, 0.95)], ["sleeping", "running", "uninterruptible"]);
			assert.deepEqual((await frameAt(page, 2, 0.5)).slice(-4),
				["sleeping 60.0% (lock 45.0%, socket 15.0%)", "running 20.0%", "runnable 10.0%", "uninterruptible 10.0% (file)"]);
			assert.deepEqual([await textOf(page, "#only-language"), await namesIn(page)], ["Program only", ["update", "compute", "ask", "save", "main"]]);
			await page.fill("#search", "futex");
			assert.equal(await textOf(page, "#matched"), "0.0% matched (Program only may hide more)");
			await page.click("#only-language");
			assert.equal(await textOf(page, "#matched"), "45.0% matched");
			await page.fill("#search", "");
			assert.deepEqual((await tableOf(page))[0].slice(0, 5), ["800", "80.0%", "800", "80.0%", "__schedule"]);
			await page.click("#only-language");
			await page.selectOption("#state", "runnable");
			assert.deepEqual([await namesIn(page), await stateAt(3, 0.5)], [["compute", "main"], "runnable"]);
			await page.selectOption("#state", "waiting");
			assert.match(await textOf(page, "#facts"), /^800 ticks/);
			await pick(page, "#state", "socket");
			assert.equal(await nameAt(page, 3, 0.99), "ask");
			await page.click("#idle");
			assert.match(await textOf(page, "#facts"), /^8,150 ticks/);
			assert.equal(await page.evaluate(() => location.hash), "#state=sleeping:socket&idle=1");
		});
		await open(["waits.sysprof", "--comm", "pool"], async (page) => assert.match(await textOf(page, "#facts"), /^8,000 ticks/));
	});
});
