/* Numbers as text. */

/** @import { Cost, SampledEvent } from "./data.js" */

export const countText = new Intl.NumberFormat("en-US").format;
export const compactText = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 3 }).format;

/**
 * @param {number} number
 * @param {string} noun
 */
export function counted(number, noun) {
	return `${countText(number)} ${noun}${number === 1 ? "" : "s"}`;
}

/**
 * @param {number} part
 * @param {number} whole
 */
export function percentOf(part, whole) {
	return whole > 0 ? 100 * part / whole : 0;
}

/**
 * Rounded as `report` rounds it: an exact tie goes to the even digit.
 * @param {number} part
 * @param {number} whole
 */
export function percentText(part, whole) {
	const percent = percentOf(part, whole);

	return `${(percent % 1 === 0.25 ? percent - 0.05 : percent).toFixed(1)}%`;
}

/**
 * @param {SampledEvent} event
 * @param {number} weight
 */
export function amountText(event, weight) {
	if (!event.isTime)
		return weight < 1e6 ? countText(weight) : compactText(weight);
	return weight >= 1e9 ? `${(weight / 1e9).toFixed(2)} s` : `${(weight / 1e6).toFixed(1)} ms`;
}

/**
 * Such as "12.5%, 40 ticks, 400.0 ms".
 * @param {SampledEvent} event
 * @param {Cost} cost
 * @param {Cost} whole
 */
export function costText(event, cost, whole) {
	const amount = `, ${amountText(event, cost.weight)}${event.isTime ? "" : " events"}`;

	return `${percentText(cost.weight, whole.weight)}, ${counted(cost.ticks, event.noun)}` +
		(cost.weight === cost.ticks ? "" : amount);
}
