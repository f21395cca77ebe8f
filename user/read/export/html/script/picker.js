/* The menus of hosts, processes and threads. Each offers only what passes the menus before it. */

import { byId } from "./dom.js";
import { countText, percentText } from "./format.js";

/** @import { Setting } from "./address.js" */
/** @import { Thread } from "./data.js" */

/** @typedef {{ value: string, text: string }} Choice */
/** @typedef {Choice & { weight: number, members: Map<string, Choice & { weight: number }> }} Group */

/**
 * @typedef {object} Menu
 * @property {HTMLSelectElement} select
 * @property {string} value what is chosen, or ""
 * @property {string} all
 * @property {(thread: Thread) => Choice} groupOf
 * @property {(thread: Thread) => Choice} memberOf a group with several members lists them too
 */

/**
 * @param {string} text
 * @param {...(string | number)} identity
 */
function choice(text, ...identity) {
	return { text, value: identity.join(":") };
}

/**
 * Imported stacks have no process or thread ids.
 * @param {string} name
 * @param {number} id
 */
function withId(name, id) {
	return id ? `${name} (${id})` : name;
}

/**
 * @param {boolean} severalHosts
 * @returns {Menu[]}
 */
function makeMenus(severalHosts) {
	const select = (/** @type {string} */ id) => /** @type {HTMLSelectElement} */ (byId(id));
	const where = (/** @type {string} */ host) => severalHosts ? ` on ${host}` : "";

	return [{
		select: select("host"),
		value: "",
		all: "All hosts",
		groupOf: ({ host }) => choice(host, host),
		memberOf: ({ host }) => choice(host, host),
	}, {
		select: select("process"),
		value: "",
		all: "All processes",
		groupOf: ({ process }) => choice(process, process),
		memberOf: ({ host, process, pid, instance }) => choice(withId(process, pid) + where(host), process, pid, host, instance),
	}, {
		select: select("thread"),
		value: "",
		all: "All threads",
		groupOf: ({ name }) => choice(name, name),
		memberOf: ({ host, name, tid, instance }) => choice(withId(name, tid) + where(host), name, tid, host, instance),
	}];
}

/**
 * @template {{ weight: number }} Item
 * @param {Map<string, Item>} items
 */
function heaviestFirst(items) {
	return [...items.values()].sort((a, b) => b.weight - a.weight);
}

/**
 * Refills a menu, and keeps its choice if it is still offered.
 * @param {Menu} menu
 * @param {{ thread: Thread, weight: number }[]} offered
 */
function fillMenu(menu, offered) {
	const { select, all, groupOf, memberOf } = menu;
	/** @type {Map<string, Group>} */
	const groups = new Map();
	const whole = offered.reduce((sum, { weight }) => sum + weight, 0);
	/** @type {(text: string, item: Choice, weight: number) => void} */
	const add = (text, item, weight) => select.add(new Option(`${text}  ·  ${percentText(weight, whole)}`, item.value));

	for (const { thread, weight } of offered) {
		const ofGroup = groupOf(thread), ofMember = memberOf(thread);
		const group = groups.get(ofGroup.value) ?? { ...ofGroup, weight: 0, members: new Map() };
		const member = group.members.get(ofMember.value) ?? { ...ofMember, weight: 0 };

		groups.set(group.value, group);
		group.members.set(member.value, member);
		group.weight += weight;
		member.weight += weight;
	}
	select.replaceChildren(new Option(all, ""));
	for (const group of heaviestFirst(groups)) {
		const members = heaviestFirst(group.members);

		if (members.length === 1 && members[0].value === menu.value)
			menu.value = group.value;
		add(members.length > 1 ? `${group.text} ×${countText(members.length)}` : members[0].text, group, group.weight);
		for (const member of members.length > 1 ? members : [])
			add(`\u2003${member.text}`, member, member.weight);
	}
	select.value = menu.value;
	select.selectedIndex = Math.max(select.selectedIndex, 0);
	menu.value = select.value;
	select.classList.toggle("chosen", select.value !== "");
	select.hidden = select.length <= 2 && !select.value;
}

export class Picker {
	/**
	 * @param {Thread[]} threads
	 * @param {() => void} changed
	 */
	constructor(threads, changed) {
		this.threads = threads;
		this.changed = changed;
		this.menus = makeMenus(threads.some(({ host }) => host !== threads[0].host));
		/** By thread: whether it passes all the menus. */
		this.picked = new Uint8Array(threads.length);
		/** @type {number[]} the threads that the last menu lists */
		this.listed = [];
		for (const menu of this.menus) {
			menu.select.addEventListener("change", () => {
				menu.value = menu.select.value;
				changed();
			});
		}
	}

	/** @returns {Setting[]} */
	settings() {
		return this.menus.map((menu) => ({
			key: menu.select.id,
			read: () => menu.value,
			apply: (text) => void (menu.value = text),
		}));
	}

	/**
	 * Chooses one thread, as the user would in its menu.
	 * @param {number} index or -1 for all
	 */
	pickThread(index) {
		const menu = this.menus[this.menus.length - 1];

		menu.value = index < 0 ? "" : menu.memberOf(this.threads[index]).value;
		this.changed();
	}

	/**
	 * Refills the menus, and sets `picked`.
	 * @param {Uint8Array} offered by thread: whether the menus list it
	 * @param {Float64Array} weights by thread, for the percents
	 */
	offer(offered, weights) {
		let left = this.threads.map((thread, index) => ({ thread, index, weight: weights[index] })).filter(({ index }) => offered[index]);

		for (const menu of this.menus) {
			fillMenu(menu, left);
			this.listed = left.map(({ index }) => index);

			const { value } = menu;

			if (value)
				left = left.filter(({ thread }) => menu.groupOf(thread).value === value || menu.memberOf(thread).value === value);
		}
		this.picked.fill(0);
		for (const { index } of left)
			this.picked[index] = 1;
	}
}
