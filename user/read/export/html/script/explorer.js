/* What the pages of a profile and of a comparison share: the graph, its zoom and direction, search and keys. */

import { byId, element, onKeys } from "./dom.js";
import { FlameView } from "./flame_view.js";
import { counted } from "./format.js";
import { InvertedFrame, TopDownFrame } from "./frames.js";
import { Search } from "./search.js";
import { FunctionTotals } from "./totals.js";
import { isFunction } from "./tree.js";

/** @import { Frame, Source } from "./frames.js" */
/** @import { Stacks } from "./stacks.js" */
/** @import { Sums } from "./tree.js" */

/**
 * @typedef {object} Page
 * @property {(frame: Frame) => string} colourOf
 * @property {(frame: Frame) => string[]} describe gives the frame's name, and then lines of figures
 * @property {(share: (sums: Sums) => number) => string} describeMatches `share` gives a side's matched weight
 * @property {() => void} zoomed is called when the graph shows other stacks
 * @property {() => void} searched
 * @property {() => void} [chose]
 * @property {{ choose: (label: number) => void, focus: () => void }} table
 */

/**
 * @param {string} heading
 * @param {string[]} hints
 */
export function showHeading(heading, hints) {
	const [first, ...rest] = hints;
	const summary = element("summary", "", element("b", "", counted(hints.length, "hint")), first);

	byId("heading").textContent = heading;
	byId("hints").hidden = !hints.length;
	byId("hints").replaceChildren(
		rest.length ? element("details", "", summary, ...rest.map((hint) => element("p", "", hint))) : first ?? "");
}

/** @param {{ name: string, value: string, bad?: boolean }[]} facts */
export function showFacts(facts) {
	byId("facts").replaceChildren(
		...facts.map(({ name, value, bad }) => element("span", bad ? "bad" : "", element("b", "", value), ` ${name}`)));
}

export class Explorer {
	#inverted = false;
	/** @type {Map<Frame, { stacks: Stacks[], totals: FunctionTotals[] }>} for frames that were zoomed to */
	#figures = new Map();
	/** The label of the chosen function, or -1. */
	chosen = -1;

	/**
	 * `page` may be unfinished, since none of its methods is called before `setSource()`.
	 * @param {Source} source
	 * @param {Page} page
	 */
	constructor(source, page) {
		this.page = page;
		/** @type {Frame} */
		this.root = new TopDownFrame(source);
		this.frame = this.root;
		this.view = new FlameView(page, (frame) => this.#zoom(frame, frame.label));
		this.search = new Search(source.tree, () => {
			this.view.matches = this.search.matches?.labels ?? null;
			this.view.paint();
			this.#sayMatches();
			page.searched();
		});
		byId("top-down").addEventListener("click", () => this.#invert(false));
		byId("inverted").addEventListener("click", () => this.#invert(true));
		byId("reset-zoom").addEventListener("click", () => this.#zoom(this.root));
		byId("show-panes").addEventListener("click", () => {
			byId("show-panes").ariaPressed = String(byId("panes").hidden);
			byId("panes").hidden = !byId("panes").hidden;
		});
		this.#listenToKeys();
	}

	/** For each side, the zoomed frame's stacks and the functions in them. They are kept for zooming out again. */
	get figures() {
		const { outermostAlike: frame, source: { tree } } = this.frame;
		let figures = this.#figures.get(frame);

		if (!figures) {
			const stacks = frame.stacks();

			figures = { stacks, totals: stacks.map((side) => new FunctionTotals(tree, side)) };
			this.#figures.set(frame, figures);
		}
		return figures;
	}

	/**
	 * Shows other samples, and stays zoomed as far along `path` as they have frames.
	 * @param {Source} source
	 * @param {number[]} path
	 */
	setSource(source, path = this.frame.path) {
		this.root = this.#inverted ? new InvertedFrame({ ...source }) : new TopDownFrame({ ...source });
		byId("flame").hidden = !this.root.width;
		byId("empty").hidden = this.root.width > 0;
		this.#zoom(this.root.follow(path));
		this.#sayMatches();
	}

	/** @param {number} label */
	choose(label) {
		this.chosen = this.view.chosen = label;
		this.view.paint();
		this.page.table.choose(label);
		this.page.chose?.();
	}

	/** @param {number} label */
	spotlight(label) {
		if (this.view.spotlit !== label) {
			this.view.spotlit = label;
			this.view.paint();
		}
	}

	/**
	 * In the inverted graph this shows the function's self ticks and their callers. If it has no self ticks, the graph
	 * turns top-down, where this shows its widest frame.
	 * @param {number} label
	 */
	zoomToFunction(label) {
		const own = this.root.follow([label]);

		this.view.spotlit = -1;
		if (this.#inverted && own !== this.root) {
			this.#zoom(own, label);
			return;
		}
		if (this.#inverted)
			this.#invert(false);

		const [near, all] = /** @type {TopDownFrame[]} */ ([this.frame, this.root]);
		const path = near.pathToWidest(label) ?? all.pathToWidest(label);

		if (path)
			this.#zoom(this.root.follow(path), label);
	}

	/**
	 * @param {Frame} frame
	 * @param {number} chosen
	 */
	#zoom(frame, chosen = this.chosen) {
		const { labels } = frame.source.tree;

		this.frame = frame;
		for (const known of this.#figures.keys()) {
			if (known.source !== frame.source || known.depth > frame.depth)
				this.#figures.delete(known);
		}
		this.chosen = this.view.chosen = chosen >= 0 && isFunction(labels[chosen]) ? chosen : -1;
		byId("zoomed").textContent = frame.parent ? `zoomed to ${labels[frame.label].name}` : "";
		byId("reset-zoom").hidden = !frame.parent;
		this.view.show(frame);
		this.page.zoomed();
	}

	/** @param {boolean} inverted */
	#invert(inverted) {
		if (inverted === this.#inverted)
			return;
		this.#inverted = inverted;
		byId("top-down").ariaPressed = String(!inverted);
		byId("inverted").ariaPressed = String(inverted);
		this.setSource(this.root.source, []);
	}

	#sayMatches() {
		const { matches } = this.search;
		const leaves = matches && this.root.stacks()[0].leaves.filter((leaf) => matches.nodes[leaf]);
		const remark = matches?.isLiteral ? " (not a regex, so taken as plain text)" : "";

		byId("matched").textContent = leaves ? this.page.describeMatches((sums) => sums.at(leaves).weight) + remark : "";
	}

	#listenToKeys() {
		const help = /** @type {HTMLDialogElement} */ (byId("help"));
		/** @param {() => void} action */
		const unlessTyping = (action) => (/** @type {Event} */ { target }) =>
			!help.open && !(target instanceof HTMLInputElement || target instanceof HTMLSelectElement) && action();

		byId("show-help").addEventListener("click", () => help.showModal());
		onKeys(document, {
			"/": unlessTyping(() => this.search.focus()),
			"?": unlessTyping(() => help.showModal()),
			"f": unlessTyping(() => this.page.table.focus()),
			"g": unlessTyping(() => byId("flame").focus()),
			"i": unlessTyping(() => this.#invert(!this.#inverted)),
			"t": unlessTyping(() => byId("theme").click()),
			"w": unlessTyping(() => byId("show-panes").click()),
			"Escape": unlessTyping(() => this.frame.parent ? this.#zoom(this.root) : this.search.clear()),
		});
	}
}
