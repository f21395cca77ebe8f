/* The search box, and its buttons. */

import { buttonSetting } from "./address.js";
import { byId, onKeys, onToggle } from "./dom.js";
import { findMatches } from "./matching.js";

/** @import { Setting } from "./address.js" */
/** @import { Matches } from "./matching.js" */
/** @import { Tree } from "./tree.js" */

export class Search {
	#input = /** @type {HTMLInputElement} */ (byId("search"));
	#ignoreCase = byId("ignore-case");
	/** @type {Matches | null} */
	matches = null;

	/**
	 * @param {Tree} tree
	 * @param {() => void} changed
	 * @param {(step: number) => void} stepBy goes to the next match for 1, and to the one before for -1
	 */
	constructor(tree, changed, stepBy) {
		this.tree = tree;
		this.update = () => {
			this.#find(true);
			changed();
		};
		this.#input.addEventListener("input", this.update);
		onToggle(this.#ignoreCase, this.update);
		byId("previous-match").addEventListener("click", () => stepBy(-1));
		byId("next-match").addEventListener("click", () => stepBy(1));
		onKeys(this.#input, {
			Enter: (event) => stepBy(event.shiftKey ? -1 : 1),
			Escape: () => {
				this.clear();
				this.#input.blur();
			},
		});
	}

	/** @returns {Setting[]} */
	settings() {
		return [buttonSetting("ignore-case", this.#ignoreCase), {
			key: "search",
			isTyped: true,
			read: () => this.#input.value,
			apply: (text, isOwn) => {
				this.#input.value = text.replace(/[\p{Cc}\p{Cf}]/gu, "");
				this.#find(isOwn);
				if (this.matches || !this.#input.value)
					return undefined;
				this.#input.value = "";
				return "That regex could take very long, so it runs only if you type it.";
			},
		}];
	}

	clear() {
		this.#input.value = "";
		this.update();
	}

	focus() {
		this.#input.focus();
		this.#input.select();
	}

	/** @param {boolean} isTrusted */
	#find(isTrusted) {
		const text = this.#input.value;

		this.matches = text ? findMatches(this.tree, text, { ignoresCase: this.#ignoreCase.ariaPressed === "true", isTrusted }) : null;
	}
}
