/* The strip that shows the load over time, on which the user drags to choose a range. */

import { blankCanvas, byId, hideTooltip, onKeys, showTooltip } from "./dom.js";
import { LoadChart, loadText, veilAround } from "./load_chart.js";
import { themed } from "./palette.js";
import { TimeAxis } from "./time_axis.js";

/** @import { SampledEvent, Times } from "./data.js" */
/** @import { Layer } from "./load_chart.js" */
/** @import { SliceRange } from "./time_axis.js" */

const AXIS_HEIGHT = 16;
const LEAST_DRAG = 3;

export class Strip {
	#canvas = /** @type {HTMLCanvasElement} */ (byId("strip"));
	/** @type {{ event: SampledEvent, chart: LoadChart } | null} */
	#shown = null;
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
		byId("peak").addEventListener("click", () => {
			const first = this.#shown?.chart.peakSlice ?? 0;

			this.#choose({ first, end: first + 1 });
		});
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
	 * @param {number[]} [exact] as LoadChart takes it
	 */
	show(event, layers, exact) {
		this.#shown = { event, chart: new LoadChart(this.axis, layers, exact) };
		byId("time-title").textContent = `${event.isWall ? "Threads" : event.isTime ? "CPU" : event.name} over time`;
		this.paint();
	}

	paint() {
		if (!this.#shown)
			return;

		const { clientWidth: width, clientHeight } = this.#canvas;
		const context = blankCanvas(this.#canvas, width, clientHeight);
		const height = clientHeight - AXIS_HEIGHT;
		const { range, axis } = this, { event, chart } = this.#shown;

		chart.paint(context, { top: 0, width, height }, chart.peak * height / (height - 2), Number(width / this.slices >= 5));
		this.#paintAxis(context, width, height);
		if (range)
			this.#paintRange(context, range, width, height);
		byId("whole-time").hidden = !range;
		byId("peak").hidden = Boolean(range) || !chart.peak;
		byId("range").textContent = range ? axis.rangeText(range) : `peak ${loadText(event, chart.peak)}  ·  drag to choose a range`;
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
	#paintRange(context, range, width, height) {
		const [left, right] = veilAround(context, this.axis, range, { width, height });
		/* The outline of a narrow range goes around it, or it would hide what was chosen. */
		const inset = right - left > 8 ? 1 : -2;

		context.strokeStyle = themed("accent");
		context.lineWidth = 2;
		context.strokeRect(left + inset, 1, right - left - 2 * inset, height - 2);
	}

	/** @param {SliceRange | null} range */
	#choose(range) {
		this.range = range && this.axis.widen(range);
		this.paint();
		this.changed();
	}

	/** @param {PointerEvent} at */
	#describe(at) {
		if (!this.#shown)
			return;

		const { axis } = this, { event, chart: { loads } } = this.#shown;
		const first = axis.sliceUnder(at.offsetX, this.#canvas.clientWidth, loads);

		showTooltip(at, [axis.covered[first] ? loadText(event, loads[first]) : "not recorded", axis.rangeText({ first, end: first + 1 })]);
	}

	/**
	 * Moves the range, or its end. With no range, the right arrow chooses the first tenth and the left arrow the last.
	 * @param {number} direction
	 * @param {boolean} endOnly
	 */
	#nudge(direction, endOnly) {
		const edges = [...this.axis.times.stretches, this.slices], count = edges.length - 1;
		const tenth = Math.ceil(count / 10);
		const start = direction > 0 ? 0 : count - tenth;
		const step = this.range ? direction * Math.ceil(count / 50) : 0;
		const [first, end] = this.range ? [edges.indexOf(this.range.first), edges.indexOf(this.range.end)] : [start, start + tenth];
		const by = Math.max(endOnly ? first + 1 - end : -first, Math.min(step, count - end));

		this.#choose({ first: edges[endOnly ? first : first + by], end: edges[end + by] });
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
				this.range = this.axis.widen({ first: Math.min(slice, sliceAt(drag.x)), end: Math.max(slice, sliceAt(drag.x)) + 1 });
				this.paint();
			}
			this.#describe(event);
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
