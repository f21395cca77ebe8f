/*
 * What the pages of a profile and of a comparison share: the graph, its zoom and direction, the switch for the language's
 * frames, search, keys and the address.
 */

import { Address, buttonSetting } from "./address.js";
import { byId, onKeys, onToggle } from "./dom.js";
import { FlameView } from "./flame_view.js";
import { countText } from "./format.js";
import { pathToNode, TopDownFrame } from "./frames.js";
import { Search } from "./search.js";
import { FunctionTotals } from "./totals.js";
import { isFunction, languagesOf } from "./tree.js";
import { pathsToMatches, rankedFrames, Zoom } from "./zoom.js";

/** @import { Setting } from "./address.js" */
/** @import { InLanguage } from "./data.js" */
/** @import { Part } from "./flame_canvas.js" */
/** @import { Frame, Source } from "./frames.js" */
/** @import { Stacks } from "./stacks.js" */
/** @import { Sums } from "./tree.js" */
/** @import { Interest } from "./zoom.js" */

/**
 * @typedef {object} Page
 * @property {(frame: Frame) => string} colourOf
 * @property {(frame: Frame) => Part[]} [partsOf] for a bar along the frame's foot
 * @property {(frame: Frame) => string[]} describe gives the frame's name, and then lines of figures
 * @property {(share: (sums: Sums) => number) => string} describeMatches `share` gives a side's matched weight
 * @property {Interest} [interestOf] which of a function's frames to go to, if not the widest
 * @property {() => void} show draws all of the page from its settings, and calls `setSource()`
 * @property {() => void} zoomed is called when the graph shows other stacks
 * @property {() => void} searched
 * @property {() => void} [chose]
 * @property {{ choose: (label: number) => void, focus: () => void, setting: () => Setting }} table
 */

export class Explorer {
	#zoom;
	#languageSwitch = byId("only-language");
	#showedOnlyLanguage = false;
	/** @type {Map<Frame, { stacks: Stacks[], totals: FunctionTotals[] }>} for frames that were zoomed to */
	#figures = new Map();
	/** @type {{ paths: (() => number[])[], at: number } | null} the matches, once the user steps through them */
	#tour = null;
	/** Whether the address named no function, so that the zoomed frame's is chosen. */
	#choosesZoomed = false;
	address = new Address();
	/** The label of the chosen function, or -1. */
	chosen = -1;

