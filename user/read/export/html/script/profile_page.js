/* The page of one profile. The event, the pickers and the time range choose samples, as filters do. */

import { byId } from "./dom.js";
import { Explorer, showFacts, showHeading } from "./explorer.js";
import { amountText, costText, counted, countText, percentOf, percentText } from "./format.js";
import { TopDownFrame } from "./frames.js";
import { fillShare, neighbourList, showListing, showNoListing } from "./function_pane.js";
import { frameColour, labelColour, showLegend } from "./palette.js";
import { Picker } from "./picker.js";
import { Strip } from "./strip.js";
import { FunctionTable, nameColumns } from "./table.js";
import { neighboursOf } from "./totals.js";
import { isFunction, Sums, Tree, TRUNCATED_LABEL } from "./tree.js";

/** @import { Kind, ProfileData } from "./data.js" */
/** @import { Frame } from "./frames.js" */
/** @import { Column } from "./table.js" */
/** @import { Field, FunctionTotals } from "./totals.js" */
/** @import { FunctionRow } from "./tree.js" */

/** @type {Kind[]} */
const LEGEND_KINDS = ["native", "inlined", "JIT", "kernel", "unknown", "truncated"];

export class ProfilePage {
	#eventIndex = 0;
	/** @type {FunctionTotals} of the zoomed frame's stacks */
	#totals;
	/** The label of the function that the pane shows: the chosen one, or else the hottest. */
	#detailed = -1;

