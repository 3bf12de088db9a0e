//! Workloads after the Savina suite.
use crate::actors::{collect, join, sum_of};
use std::collections::VecDeque;
use std::sync::Arc;
use tokio::sync::mpsc::{channel, Receiver, Sender};
use tokio::sync::oneshot;
use tokio::task::{spawn, yield_now, JoinHandle};

fn draw(state: &mut usize) -> usize {
    *state = *state * 75 % 65537;
    *state
}

fn mailboxes<T>(count: usize, capacity: usize) -> (Vec<Sender<T>>, Vec<Receiver<T>>) {
    (0..count).map(|_| channel(capacity)).unzip()
}

pub async fn forkjoin(count: usize, waits: bool, n: u64) -> u64 {
    let (workers, boxes) = mailboxes::<u64>(count, 128);
    let work = |mut mailbox: Receiver<u64>| async move {
        let mut sum = 0;
        while let Some(value) = mailbox.recv().await {
            if waits {
                yield_now().await;
            }
            sum += value;
        }
        sum
    };
    let tasks: Vec<_> = boxes.into_iter().map(work).map(spawn).collect();
    for value in 1..=n {
        for worker in &workers {
            worker.send(value).await.unwrap();
        }
    }
    drop(workers);
    join(tasks).await
}

pub async fn forkcreate(n: u64) -> u64 {
    let (results, mailbox) = channel(1024);
    let sum = spawn(collect(mailbox));
    for value in 1..=n {
        let ((actor, mut mailbox), results) = (channel(1), results.clone());
        spawn(async move { results.send(mailbox.recv().await.unwrap()).await.unwrap() });
        actor.send(value).await.unwrap();
    }
    drop(results);
    sum.await.unwrap()
}

pub fn fib(n: u64) -> JoinHandle<u64> {
    if n <= 2 {
        return spawn(async { 1 });
    }
    spawn(async move { join([fib(n - 1), fib(n - 2)]).await })
}

pub async fn big(n: u64) -> u64 {
    #[derive(Debug)]
    enum Message {
        Ping(usize),
        Pong(usize),
    }
    let (all, boxes) = mailboxes(120, 128);
    let (all, (done, results)) = (Arc::new(all), channel(120));
    for (index, mut mailbox) in boxes.into_iter().enumerate() {
        let (all, mut done) = (all.clone(), Some(done.clone()));
        spawn(async move {
            let (mut state, mut left, mut sum) = (index + 1, n, 0);
            all[draw(&mut state) % 120].send(Message::Ping(index)).await.unwrap();
            while let Some(message) = mailbox.recv().await {
                match message {
                    Message::Ping(from) => all[from].send(Message::Pong(index)).await.unwrap(),
                    Message::Pong(from) => {
                        (sum, left) = (sum + from as u64, left - 1);
                        if left > 0 {
                            all[draw(&mut state) % 120].send(Message::Ping(index)).await.unwrap();
                        } else {
                            done.take().unwrap().send(sum).await.unwrap();
                        }
                    }
                }
            }
        });
    }
    drop(done);
    collect(results).await
}

pub async fn chameneos(n: u64) -> u64 {
    #[derive(Debug)]
    enum Message {
        Meet(Sender<Message>, u64),
        Change(u64),
        Closed,
    }
    let (mall, mut visitors) = channel::<(Sender<Message>, u64)>(128);
    spawn(async move {
        for _ in 0..n {
            let (first, _) = visitors.recv().await.unwrap();
            let (second, colour) = visitors.recv().await.unwrap();
            first.send(Message::Meet(second, colour)).await.unwrap();
        }
        while let Some((creature, _)) = visitors.recv().await {
            creature.send(Message::Closed).await.unwrap();
        }
    });
    sum_of(100, |index| {
        let (mall, (me, mut mailbox)) = (mall.clone(), channel(1));
        async move {
            let (mut colour, mut met) = (index % 3, 0);
            loop {
                mall.send((me.clone(), colour)).await.unwrap();
                match mailbox.recv().await.unwrap() {
                    Message::Meet(other, theirs) => {
                        colour = if colour == theirs { colour } else { 3 - colour - theirs };
                        other.send(Message::Change(colour)).await.unwrap();
                    }
                    Message::Change(new) => colour = new,
                    Message::Closed => return met,
                }
                met += 1;
            }
        }
    })
    .await
}

