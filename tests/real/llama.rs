//! A real `llama-server`: all three wire formats, and Otto starting and stopping one itself.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use otto::model::local::ModelSource;
use otto::model::{ModelError, ModelProgress};
use otto::protocol::{AssistantReply, ReplyBlock, ReplyDelta, ToolCall};
use otto::settings::ChatFlags;
use serde_json::{Value, json};

use crate::support::model::TestWireFormat;
use crate::support::model::client::{TestModelClient, assistant_message, tool_result_message, user_message};
use crate::support::scratch::{CapturedOutput, OTTO, ScratchEnvironment};
use crate::support::terminal::TestTerminal;
use crate::support::wait::wait_until;

/// Arguments that keep the prompt short, since prompt processing is slow.
const SHORT_PROMPT_ARGUMENTS: [&str; 5] =
    ["--allowed-tools", "read", "--system-prompt", "prompt.txt", "What is the capital of France?"];

fn require_variable(variable: &str) -> String {
    std::env::var(variable).unwrap_or_else(|_| panic!("{variable} is unset. Run .ci/real-parts"))
}

fn create_scratch_with_server(wire_format: TestWireFormat) -> ScratchEnvironment {
    let scratch = ScratchEnvironment::new()
        .with_model(&require_variable("OTTO_TEST_LLAMA_URL"))
        .with_env("OTTO_PROVIDER", wire_format.provider());
    scratch.write("prompt.txt", "Be brief.");
    scratch
}

/// Creates a scratch directory with `llama-server` on `PATH` and no server running.
fn create_scratch_without_server(model: &str) -> ScratchEnvironment {
    let scratch = ScratchEnvironment::new()
        .with_env("PATH", format!("{}:/usr/bin:/bin", require_variable("OTTO_TEST_LLAMA_BIN")));
    scratch.write("prompt.txt", "Be brief.");
    let limited_scratch = scratch.with_env("LLAMA_ARG_THREADS", "1").with_env("LLAMA_ARG_N_PREDICT", "8");
    limited_scratch
        .with_env("LLAMA_ARG_CTX_SIZE", "4096")
        .with_env("OTTO_PROVIDER", "local")
        .with_env("OTTO_MODEL", model)
}

/// The command lines of the running processes that contain `text`.
fn find_processes(text: &str) -> Vec<String> {
    let lines =
        std::fs::read_dir("/proc").unwrap().flatten().flat_map(|entry| std::fs::read(entry.path().join("cmdline")));
    lines.map(|line| String::from_utf8_lossy(&line).replace('\0', " ")).filter(|line| line.contains(text)).collect()
}

#[test]
fn a_tool_is_called_and_its_result_used_in_every_format() {
    let examples = [("a.txt", "apple"), ("b.txt", "river"), ("todo.txt", "candle")].map(|(path, word)| {
        let arguments = json!({"path": path}).to_string();
        let call = ToolCall { id: "x".into(), name: "read".into(), arguments, raw: None };
        let answer = ReplyBlock::Text { text: format!("The file says: {word}"), raw: None };
        let [call, answer] = [ReplyBlock::Call(call), answer]
            .map(|block| AssistantReply { blocks: vec![block], ..AssistantReply::default() });
        (format!("Read the file {path}."), call, word, answer)
    });
    for wire_format in TestWireFormat::ALL {
        let mut client = TestModelClient::new(create_scratch_with_server(wire_format));
        // A model this small calls a tool only after few-shot examples.
        let mut messages = Vec::new();
        for (question, call, word, answer) in &examples {
            messages.extend([
                user_message(question),
                assistant_message(call),
                tool_result_message(call.iter_tool_calls().next().unwrap(), word),
                assistant_message(answer),
            ]);
        }
        messages.push(user_message("Read the file notes.txt."));
        let reply = client.send_request(&messages).unwrap();
        let call = reply.iter_tool_calls().next().unwrap_or_else(|| panic!("{wire_format:?}: {reply:?}"));
        assert_eq!(serde_json::from_str::<Value>(&call.arguments).unwrap(), json!({"path": "notes.txt"}));
        messages.extend([assistant_message(&reply), tool_result_message(call, "mountain")]);
        let answer = client.send_request(&messages).unwrap();
        assert!(
            answer.get_text().contains("mountain") && client.collect_display_text() == answer.get_text(),
            "{wire_format:?}: {answer:?}"
        );
        let text_deltas =
            client.progress.iter().filter(|progress| matches!(progress, ModelProgress::Delta(ReplyDelta::Text(_))));
        assert!(
            text_deltas.count() > 1 && client.list_retry_delays().is_empty(),
            "{wire_format:?}: {:?}",
            client.progress
        );
        assert!(answer.usage.count_context_tokens() > 200 && answer.usage.output > 0, "{wire_format:?}: {answer:?}");
        wait_until("the listed context window", || {
            client.model.current_limits().context_window == 2048 && !client.model.current_limits().accepts_images
        });
    }
}

#[test]
fn an_oversized_prompt_is_an_overflow_in_every_format() {
    for wire_format in TestWireFormat::ALL {
        let mut client = TestModelClient::new(create_scratch_with_server(wire_format));
        let reply_result = client.send_request(&[user_message(&"many words ".repeat(3000))]);
        assert!(matches!(reply_result, Err(ModelError::Overflow(_))), "{wire_format:?}: {reply_result:?}");
        assert_eq!(client.model.current_limits().context_window, 2048);
    }
}

#[test]
fn the_binary_answers_in_every_format() {
    for wire_format in TestWireFormat::ALL {
        assert!(
            create_scratch_with_server(wire_format)
                .run_otto(&SHORT_PROMPT_ARGUMENTS)
                .expect_success()
                .contains("Paris"),
            "{wire_format:?}"
        );
    }
}

