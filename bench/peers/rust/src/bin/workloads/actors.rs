//! The basic workloads. An actor is a task with a bounded channel.
use std::fmt::Debug;
use std::future::Future;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use tokio::sync::{mpsc, oneshot};
use tokio::task::{spawn, yield_now, JoinHandle};

pub async fn join(tasks: impl IntoIterator<Item = JoinHandle<u64>>) -> u64 {
    let mut sum = 0;
    for task in tasks {
        sum += task.await.unwrap();
    }
    sum
}

/// Spawns a task for each index under `count`, and adds up their results.
pub async fn sum_of<F: Future<Output = u64> + Send + 'static>(count: u64, task: impl FnMut(u64) -> F) -> u64 {
    let tasks: Vec<_> = (0..count).map(task).map(spawn).collect();
    join(tasks).await
}

async fn produce(out: mpsc::Sender<u64>, n: u64) {
    for i in 1..=n {
        out.send(i).await.unwrap();
    }
}

pub async fn collect(mut mailbox: mpsc::Receiver<u64>) -> u64 {
    let mut sum = 0;
    while let Some(v) = mailbox.recv().await {
        sum += v;
    }
    sum
}

pub async fn pairs(count: usize, n: u64) -> u64 {
    let mut tasks = Vec::new();
    for _ in 0..count {
        let (to_ping, mut ping) = mpsc::channel::<u64>(1);
        let (to_pong, mut pong) = mpsc::channel::<u64>(1);
        spawn(async move {
            while let Some(v) = pong.recv().await {
                to_ping.send(v + 1).await.unwrap();
            }
        });
        tasks.push(spawn(async move {
            let mut v = 0;
            for _ in 0..n {
                to_pong.send(v).await.unwrap();
                v = ping.recv().await.unwrap();
            }
            v
        }));
    }
    join(tasks).await
}

pub async fn ring(size: usize, n: u64) -> u64 {
    let (done, mut result) = mpsc::channel(1);
    let (senders, boxes): (Vec<_>, Vec<_>) = (0..size).map(|_| mpsc::channel::<u64>(1)).unzip();
    for (i, mut mailbox) in boxes.into_iter().enumerate() {
        let (next, done) = (senders[(i + 1) % size].clone(), done.clone());
        spawn(async move {
            while let Some(t) = mailbox.recv().await {
                if t == 0 {
                    done.send(i as u64).await.unwrap();
                } else {
                    next.send(t - 1).await.unwrap();
                }
            }
        });
    }
    senders[0].send(n).await.unwrap();
    result.recv().await.unwrap()
}

pub async fn fanin(capacity: usize, n: u64) -> u64 {
    let (out, mailbox) = mpsc::channel(capacity);
    let counter = spawn(collect(mailbox));
    for _ in 0..100 {
        spawn(produce(out.clone(), n));
    }
    drop(out);
    counter.await.unwrap()
}

pub fn skynet(first: u64, size: u64) -> JoinHandle<u64> {
    if size == 1 {
        return spawn(async move { first });
    }
    spawn(async move {
        let step = size / 10;
        join((0..10).map(|i| skynet(first + i * step, step)).collect::<Vec<_>>()).await
    })
}

pub type Question = (u64, oneshot::Sender<u64>);

pub async fn call<M: Debug, R: Debug>(actor: &mpsc::Sender<(M, oneshot::Sender<R>)>, value: M) -> R {
    let (reply, answer) = oneshot::channel();
    actor.send((value, reply)).await.unwrap();
    answer.await.unwrap()
}

pub fn successor(capacity: usize) -> mpsc::Sender<Question> {
    let (actor, mut mailbox) = mpsc::channel::<Question>(capacity);
    spawn(async move {
        while let Some((v, reply)) = mailbox.recv().await {
            reply.send(v + 1).unwrap();
        }
    });
    actor
}

pub async fn ask_in_turn(actor: mpsc::Sender<Question>, n: u64) -> u64 {
    let mut sum = 0;
    for i in 0..n {
        sum += call(&actor, i).await;
    }
    sum
}

pub async fn askers(n: u64) -> u64 {
    let actor = successor(1024);
    sum_of(100, |_| ask_in_turn(actor.clone(), n)).await
}

pub async fn pipeline(capacity: usize, n: u64) -> u64 {
    let (head, mut tail) = mpsc::channel::<u64>(capacity);
    for _ in 0..4 {
        let (out, next) = mpsc::channel(capacity);
        let mut mailbox = std::mem::replace(&mut tail, next);
        spawn(async move {
            while let Some(v) = mailbox.recv().await {
                out.send(v + 1).await.unwrap();
            }
        });
    }
    let sink = spawn(collect(tail));
    spawn(produce(head, n));
    sink.await.unwrap()
}

fn burn(mut x: u32) -> u32 {
    for _ in 0..5000 {
        x ^= x << 13;
        x ^= x >> 17;
        x ^= x << 5;
    }
    x
}

pub async fn skew(n: u64) -> u64 {
    let mut workers = Vec::new();
    for w in 0..n as u32 {
        let (worker, mut mailbox) = mpsc::channel(128);
        workers.push(spawn(async move {
            let mut sum = 0;
            while let Some(seed) = mailbox.recv().await {
                sum += burn(seed) as u64;
            }
            sum
        }));
        for m in 1..=100 {
            worker.send(w * 100 + m).await.unwrap();
        }
    }
    join(workers).await
}

pub async fn idle(n: u64) -> u64 {
    static STARTED: AtomicU64 = AtomicU64::new(0);
    let (mut boxes, mut tasks) = (Vec::new(), Vec::new());
    for _ in 0..n {
        let (sender, mut mailbox) = mpsc::channel::<u64>(1);
        boxes.push(sender);
        tasks.push(spawn(async move {
            STARTED.fetch_add(1, Relaxed);
            mailbox.recv().await.unwrap()
        }));
    }
    while STARTED.load(Relaxed) < n {
        yield_now().await;
    }
    crate::peak_kb();
    for (sender, i) in boxes.into_iter().zip(1..) {
        sender.send(i).await.unwrap();
    }
    join(tasks).await
}