	/**
	 * `page` may be unfinished, since none of its methods is called before `start()`.
	 * @param {Source} source
	 * @param {Page} page
	 */
	constructor(source, page) {
		this.page = page;
		this.tree = source.tree;
		this.#zoom = new Zoom(source);
		this.view = new FlameView(page, (frame) => frame.parent || this.frame.parent ? this.#zoomTo(frame, frame.label) : this.#reset());
		this.search = new Search(source.tree, () => {
			this.#showMatches();
			this.view.paint();
			page.searched();
			this.address.save();
		}, (step) => this.#stepBy(step));
		byId("top-down").addEventListener("click", () => this.#invert(false));
		byId("inverted").addEventListener("click", () => this.#invert(true));
		byId("reset-zoom").addEventListener("click", () => this.#reset());
		onToggle(byId("show-panes"), () => {
			this.#showPanes();
			this.address.save();
		});
		onToggle(this.#languageSwitch, () => page.show());
		this.#listenToKeys();
	}

	/**
	 * Draws the page for the first time, as its address says.
	 * @param {Setting[]} settings those of the page
	 * @param {{ inLanguage: InLanguage, endsWaits?: boolean }} data
	 */
	start(settings, { inLanguage, endsWaits }) {
		const [language, ...others] = languagesOf(this.tree.labels);

		this.#languageSwitch.hidden = inLanguage === "none";
		this.#languageSwitch.textContent = `${endsWaits || !language ? "Program" : others.length ? "Languages" : language} only`;
		if (endsWaits)
			this.#languageSwitch.title = "Count library and kernel code as part of the program's own function that called it (l)";
		this.#languageSwitch.ariaPressed = String(inLanguage === "most");
		this.address.follow([
			...settings,
			...inLanguage === "none" ? [] : [buttonSetting("only-language", this.#languageSwitch)],
			...this.#zoom.settings(),
			buttonSetting("inverted", byId("inverted")),
			...this.search.settings(),
			this.#chosenSetting(),
			this.page.table.setting(),
			buttonSetting("tables", byId("show-panes")),
		], () => {
			this.#zoom.inverted = byId("inverted").ariaPressed === "true";
			this.#showedOnlyLanguage = this.onlyLanguage;
			this.#showPanes();
			this.page.show();
		});
	}

	/** Whether stacks that have frames of a language are to show only those. */
	get onlyLanguage() {
		return this.#languageSwitch.ariaPressed === "true";
	}

	get frame() {
		return this.#zoom.frame;
	}

	get isZoomed() {
		return this.#zoom.isZoomed;
	}

	/** For each side, the zoomed frame's stacks and the functions in them. They are kept for zooming out again. */
	get figures() {
		const frame = this.frame.outermostAlike;
		let figures = this.#figures.get(frame);

		if (!figures) {
			const stacks = frame.stacks();

			figures = { stacks, totals: stacks.map((side) => new FunctionTotals(this.tree, side)) };
			this.#figures.set(frame, figures);
		}
		return figures;
	}

	/**
	 * Shows other samples, and stays zoomed as far as they have frames.
	 * @param {Source} source
	 */
	setSource(source) {
		if (this.onlyLanguage !== this.#showedOnlyLanguage)
			this.#zoom.translate(source, this.#showedOnlyLanguage = this.onlyLanguage);
		this.#zoom.whole = source;
		this.#rebuild();
	}

	/** @param {number} label */
	choose(label) {
		this.chosen = this.view.chosen = label;
		this.view.paint();
		this.page.table.choose(label);
		this.page.chose?.();
		this.address.save();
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
	 * turns top-down, where this shows its widest frame within the zoom, or its most interesting one anywhere.
	 * @param {number} label
	 */
	zoomToFunction(label) {
		const zoom = this.#zoom, own = zoom.root.follow([label]);

		this.view.spotlit = -1;
		if (zoom.inverted && own.parent) {
			this.#zoomTo(own, label);
			return;
		}
		if (zoom.inverted) {
			zoom.up = [];
			this.#invert(false);
		}

		const interestOf = this.page.interestOf?.bind(this.page);
		const bestIn = (/** @type {Frame} */ top) =>
			rankedFrames(/** @type {TopDownFrame} */ (top), (node) => this.tree.label[node] === label, interestOf).at(0);
		const best = bestIn(interestOf ? zoom.root : zoom.frame) ?? bestIn(zoom.root);

		if (best)
			this.#zoomTo(zoom.root.follow(pathToNode(this.tree, best.node)), label);
	}

	/** @returns {Setting} */
	#chosenSetting() {
		const { names } = this.#zoom;

		return {
			key: "function",
			read: () => this.chosen < 0 || this.chosen === this.frame.label ? "" : names.nameOf([this.chosen]),
			isMet: (text) => this.chosen >= 0 && names.fits(text, [this.chosen]),
			apply: (text) => {
				this.chosen = text ? names.findLabel(text) : -1;
				this.#choosesZoomed = this.chosen < 0;
			},
		};
	}

	#showPanes() {
		byId("panes").hidden = byId("show-panes").ariaPressed !== "true";
	}

	#rebuild() {
		const zoom = this.#zoom;

		zoom.rebuild();
		byId("top-down").ariaPressed = String(!zoom.inverted);
		byId("inverted").ariaPressed = String(zoom.inverted);
		byId("flame").hidden = !zoom.root.width;
		byId("empty").hidden = zoom.root.width > 0;
		this.#showMatches();
		this.#zoomTo(zoom.frame, this.#choosesZoomed ? zoom.frame.label : this.chosen);
		this.#choosesZoomed = false;
	}

	/**
	 * @param {Frame} frame
	 * @param {number} chosen
	 */
	#zoomTo(frame, chosen) {
		this.#zoom.moveTo(frame);
		for (const known of this.#figures.keys()) {
			if (known.source !== frame.source || known.depth > frame.depth)
				this.#figures.delete(known);
		}
		this.chosen = this.view.chosen = chosen >= 0 && isFunction(this.tree.labels[chosen]) ? chosen : -1;
		byId("zoomed").textContent = byId("zoomed").title = this.#zoom.text;
		byId("reset-zoom").hidden = !this.isZoomed;
		byId("match-number").textContent = "";
		this.view.show(frame);
		this.page.zoomed();
		this.address.save();
	}

	#reset() {
		const zoom = this.#zoom;

		if (zoom.root.source.isNarrowed) {
			zoom.down = zoom.up = [];
			this.#rebuild();
		} else {
			this.#zoomTo(zoom.root, this.chosen);
		}
	}

	/** @param {boolean} inverted */
	#invert(inverted) {
		if (inverted !== this.#zoom.inverted) {
			this.#zoom.inverted = inverted;
			this.#rebuild();
		}
	}

	/**
	 * Whether the language's switch may be hiding frames of marked functions.
	 * @param {Uint8Array} marks by label
	 */
	#hidesAny(marks) {
		const { labels } = this.tree, hasLanguage = labels.some(({ language }) => language);
		const shown = hasLanguage ? null : new FunctionTotals(this.tree, new TopDownFrame(this.#zoom.whole).stacks()[0]);

		return marks.some((mark, label) => mark && !labels[label].language && !shown?.ticks("total", label));
	}

	#showMatches() {
		const { matches } = this.search;
		const leaves = matches && new TopDownFrame(this.#zoom.whole).stacks()[0].leaves.filter((leaf) => matches.nodes[leaf]);
		const isHidden = this.onlyLanguage && matches && this.#hidesAny(matches.labels);
		const remarks = [matches?.how, isHidden && `${this.#languageSwitch.textContent} may hide more`].filter(Boolean).join("; ");

		this.#tour = null;
		this.view.matches = matches?.labels ?? null;
		byId("match-steps").hidden = !leaves?.length;
		byId("match-number").textContent = "";
		byId("matched").textContent = leaves ? this.page.describeMatches((sums) => sums.at(leaves).weight) + (remarks && ` (${remarks})`) : "";
	}

	/**
	 * Zooms to the next match, or to the one before.
	 * @param {number} step
	 */
	#stepBy(step) {
		const { matches } = this.search, { root } = this.#zoom;

		if (!matches)
			return;

		const tour = this.#tour ??= { paths: pathsToMatches(root, matches.labels, this.page.interestOf?.bind(this.page)), at: step > 0 ? -1 : 0 };
		const { length } = tour.paths;

		if (length) {
			const frame = root.follow(tour.paths[tour.at = (tour.at + step + length) % length]());

			this.#zoomTo(frame, frame.label);
		}
		byId("match-number").textContent = length ? `${countText(tour.at + 1)} of ${countText(length)}` : "none in these stacks";
	}

	#listenToKeys() {
		const help = /** @type {HTMLDialogElement} */ (byId("help"));
		/** @param {() => void} action */
		const unlessTyping = (action) => (/** @type {Event} */ { target }) =>
			!help.open && !(target instanceof HTMLInputElement || target instanceof HTMLSelectElement) && action();
		const press = (/** @type {string} */ id) => unlessTyping(() => !byId(id).hidden && byId(id).click());

		byId("show-help").addEventListener("click", () => help.showModal());
		onKeys(document, {
			"/": unlessTyping(() => this.search.focus()),
			"?": press("show-help"),
			"f": unlessTyping(() => this.page.table.focus()),
			"g": unlessTyping(() => byId("flame").focus()),
			"i": unlessTyping(() => this.#invert(!this.#zoom.inverted)),
			"l": press("only-language"),
			"n": unlessTyping(() => this.#stepBy(1)),
			"N": unlessTyping(() => this.#stepBy(-1)),
			"t": press("theme"),
			"w": press("show-panes"),
			"Escape": unlessTyping(() => this.isZoomed ? this.#reset() : this.search.clear()),
		});
	}
}
