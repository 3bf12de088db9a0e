//! Workloads shaped like applications. Tables are leaked, so that tasks share them with no reference count,
//! and maps use aHash, which is faster than the default.
use crate::actors::{call, collect, join, successor, sum_of, Question};
use ahash::AHashMap;
use std::future::Future;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, RwLock};
use tokio::sync::mpsc::{channel, Receiver, Sender};
use tokio::sync::oneshot;
use tokio::task::spawn;
use tokio::time::{sleep_until, timeout, Duration, Instant};

const CLIENTS: u64 = 256;
pub const SHARDS: u64 = 64;
pub const KEYS: u64 = 4096;

fn xorshift(mut x: u64) -> u64 {
    x ^= x << 13;
    x ^= x >> 7;
    x ^ (x << 17)
}

fn table<T>(count: u64, item: impl FnMut(u64) -> T) -> &'static [T] {
    (0..count).map(item).collect::<Vec<_>>().leak()
}

fn pick<T>(items: &[T], x: u64) -> &T {
    &items[x as usize % items.len()]
}

/// Adds up `request(x)` for the `n` random numbers of the client with that index.
async fn requests<F: Future<Output = u64>>(client: u64, n: u64, request: impl Fn(u64) -> F) -> u64 {
    let (mut x, mut sum) = (client + 1, 0);
    for _ in 0..n {
        x = xorshift(x);
        sum += request(x).await;
    }
    sum
}

