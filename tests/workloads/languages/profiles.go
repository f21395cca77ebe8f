// Writes Go's own CPU, heap, block and mutex profiles into the current folder.
package main

import (
	"context"
	"log"
	"os"
	"regexp"
	"runtime"
	"runtime/pprof"
	"strings"
	"sync"
	"syscall"
	"time"
)

var kept [][]byte

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	must(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func match(context.Context) {
	pattern := regexp.MustCompile("(a|b)*c")
	text := strings.Repeat("ab", 1000)
	for end := cpuTime() + 200*time.Millisecond; cpuTime() < end; {
		pattern.MatchString(text)
	}
}

func allocate() {
	for i := 0; i < 20000; i++ {
		if block := make([]byte, 4096+i%2); i%4 == 0 {
			kept = append(kept, block)
		}
	}
}

func contend() {
	var lock sync.Mutex
	var group sync.WaitGroup
	for i := 0; i < 8; i++ {
		group.Add(1)
		go func() {
			defer group.Done()
			for j := 0; j < 4; j++ {
				lock.Lock()
				time.Sleep(2 * time.Millisecond)
				lock.Unlock()
			}
		}()
	}
	group.Wait()
}

func create(name string) *os.File {
	file, err := os.Create(name + ".pprof")
	must(err)
	return file
}

func main() {
	runtime.SetBlockProfileRate(1)
	runtime.SetMutexProfileFraction(1)
	must(pprof.StartCPUProfile(create("cpu")))
	pprof.Do(context.Background(), pprof.Labels("route", "/match"), match)
	allocate()
	contend()
	pprof.StopCPUProfile()
	runtime.GC()
	for _, name := range []string{"heap", "block", "mutex"} {
		must(pprof.Lookup(name).WriteTo(create(name), 0))
	}
}
