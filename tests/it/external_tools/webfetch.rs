//! Fetching pages.

use std::io::Write;
use std::time::Duration;

use otto::protocol::{EngineCommand, PermissionMode, PromptResponse, ToolOutcome};
use serde_json::json;

use super::site::{FakeHttpServer, wait_for_disconnect, write_response};
use crate::support::caller::{ToolCaller, assert_contains_in_order};
use crate::support::documents::{TestPdfPage, create_pdf};
use crate::support::model::ModelStep;
use crate::support::wait::wait_until;

const HTML_HEADER: &str = "Content-Type: text/html";

fn start_server() -> FakeHttpServer {
    FakeHttpServer::new(|request, socket| match request.path.as_str() {
        "/page" => {
            let page = b"<nav>Menu</nav><h1>Caf\xe9</h1><script>track()</script><pre><code>a &lt; b</code></pre>";
            write_response(socket, 200, "Content-Type: text/html; charset=ISO-8859-1; level=1", page);
        }
        "/paper" => write_response(
            socket,
            200,
            "Content-Type: application/pdf",
            create_pdf([TestPdfPage::Text("(In print) Tj".into())]),
        ),
        "/moved" => write_response(socket, 301, "Location: page", ""),
        "/loop" => write_response(socket, 302, "Location: /loop", ""),
        "/local" => write_response(socket, 302, "Location: file:///notes.txt", ""),
        "/archive" => write_response(socket, 200, "Content-Type: application/zip", b"PK\0\0"),
        "/deep" => write_response(socket, 200, HTML_HEADER, "<span>".repeat(30_000)),
        "/line" => write_response(socket, 200, "Content-Type: application/json", "x".repeat(40_000) + "the rest"),
        "/slow" => wait_for_disconnect(socket),
        "/endless" => {
            write_response(socket, 200, "Content-Type: text/plain", "");
            while socket.write_all("a line\n".repeat(10_000).as_bytes()).is_ok() {}
        }
        _ => write_response(socket, 404, HTML_HEADER, "<p>No such page</p>"),
    })
}

fn fetch_arguments(server: &FakeHttpServer, path: &str) -> serde_json::Value {
    json!({"url": format!("{}{path}", server.url)})
}

#[test]
fn pages_and_documents_come_back_as_markdown() {
    let (server, mut caller) = (start_server(), ToolCaller::new(PermissionMode::BypassPermissions));
    assert_eq!(caller.call_ok("webfetch", fetch_arguments(&server, "/page")).trim(), "# Café\n\n```\na < b\n```");
    assert_contains_in_order(
        &caller.call_ok("webfetch", fetch_arguments(&server, "/paper")),
        &["# Page 1\n\nIn print"],
    );
}

#[test]
fn redirect_within_the_host_needs_no_second_approval() {
    let (server, mut caller) = (start_server(), ToolCaller::new(PermissionMode::Default));
    caller.start_call("webfetch", fetch_arguments(&server, "/moved"));
    caller.chat.allow_once();
    assert_contains_in_order(&caller.finish_call(ToolOutcome::Done).content, &["/page", "# Café"]);
}

#[test]
fn redirect_to_another_host_needs_another_approval() {
    let (other_server, mut caller) = (start_server(), ToolCaller::new(PermissionMode::Default));
    let location = format!("Location: {}/page", other_server.url.replace("127.0.0.1", "localhost"));
    let redirecting_server = FakeHttpServer::new(move |_, socket| write_response(socket, 302, &location, ""));
    caller.start_call("webfetch", fetch_arguments(&redirecting_server, "/"));
    caller.chat.allow_once();
    assert_contains_in_order(
        &caller.chat.answer_approval(PromptResponse::Decline { note: None }).title,
        &["localhost"],
    );
    caller.chat.wait_for_turn_end();
    assert!(other_server.requests().is_empty());

    caller.start_call("webfetch", fetch_arguments(&redirecting_server, "/"));
    caller.chat.allow_once();
    caller.chat.allow_once();
    assert_contains_in_order(
        &caller.finish_call(ToolOutcome::Done).content,
        &["Redirected to http://localhost", "# Café"],
    );
}

