/* The data that sysprof puts into the page. Times are in nanoseconds, from the start of the earliest recording. */

import { byId } from "./dom.js";

/** @typedef {"native" | "kernel" | "JIT" | "inlined" | "unknown" | "truncated" | "process"} Kind */
/** @typedef {{ name: string, library: string, kind: Kind }} Label */

/**
 * Ticks count samples. Shares and widths go by weight, since rates may differ.
 * @typedef {{ ticks: number, weight: number }} Cost
 */

/**
 * @typedef {object} TreeData
 * @property {Label[]} labels
 * @property {number[]} nodes two numbers a node: how far back its parent is, and its label
 */

/**
 * @typedef {object} SampledEvent
 * @property {string} name
 * @property {string} noun "tick" or "sample"
 * @property {boolean} isTime its weights are nanoseconds
 * @property {boolean} isImported from folded stacks, which have no times and need not say where they were cut
 * @property {string} heading
 * @property {string[]} hints
 */

/** @typedef {{ host: string, process: string, pid: number, name: string, tid: number, instance: string }} Thread */

/**
 * @typedef {object} Times
 * @property {number} originMs since the Unix epoch
 * @property {number} since where the first slice starts
 * @property {number} until where the last one ends, perhaps early
 * @property {number} sliceLength
 * @property {number} slices
 * @property {[number, number][]} recorded
 */

/** @typedef {{ file: string, number: number, inlined: string, source: string, self: Cost[] }} SourceLine */

/**
 * @typedef {object} Instruction
 * @property {number} offset
 * @property {string} text
 * @property {number} line an index of the listing's lines, or -1
 * @property {number} folded how many instructions without ticks are left out before it
 * @property {Cost[]} self
 */

/**
 * One function's annotation. Each list of costs has one for each event.
 * @typedef {object} Listing
 * @property {number} label
 * @property {Cost[]} self
 * @property {string[]} notes
 * @property {SourceLine[]} lines
 * @property {{ instructions: Instruction[], folded: number }[]} bodies the hottest compilations
 * @property {number} compilations
 */

/**
 * @typedef {object} ProfileFields
 * @property {"profile"} kind
 * @property {SampledEvent[]} events
 * @property {Thread[]} threads
 * @property {Times | null} times
 * @property {number} lost
 * @property {number[][]} cells for each event, five numbers a cell: node, thread, slice, ticks and weight
 * @property {Listing[]} listings
 */

/** @typedef {TreeData & ProfileFields} ProfileData */

/**
 * A row of `diff`. A cost is a weight times its side's scale, and the old one is first. A row that
 * --top or --cutoff leaves out of the table is `unlisted`.
 * @typedef {{ label: number, verdict: "more" | "less" | "in step" | "noise", costs: number[], margin: number, unlisted?: true }} Change
 */

/**
 * @typedef {object} DiffFields
 * @property {"diff"} kind
 * @property {string} heading
 * @property {string[]} hints
 * @property {"second" | "run" | "share"} basis
 * @property {boolean} withCallees
 * @property {{ scale: number, noun: string, isTime: boolean }[]} sides
 * @property {Change} all
 * @property {Change[]} rows ranked
 * @property {number[][]} cells for each side, three numbers a cell: node, ticks and weight
 */

/** @typedef {TreeData & DiffFields} DiffData */

/** @returns {Promise<ProfileData | DiffData>} */
export function loadData() {
	const packed = atob(byId("data").textContent ?? "");
	const bytes = new Uint8Array(packed.length);

	for (let i = 0; i < packed.length; i++)
		bytes[i] = packed.charCodeAt(i);
	return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
}