async fn load<F>(clients: u64, n: u64, request: impl Fn(u64) -> F + Copy + Send + 'static) -> u64
where
    F: Future<Output = u64> + Send + 'static,
{
    sum_of(clients, |client| requests(client, n, request)).await
}

type Actor<M, R> = Sender<(M, oneshot::Sender<R>)>;

fn serve<M, R>(capacity: usize, mut handle: impl FnMut(M) -> R + Send + 'static) -> Actor<M, R>
where
    M: Send + 'static,
    R: Send + 'static,
{
    let (actor, mut mailbox): (Actor<M, R>, _) = channel(capacity);
    spawn(async move {
        while let Some((message, reply)) = mailbox.recv().await {
            let _ = reply.send(handle(message));
        }
    });
    actor
}

/// Counts how often it has been given each key.
fn tally() -> impl FnMut(u64) -> u64 {
    let mut counts = AHashMap::new();
    move |key| *counts.entry(key).and_modify(|count| *count += 1).or_insert(1)
}

fn count_key(shards: &[Actor<u64, u64>], key: u64) -> impl Future<Output = u64> + '_ {
    call(pick(shards, key), key)
}

pub async fn store(size: u64, keys: u64, capacity: usize, n: u64) -> u64 {
    let shards = table(size, |_| serve(capacity, tally()));
    load(CLIENTS, n, move |x| count_key(shards, x % keys)).await
}

pub async fn store_hot(n: u64) -> u64 {
    let shards = table(SHARDS, |_| serve(1024, tally()));
    load(CLIENTS, n, move |x| count_key(shards, if (x >> 32) % 2 == 0 { 0 } else { x % KEYS })).await
}

pub async fn store_timeouts(n: u64) -> u64 {
    let shards = table(SHARDS, |_| serve(1024, tally()));
    let limit = Duration::from_secs(1);
    load(CLIENTS, n, move |x| async move { timeout(limit, count_key(shards, x % KEYS)).await.unwrap() }).await
}

pub async fn store_context(n: u64) -> u64 {
    let shards = table(SHARDS, |_| {
        let mut count = tally();
        serve(1024, move |(key, client_id): (u64, Arc<u64>)| count(key) + *client_id)
    });
    sum_of(CLIENTS, |client| {
        let id = Arc::new(client + 1);
        requests(client, n, move |x| call(pick(shards, x), (x % KEYS, id.clone())))
    })
    .await
}

pub async fn store_text(n: u64) -> u64 {
    let puts = table(KEYS, |key| {
        let key = format!("customer/session/{key}");
        let value = key.repeat(4);
        (key, value)
    });
    let shards = table(SHARDS, |_| {
        let mut values = AHashMap::<String, String>::new();
        serve(1024, move |(key, value)| values.insert(key, value).unwrap_or_default())
    });
    load(CLIENTS, n, move |x| async move { call(pick(shards, x), pick(puts, x).clone()).await.len() as u64 })
        .await
}

#[derive(Default)]
#[repr(align(64))]
struct RegistryShard(RwLock<AHashMap<u64, Actor<u64, u64>>>);

impl RegistryShard {
    fn get_or_spawn(&self, key: u64) -> Actor<u64, u64> {
        if let Some(counter) = self.0.read().unwrap().get(&key) {
            return counter.clone();
        }
        let mut count = 0;
        let add = move |more| {
            count += more;
            count
        };
        self.0.write().unwrap().entry(key).or_insert_with(|| serve(16, add)).clone()
    }
}

pub async fn registry(n: u64) -> u64 {
    let shards = table(SHARDS, |_| RegistryShard::default());
    load(CLIENTS, n, move |x| async move { call(&pick(shards, x).get_or_spawn(x % KEYS), 1).await }).await
}

pub async fn tiers(n: u64) -> u64 {
    let backends = table(16, |_| successor(1024));
    let services = table(64, |_| {
        let (service, mut mailbox) = channel::<Question>(1024);
        spawn(async move {
            while let Some((x, reply)) = mailbox.recv().await {
                let first = call(pick(backends, x >> 8), x % 256).await;
                reply.send(first + call(pick(backends, x >> 16), x % 256).await).unwrap();
            }
        });
        service
    });
    load(128, n, move |x| call(pick(services, x), x)).await
}

pub async fn scatter(n: u64) -> u64 {
    let (sinks, mailboxes): (Vec<_>, Vec<_>) = (0..256).map(|_| channel(1024)).unzip();
    let totals: Vec<_> = mailboxes.into_iter().map(collect).map(spawn).collect();
    // These are not leaked, because a sink ends when its sender is dropped.
    let sinks = Arc::new(sinks);
    sum_of(64, move |client| {
        let sinks = sinks.clone();
        async move {
            let sinks = &sinks[..];
            let send = |x| async move {
                sinks[x as usize % 256].send(x % 256).await.unwrap();
                0
            };
            requests(client, n, send).await
        }
    })
    .await;
    join(totals).await
}

/// Actors that pass tokens to each other at random.
pub struct Mesh {
    tokens: u64,
    finished: Receiver<u64>,
    /// Makes each token finish where it is.
    stopped: &'static AtomicBool,
}

impl Mesh {
    pub async fn start(actors: u64, tokens: u64, work: u32, capacity: usize, hops: u64) -> Mesh {
        let (nodes, mailboxes): (Vec<_>, Vec<_>) = (0..actors).map(|_| channel(capacity)).unzip();
        let nodes: &[Sender<(u64, u64)>] = nodes.leak();
        let stopped: &AtomicBool = Box::leak(Box::default());
        let (finish, finished) = channel(1024);
        for mut mailbox in mailboxes {
            let finish = finish.clone();
            spawn(async move {
                while let Some((x, hops)) = mailbox.recv().await {
                    let x = (0..work).fold(x, |x, _| xorshift(x));
                    if hops > 1 && !stopped.load(Relaxed) {
                        pick(nodes, x).send((x, hops - 1)).await.unwrap();
                    } else {
                        finish.send(x % 256).await.unwrap();
                    }
                }
            });
        }
        for i in 0..tokens {
            nodes[i as usize].send((i + 1, hops)).await.unwrap();
        }
        Mesh { tokens, finished, stopped }
    }

    /// Waits for the tokens, and adds up their low bytes.
    pub async fn sum(mut self) -> u64 {
        let mut sum = 0;
        for _ in 0..self.tokens {
            sum += self.finished.recv().await.unwrap();
        }
        sum
    }
}

pub async fn tail(n: u64) -> u64 {
    const PROBES: u64 = 10;
    let quiet = successor(1024);
    let busy = Mesh::start(1000, 512, 1000, 1024, u64::MAX).await;
    let delays = table(n, |_| AtomicU64::new(0));
    let first = Instant::now() + Duration::from_millis(10);
    let sum = sum_of(PROBES, |probe| {
        let quiet = quiet.clone();
        async move {
            let mut answers = 0;
            for i in (probe..n).step_by(PROBES as usize) {
                let due = first + Duration::from_millis(i);
                sleep_until(due).await;
                answers += call(&quiet, i).await;
                delays[i as usize].store(due.elapsed().as_nanos() as u64, Relaxed);
            }
            answers
        }
    })
    .await;
    busy.stopped.store(true, Relaxed);
    busy.sum().await;
    let mut delays: Vec<_> = delays.iter().map(|delay| delay.load(Relaxed)).collect();
    delays.sort();
    crate::P99_NS.store(delays[(n as usize * 99 - 1) / 100], Relaxed);
    sum
}