pub async fn banking(n: u64) -> u64 {
    #[derive(Debug)]
    enum Message {
        Transfer(Sender<Message>, u64),
        Deposit(u64, oneshot::Sender<u64>),
    }
    let ((accounts, boxes), (teller, results)) = (mailboxes(1000, 16), channel(1024));
    let sum = spawn(collect(results));
    for mut mailbox in boxes {
        let teller = teller.clone();
        spawn(async move {
            let mut balance = 0;
            while let Some(message) = mailbox.recv().await {
                match message {
                    Message::Transfer(to, amount) => {
                        balance -= amount as i64;
                        let (reply, answer) = oneshot::channel();
                        to.send(Message::Deposit(amount, reply)).await.unwrap();
                        teller.send(answer.await.unwrap()).await.unwrap();
                    }
                    Message::Deposit(amount, reply) => {
                        balance += amount as i64;
                        reply.send(amount).unwrap();
                    }
                }
            }
            balance
        });
    }
    let mut state = 1;
    for amount in 1..=n {
        let from = draw(&mut state) % 999;
        let to = from + 1 + draw(&mut state) % (999 - from);
        accounts[from].send(Message::Transfer(accounts[to].clone(), amount)).await.unwrap();
    }
    drop((accounts, teller));
    sum.await.unwrap()
}

pub async fn buffer(n: u64) -> u64 {
    #[derive(Debug)]
    enum Message {
        Put(Sender<()>, u64),
        Take(Sender<u64>),
    }
    let (manager, mut mailbox) = channel(128);
    spawn(async move {
        let (mut items, mut producers, mut consumers) =
            (VecDeque::new(), Vec::new(), Vec::<Sender<u64>>::new());
        while let Some(message) = mailbox.recv().await {
            match message {
                Message::Put(producer, item) => {
                    match consumers.pop() {
                        Some(consumer) => consumer.send(item).await.unwrap(),
                        None => items.push_back(item),
                    }
                    if items.len() < 50 {
                        producer.send(()).await.unwrap();
                    } else {
                        producers.push(producer);
                    }
                }
                Message::Take(consumer) => match items.pop_front() {
                    Some(item) => {
                        consumer.send(item).await.unwrap();
                        if let Some(producer) = producers.pop() {
                            producer.send(()).await.unwrap();
                        }
                    }
                    None => consumers.push(consumer),
                },
            }
        }
    });
    for _ in 0..40 {
        let (manager, (me, mut mailbox)) = (manager.clone(), channel(1));
        spawn(async move {
            for item in 1..=n {
                manager.send(Message::Put(me.clone(), item)).await.unwrap();
                mailbox.recv().await;
            }
        });
    }
    sum_of(40, |_| {
        let (manager, (me, mut mailbox)) = (manager.clone(), channel(1));
        async move {
            let mut sum = 0;
            for _ in 0..n {
                manager.send(Message::Take(me.clone())).await.unwrap();
                sum += mailbox.recv().await.unwrap();
            }
            sum
        }
    })
    .await
}

#[derive(Clone, Copy, Debug)]
struct Board {
    free: u32,
    left: u32,
    right: u32,
    depth: u32,
}

impl Board {
    fn moves(self) -> impl Iterator<Item = Board> {
        let Board { free, left, right, depth } = self;
        let mut open = free & !(left | right);
        std::iter::from_fn(move || {
            let queen = open & open.wrapping_neg();
            open ^= queen;
            let (left, right) = ((left | queen) << 1, (right | queen) >> 1);
            (queen != 0).then(|| Board { free: free ^ queen, left, right, depth: depth + 1 })
        })
    }

    fn solutions(self) -> u64 {
        u64::from(self.free == 0) + self.moves().map(Board::solutions).sum::<u64>()
    }
}

pub async fn nqueens(n: u64) -> u64 {
    #[derive(Debug)]
    enum Message {
        Work(Board),
        Done(u64),
    }
    let ((master, mut news), (solvers, boxes)) = (channel(32768), mailboxes::<Board>(20, 1024));
    for mut mailbox in boxes {
        let master = master.clone();
        spawn(async move {
            while let Some(board) = mailbox.recv().await {
                if board.depth == 4 {
                    master.send(Message::Done(board.solutions())).await.unwrap();
                    continue;
                }
                for next in board.moves() {
                    master.send(Message::Work(next)).await.unwrap();
                }
                master.send(Message::Done(0)).await.unwrap();
            }
        });
    }
    solvers[0].send(Board { free: (1 << n) - 1, left: 0, right: 0, depth: 0 }).await.unwrap();
    let (mut dealt, mut solved, mut sum) = (1, 0, 0);
    while solved < dealt {
        match news.recv().await.unwrap() {
            Message::Work(board) => {
                solvers[dealt % 20].send(board).await.unwrap();
                dealt += 1;
            }
            Message::Done(solutions) => (solved, sum) = (solved + 1, sum + solutions),
        }
    }
    sum
}
