/* Names and places in little room. A name keeps its method's name, a place its line, and a thread its id. */

import { element } from "./dom.js";

/** @import { Label } from "./data.js" */

/**
 * Turns "std::map<int, int>::find" into "std::map<…>::find". The brackets of "operator<<" and "f.<locals>.g" stay.
 * @param {string} name
 */
export function withoutTemplates(name) {
	let text = "", from = 0, depth = 0;

	for (const { 0: token, index } of name.matchAll(/\boperator(?:<=>|<<?=?|>>?=?|->)|->|[<>]/g)) {
		if (token === "<" && depth) {
			depth++;
		} else if (token === "<" && /\w/.test(name[index - 1] ?? "")) {
			text += name.slice(from, index);
			from = index;
			depth = 1;
		} else if (token === ">" && depth && !--depth) {
			text += "<…>";
			from = index + 1;
		}
	}
	return text + name.slice(from);
}

/**
 * @param {string} text
 * @param {number} cut where its last part starts, if that is over 0
 */
function parted(text, cut) {
	if (cut <= 0)
		return element("bdi", "unparted", text);
	return element("bdi", "parted", element("span", "", text.slice(0, cut)), element("span", "", text.slice(cut)));
}

/**
 * In C and C++ a dot starts a compiler's suffix, such as ".cold". It parts scopes only in a language, and in Go.
 * @param {Label} label
 */
export function nameElement({ name, language }) {
	const text = withoutTemplates(name);
	const bare = text.replace(/\(anonymous namespace\)|\.\(/g, (part) => "x".repeat(part.length)).split("(", 1)[0];
	const marks = language || /\.\(|\/\w+\./.test(text) ? ["::", ".", "#"] : ["::"];

	return parted(text, Math.max(...marks.map((mark) => bare.lastIndexOf(mark))));
}

/** @param {string} name of a thread, which may end in its id */
export function threadElement(name) {
	return parted(name, name.search(/ \(\d+\)$/));
}

/** @param {string} place */
export function placeElement(place) {
	return parted(place, place.search(/:\d+(:\d+)?$/));
}
