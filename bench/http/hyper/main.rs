// "Hello, World!" on hyper, on one thread, with pipelined responses written together. Usage: hyper_http PORT
use hyper::header::{HeaderValue, CONTENT_TYPE};
use hyper::{server::conn::Http, service::service_fn, Body, Request, Response};
use std::convert::Infallible;

async fn plaintext(_: Request<Body>) -> Result<Response<Body>, Infallible> {
    let mut response = Response::new(Body::from("Hello, World!"));
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("text/plain"));
    Ok(response)
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> std::io::Result<()> {
    let port: u16 = std::env::args().nth(1).and_then(|text| text.parse().ok()).expect("a port");
    let listener = tokio::net::TcpListener::bind(("127.0.0.1", port)).await?;
    let mut http = Http::new();
    http.http1_only(true).pipeline_flush(true);
    loop {
        let (socket, _) = listener.accept().await?;
        socket.set_nodelay(true)?;
        tokio::spawn(http.serve_connection(socket, service_fn(plaintext)));
    }
}
