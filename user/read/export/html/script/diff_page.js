/* The page of a comparison. The verdicts are those of `diff`, and only changes beyond noise get a colour. */

import { menuSetting } from "./address.js";
import { byId } from "./dom.js";
import { Explorer } from "./explorer.js";
import { compactText, counted, countText, percentOf, percentText } from "./format.js";
import { showFacts, showHeading } from "./heading.js";
import { changeColour, frameColour, showLegend } from "./palette.js";
import { FunctionTable, nameColumns } from "./table.js";
import { placeText, Sums, Tree } from "./tree.js";

/** @import { Change, Comparison, DiffData } from "./data.js" */
/** @import { Frame, TopDownFrame } from "./frames.js" */
/** @import { Column } from "./table.js" */

const SIDE_TITLES = ["Old", "New"];
const VERDICT_SIGNS = { "more": 1, "less": -1, "noise": 0, "in step": 0 };
/** @type {Record<string, number[]>} */
const SIDES_IN_WIDTH = { both: [1, 1], old: [1, 0], new: [0, 1] };
/** A frame that changed by this much of its larger side has the full colour. */
const FULL_COLOUR_CHANGE = 0.3;
const LEAST_COLOURED_CHANGE = 0.005;

/** @param {number[]} costs */
function growthText([before, after]) {
	if (!before || !after)
		return after ? "new" : "gone";

	const exact = percentOf(after - before, before);
	// A fall that rounds to nothing would be shown as -0.0%.
	const percent = Math.abs(exact) < 0.05 ? 0 : exact;

	return `${percent < 0 ? "" : "+"}${percent.toFixed(percent < 999 ? 1 : 0)}%`;
}

/**
 * The change as a part of the larger side, from -1 to 1.
 * @param {number[]} costs
 */
function paceOf([before, after]) {
	return (after - before) / Math.max(before, after);
}

/** @param {Change} row */
function verdictText({ verdict, costs, margin }) {
	return `${verdict}, ${growthText(costs)}${costs[0] && costs[1] ? ` ± ${Math.ceil(percentOf(margin, costs[0]))}%` : ""}`;
}

/** The rows and sums of one comparison: of all frames, or of the language's alone. */
class Compared {
	/**
	 * @param {Tree} tree
	 * @param {Comparison} comparison
	 */
	constructor(tree, { rows, cells }) {
		/** @param {(label: number) => boolean} counts whether to count the stacks that end in that function */
		const sumsOf = (counts) => cells.map((side) => new Sums(tree, (add) => {
			for (let at = 0; at < side.length; at += 3) {
				const node = tree.renumbered[side[at]];

				if (counts(tree.label[node]))
					add(node, side[at + 1], side[at + 2]);
			}
		}));

		this.rows = rows;
		this.ranks = new Map(rows.map((row, i) => [row, -i]));
		this.changes = new Map(rows.map((row) => [row.label, row]));
		this.sides = sumsOf(() => true);
		/** For each side, the sums of the stacks that end in a function whose change is beyond noise. */
		this.marked = sumsOf((label) => this.signOf(label) !== 0);
	}

	/** @param {number} label */
	signOf(label) {
		return VERDICT_SIGNS[this.changes.get(label)?.verdict ?? "noise"];
	}
}

export class DiffPage {
	#widths = /** @type {HTMLSelectElement} */ (byId("widths"));
	/** @type {WeakMap<Frame, number>} */
	#heats = new WeakMap();
	#comparisons;
	/** The comparison that is shown. */
	#shown;

