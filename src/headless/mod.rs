//! Non-interactive front ends: the engine's events as text, as JSON lines, over RPC, or as an HTML page.

mod events;
pub mod export;
mod messages;
mod once;
mod redaction;
pub mod rpc;

use std::borrow::Cow;
use std::io::{self, Write};

use serde_json::{Value, json};
use tokio::signal::unix::{Signal, SignalKind, signal};

pub use once::{HeadlessFormat, run_once};

use crate::engine::EngineHandle;
use crate::protocol::EngineCommand;
use crate::text::sanitize_text;

const INTERRUPTED_EXIT_CODE: u8 = 130;

/// Writes a `fatal_error` event to standard output.
pub fn report_fatal_error(code: &str, message: &str) {
    // The same error also goes to standard error.
    let _ = write_json_lines(&[json!({"type": "fatal_error", "error": {"code": code, "message": message}})]);
}

fn write_json_lines(values: &[Value]) -> io::Result<()> {
    let lines: String = values.iter().map(|value| escape_unsafe_json(value.to_string()) + "\n").collect();
    io::stdout().lock().write_all(lines.as_bytes())
}

/// Returns equivalent JSON in which terminal control characters and Unicode line separators are escaped.
fn escape_unsafe_json(json: String) -> String {
    if matches!(sanitize_text(&json), Cow::Borrowed(_)) {
        return json;
    }
    let escape_unit = |unit: u16| match u8::try_from(unit) {
        Ok(byte @ b' '..=b'~') => char::from(byte).to_string(),
        _ => format!("\\u{unit:04x}"),
    };
    json.encode_utf16().map(escape_unit).collect()
}

/// Returns once the chat is saved and its child processes have exited.
async fn close_engine(handle: &mut EngineHandle) {
    let _ = handle.commands.send(EngineCommand::Close);
    while handle.events.recv().await.is_some() {}
}

/// SIGINT, SIGTERM and SIGHUP.
struct TerminationSignals([Signal; 3]);

impl TerminationSignals {
    fn register() -> io::Result<Self> {
        Ok(Self([signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?, signal(SignalKind::hangup())?]))
    }

    async fn recv(&mut self) {
        futures_util::future::select_all(self.0.iter_mut().map(|signal| Box::pin(signal.recv()))).await;
    }
}
