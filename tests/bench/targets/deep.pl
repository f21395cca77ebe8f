# Works 35 frames deep, as runtime_cost.h describes.

use strict;
use warnings;
use Time::HiRes qw(time);

sub work {
    my @rows = map { { id => $_, name => "" . $_ * $_ } } 1 .. 6000;
    my $text = join ";", map { "$_->{id}=$_->{name}" } sort { $a->{name} cmp $b->{name} } @rows;
    my %names = split /[;=]/, $text;
}

eval sprintf "sub layer_%d { %s() }", $_ + 1, $_ ? "layer_$_" : "work" for 0 .. 31;

sub lap {
    my $start = time;
    layer_32();
    return time - $start;
}

while (1) {
    kill STOP => $$;
    my @seconds = sort { $a <=> $b } map { lap() } 1 .. 40;
    open my $file, ">", "lap" or die "lap: $!";
    print $file "$seconds[20]\n";
}
