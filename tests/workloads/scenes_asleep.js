// Makes the file "ready", and then sleeps for good under a known chain of calls.
'use strict';

function inner() {
	require('fs').writeFileSync('ready', '');
	Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
}

function outer() {
	inner();
}

outer();
