//! One suite of fault cases, which every wire format passes.

use std::time::Duration;

use otto::model::{ModelError, ModelProgress};
use otto::protocol::{
    EngineCommand, EngineEvent, PermissionMode, ReplyBlock, ReplyDelta, StopReason, TokenUsage, TurnOutcome,
};
use serde_json::json;

use super::{create_client, on_every_wire, read_call};
use crate::support::engine::TestChat;
use crate::support::model::client::{TestModelClient, build_conversation, user_message};
use crate::support::model::{FakeModel, ModelStep, TestWireFormat};
use crate::support::scratch::ScratchEnvironment;
use crate::support::wait::wait_until;

on_every_wire!(
    reply_is_reassembled_despite_noise_and_split_frames,
    transient_errors_are_retried_with_backoff,
    retries_are_limited_and_success_resets_the_count,
    retry_after_is_honoured_within_a_cap,
    permanent_errors_are_not_retried_and_name_the_next_step,
    a_broken_attempt_is_discarded,
    idle_stream_times_out,
    overflow_is_distinguished_from_other_errors,
    overflow_error_updates_the_context_window,
    stop_reasons_are_distinguished,
    broken_arguments_are_kept_but_not_replayed,
    connections_are_reused_and_a_stale_one_is_retried_silently,
    a_call_printed_as_prose_is_only_a_warning,
    redirect_and_refused_connection_are_reported,
    stop_closes_the_connection_and_cancels_a_retry_delay,
    the_binary_runs_a_tool_and_fails_on_an_unfinished_stream,
);

