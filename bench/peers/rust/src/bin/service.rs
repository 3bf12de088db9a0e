//! The service of bench/http/service.cpp on hyper, with a Tokio task for each shard. Usage: service PORT
//!
//! It has a thread for each core that it may use. On one core it takes the cheaper runtime that does not steal.
use ahash::{AHashMap, RandomState};
use hyper::header::{HeaderValue, CONTENT_TYPE};
use hyper::{body::to_bytes, server::conn::Http, service::service_fn, Body, Method, Request, Response};
use serde::{Deserialize, Serialize};
use std::hash::BuildHasher;
use std::sync::Arc;
use tokio::runtime::Builder;
use tokio::sync::{mpsc, oneshot};

type Outcome<T> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

#[derive(Serialize, Deserialize)]
struct Address {
    street: String,
    zip: i32,
}

#[derive(Serialize, Deserialize)]
struct Profile {
    name: String,
    email: String,
    active: bool,
    balance: f64,
    tags: Vec<String>,
    address: Address,
}

#[derive(Serialize, Clone)]
struct Entry {
    version: i64,
    profile: Arc<Profile>,
}

#[derive(Serialize)]
struct Written {
    version: i64,
}

enum Command {
    Get(String, oneshot::Sender<Option<Entry>>),
    Put(String, Arc<Profile>, oneshot::Sender<Written>),
}

async fn shard(mut commands: mpsc::Receiver<Command>) {
    let mut entries = AHashMap::<String, Entry>::new();
    while let Some(command) = commands.recv().await {
        match command {
            Command::Get(key, reply) => drop(reply.send(entries.get(&key).cloned())),
            Command::Put(key, profile, reply) => {
                let entry =
                    entries.entry(key).or_insert_with(|| Entry { version: 0, profile: profile.clone() });
                *entry = Entry { version: entry.version + 1, profile };
                drop(reply.send(Written { version: entry.version }));
            }
        }
    }
}

struct Store {
    shards: Vec<mpsc::Sender<Command>>,
    hasher: RandomState,
}

impl Store {
    async fn ask<R>(
        &self,
        key: String,
        command: impl FnOnce(String, oneshot::Sender<R>) -> Command,
    ) -> Outcome<R> {
        let shard = &self.shards[self.hasher.hash_one(&key) as usize % self.shards.len()];
        let (reply, answer) = oneshot::channel();
        shard.send(command(key, reply)).await.map_err(|_| "the shard has ended")?;
        Ok(answer.await?)
    }
}

fn status(code: u16) -> Outcome<Response<Body>> {
    Ok(Response::builder().status(code).body(Body::empty())?)
}

fn json(value: &impl Serialize) -> Outcome<Response<Body>> {
    let mut body = Vec::with_capacity(512);
    serde_json::to_writer(&mut body, value)?;
    let mut response = Response::new(body.into());
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    Ok(response)
}

async fn route(request: Request<Body>, store: &Store) -> Outcome<Response<Body>> {
    let key = match request.uri().path().strip_prefix("/profiles/") {
        Some(key) => key.to_owned(),
        None => return status(404),
    };
    match *request.method() {
        Method::GET => store.ask(key, Command::Get).await?.map_or_else(|| status(404), |entry| json(&entry)),
        Method::PUT => match serde_json::from_slice(&to_bytes(request.into_body()).await?) {
            Ok(profile) => {
                json(&store.ask(key, |key, reply| Command::Put(key, Arc::new(profile), reply)).await?)
            }
            Err(_) => status(400),
        },
        _ => status(405),
    }
}

async fn serve(port: u16) -> Outcome<()> {
    let start = |_| {
        let (sender, commands) = mpsc::channel(1024);
        tokio::spawn(shard(commands));
        sender
    };
    let store = Store { shards: (0..64).map(start).collect(), hasher: RandomState::new() };
    let store: &'static Store = Box::leak(Box::new(store));
    let listener = tokio::net::TcpListener::bind(("127.0.0.1", port)).await?;
    let mut http = Http::new();
    http.http1_only(true);
    loop {
        let (socket, _) = listener.accept().await?;
        socket.set_nodelay(true)?;
        tokio::spawn(http.serve_connection(socket, service_fn(move |request| route(request, store))));
    }
}

fn main() -> Outcome<()> {
    let port = std::env::args().nth(1).ok_or("usage: service PORT")?.parse()?;
    let one_core = std::thread::available_parallelism()?.get() == 1;
    let mut builder = if one_core { Builder::new_current_thread() } else { Builder::new_multi_thread() };
    builder.enable_io().build()?.block_on(serve(port))
}
