// Workloads shaped like applications. Each client and each actor that asks reuses one reply channel.

package main

import (
	"context"
	"log"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const (
	storeClients = 256
	storeShards  = 64
	storeKeys    = 4096
)

func xorshift(x uint64) uint64 {
	x ^= x << 13
	x ^= x >> 7
	return x ^ x<<17
}

// requests adds up request(x) for the n random numbers of the client with that index.
func requests(client, n int, request func(x uint64) int) (sum int) {
	x := uint64(client + 1)
	for range n {
		x = xorshift(x)
		sum += request(x)
	}
	return sum
}

// load runs clients that each make n asks.
func load(clients, n int, ask func(x uint64, reply chan int) int) int {
	return sumOf(clients, func(client int) int {
		reply := make(chan int, 1)
		return requests(client, n, func(x uint64) int { return ask(x, reply) })
	})
}

func spawnMany[T any](count, capacity int, actor func(box <-chan T)) []chan T {
	boxes := mailboxes[T](count, capacity)
	for _, box := range boxes {
		go actor(box)
	}
	return boxes
}

func shard(box <-chan question) {
	counts := map[int]int{}
	for q := range box {
		counts[q.value]++
		q.reply <- counts[q.value]
	}
}

func countKey(shards []chan question, key uint64, reply chan int) int {
	return call(shards[key%uint64(len(shards))], reply, int(key))
}

func store(size int, keys uint64, capacity, n int) int {
	shards := spawnMany(size, capacity, shard)
	return load(storeClients, n, func(x uint64, reply chan int) int { return countKey(shards, x%keys, reply) })
}

func storeHot(n int) int {
	shards := spawnMany(storeShards, 1024, shard)
	return load(storeClients, n, func(x uint64, reply chan int) int {
		if (x>>32)%2 == 0 {
			x = 0
		}
		return countKey(shards, x%storeKeys, reply)
	})
}

// callBefore gives up when the timer fires. It tries a plain send first, which is cheaper than a select of two.
func callBefore(timer *time.Timer, box chan<- question, q question, reply <-chan int) (answer int, ok bool) {
	select {
	case box <- q:
	default:
		select {
		case box <- q:
		case <-timer.C:
			return 0, false
		}
	}
	select {
	case answer = <-reply:
		return answer, true
	case <-timer.C:
		return 0, false
	}
}

func storeTimeouts(n int) int {
	shards := spawnMany(storeShards, 1024, shard)
	return sumOf(storeClients, func(client int) int {
		reply, timer := make(chan int, 1), time.NewTimer(time.Second)
		return requests(client, n, func(x uint64) int {
			timer.Reset(time.Second)
			count, ok := callBefore(timer, shards[x%storeShards], question{int(x % storeKeys), reply}, reply)
			if !ok {
				log.Fatal("an ask timed out")
			}
			return count
		})
	})
}

func storeContext(n int) int {
	type clientID struct{}
	type traced struct {
		question
		context context.Context
	}
	shards := spawnMany(storeShards, 1024, func(box <-chan traced) {
		counts := map[int]int{}
		for q := range box {
			counts[q.value]++
			q.reply <- counts[q.value] + q.context.Value(clientID{}).(int)
		}
	})
	return sumOf(storeClients, func(client int) int {
		reply, own := make(chan int, 1), context.WithValue(context.Background(), clientID{}, client+1)
		return requests(client, n, func(x uint64) int {
			shards[x%storeShards] <- traced{question{int(x % storeKeys), reply}, own}
			return <-reply
		})
	})
}

func storeText(n int) int {
	type put struct {
		key, value string
		reply      chan<- string
	}
	var keys, values [storeKeys]string
	for key := range keys {
		keys[key] = "customer/session/" + strconv.Itoa(key)
		values[key] = strings.Repeat(keys[key], 4)
	}
	shards := spawnMany(storeShards, 1024, func(box <-chan put) {
		stored := map[string]string{}
		for p := range box {
			previous := stored[p.key]
			stored[p.key] = p.value
			p.reply <- previous
		}
	})
	return sumOf(storeClients, func(client int) int {
		reply := make(chan string, 1)
		return requests(client, n, func(x uint64) int {
			key := x % storeKeys
			shards[x%storeShards] <- put{strings.Clone(keys[key]), strings.Clone(values[key]), reply}
			return len(<-reply)
		})
	})
}

// A registryShard fills a cache line, so that two locks do not share one.
type registryShard struct {
	sync.RWMutex
	counters map[uint64]chan question
	_        [32]byte
}

func (s *registryShard) getOrSpawn(key uint64) chan<- question {
	s.RLock()
	box := s.counters[key]
	s.RUnlock()
	if box != nil {
		return box
	}
	s.Lock()
	defer s.Unlock()
	if s.counters[key] == nil {
		s.counters[key] = make(chan question, 16)
		go counter(s.counters[key])
	}
	return s.counters[key]
}

func counter(box <-chan question) {
	count := 0
	for q := range box {
		count += q.value
		q.reply <- count
	}
}

func registry(n int) int {
	shards := new([storeShards]registryShard)
	for i := range shards {
		shards[i].counters = map[uint64]chan question{}
	}
	return load(storeClients, n, func(x uint64, reply chan int) int {
		return call(shards[x%storeShards].getOrSpawn(x%storeKeys), reply, 1)
	})
}

func tiers(n int) int {
	var backends [16]chan<- question
	for i := range backends {
		backends[i] = successor(1024)
	}
	services := spawnMany(64, 1024, func(box <-chan question) {
		reply := make(chan int, 1)
		for q := range box {
			x := uint64(q.value)
			q.reply <- call(backends[(x>>8)%16], reply, int(x%256)) + call(backends[(x>>16)%16], reply, int(x%256))
		}
	})
	return load(128, n, func(x uint64, reply chan int) int { return call(services[x%64], reply, int(x)) })
}

func scatter(n int) int {
	totals := make(chan int, 256)
	sinks := spawnMany(256, 1024, func(box <-chan uint64) {
		total := 0
		for x := range box {
			total += int(x % 256)
		}
		totals <- total
	})
	sumOf(64, func(client int) int {
		return requests(client, n, func(x uint64) int { sinks[x%256] <- x; return 0 })
	})
	for _, sink := range sinks {
		close(sink)
	}
	return collect(totals, len(sinks))
}

// A mesh is actors that pass tokens to each other at random.
type mesh struct {
	tokens  int
	finish  chan int
	stopped atomic.Bool // Makes each token finish where it is.
}

func startMesh(actors, tokens, work, capacity, hops int) *mesh {
	type token struct {
		x    uint64
		hops int
	}
	m := &mesh{tokens: tokens, finish: make(chan int, 1024)}
	nodes := mailboxes[token](actors, capacity)
	for _, box := range nodes {
		go func() {
			for t := range box {
				x := t.x
				for range work {
					x = xorshift(x)
				}
				if t.hops > 1 && !m.stopped.Load() {
					nodes[x%uint64(len(nodes))] <- token{x, t.hops - 1}
				} else {
					m.finish <- int(x % 256)
				}
			}
		}()
	}
	for i := range tokens {
		nodes[i] <- token{uint64(i + 1), hops}
	}
	return m
}

// sum waits for the tokens, and adds up their low bytes.
func (m *mesh) sum() int { return collect(m.finish, m.tokens) }

func tail(n int) int {
	const probes = 10
	quiet := successor(1024)
	busy := startMesh(1000, 512, 1000, 1024, math.MaxInt)
	delays := make([]time.Duration, n)
	first := time.Now().Add(10 * time.Millisecond)
	sum := sumOf(probes, func(probe int) (answers int) {
		reply := make(chan int, 1)
		for i := probe; i < n; i += probes {
			due := first.Add(time.Duration(i) * time.Millisecond)
			time.Sleep(time.Until(due))
			answers += call(quiet, reply, i)
			delays[i] = time.Since(due)
		}
		return answers
	})
	busy.stopped.Store(true)
	busy.sum()
	slices.Sort(delays)
	p99 = delays[(n*99-1)/100]
	return sum
}
