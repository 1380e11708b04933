//! Serves `/metrics` on a thread of its own, so that no client can delay the rings.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use tokio::net::TcpListener;
use tokio::task::JoinHandle;

/// One more closes the oldest, so that idle clients cannot lock a scraper out.
const MAX_CONNECTIONS: usize = 16;
const MAX_REQUEST_BYTES: usize = 16 * 1024;

type Page = dyn Fn() -> String + Send + Sync;

/// Serves `page` for as long as the process lives.
pub fn spawn(listener: std::net::TcpListener, page: Arc<Page>) -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    listener.set_nonblocking(true)?;
    let listener = {
        let _inside = runtime.enter();
        TcpListener::from_std(listener)?
    };
    let thread = std::thread::Builder::new().name("tally-metrics".into());
    thread.spawn(move || runtime.block_on(serve(listener, page))).map(drop)
}

async fn serve(listener: TcpListener, page: Arc<Page>) {
    let mut connections = VecDeque::<JoinHandle<_>>::new();
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            // Out of descriptors, most likely, which an immediate retry would not cure.
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        connections.retain(|connection| !connection.is_finished());
        if connections.len() == MAX_CONNECTIONS {
            connections.pop_front().inspect(JoinHandle::abort);
        }
        let page = Arc::clone(&page);
        let service = service_fn(move |request| {
            std::future::ready(Ok::<_, Infallible>(respond(&request, &*page)))
        });
        let mut http = http1::Builder::new();
        http.max_buf_size(MAX_REQUEST_BYTES).half_close(true);
        connections.push_back(tokio::spawn(http.serve_connection(TokioIo::new(stream), service)));
    }
}

fn respond<B>(request: &Request<B>, page: &Page) -> Response<String> {
    let (status, body) = match (request.method(), request.uri().path()) {
        (&Method::GET | &Method::HEAD, "/metrics") => (StatusCode::OK, page()),
        _ => (StatusCode::NOT_FOUND, "tally serves only GET /metrics\n".into()),
    };
    let mut response = Response::new(body);
    *response.status_mut() = status;
    let text = HeaderValue::from_static("text/plain; version=0.0.4; charset=utf-8");
    response.headers_mut().insert(CONTENT_TYPE, text);
    response
}
