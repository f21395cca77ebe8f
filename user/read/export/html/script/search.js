/* The search box. Like `report --focus`, it looks for a regular expression in functions' names. */

import { byId, onKeys } from "./dom.js";

/** @import { Tree } from "./tree.js" */

/**
 * @typedef {object} Matches
 * @property {Uint8Array} labels
 * @property {Uint8Array} nodes those with a match in their stack
 * @property {boolean} isLiteral the text is not a valid regular expression, such as "operator("
 */

/**
 * @param {Tree} tree
 * @param {string} text
 * @param {string} flags
 * @returns {Matches}
 */
function findMatches(tree, text, flags) {
	let pattern, isLiteral = false;

	try {
		pattern = new RegExp(text, flags);
	} catch {
		pattern = new RegExp(text.replace(/\W/g, "\\$&"), flags);
		isLiteral = true;
	}

	const labels = Uint8Array.from(tree.labels, ({ name, kind }) => Number(kind !== "process" && pattern.test(name)));

	return { labels, nodes: tree.under(labels), isLiteral };
}

export class Search {
	#input = /** @type {HTMLInputElement} */ (byId("search"));
	/** @type {Matches | null} */
	matches = null;

	/**
	 * @param {Tree} tree
	 * @param {() => void} changed
	 */
	constructor(tree, changed) {
		const toggle = byId("ignore-case");

		this.update = () => {
			this.matches = this.#input.value ? findMatches(tree, this.#input.value, toggle.ariaPressed === "true" ? "i" : "") : null;
			changed();
		};
		this.#input.addEventListener("input", this.update);
		toggle.addEventListener("click", () => {
			toggle.ariaPressed = String(toggle.ariaPressed !== "true");
			this.update();
		});
		onKeys(this.#input, {
			Enter: () => byId("flame").focus(),
			Escape: () => {
				this.clear();
				this.#input.blur();
			},
		});
	}

	clear() {
		this.#input.value = "";
		this.update();
	}

	focus() {
		this.#input.focus();
		this.#input.select();
	}
}
