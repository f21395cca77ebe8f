/* The lines that a language's frames were on, whether running or calling. data.js says what a line path is. */

import { percentText } from "./format.js";
import { TopDownFrame } from "./frames.js";

/** @import { Frame } from "./frames.js" */

/** @typedef {[number, number][]} LineWeights a line, or 0 if it is not known, and its weight. The heaviest is first */

const MOST_IN_TEXT = 3;

export class Lines {
	#paths;
	#depths;

	/** @param {number[]} paths */
	constructor(paths) {
		this.#paths = paths;
		this.#depths = new Int32Array(paths.length / 3);
		for (let path = 1; path < this.#depths.length; path++)
			this.#depths[path] = this.#depths[path - paths[3 * path]] + 1;
	}

	/**
	 * In recursion a stack counts for the line of the function's innermost frame.
	 * @param {number} label
	 * @param {Float64Array} weights by line path
	 */
	ofFunction(label, weights) {
		return this.#sum(weights, (path) => this.#paths[3 * path + 1] === label);
	}

	/**
	 * @param {Frame} frame
	 * @param {Float64Array} weights by line path, of the frame's stacks
	 */
	ofFrame(frame, weights) {
		const { path, label, source: { tree: { labels } } } = frame;
		const depth = path.filter((each) => labels[each].language).length;

		if (frame instanceof TopDownFrame)
			return this.#sum(weights, (each) => this.#depths[each] === depth);
		// An inverted frame that is not its function's innermost is at another depth in each stack.
		return path.indexOf(label) === path.length - 1 ? this.ofFunction(label, weights) : [];
	}

	/**
	 * @param {Float64Array} given
	 * @param {(path: number) => boolean} isWanted
	 * @returns {LineWeights}
	 */
	#sum(given, isWanted) {
		const weights = given.slice(), lines = new Map();

		for (let path = weights.length - 1; path > 0; path--) {
			const line = this.#paths[3 * path + 2];

			if (weights[path] && isWanted(path))
				lines.set(line, (lines.get(line) ?? 0) + weights[path]);
			else
				weights[path - this.#paths[3 * path]] += weights[path];
		}
		return lines.size === 1 && lines.has(0) ? [] : [...lines].sort((a, b) => b[1] - a[1] || a[0] - b[0]);
	}
}

/**
 * Such as "on line 43 (80.0%), 45 (20.0%)".
 * @param {LineWeights} lines
 */
export function linesText(lines) {
	const whole = lines.reduce((sum, [, weight]) => sum + weight, 0);
	const parts = lines.slice(0, MOST_IN_TEXT).map(([line, weight]) => `${line || "unknown"} (${percentText(weight, whole)})`);

	return `on line ${lines.length === 1 ? lines[0][0] : parts.join(", ")}${lines.length > MOST_IN_TEXT ? ", …" : ""}`;
}
