//! The cases of bench/sync on Tokio. Usage: sync CASE one|dealt|stolen SECONDS
//!
//! `one` is the current-thread runtime. `dealt` deals the tasks out over two such runtimes, as weft and
//! Boost.Fiber do. `stolen` leaves them to the multi-thread one, which may keep them on one core. It prints the
//! seconds of one operation.
use std::future::Future;
use std::pin::Pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::runtime::{Builder, Runtime};
use tokio::sync::{mpsc, Mutex, RwLock, Semaphore};
use tokio::task::yield_now;

const MANY: usize = 200_000;
const FEW: usize = 8_000;
const CAPACITY: usize = 127;

type Task = Pin<Box<dyn Future<Output = ()> + Send>>;
type Case = fn(operations: usize) -> Vec<Task>;

fn sender<const WORDS: usize>(channel: mpsc::Sender<[usize; WORDS]>, items: usize) -> Task {
    Box::pin(async move {
        for _ in 0..items {
            let mut item = [0; WORDS];
            item[0] = 1;
            channel.send(item).await.unwrap();
        }
    })
}

fn stream<const SENDERS: usize, const WORDS: usize>(items: usize) -> Vec<Task> {
    let (input, mut output) = mpsc::channel::<[usize; WORDS]>(CAPACITY);
    let mut tasks: Vec<Task> = vec![Box::pin(async move {
        let mut sum = 0;
        for _ in 0..items {
            sum += output.recv().await.unwrap()[0];
        }
        assert_eq!(sum, items);
    })];
    tasks.extend((0..SENDERS).map(|_| sender(input.clone(), items / SENDERS)));
    tasks
}

fn ping_pong(trips: usize) -> Vec<Task> {
    let (ping, mut pings) = mpsc::channel(1);
    let (pong, mut pongs) = mpsc::channel(1);
    let asker = async move {
        for i in 0..trips {
            ping.send(i).await.unwrap();
            assert_eq!(pongs.recv().await, Some(i));
        }
    };
    let answerer = async move {
        while let Some(i) = pings.recv().await {
            pong.send(i).await.unwrap();
        }
    };
    vec![Box::pin(asker), Box::pin(answerer)]
}

fn select<const TIMED: bool>(items: usize) -> Vec<Task> {
    let (left_input, mut left) = mpsc::channel::<[usize; 1]>(CAPACITY);
    let (right_input, mut right) = mpsc::channel::<[usize; 1]>(CAPACITY);
    let receiver = async move {
        let mut sum = 0;
        for _ in 0..items {
            let either = async {
                tokio::select! {
                    Some(item) = left.recv() => item[0],
                    Some(item) = right.recv() => item[0],
                }
            };
            sum += match TIMED {
                true => tokio::time::timeout(Duration::from_secs(10), either).await.unwrap(),
                false => either.await,
            };
        }
        assert_eq!(sum, items);
    };
    vec![Box::pin(receiver), sender(left_input, items / 2), sender(right_input, items / 2)]
}

/// `count` tasks, each with a handle to `shared`.
fn sharing<T, F>(shared: T, count: usize, work: impl Fn(Arc<T>) -> F) -> Vec<Task>
where
    F: Future<Output = ()> + Send + 'static,
{
    let shared = Arc::new(shared);
    (0..count).map(|_| Box::pin(work(shared.clone())) as Task).collect()
}

fn mutex<const TASKS: usize, const YIELDS: bool>(locks: usize) -> Vec<Task> {
    sharing(Mutex::new(0), TASKS, |mutex| async move {
        for _ in 0..locks / TASKS {
            let mut count = mutex.lock().await;
            *count += 1;
            if YIELDS {
                yield_now().await;
            }
        }
    })
}

fn read_lock(locks: usize) -> Vec<Task> {
    sharing(RwLock::new(()), 2, |lock| async move {
        for _ in 0..locks / 2 {
            drop(lock.read().await);
        }
    })
}

fn semaphore<const TASKS: usize, const YIELDS: bool>(permits: usize) -> Vec<Task> {
    sharing(Semaphore::new(2), TASKS, |semaphore| async move {
        for _ in 0..permits / TASKS {
            let _permit = semaphore.acquire().await.unwrap();
            if YIELDS {
                yield_now().await;
            }
        }
    })
}

fn finish(runtime: Runtime, tasks: Vec<Task>) {
    let handles: Vec<_> = tasks.into_iter().map(|task| runtime.spawn(task)).collect();
    runtime.block_on(async {
        for handle in handles {
            handle.await.unwrap();
        }
    });
}

fn on_one_thread(tasks: Vec<Task>) {
    finish(Builder::new_current_thread().enable_time().build().unwrap(), tasks);
}

fn dealt_over_two(tasks: Vec<Task>) {
    let mut hands = [Vec::new(), Vec::new()];
    for (i, task) in tasks.into_iter().enumerate() {
        hands[i % 2].push(task);
    }
    let [mine, theirs] = hands;
    let other = std::thread::spawn(|| on_one_thread(theirs));
    on_one_thread(mine);
    other.join().unwrap();
}

fn stolen_between_two(tasks: Vec<Task>) {
    finish(Builder::new_multi_thread().worker_threads(2).enable_time().build().unwrap(), tasks);
}

fn main() {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [name, stage, seconds]: [String; 3] = arguments.try_into().expect("usage: sync CASE STAGE SECONDS");
    let cases: [(&str, usize, Case); 11] = [
        ("stream", MANY, stream::<1, 1>),
        ("stream_256_bytes", MANY, stream::<1, 32>),
        ("fan_in", MANY, stream::<4, 1>),
        ("ping_pong", FEW, ping_pong),
        ("mutex", MANY, mutex::<2, false>),
        ("mutex_queue", FEW, mutex::<8, true>),
        ("select", MANY, select::<false>),
        ("select_timeout", MANY, select::<true>),
        ("read_lock", MANY, read_lock),
        ("semaphore", MANY, semaphore::<2, false>),
        ("semaphore_queue", FEW, semaphore::<8, true>),
    ];
    let (_, operations, case) = cases.into_iter().find(|case| case.0 == name).expect("no such case");
    let run = match stage.as_str() {
        "one" => on_one_thread,
        "dealt" => dealt_over_two,
        "stolen" => stolen_between_two,
        other => panic!("no stage is called {other}"),
    };
    run(case(operations));
    let (start, length, mut done) = (Instant::now(), Duration::from_secs_f64(seconds.parse().unwrap()), 0);
    while done == 0 || start.elapsed() < length {
        run(case(operations));
        done += operations;
    }
    println!("{}", start.elapsed().as_secs_f64() / done as f64);
}
