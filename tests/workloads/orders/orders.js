// Serves orders for MILLISECONDS of CPU time. findDuplicates searches an array where a set would do.
"use strict";

function findDuplicates(orders) {
	const seen = [];
	let duplicates = 0;
	for (const order of orders) {
		if (seen.includes(order)) duplicates++;
		seen.push(order);
	}
	return duplicates;
}

function render(orders) {
	return JSON.stringify(orders.map((id) => ({ id }))).length;
}

function handle(orders) {
	return findDuplicates(orders) + render(orders);
}

function serve(milliseconds) {
	const orders = Array.from({ length: 2000 }, (_, number) => `order-${number % 1800}`);
	const start = process.cpuUsage();
	let sum = 0;
	for (let used = 0; used < milliseconds * 1000; ) {
		sum += handle(orders);
		const { user, system } = process.cpuUsage(start);
		used = user + system;
	}
	return sum;
}

process.exitCode = serve(Number(process.argv[2])) > 0 ? 0 : 1;
