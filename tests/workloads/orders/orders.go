// Serves orders for MILLISECONDS of CPU time. validate compiles its pattern anew for each order, and all of
// that time is in regexp.
package main

import (
	"os"
	"regexp"
	"strconv"
	"strings"
	"syscall"
)

func validate(order string) bool {
	return regexp.MustCompile(`^order-[0-9]{1,6}(-[a-z]+)?$`).MatchString(order)
}

func render(orders []string) int {
	return len(strings.Join(orders, ","))
}

func handle(orders []string) int {
	valid := 0
	for _, order := range orders {
		if validate(order) {
			valid++
		}
	}
	return valid + render(orders)
}

func cpuMilliseconds() int {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return int((usage.Utime.Nano() + usage.Stime.Nano()) / 1e6)
}

func main() {
	milliseconds, _ := strconv.Atoi(os.Args[1])
	orders := make([]string, 200)
	for number := range orders {
		orders[number] = "order-" + strconv.Itoa(number)
	}
	for cpuMilliseconds() < milliseconds {
		handle(orders)
	}
}
