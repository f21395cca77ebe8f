/* Figures by function, over the stacks that end at some leaves. A tick counts once, even in recursion. */

import { countBelow } from "./tree.js";

/** @import { Stacks } from "./stacks.js" */
/** @import { FunctionRow, Tree } from "./tree.js" */

/** @typedef {"self" | "total"} Field */

/**
 * Adds the self cost of a leaf, and the total of each node above it whose first leaf it is.
 * @param {Tree} tree
 * @param {Stacks} stacks
 * @param {number} first the leaf's index
 * @param {Float64Array} sums four for each label: self ticks and weight, and total ticks and weight
 */
function addLeaf({ parent, end, label, outermost }, { leaves, ticks, weights }, first, sums) {
	const earlier = first && leaves[first - 1];
	let past = first + 1;
	let moreTicks = ticks[past] - ticks[first], moreWeight = weights[past] - weights[first];

	sums[4 * label[leaves[first]]] += moreTicks;
	sums[4 * label[leaves[first]] + 1] += moreWeight;
	for (let node = leaves[first]; node > earlier; node = parent[node]) {
		if (past < leaves.length && leaves[past] < end[node]) {
			past = countBelow(leaves, end[node], past);
			moreTicks = ticks[past] - ticks[first];
			moreWeight = weights[past] - weights[first];
		}
		if (outermost[node]) {
			sums[4 * label[node] + 2] += moreTicks;
			sums[4 * label[node] + 3] += moreWeight;
		}
	}
}

/** @type {WeakMap<Stacks, Float64Array[]>} */
const checkpointsOfStacks = new WeakMap();

/**
 * A checkpoint is a copy of the sums as they stand before every `step`th leaf.
 * @param {Tree} tree
 * @param {Stacks} stacks
 * @param {number} step
 */
function checkpointsOf(tree, stacks, step) {
	let checkpoints = checkpointsOfStacks.get(stacks);

	if (!checkpoints) {
		const sums = new Float64Array(4 * tree.labels.length);

		checkpointsOfStacks.set(stacks, checkpoints = []);
		for (let i = 0; i < stacks.leaves.length; i++) {
			if (i % step === 0)
				checkpoints.push(sums.slice());
			addLeaf(tree, stacks, i, sums);
		}
	}
	return checkpoints;
}

/**
 * Within one subtree, every leaf but the first adds the same as it does when the whole tree is summed. So a wide frame
 * gets most of its sums as the difference of two checkpoints, and a zoom adds at most `2 * step` leaves one by one.
 * @param {Tree} tree
 * @param {Stacks} stacks
 */
function addUp(tree, stacks) {
	const { partOf, leaves: { length } } = stacks;
	const step = Math.ceil(tree.labels.length / 4);
	const sums = new Float64Array(4 * tree.labels.length);
	let gap = length, gapEnd = length;

	if (partOf && length > 2 * step) {
		const checkpoints = checkpointsOf(tree, partOf.whole, step);
		const from = Math.floor(partOf.first / step) + 1, to = Math.floor((partOf.first + length - 1) / step);
		const before = checkpoints[from], after = checkpoints[to];

		for (let at = 0; at < sums.length; at++)
			sums[at] = after[at] - before[at];
		gap = from * step - partOf.first;
		gapEnd = to * step - partOf.first;
	}
	for (let i = 0; i < length; i = i + 1 === gap ? gapEnd : i + 1)
		addLeaf(tree, stacks, i, sums);
	return sums;
}

/** The figures stay in one array: objects for 20,000 functions would take longer to make than the sums. */
export class FunctionTotals {
	#sums;

	/**
	 * @param {Tree} tree
	 * @param {Stacks} stacks
	 */
	constructor(tree, stacks) {
		const sums = this.#sums = addUp(tree, stacks);

		/** @type {FunctionRow[]} those that are in the stacks */
		this.rows = tree.functions.filter(({ label }) => sums[4 * label + 2] > 0);
		/** The label of the function with the most self weight, or -1. */
		this.hottest = this.rows.reduce((best, { label }) => best < 0 || sums[4 * label + 1] > sums[4 * best + 1] ? label : best, -1);
	}

	/**
	 * @param {Field} field
	 * @param {number} label
	 */
	ticks(field, label) {
		return this.#sums[4 * label + (field === "self" ? 0 : 2)];
	}

	/**
	 * @param {Field} field
	 * @param {number} label
	 */
	weight(field, label) {
		return this.#sums[4 * label + (field === "self" ? 1 : 3)];
	}
}
