/* The sortable table of functions. */

import { byId, element, onKeys } from "./dom.js";
import { countText } from "./format.js";
import { nameElement, placeElement } from "./names.js";
import { labelColour, swatch } from "./palette.js";

/** @import { Setting } from "./address.js" */
/** @import { Label } from "./data.js" */

const PAGE_OF_ROWS = 60;
const LEAST_ROW_HEIGHT = 22;

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {string} style its cells' class
 * @property {(row: Row) => number | string} key what it sorts by: numbers downwards at first, and names upwards
 * @property {(row: Row, cell: HTMLElement) => void} fill
 */

/**
 * What the table calls when the user points at a row. Its functions take the row's label.
 * @typedef {object} TableOwner
 * @property {(label: number) => void} choose
 * @property {(label: number) => void} spotlight with -1 when the mouse leaves
 * @property {(label: number) => void} zoomToFunction
 * @property {{ save: () => void }} address
 */

/**
 * @param {Label[]} labels
 * @param {(label: number) => string} tagOf a word to put after the name, or ""
 * @param {((label: Label) => string) | null} colourOf null where colours mean something else
 * @returns {Column<{ label: number }>[]}
 */
export function nameColumns(labels, tagOf, colourOf = (label) => labelColour(label)) {
	return [{
		title: "Function",
		style: "name",
		key: (row) => labels[row.label].name,
		fill(row, cell) {
			const label = labels[row.label];
			const tag = label.kind === "inlined" ? "inlined" : tagOf(row.label);

			cell.title = `${label.name}\n${label.path ?? label.library}`;
			cell.append(element("div", "", colourOf ? swatch(colourOf(label)) : "", nameElement(label), tag && element("span", "tag", tag)));
		},
	}, {
		title: "Library",
		style: "library",
		key: (row) => labels[row.label].library,
		fill: (row, cell) => cell.append(placeElement(cell.title = labels[row.label].library)),
	}];
}

/**
 * The first `count` items of a sorted copy, in a fraction of the time that sorting them all takes.
 * @template Item
 * @param {Item[]} items
 * @param {number} count
 * @param {(a: Item, b: Item) => number} compare
 */
function leading(items, count, compare) {
	/** @type {Item[]} */
	let best = [];
	let last;

	for (const item of items) {
		if ((!last || compare(item, last) < 0) && best.push(item) === 2 * count) {
			best = best.sort(compare).slice(0, count);
			last = best[count - 1];
		}
	}
	return best.sort(compare).slice(0, count);
}

/** @template {{ label: number }} Row */
export class FunctionTable {
	#table = /** @type {HTMLTableElement} */ (byId("table"));
	#body = this.#table.tBodies[0];
	/** @type {Column<Row>[]} */
	#columns = [];
	/** @type {Row[]} */
	#rows = [];
	/** @type {Row[]} the rows below the pane's edge, whose elements are made at the first scroll */
	#unseen = [];
	#scrolled = false;
	#rowsInView = PAGE_OF_ROWS;
	/** @type {(a: Row, b: Row) => number} */
	#compare = () => 0;
	#limit = PAGE_OF_ROWS;
	#reversed = false;
	#chosen = -1;
	#sortedBy;
	#pane;

