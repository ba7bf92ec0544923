//! Opens a chat: finds or creates it, resolves its mode, model and reasoning effort, and starts its engine.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, ensure};
use tokio::sync::mpsc::unbounded_channel;

use super::prompt_config::PromptConfig;
use super::session::{ChatRecord, ChatSession, remembered};
use super::thread::AgentThread;
use super::{EngineHandle, EngineServices, InteractionMode, OpenMode, dispatch};
use crate::model::{self, LanguageModel};
use crate::policy::PermissionEngine;
use crate::process::SandboxAvailability;
use crate::protocol::{EngineEvent, ModelRef, NoticeLevel, PermissionMode, TurnOutcome};
use crate::settings::Settings;
use crate::store::{ChatState, ChatStore, ChatSummary, MAIN_THREAD};
use crate::tools::Workspace;
use crate::vault::STORAGE_LIMIT;

/// Whether the flags or the stored chat decide the mode, model and reasoning effort when they differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ConfigPrecedence {
    Flags,
    /// For a chat that is opened from inside another, since the flags were meant for the first.
    Chat,
}

/// Opens a chat and spawns its engine. Blocks on disk I/O, and must be called within a Tokio runtime context.
pub fn open_chat(
    settings: Arc<Settings>,
    open_mode: OpenMode,
    interaction_mode: InteractionMode,
) -> Result<EngineHandle> {
    open_chat_with(settings, open_mode, interaction_mode, ConfigPrecedence::Flags)
}

/// Like `open_chat`, with an explicit `precedence` between the flags and the stored chat.
pub fn open_chat_with(
    settings: Arc<Settings>,
    open_mode: OpenMode,
    interaction_mode: InteractionMode,
    precedence: ConfigPrecedence,
) -> Result<EngineHandle> {
    let prompt_config = PromptConfig::load(&settings)?;
    let store =
        if settings.flags.no_session { ChatStore::open_in_memory(&settings)? } else { ChatStore::open(&settings)? };
    let existing_chat = find_existing_chat(&settings, &store, &open_mode)?;
    let mut warnings = Vec::new();
    if let Some(path) = &store.corrupt_backup_path {
        warnings.push(format!(
            "The chat store was damaged. It is now {}, and a new one holds the chats that could be read.",
            path.display()
        ));
    }
    if existing_chat.is_none() && open_mode == OpenMode::Latest && interaction_mode == InteractionMode::Interactive {
        warnings.push("This project has no earlier chat, so this is a new one. /resume lists other projects'.".into());
    }
    let mut record = match existing_chat {
        Some(chat) => {
            if Path::new(&chat.project) != settings.paths.project {
                if !Path::new(&chat.project).exists() {
                    store.adopt_chat(&chat.id)?;
                }
                warnings.push(format!("This chat began in {}. Its tools now work in this project.", chat.project));
            }
            ChatRecord {
                lock: Some(store.lock_chat(&chat.id)?),
                state: store.load_state(&chat.id)?,
                id: chat.id,
                title: chat.title,
            }
        }
        None => ChatRecord { id: generate_id(), title: None, state: ChatState::default(), lock: None },
    };
    let resumed_state = record.lock.is_some().then_some(&record.state);
    let resolver = ChatConfigResolver {
        settings: &settings,
        store: &store,
        open_mode: &open_mode,
        interaction_mode,
        precedence,
        resumed_state,
    };
    let (mode, reasoning, model) =
        (resolver.resolve_mode()?, resolver.resolve_reasoning()?, resolver.resolve_model(&mut warnings)?);
    ensure!(
        model.is_some() || interaction_mode == InteractionMode::Interactive,
        "no model is set up. Run otto with no prompt to choose one, set a key such as ANTHROPIC_API_KEY, or set \
         OTTO_PROVIDER, OTTO_MODEL and OTTO_BASE_URL"
    );
    record.state.reasoning = reasoning;
    let unread_messages = std::mem::take(&mut record.state.queued_messages);

    let workspace = Workspace::new(settings.clone())?;
    for directory in &record.state.added_directories {
        warnings.extend(workspace.workspace_roots.add_root(directory).err().map(|error| error.to_string()));
    }
    let sandbox_availability = SandboxAvailability::probe_lazily(settings.clone());
    let permission_engine = Arc::new(PermissionEngine::open(
        settings,
        workspace.workspace_roots.clone(),
        mode,
        STORAGE_LIMIT,
        sandbox_availability,
    )?);
    let entries = store.load_entries(&record.id, MAIN_THREAD)?;
    let prefix = store.load_prefix(&record.id)?.filter(|prefix| prefix.config_digest == prompt_config.fingerprint);
    let services = EngineServices { permission_engine, workspace, store };

    let (event_sender, events) = unbounded_channel();
    let (commands, command_receiver) = unbounded_channel();
    let session = ChatSession::new(services.clone(), prompt_config, interaction_mode, event_sender, record, model)?;
    session.emit_event(EngineEvent::Transcript(entries.clone()));
    let mut thread = AgentThread::new_main(session.clone(), entries, prefix);
    thread.publish_context_tokens();
    thread.finalize_interrupted_work();
    for warning in warnings {
        session.emit_notice(NoticeLevel::Warning, warning);
    }
    if !unread_messages.is_empty() && interaction_mode == InteractionMode::Interactive {
        session.emit_event(EngineEvent::TurnFinished { outcome: TurnOutcome::Stopped, unread_messages });
    }
    tokio::spawn(dispatch::run_engine(thread, command_receiver));
    Ok(EngineHandle { commands, events, services })
}

