//! A minimal HTTP/1.1 server for the fake model, with one thread per connection.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use super::step::{ModelStep, ReplyLatch, StreamEnd};
use super::{AUXILIARY_RESPONSE, RecordedRequest, SharedModelState, TestWireFormat, events};

pub(super) fn accept_connections(listener: &TcpListener, shared: &Arc<SharedModelState>) {
    for socket in listener.incoming().flatten() {
        if shared.lock_state().is_stopped {
            return;
        }
        shared.lock_state().connection_count += 1;
        let mut connection = ModelConnection { reader: BufReader::new(socket), shared: shared.clone() };
        std::thread::spawn(move || while connection.handle_request().is_ok() {});
    }
}

struct ModelConnection {
    reader: BufReader<TcpStream>,
    shared: Arc<SharedModelState>,
}

impl ModelConnection {
    fn handle_request(&mut self) -> io::Result<()> {
        self.reader.get_ref().set_nodelay(true)?;
        self.reader.get_ref().set_read_timeout(None)?;
        let request_line = self.read_line()?;
        let mut headers = BTreeMap::new();
        while let Some((name, value)) = self.read_line()?.split_once(':') {
            headers.insert(name.to_lowercase(), value.trim().to_owned());
        }
        let mut body = vec![0; headers.get("content-length").map_or(0, |length| length.parse().unwrap())];
        self.reader.read_exact(&mut body)?;
        let path = request_line.split([' ', '?']).nth(1).unwrap_or_default().to_owned();
        let wire_format = match path.rsplit('/').next() {
            Some("completions") => TestWireFormat::Chat,
            Some("responses") => TestWireFormat::Responses,
            Some("messages") => TestWireFormat::Messages,
            _ => return self.serve_get(path, &headers),
        };
        let (body_bytes, body) = (body.len(), serde_json::from_slice(&body).unwrap_or_default());
        self.serve_completion(RecordedRequest {
            wire_format,
            path,
            headers,
            body,
            body_bytes,
            turn_index: None,
            is_disconnected: false,
        })
    }

    fn read_line(&mut self) -> io::Result<String> {
        let mut line = String::new();
        if self.reader.read_line(&mut line)? == 0 { Err(ErrorKind::UnexpectedEof.into()) } else { Ok(line) }
    }

    fn serve_get(&mut self, path: String, headers: &BTreeMap<String, String>) -> io::Result<()> {
        let response = self.shared.lock_state().get_responses.get(&path).cloned();
        self.shared.lock_state().fetched_paths.push(path);
        let key = self.shared.lock_state().api_key.clone();
        match response {
            _ if key.is_some_and(|key| !headers.values().any(|value| value.ends_with(&key))) => {
                self.send_json(401, r#"{"error": {"message": "invalid key"}}"#, &[])
            }
            Some(response) => self.send_json(200, &response.to_string(), &[]),
            None => self.send_json(404, r#"{"error": {"message": "not found"}}"#, &[]),
        }
    }

    fn serve_completion(&mut self, mut request: RecordedRequest) -> io::Result<()> {
        let mut state = self.shared.lock_state();
        let (scripted_step, handler) = if request.list_tool_names().is_empty() {
            (
                state.auxiliary_handler.is_none().then(|| ModelStep::text(AUXILIARY_RESPONSE)),
                state.auxiliary_handler.clone(),
            )
        } else {
            request.turn_index = Some(state.turn_count);
            state.turn_count += 1;
            (state.steps.pop_front(), state.turn_handler.clone())
        };
        let request_index = state.requests.len();
        state.requests.push(request.clone());
        drop(state);
        self.shared.state_changed.notify_all();
        let step = match request.validate() {
            Err(violation) => ModelStep::error(400, &format!("Malformed request: {violation}")),
            Ok(()) => (scripted_step.or_else(|| handler.map(|respond| respond(&request))))
                .unwrap_or_else(|| ModelStep::error(400, "The script has no more steps.")),
        };
        if step.end == StreamEnd::Reset {
            return Err(ErrorKind::ConnectionAborted.into());
        }
        if let Err(error) = self.send_step(&step, &request, request_index) {
            self.shared.lock_state().requests[request_index].is_disconnected = true;
            self.shared.state_changed.notify_all();
            return Err(error);
        }
        if step.end == StreamEnd::Drop { Err(ErrorKind::ConnectionAborted.into()) } else { Ok(()) }
    }

    fn send_step(&mut self, step: &ModelStep, request: &RecordedRequest, request_index: usize) -> io::Result<()> {
        self.wait_for_latch(step.start_latch.as_ref())?;
        if let Some((status, body)) = &step.raw_response {
            return self.send_json(*status, body, &step.headers);
        }
        let (content, final_events) = events::encode_step(step, request, request_index);
        let mut buffer =
            format_head(200, "Content-Type: text/event-stream\r\nTransfer-Encoding: chunked", &step.headers);
        for event in &content {
            if !step.delay.is_zero() {
                self.send_bytes(&std::mem::take(&mut buffer))?;
                std::thread::sleep(step.delay);
            }
            encode_event(&mut buffer, event, step);
        }
        self.send_bytes(&std::mem::take(&mut buffer))?;
        self.wait_for_latch(step.end_latch.as_ref())?;
        for event in &final_events {
            encode_event(&mut buffer, event, step);
        }
        if step.end != StreamEnd::Drop {
            buffer.extend(b"0\r\n\r\n");
        }
        self.send_bytes(&buffer)
    }

    /// Waits until `latch` is released. Fails if the client disconnects first.
    fn wait_for_latch(&self, latch: Option<&ReplyLatch>) -> io::Result<()> {
        let socket = self.reader.get_ref();
        socket.set_read_timeout(Some(Duration::from_millis(5)))?;
        while latch.is_some_and(|latch| !latch.is_released()) {
            let is_retryable =
                |error: io::Error| matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted);
            if !socket.peek(&mut [0]).is_err_and(is_retryable) || self.shared.lock_state().is_stopped {
                return Err(ErrorKind::ConnectionReset.into());
            }
        }
        Ok(())
    }

    fn send_json(&mut self, status: u16, body: &str, headers: &[(String, String)]) -> io::Result<()> {
        let fields = format!("Content-Type: application/json\r\nContent-Length: {}", body.len());
        self.send_bytes(&[&format_head(status, &fields, headers), body.as_bytes()].concat())
    }

    fn send_bytes(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.reader.get_mut().write_all(bytes)
    }
}

fn format_head(status: u16, fields: &str, headers: &[(String, String)]) -> Vec<u8> {
    let extra_headers: String = headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
    format!("HTTP/1.1 {status} Scripted\r\n{fields}\r\n{extra_headers}\r\n").into_bytes()
}

fn encode_event(buffer: &mut Vec<u8>, event: &Value, step: &ModelStep) {
    let name = event["type"].as_str().map(|name| format!("event: {name}\n")).unwrap_or_default();
    let mut text = format!("{name}data: {}\n\n", event.as_str().map_or_else(|| event.to_string(), str::to_owned));
    if step.has_noise {
        let noise = ": keep-alive\n\nping\nflavour: new\n\nevent: novelty\ndata: {\"type\": \"novelty\"}\n\n";
        text = format!("{noise}{text}").replace('\n', "\r\n");
    }
    for chunk in text.as_bytes().chunks(step.frame_bytes.unwrap_or(usize::MAX)) {
        buffer.extend([format!("{:x}\r\n", chunk.len()).as_bytes(), chunk, b"\r\n"].concat());
    }
}
