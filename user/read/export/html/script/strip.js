/* The strip that shows the load over time, on which the user drags to choose a range. */

import { blankCanvas, byId, hideTooltip, onKeys, showTooltip } from "./dom.js";
import { compactText } from "./format.js";
import { frameColour, themed } from "./palette.js";
import { TimeAxis } from "./time_axis.js";

/** @import { SampledEvent, Times } from "./data.js" */

/** @typedef {{ colour: string, weights: Float64Array }} Layer a frame colour's name, and a weight for each slice */
/** @typedef {{ first: number, end: number }} SliceRange */

const AXIS_HEIGHT = 16;
const LEAST_DRAG = 3;

export class Strip {
	#canvas = /** @type {HTMLCanvasElement} */ (byId("strip"));
	/** @type {Layer[]} */
	#layers = [];
	#isTime = true;
	#isWall = false;
	/** @type {SliceRange | null} */
	range = null;

	/**
	 * @param {Times} times
	 * @param {() => void} changed
	 */
	constructor(times, changed) {
		this.axis = new TimeAxis(times);
		this.slices = times.slices;
		this.changed = changed;
		byId("whole-time").addEventListener("click", () => this.#choose(null));
		new ResizeObserver(() => this.paint()).observe(this.#canvas);
		this.#listenToPointer();
		onKeys(this.#canvas, {
			ArrowLeft: (event) => this.#nudge(-1, event.shiftKey),
			ArrowRight: (event) => this.#nudge(1, event.shiftKey),
			Escape: () => this.range !== null && this.#choose(null),
		});
	}

	/**
	 * @param {SampledEvent} event
	 * @param {Layer[]} layers from the bottom up
	 */
	show(event, layers) {
		this.#layers = layers;
		this.#isTime = event.isTime;
		this.#isWall = event.isWall;
		byId("time-title").textContent = `${event.isWall ? "Threads" : event.isTime ? "CPU" : event.name} over time`;
		this.paint();
	}

	paint() {
		const { clientWidth: width, clientHeight } = this.#canvas;
		const context = blankCanvas(this.#canvas, width, clientHeight);
		const height = clientHeight - AXIS_HEIGHT;
		const peak = Math.max(...Array.from({ length: this.slices }, (_, slice) => this.#load(slice)));
		const { range, axis } = this;

		this.#paintBars(context, width, height, peak);
		this.#paintAxis(context, width, height);
		if (range)
			this.#paintRange(context, range, width, height);
		byId("whole-time").hidden = !range;
		byId("range").textContent = range
			? `${axis.text(axis.edge(range.first))} to ${axis.text(axis.edge(range.end))}`
			: `peak ${this.#loadText(peak)}  ·  drag to choose a range`;
	}

	/**
	 * Weight per nanosecond. A barely recorded slice counts as half recorded, or one tick in it would make a peak.
	 * @param {number} slice
	 * @param {Layer[]} layers
	 */
	#load(slice, layers = this.#layers) {
		const time = Math.max(this.axis.covered[slice], this.axis.times.sliceLength / 2);

		return layers.reduce((sum, { weights }) => sum + weights[slice], 0) / time;
	}

	/** @param {number} load */
	#loadText(load) {
		return this.#isTime ? `${load.toFixed(2)} ${this.#isWall ? "threads" : "CPUs"}` : `${compactText(load * 1e9)} a second`;
	}

	/** @param {number} slice */
	#xOf(slice) {
		return Math.round(this.axis.fraction(this.axis.edge(slice)) * this.#canvas.clientWidth);
	}

	/**
	 * Time that no recording covers has no background, so that it does not pass for idle time.
	 * @param {CanvasRenderingContext2D} context
	 * @param {number} width
	 * @param {number} height
	 * @param {number} peak
	 */
	#paintBars(context, width, height, peak) {
		const gap = Number(width / this.slices >= 5);

		for (let slice = 0; slice < this.slices; slice++) {
			const x = this.#xOf(slice), room = this.#xOf(slice + 1) - x;
			let y = height;

			context.fillStyle = themed("hover");
			if (this.axis.covered[slice])
				context.fillRect(x, 0, room, height);
			for (const layer of peak ? this.#layers : []) {
				const tall = this.#load(slice, [layer]) / peak * (height - 2);

				context.fillStyle = layer.colour === "rest" ? themed("narrow") : frameColour(layer.colour);
				context.fillRect(x, y -= tall, Math.max(room - gap, 1), tall);
			}
		}
	}

	/**
	 * @param {CanvasRenderingContext2D} context
	 * @param {number} width
	 * @param {number} top
	 */
	#paintAxis(context, width, top) {
		context.font = `10px ${themed("sans")}`;
		context.fillStyle = themed("faint");
		for (const time of this.axis.marks(Math.max(width / 110, 2))) {
			const x = Math.round(this.axis.fraction(time) * width);
			const text = this.axis.text(time);

			context.fillRect(x, top, 1, 4);
			if (x + 3 + context.measureText(text).width <= width)
				context.fillText(text, x + 3, top + 9);
		}
	}

