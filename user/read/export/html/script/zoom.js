/*
 * Which stacks the graph shows, and from which end. Each direction has its own zoom, which is a path of labels: from the
 * roots for the top-down graph, and from the functions that ran for the inverted one. Both always apply. One is drawn
 * as the zoom and the other narrows the whole graph, so inverting never changes which stacks are shown.
 */

import { InvertedFrame, narrowed, pathToNode, TopDownFrame } from "./frames.js";
import { PathNames } from "./path_names.js";
import { isFunction } from "./tree.js";

/** @import { Setting } from "./address.js" */
/** @import { Frame, Source } from "./frames.js" */

/** @typedef {(frame: TopDownFrame) => number} Interest says which frames to go to first. Width settles a tie */

export class Zoom {
	inverted = false;
	/** @type {number[]} */
	down = [];
	/** @type {number[]} */
	up = [];
	/** What the address asked for, until there are samples to look for it in. */
	#asked = { down: "", up: "" };

	/** @param {Source} source */
	constructor(source) {
		this.names = new PathNames(source.tree);
		/** All the chosen samples, whatever the zoom. */
		this.whole = source;
		/** @type {Frame} */
		this.root = new TopDownFrame(source);
		this.frame = this.root;
	}

	get isZoomed() {
		return this.down.length + this.up.length > 0;
	}

	/** Such as "zoomed to serve, in the stacks that end in hash". */
	get text() {
		const { down, up, whole: { tree: { labels } } } = this;
		const names = (/** @type {number[]} */ path) => path.map((label) => labels[label].name).join(" ← ");
		const [own, other] = this.inverted ? [up, down] : [down, up];
		const ends = up.length > 2 ? `${names(up.slice(0, 1))} ← … ← ${names(up.slice(-1))}` : names(up);
		const within = this.inverted ? `under ${names(down.slice(-1))}` : `that end in ${ends}`;

		return [own.length && `zoomed to ${names(own.slice(-1))}`, other.length && `in the stacks ${within}`].filter(Boolean).join(", ");
	}

	/** @returns {Setting[]} */
	settings() {
		return /** @type {const} */ ([["zoom", "down"], ["callers", "up"]]).map(([key, direction]) => ({
			key,
			read: () => this.names.nameOf(this[direction]),
			isMet: (text) => this.names.fits(text, this[direction]),
			apply: (text) => {
				this[direction] = [];
				this.#asked[direction] = text;
			},
		}));
	}

	/** Makes the frames anew, after a change to the samples, the direction or the paths. A path lasts as far as it has frames. */
	rebuild() {
		const [Own, Other] = this.inverted ? [InvertedFrame, TopDownFrame] : [TopDownFrame, InvertedFrame];
		const [own, other] = /** @type {("up" | "down")[]} */ (this.inverted ? ["up", "down"] : ["down", "up"]);

		this.#findAsked();

		const within = this[other].length ? new Other(this.whole).follow(this[other]) : null;

		this[other] = within?.path ?? [];
		this.root = new Own(within?.parent ? narrowed(within) : { ...this.whole });
		this.moveTo(this.root.follow(this[own]));
	}

	/** @param {Frame} frame of the current root */
	moveTo(frame) {
		this.frame = frame;
		this[this.inverted ? "up" : "down"] = frame.path;
	}

	/**
	 * Carries the zoom over to samples in which native frames are newly hidden or shown. A hidden frame gives way to the
	 * language's frame that called it.
	 * @param {Source} source
	 * @param {boolean} onlyLanguage
	 */
	translate(source, onlyLanguage) {
		const { tree } = source;
		const kept = (/** @type {number[]} */ path) => path.filter((label) => tree.labels[label].language || !isFunction(tree.labels[label]));
		const exists = (/** @type {Frame} */ root, /** @type {number[]} */ path) => root.follow(path).depth === path.length;
		const root = new TopDownFrame(source), wanted = kept(this.down);

		if (this.up.length && !exists(new InvertedFrame(source), this.up))
			this.up = onlyLanguage ? kept(this.up) : [];
		if (exists(root, this.down))
			return;
		if (onlyLanguage) {
			this.down = wanted.some((label) => tree.labels[label].language) ? wanted : this.down;
			return;
		}
		for (const { node } of rankedFrames(root, (each) => tree.label[each] === wanted.at(-1))) {
			this.down = pathToNode(tree, node);
			if (String(kept(this.down)) === String(wanted))
				return;
		}
	}

	#findAsked() {
		const { names, whole } = this, { down, up } = this.#asked;

		if (down) {
			const { marks } = names.parse(down);

			this.down = names.findTopDown(down) ??
				pathToNode(whole.tree, rankedFrames(new TopDownFrame(whole), (node) => marks[whole.tree.label[node]] > 0)[0]?.node ?? 0);
		}
		if (up)
			this.up = names.findInverted(up, new TopDownFrame(whole).stacks()[0].leaves) ?? [names.findLabel(up)];
		this.#asked = { down: "", up: "" };
	}
}

/**
 * The frames in or under `top` that are wanted and have a width, the most interesting first. They have no parents.
 * @param {TopDownFrame} top
 * @param {(node: number) => boolean} isWanted
 * @param {Interest} interestOf
 */
export function rankedFrames({ source, node: first }, isWanted, interestOf = () => 0) {
	const found = [];

	for (let node = first || 1; node < source.tree.end[first]; node++) {
		const frame = isWanted(node) && new TopDownFrame(source, null, node);

		if (frame && frame.width > 0)
			found.push({ frame, interest: interestOf(frame) });
	}
	return found.sort((a, b) => b.interest - a.interest || b.frame.width - a.frame.width).map(({ frame }) => frame);
}

/**
 * The paths to the matches that are nearest to the root of the graph, in the order in which to visit them. Each is made
 * only when it is asked for.
 * @param {Frame} root
 * @param {Uint8Array} marks by label
 * @param {Interest} [interestOf]
 * @returns {(() => number[])[]}
 */
export function pathsToMatches(root, marks, interestOf) {
	const { tree } = root.source;

	if (root instanceof TopDownFrame) {
		return rankedFrames(root, (node) => marks[tree.label[node]] > 0 && tree.outermost[node] > 0, interestOf)
			.map(({ node }) => () => pathToNode(tree, node));
	}

	const below = tree.under(marks), found = [];

	for (const frames = [root]; frames.length;) {
		const frame = /** @type {InvertedFrame} */ (frames.pop());

		if (marks[frame.label])
			found.push(frame);
		else if (frame.next.some((node) => below[node]))
			frame.children.forEach((child) => frames.push(child));
	}
	return found.sort((a, b) => b.width - a.width).map((frame) => () => frame.path);
}
