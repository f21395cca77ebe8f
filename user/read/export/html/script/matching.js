/* What the text of a search means, and which labels it matches. */

/** @import { Label } from "./data.js" */
/** @import { Tree } from "./tree.js" */

/**
 * @typedef {object} Matches
 * @property {Uint8Array} labels
 * @property {Uint8Array} nodes those with a match in their stack
 * @property {string} how "", or a remark on how the text was taken
 */

const SPECIAL = /[\\^$.*+?()[\]{}|]/g;
/** A regex engine takes about a second for this many steps. */
const MOST_STEPS = 2e9;

/** @param {Label} label */
const namesOf = ({ name }) => [name];

/** @param {Label} label */
const filesOf = ({ library, path }) => path ? [library, path] : [library];

/**
 * @param {string} text
 * @param {string} flags
 */
function regexOf(text, flags) {
	try {
		const regex = new RegExp(text, flags);

		// An engine finds that a regex is too large only when it first runs it.
		regex.test("");
		return regex;
	} catch {
		return null;
	}
}

/**
 * Whether a regex surely ends soon on all these labels, judged by how many ways it could try to match each of them.
 * @param {string} text
 * @param {Label[]} labels
 */
function isQuick(text, labels) {
	const bare = text.replace(/\\.|\[(\\.|[^\]\\])*\]?/gs, "x");
	const count = (/** @type {RegExp} */ pattern) => bare.match(pattern)?.length ?? 0;
	const repeats = count(/[*+{]/g);
	const choices = (count(/\|/g) + 1) ** Math.max(count(/\(/g), 1) * 2 ** count(/\?/g);
	let steps = 0;

	if (/\\[1-9k]/.test(text) || /\)[*+{]/.test(bare) || repeats > 8)
		return false;
	for (const { length } of labels.flatMap((label) => [...namesOf(label), ...filesOf(label)])) {
		let ways = 1;

		for (let cut = 1; cut <= repeats + 1; cut++)
			ways *= (length + cut) / cut;
		steps += ways * choices * text.length;
	}
	return steps <= MOST_STEPS;
}

/**
 * Takes the text in the first way that matches anything: as part of a name, as part of a file's name, and then as a
 * regex for each. So a pasted "operator()" finds itself, and "serve" does not find all of server.py.
 * @param {Tree} tree
 * @param {string} text
 * @param {{ ignoresCase: boolean, isTrusted: boolean }} options
 * @returns {Matches | null} null if the text is not trusted, and is a regex that could hang the page
 */
export function findMatches(tree, text, { ignoresCase, isTrusted }) {
	const folded = (/** @type {string} */ name) => ignoresCase ? name.toLowerCase() : name;
	const plain = folded(text.trim() || text);
	const isSpecial = text.search(SPECIAL) >= 0;
	/** @type {(test: (text: string) => boolean, how: string) => Matches | undefined} */
	const attempt = (test, how) => {
		for (const textsOf of [namesOf, filesOf]) {
			const labels = Uint8Array.from(tree.labels, (label) => Number(label.kind !== "process" && textsOf(label).some(test)));

			if (labels.includes(1))
				return { labels, nodes: tree.under(labels), how: textsOf === filesOf ? "by file" : how };
		}
		return undefined;
	};
	const literal = attempt((name) => folded(name).includes(plain), isSpecial ? "as plain text" : "");

	if (literal)
		return literal;
	if (isSpecial && !isTrusted && !isQuick(text, tree.labels))
		return null;

	const regex = isSpecial ? regexOf(text, ignoresCase ? "i" : "") : null;

	return (regex && attempt((name) => name !== "" && regex.test(name), "")) ??
		{ labels: new Uint8Array(tree.labels.length), nodes: new Uint8Array(tree.size), how: isSpecial && !regex ? "as plain text" : "" };
}
