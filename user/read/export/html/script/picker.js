/* The menus of hosts, processes and threads. Each offers only what passes the menus before it. */

import { byId } from "./dom.js";
import { countText, percentText } from "./format.js";

/** @import { Thread } from "./data.js" */

/** @typedef {{ value: string, text: string }} Choice */
/** @typedef {Choice & { weight: number, members: Map<string, Choice & { weight: number }> }} Group */

/**
 * @typedef {object} Menu
 * @property {HTMLSelectElement} select
 * @property {string} all
 * @property {(thread: Thread) => Choice} groupOf
 * @property {(thread: Thread) => Choice} memberOf a group with several members lists them too
 */

/**
 * @param {string} text
 * @param {...(string | number)} identity
 */
function choice(text, ...identity) {
	return { text, value: JSON.stringify(identity) };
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
		all: "All hosts",
		groupOf: ({ host }) => choice(host, host),
		memberOf: ({ host }) => choice(host, host),
	}, {
		select: select("process"),
		all: "All processes",
		groupOf: ({ process }) => choice(process, process),
		memberOf: ({ host, process, pid, instance }) => choice(withId(process, pid) + where(host), host, process, pid, instance),
	}, {
		select: select("thread"),
		all: "All threads",
		groupOf: ({ name }) => choice(name, name),
		memberOf: ({ host, name, tid, instance }) => choice(withId(name, tid) + where(host), host, name, tid, instance),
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
function fillMenu({ select, all, groupOf, memberOf }, offered) {
	/** @type {Map<string, Group>} */
	const groups = new Map();
	const whole = offered.reduce((sum, { weight }) => sum + weight, 0);
	const { value } = select;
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

		add(members.length > 1 ? `${group.text} ×${countText(members.length)}` : members[0].text, group, group.weight);
		for (const member of members.length > 1 ? members : [])
			add(`\u2003${member.text}`, member, member.weight);
	}
	select.value = value;
	select.selectedIndex = Math.max(select.selectedIndex, 0);
	select.classList.toggle("chosen", select.value !== "");
	select.hidden = select.length <= 2 && !select.value;
}

export class Picker {
	/** @type {Float64Array} */
	#weights = new Float64Array();

	/**
	 * @param {Thread[]} threads
	 * @param {() => void} changed
	 */
	constructor(threads, changed) {
		this.threads = threads;
		this.menus = makeMenus(threads.some(({ host }) => host !== threads[0].host));
		/** By thread: whether it passes all the menus. */
		this.picked = new Uint8Array(threads.length);
		for (const { select } of this.menus) {
			select.addEventListener("change", () => {
				this.offer(this.#weights);
				changed();
			});
		}
	}

	/** @param {Float64Array} weights by thread, over the whole time */
	offer(weights) {
		let left = this.threads.map((thread, index) => ({ thread, index, weight: weights[index] }))
			.filter(({ weight }) => weight > 0);

		this.#weights = weights;
		for (const menu of this.menus) {
			fillMenu(menu, left);

			const { value } = menu.select;

			if (value)
				left = left.filter(({ thread }) => menu.groupOf(thread).value === value || menu.memberOf(thread).value === value);
		}
		this.picked.fill(Number(this.menus.every(({ select }) => !select.value)));
		for (const { index } of left)
			this.picked[index] = 1;
	}
}
