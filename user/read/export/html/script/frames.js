/* The boxes of a flame graph, from the roots or inverted. Children are made only when they are asked for. */

import { Stacks } from "./stacks.js";
import { Sums } from "./tree.js";

/** @import { Cost } from "./data.js" */
/** @import { Leaves, Tree } from "./tree.js" */

/**
 * A side is one profile's sums, so a comparison has two. A frame's width is the sum of its scaled weights.
 * A source that `isNarrowed` has only the stacks of one frame of another.
 * @typedef {{ tree: Tree, sides: Sums[], scales: number[], isNarrowed?: true }} Source
 */

export class Frame {
	/** @type {Frame[] | undefined} */
	#children;

	/**
	 * @param {Source} source
	 * @param {Frame | null} parent
	 * @param {number} label
	 * @param {Cost[]} costs one for each side
	 */
	constructor(source, parent, label, costs) {
		this.source = source;
		this.parent = parent;
		this.label = label;
		this.costs = costs;
		/** @type {number} */
		this.depth = parent ? parent.depth + 1 : 0;
		this.width = costs.reduce((sum, cost, side) => sum + cost.weight * source.scales[side], 0);
	}

	/** The children, widest first. */
	get children() {
		const { labels } = this.source.tree;

		return this.#children ??= this.findChildren().filter((child) => child.width > 0).sort(
			(a, b) => b.width - a.width || (labels[a.label].name < labels[b.label].name ? -1 : 1));
	}

	/** The outermost frame that has the very same stacks, and so the same figures. */
	get outermostAlike() {
		let frame = /** @type {Frame} */ (this);

		while (frame.parent?.costs.every(({ ticks }, side) => ticks === this.costs[side].ticks))
			frame = frame.parent;
		return frame;
	}

	/** The labels that lead here from the root. */
	get path() {
		const path = [];

		for (let frame = /** @type {Frame} */ (this); frame.parent; frame = frame.parent)
			path.push(frame.label);
		return path.reverse();
	}

	/**
	 * Returns the frame at the end of `path`, or the last one on the way that exists.
	 * @param {number[]} path
	 */
	follow(path) {
		let frame = /** @type {Frame} */ (this);

		for (const label of path) {
			const child = frame.children.find((each) => each.label === label);

			if (!child)
				break;
			frame = child;
		}
		return frame;
	}

	/**
	 * @abstract
	 * @returns {Frame[]}
	 */
	findChildren() {
		throw new TypeError("abstract");
	}

	/**
	 * The frame's stacks on each side. All sides have the same leaves.
	 * @abstract
	 * @returns {Stacks[]}
	 */
	stacks() {
		throw new TypeError("abstract");
	}

	/**
	 * The cost of the frame's stacks in another selection of samples.
	 * @param {Sums} sums
	 */
	costIn(sums) {
		return sums.at(this.stacks()[0].leaves);
	}
}

/** @type {WeakMap<Sums[], Stacks[]>} */
const stacksOfSides = new WeakMap();

/** @param {Source} source */
function allStacks({ tree, sides }) {
	let stacks = stacksOfSides.get(sides);

	if (!stacks) {
		const one = sides[0].ticks, other = sides[sides.length - 1].ticks;
		const found = [];

		for (let node = 0; node < tree.size; node++) {
			if (one[node + 1] > one[node] || other[node + 1] > other[node])
				found.push(node);
		}

		const leaves = new Int32Array(found);

		stacksOfSides.set(sides, stacks = sides.map((sums) => Stacks.at(sums, leaves)));
	}
	return stacks;
}

/**
 * A source with the stacks of `frame` and no others.
 * @param {Frame} frame
 * @returns {Source}
 */
export function narrowed(frame) {
	const sides = frame.stacks().map(({ leaves, ticks, weights }) => new Sums(frame.source.tree, (add) =>
		leaves.forEach((leaf, i) => add(leaf, ticks[i + 1] - ticks[i], weights[i + 1] - weights[i]))));

	return { ...frame.source, sides, isNarrowed: true };
}

/**
 * The labels that lead from the root to a node.
 * @param {Tree} tree
 * @param {number} node
 */
export function pathToNode(tree, node) {
	const path = [];

	for (let at = node; at; at = tree.parent[at])
		path.push(tree.label[at]);
	return path.reverse();
}

export class TopDownFrame extends Frame {
	/**
	 * @param {Source} source
	 * @param {Frame | null} parent
	 * @param {number} node
	 */
	constructor(source, parent = null, node = 0) {
		const { tree, sides } = source;

		super(source, parent, tree.label[node], sides.map((sums) => sums.between(node, tree.end[node])));
		this.node = node;
	}

	/** @returns {Frame[]} */
	findChildren() {
		const { end } = this.source.tree;
		const children = [];

		for (let child = this.node + 1; child < end[this.node]; child = end[child])
			children.push(new TopDownFrame(this.source, this, child));
		return children;
	}

	stacks() {
		return allStacks(this.source).map((side) => side.under(this.source.tree, this.node));
	}

	/** @param {Sums} sums */
	costIn(sums) {
		return this.source.isNarrowed ? super.costIn(sums) : sums.between(this.node, this.source.tree.end[this.node]);
	}

	/** For each side, the cost of the stacks that end here. */
	get selfCosts() {
		return this.source.sides.map((sums) => sums.between(this.node, this.node + 1));
	}
}

export class InvertedFrame extends Frame {
	/**
	 * @param {Source} source
	 * @param {Frame | null} parent
	 * @param {number} label
	 * @param {Leaves} ends the leaves of its stacks
	 * @param {Int32Array} next for each leaf, the node on its way to the root that this frame's child shows
	 */
	constructor(source, parent = null, label = 0, ends = allStacks(source)[0].leaves, next = ends) {
		super(source, parent, label, source.sides.map((sums) => sums.at(ends)));
		this.ends = ends;
		this.next = next;
	}

	/** @returns {Frame[]} */
	findChildren() {
		const { tree } = this.source;
		/** @type {Map<number, { ends: number[], next: number[] }>} */
		const groups = new Map();

		this.next.forEach((node, i) => {
			if (!node)
				return;

			let group = groups.get(tree.label[node]);

			if (!group)
				groups.set(tree.label[node], group = { ends: [], next: [] });
			group.ends.push(this.ends[i]);
			group.next.push(tree.parent[node]);
		});
		return [...groups].map(([label, { ends, next }]) =>
			new InvertedFrame(this.source, this, label, new Int32Array(ends), new Int32Array(next)));
	}

	stacks() {
		return this.source.sides.map((sums) => Stacks.at(sums, this.ends));
	}
}
