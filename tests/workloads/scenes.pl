# Scenes for the tests of Perl's frames. tests/live/support/language.h says how it is run.

use v5.36;
use utf8;
use feature qw(defer try);
no warnings;
use List::Util qw(first);
use Time::HiRes qw(clock_gettime CLOCK_PROCESS_CPUTIME_ID);

my ($scene, $milliseconds, $nonstop) = @ARGV;
# The constant is a sub, which would be one more frame.
my $clock = CLOCK_PROCESS_CPUTIME_ID;
my $end;

sub spent { clock_gettime($clock) >= $end }

sub Worker::hot ($rounds = 20_000) {
    my $sum = 0;
    $sum += $_ * $_ for 1 .. $rounds;    # the hot line
    return 0;
}

sub callback { Worker::hot() }
sub through_c { first { callback() } 1 .. 12 }    # the call from C
sub chain { through_c() until spent() }

sub by_heat { Worker::hot() }
sub in_sort_block { my @sorted = sort { Worker::hot() } 1, 2 }
sub in_sort_sub { my @sorted = sort by_heat 1, 2 }
sub in_regex { "a" =~ /a(?{ Worker::hot() })/ }
sub in_defer { defer { Worker::hot() } 1 }
sub in_eval_string { eval "Worker::hot()" }
sub in_eval_block { eval { Worker::hot(); die } }
sub in_try { try { Worker::hot(); die } catch ($error) { } }
sub in_file { do "./loaded.pl" }
sub in_begin { eval "BEGIN { Worker::hot() }" }
sub in_lexical { my sub lexical { Worker::hot() } lexical() }
sub in_goto { goto &by_heat }
sub in_wide_names { Café::生成() }
sub Café::生成 { Worker::hot() }
sub in_signal { local $SIG{USR1} = \&by_heat; kill USR1 => $$; 1 }
sub in_destructor { bless [], "Odd"; 1 }
sub Odd::DESTROY { Worker::hot() }
sub in_format { open my $out, ">", \my $text; select((select($out), $~ = "REPORT")[0]); write $out }

format REPORT =
@<
Worker::hot()
.

# An eval in a call from C starts a second loop over ops, which outlasts it.
sub after_evals { eval { 1 }; eval "1"; Worker::hot() }
sub in_second_loop { first { after_evals() } 1 }

# The block's context is still there when List::Util asks whether its result is true.
package Truth { use overload bool => \&main::by_heat }
sub in_idle_block { first { bless [], "Truth" } 1 }

sub kinds {
    open my $file, ">", "loaded.pl" or die "loaded.pl: $!";
    print $file "Worker::hot();\n";
    close $file;
    my @kinds = map { \&{"in_$_"} } qw(sort_block sort_sub regex defer eval_string eval_block try file begin
      lexical goto wide_names signal destructor format second_loop idle_block);
    until (spent()) { $_->() for @kinds }
}

sub namesakes {
    my $one = sub { my $sum; $sum += $_ for 1 .. 30_000 };      # the first closure
    my $other = sub { my $sum; $sum -= $_ for 1 .. 10_000 };    # the second closure
    until (spent()) { $one->(); $other->() }
}

# Nearly all of its time goes into entering and leaving subs.
sub tiny { 1 }    # the tiny line
sub small { tiny() + tiny() }    # the small line
sub fibonacci { $_[0] < 2 ? 1 : fibonacci($_[0] - 1) + fibonacci($_[0] - 2) }    # the recursive line
sub calls { until (spent()) { small() for 1 .. 2000; fibonacci(15) } }    # the calling line

# Each sub is freed at once, and the next one takes its addresses. Only its caller tells what it was called.
sub evaluate ($name) { eval "package Made; sub $name { Worker::hot(300) } \\&$name" }
sub evaluated ($name) { %Made:: = (); evaluate($name) }
sub renamed ($name) { Sub::Util::set_subname("Made::$name", sub { Worker::hot(300 + !$name) }) }
sub packaged ($name) { delete @::{qw(Even:: Odd_::)}; eval "sub ${name}::run { Worker::hot(300) } \\&${name}::run" }
sub even ($sub) { $sub->() }
sub odd_ ($sub) { $sub->() }

sub churn ($make) {
    until (spent()) {
        even($make->("Even"));
        odd_($make->("Odd_"));
    }
}

sub evals { churn(\&evaluated) }
sub packages { churn(\&packaged) }
sub redefinitions { churn(\&evaluate) }
sub renamings { require Sub::Util; churn(\&renamed) }

# The subs differ in nothing but their files.
sub in_own_file ($name) { eval qq{#line 1 "\L$name\E.pl"\nsub { Worker::hot(300) }} }
sub files { churn(\&in_own_file) }

sub in_thread { chain() }
sub threaded { require threads; $_->join for map { threads->create(\&in_thread) } 1, 2 }

# Each thread compiles a sub with another name, with the same number and mostly at the same addresses.
sub in_even_thread { even(evaluate("Even")) for 1 .. 100 }
sub in_odd_thread { odd_(evaluate("Odd_")) for 1 .. 100 }
sub short_threads { require threads; until (spent()) { threads->create($_)->join for \&in_even_thread, \&in_odd_thread } }

sub forked { fork ? wait : chain() }
sub recurse ($depth) { $depth ? recurse($depth - 1) : chain() }
sub deep { recurse(499) }
sub too_deep { recurse(2000) }

kill STOP => $$ unless $nonstop;
$end = clock_gettime($clock) + $milliseconds / 1000;
main->can($scene)->();
kill STOP => $$ unless $nonstop || $scene eq "forked";

# Every line after this one counts as the template's.
sub templated {
#line 7 "page.tt"
    my $sum; until (spent()) { $sum += $_ for 1 .. 20_000 }
}
