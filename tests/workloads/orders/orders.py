"""Serves orders for MILLISECONDS of CPU time. find_duplicates searches a list where a set would do."""

import json
import sys
import time


def find_duplicates(orders):
    seen = []
    duplicates = 0
    for order in orders:
        if order in seen:
            duplicates += 1
        seen.append(order)
    return duplicates


def render(orders):
    return len(json.dumps([{"id": order} for order in orders]))


def handle(orders):
    return find_duplicates(orders) + render(orders)


def serve(seconds):
    orders = [f"order-{number % 900}" for number in range(1000)]
    end = time.process_time() + seconds
    while time.process_time() < end:
        handle(orders)


serve(int(sys.argv[1]) / 1000)
