//! The engine's main task. It handles commands at all times, and runs one work item at a time: a turn, a `!` command or
//! a compaction. Both happen on this task, so no message can arrive between a turn's last inbox check and its end.

use std::collections::VecDeque;
use std::sync::Arc;

use anyhow::{Result, bail};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio_util::sync::CancellationToken;

use super::session::ChatSession;
use super::thread::{AgentThread, TurnAbort};
use super::{InteractionMode, title};
use crate::protocol::{
    EngineCommand, EngineEvent, NoticeLevel, ShellRun, ToolOutcome, TranscriptEntry, TurnOutcome, UserMessage,
};
use crate::{model, tools};

const NO_MODEL_MESSAGE: &str = "No model is set up. Run /setup in the chat, or set a key such as ANTHROPIC_API_KEY.";

enum WorkItem {
    Turn,
    Shell { command: String, is_private: bool },
    Compact { focus: String },
}

struct CommandDispatcher {
    session: Arc<ChatSession>,
    commands: UnboundedReceiver<EngineCommand>,
    /// Requested while other work was in progress.
    deferred_work: VecDeque<WorkItem>,
    /// Cancels the work in progress. `None` when idle.
    cancel_token: Option<CancellationToken>,
    is_closing: bool,
}

/// Handles `commands` until the chat closes, then stops the workers, saves the transcript and releases the chat lock.
pub(super) async fn run_engine(mut thread: AgentThread, commands: UnboundedReceiver<EngineCommand>) {
    let session = thread.session.clone();
    let workspace = &session.services.workspace;
    workspace.airflow.prefetch_status();
    workspace.mcp.start_all();
    if session.interaction_mode == InteractionMode::Interactive {
        let session = session.clone();
        tokio::task::spawn_blocking(move || {
            let warnings = session.services.workspace.knowledge.collect_warnings();
            for warning in warnings {
                session.emit_notice(NoticeLevel::Warning, warning);
            }
        });
    }
    let mut dispatcher = CommandDispatcher {
        session: session.clone(),
        commands,
        deferred_work: VecDeque::new(),
        cancel_token: None,
        is_closing: false,
    };
    while let Some(work) = dispatcher.wait_for_work(&mut thread).await {
        dispatcher.supervise_work(work, &mut thread).await;
    }
    session.workers.stop_all().await;
    thread.append_worker_reports();
    thread.flush_entries();
    session.release_lock();
    workspace.close().await;
}

impl CommandDispatcher {
    /// None once the chat is closing.
    async fn wait_for_work(&mut self, thread: &mut AgentThread) -> Option<WorkItem> {
        while !self.is_closing {
            if let Some(work) = self.deferred_work.pop_front() {
                return Some(work);
            }
            if self.session.inbox.needs_reply() {
                return Some(WorkItem::Turn);
            }
            thread.append_worker_reports();
            tokio::select! {
                command = self.commands.recv() => match command.unwrap_or(EngineCommand::Close) {
                    EngineCommand::Rewind { entry_index: to } => {
                        self.session.workers.stop_all().await;
                        self.session.inbox.take_queue(|queues| &mut queues.reports);
                        self.report_error(thread.rewind_to(to));
                    }
                    command => self.handle_command(command),
                },
                () = self.session.inbox.wait_for_update() => {}
            }
        }
        None
    }

    async fn supervise_work(&mut self, work: WorkItem, thread: &mut AgentThread) {
        let is_turn = matches!(work, WorkItem::Turn);
        thread.cancel_token = CancellationToken::new();
        self.cancel_token = Some(thread.cancel_token.clone());
        self.session.emit_event(EngineEvent::TurnStarted);
        let mut outcome = {
            let mut work_future = std::pin::pin!(thread.execute_work(work));
            loop {
                tokio::select! {
                    biased;
                    command = self.commands.recv(), if !self.is_closing => self.handle_command(command.unwrap_or(EngineCommand::Close)),
                    outcome = &mut work_future => break outcome,
                }
            }
        };
        if self.cancel_token.take().is_some_and(|cancel_token| cancel_token.is_cancelled()) {
            outcome = TurnOutcome::Stopped;
        }
        if outcome == TurnOutcome::Stopped || self.session.interaction_mode != InteractionMode::Interactive {
            self.session.workers.stop_all().await;
        }
        if outcome == TurnOutcome::Stopped && is_turn {
            thread.inbox.push_note("The user stopped your last turn before it had finished.");
            thread.sent_context.clear();
        }
        let mut unread_messages = Vec::new();
        if outcome != TurnOutcome::Done {
            thread.append_worker_reports();
            // A closing chat stores its unread messages, and returns them when it is resumed.
            unread_messages = if self.is_closing { unread_messages } else { self.session.inbox.take_messages() };
            self.session.emit_event(EngineEvent::QueueChanged(Vec::new()));
        }
        self.session.save_state();
        self.session.emit_event(EngineEvent::TurnFinished { outcome, unread_messages });
    }

    fn handle_command(&mut self, command: EngineCommand) {
        let result = self.try_handle_command(command);
        self.report_error(result);
    }

    fn report_error(&self, result: Result<()>) {
        if let Err(error) = result {
            self.session.emit_notice(NoticeLevel::Error, format!("{error:#}"));
        }
    }

