/*
 * The stack tree, and the sums of a selection of samples over it. A label is what a frame is called, and a node is a
 * path of labels from the root. A leaf is any node at which a stack ends, even if other stacks go on below it.
 */

/** @import { Cost, Label, TreeData } from "./data.js" */

/** @typedef {Int32Array} Leaves in ascending order */
/** @typedef {{ label: number }} FunctionRow */

export const TRUNCATED_LABEL = 1;

/** Nodes are numbered depth first, so the subtree of a node is the range from its number up to its `end`. */
export class Tree {
	/** @param {TreeData} data */
	constructor({ labels, nodes }) {
		const size = nodes.length / 2;
		const sizes = new Int32Array(size).fill(1);
		const nextFree = new Int32Array(size);

		this.labels = labels;
		/** @type {FunctionRow[]} */
		this.functions = labels.flatMap((each, label) => isFunction(each) ? { label } : []);
		this.size = size;
		this.parent = new Int32Array(size);
		this.label = new Int32Array(size);
		this.end = new Int32Array(size);
		/** Maps a node's number in the data to its number in this tree. */
		this.renumbered = new Int32Array(size);
		/** By node: whether no node above it has the same label. */
		this.outermost = new Uint8Array(size);

		for (let given = size - 1; given > 0; given--)
			sizes[given - nodes[2 * given]] += sizes[given];
		for (let given = 0; given < size; given++) {
			const parent = given - nodes[2 * given];
			const node = nextFree[parent];

			nextFree[parent] += sizes[given];
			nextFree[given] = node + 1;
			this.renumbered[given] = node;
			this.parent[node] = this.renumbered[parent];
			this.label[node] = nodes[2 * given + 1];
			this.end[node] = node + sizes[given];
		}
		this.#findOutermost();
	}

	#findOutermost() {
		const ends = new Int32Array(this.labels.length);

		for (let node = 0; node < this.size; node++) {
			if (ends[this.label[node]] <= node) {
				ends[this.label[node]] = this.end[node];
				this.outermost[node] = 1;
			}
		}
	}

	/**
	 * For each node, whether it or one above it has a marked label.
	 * @param {Uint8Array} marks
	 */
	under(marks) {
		const result = new Uint8Array(this.size);

		for (let node = 1; node < this.size; node++)
			result[node] = marks[this.label[node]] | result[this.parent[node]];
		return result;
	}
}

/**
 * Counts the leaves before `node`. The caller knows of `least`, and the search is quickest near that number.
 * @param {Leaves} leaves
 * @param {number} node
 */
export function countBelow(leaves, node, least = 0) {
	let low = least, high = least;

	for (let step = 1; high < leaves.length && leaves[high] < node; step *= 2) {
		low = high + 1;
		high = Math.min(high + step, leaves.length);
	}
	while (low < high) {
		const middle = (low + high) >> 1;

		if (leaves[middle] < node)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/** @param {Label} label */
export function isFunction(label) {
	return label.kind !== "process" && label.kind !== "truncated";
}

/**
 * Such as "Python, in orders.py:41" or "native, in libc.so.6".
 * @param {Label} label
 */
export function placeText({ language, builtInto, kind, library }) {
	return builtInto ? `built into ${builtInto}` : (language ?? kind) + (library && `, in ${library}`);
}

/**
 * The names of the languages that have frames.
 * @param {Label[]} labels
 */
export function languagesOf(labels) {
	return [...new Set(labels.flatMap(({ language }) => language ?? []))];
}

/** Running sums over the nodes, which make any node's total one subtraction. */
export class Sums {
	/**
	 * @param {Tree} tree
	 * @param {(add: (node: number, ticks: number, weight: number) => void) => void} fill
	 */
	constructor(tree, fill) {
		const ticks = this.ticks = new Float64Array(tree.size + 1);
		const weights = this.weights = new Float64Array(tree.size + 1);

		fill((node, moreTicks, moreWeight) => {
			ticks[node + 1] += moreTicks;
			weights[node + 1] += moreWeight;
		});
		for (let node = 0; node < tree.size; node++) {
			ticks[node + 1] += ticks[node];
			weights[node + 1] += weights[node];
		}
		this.all = this.between(0, tree.size);
	}

	/**
	 * @param {number} first
	 * @param {number} end
	 * @returns {Cost}
	 */
	between(first, end) {
		return { ticks: this.ticks[end] - this.ticks[first], weight: this.weights[end] - this.weights[first] };
	}

	/**
	 * Of the stacks that end at these nodes.
	 * @param {Leaves} leaves
	 * @returns {Cost}
	 */
	at(leaves) {
		let ticks = 0, weight = 0;

		for (const leaf of leaves) {
			ticks += this.ticks[leaf + 1] - this.ticks[leaf];
			weight += this.weights[leaf + 1] - this.weights[leaf];
		}
		return { ticks, weight };
	}
}
