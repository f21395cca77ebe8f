/* What the threads of a wall profile were doing: the menu of states, and their shares as colours and as text. */

import { byId } from "./dom.js";
import { percentText } from "./format.js";
import { frameColour } from "./palette.js";

/** @import { Setting } from "./address.js" */
/** @import { Activity, State } from "./data.js" */
/** @import { Frame } from "./frames.js" */
/** @import { Samples } from "./samples.js" */

/** @type {State[]} */
export const STATES = ["running", "runnable", "sleeping", "uninterruptible"];
/** A smaller share would read as 0.0%. */
const LEAST_TOLD = 0.0005;
/** A frame has a bar if at least this much of it is outside its main state. */
const LEAST_MIXED = 0.01;

/**
 * @param {string} value of the menu: a state, "waiting" as `--state` takes it, or a state and a kind of wait
 * @param {Activity} activity
 */
function passes(value, { state, wait }) {
	return !value || value === state || value === `${state}:${wait}` || value === "waiting" && state !== "running";
}

/**
 * Such as "sleeping 80.0% (lock 62.0%, socket 18.0%)", a line for each state, with the heaviest first.
 * @param {Activity[]} activities
 * @param {Float64Array} weights by activity
 */
export function statesText(activities, weights) {
	const whole = weights.reduce((sum, weight) => sum + weight, 0);
	const heaviestFirst = (/** @type {{ weight: number }} */ a, /** @type {{ weight: number }} */ b) => b.weight - a.weight;

	return STATES.map((state) => {
		const parts = activities.map((activity, i) => ({ ...activity, weight: weights[i] })).filter((each) => each.state === state && each.weight);
		const weight = parts.reduce((sum, each) => sum + each.weight, 0);
		const waits = parts.filter((each) => each.wait && each.weight >= LEAST_TOLD * whole).sort(heaviestFirst)
			.map((each) => parts.length > 1 ? `${each.wait} ${percentText(each.weight, whole)}` : each.wait);

		return { weight, text: `${state} ${percentText(weight, whole)}${waits.length ? ` (${waits.join(", ")})` : ""}` };
	}).filter(({ weight }) => weight && weight >= LEAST_TOLD * whole).sort(heaviestFirst).map(({ text }) => text);
}

/** A frame has the colour of the state in which most of its time passed, and a bar of the shares if it has others. */
export class StateColours {
	#sums;
	/** @type {WeakMap<Frame, number[]>} */
	#weights = new WeakMap();

	/** @param {Samples} samples */
	constructor(samples) {
		this.#sums = STATES.map((state) => samples.sums((activity) => samples.data.activities[activity].state === state));
	}

	/** @param {Frame} frame */
	mainStateOf(frame) {
		const weights = this.#weightsOf(frame);

		return STATES[weights.indexOf(Math.max(...weights))];
	}

	/** @param {Frame} frame */
	partsOf(frame) {
		const parts = this.#weightsOf(frame).flatMap((weight, i) => weight ? { colour: frameColour(`${STATES[i]}-bar`), share: weight / frame.width } : []);

		return parts.every(({ share }) => share <= 1 - LEAST_MIXED) ? parts : [];
	}

	/** @param {Frame} frame */
	#weightsOf(frame) {
		const weights = this.#weights.get(frame) ?? this.#sums.map((sums) => frame.costIn(sums).weight);

		this.#weights.set(frame, weights);
		return weights;
	}
}

export class StateMenu {
	#select = /** @type {HTMLSelectElement} */ (byId("state"));
	#value = "";

	/**
	 * @param {Activity[]} activities
	 * @param {() => void} changed
	 */
	constructor(activities, changed) {
		this.activities = activities;
		/** By activity: whether it passes the menu. */
		this.passes = new Uint8Array(activities.length).fill(1);
		this.#select.addEventListener("change", () => {
			this.#value = this.#select.value;
			changed();
		});
	}

	/** @returns {Setting} */
	setting() {
		return { key: "state", read: () => this.#value, apply: (text) => void (this.#value = text) };
	}

	/**
	 * Keeps the choice if it is still on offer, and sets `passes`.
	 * @param {boolean} isWall other events have no states
	 */
	settle(isWall) {
		if (!isWall || !this.#options().some(({ value }) => value === this.#value))
			this.#value = "";
		this.passes = Uint8Array.from(this.activities, (activity) => Number(passes(this.#value, activity)));
		this.#select.hidden = !isWall;
	}

	/** @param {Float64Array} weights by activity, for the percents */
	fill(weights) {
		const weightOf = (/** @type {string} */ value) => this.activities.reduce((sum, each, i) => sum + (passes(value, each) ? weights[i] : 0), 0);

		this.#select.replaceChildren(new Option("All states", ""), ...this.#options().map(({ text, value }) =>
			new Option(`${text}  ·  ${percentText(weightOf(value), weightOf(""))}`, value)));
		this.#select.value = this.#value;
		this.#select.classList.toggle("chosen", this.#value !== "");
	}

	#options() {
		const options = STATES.flatMap((state) => [{ text: state, value: state },
			...this.activities.filter((each) => each.state === state && each.wait).map(({ wait }) => wait).sort()
				.map((wait) => ({ text: `\u2003${wait}`, value: `${state}:${wait}` }))]);

		return [...options, { text: "waiting: all but running", value: "waiting" }];
	}
}
