//! How chat history is encoded in each wire format.

use otto::model::ModelMessage;
use otto::protocol::{AssistantReply, EncodedImage, ModelRef, ReplyBlock, StopReason, ToolCall};
use serde_json::json;

use super::{create_client, on_every_wire, read_call};
use crate::support::model::client::{
    TestModelClient, assistant_message, build_conversation, tool_result_message, user_message,
};
use crate::support::model::{ConversationItem, FakeModel, ModelStep, TestWireFormat};

on_every_wire!(
    reasoning_is_replayed_only_to_the_model_that_wrote_it,
    repeated_ids_are_paired_within_their_reply,
    steering_follows_results_and_no_request_ends_on_a_prefill,
    images_go_with_messages_and_results,
    rejected_image_is_permanently_replaced_by_a_note,
    model_without_image_support_gets_notes,
    ineffective_request_repair_is_reverted,
    any_history_is_well_formed_and_only_grows,
);

fn create_image(data: &str) -> EncodedImage {
    EncodedImage { media_type: "image/png".into(), base64: data.into() }
}

fn reasoning_is_replayed_only_to_the_model_that_wrote_it(wire: TestWireFormat) {
    let (_server, mut author) =
        create_client(wire, [read_call("a").with_reasoning("Private thought").with_call_id(&"odd|id.".repeat(20))]);
    let mut reply = author.send_hello();
    for reader in TestWireFormat::ALL {
        reply.model.id = "another-model".into();
        let (server, mut asker) = create_client(reader, [ModelStep::text("Done")]);
        asker.send_request(&build_conversation([&reply])).unwrap();
        let sent = server.wait_for_turn(0);
        assert!(!sent.contains_text("Private thought") && !sent.contains_text("sealed") && !sent.contains_text("fc_"));
        assert!(matches!(&sent.parse_conversation()[1], ConversationItem::Call { id, .. } if id.len() == 9));
    }
    let (server, mut asker) =
        create_client(wire, [read_call("a").with_reasoning("Private thought"), ModelStep::text("Done")]);
    let reply = asker.send_hello();
    asker.send_request(&build_conversation([&reply])).unwrap();
    let said = server.wait_for_turn(1).parse_conversation();
    assert!(matches!(&said[1], ConversationItem::Reasoning(sent) if sent.to_string().contains("Private thought")));
    assert!(matches!(&said[2], ConversationItem::Call { id, .. } if id == "call_0_0"));
}

fn repeated_ids_are_paired_within_their_reply(wire: TestWireFormat) {
    let duplicate_id_step =
        read_call("a").with_call_id("same").and_call("read", json!({"path": "b"})).with_call_id("same");
    let (server, mut client) =
        create_client(wire, [duplicate_id_step.clone(), duplicate_id_step, ModelStep::text("Done")]);
    let replies = [client.send_hello(), client.send_hello()];
    client.send_request(&build_conversation(&replies)).unwrap();
    assert_eq!(server.wait_for_turn(2).list_results().len(), 4);
}

fn steering_follows_results_and_no_request_ends_on_a_prefill(wire: TestWireFormat) {
    let (server, mut client) = create_client(wire, [read_call("a"), ModelStep::text("Half"), ModelStep::text("Rest")]);
    let reply = client.send_hello();
    let mut messages = build_conversation([&reply]);
    messages.extend([user_message("Also this"), user_message(" "), user_message("And that")]);
    let partial_reply = client.send_request(&messages).unwrap();
    assert!(server.wait_for_turn(1).list_user_texts().join("\n\n").ends_with("Also this\n\nAnd that"));
    messages.push(assistant_message(&partial_reply));
    client.send_request(&messages).unwrap();
    assert_eq!(server.wait_for_turn(2).get_last_user_text(), "Continue.");
}

fn images_go_with_messages_and_results(wire: TestWireFormat) {
    let (server, mut client) =
        create_client(wire, [read_call("a.png").and_call("read", json!({"path": "b"})), ModelStep::text("Seen")]);
    let (reply, images) = (client.send_hello(), [create_image("UE5H")]);
    let calls: Vec<_> = reply.iter_tool_calls().collect();
    let messages = [
        ModelMessage::User { text: "Look".into(), images: vec![&images[0]] },
        assistant_message(&reply),
        ModelMessage::ToolResult { call: calls[0], content: "", images: &images, is_error: false },
        tool_result_message(calls[1], "text"),
    ];
    client.send_request(&messages).unwrap();
    let request = server.wait_for_turn(1);
    assert_eq!(request.parse_conversation().iter().filter(|item| **item == ConversationItem::Image).count(), 2);
    assert!(request.contains_text(if wire == TestWireFormat::Messages {
        "UE5H"
    } else {
        "data:image/png;base64,UE5H"
    }));
}

