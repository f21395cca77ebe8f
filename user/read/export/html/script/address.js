/*
 * Keeps the view in the fragment of the page's address, so that a link, a reload and Back all bring it back. The
 * fragment is a query string, with a key for each setting that is not as usual. It names things, and never numbers them,
 * so that a link still fits when the page is exported again.
 *
 * Anyone can write an address. So a setting takes only what the page has, and a notice tells the user of the rest.
 */

import { byId, element } from "./dom.js";
import { counted } from "./format.js";

/**
 * @typedef {object} Setting
 * @property {string} key
 * @property {string} [usual] the value that the address leaves out, if that is not ""
 * @property {() => string} read
 * @property {(text: string, isOwn: boolean) => string | void} apply takes what it can of the text, and draws nothing. It
 *   may return why it refused. `isOwn` says that the text was made on this page, and did not come from a link.
 * @property {(text: string) => boolean} [isMet] whether the view is what the text asked for, if it has several spellings
 * @property {boolean} [isTyped] a run of changes to it is one step for Back
 */

const MOST_COMPLAINTS = 6;
const MOST_QUOTED = 80;

/**
 * @param {string} key
 * @param {string} value
 */
function quoted(key, value) {
	const text = value ? `${key}=${value}` : key;
	const plain = text.slice(0, MOST_QUOTED).replace(/[\p{C}\p{Zl}\p{Zp}]/gu, "\ufffd");

	return element("code", "", element("bdi", "", plain + (text.length > MOST_QUOTED ? "…" : "")));
}

/** @param {(Node | string)[][]} complaints */
function showComplaints(complaints) {
	const rest = complaints.length - MOST_COMPLAINTS;

	byId("notice").hidden = !complaints.length;
	byId("dropped").replaceChildren(...complaints.slice(0, MOST_COMPLAINTS).map((parts) => element("li", "", ...parts)),
		...rest > 0 ? [element("li", "", `${counted(rest, "more part")} of it did not fit.`)] : []);
}

/**
 * A setting that is "1" while a button is pressed.
 * @param {string} key
 * @param {HTMLElement} button
 * @returns {Setting}
 */
export function buttonSetting(key, button) {
	return {
		key,
		usual: String(Number(button.ariaPressed === "true")),
		read: () => String(Number(button.ariaPressed === "true")),
		apply(text) {
			button.ariaPressed = String((text === "0" || text === "1" ? text : this.usual) === "1");
		},
	};
}

/**
 * A setting for a menu whose options never change.
 * @param {HTMLSelectElement} select
 * @returns {Setting}
 */
export function menuSetting(select) {
	return {
		key: select.id,
		usual: select.value,
		read: () => select.value,
		apply(text) {
			select.selectedIndex = Math.max([...select.options].findIndex(({ value }) => value === text), 0);
		},
	};
}

export class Address {
	/** @type {Setting[]} */
	#settings = [];
	/** @type {string[]} by setting: its value when the address was last read or written */
	#values = [];
	/** @type {Setting | undefined} the one that the last step changed, if it changed only one */
	#lastChanged;
	#isDue = false;
	#isKeyHeld = false;

	/**
	 * Shows the view that the address has, now and whenever it changes.
	 * @param {Setting[]} settings
	 * @param {() => void} show draws the page once all the settings are applied
	 */
	follow(settings, show) {
		const restore = () => this.#restore(show);
		const release = () => {
			this.#isKeyHeld = false;
			this.save();
		};

		this.#settings = settings;
		addEventListener("popstate", restore);
		addEventListener("keydown", (event) => this.#isKeyHeld = event.repeat, true);
		addEventListener("keyup", release, true);
		addEventListener("blur", release);
		byId("dismiss").addEventListener("click", () => showComplaints([]));
		restore();
	}

	/** All that one event changes is one step for Back. So is all that a held key changes, since browsers ration steps. */
	save() {
		if (this.#isDue || this.#isKeyHeld)
			return;
		this.#isDue = true;
		queueMicrotask(() => {
			this.#isDue = false;
			this.#write();
		});
	}

	/** @param {() => void} show */
	#restore(show) {
		const given = new URLSearchParams(location.hash.slice(1));
		const reasons = new Map(this.#settings.map((setting) =>
			[setting, setting.apply(given.get(setting.key) ?? setting.usual ?? "", history.state?.isOwn === true)]));
		const unused = new Map(this.#settings.map((setting) => [setting.key, setting]));

		show();
		this.#values = this.#settings.map((setting) => setting.read());
		this.#lastChanged = undefined;
		showComplaints([...given].flatMap(([key, value]) => {
			const setting = unused.get(key);
			const now = setting?.read() ?? "";

			if (!unused.delete(key) || !setting)
				return [["Dropped ", quoted(key, value), "."]];
			if (now === value || setting.isMet?.(value))
				return [];
			if (now !== (setting.usual ?? ""))
				return [["Changed ", quoted(key, value), " to ", quoted(key, now), "."]];
			return [["Dropped ", quoted(key, value), `. ${reasons.get(setting) ?? ""}`.trim()]];
		}));
	}

	#write() {
		const values = this.#settings.map((setting) => setting.read());
		const changed = this.#settings.filter((_, i) => values[i] !== this.#values[i]);
		const only = changed.length === 1 ? changed[0] : undefined;
		const isSameStep = only?.isTyped && only === this.#lastChanged && only.read() !== "";
		const url = new URL(location.href);

		if (!changed.length)
			return;
		this.#values = values;
		this.#lastChanged = only?.read() ? only : undefined;
		url.hash = new URLSearchParams(this.#settings.flatMap(({ key, usual = "" }, i) => values[i] === usual ? [] : [[key, values[i]]]))
			.toString().replaceAll("%7E", "~").replaceAll("%3A", ":");
		try {
			history[isSameStep ? "replaceState" : "pushState"]({ isOwn: true }, "", url);
		} catch {
			// A sandboxed frame, as in some CI systems' viewers, may not change its address. The page works without.
		}
	}
}
