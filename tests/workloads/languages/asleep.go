// Makes the file "ready", and then sleeps for good in a system call, under a known chain of calls.
package main

import (
	"os"
	"runtime"
	"syscall"
)

func init() {
	runtime.LockOSThread()
}

//go:noinline
func inner() {
	if os.WriteFile("ready", nil, 0o600) != nil {
		os.Exit(1)
	}
	for {
		syscall.Nanosleep(&syscall.Timespec{Sec: 3600}, nil)
	}
}

//go:noinline
func outer() {
	inner()
}

func main() {
	outer()
}