	/**
	 * @param {CanvasRenderingContext2D} context
	 * @param {SliceRange} range
	 * @param {number} width
	 * @param {number} height
	 */
	#paintRange(context, { first, end }, width, height) {
		const left = this.#xOf(first), right = this.#xOf(end);

		context.fillStyle = themed("veil");
		context.fillRect(0, 0, left, height);
		context.fillRect(right, 0, width - right, height);
		context.strokeStyle = themed("accent");
		context.lineWidth = 2;
		context.strokeRect(left + 1, 1, Math.max(right - left - 2, 0), height - 2);
	}

	/** @param {SliceRange | null} range */
	#choose(range) {
		this.range = range;
		this.paint();
		this.changed();
	}

	/**
	 * Moves the range, or its end. With no range, the right arrow chooses the first tenth and the left arrow the last.
	 * @param {number} direction
	 * @param {boolean} endOnly
	 */
	#nudge(direction, endOnly) {
		const tenth = Math.ceil(this.slices / 10);
		const start = direction > 0 ? 0 : this.slices - tenth;
		const step = this.range ? direction * Math.ceil(this.slices / 50) : 0;
		const { first, end } = this.range ?? { first: start, end: start + tenth };
		const by = Math.max(endOnly ? first + 1 - end : -first, Math.min(step, this.slices - end));

		this.#choose({ first: endOnly ? first : first + by, end: end + by });
	}

	#listenToPointer() {
		const canvas = this.#canvas;
		const sliceAt = (/** @type {number} */ x) => this.axis.sliceAt(x / canvas.clientWidth);
		/** @type {{ x: number, moved: boolean, before: SliceRange | null } | null} */
		let drag = null;

		canvas.addEventListener("pointerdown", (event) => {
			if (event.button !== 0)
				return;
			drag = { x: event.offsetX, moved: false, before: this.range };
			canvas.setPointerCapture(event.pointerId);
		});
		canvas.addEventListener("pointermove", (event) => {
			const slice = sliceAt(event.offsetX);

			if (drag && (drag.moved ||= Math.abs(event.offsetX - drag.x) >= LEAST_DRAG)) {
				this.range = { first: Math.min(slice, sliceAt(drag.x)), end: Math.max(slice, sliceAt(drag.x)) + 1 };
				this.paint();
			}
			showTooltip(event, [this.axis.covered[slice] ? this.#loadText(this.#load(slice)) : "not recorded",
				`${this.axis.text(this.axis.edge(slice))} to ${this.axis.text(this.axis.edge(slice + 1))}`]);
		});
		canvas.addEventListener("pointerup", () => {
			if (drag)
				this.#choose(drag.moved ? this.range : null);
			drag = null;
		});
		canvas.addEventListener("pointercancel", () => {
			if (drag)
				this.#choose(drag.before);
			drag = null;
		});
		canvas.addEventListener("pointerleave", hideTooltip);
	}
}
