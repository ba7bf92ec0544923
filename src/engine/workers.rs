//! Workers: read-only agent threads that run in the background and report their results to the chat.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, bail, ensure};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use super::inbox::ThreadInbox;
use super::session::{ChatSession, lock};
use super::thread::AgentThread;
use super::tools::ToolRegistry;
use crate::model::{self, LanguageModel};
use crate::protocol::{
    EngineEvent, ModelRef, StopReason, TokenUsage, ToolOutcome, TranscriptEntry, TurnOutcome, UserMessage,
};
use crate::protocol::{WorkerId, WorkerReport, WorkerStatus};
use crate::store::MAIN_THREAD;
use crate::text::truncate_first_line;

const MAX_CONCURRENT_WORKERS: usize = 4;
/// The maximum number of characters of a result that the model receives at a time.
const MAX_PAGE_CHARS: usize = 20_000;

pub(super) struct WorkerPool(Mutex<WorkerRegistry>);

struct WorkerRegistry {
    last_id: WorkerId,
    running_workers: BTreeMap<WorkerId, RunningWorker>,
    /// Whether each worker that ended since the chat was opened read untrusted content.
    untrusted_flags: BTreeMap<WorkerId, bool>,
}

struct RunningWorker {
    status: WorkerStatus,
    inbox: Arc<ThreadInbox>,
    cancel_token: CancellationToken,
    join_handle: Option<JoinHandle<()>>,
}

pub(super) struct FinishedWorker {
    pub result: String,
    pub is_untrusted: bool,
}

pub(super) struct WorkerAssignment {
    pub title: String,
    pub prompt: String,
    /// Whether `prompt` contains untrusted content.
    pub is_untrusted: bool,
}

impl WorkerPool {
    /// Creates an empty pool whose ids start at `last_id + 1`.
    pub fn with_last_id(last_id: WorkerId) -> Self {
        Self(Mutex::new(WorkerRegistry { last_id, running_workers: BTreeMap::new(), untrusted_flags: BTreeMap::new() }))
    }

    pub fn count_running(&self) -> usize {
        lock(&self.0).running_workers.len()
    }

    /// Starts a worker and returns its id. Fails if `MAX_CONCURRENT_WORKERS` are running.
    pub fn spawn_worker(&self, session: &Arc<ChatSession>, assignment: WorkerAssignment) -> Result<WorkerId> {
        let model = resolve_worker_model(session)?;
        let mut registry = lock(&self.0);
        ensure!(
            registry.running_workers.len() < MAX_CONCURRENT_WORKERS,
            "{MAX_CONCURRENT_WORKERS} workers are running. Wait for one to end first."
        );
        registry.last_id += 1;
        let id = registry.last_id;
        let mut thread = AgentThread::new(session.clone(), id, ToolRegistry::for_worker(session), Arc::default());
        thread.has_untrusted_content = assignment.is_untrusted;
        thread.inbox.enqueue_with(|queues| queues.steering.push(UserMessage::from(assignment.prompt.as_str())));
        let status =
            WorkerStatus { id, task: assignment.title, step_count: 0, activity: "Thinking".into(), outcome: None };
        session.emit_event(EngineEvent::Worker(status.clone()));
        let (inbox, cancel_token) = (thread.inbox.clone(), thread.cancel_token.clone());
        registry.running_workers.insert(
            id,
            RunningWorker { status, inbox, cancel_token, join_handle: Some(tokio::spawn(run_worker(thread, model))) },
        );
        Ok(id)
    }

    /// Queues `question` as a steering message for the running worker `id`.
    pub fn send_follow_up(&self, id: WorkerId, question: &str) -> Result<()> {
        ensure!(!question.trim().is_empty(), "The question is empty.");
        let text = format!("A follow-up. Answer it in your result, along with the brief: {question}");
        self.with_worker(id, |worker| worker.inbox.enqueue_with(|queues| queues.steering.push(text.as_str().into())))
    }