fn reply_is_reassembled_despite_noise_and_split_frames(wire: TestWireFormat) {
    let step = ModelStep::text("Voilà 語 🙂\ndata: x").with_reasoning("Hm…").and_call("read", json!({"path": "é.py"}));
    let step = step
        .and_raw_call("ls", "")
        .with_chunk_size(2)
        .with_frame_size(3)
        .with_noise()
        .with_usage(70, 9)
        .with_cached_tokens(30);
    let (_server, mut asker) = create_client(wire, [step]);
    let reply = asker.send_hello();
    assert_eq!([reply.get_text(), asker.collect_display_text()], ["Voilà 語 🙂\ndata: x"; 2]);
    assert!(matches!(&reply.blocks[0], ReplyBlock::Reasoning { text, raw: Some(_) } if text == "Hm…"));
    let calls: Vec<_> = reply.iter_tool_calls().map(|call| (call.name.as_str(), call.arguments.as_str())).collect();
    assert_eq!(calls, [("read", r#"{"path":"é.py"}"#), ("ls", "{}")]);
    assert!(asker.progress.contains(&ModelProgress::Delta(ReplyDelta::CallStarted("read".into()))));
    assert_eq!(reply.usage, TokenUsage { input: 70, cache_read: 30, cache_write: 0, output: 9, cost: None });
    assert_eq!(reply.stop_reason, StopReason::Complete);
}

fn transient_errors_are_retried_with_backoff(wire: TestWireFormat) {
    let errors = [408, 429, 500, 503, 529].map(|status| ModelStep::error(status, "busy"));
    let (_server, mut asker) =
        create_client(wire, errors.into_iter().chain([ModelStep::connection_reset(), ModelStep::text("Done")]));
    assert_eq!(asker.send_hello().get_text(), "Done");
    assert!(
        asker.list_retry_delays().len() == 6 && asker.list_retry_delays().is_sorted(),
        "{:?}",
        asker.list_retry_delays()
    );
    assert!(
        matches!(&asker.progress[1], ModelProgress::Retrying { attempt: 1, cause, .. } if cause.ends_with("408: busy"))
    );
}

fn retries_are_limited_and_success_resets_the_count(wire: TestWireFormat) {
    let errors = |count| vec![ModelStep::raw_response(502, "<html>Bad gateway</html>"); count];
    let (server, mut asker) = create_client(wire, [errors(6), vec![ModelStep::text("Done")], errors(9)].concat());
    asker.send_hello();
    assert!(asker.expect_failure().contains("answered 502. Try again"));
    assert_eq!(server.list_turns().len(), 14);
}

fn retry_after_is_honoured_within_a_cap(wire: TestWireFormat) {
    let rate_limit_step = |name, value| ModelStep::error(429, "slow down").with_header(name, value);
    let headers = [("Retry-After", "17"), ("retry-after-ms", "250"), ("Retry-After", "Wed, 21 Oct 2015 07:28:00 GMT")];
    let steps = headers.map(|(name, value)| rate_limit_step(name, value));
    let (_server, mut client) = create_client(wire, steps.into_iter().chain([rate_limit_step("Retry-After", "7200")]));
    assert!(client.expect_failure().contains("a wait of 120 minutes"));
    assert_eq!(client.list_retry_delays(), [17_000, 250, 0].map(Duration::from_millis));
}

fn permanent_errors_are_not_retried_and_name_the_next_step(wire: TestWireFormat) {
    let coded = |status, code: &str| {
        ModelStep::raw_response(status, json!({"error": {"code": code, "message": "No"}}).to_string())
    };
    for (step, expected) in [
        (coded(429, "insufficient_quota"), "quota is used up"),
        (coded(429, "enforced_spend_limit_reached"), "quota is used up"),
        (ModelStep::text("So").with_error_event("insufficient_quota", "No"), "quota is used up"),
        (ModelStep::text("So").with_error_event("invalid_request_error", "Not that"), "failed: Not that"),
        (ModelStep::error(401, "Incorrect key: test-key"), "Incorrect key: [key]. Check OTTO_API_KEY"),
        (ModelStep::error(404, "no such model"), "--list-models"),
        (ModelStep::raw_response(400, r#"[{"error": {"message": "Wrapped"}}]"#), "400: Wrapped."),
        (
            ModelStep::raw_response(400, r#"{"error": {"message": "Upstream", "metadata": {"raw": "why"}}}"#),
            "Upstream why.",
        ),
        (ModelStep::raw_response(200, r#"{"error": {"code": 402, "message": "Pay"}}"#), "quota is used up"),
    ] {
        let (server, mut asker) = create_client(wire, [step]);
        let message = asker.expect_failure();
        assert!(message.contains(expected), "{message}");
        assert_eq!(server.list_turns().len(), 1, "{message}");
    }
}

fn a_broken_attempt_is_discarded(wire: TestWireFormat) {
    let partial_step = || ModelStep::text("Partial").and_raw_call("read", r#"{"pa"#);
    let broken_event = ModelStep::from_events([json!(r#"{"type": "cut"#)]);
    for step in [
        partial_step().with_dropped_connection(),
        partial_step().without_finish_event(),
        partial_step().with_error_event("overloaded_error", "Busy"),
        broken_event,
    ] {
        let (server, mut client) = create_client(wire, [step, ModelStep::text("Whole")]);
        assert_eq!(client.send_hello().blocks.len(), 1);
        assert_eq!((client.collect_display_text().as_str(), client.list_retry_delays().len()), ("Whole", 1));
        assert_eq!(server.wait_for_turn(0).body, server.wait_for_turn(1).body);
    }
}

fn idle_stream_times_out(wire: TestWireFormat) {
    let (server, mut asker) = create_client(wire, [ModelStep::text("Partial").with_stall(), ModelStep::text("Whole")]);
    let clock = asker.settings.clock.clone();
    std::thread::scope(|scope| {
        let asking = scope.spawn(|| asker.send_hello());
        server.wait_for_turn(0);
        wait_until("the disconnect", || {
            clock.advance(Duration::from_mins(1));
            server.wait_for_turn(0).is_disconnected
        });
        assert_eq!(asking.join().unwrap().get_text(), "Whole");
    });
    assert!(format!("{:?}", asker.progress).contains("it sent nothing for"));
}

fn overflow_is_distinguished_from_other_errors(wire: TestWireFormat) {
    for message in [
        "prompt is too long: 213462 tokens > 200000 maximum",
        "Your input exceeds the context window of this model",
        "This endpoint's maximum context length is 8192 tokens",
        "the request exceeds the available context size, try increasing it",
        "The number of tokens to keep is greater than the context length",
        "The input token count (1196265) exceeds the maximum number of tokens allowed (1048575)",
    ] {
        let (_server, mut asker) = create_client(wire, [ModelStep::error(400, message)]);
        assert!(matches!(asker.send_request(&[user_message("Hi")]), Err(ModelError::Overflow(_))), "{message}");
    }
    let rate_limit = ModelStep::error(429, "Quota exceeded for input token count per minute");
    let (_server, mut asker) =
        create_client(wire, [rate_limit, ModelStep::text("").with_error_event("context_length_exceeded", "Long")]);
    assert!(matches!(asker.send_request(&[user_message("Hi")]), Err(ModelError::Overflow(_))));
    assert_eq!(asker.list_retry_delays().len(), 1);
}

fn overflow_error_updates_the_context_window(wire: TestWireFormat) {
    let llama = json!({"error": {"type": "exceed_context_size_error", "n_prompt_tokens": 9000, "n_ctx": 4096}});
    let steps = [
        ModelStep::raw_response(400, llama.to_string()),
        ModelStep::error(400, "maximum context length is 32,768 tokens"),
    ];
    let (_server, mut asker) = create_client(wire, steps);
    for window in [4096, 32_768] {
        asker.send_request(&[user_message("Hi")]).unwrap_err();
        assert_eq!(asker.model.current_limits().context_window, window);
    }
}

fn stop_reasons_are_distinguished(wire: TestWireFormat) {
    let (_server, mut asker) = create_client(
        wire,
        [ModelStep::text("So").with_length_stop(), ModelStep::text("").with_refusal(), ModelStep::text("")],
    );
    assert_eq!(
        [(); 3].map(|()| asker.send_hello().stop_reason),
        [StopReason::Length, StopReason::Refusal, StopReason::Complete]
    );
}

fn broken_arguments_are_kept_but_not_replayed(wire: TestWireFormat) {
    let truncated_step =
        ModelStep::default().and_raw_call("read", r#"{"path": "a"#).and_raw_call("read", "[1]").with_length_stop();
    let (server, mut client) = create_client(wire, [truncated_step, ModelStep::text("Done")]);
    let reply = client.send_hello();
    assert_eq!(
        (reply.iter_tool_calls().next().unwrap().arguments.as_str(), reply.stop_reason),
        (r#"{"path": "a"#, StopReason::Length)
    );
    client.send_request(&build_conversation([&reply])).unwrap();
    assert_eq!(server.wait_for_turn(1).list_results().len(), 2);
}

fn connections_are_reused_and_a_stale_one_is_retried_silently(wire: TestWireFormat) {
    let steps =
        [vec![ModelStep::text("Hi"); 20], vec![ModelStep::connection_reset(), ModelStep::text("Again")]].concat();
    let (server, mut asker) = create_client(wire, steps);
    for _ in 0..20 {
        asker.send_hello();
    }
    assert!(server.connection_count() < 10, "{}", server.connection_count());
    assert_eq!((asker.send_hello().get_text().as_str(), asker.list_retry_delays().len()), ("Again", 0));
}

fn a_call_printed_as_prose_is_only_a_warning(wire: TestWireFormat) {
    let call = r#"{"name": "read", "arguments": {"path": "a"}}"#;
    let texts = [format!("<tool_call>\n{call}\n</tool_call>"), format!("```json\n{call}\n```")];
    let (_server, mut client) =
        create_client(wire, texts.map(ModelStep::text).into_iter().chain([ModelStep::text("Use `<tool_call>`.")]));
    for expects_warning in [true, true, false] {
        assert_eq!(client.send_hello().iter_tool_calls().count(), 0);
        assert_eq!(client.collect_warnings().contains("chat template"), expects_warning);
    }
}

fn redirect_and_refused_connection_are_reported(wire: TestWireFormat) {
    let elsewhere = FakeModel::new([]);
    let (_server, mut asker) =
        create_client(wire, [ModelStep::raw_response(307, "").with_header("Location", &elsewhere.url())]);
    assert!(asker.expect_failure().contains("Check the base URL"));
    assert_eq!(elsewhere.connection_count(), 0);

    // The socket is bound but not listening, so connections to its port are refused.
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let url = format!("http://me:hunter2@{}/v1", closed.local_addr().unwrap());
    let message =
        TestModelClient::new(ScratchEnvironment::new().with_model(&url).with_env("OTTO_PROVIDER", wire.provider()))
            .expect_failure();
    assert!(message.starts_with("Cannot reach http://127.0.0.1:") && message.contains("Start the server"), "{message}");
    assert!(!message.contains("hunter2"));
}

fn stop_closes_the_connection_and_cancels_a_retry_delay(wire: TestWireFormat) {
    let server = FakeModel::new([
        ModelStep::text("So").with_stall(),
        ModelStep::error(429, "wait").with_header("Retry-After", "280"),
    ]);
    let scratch = server.create_scratch(wire);
    let mut chat = TestChat::new(&scratch, PermissionMode::Default);
    let moments: [fn(&EngineEvent) -> bool; 2] =
        [|e| matches!(e, EngineEvent::Delta(_)), |e| matches!(e, EngineEvent::Retrying { .. })];
    for is_moment in moments {
        chat.send("Go");
        chat.wait_for_event(|event| is_moment(event).then_some(()));
        chat.send_command(EngineCommand::Stop);
        assert_eq!(chat.wait_for_turn_end(), TurnOutcome::Stopped);
    }
    server.wait_for_disconnect(0);
    assert_eq!(server.list_turns().len(), 2);
}

fn the_binary_runs_a_tool_and_fails_on_an_unfinished_stream(wire: TestWireFormat) {
    let server = FakeModel::new([read_call("a.txt").with_reasoning("Look first"), ModelStep::text("Done.")]);
    let scratch = server.create_scratch(wire);
    scratch.write("a.txt", "planted line");
    assert_eq!(scratch.run_otto(&["What is in a.txt?"]).expect_success(), "Done.\n");
    assert!(server.wait_for_turn(1).get_last_result().contains("planted line"));
    server.assert_well_formed();

    // The retry fails because the script has no steps left.
    server.push_steps([ModelStep::text("Half an ans").without_finish_event()]);
    let output = scratch.run_otto(&["Again"]);
    assert_eq!((output.exit_code, output.stdout.as_str()), (Some(1), ""));
}
