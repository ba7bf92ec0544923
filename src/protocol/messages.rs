//! Commands go from a front end to the engine, and events come back. One engine serves one chat.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use super::{
    ChatNotice, ModelRef, PermissionMode, PromptId, PromptResponse, ReasoningEffort, ToolCall, ToolOutcome,
    TranscriptEntry, UserPrompt,
};
use super::{TokenUsage, UserMessage, WorkerId};

#[derive(Clone, Debug)]
pub enum EngineCommand {
    /// Starts a turn, or steers the one that is running.
    Send(UserMessage),
    /// Like `Send`, but is delivered only when the turn would otherwise end.
    FollowUp(UserMessage),
    /// Ends the turn, a `!` command or a compaction, and every worker.
    Stop,
    Shell {
        command: String,
        is_private: bool,
    },
    AnswerPrompt {
        prompt_id: PromptId,
        response: PromptResponse,
    },
    SetMode(PermissionMode),
    /// Refused during a turn.
    SetModel(ModelRef),
    /// Refused during a turn.
    SetReasoning(ReasoningEffort),
    Compact {
        focus: String,
    },
    Rename(String),
    /// Removes the entry at `entry_index` and all later ones. Restoring files is the vault's responsibility.
    Rewind {
        entry_index: usize,
    },
    /// Adds a note about an event outside the chat to the next model request.
    AddContext(String),
    AddWorkspaceRoot(PathBuf),
    RemoveWorkspaceRoot(PathBuf),
    AskWorker {
        id: WorkerId,
        question: String,
    },
    CancelWorker(WorkerId),
    /// Tool names, or `*`, whose calls go to the front end as `EngineEvent::HookRequested` before the permission check.
    RegisterHooks(Vec<String>),
    AnswerHook {
        id: PromptId,
        decision: HookDecision,
    },
    /// Notifies the caller once all earlier commands have been handled and their events sent.
    Acknowledge(Arc<tokio::sync::Notify>),
    /// Stops everything and ends the engine. The event stream closes once its child processes have exited.
    Close,
}

#[derive(Clone, Debug)]
pub enum EngineEvent {
    /// The whole transcript. Sent first, and again after a rewind.
    Transcript(Vec<Arc<TranscriptEntry>>),
    /// The next transcript entry. It replaces the corresponding live view: a streaming reply, a running tool with the
    /// same call id, or a `!` command.
    EntryAppended(Arc<TranscriptEntry>),
    /// Sent after `Transcript`, and whenever it changes.
    Status(ChatStatus),
    /// A turn, a `!` command or a compaction is in progress until `TurnFinished`.
    TurnStarted,
    /// The front end returns `unread_messages` to the message box.
    TurnFinished {
        outcome: TurnOutcome,
        unread_messages: Vec<UserMessage>,
    },
    /// The queued messages that the model has not received yet.
    QueueChanged(Vec<UserMessage>),
    /// A request was sent. Output streamed by an earlier attempt must be discarded.
    ReplyStarted,
    Delta(ReplyDelta),
    Retrying {
        attempt: u32,
        delay: Duration,
        cause: String,
    },
    Compacting,
    ToolStarted {
        call: ToolCall,
        title: String,
    },
    ShellStarted {
        command: String,
        is_private: bool,
    },
    /// Live output of a tool or, with no call id, of a `!` command.
    Output {
        call_id: Option<String>,
        text: String,
    },
    /// Several may be open at once, when workers ask.
    PromptOpened {
        id: PromptId,
        prompt: UserPrompt,
    },
    /// The prompt was answered, has expired, or its turn was stopped.
    PromptClosed(PromptId),
    HookRequested {
        id: PromptId,
        call: ToolCall,
    },
    Worker(WorkerStatus),
    /// The next entry of a running worker's own transcript. Earlier ones are in the store.
    WorkerAppended {
        id: WorkerId,
        entry: Arc<TranscriptEntry>,
    },
    /// A transient notice, which is not stored.
    Notice(ChatNotice),
}

#[derive(Clone, Debug, PartialEq)]
pub enum ReplyDelta {
    Text(String),
    Reasoning(String),
    /// The model has begun to write a call to this tool.
    CallStarted(String),
    /// What Otto waits for before the model can answer, such as a download.
    Waiting(String),
}

#[derive(Clone, Debug, PartialEq)]
pub enum TurnOutcome {
    Done,
    Stopped,
    /// The same text is in the transcript as a notice.
    Failed(String),
    /// An output schema was given and the model never met it.
    NoStructuredAnswer,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ChatStatus {
    pub chat_id: String,
    /// Whether the chat can be resumed: it has an entry, and storing is on.
    pub is_stored: bool,
    pub title: Option<String>,
    pub mode: PermissionMode,
    /// None until a model is set up.
    pub model: Option<ModelRef>,
    pub reasoning: ReasoningEffort,
    pub accepts_images: bool,
    pub context_tokens: u64,
    pub context_window: u64,
    pub total_usage: TokenUsage,
}

#[derive(Clone, Debug, PartialEq)]
pub struct WorkerStatus {
    pub id: WorkerId,
    pub task: String,
    pub step_count: usize,
    /// Its latest step, in a few words.
    pub activity: String,
    /// None while it runs.
    pub outcome: Option<ToolOutcome>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum HookDecision {
    /// `is_allowed` counts as an allow rule. `arguments` replace the model's and are evaluated again.
    Proceed {
        is_allowed: bool,
        arguments: Option<Value>,
    },
    Deny(String),
}
