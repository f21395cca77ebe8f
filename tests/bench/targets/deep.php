<?php
// Works 35 frames deep, as runtime_cost.h describes.

const STOP_SIGNAL = 19;

function work()
{
    $rows = array_map(fn($id) => ['id' => $id, 'name' => (string)($id * $id)], range(1, 9000));
    usort($rows, fn($a, $b) => strcmp($a['name'], $b['name']));
    json_decode(json_encode($rows), true);
}

for ($depth = 0; $depth < 32; $depth++) {
    eval(sprintf('function layer_%d() { %s(); }', $depth + 1, $depth ? "layer_$depth" : 'work'));
}

function lap()
{
    $start = hrtime(true);
    layer_32();
    return (hrtime(true) - $start) / 1e9;
}

while (true) {
    posix_kill(getmypid(), STOP_SIGNAL);
    for ($seconds = []; count($seconds) < 40;) {
        $seconds[] = lap();
    }
    sort($seconds);
    file_put_contents('lap', "$seconds[20]\n");
}
