//! A request that the fake model received, with accessors that work in every wire format.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::TestWireFormat;

#[derive(Clone, Debug)]
pub struct RecordedRequest {
    pub wire_format: TestWireFormat,
    pub path: String,
    /// Names are in lower case.
    pub headers: BTreeMap<String, String>,
    pub body: Value,
    pub body_bytes: usize,
    /// Its index among the requests that offered tools.
    pub turn_index: Option<usize>,
    pub is_disconnected: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ConversationItem {
    User(String),
    Image,
    Assistant(String),
    Reasoning(Value),
    Call { id: String, name: String, arguments: Value },
    Result { id: String, content: String },
}

impl RecordedRequest {
    pub fn get_system_prompt(&self) -> String {
        match self.wire_format {
            TestWireFormat::Chat if self.body["messages"][0]["role"] == "system" => {
                extract_text(&self.body["messages"][0]["content"])
            }
            TestWireFormat::Chat => String::new(),
            TestWireFormat::Responses => extract_text(&self.body["instructions"]),
            TestWireFormat::Messages => extract_text(&self.body["system"]),
        }
    }

    /// The names of the tools that the request offers.
    pub fn list_tool_names(&self) -> Vec<String> {
        as_array(&self.body["tools"])
            .iter()
            .map(|tool| extract_text(&tool.get("function").unwrap_or(tool)["name"]))
            .collect()
    }

    /// The conversation after the system prompt. User messages that follow each other may arrive as one.
    pub fn parse_conversation(&self) -> Vec<ConversationItem> {
        let mut items = Vec::new();
        for message in self.get_messages() {
            parse_item(message, message["role"].as_str(), &mut items);
        }
        items
    }

    pub fn list_user_texts(&self) -> Vec<String> {
        self.parse_conversation()
            .into_iter()
            .filter_map(|item| if let ConversationItem::User(text) = item { Some(text) } else { None })
            .collect()
    }

    pub fn get_last_user_text(&self) -> String {
        self.list_user_texts().pop().unwrap_or_default()
    }

    /// The content of each tool result.
    pub fn list_results(&self) -> Vec<String> {
        let content = |item| if let ConversationItem::Result { content, .. } = item { Some(content) } else { None };
        self.parse_conversation().into_iter().filter_map(content).collect()
    }

    #[track_caller]
    pub fn get_last_result(&self) -> String {
        self.list_results().pop().expect("the request holds no tool result")
    }

    /// Whether `text` occurs anywhere in the request, including the system prompt and tools.
    pub fn contains_text(&self, text: &str) -> bool {
        let quoted = Value::from(text).to_string();
        self.body.to_string().contains(&quoted[1..quoted.len() - 1])
    }