#[test]
fn otto_starts_a_server_for_a_file_and_stops_it_on_any_exit() {
    let scratch = create_scratch_without_server("my model.gguf");
    let link = scratch.project.join("my model.gguf");
    std::os::unix::fs::symlink(require_variable("OTTO_TEST_GGUF"), &link).unwrap();
    let find_servers = || find_processes(link.to_str().unwrap());
    assert!(!scratch.run_otto(&SHORT_PROMPT_ARGUMENTS).expect_success().trim().is_empty());
    assert_eq!(find_servers(), [""; 0]);

    let mut otto =
        scratch.create_command(OTTO).args(SHORT_PROMPT_ARGUMENTS).stdout(std::process::Stdio::null()).spawn().unwrap();
    let port = |line: &String| line.split_once("--host 127.0.0.1 --port ")?.1.split(' ').next()?.parse::<u16>().ok();
    wait_until("the server's port", || {
        find_servers().iter().filter_map(port).any(|port| TcpStream::connect(("127.0.0.1", port)).is_ok())
    });
    otto.kill().unwrap();
    otto.wait().unwrap();
    wait_until("the server's exit", || find_servers().is_empty());
}

#[test]
fn setup_screen_starts_a_server_that_stops_on_exit() {
    let scratch = create_scratch_without_server("").with_env("OTTO_PROVIDER", "");
    let link = scratch.project.join("m.gguf");
    std::os::unix::fs::symlink(require_variable("OTTO_TEST_GGUF"), &link).unwrap();
    let mut terminal = TestTerminal::spawn(&scratch, OTTO, &[]);
    terminal.click_text("Run a model on this machine");
    terminal.click_text("Another model");
    terminal.wait_for_text("The path of a GGUF file");
    terminal.submit_text("m.gguf");
    terminal.wait_for_text("Ready, with local/");
    assert_eq!(find_processes(link.to_str().unwrap()).len(), 1);
    terminal.quit();
    assert_eq!(find_processes(link.to_str().unwrap()), [""; 0]);
    assert!(!scratch.run_otto(&SHORT_PROMPT_ARGUMENTS).expect_success().trim().is_empty());
}

#[test]
fn server_load_error_is_reported() {
    let scratch = create_scratch_without_server("cut.gguf");
    scratch.write("cut.gguf", "GGUF and no more");
    let CapturedOutput { exit_code, stderr, .. } = scratch.run_otto(&SHORT_PROMPT_ARGUMENTS);
    assert!(
        exit_code == Some(1) && stderr.contains("could not start cut.gguf") && stderr.contains("load model"),
        "{stderr}"
    );
}

#[test]
fn a_hugging_face_name_is_downloaded_with_progress() {
    let may_finish = Arc::new(AtomicBool::new(false));
    let scratch =
        create_scratch_without_server("tiny/model-GGUF").with_env("HF_ENDPOINT", start_mock_hub(may_finish.clone()));
    let (settings, runtime) = (scratch.load_settings(ChatFlags::default()), tokio::runtime::Runtime::new().unwrap());
    let mut progress_messages = Vec::new();
    let mut record_progress = |message: String| {
        may_finish.fetch_or(message.ends_with("(49%)") || message.ends_with("(50%)"), Ordering::SeqCst);
        progress_messages.push(message);
    };
    let source = ModelSource::parse(&settings, "https://huggingface.co/tiny/model-GGUF").unwrap();
    runtime.block_on(source.start_server(&settings, &mut record_progress)).unwrap();
    assert!(
        progress_messages.iter().any(|message| message.starts_with("Downloading model-GGUF: 72 MB of 144 MB")),
        "{progress_messages:?}"
    );
    assert_eq!(find_processes("-hf tiny/model-GGUF").len(), 1);
    runtime.block_on(otto::model::stop_local_server());
    assert_eq!(find_processes("-hf tiny/model-GGUF"), [""; 0]);
}

/// Starts a mock Hugging Face hub with one file, whose second half is sent once `may_finish` is set. Returns its URL.
fn start_mock_hub(may_finish: Arc<AtomicBool>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let weights = Arc::new(std::fs::read(require_variable("OTTO_TEST_GGUF")).unwrap());
    std::thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            let (weights, may_finish) = (weights.clone(), may_finish.clone());
            std::thread::spawn(move || serve_hub_request(&socket, &weights, &may_finish));
        }
    });
    url
}

fn serve_hub_request(mut socket: &TcpStream, weights: &[u8], may_finish: &AtomicBool) -> std::io::Result<()> {
    let header_lines: Vec<_> =
        BufReader::new(socket).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let file =
        json!({"type": "file", "path": "model-Q8_0.gguf", "size": weights.len(), "lfs": {"oid": "ab".repeat(32)}});
    let refs = json!({"branches": [{"name": "main", "targetCommit": "cd".repeat(20)}]}).to_string();
    let tree = json!([file]).to_string();
    let routes = [("/refs", refs.as_bytes()), ("/tree/", tree.as_bytes()), (".gguf", weights)];
    let (status, body) =
        routes.iter().find(|(path, _)| header_lines[0].contains(path)).map_or((404, &[][..]), |route| (200, route.1));
    write!(socket, "HTTP/1.1 {status} X\r\nContent-Length: {}\r\nConnection: close\r\n\r\n", body.len())?;
    if header_lines[0].starts_with("GET") {
        let (first_half, second_half) = body.split_at(body.len() / 2);
        socket.write_all(first_half)?;
        wait_until("the progress report", || body.len() < weights.len() || may_finish.load(Ordering::SeqCst));
        socket.write_all(second_half)?;
    }
    Ok(())
}
