/* The data that sysprof puts into the page. Times are in nanoseconds, from the start of the earliest recording. */

import { byId } from "./dom.js";

/** @typedef {"native" | "kernel" | "language" | "JIT" | "inlined" | "unknown" | "truncated" | "process"} Kind */

/**
 * @typedef {object} Label
 * @property {string} name
 * @property {string} library for a script's function, its file and the line at which it begins
 * @property {Kind} kind "JIT" is generated code that is of no known language, such as a runtime's stubs
 * @property {string} [language] such as "Python", for the frames that the language's switch keeps
 * @property {string} [builtInto] the language, in place of that, for a function that is part of its runtime
 * @property {string} [path] of its script
 * @property {true} [isPlumbing] it is part of an interpreter
 */

/** @typedef {"running" | "runnable" | "sleeping" | "uninterruptible"} State */
/** @typedef {{ state: State, wait: string }} Activity `wait` is a kind of wait, such as "lock", or "" */
/** @typedef {"none" | "some" | "most"} InLanguage how many of the stacks have frames of a language */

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
 * @property {boolean} isWall its ticks are stretches of threads' lives, and have states
 * @property {number[]} idleThreads those that only ever waited for work
 * @property {boolean} isImported from another tool's file, which need not say where its stacks were cut
 * @property {boolean} hasTimes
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
 * @property {boolean} byClock times are shown by the clock, and not as offsets
 * @property {number[]} covered by slice: how much of it some recording covers
 * @property {number[]} stretches the first slice of each. A stretch is the slices whose cells are summed under the first of
 *   them, which keeps the page of a long time small. Slices are joined only if they are alike
 * @property {number[][]} weights for each event, by slice: the weight of all its samples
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
 * A cell is the samples that are alike in all that the page tells apart. The tree holds each stack that has frames of a
 * language twice: whole, and with only those frames. A line path is those frames with the line that each was on, since
 * the tree itself merges lines. Line path 0 is the empty one.
 * @typedef {object} ProfileFields
 * @property {"profile"} kind
 * @property {SampledEvent[]} events
 * @property {Thread[]} threads
 * @property {Times | null} times
 * @property {number} lost
 * @property {Activity[]} activities
 * @property {InLanguage} inLanguage
 * @property {boolean} endsWaits most of the stacks that the switch shortens are of a wall event, and have no frames of a language
 * @property {number[]} linePaths three numbers each: how far back its caller's is, a label, and a line or 0
 * @property {[string, [number, string][]][]} sources with --source-dir: for the path of a script, the text of those lines
 * @property {number[][]} cells for each event, eight numbers a cell: node, thread, slice, ticks, weight, activity, the node
 *   that the language's switch puts in its place or 0, and line path. For a wall event's stack with no frames of a language, that
 *   node is the innermost of the program's own functions
 * @property {Listing[]} listings
 */

/** @typedef {TreeData & ProfileFields} ProfileData */

/**
 * A row of `diff`. A cost is a weight times its side's scale, and the old one is first. A row that
 * --top or --cutoff leaves out of the table is `unlisted`.
 * @typedef {{ label: number, verdict: "more" | "less" | "in step" | "noise", costs: number[], margin: number, unlisted?: true }} Change
 */

/**
 * @typedef {object} Comparison
 * @property {Change[]} rows ranked
 * @property {number[][]} cells for each side, three numbers a cell: node, ticks and weight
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
 * @property {InLanguage} inLanguage
 * @property {Comparison[]} comparisons of all frames and then, unless `inLanguage` is "none", of the language's alone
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
