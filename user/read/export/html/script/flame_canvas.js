/* Lays frames out in rows, and paints the rows that are in view. */

import { blankCanvas } from "./dom.js";
import { withoutTemplates } from "./names.js";
import { frameColour, themed } from "./palette.js";

/** @import { Frame } from "./frames.js" */

export const ROW_HEIGHT = 19;
const LEAST_WIDTH = 1.5;
const TEXT_PADDING = 4;
const NOTE_GAP = 10;
const PARTS_HEIGHT = 3;

/**
 * A box shows its frame or, if `narrow` is not 0, that many of the frame's children that are too narrow to draw. A
 * gap in their place would look like self ticks.
 * @typedef {{ frame: Frame, x: number, width: number, narrow: number }} Box
 */

/** @typedef {{ colour: string, share: number }} Part */

/**
 * @typedef {object} Look
 * @property {string} fill
 * @property {string} ink
 * @property {string} text
 * @property {boolean} [isDotted] dots part the scopes of its text
 * @property {string} [note] follows the text where there is room for both
 * @property {Part[]} [parts] drawn as a bar along its foot
 * @property {boolean} [faded]
 * @property {boolean} [outlined]
 * @property {number} [matched] the share of a box of narrow frames that the search found
 */

/**
 * @param {Box} box
 * @param {Box[]} row receives the boxes of its frame's children
 */
function placeChildren(box, row) {
	const { children } = box.frame;
	const scale = box.width / box.frame.width;
	let x = box.x, shown = 0, rest = 0;

	for (const frame of children) {
		const width = frame.width * scale;

		if (width < LEAST_WIDTH) {
			rest += width;
		} else {
			row.push({ frame, x, width, narrow: 0 });
			x += width;
			shown++;
		}
	}
	if (rest >= 0.5)
		row.push({ frame: box.frame, x, width: rest, narrow: children.length - shown });
}

/**
 * The zoomed frame and those above it take the whole width.
 * @param {Frame} zoomed
 * @param {number} width
 */
export function layOut(zoomed, width) {
	/** @type {Box[][]} */
	const rows = [];

	for (let frame = /** @type {Frame | null} */ (zoomed); frame; frame = frame.parent)
		rows.push([{ frame, x: 0, width, narrow: 0 }]);
	rows.reverse();
	for (;;) {
		/** @type {Box[]} */
		const row = [];

		for (const box of rows[rows.length - 1]) {
			if (!box.narrow)
				placeChildren(box, row);
		}
		if (!row.length)
			return rows;
		rows.push(row);
	}
}

/**
 * Shortens a name to fit. It loses its templates' arguments first, and then its outer scopes, since its neighbours share those.
 * @param {CanvasRenderingContext2D} context
 * @param {Look} look
 * @param {number} room
 */
function fitText(context, { text: name, isDotted }, room) {
	const outerScope = isDotted ? /^…?[\w$<>/]+(::|[.#])(?=.)/ : /^…?\w+(<…>)?::/;
	const fits = name.length < room && context.measureText(name).width <= room;
	let text = fits ? name : withoutTemplates(name).slice(0, Math.ceil(room) + 200);

	while (outerScope.test(text) && context.measureText(text).width > room)
		text = text.replace(outerScope, "…");

	let length = Math.min(text.length, Math.floor(room / 3));

	while (length >= 2) {
		const part = length < text.length ? `${text.slice(0, length).replace(/[\ud800-\udbff]$/, "")}…` : text;
		const { width } = context.measureText(part);

		if (width <= room)
			return part;
		length = Math.min(length - 1, Math.floor(length * room / width));
	}
	return text.length === 1 ? text : "";
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {{ x: number, y: number, room: number }} place
 * @param {Look} look
 */
function paintText(context, { x, y, room }, look) {
	const { text, note, ink } = look;
	const fitted = fitText(context, look, room);
	const noteStart = note && fitted === text ? context.measureText(text).width + NOTE_GAP : Infinity;

	context.fillStyle = ink;
	context.fillText(fitted, x, y);
	if (note && noteStart < room && noteStart + context.measureText(note).width <= room) {
		context.globalAlpha = 0.68;
		context.fillText(note, x + noteStart, y);
	}
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Box} box
 * @param {number} y
 * @param {Look} look
 */
function paintBox(context, { x, width }, y, look) {
	const inner = width - Math.min(1, width / 4);

	context.globalAlpha = look.faded ? 0.5 : 1;
	context.fillStyle = look.fill;
	if (width < 8) {
		context.fillRect(x, y, inner, ROW_HEIGHT - 1);
	} else {
		context.beginPath();
		context.roundRect(x, y, inner, ROW_HEIGHT - 1, 2.5);
		context.fill();
	}
	look.parts?.reduce((left, { colour, share }) => {
		context.fillStyle = colour;
		context.fillRect(left, y + ROW_HEIGHT - 1 - PARTS_HEIGHT, inner * share, PARTS_HEIGHT);
		return left + inner * share;
	}, x);
	context.globalAlpha = 1;
	if (look.matched) {
		context.fillStyle = frameColour("match");
		context.fillRect(x + inner * (1 - look.matched), y, inner * look.matched, ROW_HEIGHT - 1);
	}
	if (look.outlined)
		context.strokeRect(x + 0.75, y + 0.75, Math.max(inner - 1.5, 0), ROW_HEIGHT - 2.5);
	if (width >= 26)
		paintText(context, { x: x + TEXT_PADDING, y: y + ROW_HEIGHT / 2, room: inner - 1.5 * TEXT_PADDING }, look);
}

/**
 * @param {HTMLCanvasElement} canvas
 * @param {Box[][]} rows
 * @param {{ top: number, width: number, height: number }} view
 * @param {(box: Box) => Look} lookOf
 */
export function paintRows(canvas, rows, { top, width, height }, lookOf) {
	const context = blankCanvas(canvas, width, height);
	const end = Math.min(rows.length, Math.ceil((top + height) / ROW_HEIGHT));

	canvas.style.width = `${width}px`;
	canvas.style.height = `${height}px`;
	context.font = `11.5px ${themed("sans")}`;
	context.strokeStyle = themed("ink");
	context.lineWidth = 1.5;
	for (let depth = Math.floor(top / ROW_HEIGHT); depth < end; depth++) {
		for (const box of rows[depth])
			paintBox(context, box, depth * ROW_HEIGHT - top, lookOf(box));
	}
}
