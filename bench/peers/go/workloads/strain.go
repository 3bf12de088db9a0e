// Workloads with larger messages, context, and waits inside handlers.

package main

import (
	"bytes"
	"context"
	"strings"
)

func relay[T any](n int, create func(i int) T, weigh func(*T) int) (sum int) {
	first, second := make(chan T, 256), make(chan T, 256)
	go func() {
		for i := 1; i <= n; i++ {
			first <- create(i)
		}
	}()
	go func() {
		for message := range first {
			second <- message
		}
	}()
	var message T
	for k := 0; k < n; k++ {
		message = <-second
		sum += weigh(&message)
	}
	return sum
}

func weigh[T string | []byte](b T) int { return int(b[0]) + int(b[len(b)-1]) + len(b) }

// fill doubles what it has written, since Go has no memset but for zeros.
func fill(b []byte, i int) {
	b[0] = byte(i % 128)
	for done := 1; done < len(b); done *= 2 {
		copy(b[done:], b[:done])
	}
}

func value8(n int) int {
	return relay(n,
		func(i int) [8]byte { c := byte(i % 128); return [8]byte{c, c, c, c, c, c, c, c} },
		func(b *[8]byte) int { return weigh(b[:]) })
}

func value1k(n int) int {
	return relay(n,
		func(i int) (b [1024]byte) { fill(b[:], i); return b },
		func(b *[1024]byte) int { return weigh(b[:]) })
}

func onHeap(size int) func(int) int {
	return func(n int) int {
		return relay(n,
			func(i int) []byte { return bytes.Repeat([]byte{byte(i % 128)}, size) },
			func(b *[]byte) int { return weigh(*b) })
	}
}

func text(n int) int {
	return relay(n,
		func(i int) string { return strings.Repeat(string(rune(i%128)), 40) },
		func(s *string) int { return weigh(*s) })
}

func boxed(n int) int {
	return relay(n,
		func(i int) *[64]byte { b := new([64]byte); fill(b[:], i); return b },
		func(b **[64]byte) int { return weigh((*b)[:]) })
}

func withContext(n int) int {
	type requestID struct{}
	return relay(n,
		func(i int) context.Context { return context.WithValue(context.Background(), requestID{}, i) },
		func(c *context.Context) int { return (*c).Value(requestID{}).(int) })
}

func nested(n int) int {
	first := successor(1)
	for k := 1; k < 8; k++ {
		box, reply, next := make(chan question, 1), make(chan int, 1), first
		go func() {
			for q := range box {
				q.reply <- call(next, reply, q.value) + 1
			}
		}()
		first = box
	}
	return askInTurn(first, n)
}

func dive(box chan<- question, reply chan int, depth, value int) int {
	if depth == 0 {
		return call(box, reply, value)
	}
	var kept [32]int
	kept[value%32] = 1
	answer := dive(box, reply, depth-1, value)
	return answer + kept[(answer-depth)%32]
}

func deep(n int) int {
	box := successor(1024)
	return sumOf(1000, func(int) (sum int) {
		reply := make(chan int, 1)
		for i := 0; i < n; i++ {
			sum += dive(box, reply, 32, i)
		}
		return sum
	})
}
