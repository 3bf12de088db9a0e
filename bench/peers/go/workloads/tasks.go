// The workloads of tasks and timers.

package main

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

func yield(n int) int {
	return sumOf(100, func(int) (count int) {
		for ; count < n; count++ {
			runtime.Gosched()
		}
		return count
	})
}

func spawn(n int) (sum int) {
	var results [1000]int
	var batch sync.WaitGroup
	for base := 0; base < n; base += 1000 {
		batch.Add(1000)
		for i := 0; i < 1000; i++ {
			i, value := i, base+i+1
			go func() {
				results[i] = value
				batch.Done()
			}()
		}
		batch.Wait()
		for _, v := range results {
			sum += v
		}
	}
	return sum
}

func timers(n int) (cancelled int) {
	var fired atomic.Int64
	fire := func() { fired.Add(1) }
	armed := make([]*time.Timer, n)
	for i := range armed {
		armed[i] = time.AfterFunc(time.Duration(1000+i*7919%59000)*time.Millisecond, fire)
	}
	for _, t := range armed {
		if t.Stop() {
			cancelled++
		}
	}
	runtime.Gosched()
	return cancelled + int(fired.Load())
}
