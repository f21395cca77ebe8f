<?php
// Serves orders for MILLISECONDS of CPU time. find_duplicates searches an array where its keys would do.

function find_duplicates($orders)
{
    $seen = [];
    $duplicates = 0;
    foreach ($orders as $order) {
        if (in_array($order, $seen)) {
            $duplicates++;
        }
        $seen[] = $order;
    }
    return $duplicates;
}

function render($orders)
{
    return strlen(json_encode(array_map(fn ($id) => ['id' => $id], $orders)));
}

function handle($orders)
{
    return find_duplicates($orders) + render($orders);
}

function cpu_ms()
{
    $usage = getrusage();
    return ($usage['ru_utime.tv_sec'] + $usage['ru_stime.tv_sec']) * 1000
        + ($usage['ru_utime.tv_usec'] + $usage['ru_stime.tv_usec']) / 1000;
}

function serve($milliseconds)
{
    $orders = array_map(fn ($number) => 'order-' . $number % 900, range(0, 999));
    for ($end = cpu_ms() + $milliseconds; cpu_ms() < $end;) {
        handle($orders);
    }
}

serve((int) $argv[1]);
