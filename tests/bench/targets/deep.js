// Works 35 frames deep, as runtime_cost.h describes.
'use strict';

const { writeFileSync } = require('fs');
const { setFlagsFromString } = require('v8');
const { runInThisContext } = require('vm');

// V8 would in time inline all the layers into one frame.
setFlagsFromString('--no-turbo-inlining');
setFlagsFromString('--no-maglev-inlining');

globalThis.layer_0 = function work() {
	const rows = Array.from({ length: 15000 }, (_, id) => ({ id, name: String(id * id) }));

	JSON.parse(JSON.stringify(rows.sort((a, b) => (a.name < b.name ? -1 : 1))));
};
for (let depth = 0; depth < 31; depth++) runInThisContext(`function layer_${depth + 1}() { layer_${depth}(); }`);

function lap() {
	const start = performance.now();

	globalThis.layer_31();
	return (performance.now() - start) / 1000;
}

// Here one frame of Node.js's own is above it. Releases differ in how many are above a module's code.
setImmediate(function laps() {
	for (;;) {
		const seconds = [];

		process.kill(process.pid, 'SIGSTOP');
		while (seconds.length < 40) seconds.push(lap());
		writeFileSync('lap', `${seconds.sort((a, b) => a - b)[20]}\n`);
	}
});
