/* The page of one profile. The event, the pickers and the time range choose samples, as filters do. */

import { buttonSetting, menuSetting } from "./address.js";
import { byId, onToggle } from "./dom.js";
import { Explorer } from "./explorer.js";
import { amountText, costText, counted, countText, percentOf, percentText } from "./format.js";
import { TopDownFrame } from "./frames.js";
import { fillShare, neighbourList, showLines, showListing, showNoListing } from "./function_pane.js";
import { showFacts, showHeading } from "./heading.js";
import { Lines, linesText } from "./lines.js";
import { nameElement, placeElement } from "./names.js";
import { neighboursOf } from "./neighbours.js";
import { frameColour, labelColour, showLegend } from "./palette.js";
import { Picker } from "./picker.js";
import { rangeSetting } from "./range_setting.js";
import { Samples } from "./samples.js";
import { StateColours, StateMenu, STATES, statesText } from "./states.js";
import { Strip } from "./strip.js";
import { FunctionTable, nameColumns } from "./table.js";
import { ThreadRows } from "./thread_rows.js";
import { isFunction, languagesOf, placeText, Sums, Tree, TRUNCATED_LABEL } from "./tree.js";

/** @import { Kind, ProfileData } from "./data.js" */
/** @import { Frame } from "./frames.js" */
/** @import { Column } from "./table.js" */
/** @import { Layering } from "./thread_rows.js" */
/** @import { Field, FunctionTotals } from "./totals.js" */
/** @import { FunctionRow } from "./tree.js" */

/** @type {Kind[]} */
const LEGEND_KINDS = ["native", "inlined", "language", "JIT", "kernel", "unknown", "truncated"];

export class ProfilePage {
	#events = /** @type {HTMLSelectElement} */ (byId("event"));
	#idleSwitch = byId("idle");
	/** @type {FunctionTotals} of the zoomed frame's stacks */
	#totals;
	/** The label of the function that the pane shows: the chosen one, or else the hottest. */
	#detailed = -1;
	/** Asking the pane would lay out the page in the middle of a zoom. */
	#isPaneScrolled = false;
	/** @type {StateColours | null} for a wall event */
	#stateColours = null;
	/** @type {WeakMap<Frame, string[]>} */
	#details = new WeakMap();

