/* The style sheet's colours, for canvases and swatches. */

import { byId, element } from "./dom.js";

/** @import { Label } from "./data.js" */

/** @type {Map<string, string>} a cache, which is emptied when the theme changes */
const themeValues = new Map();

/**
 * @param {string} key
 * @param {() => string} find
 */
function remembered(key, find) {
	let value = themeValues.get(key);

	if (value === undefined)
		themeValues.set(key, value = find());
	return value;
}

/** @param {string} name of a custom property, without its dashes */
export function themed(name) {
	return remembered(name, () => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`));
}

/** @param {string} name */
function hslOf(name) {
	return themed(name).trim().split(" ").map(Number);
}

/**
 * @param {string} name of a frame's colour
 * @param {number} turn for a shade of it, which is near from -1 to 1
 */
export function frameColour(name, turn = 0) {
	return remembered(`${name} ${turn}`, () => {
		const [hue, saturation, lightness] = hslOf(name);

		return `hsl(${hue + 6 * turn} ${saturation}% ${lightness + 3 * turn}%)`;
	});
}

/**
 * @param {string} name
 * @param {number} strength from 0, which is the steady colour, to 1
 */
export function changeColour(name, strength) {
	const [hue, ...strong] = hslOf(name);
	const [saturation, lightness] = hslOf("steady").slice(1).map((weak, i) => weak + (strong[i] - weak) * strength);

	return `hsl(${hue} ${(2 * saturation + strong[0]) / 3}% ${lightness}%)`;
}

/**
 * @param {string} text
 * @returns {number} from -1 to 1
 */
function turnOf(text) {
	let hash = text.length;

	for (let i = 0; i < Math.min(text.length, 32); i++)
		hash = (hash * 31 + text.charCodeAt(i)) % 65521;
	return hash % 7 / 3 - 1;
}

/**
 * A function keeps its shade in every view and file. The functions of one script have one shade.
 * @param {Label} label
 * @param {string} [colour] the name of the colour to take a shade of
 */
export function labelColour({ name, kind, library, path }, colour = kind) {
	if (colour === "language")
		return frameColour(colour, 2 * turnOf(path ? library.replace(/:.*/, "") : name));
	return frameColour(colour, colour === "process" ? 0 : turnOf(name) * (colour === kind ? 1 : 0.4));
}

/** @param {string} colour */
export function swatch(colour) {
	const made = element("i", "swatch");

	made.style.background = colour;
	return made;
}

/** @param {[string, string][]} entries a colour, and what it means */
export function showLegend(entries) {
	byId("legend").replaceChildren(...entries.map(([colour, text]) => element("li", "", swatch(colour), text)));
}

/**
 * Applies the system's theme whenever it changes, and the other one when the button is pressed.
 * @param {() => void} repaint
 */
export function followTheme(repaint) {
	const system = matchMedia("(prefers-color-scheme: dark)");
	const { dataset } = document.documentElement;
	/** @param {boolean} dark */
	const apply = (dark) => {
		dataset.theme = dark ? "dark" : "light";
		themeValues.clear();
		repaint();
	};

	system.addEventListener("change", () => apply(system.matches));
	byId("theme").addEventListener("click", () => apply(dataset.theme !== "dark"));
	apply(system.matches);
}