	/** @param {ProfileData} data */
	constructor(data) {
		this.data = data;
		this.tree = new Tree(data);
		this.sums = new Sums(this.tree, () => {});
		this.listings = new Map(data.listings.map((listing) => [listing.label, listing]));
		/** @type {Explorer} */
		this.explorer = new Explorer({ tree: this.tree, sides: [this.sums], scales: [1] }, this);
		[this.#totals] = this.explorer.figures.totals;
		/** @type {FunctionTable<FunctionRow>} */
		this.table = new FunctionTable(data.labels, this.explorer, "Self %");
		this.strip = data.times && new Strip(data.times, () => this.#select());
		this.picker = new Picker(data.threads, () => {
			this.#select();
			this.#showStrip();
		});
		byId("zoom-to-function").addEventListener("click", () => this.explorer.zoomToFunction(this.#detailed));
		this.#offerEvents();
		this.#showEvent();
	}

	get event() {
		return this.data.events[this.#eventIndex];
	}

	repaint() {
		const kinds = new Set(this.data.labels.filter(isFunction).map(({ kind }) => kind));

		if (this.tree.label.includes(TRUNCATED_LABEL))
			kinds.add("truncated");
		showLegend(LEGEND_KINDS.filter((kind) => kinds.has(kind)).map((kind) => [frameColour(kind), kind]));
		this.strip?.paint();
		this.explorer.view.paint();
		this.#showTable();
		this.#showFunction();
	}

	/** @param {Frame} frame */
	colourOf(frame) {
		return labelColour(this.data.labels[frame.label]);
	}

	/** @param {Frame} frame */
	describe(frame) {
		const { name, library, kind } = this.data.labels[frame.label];
		const lines = [name];

		if (kind === "truncated")
			lines.push("stacks that did not reach their root");
		else if (frame.parent)
			lines.push(library ? `${kind}, in ${library}` : kind);
		lines.push(`${frame instanceof TopDownFrame ? "total " : ""}${costText(this.event, frame.costs[0], this.sums.all)}`);
		if (frame instanceof TopDownFrame && isFunction(this.data.labels[frame.label]))
			lines.push(`self ${costText(this.event, this.sums.between(frame.node, frame.node + 1), this.sums.all)}`);
		return lines;
	}

	/** @param {(sums: Sums) => number} matched */
	describeMatches(matched) {
		return `${percentText(matched(this.sums), this.sums.all.weight)} matched`;
	}

	zoomed() {
		[this.#totals] = this.explorer.figures.totals;
		this.#showTable();
		this.#showFunction();
	}

	searched() {
		this.#showTable();
		this.#showStrip();
	}

	chose() {
		this.#showFunction();
	}

	/** @param {(node: number, thread: number, slice: number, ticks: number, weight: number) => void} visit */
	#eachCell(visit) {
		const cells = this.data.cells[this.#eventIndex];

		for (let at = 0; at < cells.length; at += 5)
			visit(this.tree.renumbered[cells[at]], cells[at + 1], cells[at + 2], cells[at + 3], cells[at + 4]);
	}

	#offerEvents() {
		const select = /** @type {HTMLSelectElement} */ (byId("event"));

		select.append(...this.data.events.map(({ name }) => new Option(name)));
		select.hidden = select.length < 2;
		select.addEventListener("change", () => {
			this.#eventIndex = select.selectedIndex;
			this.#showEvent();
		});
	}

	#showEvent() {
		const weights = new Float64Array(this.data.threads.length);

		this.#eachCell((_node, thread, _slice, _ticks, weight) => weights[thread] += weight);
		showHeading(this.event.heading, this.event.hints);
		this.picker.offer(weights);
		this.table.setColumns([...this.#costColumns("Self", "self"), ...this.#costColumns("Total", "total"),
			...nameColumns(this.data.labels, (label) => this.listings.has(label) ? "code" : "")]);
		this.#select();
		this.#showStrip();
	}

	/**
	 * @param {string} title
	 * @param {Field} field
	 * @returns {Column<FunctionRow>[]}
	 */
	#costColumns(title, field) {
		return [{
			title,
			style: "count",
			key: ({ label }) => this.#totals.ticks(field, label),
			fill: ({ label }, cell) => {
				const cost = { ticks: this.#totals.ticks(field, label), weight: this.#totals.weight(field, label) };

				cell.title = costText(this.event, cost, this.explorer.frame.costs[0]);
				cell.append(countText(cost.ticks));
			},
		}, {
			title: `${title} %`,
			style: "share",
			key: ({ label }) => this.#totals.weight(field, label),
			fill: ({ label }, cell) => fillShare(cell, this.#totals.weight(field, label), this.explorer.frame.costs[0].weight,
				field === "self" ? this.#totals.weight(field, this.#totals.hottest) : undefined),
		}];
	}

	#select() {
		const { first, end } = !this.event.isImported && this.strip?.range || { first: 0, end: Infinity };
		const { picked } = this.picker;
		const hasSamples = this.data.cells[this.#eventIndex].length > 0;

		this.sums = new Sums(this.tree, (add) => this.#eachCell((node, thread, slice, ticks, weight) => {
			if (picked[thread] && first <= slice && slice < end)
				add(node, ticks, weight);
		}));
		byId("empty").textContent = `There are no ${this.event.noun}s${hasSamples ? " in this selection" : ""}.`;
		this.explorer.setSource({ tree: this.tree, sides: [this.sums], scales: [1] });
		this.#showFacts();
	}

	#showFacts() {
		const { tree, sums, event, data: { lost } } = this;
		const { ticks, weight } = sums.all;
		let whole = ticks;

		for (let node = 0; (node = tree.label.indexOf(TRUNCATED_LABEL, node + 1)) > 0;)
			whole -= sums.between(node, tree.end[node]).ticks;
		showFacts([
			{ name: `${event.noun}${ticks === 1 ? "" : "s"}`, value: countText(ticks) },
			...weight === ticks ? [] : [{ name: event.isTime ? "of CPU time" : "events", value: amountText(event, weight) }],
			...ticks && !event.isImported ? [{ name: "whole stacks", value: `${Math.floor(percentOf(whole, ticks))}%`, bad: whole < 0.9 * ticks }] : [],
			...lost ? [{ name: "lost, and not shown", value: countText(lost), bad: true }] : [],
		]);
	}

	#showStrip() {
		byId("time").hidden = !this.strip || this.event.isImported;
		if (!this.strip)
			return;

		const { tree, strip: { slices }, picker: { picked }, explorer: { search: { matches } } } = this;
		const layers = (matches ? ["match", "rest"] : LEGEND_KINDS).map((colour) => ({ colour, weights: new Float64Array(slices) }));
		const layerOfLabel = tree.labels.map(({ kind }) => LEGEND_KINDS.indexOf(kind));

		this.#eachCell((node, thread, slice, _ticks, weight) => {
			if (picked[thread])
				layers[matches ? 1 - matches.nodes[node] : layerOfLabel[tree.label[node]]].weights[slice] += weight;
		});
		this.strip.show(this.event, layers);
	}

	#showTable() {
		const { frame, search: { matches } } = this.explorer;
		const rows = matches ? this.#totals.rows.filter(({ label }) => matches.labels[label]) : this.#totals.rows;

		byId("scope").textContent = `${countText(rows.length)}${matches ? " matching" : ""} in ` +
			`${counted(frame.costs[0].ticks, this.event.noun)}${frame.parent ? " of the zoomed frame" : ""}`;
		this.table.show(rows, this.explorer.chosen);
	}

	#showFunction() {
		const { labels } = this.data;
		const { chosen, figures: { stacks: [stacks] } } = this.explorer;
		const detailed = this.#detailed = chosen >= 0 && this.#totals.ticks("total", chosen) ? chosen : this.#totals.hottest;

		byId("function").hidden = detailed < 0;
		if (detailed < 0)
			return;

		const { callers, callees } = neighboursOf(this.tree, stacks, detailed);
		const listing = this.listings.get(detailed);
		const whole = this.#totals.weight("total", detailed);
		const choose = (/** @type {number} */ label) => this.explorer.choose(label);

		byId("function-name").textContent = byId("function-name").title = labels[detailed].name;
		byId("function-library").textContent = labels[detailed].library;
		byId("neighbours").replaceChildren(neighbourList("Called by", labels, callers, whole, choose),
			neighbourList("Calls", labels, callees, whole, choose));
		if (listing)
			showListing(listing, this.#eventIndex, this.event.noun);
		else
			showNoListing(labels[detailed]);
	}
}