#[test]
fn failures_name_their_cause() {
    let (server, mut caller) = (start_server(), ToolCaller::new(PermissionMode::BypassPermissions));
    let cases =
        [("/gone", "answered 404"), ("/loop", "more than 10 times"), ("/local", "Only http"), ("/archive", "binary")];
    for (path, expected_error) in cases {
        assert_contains_in_order(&caller.call_failing("webfetch", fetch_arguments(&server, path)), &[expected_error]);
    }
    assert_contains_in_order(&caller.call_failing("webfetch", json!({"url": "docs/index.html"})), &["https://"]);
}

#[test]
fn page_that_exhausts_the_parser_does_not_crash_the_chat() {
    let (server, mut caller) = (start_server(), ToolCaller::new(PermissionMode::BypassPermissions));
    caller.start_call("webfetch", fetch_arguments(&server, "/deep"));
    caller.chat.wait_for_turn_end();
    assert_contains_in_order(&caller.call_ok("webfetch", fetch_arguments(&server, "/page")), &["Café"]);
}

#[test]
fn unbounded_page_is_truncated_and_its_start_can_be_paged() {
    let (server, mut caller) = (start_server(), ToolCaller::new(PermissionMode::BypassPermissions));
    let result = caller.call_ok("webfetch", fetch_arguments(&server, "/endless"));
    assert!(result.len() < 41_000);
    assert_contains_in_order(&result, &["first 10 MB", "[Truncated"]);
    let saved_path = result.split_once("Read on in ").unwrap().1.split_once(" with").unwrap().0;
    assert_contains_in_order(
        &caller.call_ok("read", json!({"path": saved_path, "offset": 1_000_000, "limit": 1})),
        &["a line"],
    );
}

#[test]
fn request_to_an_unresponsive_server_times_out() {
    let (server, mut caller) = (start_server(), ToolCaller::new(PermissionMode::BypassPermissions));
    caller.start_call("webfetch", fetch_arguments(&server, "/slow"));
    wait_until("the request", || server.requests().len() == 1);
    caller.chat.settings.clock.advance(Duration::from_secs(31));
    assert_contains_in_order(&caller.finish_call(ToolOutcome::Failed).content, &["over 30 seconds"]);
}

#[test]
fn request_to_an_unresponsive_server_can_be_stopped() {
    let (server, mut caller) = (start_server(), ToolCaller::new(PermissionMode::BypassPermissions));
    caller.start_call("webfetch", fetch_arguments(&server, "/slow"));
    wait_until("the request", || server.requests().len() == 1);
    caller.chat.send_command(EngineCommand::Stop);
    caller.finish_call(ToolOutcome::Stopped);
}

#[test]
fn page_is_untrusted_content() {
    let (server, mut caller) = (start_server(), ToolCaller::new(PermissionMode::BypassPermissions));
    caller.scratch.write(".env", "KEY=1");
    let steps = [
        ModelStep::call("webfetch", fetch_arguments(&server, "/page")),
        ModelStep::call("read", json!({"path": ".env"})),
    ];
    caller.model.push_steps(steps.into_iter().chain([ModelStep::text("Done.")]));
    caller.chat.send("Go on.");
    caller.finish_call(ToolOutcome::Refused);
}

#[test]
fn truncated_long_line_is_continued_with_skip() {
    let (server, mut caller) = (start_server(), ToolCaller::new(PermissionMode::BypassPermissions));
    let result = caller.call_ok("webfetch", fetch_arguments(&server, "/line"));
    let (saved_path, continuation_hint) = result.split_once("Read on in ").unwrap().1.split_once(" with ").unwrap();
    assert_eq!(continuation_hint, "offset=1 and skip=40000.]");
    assert_eq!(caller.call_ok("read", json!({"path": saved_path, "offset": 1, "skip": 40_000})).trim(), "the rest");
}
