/* A row for each busy thread under the time strip, on the same axis. A click on a row's name chooses that thread. */

import { buttonSetting } from "./address.js";
import { blankCanvas, byId, element, hideTooltip, onToggle, showTooltip } from "./dom.js";
import { counted, percentText } from "./format.js";
import { LoadChart, loadText, veilAround } from "./load_chart.js";
import { threadElement } from "./names.js";
import { themed } from "./palette.js";

/** @import { SampledEvent, Thread } from "./data.js" */
/** @import { Picker } from "./picker.js" */
/** @import { Strip } from "./strip.js" */

/**
 * What the strip and the rows draw. `each` visits the cells that pass the menu of states, and gives each a layer.
 * @typedef {object} Layering
 * @property {string[]} colours by layer, from the bottom up
 * @property {(visit: (thread: number, layer: number, slice: number, weight: number) => void) => void} each
 */

/* The style sheet gives names the same height. */
const ROW_HEIGHT = 15;
const MOST_ROWS = 64;
/* A thread is busy if it has this much of the busiest one's weight, over the whole time or else in one slice. */
const BUSY_SHARE = 0.02;
const BURST_SHARE = 0.5;

/**
 * Returns the busy threads among `candidates`, the heaviest first. In a wall profile all threads weigh about the same, so
 * those that ran most come first.
 * @param {number[]} candidates
 * @param {number} count of all threads
 * @param {Layering} layering
 * @param {boolean} isWall
 */
function findBusy(candidates, count, layering, isWall) {
	const weights = new Float64Array(count), ranks = new Float64Array(count);
	/* The weight in each thread's heaviest slice. Cells come in order of time, or nearly. */
	const bursts = new Float64Array(count), latest = new Float64Array(count), latestSlices = new Uint32Array(count);

	layering.each((thread, layer, slice, weight) => {
		weights[thread] += weight;
		ranks[thread] += isWall && layer ? weight / 1000 : weight;
		latest[thread] = weight + (latestSlices[thread] === slice ? latest[thread] : 0);
		latestSlices[thread] = slice;
		bursts[thread] = Math.max(bursts[thread], latest[thread]);
	});

	const most = (/** @type {Float64Array} */ values) => candidates.reduce((max, thread) => Math.max(max, values[thread]), 1);
	const leastWeight = BUSY_SHARE * most(weights), leastBurst = BURST_SHARE * most(bursts);

	return candidates.filter((thread) => weights[thread] >= leastWeight || bursts[thread] >= leastBurst).sort((a, b) => ranks[b] - ranks[a]);
}

/**
 * A store, or a pool of short processes, has no ids and may have no names of threads.
 * @param {Thread} thread
 */
function nameOf({ process, name, tid }) {
	return tid ? `${name} (${tid})` : name === "[unknown]" || name === process ? process : `${process}: ${name}`;
}

export class ThreadRows {
	#canvas = /** @type {HTMLCanvasElement} */ (byId("thread-bars"));
	#switch = byId("show-threads");
	/** @type {{ thread: number, chart: LoadChart }[]} */
	#rows = [];
	/** @type {SampledEvent | null} */
	#event = null;

