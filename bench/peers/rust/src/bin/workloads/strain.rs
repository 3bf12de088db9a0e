//! Workloads with larger messages, context, and waits inside handlers.
use crate::actors::{ask_in_turn, call, successor, sum_of, Question};
use std::fmt::Debug;
use tokio::sync::mpsc::{channel, Sender};
use tokio::task::spawn;

pub async fn relay<T: Debug + Send + 'static>(
    n: u64,
    create: impl Fn(u64) -> T + Send + 'static,
    weigh: impl Fn(&T) -> u64,
) -> u64 {
    let ((relay, mut first), (scale, mut second)) = (channel(256), channel(256));
    spawn(async move {
        for i in 1..=n {
            let message = create(i);
            relay.send(message).await.unwrap();
        }
    });
    spawn(async move {
        while let Some(message) = first.recv().await {
            scale.send(message).await.unwrap();
        }
    });
    let mut sum = 0;
    while let Some(message) = second.recv().await {
        sum += weigh(&message);
    }
    sum
}

pub async fn payload<T: Debug + Send + 'static>(
    n: u64,
    create: impl Fn(u8) -> T + Send + 'static,
    bytes_of: impl Fn(&T) -> &[u8],
) -> u64 {
    let weigh = move |message: &T| {
        let bytes = bytes_of(message);
        bytes[0] as u64 + bytes[bytes.len() - 1] as u64 + bytes.len() as u64
    };
    relay(n, move |i| create((i % 128) as u8), weigh).await
}

pub async fn nested(n: u64) -> u64 {
    let mut first = successor(1);
    for _ in 1..8 {
        let (link, mut mailbox) = channel::<Question>(1);
        let next = std::mem::replace(&mut first, link);
        spawn(async move {
            while let Some((value, reply)) = mailbox.recv().await {
                reply.send(call(&next, value).await + 1).unwrap();
            }
        });
    }
    ask_in_turn(first, n).await
}

/// One function for each level, as in real code. A recursive `async fn` would need a box for every call.
macro_rules! levels {
    ($last:ident) => {};
    ($name:ident $next:ident $($rest:ident)*) => {
        async fn $name(actor: &Sender<Question>, depth: u64, value: u64) -> u64 {
            let mut kept = [0; 32];
            kept[value as usize % 32] = 1;
            let answer = $next(actor, depth - 1, value).await;
            answer + kept[(answer - depth) as usize % 32]
        }
        levels!($next $($rest)*);
    };
}
levels!(dive a1 a2 a3 a4 a5 a6 a7 b0 b1 b2 b3 b4 b5 b6 b7 c0 c1 c2 c3 c4 c5 c6 c7 d0 d1 d2 d3 d4 d5 d6 d7 bottom);

async fn bottom(actor: &Sender<Question>, _depth: u64, value: u64) -> u64 {
    call(actor, value).await
}

pub async fn deep(n: u64) -> u64 {
    let actor = successor(1024);
    sum_of(1000, |_| {
        let actor = actor.clone();
        async move {
            let mut sum = 0;
            for i in 0..n {
                sum += dive(&actor, 32, i).await;
            }
            sum
        }
    })
    .await
}
