/*
 * Names a frame in a few characters, however deep it is. Its name in the address is its function's, then "~" and a hash
 * of its whole path. If no frame has that hash any more, the function's name still finds something near.
 */

import { pathToNode } from "./frames.js";

/** @import { Leaves, Tree } from "./tree.js" */

const LONGEST_NAME = 60;
const FNV_START = 0x811c9dc5;
const FNV_PRIME = 0x01000193;

/**
 * @param {number} hash
 * @param {number} part
 */
function mixed(hash, part) {
	const product = Math.imul(hash ^ part, FNV_PRIME);

	return product ^ product >>> 15;
}

/** @param {string} text */
function hashOf(text, hash = FNV_START) {
	for (let i = 0; i < text.length; i++)
		hash = mixed(hash, text.charCodeAt(i));
	return hash;
}

/** @param {string} name */
function shortened(name) {
	return name.length <= LONGEST_NAME ? name : name.slice(0, LONGEST_NAME).replace(/[\ud800-\udbff]$/, "");
}

export class PathNames {
	#tree;
	/** @type {Int32Array} by label */
	#hashes;

	/** @param {Tree} tree */
	constructor(tree) {
		const taken = new Set();

		this.#tree = tree;
		this.#hashes = Int32Array.from(tree.labels, ({ name, library }) => {
			let hash = hashOf(library, hashOf(name));

			// Overloads have the same name and library, so they go by their order.
			while (taken.has(hash))
				hash = hash + 1 | 0;
			taken.add(hash);
			return hash;
		});
	}

	/** @param {number[]} path */
	nameOf(path) {
		const hash = path.reduce((sum, label) => mixed(sum, this.#hashes[label]), FNV_START);

		return path.length ? `${shortened(this.#tree.labels[path[path.length - 1]].name)}~${(hash >>> 0).toString(36)}` : "";
	}

	/**
	 * Whether `text` asks for the frame at `path`. People leave out the hash.
	 * @param {string} text
	 * @param {number[]} path
	 */
	fits(text, path) {
		return text === this.nameOf(path) || path.length > 0 && text === this.#tree.labels[path[path.length - 1]].name;
	}

	/**
	 * Marks the labels that `text` may end in, and gives its hash, or NaN.
	 * @param {string} text
	 */
	parse(text) {
		const [, name, digits] = /^(.*)~([0-9a-z]{1,7})$/s.exec(text) ?? [];
		const marks = Uint8Array.from(this.#tree.labels, (label, i) => Number(i > 0 && (label.name === text || shortened(label.name) === name)));

		return { marks, hash: digits ? parseInt(digits, 36) | 0 : NaN };
	}

	/**
	 * Returns the label of the function that `text` names, or -1.
	 * @param {string} text
	 */
	findLabel(text) {
		const { marks, hash } = this.parse(text);
		const exact = marks.findIndex((mark, label) => mark > 0 && mixed(FNV_START, this.#hashes[label]) === hash);

		return exact >= 0 ? exact : marks.indexOf(1);
	}

	/**
	 * Returns the very path from the roots that `text` names, if there is one.
	 * @param {string} text
	 */
	findTopDown(text) {
		const { marks, hash } = this.parse(text);
		const { size, parent, label } = this.#tree;
		const hashes = new Int32Array(size).fill(FNV_START, 0, 1);

		for (let node = 1; node < size; node++) {
			hashes[node] = mixed(hashes[parent[node]], this.#hashes[label[node]]);
			if (hashes[node] === hash && marks[label[node]])
				return pathToNode(this.#tree, node);
		}
		return undefined;
	}

	/**
	 * Likewise for a path from one of `leaves` towards the root.
	 * @param {string} text
	 * @param {Leaves} leaves
	 */
	findInverted(text, leaves) {
		const { marks, hash } = this.parse(text);
		const { parent, label } = this.#tree;

		for (const leaf of leaves) {
			for (let node = leaf, sum = FNV_START, depth = 1; node; node = parent[node], depth++) {
				sum = mixed(sum, this.#hashes[label[node]]);
				if (sum === hash && marks[label[node]])
					return pathToNode(this.#tree, leaf).reverse().slice(0, depth);
			}
		}
		return undefined;
	}
}
