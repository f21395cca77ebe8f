/* Where the slices of time lie, and what to call their edges. */

/** @import { Times } from "./data.js" */

/** @typedef {{ first: number, end: number }} SliceRange */

const SECOND = 1e9;
const MINUTE = 60 * SECOND;
const DAY = 86400 * SECOND;
const AXIS_STEPS = [0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900,
	1800, 3600, 7200, 21600, 43200, 86400].map((seconds) => seconds * SECOND);

export class TimeAxis {
	/** @param {Times} times */
	constructor(times) {
		this.times = times;
		this.length = times.until - times.since;
		this.byClock = times.byClock;
		this.clock = new Intl.DateTimeFormat("en-GB", {
			...this.length >= DAY && { month: "short", day: "numeric" },
			hour: "2-digit",
			minute: "2-digit",
			...times.sliceLength % MINUTE && { second: "2-digit" },
			...times.sliceLength < SECOND && { fractionalSecondDigits: 3 },
		});
		this.covered = times.covered;
		/** @type {SliceRange[]} by slice */
		this.stretchOf = times.stretches.flatMap((first, i) => {
			const end = times.stretches[i + 1] ?? times.slices;

			return Array(end - first).fill({ first, end });
		});
	}

	/**
	 * Widens a range to whole stretches, since stacks are known no more finely.
	 * @param {SliceRange} range
	 */
	widen({ first, end }) {
		return { first: this.stretchOf[first].first, end: this.stretchOf[end - 1].end };
	}

	/**
	 * Returns, by slice, its weight per nanosecond, which is the same all over a stretch. Barely recorded time counts
	 * as half a slice, or one tick in it would make a peak.
	 * @param {Float64Array} weights by slice, as cells have them
	 */
	loads(weights) {
		const loads = new Float64Array(weights.length);

		for (const first of this.times.stretches) {
			const { end } = this.stretchOf[first];
			const time = this.covered.slice(first, end).reduce((sum, each) => sum + each, 0);

			for (let slice = first; slice < end; slice++)
				loads[slice] = this.covered[slice] || end === first + 1 ? weights[first] / Math.max(time, this.times.sliceLength / 2) : 0;
		}
		return loads;
	}

	/**
	 * Returns the bars to draw. Where several slices share a pixel the highest stands for them, so no spike is lost.
	 * @param {number} width
	 * @param {Float64Array} loads by slice
	 */
	bars(width, loads) {
		/** @type {{ x: number, width: number, slice: number }[]} */
		const bars = [];

		for (let slice = 0, best = 0, x = 0; slice < loads.length; slice++) {
			const right = this.xOf(slice + 1, width);

			if (loads[slice] > loads[best] || !this.covered[best] && !loads[best])
				best = slice;
			if (right > x) {
				bars.push({ x, width: right - x, slice: best });
				[x, best] = [right, slice + 1];
			} else if (slice === loads.length - 1 && bars.length && loads[best] > loads[bars[bars.length - 1].slice]) {
				bars[bars.length - 1].slice = best;
			}
		}
		return bars;
	}

	/**
	 * The slice of the bar at `x`.
	 * @param {number} x
	 * @param {number} width
	 * @param {Float64Array} loads by slice
	 */
	sliceUnder(x, width, loads) {
		return this.bars(width, loads).filter((bar) => bar.x <= x).pop()?.slice ?? 0;
	}

	/**
	 * Where a slice starts, on an axis of `width` pixels.
	 * @param {number} slice
	 * @param {number} width
	 */
	xOf(slice, width) {
		return Math.round(this.fraction(this.edge(slice)) * width);
	}

	/** @param {SliceRange} range */
	rangeText({ first, end }) {
		return `${this.text(this.edge(first))} to ${this.text(this.edge(end))}`;
	}

	/**
	 * The time at which a slice starts.
	 * @param {number} slice
	 */
	edge(slice) {
		return Math.min(this.times.since + slice * this.times.sliceLength, this.times.until);
	}

	/**
	 * How far along the axis a time lies, from 0 to 1.
	 * @param {number} time
	 */
	fraction(time) {
		return (time - this.times.since) / this.length;
	}

	/** @param {number} fraction */
	sliceAt(fraction) {
		return Math.max(0, Math.min(Math.floor(fraction * this.length / this.times.sliceLength), this.times.slices - 1));
	}

	/** @param {number} time */
	text(time) {
		if (this.byClock)
			return this.clock.format(this.times.originMs + time / 1e6);
		return `${Number((time / SECOND).toFixed(3))} s`;
	}

	/**
	 * Returns about `most` round times, or fewer, to write under the strip.
	 * @param {number} most
	 */
	marks(most) {
		const least = Math.max(this.length / most, this.byClock ? this.times.sliceLength % MINUTE ? SECOND : MINUTE : 0);
		const step = AXIS_STEPS.find((each) => each >= least) ?? Math.ceil(least / DAY) * DAY;
		const localMs = this.times.originMs - new Date(this.times.originMs).getTimezoneOffset() * MINUTE / 1e6;
		const phase = this.byClock ? localMs % (step / 1e6) * 1e6 : 0;
		const first = Math.ceil((this.times.since + phase) / step) * step - phase;

		return Array.from({ length: Math.floor((this.times.until - first) / step) + 1 }, (_, i) => first + i * step);
	}
}
