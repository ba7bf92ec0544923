//! The ways in which Chat Completions servers differ.

use otto::protocol::{ReasoningEffort, ReplyBlock};
use serde_json::{Value, json};

use super::{create_client, create_client_for_model, read_call};
use crate::support::model::client::{TestModelClient, build_conversation, user_message};
use crate::support::model::{FakeModel, ModelStep, TestWireFormat};
use crate::support::wait::wait_until;

fn deltas_step(deltas: impl IntoIterator<Item = Value>) -> ModelStep {
    let events = deltas.into_iter().map(|delta| json!({"choices": [{"delta": delta}]}));
    ModelStep::from_events(events.chain([json!({"choices": [{"finish_reason": "stop"}]})]))
}

#[test]
fn calls_are_separated_however_their_deltas_are_labelled() {
    let call_delta = |index: Option<u8>, id: &str, name: &str, arguments: Value| json!({"tool_calls": [{"index": index, "id": id, "function": {"name": name, "arguments": arguments}}]});
    let (arguments_prefix, first_suffix, second_suffix) = (json!(r#"{"p":"#), json!("1}"), json!("2}"));
    let labellings = [
        [(None, "x", "read"), (None, "", ""), (None, "y", "read"), (None, "", "")],
        [(Some(0), "x", "read"), (Some(0), "", ""), (Some(0), "y", "read"), (Some(0), "", "")],
        [(Some(0), "", "read"), (Some(0), "", ""), (Some(1), "", "read"), (Some(1), "", "")],
        [(Some(0), "", "read"), (Some(0), "", "read"), (Some(0), "", "read"), (Some(0), "", "read")],
        [(Some(0), "w", "read"), (Some(0), "x", ""), (Some(1), "y", "read"), (Some(1), "z", "")],
    ];
    let sequential_steps = labellings.map(|labels| {
        deltas_step(
            labels
                .iter()
                .zip([&arguments_prefix, &first_suffix, &arguments_prefix, &second_suffix])
                .map(|(&(call_index, id, name), part)| call_delta(call_index, id, name, part.clone())),
        )
    });
    let interleaved_step = deltas_step([
        call_delta(Some(0), "x", "read", arguments_prefix.clone()),
        call_delta(Some(1), "y", "read", arguments_prefix),
        call_delta(Some(0), "", "", first_suffix),
        call_delta(Some(1), "", "", second_suffix),
    ]);
    let object_arguments_step =
        deltas_step([call_delta(None, "", "read", json!({"p": 1})), call_delta(None, "", "read", json!({"p": 2}))]);
    for (case, step) in sequential_steps.into_iter().chain([interleaved_step, object_arguments_step]).enumerate() {
        let reply = create_client(TestWireFormat::Chat, [step]).1.send_hello();
        let calls: Vec<_> = reply.iter_tool_calls().collect();
        let call_texts: Vec<_> = calls.iter().map(|call| format!("{}{}", call.name, call.arguments)).collect();
        assert_eq!(call_texts, [r#"read{"p":1}"#, r#"read{"p":2}"#], "case {case}");
        assert!(calls[0].id != calls[1].id && !calls[0].id.is_empty());
    }
}

#[test]
fn irregular_chunks_and_unstreamed_responses_are_parsed() {
    let usage = json!({"prompt_tokens": 10, "completion_tokens": 2, "total_tokens": 20, "cost": 0.5});
    let irregular_step = ModelStep::from_events([
        json!({"id": "no choices", "error": null}),
        json!({"choices": [{"delta": {"content": null, "tool_calls": null, "reasoning": "A", "reasoning_content": "A"}}]}),
        json!({"choices": [{"delta": {"content": "Hi"}, "finish_reason": "novel", "usage": usage}]}),
    ]);
    let unstreamed_step = ModelStep::raw_response(
        200,
        json!({"choices": [{"message": {"content": "All"}, "finish_reason": "stop"}]}).to_string(),
    );
    let (_server, mut client) = create_client(TestWireFormat::Chat, [irregular_step, unstreamed_step]);
    let reply = client.send_hello();
    assert!(matches!(&reply.blocks[0], ReplyBlock::Reasoning { text, .. } if text == "A"));
    assert_eq!((reply.get_text().as_str(), reply.usage.output, reply.usage.cost), ("Hi", 10, Some(0.5)));
    assert_eq!(client.send_hello().get_text(), "All");
}

#[test]
fn reasoning_in_think_tags_is_extracted_and_replayed_in_tags() {
    let tagged_step = deltas_step(["<think>Hm", "</th", "ink>\n\nHi"].map(|content| json!({"content": content})));
    let (server, mut client) = create_client(TestWireFormat::Chat, [tagged_step, ModelStep::text("Done")]);
    let reply = client.send_hello();
    assert!(matches!(&reply.blocks[0], ReplyBlock::Reasoning { text, .. } if text == "Hm") && reply.get_text() == "Hi");
    client.send_request(&build_conversation([&reply])).unwrap();
    assert_eq!(
        server.wait_for_turn(1).body["messages"][2],
        json!({"role": "assistant", "content": "<think>Hm</think>\n\nHi"})
    );
}

#[test]
fn default_request_is_minimal_and_omits_rejected_fields() {
    let rejection = ModelStep::error(422, "Extra inputs are not permitted: stream_options");
    let (server, mut client) =
        create_client(TestWireFormat::Chat, [rejection, ModelStep::text("Hi"), ModelStep::text("Hi")]);
    let reply = client.send_hello();
    client.send_request(&build_conversation([&reply])).unwrap();
    let get_body_keys = |turn| server.wait_for_turn(turn).body.as_object().unwrap().keys().cloned().collect::<Vec<_>>();
    assert_eq!(get_body_keys(0), ["model", "stream", "stream_options", "tools", "messages"]);
    assert_eq!(get_body_keys(2), ["model", "stream", "tools", "messages"]);
    assert_eq!(server.wait_for_turn(2).body["messages"][2], json!({"role": "assistant", "content": "Hi"}));
}

#[test]
fn a_reasoning_level_is_sent_until_the_server_rejects_it() {
    let (server, mut client) = create_client(
        TestWireFormat::Chat,
        [ModelStep::error(400, "\"m\" does not support thinking"), ModelStep::text("Hi")],
    );
    client.reasoning = ReasoningEffort::Max;
    client.send_hello();
    assert_eq!(
        [0, 1].map(|turn| server.wait_for_turn(turn).body["reasoning_effort"].clone()),
        [json!("high"), Value::Null]
    );
    assert!(client.collect_warnings().contains("no reasoning level"));
}

#[test]
fn history_is_adapted_to_server_specific_requirements() {
    let (server, mut client) = create_client(
        TestWireFormat::Chat,
        [
            read_call("a"),
            ModelStep::error(400, "The reasoning_content in the thinking mode must be passed back to the API."),
            ModelStep::error(400, "Unexpected role 'user' after role 'tool'"),
            ModelStep::text("Done"),
        ],
    );
    let reply = client.send_hello();
    client.send_request(&[build_conversation([&reply]), vec![user_message("Also")]].concat()).unwrap();
    let messages = server.wait_for_turn(3).body["messages"].as_array().unwrap().clone();
    assert_eq!(messages[2]["reasoning_content"], "");
    assert_eq!([3, 4, 5].map(|index| messages[index]["role"].clone()), ["tool", "assistant", "user"]);
}

#[test]
fn gemini_gets_its_signatures_back() {
    let extra = json!({"google": {"thought_signature": "sealed"}});
    let call = json!({"id": "x", "function": {"name": "read", "arguments": "{}"}, "extra_content": extra});
    let (server, mut client) = create_client_for_model(
        "gemini",
        "g",
        [deltas_step([json!({"tool_calls": [call]})]), read_call("a"), read_call("b")],
    );
    let mut reply = client.send_hello();
    client.send_request(&build_conversation([&reply])).unwrap();
    assert_eq!(server.wait_for_turn(1).body["messages"][2]["tool_calls"][0]["extra_content"], extra);
    reply.model.provider = "openai".into();
    client.send_request(&build_conversation([&reply])).unwrap();
    assert!(server.wait_for_turn(2).contains_text("skip_thought_signature_validator"));
}

#[test]
fn openrouter_gets_reasoning_details_and_cache_markers_for_claude() {
    let detail = |text, signature| json!({"reasoning": text, "reasoning_details": [{"type": "reasoning.text", "index": 0, "text": text, "signature": signature}]});
    let first_step = deltas_step([detail("A", ""), detail("B", ""), detail("", "sealed"), json!({"content": "Hi"})]);
    let (server, mut client) =
        create_client_for_model("openrouter", "anthropic/claude-opus-5.6", [first_step, ModelStep::text("Done")]);
    client.reasoning = ReasoningEffort::Low;
    let reply = client.send_hello();
    client.send_request(&build_conversation([&reply])).unwrap();
    let body = server.wait_for_turn(1).body;
    let details = json!([{"type": "reasoning.text", "index": 0, "text": "AB", "signature": "sealed"}]);
    assert_eq!((&body["messages"][2]["reasoning_details"], &body["reasoning"]), (&details, &json!({"effort": "low"})));
    for index in [0, 1, 3] {
        assert_eq!(body["messages"][index]["content"][0]["cache_control"], json!({"type": "ephemeral"}));
    }
}

#[test]
fn ollamas_silent_truncation_is_reported_once() {
    let (_server, mut client) =
        create_client_for_model("ollama", "m", vec![ModelStep::text("Hi").with_usage(4096, 1); 3]);
    for (word_count, expects_warning) in [(4000, false), (20_000, true), (20_000, false)] {
        client.send_request(&[user_message(&"word ".repeat(word_count))]).unwrap();
        assert_eq!(client.collect_warnings().contains("OLLAMA_CONTEXT_LENGTH"), expects_warning);
    }
}

#[test]
fn context_window_is_fetched_only_after_the_first_reply() {
    let llama_props = json!({"default_generation_settings": {"n_ctx": 9000}, "modalities": {"vision": false}});
    let ollama_processes = json!({"models": [{"name": "test-model:latest", "context_length": 9000}]});
    let lm_studio_model = json!({"max_context_length": 262_144, "loaded_context_length": 9000});
    for (provider, entry, path, page) in [
        ("openai-compatible", json!({"id": "test-model", "max_model_len": 9000}), "/unused", Value::Null),
        ("openai-compatible", json!({"id": "x.gguf", "owned_by": "llamacpp"}), "/props", llama_props),
        (
            "openai-compatible",
            json!({"id": "test-model", "owned_by": "organization_owner"}),
            "/api/v0/models/test-model",
            lm_studio_model,
        ),
        ("ollama", json!({"id": "test-model:latest"}), "/api/ps", ollama_processes),
    ] {
        let server = FakeModel::new([ModelStep::error(400, "No"), ModelStep::text("Hi")]);
        let server = server.with_get_response("/v1/models", json!({"data": [entry]})).with_get_response(path, page);
        let mut client =
            TestModelClient::new(server.create_scratch(TestWireFormat::Chat).with_env("OTTO_PROVIDER", provider));
        client.expect_failure();
        assert!(server.fetched_paths().is_empty());
        client.send_hello();
        wait_until("the listed context window", || client.model.current_limits().context_window == 9000);
        assert_eq!(client.model.current_limits().accepts_images, path != "/props");
    }
}

#[test]
fn image_support_can_be_queried_before_any_reply() {
    for (capabilities, expected) in [(json!(["tools"]), false), (json!(["tools", "vision"]), true), (Value::Null, true)]
    {
        let server = FakeModel::new([]).with_get_response("/api/show", json!({"capabilities": capabilities}));
        let client =
            TestModelClient::new(server.create_scratch(TestWireFormat::Chat).with_env("OTTO_PROVIDER", "ollama"));
        assert_eq!(client.runtime.block_on(otto::model::accepts_images(&client.settings, client.model.id())), expected);
    }
}
