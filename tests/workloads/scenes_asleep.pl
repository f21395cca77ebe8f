# Makes the file "ready", and then sleeps for good under a known chain of calls.

sub inner {
	open(my $ready, '>', 'ready') or die "ready: $!";
	sleep 3600;
}

sub outer {
	inner();
}

outer();
