//! The routes of bench/http/server.cpp on hyper, on one thread. Usage: server PORT [CERT KEY]
//!
//! It has no router and no filters, so their work is done in line. With PIPELINED set it writes responses
//! together, which costs large bodies a copy.
use hyper::body::{to_bytes, Bytes};
use hyper::header::{HeaderValue, AUTHORIZATION, CACHE_CONTROL, CONTENT_TYPE};
use hyper::{server::conn::Http, service::service_fn, Body, Request, Response};
use openssl::ssl::{select_next_proto, AlpnError, Ssl, SslAcceptor, SslFiletype, SslMethod};
use serde::{Deserialize, Serialize};
use std::pin::Pin;

type Outcome<T> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

const BINARY: &str = "application/octet-stream";

#[derive(Serialize, Deserialize)]
struct Item {
    name: String,
    count: i32,
    price: f64,
}

#[derive(Serialize, Deserialize)]
struct Order {
    id: i64,
    customer: String,
    items: Vec<Item>,
}

struct Account(String);

fn typed(content_type: &'static str, body: impl Into<Body>) -> Outcome<Response<Body>> {
    let mut response = Response::new(body.into());
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    Ok(response)
}

fn post(mut request: Request<Body>) -> Outcome<Response<Body>> {
    if request.headers().get(AUTHORIZATION).map_or(true, |value| value != "Bearer secret") {
        return Ok(Response::builder().status(401).body(Body::empty())?);
    }
    request.extensions_mut().insert(Account("ada".into()));
    let path = request.uri().path().strip_prefix("/users/");
    let (user, post) = path.and_then(|rest| rest.split_once("/posts/")).ok_or("no route")?;
    let account = &request.extensions().get::<Account>().ok_or("no account")?.0;
    let mut response = typed("text/plain", format!("{account} {}", user.parse::<i32>()? + post.parse::<i32>()?))?;
    response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    Ok(response)
}

async fn route(request: Request<Body>, large: &'static [u8]) -> Outcome<Response<Body>> {
    match request.uri().path() {
        "/plaintext" => typed("text/plain", "Hello, World!"),
        "/large" => typed(BINARY, Bytes::from_static(large)),
        "/echo" => typed(BINARY, to_bytes(request.into_body()).await?),
        "/json" => {
            let order: Order = serde_json::from_slice(&to_bytes(request.into_body()).await?)?;
            typed("application/json", serde_json::to_vec(&order)?)
        }
        _ => post(request),
    }
}

fn acceptor(cert: &str, key: &str) -> Outcome<SslAcceptor> {
    let mut builder = SslAcceptor::mozilla_intermediate_v5(SslMethod::tls())?;
    builder.set_certificate_chain_file(cert)?;
    builder.set_private_key_file(key, SslFiletype::PEM)?;
    builder.set_read_ahead(true);
    builder.set_alpn_select_callback(|_, offered| select_next_proto(b"\x02h2", offered).ok_or(AlpnError::NOACK));
    Ok(builder.build())
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Outcome<()> {
    let arguments: Vec<String> = std::env::args().collect();
    let tls = if arguments.len() == 4 { Some(acceptor(&arguments[2], &arguments[3])?) } else { None };
    let listener = tokio::net::TcpListener::bind(("127.0.0.1", arguments[1].parse()?)).await?;
    let large: &'static [u8] = vec![b'x'; 1 << 20].leak();
    let service = service_fn(move |request| route(request, large));
    let mut http = Http::new();
    match std::env::var_os("HTTP2") {
        Some(_) => http.http2_only(true),
        None => http.http1_only(true).pipeline_flush(std::env::var_os("PIPELINED").is_some()),
    };
    loop {
        let (socket, _) = listener.accept().await?;
        socket.set_nodelay(true)?;
        if let Some(tls) = &tls {
            let mut stream = tokio_openssl::SslStream::new(Ssl::new(tls.context())?, socket)?;
            let http = http.clone();
            tokio::spawn(async move {
                if Pin::new(&mut stream).accept().await.is_ok() {
                    let _ = http.serve_connection(stream, service).await;
                }
            });
        } else {
            tokio::spawn(http.serve_connection(socket, service));
        }
    }
}
