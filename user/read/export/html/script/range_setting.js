/* The time strip's range, as the address spells it: "1.5..6.5" in seconds, or two times in UTC where the axis is a clock. */

/** @import { Setting } from "./address.js" */
/** @import { Strip } from "./strip.js" */
/** @import { SliceRange, TimeAxis } from "./time_axis.js" */

/**
 * @param {TimeAxis} axis
 * @param {number} slice
 */
function edgeText(axis, slice) {
	const time = axis.edge(slice);

	if (axis.byClock)
		return new Date(axis.times.originMs + Math.round(time / 1e6)).toISOString().replace(".000Z", "Z");
	return String(Number((time / 1e9).toFixed(6)));
}

/**
 * Returns the nearest edge of a slice, or NaN if the text is no time.
 * @param {Strip} strip
 * @param {string} text
 */
function edgeAt({ axis, slices }, text) {
	const time = /^\d{4}-.*Z$/.test(text) ? (Date.parse(text) - axis.times.originMs) * 1e6 : Number(text || NaN) * 1e9;
	const slice = axis.sliceAt(axis.fraction(time));

	return Math.min(time - axis.edge(slice) > axis.edge(slice + 1) - time ? slice + 1 : slice, slices);
}

/**
 * @param {Strip} strip
 * @param {string} text
 * @returns {SliceRange | null}
 */
function parseRange(strip, text) {
	const [first, end, ...more] = text.split("..", 3).map((edge) => edgeAt(strip, edge));

	return first < end && !more.length ? strip.axis.widen({ first, end }) : null;
}

/**
 * @param {Strip} strip
 * @returns {Setting}
 */
export function rangeSetting(strip) {
	return {
		key: "range",
		read: () => strip.range ? `${edgeText(strip.axis, strip.range.first)}..${edgeText(strip.axis, strip.range.end)}` : "",
		apply(text) {
			strip.range = parseRange(strip, text);
		},
	};
}
