// The workloads of bench/workloads/README.md in Go. Usage: workloads WORKLOAD THREADS N
package main

import (
	"fmt"
	"log"
	"os"
	"runtime"
	"strconv"
	"strings"
	"time"
)

var workloads = map[string]func(n int) int{
	"pingpong":  func(n int) int { return pairs(1, n) },
	"pairs":     func(n int) int { return pairs(1000, n) },
	"ring":      func(n int) int { return ring(503, n) },
	"million":   func(n int) int { return ring(1000000, n) },
	"fanin":     func(n int) int { return fanin(1024, n) },
	"fanin1":    func(n int) int { return fanin(1, n) },
	"pipeline":  func(n int) int { return pipeline(1024, n) },
	"pipeline1": func(n int) int { return pipeline(1, n) },
	"skynet":    func(n int) int { return root(func(parent chan<- int) { skynet(parent, 0, n) }) },
	"fib":       func(n int) int { return root(func(parent chan<- int) { fib(parent, n) }) },
	"ask":       func(n int) int { return askInTurn(successor(1), n) },
	"forkjoin":  func(n int) int { return forkjoin(60, false, n) },
	"waiting":   func(n int) int { return forkjoin(1000, true, n) },

	"askers": askers, "skew": skew, "idle": idle, "yield": yield, "spawn": spawn, "timers": timers,
	"forkcreate": forkcreate, "big": big, "chameneos": chameneos, "banking": banking, "buffer": buffer,
	"nqueens": nqueens, "value8": value8, "value1k": value1k, "heap1k": onHeap(1024), "heap64k": onHeap(65536),
	"string": text, "boxed": boxed, "context": withContext, "nested": nested, "deep": deep,

	"store":     func(n int) int { return store(storeShards, storeKeys, 1024, n) },
	"store-4":   func(n int) int { return store(4, storeKeys, 1024, n) },
	"store-20k": func(n int) int { return store(20000, 80000, 16, n) },
	"mesh":      func(n int) int { return startMesh(1000, 512, 1, 1024, n).sum() },
	"mesh-100":  func(n int) int { return startMesh(1000, 512, 100, 1024, n).sum() },
	"mesh-few":  func(n int) int { return startMesh(1000, 4, 1, 1024, n).sum() },
	"mesh-wide": func(n int) int { return startMesh(100000, 512, 1, 16, n).sum() },

	"store-hot": storeHot, "store-text": storeText, "store-context": storeContext, "store-timeouts": storeTimeouts,
	"registry": registry, "tiers": tiers, "scatter": scatter, "tail": tail,
}

func collect(c <-chan int, count int) (sum int) {
	for k := 0; k < count; k++ {
		sum += <-c
	}
	return sum
}

// sumOf starts a goroutine for each index under count, and adds up their results.
func sumOf(count int, body func(int) int) int {
	done := make(chan int, count)
	for i := 0; i < count; i++ {
		go func(i int) { done <- body(i) }(i)
	}
	return collect(done, count)
}

// root starts the top of a tree, and waits for what it sends to its parent.
func root(node func(parent chan<- int)) int {
	done := make(chan int, 1)
	go node(done)
	return <-done
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

var peakKB string

// noteMemory reads the peak of resident memory, the first time that it is called.
func noteMemory() {
	if peakKB == "" {
		_, rest, _ := strings.Cut(string(must(os.ReadFile("/proc/self/status"))), "VmHWM:")
		peakKB = strings.Fields(rest)[0]
	}
}

// p99 is set by a workload that measures a latency.
var p99 time.Duration

func main() {
	if len(os.Args) != 4 || workloads[os.Args[1]] == nil {
		log.Fatal("usage: workloads WORKLOAD THREADS N")
	}
	runtime.GOMAXPROCS(must(strconv.Atoi(os.Args[2])))
	n := must(strconv.Atoi(os.Args[3]))
	start := time.Now()
	checksum := workloads[os.Args[1]](n)
	seconds := time.Since(start).Seconds()
	noteMemory()
	fmt.Print(seconds, " ", checksum, " ", peakKB)
	if p99 != 0 {
		fmt.Print(" ", p99.Seconds())
	}
	fmt.Println()
}
