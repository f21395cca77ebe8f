/* Exports recordings, and opens the results in headless Chromium. make copies this into the build folder. */

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, mkdtempSync, rmSync } from "node:fs";
import { delimiter, join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

const HERE = fileURLToPath(new URL(".", import.meta.url));
const ROW_HEIGHT = 19;
const PATIENCE_MS = 120000;

function findBrowser() {
	const places = ["chromium", "chromium-browser", "google-chrome"].flatMap(
		(name) => process.env.PATH.split(delimiter).map((folder) => join(folder, name)));
	const found = process.env.CHROMIUM || places.find(existsSync);

	assert.ok(found, "Chromium is not on the PATH. Install it, or name it in CHROMIUM");
	return found;
}

export class Rig {
	#exports = 0;
	#url = "";
	#faults = [];

	/* The folder is not under /tmp, which a browser from a snap cannot see. */
	static async start(...scenes) {
		const rig = new Rig();

		rig.folder = mkdtempSync(join(HERE, "run-"));
		execFileSync(join(HERE, "scenes"), scenes, { cwd: rig.folder });
		rig.browser = await chromium.launch({
			executablePath: findBrowser(),
			args: ["--disable-gpu", "--disable-quic", "--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
		});
		await rig.#openTab();
		return rig;
	}

	async stop() {
		await this.browser.close();
		rmSync(this.folder, { recursive: true });
	}

	sysprof(...words) {
		return execFileSync(join(HERE, "../../sysprof"), words, { cwd: this.folder, encoding: "utf8", stdio: "pipe", maxBuffer: Infinity });
	}

	/* Runs a command with -o, and returns the file. */
	write(extension, ...words) {
		const file = join(this.folder, `${++this.#exports}.${extension}`);

		this.sysprof(...words, "-o", file);
		return file;
	}

	/*
	 * Lets `use` drive a file. Any request, dialog, error or console message meanwhile is a failure, unless it
	 * matches `expected`. All visits share one tab, since starting another takes longer than most tests.
	 */
	async visit(file, use, { colorScheme = "light", width = 1440, hash = "", expected } = {}) {
		const { page } = this;

		this.#url = pathToFileURL(file).href;
		this.#faults = [];
		await page.emulateMedia({ colorScheme });
		await page.setViewportSize({ width, height: 900 });
		await page.mouse.move(0, 0);
		await page.goto(this.#url + hash);
		if (file.endsWith(".html"))
			await loaded(page);
		await use(page);
		if (expected)
			await page.goto("about:blank");
		assert.deepEqual(this.#faults.filter((fault) => !expected?.test(fault)), []);
	}

	async #openTab() {
		const page = this.page = await this.browser.newPage();

		page.setDefaultTimeout(PATIENCE_MS);
		page.on("request", (request) => request.url().split("#")[0] === this.#url || this.#faults.push(`request for ${request.url()}`));
		page.on("console", (message) => this.#faults.push(message.text()));
		page.on("pageerror", (error) => this.#faults.push(String(error)));
		page.on("dialog", (dialog) => this.#faults.push(dialog.message()) && dialog.dismiss());
	}
}

/* Canvases follow a change of size only in the next frame, after its animation callbacks. So this waits for the one after. */
export function settled(page) {
	return page.evaluate(() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(() => done()))));
}

export async function loaded(page) {
	await page.waitForFunction(() => document.querySelector("#heading").textContent !== "Loading…");
	await settled(page);
}

/* Runs `script` in the page to move it to another address, and returns once the page has followed. */
export async function navigate(page, script, argument) {
	await page.evaluate(() => void (window.followed = new Promise((done) => addEventListener("popstate", () => done(), { once: true }))));
	await page.evaluate(script, argument);
	await page.evaluate(() => window.followed);
}

/* The visible texts under `selector` that hold a digit and do not fit their boxes, or the window. */
export async function cutFigures(page, selector) {
	await settled(page);
	return page.locator(selector).evaluateAll((all) => all.filter((box) => box.checkVisibility() && /\d/.test(box.textContent) &&
		(box.scrollWidth > box.clientWidth || box.getBoundingClientRect().right > innerWidth)).map((box) => box.textContent));
}

/* The point in a row of the flame graph, at a share of its width. */
export function flamePoint(depth, share, width) {
	return { x: share * width, y: (depth + 0.5) * ROW_HEIGHT };
}

async function pointAt(page, depth, share) {
	const box = await page.locator("#flame-canvas").boundingBox();
	const { x, y } = flamePoint(depth, share, box.width);

	return [box.x + x, box.y + y];
}

export async function clickFrame(page, depth, share) {
	await page.mouse.click(...await pointAt(page, depth, share));
}

/* The lines of the frame's tooltip, or none where there is no frame. */
export async function frameAt(page, depth, share) {
	await page.mouse.move(...await pointAt(page, depth, share));
	return page.locator("#tooltip:visible p").allTextContents();
}

/* Red, green and blue, near the top of the row and so clear of its text. A pixel on a frame's edge gives way to its neighbour. */
export function colourAt(page, depth, share) {
	return page.locator("#flame-canvas").evaluate((canvas, { x, y }) => {
		const copy = new OffscreenCanvas(3, 1).getContext("2d");

		copy.drawImage(canvas, -Math.round(x * canvas.width), -Math.round(y - 7));

		const { data } = copy.getImageData(0, 0, 3, 1);
		const opaque = [0, 4, 8].reduce((best, at) => data[at + 3] > data[best + 3] ? at : best);

		return [...data.slice(opaque, opaque + 3)];
	}, flamePoint(depth, share, 1));
}

/* Each row's cells, with the name apart from its tag. Rows out of view are made on scrolling. */
export async function tableOf(page) {
	await page.dispatchEvent("#functions .scroll", "scroll");
	return page.locator("#table tbody tr").evaluateAll((rows) =>
		rows.map((row) => [...row.cells].map((cell) => (cell.querySelector("bdi") ?? cell).textContent)));
}

export function textOf(page, selector) {
	return page.locator(selector).textContent();
}

export async function pick(page, menu, text) {
	await page.selectOption(menu, await page.locator(`${menu} option`, { hasText: text }).first().getAttribute("value"));
}

export async function dragTime(page, from, to) {
	const { x, y, width } = await page.locator("#strip").boundingBox();

	await page.mouse.move(x + from * width, y + 20);
	await page.mouse.down();
	await page.mouse.move(x + to * width, y + 30, { steps: 2 });
	await page.mouse.up();
}