    /// Requests cancellation of the running worker `id`, without waiting for it.
    pub fn cancel_worker(&self, id: WorkerId) -> Result<()> {
        self.with_worker(id, |worker| worker.cancel_token.cancel())
    }

    /// Returns `None` unless the worker `id` is running.
    pub fn get_status(&self, id: WorkerId) -> Option<WorkerStatus> {
        self.with_worker(id, |worker| worker.status.clone()).ok()
    }

    fn with_worker<T>(&self, id: WorkerId, action: impl FnOnce(&mut RunningWorker) -> T) -> Result<T> {
        lock(&self.0).running_workers.get_mut(&id).map(action).with_context(|| format!("Worker {id} is not running."))
    }

    /// Requests cancellation of every worker, without waiting for them.
    pub fn cancel_all(&self) {
        for worker in lock(&self.0).running_workers.values() {
            worker.cancel_token.cancel();
        }
    }

    /// Cancels every worker, and returns once their reports are in the chat's inbox.
    pub async fn stop_all(&self) {
        self.cancel_all();
        let join_handles: Vec<_> =
            lock(&self.0).running_workers.values_mut().filter_map(|worker| worker.join_handle.take()).collect();
        futures_util::future::join_all(join_handles).await;
    }

    /// Emits a worker's new `entry`, and updates its status if the entry is a reply.
    pub fn record_step(&self, session: &ChatSession, id: WorkerId, entry: &Arc<TranscriptEntry>) {
        session.emit_event(EngineEvent::WorkerAppended { id, entry: entry.clone() });
        let TranscriptEntry::Reply(reply) = &**entry else { return };
        let activity = match reply.iter_tool_calls().last() {
            Some(call) => format!("{} {}", call.name, super::calls::make_fallback_title(call)),
            None => truncate_first_line(&reply.get_text(), 200),
        };
        let _ = self.with_worker(id, |worker| {
            (worker.status.step_count, worker.status.activity) = (worker.status.step_count + 1, activity);
            session.emit_event(EngineEvent::Worker(worker.status.clone()));
        });
    }

    /// Loads the result of the worker `id` from the store. Fails if it is running or does not exist.
    pub fn load_finished_worker(&self, session: &ChatSession, id: WorkerId) -> Result<FinishedWorker> {
        ensure!(self.get_status(id).is_none(), "Worker {id} is still running. Its result comes to you when it ends.");
        let store = &session.services.store;
        let entries = if id == MAIN_THREAD { Vec::new() } else { store.load_entries(&session.id, id)? };
        if entries.is_empty() {
            bail!("There is no worker {id} in this chat.");
        }
        let cached_flag = lock(&self.0).untrusted_flags.get(&id).copied();
        let is_trusted_report = |entry: &Arc<TranscriptEntry>| matches!(&**entry, TranscriptEntry::Worker(r) if r.id == id && !r.is_untrusted);
        let is_untrusted = match cached_flag {
            Some(is_untrusted) => is_untrusted,
            None => !store.load_entries(&session.id, MAIN_THREAD)?.iter().any(is_trusted_report),
        };
        Ok(FinishedWorker { result: extract_worker_result(&entries), is_untrusted })
    }
}

fn resolve_worker_model(session: &ChatSession) -> Result<Arc<dyn LanguageModel>> {
    let chat_model = session.get_model().context("No model is set up.")?;
    match &session.get_settings().worker_model {
        Some(id) => {
            model::create_client(session.get_settings(), &ModelRef { id: id.clone(), ..chat_model.id().clone() })
        }
        None => Ok(chat_model),
    }
}

