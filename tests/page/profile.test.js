/* The page of a profile, as a user drives it. scenes.c has the recordings. */

import assert from "node:assert/strict";
import { once } from "node:events";
import { copyFileSync, mkdirSync, readFileSync, statSync, truncateSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { after, before, describe, it } from "node:test";
import { clickFrame, colourAt, dragTime, frameAt, pick, Rig, tableOf, textOf } from "./rig.js";

let rig;

const open = (words, use, options) => rig.visit(rig.write("html", "export", ...words), use, options);
const nameAt = async (page, depth, share) => (await frameAt(page, depth, share))[0];

/* The table must be the text of `report`, row for row. */
async function assertTableIsReport(page, ...words) {
	const lines = rig.sysprof("report", "--by", "symbol", "--top", "0", ...words).split("\n").filter((line) => /^ +\d+ +[\d.]+% /.test(line));
	const { rows } = JSON.parse(rig.sysprof("report", "--format", "json", "--top", "0", ...words));
	const table = (await tableOf(page)).map(([self, selfShare, total, totalShare, name, library]) =>
		[self.replaceAll(",", ""), selfShare, total.replaceAll(",", ""), totalShare, name, library]);

	assert.ok(rows.length);
	assert.deepEqual(table, rows.map(({ name, library, line }, i) =>
		[...lines[i].trim().split(/ +/, 4), name, line ? `${library}:${line}` : library]));
}

describe("the page of a profile", () => {
	before(async () => rig = await Rig.start("shop", "fleet", "hostile", "empty", "extremes"));
	after(() => rig.stop());

	it("has the figures of report, and says what is missing", () => open(["shop.sysprof"], async (page) => {
		await assertTableIsReport(page, "shop.sysprof");
		assert.equal(await textOf(page, "#heading"), rig.sysprof("report", "--by", "symbol", "shop.sysprof").split("\n")[0]);
		assert.match(await textOf(page, "#facts"), /1,000 ticks.*94% whole stacks7 lost/);
		assert.match(await textOf(page, "#hints"), /node.*7 ticks .* were lost/);
		assert.deepEqual(await frameAt(page, 2, 0.82), ["[truncated]", "stacks that did not reach their root", "total 6.0%, 60 ticks, 600.0 ms"]);
		assert.deepEqual(await frameAt(page, 4, 0.1), ["write", "kernel, in [kernel]", "total 15.0%, 150 ticks, 1.50 s", "self 0.0%, 0 ticks"]);
		assert.deepEqual(await frameAt(page, 5, 0.2), []);
		assert.deepEqual(await page.locator("#legend li").allTextContents(), ["native", "inlined", "JIT", "kernel", "truncated"]);

		const [native, kernel, jit] = [await colourAt(page, 2, 0.3), await colourAt(page, 4, 0.1), await colourAt(page, 3, 0.7)];

		assert.deepEqual([native, jit, kernel].map((colour) => colour.indexOf(Math.max(...colour))), [0, 1, 2]);
	}));

	it("takes the readers' filters", async () => {
		const words = ["shop.sysprof", "--since", "1", "--until", "9.5", "--no-inline", "--ignore", "flush"];

		await open([...words, "--title", "Before the fix"], async (page) => {
			await assertTableIsReport(page, ...words);
			assert.equal(await textOf(page, "h1"), "Before the fix");
			await dragTime(page, 0.001, 0.999);
			assert.equal(await textOf(page, "#range"), "1 s to 9.5 s");
		});
	});

	it("zooms, and the table follows", () => open(["shop.sysprof"], async (page) => {
		await clickFrame(page, 3, 0.1);
		assert.equal(await nameAt(page, 3, 0.99), "serve");
		assert.deepEqual([await nameAt(page, 4, 0.59), await nameAt(page, 4, 0.61)], ["write", "hash"]);
		await assertTableIsReport(page, "shop.sysprof", "--focus", "^serve$");
		assert.match(await textOf(page, "#table [aria-current=true]"), /serve/);
		await page.click("#reset-zoom");
		await assertTableIsReport(page, "shop.sysprof");
		await page.dblclick("#table tbody tr:has-text('visit')");
		assert.equal(await nameAt(page, 5, 0.99), "visit");
		await assertTableIsReport(page, "shop.sysprof", "--focus", "visit");
	}));

	it("adds up tangled recursion as report does, under any zoom", async () => {
		let seed = 1;
		const below = (limit) => (seed = seed * 48271 % 2147483647) % limit;
		const frames = () => Array.from({ length: below(9) }, () => `;f${below(4)}`).join("");
		const counts = { left: 400, middle: 150, right: 60 };
		const assertNeighbours = async (page, name, ...words) => {
			await page.click(`#table tbody tr:has-text('${name}')`);
			for (const [i, option] of ["--callers", "--callees"].entries()) {
				const { rows } = JSON.parse(rig.sysprof("report", "--format", "json", "--cutoff", "0", option, name, ...words));
				const shown = await page.locator("#neighbours > div").nth(i).locator("button").allTextContents();
				const expected = rows.filter(({ depth }) => depth === 1).map((row) => `${(100 * row.total / rows[0].total).toFixed(1)}%${row.name}`);

				assert.deepEqual(shown.sort(), expected.sort());
			}
		};

		writeFileSync(join(rig.folder, "tangle.folded"), Object.entries(counts).flatMap(([name, count]) =>
			Array.from({ length: count }, () => `main;f0;${name}${frames()} ${1 + below(9)}\n`)).join(""));
		await open(["tangle.folded"], async (page) => {
			await assertTableIsReport(page, "tangle.folded");
			for (const name of Object.keys(counts)) {
				await page.dblclick(`#table tbody tr:has-text('${name}')`);
				await assertTableIsReport(page, "tangle.folded", "--focus", name);
				await assertNeighbours(page, "f0", "tangle.folded", "--focus", name);
				await page.click("#reset-zoom");
			}
		});
	});

	it("inverts", () => open(["shop.sysprof"], async (page) => {
		await page.click("#inverted");
		assert.deepEqual(await frameAt(page, 1, 0.6), ["hash", "native, in app", "15.0%, 150 ticks, 1.50 s"]);
		await clickFrame(page, 1, 0.6);
		assert.deepEqual([await nameAt(page, 2, 0.65), await nameAt(page, 2, 0.68)], ["serve", "walk"]);
		assert.equal(await nameAt(page, 4, 0.1), "app");
		await assertTableIsReport(page, "shop.sysprof", "--focus", "^hash$");
	}));

	it("searches, and counts a tick once", () => open(["shop.sysprof"], async (page) => {
		const [hash, parse] = [await colourAt(page, 4, 0.2), await colourAt(page, 3, 0.3)];

		await page.fill("#search", "^(walk|hash)$");
		assert.equal(await textOf(page, "#matched"), "15.0% matched");
		assert.deepEqual((await tableOf(page)).map((row) => row[4]), ["hash", "walk"]);
		assert.notDeepEqual(await colourAt(page, 4, 0.2), hash);
		assert.notDeepEqual(await colourAt(page, 3, 0.3), parse);
		assert.notDeepEqual(await colourAt(page, 3, 0.3), await colourAt(page, 4, 0.2));
		await pick(page, "#process", "app");
		assert.equal(await textOf(page, "#matched"), "25.0% matched");
		await pick(page, "#process", "All");
		await page.fill("#search", "operator(");
		assert.match(await textOf(page, "#matched"), /^6.0% matched .*plain text/);
		await page.fill("#search", "LOOP");
		assert.equal(await textOf(page, "#matched"), "0.0% matched");
		await page.click("#ignore-case");
		assert.equal(await textOf(page, "#matched"), "19.0% matched");
	}));

	it("sorts the table", () => open(["shop.sysprof"], async (page) => {
		const first = async () => (await tableOf(page))[0][4];

		await page.click("th:has-text('Total %')");
		assert.equal(await first(), "main");
		await page.click("th:has-text('Function')");
		assert.equal(await first(), "app+0x1000");
		await page.click("th:has-text('Function')");
		assert.equal(await first(), "write");
	}));

	it("chooses a time range, as --since and --until do", () => open(["shop.sysprof"], async (page) => {
		assert.match(await textOf(page, "#range"), /^peak 1.00 CPUs/);
		await dragTime(page, 0.648, 0.152);
		assert.equal(await textOf(page, "#range"), "1.5 s to 6.5 s");
		await assertTableIsReport(page, "shop.sysprof", "--since", "1.5", "--until", "6.5");
		await pick(page, "#process", "cc1");
		assert.equal(await page.locator("#empty:visible").textContent(), "There are no ticks in this selection.");
		await page.click("#whole-time");
		await assertTableIsReport(page, "shop.sysprof", "--comm", "cc1");
	}));

	it("picks processes and threads", () => open(["shop.sysprof"], async (page) => {
		assert.deepEqual((await page.locator("#process option").allTextContents()).map((text) => text.trim().replace(/\s+/g, " ")),
			["All processes", "app (100) · 60.0%", "node (200) · 25.0%", "cc1 ×2 · 15.0%", "cc1 (300) · 9.0%", "cc1 (301) · 6.0%"]);
		await pick(page, "#process", "cc1 (301)");
		await assertTableIsReport(page, "shop.sysprof", "--pid", "301");
		await pick(page, "#process", "app");
		await pick(page, "#thread", "flusher");
		await assertTableIsReport(page, "shop.sysprof", "--comm", "flusher");
		await pick(page, "#process", "node");
		await assertTableIsReport(page, "shop.sysprof", "--pid", "200");
	}));

	it("works from the keyboard alone", () => open(["shop.sysprof"], async (page) => {
		const press = async (keys) => {
			for (const key of keys.split(" "))
				await page.keyboard.press(key);
		};

		await press("g ArrowDown ArrowDown ArrowDown ArrowRight");
		assert.match(await textOf(page, "#status"), /^parse .* total 20.0%/);
		await press("Enter");
		await assertTableIsReport(page, "shop.sysprof", "--focus", "parse");
		await press("Backspace");
		assert.equal(await textOf(page, "#zoomed"), "zoomed to main");
		await press("Escape / i t Enter");
		assert.equal(await textOf(page, "#matched"), "30.0% matched");
		assert.equal(await textOf(page, "#zoomed"), "zoomed to write");
		await press("Escape Escape i");
		assert.equal(await nameAt(page, 1, 0.1), "checksum");
		await press("f ArrowDown Enter");
		assert.equal(await textOf(page, "#zoomed"), "zoomed to fold");
		await press("Escape g Shift+Tab ArrowRight ArrowRight Shift+ArrowRight");
		assert.equal(await textOf(page, "#range"), "0.2 s to 1.4 s");
		await press("Escape ?");
		assert.ok(await page.isVisible("#help"));
		await press("Escape");
		await assertTableIsReport(page, "shop.sysprof");
	}));

	it("annotates the hottest functions, and lists callers", () => open(["shop.sysprof"], async (page) => {
		const rows = await page.locator("#listing .instructions tr").evaluateAll((all) => all.map((row) => [...row.cells].map((cell) => cell.textContent)));

		assert.equal(await textOf(page, "#function-name"), "checksum");
		assert.equal(rows[0][3], "15 instructions without ticks");
		assert.deepEqual(rows.slice(-2).map((row) => row.join(" ").replace(/ +/g, " ")),
			["75.0% 150 14 imul %edi,%eax sum.c:2", "25.0% 50 17 ret sum.c:3"]);
		await page.click("#table tbody tr:has-text('write')");
		assert.deepEqual(await page.locator("#neighbours button").allTextContents(), ["60.0%serve", "40.0%flush", "60.0%copy"]);
		assert.match(await textOf(page, "#listing"), /^Kernel code .* stays out/);
	}));

	it("holds source text only when asked", async () => {
		mkdirSync(join(rig.folder, "source"));
		writeFileSync(join(rig.folder, "source/sum.c"), "int checksum(int a, int b) {\n\ta *= b; /* </td> */\n\treturn a;\n}\n");
		await open(["shop.sysprof", "--source-dir", "source"], async (page) =>
			assert.match(await textOf(page, "#listing .lines"), /^75.0%150a \*= b; \/\* <\/td> \*\/sum.c:2/));
	});

	it("weighs hosts' rates, and keeps events apart", () => open(["fleet.sysprof"], async (page) => {
		await assertTableIsReport(page, "fleet.sysprof", "--event", "cpu-clock");
		assert.deepEqual([await nameAt(page, 3, 0.69), await nameAt(page, 3, 0.71)], ["seldom", "often"]);
		await page.hover("#strip");
		assert.match(await textOf(page, "#tooltip"), /^not recorded/);
		await pick(page, "#host", "alpha");
		await assertTableIsReport(page, "fleet.sysprof", "--event", "cpu-clock", "--until", "15");
		await page.selectOption("#event", "page-faults");
		await assertTableIsReport(page, "fleet.sysprof", "--event", "page-faults");
		assert.equal((await frameAt(page, 3, 0.1))[2], "total 75.0%, 30 samples, 3,000 events");
	}));

	it("reads folded stacks, which have no times or processes", async () => {
		writeFileSync(join(rig.folder, "other.folded"), "main;a b;read_[k] 30\r\nmain;run_[j] 10\r\n");
		await open(["other.folded"], async (page) => {
			await assertTableIsReport(page, "other.folded");
			assert.deepEqual([await nameAt(page, 1, 0.5), await nameAt(page, 2, 0.74), await nameAt(page, 2, 0.76)], ["main", "a b", "run"]);
			assert.equal(await page.locator("#time:visible, select:visible").count(), 0);
			assert.equal(await textOf(page, "#facts"), "40 samples");
		});
	});

	it("reads perf's text, which has times but does not say whether stacks are whole", async () => {
		const sample = (second) => `app     7    ${second}.000000:    1000000 cpu-clock: \n\t            12c6 main (/bin/app)\n\n`;

		writeFileSync(join(rig.folder, "other.perf"), [15, 16, 17].map(sample).join(""));
		await open(["other.perf"], async (page) => {
			await assertTableIsReport(page, "other.perf");
			assert.equal(await page.locator("#time:visible").count(), 1);
			assert.match(await textOf(page, "#facts"), /^3 ticks/);
			assert.doesNotMatch(await textOf(page, "#facts"), /whole/);
		});
	});

	it("draws very deep and very wide graphs", () => open(["extremes.sysprof"], async (page) => {
		assert.equal(await nameAt(page, 3, 0.8), "2,000 frames too narrow to draw");
		await page.dblclick("#table tbody tr:has-text('bottom')");
		assert.deepEqual((await tableOf(page)).map((row) => row[2]), ["3,000", "3,000", "3,000"]);
		assert.ok(await page.locator("#flame").evaluate((pane) => pane.scrollTop > 50000));
		await page.keyboard.press("Escape");
		await page.locator("#functions .scroll").evaluate((pane) => pane.scrollTop = 1);
		await page.locator("#table tbody tr").nth(59).waitFor();
		await page.click("#more");
		assert.deepEqual((await tableOf(page)).map((row) => row[4]),
			JSON.parse(rig.sysprof("report", "--format", "json", "--top", "240", "extremes.sysprof")).rows.map(({ name }) => name));
	}));

	it("explains an empty or cut recording", async () => {
		const cut = join(rig.folder, "cut.sysprof");

		await open(["empty.sysprof"], async (page) => {
			assert.equal(await page.locator("#empty:visible").textContent(), "There are no ticks.");
			assert.match(await textOf(page, "#hints"), /No ticks were recorded/);
			await page.fill("#search", "x");
			await page.click("#inverted");
			await dragTime(page, 0.1, 0.5);
		});
		copyFileSync(join(rig.folder, "shop.sysprof"), cut);
		truncateSync(cut, statSync(cut).size - 1);
		await open([cut], async (page) => assert.match(await textOf(page, "#hints"), /cut off/));
	});

	it("keeps hostile names as text", () => open(["hostile.sysprof", "--title", "</title><script>alert(1)</script>"], async (page) => {
		const table = await tableOf(page);
		const { rows } = JSON.parse(rig.sysprof("report", "--format", "json", "hostile.sysprof"));

		assert.deepEqual(table.map((row) => Number(row[0])), rows.map((row) => row.self));
		assert.deepEqual(table.slice(1, -1).map((row) => row[4]), ["%s%n ${x} $&", "__proto__", "no characters \ufffe\uffff",
			"flip \\u202etxt.exe", "cut \ufffd\ufffd", "line\\x0abreak \\x01\\x1b[31m", "</title></text>]]><!-- &amp & ' \"",
			"<img src=x onerror=\"document.title='ran'\">", "</script><script>document.title='ran'</script>"]);
		for (let row = 1; row <= table.length; row++) {
			await page.locator(`#table tbody tr:nth-child(${row})`).dispatchEvent("click");
			await frameAt(page, 2, (row - 0.5) / table.length);
		}
		await pick(page, "#process", "<img");
		assert.match(await textOf(page, "#facts"), /^11 ticks/);
		assert.equal(await page.title(), "</title><script>alert(1)</script>");
		assert.equal(await page.locator("script, img").count(), 2);
		assert.doesNotMatch(await textOf(page, "main") + await textOf(page, "#hints"), /[^\P{Cc}\n\t]|\p{Cf}/u);
	}));

	it("has a policy that stops requests and markup", async (test) => {
		let requests = 0;
		const server = createServer((_request, response) => response.end(String(++requests))).listen(0, "127.0.0.1");

		test.after(() => server.close());
		await once(server, "listening");
		await open(["shop.sysprof"], async (page) => {
			const refused = await page.evaluate((url) => Promise.allSettled([
				fetch(url, { mode: "no-cors" }),
				Object.assign(new Image(), { src: url }).decode(),
				(async () => document.body.innerHTML = "<b>")(),
			]).then((results) => results.map(({ status }) => status)), `http://127.0.0.1:${server.address().port}/`);

			assert.deepEqual(refused, ["rejected", "rejected", "rejected"]);
			assert.equal(requests, 0);
		}, { expected: /127.0.0.1|TrustedHTML/ });
	});

	it("follows the system's theme, and fits a telephone", () => open(["shop.sysprof"], async (page) => {
		const brightness = async () => (await colourAt(page, 2, 0.3)).reduce((sum, part) => sum + part);
		const dark = await brightness();

		await page.keyboard.press("t");
		assert.ok(await brightness() > dark + 100);
		assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 390);
	}, { colorScheme: "dark", width: 390 }));

	it("says so when its file is damaged", async () => {
		const file = rig.write("html", "export", "shop.sysprof");

		writeFileSync(file, readFileSync(file, "utf8").replace(/(octet-stream">.{40}).{40}/, "$1"));
		await rig.visit(file, async (page) => assert.match(await textOf(page, "#heading"), /damaged/), { expected: /TypeError|compressed/ });
	});
});
