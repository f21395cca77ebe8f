/* The pane of one function: its callers and callees, and its annotation. */

import { byId, element } from "./dom.js";
import { counted, countText, percentOf, percentText } from "./format.js";
import { nameElement } from "./names.js";
import { labelColour, swatch } from "./palette.js";
import { isFunction } from "./tree.js";

/** @import { Cost, Instruction, Kind, Label, Listing, SourceLine } from "./data.js" */
/** @import { LineWeights } from "./lines.js" */

const MOST_NEIGHBOURS = 5;
const MOST_LINES = 8;

/**
 * The elements of the first few items, and a button that puts those of the rest in its place.
 * @template Item
 * @param {Item[]} items
 * @param {number} most
 * @param {(item: Item) => HTMLElement} elementOf
 */
function fewOf(items, most, elementOf) {
	const more = element("button", "more", `and ${countText(items.length - most)} more`);

	if (items.length <= most + 1)
		return items.map(elementOf);
	more.addEventListener("click", () => {
		const rest = items.slice(most).map(elementOf);

		rest.forEach((made) => more.before(made));
		more.remove();
		rest[0].focus();
	});
	return [...items.slice(0, most).map(elementOf), more];
}

/**
 * @param {string} title
 * @param {Map<number, number>} weights by label
 * @param {{ labels: Label[], whole: number, hasSwatches: boolean, none: string, choose: (label: number) => void }} context
 */
export function neighbourList(title, weights, { labels, whole, hasSwatches, none, choose }) {
	const sorted = [...weights].filter(([label]) => labels[label].kind !== "process").sort((a, b) => b[1] - a[1]);

	return element("div", "", element("h3", "", title), sorted.length ? "" : element("p", "note", none),
		...fewOf(sorted, MOST_NEIGHBOURS, ([label, weight]) => {
			const button = element("button", "", element("span", "share", percentText(weight, whole)),
				hasSwatches ? swatch(labelColour(labels[label])) : "", nameElement(labels[label]));

			button.title = `${labels[label].name}\n${labels[label].library}`;
			button.disabled = !isFunction(labels[label]);
			button.addEventListener("click", () => choose(label));
			return button;
		}));
}

/**
 * Lists the lines that a language's function was on.
 * @param {Label} label
 * @param {LineWeights} lines
 * @param {[number, string][]} texts of lines of its script
 */
export function showLines({ path, library }, lines, texts) {
	const whole = lines.reduce((sum, [, weight]) => sum + weight, 0);
	const file = path ? `${library.replace(/(:\d+)+$/, "")}:` : "line ";
	const sources = new Map(texts);

	byId("lines").replaceChildren(...lines.length ? [element("h3", "", "Lines, with what they called")] : [],
		...fewOf(lines, MOST_LINES, ([line, weight]) => {
			const share = element("span", "share");

			fillShare(share, weight, whole);
			return element("p", "", share, element("bdi", "", line ? file + line : "no known line"), element("code", "", sources.get(line)?.trim() ?? ""));
		}));
}

/**
 * @param {HTMLElement} cell
 * @param {number} part
 * @param {number} whole
 * @param {number} full the value of `part` that fills the bar
 */
export function fillShare(cell, part, whole, full = whole) {
	cell.style.setProperty("--part", `${percentOf(part, full)}%`);
	cell.append(percentText(part, whole));
}

/**
 * @param {Cost} cost
 * @param {Cost} whole
 * @param {HTMLElement[]} cells
 */
function costRow(cost, whole, ...cells) {
	const share = element("td", "share");

	if (cost.ticks)
		fillShare(share, cost.weight, whole.weight);
	return element("tr", cost.ticks ? "" : "cold", share, element("td", "count", cost.ticks ? countText(cost.ticks) : ""), ...cells);
}

/**
 * @param {string} className
 * @param {string} text
 * @param {string} title
 */
function titledCell(className, text, title = text) {
	return Object.assign(element("td", className, text), { title });
}

/** @param {SourceLine} line */
function locationText({ file, number, inlined }) {
	return `${file.slice(file.lastIndexOf("/") + 1)}:${number}${inlined && ` in ${inlined}`}`;
}

/** @param {number} count */
function foldRow(count) {
	return element("tr", "fold", element("td", "share"), element("td", "count"), element("td", "count", "⋮"),
		element("td", "text", `${counted(count, "instruction")} without ticks`), element("td", "place"));
}

/**
 * @param {Listing} listing
 * @param {{ instructions: Instruction[], folded: number }} body
 * @param {number} event
 */
function instructionTable({ lines, self }, { instructions, folded }, event) {
	const table = element("table", lines.length ? "instructions" : "instructions unplaced");

	instructions.forEach((instruction, i) => {
		const line = instruction.folded || instruction.line !== instructions[i - 1]?.line ? lines[instruction.line] : undefined;

		if (instruction.folded)
			table.append(foldRow(instruction.folded));
		table.append(costRow(instruction.self[event], self[event], element("td", "count", instruction.offset.toString(16)),
			titledCell("text", instruction.text), titledCell("place", line ? locationText(line) : "", line?.source || line?.file)));
	});
	if (folded)
		table.append(foldRow(folded));
	return table;
}

/**
 * @param {Listing} listing
 * @param {number} event
 */
function lineTable({ lines, self }, event) {
	const hot = lines.filter((line) => line.self[event].ticks).sort((a, b) => b.self[event].weight - a.self[event].weight);
	const hasSource = hot.some((line) => line.source);

	return element("table", "lines", ...fewOf(hot, MOST_LINES, (line) => costRow(line.self[event], self[event],
		...hasSource ? [titledCell("text", line.source.trim())] : [], titledCell(hasSource ? "place" : "text", locationText(line), line.file))));
}

/**
 * @param {Listing} listing
 * @param {number} event
 * @param {{ noun: string, hasLines: boolean }} context `hasLines` says that the pane lists the function's lines already
 */
export function showListing(listing, event, { noun, hasLines }) {
	const { bodies, compilations, notes, self } = listing;
	const lines = lineTable(listing, event);
	const pane = byId("listing");

	pane.replaceChildren(
		element("h3", "", `Annotation: ${counted(self[event].ticks, noun)} ${hasLines ? "in its own code" : "as compiled"}, whatever is selected`),
		...notes.map((note) => element("p", "note", note)));
	if (lines.rows.length && !hasLines)
		pane.append(element("p", "note", "Lines, by self ticks"), lines);
	bodies.forEach((body, i) => pane.append(
		element("p", "note", compilations > 1 ? `Compilation ${i + 1} of ${countText(compilations)}` : "Instructions"),
		instructionTable(listing, body, event)));
}

/** @param {Label} label */
export function showNoListing({ kind, language }) {
	/** @type {Partial<Record<Kind, string>>} */
	const reasons = {
		inlined: "It was inlined, so its instructions are among those of its callers.",
		kernel: "Kernel code holds addresses, and stays out of pages. Use sysprof annotate for it.",
	};

	byId("listing").replaceChildren(language ? "" : element("p", "note",
		reasons[kind] ?? "Only the hottest functions whose code is known are annotated here. Use sysprof annotate for others."));
}
