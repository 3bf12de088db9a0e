//! The workloads of bench/workloads/README.md on Tokio. Usage: workloads WORKLOAD THREADS N
#![recursion_limit = "256"]
mod actors;
mod apps;
mod savina;
mod strain;
mod tasks;

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;
use tokio::runtime::Builder;

/// The peak of resident memory, as it was at the first call.
fn peak_kb() -> u64 {
    static PEAK: AtomicU64 = AtomicU64::new(0);
    if PEAK.load(Relaxed) == 0 {
        let status = std::fs::read_to_string("/proc/self/status").unwrap();
        let rest = status.split_once("VmHWM:").unwrap().1;
        PEAK.store(rest.split_whitespace().next().unwrap().parse().unwrap(), Relaxed);
    }
    PEAK.load(Relaxed)
}

/// Set by a workload that measures a latency.
static P99_NS: AtomicU64 = AtomicU64::new(0);

async fn run(workload: &str, n: u64) -> u64 {
    match workload {
        "pingpong" => actors::pairs(1, n).await,
        "pairs" => actors::pairs(1000, n).await,
        "ring" => actors::ring(503, n).await,
        "million" => actors::ring(1_000_000, n).await,
        "fanin" => actors::fanin(1024, n).await,
        "fanin1" => actors::fanin(1, n).await,
        "pipeline" => actors::pipeline(1024, n).await,
        "pipeline1" => actors::pipeline(1, n).await,
        "skynet" => actors::skynet(0, n).await.unwrap(),
        "ask" => actors::ask_in_turn(actors::successor(1), n).await,
        "askers" => actors::askers(n).await,
        "skew" => actors::skew(n).await,
        "idle" => actors::idle(n).await,
        "forkjoin" => savina::forkjoin(60, false, n).await,
        "waiting" => savina::forkjoin(1000, true, n).await,
        "forkcreate" => savina::forkcreate(n).await,
        "fib" => savina::fib(n).await.unwrap(),
        "big" => savina::big(n).await,
        "chameneos" => savina::chameneos(n).await,
        "banking" => savina::banking(n).await,
        "buffer" => savina::buffer(n).await,
        "nqueens" => savina::nqueens(n).await,
        "value8" => strain::payload(n, |fill| [fill; 8], |bytes| bytes).await,
        "value1k" => strain::payload(n, |fill| [fill; 1024], |bytes| bytes).await,
        "heap1k" => strain::payload(n, |fill| vec![fill; 1024], |bytes| bytes).await,
        "heap64k" => strain::payload(n, |fill| vec![fill; 65536], |bytes| bytes).await,
        "string" => {
            strain::payload(n, |fill| String::from_utf8(vec![fill; 40]).unwrap(), |s| s.as_bytes()).await
        }
        "boxed" => strain::payload(n, |fill| Box::new([fill; 64]), |bytes| &bytes[..]).await,
        "context" => strain::relay(n, std::sync::Arc::new, |id| **id).await,
        "nested" => strain::nested(n).await,
        "deep" => strain::deep(n).await,
        "store" => apps::store(apps::SHARDS, apps::KEYS, 1024, n).await,
        "store-4" => apps::store(4, apps::KEYS, 1024, n).await,
        "store-20k" => apps::store(20_000, 80_000, 16, n).await,
        "store-hot" => apps::store_hot(n).await,
        "store-text" => apps::store_text(n).await,
        "store-context" => apps::store_context(n).await,
        "store-timeouts" => apps::store_timeouts(n).await,
        "registry" => apps::registry(n).await,
        "tiers" => apps::tiers(n).await,
        "scatter" => apps::scatter(n).await,
        "mesh" => apps::Mesh::start(1000, 512, 1, 1024, n).await.sum().await,
        "mesh-100" => apps::Mesh::start(1000, 512, 100, 1024, n).await.sum().await,
        "mesh-few" => apps::Mesh::start(1000, 4, 1, 1024, n).await.sum().await,
        "mesh-wide" => apps::Mesh::start(100_000, 512, 1, 16, n).await.sum().await,
        "tail" => apps::tail(n).await,
        "yield" => tasks::yields(n).await,
        "spawn" => tasks::spawns(n).await,
        "timers" => tasks::timers(n).await,
        "offload1" => tasks::offload(1, n).await,
        "offload256" => tasks::offload(256, n).await,
        other => panic!("no workload is called {other}"),
    }
}

fn main() {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [workload, threads, n]: [String; 3] =
        arguments.try_into().expect("usage: workloads WORKLOAD THREADS N");
    let (threads, n) = (threads.parse().unwrap(), n.parse().unwrap());
    // For offloading, THREADS sizes the pool, beside one loop.
    let one_loop = threads == 1 || workload.starts_with("offload");
    let mut builder = if one_loop { Builder::new_current_thread() } else { Builder::new_multi_thread() };
    let runtime =
        builder.worker_threads(threads).max_blocking_threads(threads).enable_time().build().unwrap();
    // The driver is a spawned task, so that it runs on a worker and not on one more thread.
    let driver = runtime.spawn(async move {
        let start = Instant::now();
        let checksum = run(&workload, n).await;
        (start.elapsed().as_secs_f64(), checksum)
    });
    let (seconds, checksum) = runtime.block_on(driver).unwrap();
    match P99_NS.load(Relaxed) {
        0 => println!("{seconds} {checksum} {}", peak_kb()),
        p99 => println!("{seconds} {checksum} {} {}", peak_kb(), p99 as f64 / 1e9),
    }
    std::process::exit(0);
}