async fn run_worker(mut thread: AgentThread, model: Arc<dyn LanguageModel>) {
    let session = thread.session.clone();
    loop {
        let turn_outcome = thread.run_turn(&model).await;
        let mut registry = lock(&session.workers.0);
        // A question may have come in just as the turn ended.
        if turn_outcome == TurnOutcome::Done && thread.inbox.needs_reply() {
            continue;
        }
        let Some(RunningWorker { mut status, .. }) = registry.running_workers.remove(&thread.id) else { return };
        let report = build_report(&thread, status.task.clone(), turn_outcome);
        status.outcome = Some(report.outcome);
        registry.untrusted_flags.insert(thread.id, thread.has_untrusted_content);
        session.emit_event(EngineEvent::Worker(status));
        return session.inbox.enqueue_with(|queues| queues.reports.push(report));
    }
}

fn build_report(thread: &AgentThread, task: String, turn_outcome: TurnOutcome) -> WorkerReport {
    let result = extract_worker_result(&thread.entries);
    let (outcome, content) = match turn_outcome {
        TurnOutcome::Done | TurnOutcome::NoStructuredAnswer => {
            let parts = [
                Some(paginate_result(thread.id, &result, 0)).filter(|page| !page.trim().is_empty()),
                crate::documents::summarize_tables(&result),
                describe_incomplete_result(&thread.entries, &result).map(str::to_owned),
            ];
            (ToolOutcome::Done, Vec::from_iter(parts.into_iter().flatten()).join("\n\n"))
        }
        TurnOutcome::Stopped => (ToolOutcome::Stopped, "It was cancelled before it had finished.".to_owned()),
        TurnOutcome::Failed(cause) => (ToolOutcome::Failed, format!("It failed: {cause}")),
    };
    let mut usage = TokenUsage::default();
    for reply in iter_replies(&thread.entries) {
        usage += reply.usage;
    }
    WorkerReport { id: thread.id, task, outcome, content, usage, is_untrusted: thread.has_untrusted_content }
}

/// Returns a note if `result` is truncated, refused or empty.
fn describe_incomplete_result(entries: &[Arc<TranscriptEntry>], result: &str) -> Option<&'static str> {
    match iter_replies(entries).last()?.stop_reason {
        StopReason::Length => {
            Some("[Incomplete: the worker's output limit cut this off. Split the task to get the rest.]")
        }
        StopReason::Refusal => Some("[The worker's model declined the task.]"),
        _ => result.trim().is_empty().then_some("[The worker ended without an answer.]"),
    }
}

fn iter_replies(entries: &[Arc<TranscriptEntry>]) -> impl Iterator<Item = &crate::protocol::AssistantReply> {
    entries.iter().filter_map(|entry| match &**entry {
        TranscriptEntry::Reply(reply) if reply.stop_reason != StopReason::Stopped => Some(reply),
        _ => None,
    })
}

/// A worker's final answers: one, or more if a follow-up came as it was finishing.
pub fn extract_worker_result(entries: &[Arc<TranscriptEntry>]) -> String {
    let answers = iter_replies(entries).filter(|reply| reply.iter_tool_calls().next().is_none());
    answers.map(|reply| reply.get_text()).collect::<Vec<_>>().join("\n\n")
}

/// Returns the characters from `offset` on, with the next offset if they exceed `MAX_PAGE_CHARS`.
pub(super) fn paginate_result(id: WorkerId, result: &str, offset: usize) -> String {
    const TRUNCATION_NOTE_CHARS: usize = 200;
    let total_chars = result.chars().count();
    let rest = result.chars().skip(offset);
    if total_chars.saturating_sub(offset) <= MAX_PAGE_CHARS {
        return rest.collect();
    }
    let next_offset = offset + MAX_PAGE_CHARS - TRUNCATION_NOTE_CHARS;
    let page_text: String = rest.take(next_offset - offset).collect();
    format!(
        "{page_text}\n\n[Truncated at character {next_offset} of {total_chars}. \
         For more, call worker with {{\"id\":{id},\"action\":\"result\",\"offset\":{next_offset}}}.]"
    )
}