	/**
	 * @param {Label[]} labels
	 * @param {TableOwner} owner
	 * @param {string} sortedBy a column's title
	 */
	constructor(labels, owner, sortedBy) {
		/** @param {(label: number) => void} action */
		const withLabel = (action) => (/** @type {Event} */ event) => {
			const row = /** @type {Element} */ (event.target).closest("tr");

			if (row)
				action(Number(row.dataset.label));
		};
		/** @param {number} step */
		const move = (step) => (/** @type {Event} */ event) => {
			this.#addUnseen();

			const next = this.#body.rows[/** @type {HTMLTableRowElement} */ (event.target).sectionRowIndex + step];

			next?.focus();
			next?.click();
		};
		const pane = /** @type {HTMLElement} */ (this.#table.parentElement);

		this.labels = labels;
		this.owner = owner;
		this.#pane = pane;
		this.#sortedBy = sortedBy;
		this.#body.addEventListener("click", withLabel((label) => owner.choose(label)));
		this.#body.addEventListener("dblclick", withLabel((label) => owner.zoomToFunction(label)));
		this.#body.addEventListener("mousemove", withLabel((label) => owner.spotlight(label)));
		this.#body.addEventListener("mouseleave", () => owner.spotlight(-1));
		onKeys(this.#body, { ArrowUp: move(-1), ArrowDown: move(1), Enter: withLabel((label) => owner.zoomToFunction(label)) });
		byId("more").addEventListener("click", () => {
			this.#limit *= 4;
			this.#fill();
			this.#addUnseen();
		});
		pane.addEventListener("scroll", () => {
			this.#scrolled = pane.scrollTop > 0;
			this.#addUnseen();
		});
		new ResizeObserver(() => {
			this.#rowsInView = Math.ceil(pane.clientHeight / LEAST_ROW_HEIGHT) + 1;
			this.#addUnseen();
		}).observe(pane);
	}

	/** @param {Column<Row>[]} columns */
	setColumns(columns) {
		this.#columns = columns;
		this.#table.tHead?.replaceChildren(element("tr", "", ...columns.map(({ title, style }) => {
			const button = element("button", "", title);

			button.addEventListener("click", () => {
				this.#reversed = this.#sortedBy === title && !this.#reversed;
				this.#sortedBy = title;
				this.show(this.#rows, this.#chosen);
				this.owner.address.save();
			});
			return element("th", style, button);
		})));
	}

	/**
	 * The order of the rows: a column's title, after a "-" if it is reversed.
	 * @returns {Setting}
	 */
	setting() {
		const usual = this.#sortedBy;

		return {
			key: "sort",
			usual,
			read: () => (this.#reversed ? "-" : "") + this.#sortedBy,
			apply: (text) => {
				const column = this.#columns.find(({ title }) => title === text.replace(/^-/, ""));

				this.#sortedBy = column?.title ?? usual;
				this.#reversed = column !== undefined && text.startsWith("-");
			},
		};
	}

	/**
	 * Shows new contents, from their top.
	 * @param {Row[]} rows
	 * @param {number} chosen a label, or -1
	 */
	show(rows, chosen) {
		const index = Math.max(this.#columns.findIndex((column) => column.title === this.#sortedBy), 0);
		const keyOf = this.#columns[index].key;
		const descending = (!rows.length || typeof keyOf(rows[0]) !== "string") !== this.#reversed;

		this.#compare = (a, b) => {
			const one = keyOf(a), other = keyOf(b);

			if (one !== other)
				return one < other === descending ? 1 : -1;
			return this.labels[a.label].name < this.labels[b.label].name ? -1 : Number(this.labels[a.label].name > this.labels[b.label].name);
		};
		this.#table.querySelectorAll("th").forEach((heading, i) => {
			heading.ariaSort = i !== index ? null : descending ? "descending" : "ascending";
		});
		this.#rows = rows;
		this.#chosen = chosen;
		this.#limit = PAGE_OF_ROWS;
		// Setting it lays out the page at once, even if it does not change.
		if (this.#scrolled)
			this.#pane.scrollTop = 0;
		this.#scrolled = false;
		this.#fill();
	}

	/** Shows the same rows in new colours. */
	repaint() {
		this.#fill();
	}

	/** @param {number} label */
	choose(label) {
		this.#chosen = label;
		if (!this.#mark())
			this.#fill();
	}

	focus(preventScroll = false) {
		/** @type {HTMLElement | null} */ (this.#body.querySelector("[tabindex='0']"))?.focus({ preventScroll });
	}

	/** @param {Row} row */
	#lineOf(row) {
		const line = element("tr");

		line.dataset.label = String(row.label);
		for (const column of this.#columns)
			column.fill(row, line.appendChild(element("td", column.style)));
		return line;
	}

	/** A chosen function that sorts too low to be shown goes on top. */
	#fill() {
		const hadFocus = this.#body.contains(document.activeElement);
		const rest = this.#rows.length - this.#limit;
		const shown = leading(this.#rows, this.#limit, this.#compare);
		const position = shown.findIndex((row) => row.label === this.#chosen);
		const pinned = position < 0 && this.#chosen >= 0 && this.#rows.find((row) => row.label === this.#chosen);

		this.#unseen = this.#scrolled ? [] : shown.splice(Math.max(this.#rowsInView, position + 1));
		this.#body.replaceChildren();
		if (pinned)
			this.#body.appendChild(this.#lineOf(pinned)).classList.add("pinned");
		for (const row of shown)
			this.#body.append(this.#lineOf(row));
		byId("more").hidden = rest <= 0;
		byId("more").textContent = `Show more of the other ${countText(rest)}`;
		this.#mark();
		if (hadFocus)
			this.focus(true);
	}

	#addUnseen() {
		if (this.#unseen.length) {
			this.#body.append(...this.#unseen.splice(0).map((row) => this.#lineOf(row)));
			this.#mark();
		}
	}

	/** Marks the chosen function's row, and makes it or the first row the Tab stop. Returns whether it has a row. */
	#mark() {
		const lines = [...this.#body.rows];
		const chosen = lines.find((line) => Number(line.dataset.label) === this.#chosen);

		for (const line of lines) {
			line.ariaCurrent = String(line === chosen);
			line.tabIndex = line === (chosen ?? lines[0]) ? 0 : -1;
		}
		return chosen !== undefined;
	}
}
