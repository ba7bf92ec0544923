//! What is particular to OpenAI Responses.

use otto::protocol::{ReasoningEffort, StopReason};
use serde_json::{Value, json};

use super::{create_client, create_client_for_model, read_call};
use crate::support::model::client::build_conversation;
use crate::support::model::{ModelStep, TestWireFormat};

fn reasoning_step() -> ModelStep {
    ModelStep::text("Looking").with_reasoning("Hm").and_call("read", json!({"path": "a"}))
}

#[test]
fn nothing_is_stored_and_items_are_replayed_in_order_with_their_phase() {
    let (server, mut client) = create_client(TestWireFormat::Responses, [reasoning_step(), ModelStep::text("Done")]);
    let reply = client.send_hello();
    client.send_request(&build_conversation([&reply])).unwrap();
    let body = server.wait_for_turn(1).body;
    assert_eq!([&body["store"], &body["tools"][0]["strict"]], [false, false]);
    assert_eq!([&body["include"][0], &body["prompt_cache_key"]], ["reasoning.encrypted_content", "chat-1"]);
    let input = &body["input"];
    assert_eq!([1, 2, 3].map(|index| &input[index]["id"]), ["rs_0", "msg_0", "fc_0_0"]);
    assert_eq!([&input[1]["encrypted_content"], &input[2]["phase"]], ["sealed-0", "commentary"]);
}

#[test]
fn rejected_encrypted_content_is_removed_with_its_item_ids() {
    let rejection = || {
        ModelStep::raw_response(
            400,
            json!({"error": {"code": "invalid_encrypted_content", "message": "No"}}).to_string(),
        )
    };
    let (server, mut client) = create_client(TestWireFormat::Responses, [reasoning_step(), rejection(), rejection()]);
    let reply = client.send_hello();
    client.send_request(&build_conversation([&reply])).unwrap_err();
    assert_eq!(server.list_turns().len(), 3);
    assert!(
        ["rs_0", "msg_0", "fc_0_0", "sealed"]
            .iter()
            .all(|removed_text| !server.wait_for_turn(2).contains_text(removed_text))
    );
}

#[test]
fn items_are_parsed_without_deltas_or_an_index() {
    let call = |id, path| json!({"type": "function_call", "call_id": id, "name": "read", "arguments": path});
    let refusal = json!({"type": "message", "content": [{"type": "refusal", "refusal": "No."}]});
    let event = |kind: &str, item| json!({"type": format!("response.output_item.{kind}"), "item": item});
    let completed_event =
        |output: Value| json!({"type": "response.completed", "response": {"output": output, "error": null}});
    let calls = ModelStep::from_events([
        event("added", call("a", "")),
        event("added", call("b", "")),
        event("done", call("a", r#"{"p":1}"#)),
        event("done", call("b", r#"{"p":2}"#)),
        completed_event(json!([])),
    ]);
    let (_server, mut client) =
        create_client(TestWireFormat::Responses, [calls, ModelStep::from_events([completed_event(json!([refusal]))])]);
    let calls: Vec<_> =
        client.send_hello().iter_tool_calls().map(|call| format!("{}{}", call.id, call.arguments)).collect();
    assert_eq!(calls, [r#"a{"p":1}"#, r#"b{"p":2}"#]);
    assert_eq!((client.send_hello().stop_reason, client.collect_display_text().as_str()), (StopReason::Refusal, "No."));
}

#[test]
fn the_effort_is_the_nearest_that_the_model_has() {
    for (id, reasoning, expected) in [
        ("gpt-6.2-sol", ReasoningEffort::Off, json!({"effort": "low", "summary": "auto"})),
        ("gpt-6.2-sol", ReasoningEffort::Max, json!({"effort": "max", "summary": "auto"})),
        ("gpt-5.4", ReasoningEffort::Max, json!({"effort": "xhigh", "summary": "auto"})),
        ("gpt-5.4", ReasoningEffort::Off, json!({"effort": "none"})),
        ("gpt-4.1", ReasoningEffort::High, Value::Null),
    ] {
        let (server, mut client) = create_client_for_model("openai", id, [ModelStep::text("Hi")]);
        client.reasoning = reasoning;
        assert!(client.send_hello().usage.cost > Some(0.0));
        assert_eq!(server.wait_for_turn(0).body["reasoning"], expected, "{id}");
    }
}

#[test]
fn a_rejected_effort_or_summary_is_adjusted() {
    let effort =
        "Unsupported value: 'minimal' is not supported with this model. Supported values are: 'low' and 'high'.";
    let summary = "Your organization must be verified to generate reasoning summaries.";
    let (server, mut client) = create_client(
        TestWireFormat::Responses,
        [ModelStep::error(400, effort), ModelStep::error(400, summary), read_call("a")],
    );
    client.reasoning = ReasoningEffort::Minimal;
    client.send_hello();
    assert_eq!(server.wait_for_turn(2).body["reasoning"], json!({"effort": "low"}));
}
