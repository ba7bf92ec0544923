//! What is particular to Anthropic Messages.

use otto::model::ModelMessage;
use otto::protocol::{ReasoningEffort, StopReason, TokenUsage};
use serde_json::{Value, json};

use super::{create_client, create_client_for_model, read_call};
use crate::support::model::client::{TestModelClient, assistant_message, build_conversation, user_message};
use crate::support::model::{FakeModel, ModelStep, TestWireFormat};
use crate::support::wait::wait_until;

fn content_blocks_step(blocks: &[Value], stop_reason: &str) -> ModelStep {
    let usage = json!({"input_tokens": 1000, "cache_read_input_tokens": 10_000, "cache_creation_input_tokens": 2000});
    let start_events = blocks
        .iter()
        .enumerate()
        .map(|(index, block)| json!({"type": "content_block_start", "index": index, "content_block": block}));
    let last_usage = json!({"input_tokens": null, "output_tokens": 100});
    let end_event = json!({"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": last_usage});
    ModelStep::from_events(
        [json!({"type": "message_start", "message": {"usage": usage}})]
            .into_iter()
            .chain(start_events)
            .chain([end_event]),
    )
}

#[test]
fn empty_and_redacted_thinking_is_replayed_in_order_and_priced() {
    let content = [
        json!({"type": "thinking", "thinking": "", "signature": "sealed"}),
        json!({"type": "text", "text": "Looking"}),
        json!({"type": "redacted_thinking", "data": "hidden"}),
        json!({"type": "tool_use", "id": "toolu_1", "name": "read", "input": {"path": "a"}}),
    ];
    let unsigned_blocks = [json!({"type": "thinking", "thinking": "no seal"}), json!({"type": "novel"})];
    let steps = [content_blocks_step(&[&unsigned_blocks[..], &content].concat(), "tool_use"), ModelStep::text("Done")];
    let (server, mut client) = create_client_for_model("anthropic", "claude-opus-5-6", steps);
    let reply = client.send_hello();
    assert_eq!(
        reply.usage,
        TokenUsage { input: 1000, cache_read: 10_000, cache_write: 2000, output: 100, cost: Some(0.018) }
    );
    client.send_request(&build_conversation([&reply])).unwrap();
    assert_eq!(server.wait_for_turn(1).body["messages"][1]["content"], json!(content));
    assert_eq!(server.wait_for_turn(1).headers["x-api-key"], "test-key");
}

#[test]
fn each_model_gets_its_own_thinking_parameters() {
    let adaptive_thinking = json!({"type": "adaptive", "display": "summarized"});
    let mut bound_thinking = adaptive_thinking.clone();
    bound_thinking["block_binding"] = json!({"prefix_mismatch_behavior": "drop_block"});
    for (model_id, reasoning, thinking, effort) in [
        ("claude-opus-5-6", ReasoningEffort::Default, &bound_thinking, None),
        ("claude-opus-5-6", ReasoningEffort::Off, &bound_thinking, Some("low")),
        ("claude-next", ReasoningEffort::Max, &bound_thinking, Some("max")),
        ("claude-sonnet-4-6", ReasoningEffort::Minimal, &adaptive_thinking, Some("low")),
        ("claude-sonnet-4-6", ReasoningEffort::Off, &json!({"type": "disabled"}), None),
        ("claude-haiku-4-5", ReasoningEffort::High, &json!({"type": "enabled", "budget_tokens": 8192}), None),
        ("claude-haiku-4-5", ReasoningEffort::Default, &Value::Null, None),
    ] {
        let (server, mut client) = create_client_for_model("anthropic", model_id, [ModelStep::text("Hi")]);
        client.reasoning = reasoning;
        client.send_hello();
        let request = server.wait_for_turn(0);
        assert_eq!(
            (&request.body["thinking"], request.body["output_config"]["effort"].as_str()),
            (thinking, effort),
            "{model_id}"
        );
        assert_eq!(request.headers.contains_key("anthropic-beta"), *thinking == bound_thinking);
    }
}

