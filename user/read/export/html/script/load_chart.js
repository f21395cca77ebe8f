/* Loads over time, as stacked bars. The time strip is one such chart, and so is each thread's row. */

import { compactText } from "./format.js";
import { frameColour, themed } from "./palette.js";

/** @import { SampledEvent } from "./data.js" */
/** @import { SliceRange, TimeAxis } from "./time_axis.js" */

/** @typedef {{ colour: string, weights: Float64Array }} Layer a frame colour's name, and its cells' weight in each slice */

/** A load is weight per nanosecond that was recorded. */
export class LoadChart {
	/**
	 * @param {TimeAxis} axis
	 * @param {Layer[]} layers from the bottom up
	 * @param {number[]} [exact] by slice, the weight of all the layers, if that is known more finely than by stretch
	 */
	constructor(axis, layers, exact) {
		const { covered, times: { sliceLength } } = axis;

		this.axis = axis;
		this.layers = layers.map(({ colour, weights }) => ({ colour, loads: axis.loads(weights) }));
		this.sums = Float64Array.from(covered, (_, slice) => this.layers.reduce((sum, { loads }) => sum + loads[slice], 0));
		this.loads = exact ? Float64Array.from(exact, (weight, slice) => weight / Math.max(covered[slice], sliceLength / 2)) : this.sums;
		this.peakSlice = this.loads.reduce((best, load, slice) => load > this.loads[best] ? slice : best, 0);
		this.peak = this.loads[this.peakSlice];
	}

	/**
	 * Time that no recording covers has a dashed line and no background, so that it does not pass for idle time.
	 * @param {CanvasRenderingContext2D} context
	 * @param {{ top: number, width: number, height: number }} box
	 * @param {number} full the load that fills its height
	 * @param {number} gap between bars
	 */
	paint(context, { top, width, height }, full, gap) {
		for (const { x, width: room, slice } of this.axis.bars(width, this.loads)) {
			const scale = this.loads[slice] / this.sums[slice] / full * height;
			let y = top + height;

			context.fillStyle = themed(this.axis.covered[slice] ? "hover" : "faint");
			if (this.axis.covered[slice])
				context.fillRect(x, top, room, height);
			for (let dash = x; !this.axis.covered[slice] && dash < x + room; dash++)
				context.fillRect(dash, top + Math.floor(height / 2), Number(dash % 6 < 3), 1);
			for (const { colour, loads } of this.layers.filter((layer) => layer.loads[slice])) {
				context.fillStyle = colour === "rest" ? themed("narrow") : frameColour(colour);
				context.fillRect(x, y -= loads[slice] * scale, Math.max(room - gap, 1), loads[slice] * scale);
			}
		}
	}
}

/**
 * @param {SampledEvent} event
 * @param {number} load
 */
export function loadText({ isTime, isWall }, load) {
	return isTime ? `${load.toFixed(2)} ${isWall ? "threads" : "CPUs"}` : `${compactText(load * 1e9)} a second`;
}

/**
 * Dims all but a range, and returns its left and right edges.
 * @param {CanvasRenderingContext2D} context
 * @param {TimeAxis} axis
 * @param {SliceRange} range
 * @param {{ width: number, height: number }} size
 */
export function veilAround(context, axis, { first, end }, { width, height }) {
	const left = axis.xOf(first, width), right = Math.max(axis.xOf(end, width), left + 1);

	context.fillStyle = themed("veil");
	context.fillRect(0, 0, left, height);
	context.fillRect(right, 0, width - right, height);
	return [left, right];
}