    fn try_handle_command(&mut self, command: EngineCommand) -> Result<()> {
        let session = self.session.clone();
        let (paths, workspace_roots) = (&session.get_settings().paths, &session.services.workspace.workspace_roots);
        match command {
            EngineCommand::Send(message) => self.enqueue_message(message, |queues| &mut queues.steering),
            EngineCommand::FollowUp(message) => self.enqueue_message(message, |queues| &mut queues.follow_ups),
            EngineCommand::Stop => self.cancel_work(),
            EngineCommand::Close => {
                self.is_closing = true;
                self.cancel_work();
            }
            EngineCommand::Shell { command, is_private } => self.defer_work(WorkItem::Shell { command, is_private }),
            EngineCommand::Compact { focus } => self.defer_work(WorkItem::Compact { focus }),
            EngineCommand::AnswerPrompt { prompt_id, response } => {
                session.prompt_broker.answer_prompt(prompt_id, response)
            }
            EngineCommand::SetMode(mode) => session.set_mode(mode),
            EngineCommand::SetModel(_) | EngineCommand::SetReasoning(_) if self.cancel_token.is_some() => {
                bail!("The model and reasoning cannot change during a turn. Wait for it, or stop it with Esc.")
            }
            EngineCommand::SetModel(model_ref) => {
                session.set_model(model::create_client(session.get_settings(), &model_ref)?)
            }
            EngineCommand::SetReasoning(reasoning) => session.set_reasoning(reasoning),
            EngineCommand::Rename(name) if name.trim().is_empty() => bail!("A title needs some text: /rename TITLE"),
            EngineCommand::Rename(name) => session.set_title(title::normalize_title(&name)),
            EngineCommand::Rewind { .. } => {
                bail!("Otto cannot rewind during a turn. Wait for it, or stop it with Esc.")
            }
            EngineCommand::AddContext(note) => session.inbox.push_note(note),
            EngineCommand::AddWorkspaceRoot(directory) => {
                workspace_roots.add_root(&paths.to_absolute(directory)).map(|()| session.save_state())?
            }
            EngineCommand::RemoveWorkspaceRoot(directory) => {
                workspace_roots.remove_root(&paths.to_absolute(directory)).map(|()| session.save_state())?
            }
            EngineCommand::AskWorker { id, question } => session.workers.send_follow_up(id, &question)?,
            EngineCommand::CancelWorker(id) => session.workers.cancel_worker(id)?,
            EngineCommand::Acknowledge(notifier) => notifier.notify_one(),
            EngineCommand::RegisterHooks(tools) => session.prompt_broker.register_hooks(tools),
            EngineCommand::AnswerHook { id, decision } => session.prompt_broker.answer_hook(id, decision),
        }
        Ok(())
    }

    fn enqueue_message(
        &self,
        mut message: UserMessage,
        select_queue: fn(&mut super::inbox::InboxQueues) -> &mut Vec<UserMessage>,
    ) {
        let session = &self.session;
        let is_busy = self.cancel_token.is_some();
        if let Err(error) = session.services.workspace.knowledge.expand_slash_command(&mut message) {
            let text = format!("{error:#}");
            session.emit_notice(NoticeLevel::Error, text.clone());
            if !is_busy {
                session.emit_event(EngineEvent::TurnStarted);
                return session.emit_event(EngineEvent::TurnFinished {
                    outcome: TurnOutcome::Failed(text),
                    unread_messages: vec![message],
                });
            }
        }
        session.inbox.enqueue_with(|queues| select_queue(queues).push(message));
        if is_busy {
            session.save_state();
            session.emit_event(EngineEvent::QueueChanged(session.inbox.get_messages()));
        }
    }

    fn defer_work(&mut self, work: WorkItem) {
        if self.cancel_token.is_some() {
            self.session.emit_notice(NoticeLevel::Info, "That will run when Otto has finished.");
        }
        self.deferred_work.push_back(work);
    }

    fn cancel_work(&mut self) {
        if let Some(cancel) = &self.cancel_token {
            cancel.cancel();
        }
        self.deferred_work.clear();
        self.session.workers.cancel_all();
    }
}

impl AgentThread {
    async fn execute_work(&mut self, work: WorkItem) -> TurnOutcome {
        match (work, self.session.get_model()) {
            (WorkItem::Shell { command, is_private }, _) => self.run_user_command(command, is_private).await,
            (_, None) => self.abort_turn(TurnAbort::Failed(NO_MODEL_MESSAGE.into())),
            (WorkItem::Turn, Some(model)) => self.run_turn(&model).await,
            (WorkItem::Compact { .. }, _) if !self.can_compact() => {
                self.session.emit_notice(NoticeLevel::Info, "There is nothing to compact yet.");
                TurnOutcome::Done
            }
            (WorkItem::Compact { focus }, Some(model)) => self
                .compact_history(&*model, &focus)
                .await
                .map_or_else(|abort| self.abort_turn(abort), |()| TurnOutcome::Done),
        }
    }

    async fn run_user_command(&mut self, command: String, is_private: bool) -> TurnOutcome {
        self.emit_event(EngineEvent::ShellStarted { command: command.clone(), is_private });
        let mut context = self.make_tool_context(None, false);
        // A new turn id lets the command's changes be undone separately from those of Otto's last turn.
        context.origin.turn = super::open::generate_id();
        let (output, outcome) = match tools::run_user_command(&command, &context).await {
            Ok(output) => (output.content, output.outcome),
            Err(error) => (format!("{error:#}"), ToolOutcome::Failed),
        };
        self.append_entry(TranscriptEntry::Shell(ShellRun { command, output, outcome, is_private }));
        self.publish_context_tokens();
        TurnOutcome::Done
    }
}
