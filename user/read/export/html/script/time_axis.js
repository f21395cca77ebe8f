/* Where the slices of time lie, and what to call their edges. */

/** @import { Times } from "./data.js" */

const SECOND = 1e9;
/* From this length on, the axis shows the time of day and not the seconds since the start. */
const LONG_SPAN = 600 * SECOND;
const DAY = 86400 * SECOND;
const AXIS_STEPS = [0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900,
	1800, 3600, 7200, 21600, 43200, 86400].map((seconds) => seconds * SECOND);

export class TimeAxis {
	/** @param {Times} times */
	constructor(times) {
		this.times = times;
		this.length = times.until - times.since;
		/* Several runs may be an agent's folder, where --since takes seconds as a time ago. So they get the clock too. */
		this.byClock = times.until >= LONG_SPAN || times.recorded.length > 1;
		this.clock = new Intl.DateTimeFormat("en-GB", {
			...this.length >= DAY && { month: "short", day: "numeric" },
			hour: "2-digit",
			minute: "2-digit",
			second: "2-digit",
			...times.sliceLength < SECOND && { fractionalSecondDigits: 3 },
		});
		/** By slice: how much of it some recording covers. */
		this.covered = this.#findCover();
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
		const least = Math.max(this.length / most, this.byClock ? SECOND : 0);
		const step = AXIS_STEPS.find((each) => each >= least) ?? Math.ceil(least / DAY) * DAY;
		const phase = this.byClock ? this.times.originMs % (step / 1e6) * 1e6 : 0;
		const first = Math.ceil((this.times.since + phase) / step) * step - phase;

		return Array.from({ length: Math.floor((this.times.until - first) / step) + 1 }, (_, i) => first + i * step);
	}

	#findCover() {
		const covered = new Float64Array(this.times.slices);
		let done = 0;

		for (const [since, until] of [...this.times.recorded].sort((a, b) => a[0] - b[0])) {
			const from = Math.max(since, done);

			for (let slice = this.sliceAt(this.fraction(from)); slice < covered.length && this.edge(slice) < until; slice++)
				covered[slice] += Math.max(Math.min(this.edge(slice + 1), until) - Math.max(this.edge(slice), from), 0);
			done = Math.max(done, until);
		}
		return covered;
	}
}
