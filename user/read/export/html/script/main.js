/* The entry point, from which the build bundles the page's script. */

import { loadData } from "./data.js";
import { DiffPage } from "./diff_page.js";
import { byId } from "./dom.js";
import { followTheme } from "./palette.js";
import { ProfilePage } from "./profile_page.js";

async function start() {
	/** @type {{ repaint: () => void } | undefined} */
	let page = undefined;

	byId("title").textContent = document.title;
	followTheme(() => page?.repaint());

	const data = await loadData();

	byId("main").hidden = false;
	document.body.dataset.kind = data.kind;
	page = data.kind === "diff" ? new DiffPage(data) : new ProfilePage(data);
}

start().catch((error) => {
	byId("main").hidden = true;
	byId("heading").textContent = `This page is damaged, or the browser is too old for it (${error}). Export it again, or try --format svg.`;
	throw error;
});
