/* A subset of a tree's stacks, such as those that pass through one frame, with the cost of each. */

import { countBelow } from "./tree.js";

/** @import { Leaves, Sums, Tree } from "./tree.js" */

/** The leaves under a node are neighbours, so running sums give their cost by one subtraction. */
export class Stacks {
	/**
	 * @param {Leaves} leaves
	 * @param {Float64Array} ticks one more than the leaves: the sum before each, and after the last
	 * @param {Float64Array} weights likewise
	 * @param {{ whole: Stacks, first: number } | null} partOf set if these are a run of the leaves of `whole`
	 */
	constructor(leaves, ticks, weights, partOf = null) {
		this.partOf = partOf;
		this.leaves = leaves;
		this.ticks = ticks;
		this.weights = weights;
	}

	/**
	 * @param {Sums} sums
	 * @param {Leaves} leaves
	 */
	static at(sums, leaves) {
		const ticks = new Float64Array(leaves.length + 1), weights = new Float64Array(leaves.length + 1);

		for (let i = 0; i < leaves.length; i++) {
			ticks[i + 1] = ticks[i] + (sums.ticks[leaves[i] + 1] - sums.ticks[leaves[i]]);
			weights[i + 1] = weights[i] + (sums.weights[leaves[i] + 1] - sums.weights[leaves[i]]);
		}
		return new Stacks(leaves, ticks, weights);
	}

	/**
	 * @param {Tree} tree
	 * @param {number} node
	 */
	under(tree, node) {
		const first = countBelow(this.leaves, node), end = countBelow(this.leaves, tree.end[node], first);

		return new Stacks(this.leaves.subarray(first, end), this.ticks.subarray(first, end + 1), this.weights.subarray(first, end + 1),
			{ whole: this, first });
	}

	/**
	 * @param {Tree} tree
	 * @param {number} node
	 */
	weightUnder(tree, node) {
		const first = countBelow(this.leaves, node);

		return this.weights[countBelow(this.leaves, tree.end[node], first)] - this.weights[first];
	}
}
