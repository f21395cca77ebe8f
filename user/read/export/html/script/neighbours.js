/*
 * A function's callers and callees. Both pass over its direct recursion, and over an interpreter's plumbing, which
 * stands between any two functions of a script and says nothing about either.
 */

/** @import { Stacks } from "./stacks.js" */
/** @import { Tree } from "./tree.js" */

/** @typedef {{ node: number, caller: number }} Call */

/**
 * Adds `weight`, which may be negative. The root is never listed, and neither is a label whose sum is zero.
 * @param {Map<number, number>} weights
 * @param {number} label
 * @param {number} weight
 */
function credit(weights, label, weight) {
	const sum = (weights.get(label) ?? 0) + weight;

	if (label && sum > 0)
		weights.set(label, sum);
	else
		weights.delete(label);
}

/**
 * Native code that no script called keeps its direct caller, as in a runtime's garbage collector.
 * @param {Tree} tree
 * @param {number} node
 * @param {Call | undefined} outer the nearest frame of the same function above it
 */
function callerOf({ parent, label, labels }, node, outer) {
	let from = parent[node];

	while (from !== outer?.node && labels[label[from]].isPlumbing)
		from = parent[from];

	const far = from === outer?.node ? outer.caller : label[from];

	return labels[label[node]].language || labels[far].language || from === parent[node] ? far : label[parent[node]];
}

/**
 * The weight that goes to each caller of a function's innermost frame, and to each callee of its outermost, as
 * in `report --callers` and `--callees`.
 * @param {Tree} tree
 * @param {Stacks} stacks
 * @param {number} label
 */
export function neighboursOf(tree, stacks, label) {
	/** @type {Map<number, number>[]} */
	const [callers, callees] = [new Map(), new Map()];
	const { language } = tree.labels[label];
	const isPassed = (/** @type {number} */ node) => tree.label[node] === label || language && tree.labels[tree.label[node]].isPlumbing;
	/** @type {Call[]} the function's frames above the current node */
	const above = [];

	for (let node = 0; (node = tree.label.indexOf(label, node + 1)) > 0;) {
		const weight = stacks.weightUnder(tree, node);

		if (!weight)
			continue;
		while (above.length && tree.end[above[above.length - 1].node] <= node)
			above.pop();

		const outer = above.at(-1), caller = callerOf(tree, node, outer);

		credit(callers, caller, weight);
		if (outer)
			credit(callers, outer.caller, -weight);
		for (let inner = node + 1; !outer && inner < tree.end[node]; inner = isPassed(inner) ? inner + 1 : tree.end[inner]) {
			if (!isPassed(inner))
				credit(callees, tree.label[inner], stacks.weightUnder(tree, inner));
		}
		above.push({ node, caller });
	}
	return { callers, callees };
}