	/**
	 * @param {Strip} strip
	 * @param {Picker} picker
	 * @param {() => void} switched
	 */
	constructor(strip, picker, switched) {
		this.strip = strip;
		this.picker = picker;
		onToggle(this.#switch, () => {
			this.paint();
			switched();
		});
		new ResizeObserver(() => this.paint()).observe(byId("strip"));
		this.#canvas.addEventListener("pointermove", (at) => this.#describe(at));
		this.#canvas.addEventListener("pointerleave", hideTooltip);
	}

	setting() {
		return buttonSetting("rows", this.#switch);
	}

	/**
	 * @param {SampledEvent} event
	 * @param {Layering} layering
	 */
	show(event, layering) {
		const { picker, strip: { axis, slices } } = this;
		const busy = picker.listed.length < 2 ? [] : findBusy(picker.listed, picker.threads.length, layering, event.isWall);
		const layers = new Map(busy.slice(0, MOST_ROWS).map((thread) => [thread, layering.colours.map(() => new Float64Array())]));

		if (layers.size) {
			layering.each((thread, layer, slice, weight) => {
				const own = layers.get(thread);

				if (own)
					(own[layer].length ? own[layer] : own[layer] = new Float64Array(slices))[slice] += weight;
			});
		}
		this.#event = event;
		this.#rows = [...layers].map(([thread, own]) => ({
			thread,
			chart: new LoadChart(axis, own.flatMap((weights, layer) => weights.length ? { colour: layering.colours[layer], weights } : [])),
		}));
		this.#listNames(picker.listed.length - layers.size);
		this.paint();
	}

	paint() {
		const { strip: { axis, range }, picker: { picked } } = this;

		/* The strip says all that a lone thread's row would. */
		this.#switch.hidden = this.#rows.length < 2;
		byId("thread-rows").hidden = this.#rows.length < 2 || this.#switch.ariaPressed !== "true";

		const size = { width: byId("strip").clientWidth, height: this.#rows.length * ROW_HEIGHT };
		const context = blankCanvas(this.#canvas, size.width, size.height);
		const peak = Math.max(...this.#rows.map(({ chart }) => chart.peak));

		this.#canvas.style.width = `${size.width}px`;
		this.#canvas.style.height = `${size.height}px`;
		this.#rows.forEach(({ thread, chart }, index) => {
			const box = { top: index * ROW_HEIGHT + 1, width: size.width, height: ROW_HEIGHT - 2 };

			/* A row that sums several threads must not flatten the others, so those are full at one thread's whole time. */
			chart.paint(context, box, this.#event?.isTime ? Math.max(chart.peak, Math.min(peak, 1)) : peak, 0);
			context.fillStyle = themed("veil");
			if (!picked[thread])
				context.fillRect(0, box.top, box.width, box.height);
		});
		if (range)
			veilAround(context, axis, range, size);
	}

	/**
	 * The names are no stops for the Tab key, since the menu of threads does the same.
	 * @param {number} others
	 */
	#listNames(others) {
		const { picker } = this, list = byId("thread-names");
		const isNarrowed = picker.listed.some((thread) => !picker.picked[thread]);

		list.replaceChildren(...this.#rows.map(({ thread }) => {
			const button = element("button", "", threadElement(nameOf(picker.threads[thread])));
			const isChosen = isNarrowed && picker.picked[thread] === 1;

			button.type = "button";
			button.tabIndex = -1;
			button.title = this.#titleOf(thread);
			button.ariaPressed = String(isChosen);
			button.addEventListener("click", () => picker.pickThread(isChosen ? -1 : thread));
			return button;
		}));
		byId("other-threads").textContent = others ? `and ${counted(others, "less busy thread")}` : "";
	}

	/** @param {number} index of a thread */
	#titleOf(index) {
		const thread = this.picker.threads[index];

		return thread.pid ? `${nameOf(thread)} of ${thread.process} (${thread.pid})` : nameOf(thread);
	}

	/** @param {PointerEvent} at */
	#describe(at) {
		const row = this.#rows[Math.floor(at.offsetY / ROW_HEIGHT)], event = this.#event, { axis } = this.strip;

		if (!row || !event)
			return;

		const { loads, layers } = row.chart;
		const slice = axis.sliceUnder(at.offsetX, this.#canvas.clientWidth, loads);
		const states = layers.filter((layer) => event.isWall && layer.loads[slice] && layer.colour !== "rest")
			.map((layer) => `${layer.colour} ${percentText(layer.loads[slice], loads[slice])}`);
		const facts = !axis.covered[slice] ? ["not recorded"] : states.length ? states : [loadText(event, loads[slice])];

		showTooltip(at, [this.#titleOf(row.thread), ...facts, axis.rangeText(axis.stretchOf[slice])]);
	}
}