#[test]
fn the_system_prompt_and_the_last_two_user_turns_are_marked_for_caching() {
    let (server, mut client) = create_client(TestWireFormat::Messages, vec![read_call("a"); 4]);
    let replies = [(); 3].map(|()| client.send_hello());
    client.send_request(&build_conversation(&replies)).unwrap();
    let body = server.wait_for_turn(3).body;
    let has_cache_marker = |blocks: &Value| blocks[0]["cache_control"] == json!({"type": "ephemeral"});
    let cache_markers: Vec<_> =
        body["messages"].as_array().unwrap().iter().map(|turn| has_cache_marker(&turn["content"])).collect();
    assert_eq!(cache_markers, [false, false, false, false, true, false, true]);
    assert!(has_cache_marker(&body["system"]));
}

#[test]
fn rejected_signatures_are_stripped_once_and_later_ones_kept() {
    let rejection = ModelStep::error(400, "messages.1.content.0: Invalid `signature` in `thinking` block");
    let steps = [
        read_call("a").with_reasoning("Old"),
        rejection,
        read_call("b").with_reasoning("New"),
        ModelStep::text("Done"),
    ];
    let (server, mut client) = create_client(TestWireFormat::Messages, steps);
    let old_reply = client.send_hello();
    let new_reply = client.send_request(&build_conversation([&old_reply])).unwrap();
    client.send_request(&build_conversation([&old_reply, &new_reply])).unwrap();
    assert!(
        !server.wait_for_turn(2).contains_text("Old")
            && !server.wait_for_turn(3).contains_text("Old")
            && server.wait_for_turn(3).contains_text("New")
    );
}

#[test]
fn thinking_from_before_a_compaction_is_left_out() {
    let (server, mut client) =
        create_client(TestWireFormat::Messages, [ModelStep::text("Hi").with_reasoning("Old"), ModelStep::text("Done")]);
    let reply = client.send_hello();
    client
        .send_request(&[
            user_message("Summary"),
            ModelMessage::Assistant { reply: &reply, same_prefix: false },
            user_message("More"),
        ])
        .unwrap();
    assert!(!server.wait_for_turn(1).contains_text("Old"));
}

#[test]
fn a_paused_turn_is_sent_again_as_it_is() {
    let text = [json!({"type": "text", "text": "So"})];
    let steps = [content_blocks_step(&text, "pause_turn"), content_blocks_step(&[], "model_context_window_exceeded")];
    let (server, mut client) = create_client(TestWireFormat::Messages, steps);
    let paused_reply = client.send_hello();
    let truncated_reply = client.send_request(&[user_message("Hello"), assistant_message(&paused_reply)]).unwrap();
    assert_eq!((paused_reply.stop_reason, truncated_reply.stop_reason), (StopReason::Paused, StopReason::Length));
    assert_eq!(server.wait_for_turn(1).list_user_texts(), ["Hello"]);
}

#[test]
fn unknown_models_capabilities_are_inferred_from_its_errors_and_listing() {
    let (supported, unsupported) = (json!({"supported": true}), json!({"supported": false}));
    let thinking = json!({"types": {"adaptive": supported, "disabled": unsupported}});
    let capabilities = json!({"thinking": thinking, "effort": {"supported": true, "high": supported, "low": supported, "max": unsupported}});
    let entry =
        json!({"id": "test-model", "max_input_tokens": 500_000, "max_tokens": 8192, "capabilities": capabilities});
    let server = FakeModel::new([
        ModelStep::error(400, "thinking.adaptive.block_binding: Extra inputs are not permitted"),
        ModelStep::error(400, "max_tokens: 32000 > 8192, which is the maximum allowed number of output tokens"),
        ModelStep::text("Hi"),
        ModelStep::text("Hi"),
    ]);
    let server = server.with_get_response("/v1/models", json!({"data": [entry]}));
    let mut client = TestModelClient::new(server.create_scratch(TestWireFormat::Messages));
    client.send_hello();
    assert!(
        server.wait_for_turn(2).body["max_tokens"] == 8192 && !server.wait_for_turn(2).contains_text("block_binding")
    );
    wait_until("the listed context window", || client.model.current_limits().context_window == 500_000);
    client.reasoning = ReasoningEffort::Max;
    client.send_hello();
    assert_eq!(server.wait_for_turn(3).body["output_config"]["effort"], "high");
}
