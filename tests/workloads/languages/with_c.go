package main

/*
__attribute__((noinline)) void hot_in_c(void)
{
	volatile unsigned long state = 1;

	for (int i = 0; i < 100000; i++)
		state = state * 3 + 1;
}
*/
import "C"

//go:noinline
func callC() {
	C.hot_in_c()
}

func init() {
	alsoRun = callC
	// Once the program is stripped, nothing else says where the function starts.
	println(C.hot_in_c)
}
