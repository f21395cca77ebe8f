package main

import (
	"os"
	"syscall"
)

//go:noinline
func napInner() {
	syscall.Nanosleep(&syscall.Timespec{Nsec: 5000000}, nil)
}

//go:noinline
func napOuter() {
	napInner()
}

// With NAPS in the environment, each round also waits in a system call.
func init() {
	if os.Getenv("NAPS") != "" {
		alsoRun = napOuter
	}
}