    /// Returns an error if a real provider would reject the request.
    pub fn validate(&self) -> Result<(), String> {
        let (messages, items) = (self.get_messages(), self.parse_conversation());
        require(self.body["model"].is_string() && self.body["stream"] == true, "no model, or not a stream")?;
        require(
            matches!(items.first(), Some(ConversationItem::User(_) | ConversationItem::Image)),
            "the user does not speak first",
        )?;
        require(messages.iter().skip(1).all(|message| message["role"] != "system"), "a late system message")?;
        require(messages.iter().all(|message| message["tool_calls"] != Value::Array(vec![])), "empty tool_calls")?;
        let is_blank = |items: &ConversationItem| matches!(items, ConversationItem::User(text) | ConversationItem::Assistant(text) if text.trim().is_empty());
        require(!items.iter().any(is_blank), "an empty text")?;
        self.validate_call_pairs(&items)?;
        if self.wire_format == TestWireFormat::Messages {
            require(self.body["max_tokens"].is_u64(), "no max_tokens")?;
            require(messages.windows(2).all(|pair| pair[0]["role"] != pair[1]["role"]), "roles do not alternate")?;
            require(messages.iter().all(|message| !as_array(&message["content"]).is_empty()), "an empty message")?;
            require(self.body.to_string().matches(r#""cache_control":{"#).count() <= 4, "over four cache markers")?;
        }
        Ok(())
    }

    fn validate_call_pairs(&self, items: &[ConversationItem]) -> Result<(), String> {
        let (mut pending_ids, mut used_ids, mut is_between_results) = (BTreeSet::new(), BTreeSet::new(), false);
        for items in items {
            match items {
                ConversationItem::Call { id, arguments, .. } => {
                    require(
                        !is_between_results && pending_ids.insert(id),
                        "a call before the last ones have their results",
                    )?;
                    require(arguments.is_object(), "arguments that are not a JSON object")?;
                    let has_valid_characters = id.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
                    let max_id_length = if self.wire_format == TestWireFormat::Chat { 40 } else { 64 };
                    require(
                        has_valid_characters && (1..=max_id_length).contains(&id.len()),
                        "a call id of the wrong shape",
                    )?;
                    require(used_ids.insert(id) || self.wire_format == TestWireFormat::Chat, "a call id used twice")?;
                }
                ConversationItem::Result { id, .. } => {
                    require(pending_ids.remove(id), "a result with no call")?;
                    is_between_results = !pending_ids.is_empty();
                }
                ConversationItem::User(_) => {
                    require(pending_ids.is_empty(), "a user message between a call and its result")?
                }
                ConversationItem::Assistant(_) | ConversationItem::Reasoning(_) => {
                    require(!is_between_results, "a reply among results")?
                }
                ConversationItem::Image => {}
            }
        }
        require(pending_ids.is_empty(), "a call with no result")
    }

    fn get_messages(&self) -> &[Value] {
        as_array(&self.body[if self.wire_format == TestWireFormat::Responses { "input" } else { "messages" }])
    }
}

fn require(condition: bool, message: &str) -> Result<(), String> {
    if condition { Ok(()) } else { Err(message.to_owned()) }
}

fn as_array(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// A string, or the text of a list of parts.
fn extract_text(value: &Value) -> String {
    let join_parts = || as_array(value).iter().filter_map(|part| part["text"].as_str()).collect();
    value.as_str().map_or_else(join_parts, str::to_owned)
}

/// Parses a message, an item or a block into `items`. The formats' type names are distinct, so one parser handles all.
fn parse_item(node: &Value, role: Option<&str>, items: &mut Vec<ConversationItem>) {
    let create_text_item =
        |text| if role == Some("user") { ConversationItem::User(text) } else { ConversationItem::Assistant(text) };
    let parse_arguments = |arguments: &Value| serde_json::from_str(&extract_text(arguments)).unwrap_or_default();
    let create_call_item = |id: &Value, name: &Value, arguments| ConversationItem::Call {
        id: extract_text(id),
        name: extract_text(name),
        arguments,
    };
    let mut push_result = |id: &Value, content: &Value| {
        items.push(ConversationItem::Result { id: extract_text(id), content: extract_text(content) });
        items.extend(
            as_array(content).iter().filter(|part| part.get("text").is_none()).map(|_| ConversationItem::Image),
        );
    };
    match (node["type"].as_str().unwrap_or("message"), role) {
        ("message", Some("system")) => {}
        ("message", Some("tool")) => push_result(&node["tool_call_id"], &node["content"]),
        ("tool_result", _) => push_result(&node["tool_use_id"], &node["content"]),
        ("function_call_output", _) => push_result(&node["call_id"], &node["output"]),
        ("message", _) => {
            items.extend(
                node.get("reasoning_content")
                    .or(node.get("reasoning_details"))
                    .cloned()
                    .map(ConversationItem::Reasoning),
            );
            let message_text =
                node["content"].as_str().filter(|text| !text.is_empty() || node.get("tool_calls").is_none());
            items.extend(message_text.map(|text| create_text_item(text.to_owned())));
            for part in as_array(&node["content"]).iter().chain(as_array(&node["tool_calls"])) {
                parse_item(part, role, items);
            }
        }
        ("text" | "input_text" | "output_text", _) => items.push(create_text_item(extract_text(&node["text"]))),
        ("image" | "image_url" | "input_image", _) => items.push(ConversationItem::Image),
        ("function", _) => {
            items.push(create_call_item(
                &node["id"],
                &node["function"]["name"],
                parse_arguments(&node["function"]["arguments"]),
            ));
        }
        ("function_call", _) => {
            items.push(create_call_item(&node["call_id"], &node["name"], parse_arguments(&node["arguments"])))
        }
        ("tool_use", _) => items.push(create_call_item(&node["id"], &node["name"], node["input"].clone())),
        _ => items.push(ConversationItem::Reasoning(node.clone())),
    }
}
