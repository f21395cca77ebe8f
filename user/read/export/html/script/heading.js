/* The top of the page: its heading, its main figures, and its hints. */

import { byId, element } from "./dom.js";
import { counted } from "./format.js";

/**
 * @param {string} heading
 * @param {string[]} hints
 */
export function showHeading(heading, hints) {
	const [first, ...rest] = hints;
	const summary = element("summary", "", element("b", "", counted(hints.length, "hint")), first);

	byId("heading").textContent = heading;
	byId("hints").hidden = !hints.length;
	byId("hints").replaceChildren(
		rest.length ? element("details", "", summary, ...rest.map((hint) => element("p", "", hint))) : first ?? "");
}

/** @param {{ name: string, value: string, bad?: boolean }[]} facts */
export function showFacts(facts) {
	byId("facts").replaceChildren(
		...facts.map(({ name, value, bad }) => element("span", bad ? "bad" : "", element("b", "", value), ` ${name}`)));
}
