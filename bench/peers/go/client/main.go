// Usage: client whole|stream URL CONCURRENCY SECONDS [IDLE]. It does what bench/client/client.cpp does.
package main

import (
	"fmt"
	"io"
	"net/http"
	neturl "net/url"
	"os"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func cpu() float64 {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return float64(usage.Utime.Nano()+usage.Stime.Nano()) / 1e9
}

func main() {
	streamed, url, concurrency := os.Args[1] == "stream", os.Args[2], must(strconv.Atoi(os.Args[3]))
	length := must(time.ParseDuration(os.Args[4] + "s"))
	// The default of 2 would open a connection for most requests.
	client := http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 256}}
	var idle []*http.Response
	if len(os.Args) > 5 {
		idleURL := must(must(neturl.Parse(url)).Parse("/idle")).String()
		for count := must(strconv.Atoi(os.Args[5])); len(idle) < count; {
			idle = append(idle, must(client.Get(idleURL)))
		}
	}
	defer runtime.KeepAlive(idle)
	var requests, bytes atomic.Int64
	askFor := func(length time.Duration) {
		end := time.Now().Add(length)
		var group sync.WaitGroup
		group.Add(concurrency)
		for i := 0; i < concurrency; i++ {
			go func() {
				defer group.Done()
				piece := make([]byte, 256<<10)
				for ; time.Now().Before(end); requests.Add(1) {
					response := must(client.Get(url))
					if streamed {
						bytes.Add(must(io.CopyBuffer(struct{ io.Writer }{io.Discard}, response.Body, piece)))
					} else { // Faster than io.ReadAll, which grows its buffer.
						bytes.Add(int64(must(io.ReadFull(response.Body, make([]byte, response.ContentLength)))))
					}
					response.Body.Close()
				}
			}()
		}
		group.Wait()
	}
	askFor(length / 2)
	requests.Store(0)
	bytes.Store(0)
	start, before := time.Now(), cpu()
	askFor(length)
	fmt.Println(requests.Load(), bytes.Load(), time.Since(start).Seconds(), cpu()-before)
}
