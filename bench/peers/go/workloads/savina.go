// Workloads after the Savina suite.

package main

import "runtime"

func draw(state *int) int {
	*state = *state * 75 % 65537
	return *state
}

func mailboxes[T any](count, capacity int) []chan T {
	boxes := make([]chan T, count)
	for i := range boxes {
		boxes[i] = make(chan T, capacity)
	}
	return boxes
}

func forkjoin(workers int, waits bool, n int) int {
	boxes, done := mailboxes[int](workers, 128), make(chan int, workers)
	for _, box := range boxes {
		go func(box <-chan int) {
			sum := 0
			for k := 0; k < n; k++ {
				sum += <-box
				if waits {
					runtime.Gosched()
				}
			}
			done <- sum
		}(box)
	}
	for value := 1; value <= n; value++ {
		for _, box := range boxes {
			box <- value
		}
	}
	return collect(done, workers)
}

func forkcreate(n int) int {
	results, done := make(chan int, 1024), make(chan int, 1)
	go func() { done <- collect(results, n) }()
	for value := 1; value <= n; value++ {
		box := make(chan int, 1)
		go func() { results <- <-box }()
		box <- value
	}
	return <-done
}

func fib(parent chan<- int, n int) {
	if n <= 2 {
		parent <- 1
		return
	}
	box := make(chan int, 2)
	go fib(box, n-1)
	go fib(box, n-2)
	parent <- collect(box, 2)
}

func big(n int) int {
	type message struct {
		ping bool
		from int
	}
	boxes, done := mailboxes[message](120, 128), make(chan int, 120)
	for i := range boxes {
		go func(index int) {
			state, left, sum := index+1, n, 0
			boxes[draw(&state)%120] <- message{true, index}
			for m := range boxes[index] {
				if m.ping {
					boxes[m.from] <- message{false, index}
					continue
				}
				sum += m.from
				if left--; left > 0 {
					boxes[draw(&state)%120] <- message{true, index}
				} else {
					done <- sum
				}
			}
		}(i)
	}
	return collect(done, 120)
}

func chameneos(n int) int {
	// To a creature, a message with no sender is a change of colour.
	type message struct {
		sender chan message
		colour int
	}
	mall := make(chan message, 128)
	go func() {
		for k := 0; k < n; k++ {
			first := <-mall
			first.sender <- <-mall
		}
		for m := range mall {
			close(m.sender)
		}
	}()
	return sumOf(100, func(i int) (met int) {
		box, colour := make(chan message, 1), i%3
		mall <- message{box, colour}
		for m := range box {
			if m.sender != nil {
				if colour != m.colour {
					m.colour = 3 - colour - m.colour
				}
				m.sender <- message{nil, m.colour}
			}
			colour = m.colour
			met++
			mall <- message{box, colour}
		}
		return met
	})
}

func banking(n int) int {
	// A transfer names an account, and a deposit has a reply.
	type message struct {
		amount int
		to     chan message
		reply  chan int
	}
	accounts, teller, done := mailboxes[message](1000, 16), make(chan int, 1024), make(chan int, 1)
	go func() { done <- collect(teller, n) }()
	for _, account := range accounts {
		go func(box <-chan message) {
			balance, reply := 0, make(chan int, 1)
			for m := range box {
				if m.to == nil {
					balance += m.amount
					m.reply <- m.amount
				} else {
					balance -= m.amount
					m.to <- message{amount: m.amount, reply: reply}
					teller <- <-reply
				}
			}
		}(account)
	}
	state := 1
	for amount := 1; amount <= n; amount++ {
		from := draw(&state) % 999
		to := from + 1 + draw(&state)%(999-from)
		accounts[from] <- message{amount: amount, to: accounts[to]}
	}
	return <-done
}

func pop[T any](stack *[]T) T {
	last := (*stack)[len(*stack)-1]
	*stack = (*stack)[:len(*stack)-1]
	return last
}

func buffer(n int) int {
	// A consumer's message has the item 0.
	type message struct {
		sender chan int
		item   int
	}
	manager := make(chan message, 128)
	go func() {
		var items []int
		var producers, consumers []chan int
		for m := range manager {
			switch {
			case m.item != 0:
				if len(consumers) == 0 {
					items = append(items, m.item)
				} else {
					pop(&consumers) <- m.item
				}
				if len(items) < 50 {
					m.sender <- 0
				} else {
					producers = append(producers, m.sender)
				}
			case len(items) == 0:
				consumers = append(consumers, m.sender)
			default:
				m.sender <- items[0]
				items = items[1:]
				if len(producers) > 0 {
					pop(&producers) <- 0
				}
			}
		}
	}()
	return sumOf(40, func(int) (sum int) {
		go func() {
			box := make(chan int, 1)
			for item := 1; item <= n; item++ {
				manager <- message{box, item}
				<-box
			}
		}()
		box := make(chan int, 1)
		for k := 0; k < n; k++ {
			manager <- message{box, 0}
			sum += <-box
		}
		return sum
	})
}

type board struct{ free, left, right, depth uint32 }

func (b board) open() uint32 { return b.free &^ (b.left | b.right) }

func (b board) place(queen uint32) board {
	return board{b.free ^ queen, (b.left | queen) << 1, (b.right | queen) >> 1, b.depth + 1}
}

func (b board) solutions() (count int) {
	if b.free == 0 {
		return 1
	}
	for open := b.open(); open != 0; open &= open - 1 {
		count += b.place(open & -open).solutions()
	}
	return count
}

func nqueens(n int) (sum int) {
	// A message with no board says that one is done.
	type message struct {
		board     board
		solutions int
	}
	master, solvers := make(chan message, 32768), mailboxes[board](20, 1024)
	for _, solver := range solvers {
		go func(box <-chan board) {
			for b := range box {
				if b.depth == 4 {
					master <- message{solutions: b.solutions()}
					continue
				}
				for open := b.open(); open != 0; open &= open - 1 {
					master <- message{board: b.place(open & -open)}
				}
				master <- message{}
			}
		}(solver)
	}
	solvers[0] <- board{free: 1<<n - 1}
	for dealt, solved := 1, 0; solved < dealt; {
		if m := <-master; m.board.depth > 0 {
			solvers[dealt%20] <- m.board
			dealt++
		} else {
			sum += m.solutions
			solved++
		}
	}
	return sum
}
