//! The transcript. These types are a stored format: a new field needs a default, and a changed one a migration.

use std::ops::AddAssign;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{FileDiff, ModelRef, QuestionOutcome, UserQuestion};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TranscriptEntry {
    /// `turn_id` is set on the message that began a turn; steering messages have none.
    User {
        message: UserMessage,
        #[serde(rename = "turn")]
        turn_id: Option<String>,
    },
    Reply(AssistantReply),
    ToolResult(ToolResult),
    Shell(ShellRun),
    Worker(WorkerReport),
    /// Sent to the model and not displayed, such as a mode change or Airflow's state.
    Context(String),
    /// Displayed and never sent to the model.
    Notice(ChatNotice),
    /// In model requests, `summary` replaces every entry before `first_kept_index`.
    Compaction {
        summary: String,
        #[serde(rename = "kept_from")]
        first_kept_index: usize,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct UserMessage {
    pub text: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<MessageAttachment>,
}

impl From<&str> for UserMessage {
    fn from(text: &str) -> Self {
        Self { text: text.to_owned(), attachments: Vec::new() }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MessageAttachment {
    /// The model gets the path and reads the file itself. Attaching a secret is consent to read it.
    File(PathBuf),
    /// Lines `start_line..=end_line`, 1-based.
    Lines {
        path: PathBuf,
        #[serde(rename = "from")]
        start_line: usize,
        #[serde(rename = "to")]
        end_line: usize,
        text: String,
    },
    Image {
        name: String,
        image: EncodedImage,
    },
    /// Text that the user did not type: piped input, a task's log, a skill. It is never consent to anything.
    Text {
        label: String,
        text: String,
    },
    /// The file that the user's editor shows. It is no consent to read a secret.
    OpenFile(PathBuf),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EncodedImage {
    pub media_type: String,
    pub base64: String,
}

/// One response from the model.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct AssistantReply {
    pub blocks: Vec<ReplyBlock>,
    pub model: ModelRef,
    pub usage: TokenUsage,
    #[serde(rename = "ending")]
    pub stop_reason: StopReason,
}

impl AssistantReply {
    /// Returns the text blocks joined by blank lines, without reasoning or tool calls.
    pub fn get_text(&self) -> String {
        let texts = self.blocks.iter().filter_map(|block| match block {
            ReplyBlock::Text { text, .. } => Some(text.as_str()),
            ReplyBlock::Reasoning { .. } | ReplyBlock::Call(_) => None,
        });
        texts.collect::<Vec<_>>().join("\n\n")
    }

    /// Iterates over the tool calls in the order in which the model wrote them.
    pub fn iter_tool_calls(&self) -> impl Iterator<Item = &ToolCall> {
        self.blocks.iter().filter_map(|block| match block {
            ReplyBlock::Call(call) => Some(call),
            ReplyBlock::Text { .. } | ReplyBlock::Reasoning { .. } => None,
        })
    }
}

/// `raw` is whatever the provider needs back unchanged: signatures, item ids, encrypted reasoning.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ReplyBlock {
    Text {
        text: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        raw: Option<Value>,
    },
    Reasoning {
        text: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        raw: Option<Value>,
    },
    Call(ToolCall),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    /// Unique within its reply, though not within the chat.
    pub id: String,
    pub name: String,
    /// As the model wrote them, so not always JSON.
    pub arguments: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub raw: Option<Value>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StopReason {
    #[default]
    Complete,
    /// Truncated by the output limit or the end of the context window.
    Length,
    Refusal,
    /// The provider paused, and continues when the same conversation is sent again.
    Paused,
    /// Stopped by the user or by a failure. It stays on screen and is never sent to a model.
    Stopped,
}

/// Token counts. The three kinds of input do not overlap.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TokenUsage {
    pub input: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    pub output: u64,
    /// US dollars, where the model's prices are known.
    pub cost: Option<f64>,
}

impl TokenUsage {
    /// Returns the tokens of the context window that the request and its reply occupy.
    pub fn count_context_tokens(&self) -> u64 {
        self.input + self.cache_read + self.cache_write + self.output
    }
}

impl AddAssign for TokenUsage {
    fn add_assign(&mut self, other: Self) {
        self.input += other.input;
        self.cache_read += other.cache_read;
        self.cache_write += other.cache_write;
        self.output += other.output;
        self.cost = [self.cost, other.cost].into_iter().flatten().reduce(|a, b| a + b);
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ToolResult {
    pub call_id: String,
    pub tool: String,
    /// What the card shows after the tool's name: a path, a command, a pattern.
    pub title: String,
    /// What the model reads.
    pub content: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<EncodedImage>,
    pub outcome: ToolOutcome,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[serde(rename = "detail")]
    pub display: Option<ToolResultDisplay>,
    /// Whether `content` is unredacted, because the user attached or approved the secret that it holds.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_disclosed: bool,
    /// The versions of the files that the model read or wrote with this call.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub file_versions: Vec<FileVersion>,
}

/// One state of a file's content.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileVersion {
    /// Absolute, with links resolved.
    pub path: String,
    pub checksum: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToolOutcome {
    #[default]
    Done,
    Failed,
    /// Declined by the user at an approval prompt.
    Declined,
    /// Denied by the permission engine or a hook.
    Refused,
    Stopped,
}

/// Structured data that the UI renders for a tool result, in addition to the text that the model reads.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToolResultDisplay {
    Diff(FileDiff),
    Command(String),
    Text(String),
    Question { question: UserQuestion, outcome: QuestionOutcome },
    Worker(WorkerId),
}

/// A command that the user ran with `!`, or with `!!`, which sets `is_private` and hides it from the model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ShellRun {
    pub command: String,
    pub output: String,
    pub outcome: ToolOutcome,
    #[serde(rename = "private")]
    pub is_private: bool,
}

/// Counts from 1 within a chat.
pub type WorkerId = u32;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WorkerReport {
    pub id: WorkerId,
    pub task: String,
    pub outcome: ToolOutcome,
    /// The size-limited result that the model reads.
    pub content: String,
    pub usage: TokenUsage,
    /// Whether the worker read anything that neither the user nor the project wrote.
    #[serde(rename = "foreign")]
    pub is_untrusted: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ChatNotice {
    pub level: NoticeLevel,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NoticeLevel {
    Info,
    Warning,
    Error,
}

/// A tool as the model sees it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    /// A JSON Schema of type `object`.
    pub parameters: Value,
}