	/** @param {DiffData} data */
	constructor(data) {
		const tree = this.tree = new Tree(data);

		this.data = data;
		this.#comparisons = data.comparisons.map((comparison) => new Compared(tree, comparison));
		[this.#shown] = this.#comparisons;
		/** @type {Explorer} */
		this.explorer = new Explorer(this.#source(), this);
		/** @type {FunctionTable<Change>} */
		this.table = new FunctionTable(data.labels, this.explorer, "Verdict");
		this.table.setColumns([...this.#changeColumns(), ...nameColumns(data.labels, () => "", null)]);
		this.#widths.hidden = false;
		this.#widths.addEventListener("change", () => this.show());
		byId("empty").textContent = "This side has no samples.";
		showHeading(data.heading, data.hints);
		this.#showLegend();
		this.explorer.start([menuSetting(this.#widths)], data);
	}

	show() {
		this.#shown = this.#comparisons[Number(this.explorer.onlyLanguage)];
		this.#showFacts();
		this.explorer.setSource(this.#source());
	}

	repaint() {
		this.#showLegend();
		this.explorer.view.paint();
	}

	/**
	 * How far a frame's cost moved in the way that its function's did, or in either way if that has no clear change. The
	 * cost is the one that its row has, or its total if it has no row.
	 * @param {TopDownFrame} frame
	 */
	interestOf(frame) {
		const isTotal = this.data.withCallees || !this.#shown.changes.has(frame.label);
		const [before, after] = this.#scaled(isTotal ? frame.costs : frame.selfCosts);

		return (this.#shown.signOf(frame.label) || Math.sign(after - before)) * (after - before);
	}

	/** @param {Frame} frame */
	colourOf(frame) {
		const heat = this.#heats.get(frame) ?? this.#heatOf(frame);

		this.#heats.set(frame, heat);
		if (Math.abs(heat) < LEAST_COLOURED_CHANGE)
			return frameColour("steady");
		return changeColour(heat > 0 ? "grew" : "shrank", Math.min(1, (Math.abs(heat) / FULL_COLOUR_CHANGE) ** 0.75));
	}

	/** @param {Frame} frame */
	describe(frame) {
		const label = this.data.labels[frame.label];
		const costs = this.#scaled(frame.costs);
		const row = this.#shown.changes.get(frame.label);

		return [
			label.name,
			...label.language ? [placeText(label)] : label.library ? [`in ${label.library}`] : [],
			...costs.map((cost, side) => `${SIDE_TITLES[side].toLowerCase()} ${this.#costText(cost)}${this.#unit}, ` +
				counted(frame.costs[side].ticks, this.data.sides[side].noun)),
			`this frame: ${growthText(costs)}`,
			...row && frame.parent ? [`its ${this.data.withCallees ? "total" : "self"} cost in all stacks: ${verdictText(row)}`] : [],
		];
	}

	/** @param {(sums: Sums) => number} matched */
	describeMatches(matched) {
		const [before, after] = this.#shown.sides.map((sums) => percentText(matched(sums), sums.all.weight));

		return `${before} of old and ${after} of new matched`;
	}

	zoomed() {
		this.searched();
	}

	searched() {
		const { isZoomed, figures: { totals }, search: { matches } } = this.explorer;
		const rows = this.#shown.rows.filter(({ label, unlisted }) =>
			!unlisted && (!matches || matches.labels[label]) && totals.some((side) => side.ticks("total", label)));

		byId("scope").textContent = `${countText(rows.length)}${matches ? " matching" : ""}${isZoomed ? " in the zoomed frame" : ""}, ` +
			`by ${this.data.withCallees ? "total" : "self"} cost in all stacks`;
		this.table.show(rows, this.explorer.chosen);
	}

	get #unit() {
		const { basis, sides: [{ isTime }] } = this.data;

		return basis === "share" ? "%" : `${isTime ? " ms" : ""}/${basis === "run" ? "run" : "s"}`;
	}

	/** @param {number} cost */
	#costText(cost) {
		const { basis, sides: [{ isTime }] } = this.data;
		const amount = isTime && basis !== "share" ? cost / 1e6 : cost;

		return amount < 1e6 ? amount.toFixed(1) : compactText(amount);
	}

	#showLegend() {
		showLegend([[frameColour("grew"), "more"], [frameColour("shrank"), "less"], [frameColour("steady"), "no clear change"]]);
	}

	/** @param {{ weight: number }[]} costs one for each side */
	#scaled(costs) {
		return costs.map(({ weight }, side) => weight * this.data.sides[side].scale);
	}

	#source() {
		const scales = SIDES_IN_WIDTH[this.#widths.value].map((part, side) => part * this.data.sides[side].scale);

		return { tree: this.tree, sides: this.#shown.sides, scales };
	}

	/**
	 * From -1 to 1: how much of the frame came or went. A caller takes on the change of the changed functions under
	 * it, so that the colour leads to them. A change counts if it is over twice the noise of the samples there. So does a
	 * smaller one in a changed function, if the frame moved at least half as fast as the function did in all its stacks.
	 * @param {Frame} frame
	 */
	#heatOf(frame) {
		const { withCallees } = this.data;
		const parts = withCallees ? frame.costs : this.#shown.marked.map((sums) => frame.costIn(sums));
		const costs = this.#scaled(parts), sign = this.#shown.signOf(frame.label);
		const change = costs[1] - costs[0];
		const deviation = Math.hypot(...costs.map((cost, side) => cost && cost / Math.sqrt(parts[side].ticks)));
		const isClear = Math.abs(change) > 2 * deviation && (!withCallees || sign * change > 0);
		const keepsPace = sign !== 0 && sign * paceOf(costs) >= sign * paceOf(this.#shown.changes.get(frame.label)?.costs ?? costs) / 2;

		return isClear || keepsPace ? change / Math.max(...this.#scaled(frame.costs)) : 0;
	}

	/** @returns {Column<Change>[]} */
	#changeColumns() {
		/**
		 * @param {(row: Change) => string} textOf
		 * @returns {Column<Change>["fill"]}
		 */
		const byVerdict = (textOf) => (row, cell) => {
			cell.classList.add(["shrank", "steady", "grew"][1 + VERDICT_SIGNS[row.verdict]]);
			cell.title = verdictText(row);
			cell.append(textOf(row));
		};

		return [
			{ title: "Verdict", style: "verdict", key: (row) => this.#shown.ranks.get(row) ?? 0, fill: byVerdict(({ verdict }) => verdict) },
			{ title: "Change", style: "share", key: ({ costs }) => costs[1] / costs[0], fill: byVerdict(({ costs }) => growthText(costs)) },
			...SIDE_TITLES.map((title, side) => /** @type {Column<Change>} */ ({
				title: `${title} ${this.#unit.trim()}`,
				style: "cost",
				key: ({ costs }) => costs[side],
				fill: ({ costs }, cell) => cell.append(this.#costText(costs[side])),
			})),
		];
	}

	#showFacts() {
		const { all, basis } = this.data, { rows } = this.#shown;
		const [more, less] = ["more", "less"].map((wanted) => rows.filter(({ verdict }) => verdict === wanted).length);

		showFacts([
			...basis === "share" ? [] : [{
				name: all.verdict === "noise" ? "in all, within noise" : "in all",
				value: growthText(all.costs),
				bad: all.verdict === "more",
			}],
			{ name: more === 1 ? "function costs more" : "functions cost more", value: countText(more), bad: more > 0 },
			{ name: less === 1 ? "costs less" : "cost less", value: countText(less) },
		]);
	}
}
