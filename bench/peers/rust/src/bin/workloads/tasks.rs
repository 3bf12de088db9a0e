//! The workloads of tasks, timers and offloaded jobs.
use crate::actors::{join, sum_of};
use std::collections::VecDeque;
use std::future::{poll_fn, Future};
use std::pin::Pin;
use std::task::Poll;
use std::time::Duration;
use tokio::task::{spawn, spawn_blocking, unconstrained, yield_now};

pub async fn yields(n: u64) -> u64 {
    sum_of(100, |_| async move {
        let mut count = 0;
        for _ in 0..n {
            yield_now().await;
            count += 1;
        }
        count
    })
    .await
}

pub async fn spawns(n: u64) -> u64 {
    let (mut sum, mut batch) = (0, Vec::new());
    for base in (0..n).step_by(1000) {
        batch.extend((1..=1000).map(|i| spawn(async move { base + i })));
        sum += join(batch.drain(..)).await;
    }
    sum
}

// A Sleep enters the wheel on its first poll and leaves it when dropped. `unconstrained` matters:
// a task that has spent its cooperative budget gets Pending without anything being armed.
pub async fn timers(n: u64) -> u64 {
    let mut armed = Vec::with_capacity(n as usize);
    unconstrained(poll_fn(|cx| {
        for i in 0..n {
            let delay = Duration::from_millis(1000 + i * 7919 % 59000);
            let mut timer = Box::pin(tokio::time::sleep(delay));
            if Pin::as_mut(&mut timer).poll(cx).is_pending() {
                armed.push(timer);
            }
        }
        Poll::Ready(())
    }))
    .await;
    let count = armed.len() as u64;
    drop(armed);
    yield_now().await;
    count
}

pub async fn offload(window: usize, n: u64) -> u64 {
    let (mut sum, mut flying) = (0, VecDeque::new());
    for i in 0..n {
        flying.push_back(spawn_blocking(move || i + 1));
        if flying.len() == window {
            sum += flying.pop_front().unwrap().await.unwrap();
        }
    }
    sum + join(flying).await
}