fn rejected_image_is_permanently_replaced_by_a_note(wire: TestWireFormat) {
    let server = FakeModel::from_handler(|request| {
        if request.contains_text("QkFE") {
            ModelStep::error(400, "Could not process image")
        } else {
            ModelStep::text("Seen")
        }
    });
    let mut asker = TestModelClient::new(server.create_scratch(wire));
    let (good, bad) = (create_image("R09PRA=="), create_image("QkFE"));
    let messages = [&good, &bad].map(|image| ModelMessage::User { text: "Look".into(), images: vec![image] });
    asker.send_request(&messages).unwrap();
    assert!(asker.collect_warnings().contains("refused an image"));
    asker.send_request(&messages).unwrap();
    assert_eq!(server.list_turns().len(), 3);
    assert!(
        server.wait_for_turn(2).contains_text("R09PRA==")
            && server.wait_for_turn(2).contains_text("An image is left out")
    );
    assert!(asker.model.current_limits().accepts_images);
}

fn model_without_image_support_gets_notes(wire: TestWireFormat) {
    let (server, mut asker) =
        create_client(wire, [ModelStep::error(500, "image input is not supported"), ModelStep::text("Blind")]);
    asker.send_request(&[ModelMessage::User { text: "".into(), images: vec![&create_image("UE5H")] }]).unwrap();
    assert!(!server.wait_for_turn(1).contains_text("UE5H") && !asker.model.current_limits().accepts_images);
}

fn ineffective_request_repair_is_reverted(wire: TestWireFormat) {
    let unrelated = ModelStep::error(400, "Your account may not use the image-builder model");
    let (server, mut asker) = create_client(wire, [unrelated.clone(), unrelated, ModelStep::text("Seen")]);
    let picture = create_image("UE5H");
    let messages = [ModelMessage::User { text: "Look".into(), images: vec![&picture] }];
    asker.send_request(&messages).unwrap_err();
    assert_eq!(asker.collect_warnings(), "");
    asker.send_request(&messages).unwrap();
    assert!(server.wait_for_turn(2).contains_text("UE5H"));
}

fn any_history_is_well_formed_and_only_grows(wire: TestWireFormat) {
    let mut rng = fastrand::Rng::with_seed(7);
    let (server, mut client) = create_client(wire, vec![ModelStep::text("Fine"); 40]);
    let replies: Vec<_> = (0..40).map(|_| generate_reply(&mut rng, client.model.id())).collect();
    let (mut messages, mut previous_items) = (vec![user_message("Start")], Vec::new());
    for (index, reply) in replies.iter().enumerate() {
        messages.push(assistant_message(reply));
        messages.extend(reply.iter_tool_calls().map(|call| tool_result_message(call, ["", "out"][rng.usize(..2)])));
        messages.push(user_message("Next"));
        client.send_request(&messages).unwrap();
        let items = server.wait_for_turn(index).parse_conversation();
        assert!(items.starts_with(&previous_items), "request {index} changed what came before");
        // The last message may still be merged with the next one.
        previous_items = items[..items.len() - 1].to_vec();
    }
}

fn generate_reply(rng: &mut fastrand::Rng, current_model: &ModelRef) -> AssistantReply {
    let generate_block = |index| match rng.u8(..4) {
        0 => ReplyBlock::Text { text: ["", " \n", "words"][rng.usize(..3)].into(), raw: None },
        1 => ReplyBlock::Reasoning { text: "unsigned".into(), raw: None },
        _ => ReplyBlock::Call(ToolCall {
            id: format!("{}{index}", ["id", "c0000000"][rng.usize(..2)]),
            name: "read".into(),
            arguments: ["{}", "", "null", r#"{"path": "a"#, r#" {"a": [1]} "#][rng.usize(..5)].into(),
            raw: None,
        }),
    };
    let mut blocks: Vec<_> = (0..4).map(generate_block).collect();
    blocks.truncate(rng.usize(..5));
    let stop_reason =
        [StopReason::Complete, StopReason::Length, StopReason::Refusal, StopReason::Stopped][rng.usize(..4)];
    AssistantReply {
        blocks,
        model: if rng.bool() { current_model.clone() } else { ModelRef::default() },
        stop_reason,
        ..AssistantReply::default()
    }
}
