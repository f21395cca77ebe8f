/* The flame graph as the user handles it: scrolling, hovering, clicks and keys. */

import { byId, element, hideTooltip, onKeys, showTooltip } from "./dom.js";
import { layOut, paintRows, ROW_HEIGHT } from "./flame_canvas.js";
import { counted } from "./format.js";
import { frameColour, themed } from "./palette.js";

/** @import { Page } from "./explorer.js" */
/** @import { Box, Look } from "./flame_canvas.js" */
/** @import { Frame } from "./frames.js" */

export class FlameView {
	#pane = byId("flame");
	#canvas = /** @type {HTMLCanvasElement} */ (byId("flame-canvas"));
	/** @type {Box[][]} */
	#rows = [];
	/** @type {Frame | null} */
	#zoomed = null;
	/** @type {Frame | null} the frame that the arrow keys move from */
	#cursor = null;
	/** @type {Uint8Array | null} by label: whether the search matched it */
	matches = null;
	/** The label whose frames are outlined, or -1. */
	chosen = -1;
	/** The label whose frames alone keep their colour, or -1. */
	spotlit = -1;

	/**
	 * @param {Page} page
	 * @param {(frame: Frame) => void} zoomTo
	 */
	constructor(page, zoomTo) {
		this.page = page;
		this.zoomTo = zoomTo;
		new ResizeObserver(() => this.#arrange()).observe(this.#pane);
		this.#pane.addEventListener("scroll", () => this.paint());
		this.#pane.addEventListener("focus", () => this.#pane.matches(":focus-visible") && this.#moveTo(this.#zoomed));
		this.#pane.addEventListener("blur", () => {
			this.#cursor = null;
			this.paint();
		});
		this.#canvas.addEventListener("mousemove", (event) => this.#hover(event));
		this.#canvas.addEventListener("mouseleave", hideTooltip);
		this.#canvas.addEventListener("click", (event) => {
			const box = this.#boxAt(event);

			this.#cursor = null;
			if (box)
				zoomTo(box.frame);
		});
		this.#listenToKeys();
	}

	/** @param {Frame} zoomed */
	show(zoomed) {
		if (this.#cursor?.source !== zoomed.source)
			this.#cursor = null;
		this.#zoomed = zoomed;
		hideTooltip();
		this.#arrange();
		this.#reveal(zoomed, Math.min(this.#rows.length - zoomed.depth - 1, this.#pane.clientHeight / ROW_HEIGHT * 0.8));
		this.#say(zoomed);
	}

	paint() {
		const { scrollTop: top, clientWidth: width, clientHeight: height } = this.#pane;
		const unseen = this.#rows.length - Math.round((top + height) / ROW_HEIGHT);

		paintRows(this.#canvas, this.#rows, { top, width, height }, (box) => this.#lookOf(box));
		byId("deeper").textContent = unseen > 0 ? `↓ ${counted(unseen, "more row")}` : "";
	}

	#arrange() {
		this.#rows = this.#zoomed?.width ? layOut(this.#zoomed, this.#pane.clientWidth) : [];
		byId("flame-rows").style.height = `${this.#rows.length * ROW_HEIGHT}px`;
		this.paint();
	}

	/**
	 * @param {Box} box
	 * @returns {Look}
	 */
	#lookOf({ frame, narrow }) {
		if (narrow)
			return this.#lookOfNarrow(frame, narrow);

		const spotlit = this.spotlit >= 0;
		const dimmed = spotlit ? frame.label !== this.spotlit : this.matches?.[frame.label] === 0;
		const lit = this.matches && !spotlit ? frameColour("match") : this.page.colourOf(frame);
		const { name, library, path, language } = frame.source.tree.labels[frame.label];

		return {
			fill: dimmed ? themed("dimmed") : lit,
			ink: themed(dimmed ? "dimmed-ink" : "frame-ink"),
			text: frame.source.isNarrowed && !frame.parent ? "all of the zoomed stacks" : name,
			isDotted: language !== undefined,
			note: path && library,
			parts: this.matches || dimmed ? undefined : this.page.partsOf?.(frame),
			faded: frame.depth < (this.#zoomed?.depth ?? 0),
			outlined: this.#cursor ? frame === this.#cursor : frame.label === this.chosen,
		};
	}

	/**
	 * @param {Frame} parent
	 * @param {number} count how many of its children the box stands for, which are the last ones
	 * @returns {Look}
	 */
	#lookOfNarrow(parent, count) {
		let all = 0, matched = 0;

		for (const { label, width } of this.matches ? parent.children.slice(-count) : []) {
			all += width;
			matched += this.matches?.[label] ? width : 0;
		}
		return { fill: themed("narrow"), ink: themed("faint"), text: counted(count, "narrow frame"), faded: true, matched: all && matched / all };
	}

	/** @param {MouseEvent} event */
	#boxAt({ offsetX, offsetY }) {
		const row = this.#rows[Math.floor((offsetY + this.#pane.scrollTop) / ROW_HEIGHT)];

		return row?.find((box) => box.x <= offsetX && offsetX < box.x + box.width);
	}

	/** @param {MouseEvent} event */
	#hover(event) {
		const box = this.#boxAt(event);

		this.#canvas.style.cursor = box ? "pointer" : "";
		if (!box)
			hideTooltip();
		else if (box.narrow)
			showTooltip(event, [`${counted(box.narrow, "frame")} too narrow to draw`, "The table counts them all."]);
		else
			showTooltip(event, this.page.describe(box.frame));
	}

	/** @param {Frame} frame */
	#say(frame) {
		const lines = frame.width ? this.page.describe(frame) : [];

		byId("status").replaceChildren(...lines.flatMap((line, i) => [i ? "  ·  " : "", element("bdi", "", line)]));
	}

	/**
	 * @param {Frame} frame
	 * @param {number} below how many more rows to bring into view
	 */
	#reveal(frame, below) {
		const top = frame.depth * ROW_HEIGHT;
		const bottom = top + (1 + below) * ROW_HEIGHT;

		this.#pane.scrollTop = Math.min(top, Math.max(this.#pane.scrollTop, bottom - this.#pane.clientHeight));
	}

	/** @param {Frame | null | undefined} frame */
	#moveTo(frame) {
		if (!frame)
			return;
		this.#cursor = frame;
		this.#reveal(frame, 0);
		this.#say(frame);
		this.paint();
	}

	/** @param {number} depth */
	#framesAt(depth) {
		return (this.#rows[depth] ?? []).filter((box) => !box.narrow).map((box) => box.frame);
	}

	#listenToKeys() {
		/** @param {(from: Frame) => void} action */
		const fromCursor = (action) => () => {
			const from = this.#cursor ?? this.#zoomed;

			if (from)
				action(from);
		};
		/** @param {number} step */
		const sideways = (step) => fromCursor((from) => {
			const row = this.#framesAt(from.depth);

			this.#moveTo(row[row.indexOf(from) + step]);
		});

		onKeys(this.#pane, {
			ArrowUp: fromCursor((from) => this.#moveTo(from.parent)),
			ArrowDown: fromCursor((from) => this.#moveTo(this.#framesAt(from.depth + 1).find((each) => each.parent === from))),
			ArrowLeft: sideways(-1),
			ArrowRight: sideways(1),
			Enter: fromCursor((from) => this.zoomTo(from)),
			Backspace: () => {
				const outer = this.#zoomed?.parent ?? this.#zoomed;

				if (outer) {
					this.#cursor = outer;
					this.zoomTo(outer);
				}
			},
		});
	}
}
