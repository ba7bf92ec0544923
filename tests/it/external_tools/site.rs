//! An HTTP server that passes each request to a handler function.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

#[derive(Clone, Default)]
pub struct HttpRequest {
    pub path: String,
    /// In lower case.
    pub headers: String,
    pub body: Vec<u8>,
}

pub struct FakeHttpServer {
    pub url: String,
    requests: Arc<Mutex<Vec<HttpRequest>>>,
}

impl FakeHttpServer {
    /// `handler` writes the whole response, or none.
    pub fn new(handler: impl Fn(&HttpRequest, &mut TcpStream) + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { url: format!("http://{}", listener.local_addr().unwrap()), requests: Arc::default() };
        let (requests, handler) = (server.requests.clone(), Arc::new(handler));
        std::thread::spawn(move || {
            for mut socket in listener.incoming().flatten() {
                let (requests, handler) = (requests.clone(), handler.clone());
                std::thread::spawn(move || {
                    let Some(request) = read_request(&socket) else { return };
                    requests.lock().unwrap().push(request.clone());
                    handler(&request, &mut socket);
                });
            }
        });
        server
    }

    pub fn requests(&self) -> Vec<HttpRequest> {
        self.requests.lock().unwrap().clone()
    }
}

fn read_request(socket: &TcpStream) -> Option<HttpRequest> {
    let mut reader = BufReader::new(socket);
    let mut lines = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let path = lines.next()?.split(' ').nth(1)?.to_owned();
    let headers = lines.collect::<Vec<_>>().join("\n").to_lowercase();
    let content_length = headers.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; content_length.unwrap_or(0)];
    reader.read_exact(&mut body).ok()?;
    Some(HttpRequest { path, headers, body })
}

/// Writes a response with no `Content-Length`. The body ends when `socket` closes, so the caller may write more.
pub fn write_response(socket: &mut TcpStream, status: u16, header: &str, body: impl AsRef<[u8]>) {
    let head = format!("HTTP/1.1 {status} Status\r\nConnection: close\r\n{header}\r\n\r\n");
    let _ = socket.write_all(&[head.as_bytes(), body.as_ref()].concat());
}

/// Blocks until the client closes the connection.
pub fn wait_for_disconnect(socket: &mut TcpStream) {
    let _ = socket.read(&mut [0]);
}