/// Returns a random id of 16 hexadecimal digits.
pub(super) fn generate_id() -> String {
    format!("{:016x}", fastrand::u64(..))
}

/// Returns the chat in `store` to resume. For a fork, or with `--no-session`, that is a new copy.
fn find_existing_chat(
    settings: &Settings,
    store: &Arc<ChatStore>,
    open_mode: &OpenMode,
) -> Result<Option<ChatSummary>> {
    let id = match open_mode {
        OpenMode::New | OpenMode::NewFromChat => return Ok(None),
        OpenMode::Latest => None,
        OpenMode::Resume(id) | OpenMode::Fork(id) => Some(id),
    };
    let source_store = if settings.flags.no_session { ChatStore::open(settings)? } else { store.clone() };
    let matched_chat = match id {
        Some(id) => Some(source_store.find_chat(id)?),
        None => source_store.find_latest_chat()?,
    };
    match matched_chat {
        Some(chat) if settings.flags.no_session || matches!(open_mode, OpenMode::Fork(_)) => {
            let id = generate_id();
            store.copy_chat(&source_store, &chat.id, &id)?;
            let title = chat.title.map(|title| format!("{title} (copy)"));
            title.as_ref().map(|title| store.rename_chat(&id, title)).transpose()?;
            Ok(Some(ChatSummary { id, title, ..chat }))
        }
        matched_chat => Ok(matched_chat),
    }
}

struct ChatConfigResolver<'a> {
    settings: &'a Arc<Settings>,
    store: &'a ChatStore,
    open_mode: &'a OpenMode,
    interaction_mode: InteractionMode,
    precedence: ConfigPrecedence,
    /// The state of a chat that is being resumed.
    resumed_state: Option<&'a ChatState>,
}

impl ChatConfigResolver<'_> {
    /// `configured_value` comes from flags and environment variables, and `flag_value` from flags alone.
    fn select_by_precedence<T>(
        &self,
        flag_value: Option<T>,
        resumed_value: Option<T>,
        configured_value: Option<T>,
        last_used: Option<T>,
    ) -> Option<T> {
        match self.open_mode {
            OpenMode::NewFromChat => last_used.or(configured_value),
            _ if self.precedence == ConfigPrecedence::Chat => resumed_value.or(configured_value).or(last_used),
            _ => flag_value.or(resumed_value).or(configured_value).or(last_used),
        }
    }

    fn resolve_mode(&self) -> Result<Option<PermissionMode>> {
        let flags = &self.settings.flags;
        let configured_value = self.settings.overrides.mode;
        let is_set_by_flag = flags.permission_mode.is_some() || flags.skip_permissions || flags.persona.is_some();
        // A non-interactive run must not inherit a more permissive mode from the last interactive chat.
        let last_used = if self.interaction_mode == InteractionMode::Interactive {
            self.store.load_value(remembered::MODE)?
        } else {
            None
        };
        let last_used = last_used.filter(|mode| *mode != PermissionMode::BypassPermissions);
        Ok(self.select_by_precedence(
            configured_value.filter(|_| is_set_by_flag),
            self.resumed_state.map(|state| state.mode),
            configured_value,
            last_used,
        ))
    }

    fn resolve_reasoning(&self) -> Result<crate::protocol::ReasoningEffort> {
        let (configured_value, last_used) =
            (self.settings.overrides.reasoning, self.store.load_value(remembered::REASONING)?);
        let selected_value = self.select_by_precedence(
            configured_value,
            self.resumed_state.map(|state| state.reasoning),
            configured_value,
            last_used,
        );
        Ok(selected_value.or(self.settings.defaults.reasoning).unwrap_or_default())
    }

    fn resolve_model(&self, warnings: &mut Vec<String>) -> Result<Option<Arc<dyn LanguageModel>>> {
        let flags = &self.settings.flags;
        let last_used: Option<ModelRef> = self.store.load_value(remembered::MODEL)?;
        let is_set_by_flag =
            self.precedence == ConfigPrecedence::Flags && (flags.provider.is_some() || flags.model.is_some());
        let resumed_model = self.resumed_state.and_then(|state| state.model.as_ref()).filter(|_| !is_set_by_flag);
        if let Some(preferred_model) =
            resumed_model.or(last_used.as_ref().filter(|_| *self.open_mode == OpenMode::NewFromChat))
        {
            match model::create_client(self.settings, preferred_model) {
                Ok(model) => return Ok(Some(model)),
                Err(error) => warnings.push(format!("{preferred_model} cannot be used now: {error:#}")),
            }
        }
        model::select_model(self.settings, last_used.as_ref())?
            .map(|model_ref| model::create_client(self.settings, &model_ref))
            .transpose()
    }
}
