/* The cells of a profile, and which of them the user has chosen. data.js says what a cell is. */

import { Sums } from "./tree.js";

/** @import { ProfileData } from "./data.js" */
/** @import { Leaves, Tree } from "./tree.js" */

/** @typedef {(node: number, thread: number, slice: number, ticks: number, weight: number, activity: number, lines: number) => void} Visit */

/**
 * @typedef {object} Choice
 * @property {Uint8Array} threads by thread: whether it is chosen
 * @property {Uint8Array} activities likewise
 * @property {{ first: number, end: number }} range of slices
 */

const CELL_LENGTH = 8;

export class Samples {
	event = 0;
	onlyLanguage = false;
	/** @type {Choice} */
	choice = { threads: new Uint8Array(), activities: new Uint8Array(), range: { first: 0, end: 0 } };

	/**
	 * @param {ProfileData} data
	 * @param {Tree} tree
	 */
	constructor(data, tree) {
		this.data = data;
		this.tree = tree;
	}

	get isEmpty() {
		return !this.data.cells[this.event].length;
	}

	/**
	 * Visits all the cells of the event.
	 * @param {Visit} visit
	 */
	each(visit) {
		const cells = this.data.cells[this.event], { onlyLanguage, tree: { renumbered } } = this;

		for (let at = 0; at < cells.length; at += CELL_LENGTH) {
			visit(renumbered[onlyLanguage && cells[at + 6] || cells[at]], cells[at + 1], cells[at + 2], cells[at + 3], cells[at + 4],
				cells[at + 5], cells[at + 7]);
		}
	}

	/** @param {Visit} visit */
	eachChosen(visit) {
		const { threads, activities, range: { first, end } } = this.choice;

		this.each((node, thread, slice, ticks, weight, activity, lines) => {
			if (threads[thread] && activities[activity] && first <= slice && slice < end)
				visit(node, thread, slice, ticks, weight, activity, lines);
		});
	}

	/** @param {(activity: number) => boolean} counts */
	sums(counts = () => true) {
		return new Sums(this.tree, (add) =>
			this.eachChosen((node, _thread, _slice, ticks, weight, activity) => counts(activity) && add(node, ticks, weight)));
	}

	/**
	 * The chosen weight of the stacks that end at `leaves`, by activity and by line path.
	 * @param {Leaves} leaves
	 */
	breakDown(leaves) {
		const isLeaf = new Uint8Array(this.tree.size);
		const activities = new Float64Array(this.data.activities.length), paths = new Float64Array(this.data.linePaths.length / 3);

		for (const leaf of leaves)
			isLeaf[leaf] = 1;
		this.eachChosen((node, _thread, _slice, _ticks, weight, activity, lines) => {
			if (isLeaf[node]) {
				activities[activity] += weight;
				paths[lines] += weight;
			}
		});
		return { activities, paths };
	}
}
