// What the tests of JavaScript's lines record. See tests/live/support/language.h for the arguments.
// In the scene "chain", each line that a function can be at ends with that function's name.
'use strict';

const { runInThisContext } = require('vm');

const [scene, milliseconds] = process.argv.slice(2);

let deadline = 0;
let roundsInACall = 20;
let sink = 0;

function used() {
	const { user, system } = process.cpuUsage();

	return (user + system) / 1000;
}

function spin(rounds, value) { // spin
	for (let i = 0; i < rounds; i++) { // spin
		if (value < 0) { // spin
			sink = [value, i, rounds].map(String).join(' ').repeat(i).length + sink * value;
		}
		value = (value * 31 + i) & 0xffffff; // spin
	}
	return value; // spin
}

// Its script has two bytes for each character, and starts on line 101 of a file that does not exist.
const relay = runInThisContext('// →\n(function relay(work, n, value) {\n\treturn work(n, value);\n})', {
	filename: '/nowhere/relay.js',
	lineOffset: 100,
});

function middle(value) { // middle
	return relay(spin, roundsInACall, value); // middle calls
}

function outer() { // outer
	for (let i = 0; i < 10; i++) { // outer
		sink = middle(sink); // outer calls
	}
} // outer

function chain() {
	while (used() < deadline) {
		outer(); // chain calls
	}
}

// All these scripts have one name and one length. Each function is on the line that its name ends with.
function fresh(line) {
	const source = `${'\n'.repeat(line - 1).padEnd(100)}(() => {
		function in${line}(i) { return { i, text: [i] }; }
		return function at${line}(n) { let kept; for (let i = 0; i < n; i++) kept = in${line}(i); return kept; };
	})()`;

	return runInThisContext(source.replace(/\n\t+/g, ' '), 'fresh.js');
}

function churn() {
	for (let i = 0; used() < deadline; i++) {
		const work = fresh(10 + ((i * 7) % 89));

		for (let j = i % 8; j >= 0; j--) sink = work(20000);
	}
}

// V8 discards the code of `host`, in which `guest` is inlined, while a frame of it waits for `linger` to return.
let discard;

function linger(isForGood) {
	if (!isForGood) return;
	discard();
	chain();
}

function guest(isForGood) {
	linger(isForGood); // guest calls
}

function host(isForGood) {
	guest(isForGood); // host calls
}

function discarded() {
	const native = (call, argument) => new Function('f', `return %${call}(f)`)(argument);

	native('NeverOptimizeFunction', linger);
	for (const warmed of [guest, host]) native('PrepareFunctionForOptimization', warmed);
	for (let i = 0; i < 20; i++) host(false);
	native(process.execArgv.includes('--maglev') ? 'OptimizeMaglevOnNextCall' : 'OptimizeFunctionOnNextCall', host);
	host(false);
	discard = () => native('DeoptimizeFunction', host);
	host(true);
}

// The compilers go by counts of calls, so these are enough for them on any machine.
for (let i = 0; i < 20000; i++) {
	roundsInACall = 10 + (i % 2);
	outer();
}
roundsInACall = 20000;
process.kill(process.pid, 'SIGSTOP');
deadline = used() + Number(milliseconds);
({ chain, churn, discarded })[scene]();
process.kill(process.pid, 'SIGSTOP');
