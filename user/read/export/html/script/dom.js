/* Names reach the document only as text nodes: nothing here parses markup, and the page's policy forbids it. */

/** @param {string} id */
export function byId(id) {
	return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {...(Node | string)} children
 */
export function element(tag, className = "", ...children) {
	const made = document.createElement(tag);

	if (className)
		made.className = className;
	made.append(...children);
	return made;
}

/**
 * Clears a canvas and gives it a size in CSS pixels, sharp on any screen.
 * @param {HTMLCanvasElement} canvas
 * @param {number} width
 * @param {number} height
 */
export function blankCanvas(canvas, width, height) {
	const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));

	canvas.width = Math.round(width * devicePixelRatio);
	canvas.height = Math.round(height * devicePixelRatio);
	context.scale(devicePixelRatio, devicePixelRatio);
	context.textBaseline = "middle";
	return context;
}

/**
 * @param {MouseEvent} at
 * @param {string[]} lines
 */
export function showTooltip(at, lines) {
	const gap = 14;
	const tooltip = byId("tooltip");

	tooltip.replaceChildren(...lines.map((line) => element("p", "", line)));
	tooltip.hidden = false;

	const x = Math.min(at.clientX + gap, document.documentElement.clientWidth - tooltip.offsetWidth - 4);
	const fitsBelow = at.clientY + gap + tooltip.offsetHeight < innerHeight;

	tooltip.style.translate = `${Math.max(x, 0)}px ${at.clientY + (fitsBelow ? gap : -gap - tooltip.offsetHeight)}px`;
}

export function hideTooltip() {
	byId("tooltip").hidden = true;
}

/**
 * Runs the action of a key that is pressed in `target`. If the action returns false, the key passes on.
 * @param {GlobalEventHandlers} target
 * @param {Record<string, (event: KeyboardEvent) => boolean | void>} actions
 */
export function onKeys(target, actions) {
	target.addEventListener("keydown", (event) => {
		if (event.ctrlKey || event.metaKey || event.altKey || !Object.hasOwn(actions, event.key))
			return;
		if (actions[event.key](event) !== false) {
			event.preventDefault();
			event.stopPropagation();
		}
	});
}

/**
 * Makes a button stay pressed until it is pressed again.
 * @param {HTMLElement} button
 * @param {() => void} changed
 */
export function onToggle(button, changed) {
	button.addEventListener("click", () => {
		button.ariaPressed = String(button.ariaPressed !== "true");
		changed();
	});
}