	/** @param {ProfileData} data */
	constructor(data) {
		this.data = data;
		this.tree = new Tree(data);
		this.samples = new Samples(data, this.tree);
		this.sums = new Sums(this.tree, () => {});
		this.lines = new Lines(data.linePaths);
		this.sources = new Map(data.sources);
		this.listings = new Map(data.listings.map((listing) => [listing.label, listing]));
		/** @type {Explorer} */
		this.explorer = new Explorer({ tree: this.tree, sides: [this.sums], scales: [1] }, this);
		[this.#totals] = this.explorer.figures.totals;
		/** @type {FunctionTable<FunctionRow>} */
		this.table = new FunctionTable(data.labels, this.explorer, "Self %");
		this.strip = data.times && new Strip(data.times, () => this.#select());
		this.picker = new Picker(data.threads, () => this.#reselect());
		this.rows = this.strip && new ThreadRows(this.strip, this.picker, () => this.explorer.address.save());
		this.states = new StateMenu(data.activities, () => this.#reselect());
		onToggle(this.#idleSwitch, () => this.#reselect());
		byId("function-body").addEventListener("scroll", () => this.#isPaneScrolled = byId("function-body").scrollTop > 0);
		byId("zoom-to-function").addEventListener("click", () => this.explorer.zoomToFunction(this.#detailed));
		this.#events.append(...data.events.map(({ name }) => new Option(name, name)));
		this.#events.hidden = this.#events.length < 2;
		this.#events.addEventListener("change", () => this.show());
		this.#setColumns();
		this.explorer.start(this.#settings(), data);
	}

	get event() {
		return this.data.events[this.samples.event];
	}

	show() {
		this.samples.event = this.#events.selectedIndex;
		this.samples.onlyLanguage = this.explorer.onlyLanguage;
		document.body.classList.toggle("wall", this.event.isWall);
		showHeading(this.event.heading, this.event.hints);
		this.#idleSwitch.hidden = !this.event.idleThreads.length;
		this.#idleSwitch.textContent = counted(this.event.idleThreads.length, "idle thread");
		this.#setColumns();
		this.#showLegend();
		this.#reselect();
	}

	repaint() {
		this.#showLegend();
		this.strip?.paint();
		this.rows?.paint();
		this.explorer.view.paint();
		this.table.repaint();
		this.#showFunction();
	}

	/** @param {Frame} frame */
	colourOf(frame) {
		return labelColour(this.data.labels[frame.label], this.#stateColours?.mainStateOf(frame));
	}

	/** @param {Frame} frame */
	partsOf(frame) {
		return this.#stateColours?.partsOf(frame) ?? [];
	}

	/** @param {Frame} frame */
	describe(frame) {
		const label = this.data.labels[frame.label];
		const lines = [label.name];

		if (label.kind === "truncated")
			lines.push("stacks that did not reach their root");
		else if (frame.parent)
			lines.push(placeText(label));
		lines.push(`${frame instanceof TopDownFrame ? "total " : ""}${costText(this.event, frame.costs[0], this.sums.all)}`);
		if (frame instanceof TopDownFrame && isFunction(label))
			lines.push(`self ${costText(this.event, frame.selfCosts[0], this.sums.all)}`);
		return [...lines, ...this.#detailsOf(frame)];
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

	#settings() {
		const { data: { events }, strip } = this;

		return [
			menuSetting(this.#events),
			...this.picker.settings(),
			this.states.setting(),
			...events.some(({ idleThreads }) => idleThreads.length) ? [buttonSetting("idle", this.#idleSwitch)] : [],
			...strip ? [rangeSetting(strip)] : [],
			...this.rows ? [this.rows.setting()] : [],
		];
	}

	/**
	 * The lines that a frame was on, and the states of its ticks. They take a pass over all the cells.
	 * @param {Frame} frame
	 */
	#detailsOf(frame) {
		const { language } = this.data.labels[frame.label], { isWall } = this.event;
		let details = language || isWall ? this.#details.get(frame) : [];

		if (!details) {
			const { activities, paths } = this.samples.breakDown(frame.stacks()[0].leaves);
			const lines = language ? this.lines.ofFrame(frame, paths) : [];

			details = [...lines.length ? [linesText(lines)] : [], ...isWall ? statesText(this.data.activities, activities) : []];
			this.#details.set(frame, details);
		}
		return details;
	}

	#showLegend() {
		const { labels } = this.data;
		const kinds = new Set(labels.filter(isFunction).map(({ kind }) => kind));
		const nameOf = (/** @type {Kind} */ kind) => kind === "language" ? languagesOf(labels.filter((label) => label.kind === kind)).join(", ") : kind;

		if (this.tree.label.includes(TRUNCATED_LABEL))
			kinds.add("truncated");
		showLegend(this.event.isWall
			? STATES.map((state) => [frameColour(state), state])
			: LEGEND_KINDS.filter((kind) => kinds.has(kind)).map((kind) => [frameColour(kind), nameOf(kind)]));
	}

	#setColumns() {
		this.table.setColumns([...this.#costColumns("Self", "self"), ...this.#costColumns("Total", "total"),
			...nameColumns(this.data.labels, (label) => this.listings.get(label)?.bodies.length ? "code" : "", this.event.isWall ? null : undefined)]);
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

	/** After a change to anything but the range, which is the only choice that leaves the strip as it is. */
	#reselect() {
		this.#select();
		this.#showStrip();
	}

	#select() {
		const { samples, event } = this;
		const range = event.hasTimes && this.strip?.range || { first: 0, end: Infinity };

		this.#fillMenus(range);
		samples.choice = { threads: this.picker.picked, activities: this.states.passes, range };
		this.sums = samples.sums();
		this.#stateColours = event.isWall ? new StateColours(samples) : null;
		byId("empty").textContent = `There are no ${event.noun}s${samples.isEmpty ? "" : " in this selection"}.`;
		this.explorer.setSource({ tree: this.tree, sides: [this.sums], scales: [1] });
		this.rows?.paint();
		this.#showFacts();
	}

	/**
	 * The percents in a menu are of what the range and the other menus leave.
	 * @param {{ first: number, end: number }} range
	 */
	#fillMenus({ first, end }) {
		const { samples, picker, states, event, data: { threads, activities } } = this;
		const offered = new Uint8Array(threads.length), byThread = new Float64Array(threads.length);
		const byActivity = new Float64Array(activities.length);

		states.settle(event.isWall);
		samples.each((_node, thread, slice, _ticks, weight, activity) => {
			offered[thread] = 1;
			if (first <= slice && slice < end && states.passes[activity])
				byThread[thread] += weight;
		});
		for (const thread of this.#hiddenThreads)
			offered[thread] = 0;
		picker.offer(offered, byThread);
		if (!event.isWall)
			return;
		samples.each((_node, thread, slice, _ticks, weight, activity) => {
			if (first <= slice && slice < end && picker.picked[thread])
				byActivity[activity] += weight;
		});
		states.fill(byActivity);
	}

	get #hiddenThreads() {
		return this.#idleSwitch.ariaPressed === "true" ? [] : this.event.idleThreads;
	}

	#showFacts() {
		const { tree, sums, event, data: { lost } } = this;
		const { ticks, weight } = sums.all;
		const hidden = this.#hiddenThreads.length;
		const measure = event.isWall ? "of threads' time" : "of CPU time";
		let whole = ticks;

		for (let node = 0; (node = tree.label.indexOf(TRUNCATED_LABEL, node + 1)) > 0;)
			whole -= sums.between(node, tree.end[node]).ticks;
		showFacts([
			{ name: `${event.noun}${ticks === 1 ? "" : "s"}`, value: countText(ticks) },
			...weight === ticks ? [] : [{ name: event.isTime ? measure : "events", value: amountText(event, weight) }],
			...ticks && !event.isImported ? [{ name: "whole stacks", value: `${Math.floor(percentOf(whole, ticks))}%`, bad: whole < 0.9 * ticks }] : [],
			...hidden ? [{ name: `idle thread${hidden === 1 ? "" : "s"} hidden`, value: countText(hidden) }] : [],
			...lost ? [{ name: "lost, and not shown", value: countText(lost), bad: true }] : [],
		]);
	}

	#showStrip() {
		byId("time").hidden = !this.strip || !this.event.hasTimes;
		if (!this.strip)
			return;

		const { strip: { slices, axis: { times } }, picker: { picked } } = this;
		const layering = this.#layering();
		const layers = layering.colours.map((colour) => ({ colour, weights: new Float64Array(slices) }));
		let isWhole = this.states.passes.every(Boolean);

		layering.each((thread, layer, slice, weight) => {
			if (picked[thread])
				layers[layer].weights[slice] += weight;
			else
				isWhole = false;
		});
		this.strip.show(this.event, layers, isWhole ? times.weights[this.samples.event] : undefined);
		this.rows?.show(this.event, layering);
	}

	/** @returns {Layering} */
	#layering() {
		const { tree, states, event: { isWall }, explorer: { search: { matches } } } = this;
		const layerOfLabel = tree.labels.map(({ kind }) => LEGEND_KINDS.indexOf(kind));
		const layerOfActivity = this.data.activities.map(({ state }) => STATES.indexOf(state));

		return {
			colours: matches ? ["match", "rest"] : isWall ? STATES : LEGEND_KINDS,
			each: (visit) => this.samples.each((node, thread, slice, _ticks, weight, activity) => {
				const layer = matches ? 1 - matches.nodes[node] : isWall ? layerOfActivity[activity] : layerOfLabel[tree.label[node]];

				if (states.passes[activity])
					visit(thread, layer, slice, weight);
			}),
		};
	}

	#showTable() {
		const { frame, isZoomed, search: { matches } } = this.explorer;
		const rows = matches ? this.#totals.rows.filter(({ label }) => matches.labels[label]) : this.#totals.rows;

		byId("scope").textContent = `${countText(rows.length)}${matches ? " matching" : ""} in ` +
			`${counted(frame.costs[0].ticks, this.event.noun)}${isZoomed ? " of the zoomed frame" : ""}`;
		this.table.show(rows, this.explorer.chosen);
	}

	#showFunction() {
		const { labels } = this.data;
		const { chosen, figures: { stacks: [stacks] } } = this.explorer;
		const detailed = chosen >= 0 && this.#totals.ticks("total", chosen) ? chosen : this.#totals.hottest;

		if (detailed !== this.#detailed && this.#isPaneScrolled)
			byId("function-body").scrollTop = 0;
		this.#detailed = detailed;
		byId("function").hidden = detailed < 0;
		if (detailed < 0)
			return;

		const { callers, callees } = neighboursOf(this.tree, stacks, detailed);
		const label = labels[detailed], listing = this.listings.get(detailed);
		const context = { labels, whole: this.#totals.weight("total", detailed), hasSwatches: !this.event.isWall,
			none: !this.explorer.onlyLanguage ? "nothing" : label.language ? `no other ${label.language} function` : "nothing that is shown",
			choose: (/** @type {number} */ other) => this.explorer.choose(other) };

		byId("function-name").replaceChildren(nameElement(label));
		byId("function-name").title = label.name;
		byId("function-library").replaceChildren(placeElement(label.language ? placeText(label) : label.library));
		byId("function-library").title = label.path ?? label.library;
		byId("neighbours").replaceChildren(neighbourList("Called by", callers, context), neighbourList("Calls", callees, context));
		this.#showBreakdown(stacks.leaves);
		if (listing)
			showListing(listing, this.samples.event, { noun: this.event.noun, hasLines: Boolean(label.path) && byId("lines").hasChildNodes() });
		else
			showNoListing(label);
	}

	/**
	 * Shows the lines and the states of the function in the pane.
	 * @param {Int32Array} leaves of the zoomed frame
	 */
	#showBreakdown(leaves) {
		const { tree, event: { isWall } } = this, detailed = this.#detailed, label = tree.labels[detailed];
		const under = (isWall || label.language) && tree.under(Uint8Array.from(tree.labels, (_, each) => Number(each === detailed)));
		const parts = under ? this.samples.breakDown(leaves.filter((leaf) => under[leaf])) : null;

		byId("function-states").textContent = parts && isWall ? statesText(this.data.activities, parts.activities).join("  ·  ") : "";
		showLines(label, parts ? this.lines.ofFunction(detailed, parts.paths) : [], this.sources.get(label.path ?? "") ?? []);
	}
}
