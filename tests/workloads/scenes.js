// What the tests of Node.js record. See tests/live/support/language.h for the arguments.
'use strict';

const { runInThisContext } = require('vm');
const { Worker, isMainThread, workerData } = require('worker_threads');

const [scene, milliseconds, nonstop] = isMainThread ? process.argv.slice(2) : workerData;
const WARM_UP_MS = 100;
// Converted in main(), it would add a call to the recorded chains.
const PLAY_MS = Number(milliseconds);

let deadline = 0;
// Results go here, so that no compiler drops the work.
const sink = { value: 0 };

function used() {
	const { user, system } = process.cpuUsage();

	return (user + system) / 1000;
}

function spent() {
	return used() > deadline;
}

function hot(rounds) {
	let value = 1;

	for (let i = 0; i < rounds; i++) value = (value * 31 + i) & 0xffffff;
	return value;
}

function callback(rounds) {
	sink.value ^= hot(rounds);
}

function chain() {
	while (!spent()) [3000000, 3000000, 3000000].forEach(callback);
}

// Each of these is little more than a prologue and an epilogue, and is called by one function only.
function tinyLeft(value) {
	return value + 1;
}

function tinyRight(value) {
	return value - 1;
}

function left(value) {
	return tinyLeft(value, 0, 0) + 1;
}

function right(value) {
	return tinyRight(value) - 1;
}

function many() {
	for (let i = 0; i < 100000; i++) sink.value = right(left(i));
}

function calls() {
	while (!spent()) many();
}

// C code that uses the frame pointer for its data, both below JavaScript and between two runs of it.
const [zlib, crypto] = scene === 'native' ? [require('zlib'), require('crypto')] : [];
const noise = Buffer.alloc(200000, Buffer.from(Array.from({ length: 251 }, (_, i) => (i * i) % 251)));

function squeeze() {
	sink.value ^= zlib.deflateSync(noise).length;
}

function digest() {
	for (let i = 0; i < 10; i++) sink.value ^= crypto.createHash('sha256').update(noise).digest()[0];
}

function toJSON() {
	squeeze();
	digest();
}

function native() {
	while (!spent()) JSON.stringify([{ toJSON }]);
}

// Functions that differ in nothing but their names die young, and each is soon where the other was.
let serial = 0;

function fresh(name) {
	const source = `(function ${name}() {
		const kept = [];
		for (let i = 0; i < 3000; i++) kept.push({ i, text: 'x' + i });
		return kept.length + ${serial++};
	})`;

	return runInThisContext(source, `${name}.js`);
}

function callEven(work) {
	sink.value ^= work();
}

function callOdds(work) {
	sink.value ^= work();
}

function churn() {
	// The collector's own threads use most of the process's time.
	deadline += 2 * (deadline - used());
	while (!spent()) {
		callEven(fresh('even'));
		callOdds(fresh('odds'));
	}
}

// Each of these keeps its name in another way, and calls the next.
function links() {
	const locals = Array.from({ length: 100 }, (_, i) => `v${i}`);
	const crowded = runInThisContext(
		`(function crowded(next) { let ${locals}; next(); return () => [${locals}]; })`,
		Buffer.alloc(600, 'x').toString(),
	);
	const evaluated = new Function('return function evaluated(next) { next(); }')();
	const someLibrary = { innerNamespace: {} };

	someLibrary.innerNamespace.inferred = function (next) {
		next();
	};

	function größe𝒳(next) {
		const few = 1;

		next();
		return () => few;
	}

	class Shape {
		constructor(next) {
			this.method(next);
		}

		method(next) {
			next();
		}
	}

	return { crowded, evaluated, inferred: someLibrary.innerNamespace.inferred, größe𝒳, Shape };
}

function names() {
	const { crowded, evaluated, inferred, größe𝒳, Shape } = links();

	new Shape(crowded.bind(null, evaluated.bind(null, inferred.bind(null, größe𝒳.bind(null, () => chain())))));
}

// Its export counts its argument down in a loop, and then calls its import.
function instantiate() {
	const section = (id, ...bytes) => [id, bytes.length, ...bytes];
	const body = [0, 0x03, 0x40, 0x20, 0, 0x41, 1, 0x6b, 0x22, 0, 0x0d, 0, 0x0b, 0x41, 0x90, 0xa1, 0x0f, 0x10, 0, 0x0b];
	const bytes = [
		...[0, 0x61, 0x73, 0x6d, 1, 0, 0, 0],
		...section(1, 1, 0x60, 1, 0x7f, 0),
		...section(2, 1, 1, 0x61, 1, 0x62, 0, 0),
		...section(3, 1, 0),
		...section(7, 1, 1, 0x66, 0, 1),
		...section(10, 1, body.length, ...body),
	];

	return new WebAssembly.Instance(new WebAssembly.Module(new Uint8Array(bytes)), { a: { b: callback } }).exports.f;
}

let countDown;

function wasm() {
	countDown ??= instantiate();
	while (!spent()) countDown(2000000);
}

function regexp() {
	const letters = 'a'.repeat(18);

	while (!spent()) sink.value ^= /^(a+)+b/.test(letters);
}

function stop() {
	if (!nonstop) process.kill(process.pid, 'SIGSTOP');
}

function playFor(duration) {
	deadline = used() + duration;
	({ chain, calls, native, churn, names, wasm, regexp, workers: chain })[scene]();
}

// From here the callers are the same in every release, and V8's compilers have done their work before the stop.
function main() {
	if (!nonstop) playFor(WARM_UP_MS);
	if (isMainThread) stop();
	playFor(PLAY_MS);
	if (isMainThread) stop();
}

if (scene === 'workers' && isMainThread) {
	stop();
	for (let i = 0; i < 2; i++) new Worker(__filename, { workerData: [scene, milliseconds, 'nonstop'] });
} else {
	setImmediate(main);
}
