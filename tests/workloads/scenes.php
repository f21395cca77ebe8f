<?php
// PHP's scenes, which are run as tests/live/support/language.h describes. The scene "requests" is served by php -S.

const STOP_SIGNAL = 19;

function cpu_ms()
{
    $usage = getrusage();
    return ($usage['ru_utime.tv_sec'] + $usage['ru_stime.tv_sec']) * 1e3
        + ($usage['ru_utime.tv_usec'] + $usage['ru_stime.tv_usec']) / 1e3;
}

function hot($laps = 2000000)
{
    for ($sum = $i = 0; $i < $laps; $i++) $sum = ($sum * 31 + $i) & 0xffff; // the hot line
    return $sum;
}

class Shop
{
    public function checkout()
    {
        $callback = function ($laps) {
            return hot($laps) + 1; // the closure's call
        };
        return array_map($callback, [LAPS, LAPS]); // the call of array_map
    }
}

function chain()
{
    return (new Shop)->checkout() ? 1 : 0;
}

// The interpreter saves its place at the call, and at nothing on the line after it.
function stale()
{
    getmypid(); // the saved line
    for ($i = 0; $i < 200000; $i++); // the unsaved line
    return $i;
}

function compiling()
{
    static $code;
    $code ??= 'if (0) {' . str_repeat('$a = f($b, 1) + 2;', 3000) . '}';
    eval($code); // the compiled line
}

function internal()
{
    static $text, $list;
    $text ??= str_repeat('ab', 100000);
    $list ??= range(1, 100000);
    play(fn() => array_map('md5', [$text]), 2);
    play(fn() => in_array(0.5, $list), 2);
}

trait Helpful
{
    public static function help()
    {
        return (new class {
            public function __invoke() { return eval('return hot() + 1;') + 1; }
        })() + 1;
    }
}

class Magic
{
    use Helpful;

    public function __call($name, $arguments) { return $this->missing + 1; }
    public function __get($name) { return strlen("$this") + 1; }
    public function __toString() { return self::help() . '.'; }
}

function kinds()
{
    return (new Magic(1, 2))->absent() + 1;
}

function warned()
{
    hot();
}

// The interpreter reports an undefined variable from its cold part.
function warnings()
{
    set_error_handler('warned');
    if ($undefined) return;
    restore_error_handler();
}

class Guard
{
    public function __destruct() { hot(); }
}

function guarded()
{
    $guard = new Guard;
}

function destructors()
{
    return array_map('guarded', [1]) ? 1 : 0;
}

class Counter extends ArrayIterator
{
    public function next(): void { hot(); parent::next(); }
}

function inner()
{
    yield hot();
    // PHP 8.0 lists none of the generators while an iterator runs.
    if (PHP_VERSION_ID >= 80100) yield from new Counter([1]);
}

function middle()
{
    yield from inner(); // the inner delegation
    yield 0;
}

function outer()
{
    yield from middle();
}

function generators()
{
    foreach (outer() as $value);
}

function rising($depth) { $depth ? yield from falling($depth - 1) : yield hot(); }
function falling($depth) { yield from rising($depth - 1); }

function many_generators()
{
    foreach (rising(200) as $value);
}

function ticker($name)
{
    while (true) yield $name;
}

function step_left($generator) { for ($i = 0; $i < 4; $i++) $generator->next(); }
function step_right($generator) { for ($i = 0; $i < 4; $i++) $generator->next(); }
function left($generator) { step_left($generator); }
function right($generator) { step_right($generator); }

// The generator's link to its last caller leads to a frame that is gone.
function shared_generator()
{
    $generator = ticker('a');
    for ($i = 0; $i < 5000; $i++) {
        left($generator);
        right($generator, 1, 2, 3, 4, 5, 6, 7, 8, 9);
    }
}

function nested_task()
{
    Fiber::suspend();
    hot(5000000);
}

function task()
{
    $fiber = new Fiber('nested_task');
    $fiber->start();
    $fiber->resume();
}

function fibers()
{
    (new Fiber('task'))->start();
}

function bounce()
{
    for ($i = 0; $i < 5000; $i++) Fiber::suspend();
}

function switches()
{
    $fiber = new Fiber('bounce');
    for ($fiber->start(); !$fiber->isTerminated(); $fiber->resume());
}

function descend($depth)
{
    return ($depth ? descend($depth - 1) : hot()) + 1;
}

function deep()
{
    return descend(1500) + 1;
}

// These differ only in their files, which they free when they return.
function even() { return eval('return (function () { return hot(1000) + 1; })() + 1;') + 1; }
function odd() { return include __DIR__ . '/scenes_included.php'; }

function evals()
{
    return even() + odd();
}

// Each request defines a function at the address of the last one's. PHP's hash of both names is the same.
function for_Ez($name) { return $name() + 1; }
function for_FY($name) { return $name() + 1; }

function requests($suffix)
{
    eval("function work_$suffix() { for (\$end = cpu_ms() + 1; cpu_ms() < \$end;) hot(10000); }");
    return "for_$suffix"("work_$suffix") + 1;
}

function pause($argv)
{
    if (!in_array('nonstop', $argv)) posix_kill(getmypid(), STOP_SIGNAL);
}

function play($scene, $ms)
{
    for ($end = cpu_ms() + $ms; cpu_ms() < $end;) $scene();
}

// A child of a process with opcache has no page of the shared memory in which the functions' names are.
function fork_and_play($scene, $ms)
{
    if (pcntl_fork()) pcntl_wait($status);
    else play($scene, $ms);
}

if (PHP_SAPI != 'cli') {
    echo requests($_GET['turn'] % 2 ? 'Ez' : 'FY'), "\n";
    return;
}
[, $scene, $ms] = $argv;
// A call of chain() lasts as long in JIT code, so that reading the clock takes no larger share.
define('LAPS', in_array(ini_get('opcache.jit'), ['function', 'tracing']) ? 6000000 : 1000000);
if (!in_array('nonstop', $argv)) {
    extension_loaded('posix') || dl('posix');
    // This is long enough for the tracing JIT.
    for ($i = 0; $i < 200 && cpu_ms() < 200; $i++) play($scene, 0.001);
}
pause($argv);
getenv('SCENE_IN_CHILD') ? fork_and_play($scene, $ms) : play($scene, $ms);
getenv('SCENE_IN_CHILD') || pause($argv);
