// The basic workloads. An actor is a goroutine with a buffered channel.

package main

import "sync"

func pairs(count, n int) int {
	done := make(chan int, count)
	for k := 0; k < count; k++ {
		ping, pong := make(chan int, 1), make(chan int, 1)
		go func() {
			for v := range pong {
				ping <- v + 1
			}
		}()
		go func() {
			v := 0
			for k := 0; k < n; k++ {
				pong <- v
				v = <-ping
			}
			close(pong)
			done <- v
		}()
	}
	return collect(done, count)
}

func ring(size, n int) int {
	done := make(chan int, 1)
	boxes := make([]chan int, size)
	for i := range boxes {
		boxes[i] = make(chan int, 1)
	}
	for i := range boxes {
		i, next := i, boxes[(i+1)%size]
		go func() {
			for t := range boxes[i] {
				if t == 0 {
					done <- i
					return
				}
				next <- t - 1
			}
		}()
	}
	boxes[0] <- n
	return <-done
}

func produce(out chan<- int, n int) {
	for i := 1; i <= n; i++ {
		out <- i
	}
}

func fanin(capacity, n int) int {
	box, done := make(chan int, capacity), make(chan int, 1)
	go func() { done <- collect(box, 100*n) }()
	for k := 0; k < 100; k++ {
		go produce(box, n)
	}
	return <-done
}

func skynet(parent chan<- int, first, size int) {
	if size == 1 {
		parent <- first
		return
	}
	box := make(chan int, 10)
	for i := 0; i < 10; i++ {
		go skynet(box, first+i*(size/10), size/10)
	}
	parent <- collect(box, 10)
}

type question struct {
	value int
	reply chan int
}

// call reuses the asker's channel, which is cheaper than one for each question.
func call(box chan<- question, reply chan int, value int) int {
	box <- question{value, reply}
	return <-reply
}

func successor(capacity int) chan<- question {
	box := make(chan question, capacity)
	go func() {
		for q := range box {
			q.reply <- q.value + 1
		}
	}()
	return box
}

func askInTurn(box chan<- question, n int) (sum int) {
	reply := make(chan int, 1)
	for i := 0; i < n; i++ {
		sum += call(box, reply, i)
	}
	return sum
}

func askers(n int) int {
	box := successor(1024)
	return sumOf(100, func(int) int { return askInTurn(box, n) })
}

func pipeline(capacity, n int) int {
	head, done := make(chan int, capacity), make(chan int, 1)
	tail := head
	for k := 0; k < 4; k++ {
		in, out := tail, make(chan int, capacity)
		go func() {
			for v := range in {
				out <- v + 1
			}
		}()
		tail = out
	}
	go func() { done <- collect(tail, n) }()
	go produce(head, n)
	return <-done
}

func burn(x uint32) uint32 {
	for k := 0; k < 5000; k++ {
		x ^= x << 13
		x ^= x >> 17
		x ^= x << 5
	}
	return x
}

func skew(n int) int {
	done := make(chan int, n)
	for w := 0; w < n; w++ {
		box := make(chan int, 128)
		go func() {
			sum := 0
			for k := 0; k < 100; k++ {
				sum += int(burn(uint32(<-box)))
			}
			done <- sum
		}()
		for m := 1; m <= 100; m++ {
			box <- w*100 + m
		}
	}
	return collect(done, n)
}

func idle(n int) int {
	var started sync.WaitGroup
	started.Add(n)
	done := make(chan int, 1024)
	boxes := make([]chan int, n)
	for i := range boxes {
		box := make(chan int, 1)
		boxes[i] = box
		go func() {
			started.Done()
			done <- <-box
		}()
	}
	started.Wait()
	noteMemory()
	for i, box := range boxes {
		box <- i + 1
	}
	return collect(done, n)
}
