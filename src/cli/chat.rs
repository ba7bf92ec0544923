//! `otto` without a subcommand: selects the chat to open and the front end that runs it.

use std::io::{self, IsTerminal, Read};
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use clap::ValueEnum;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use tokio::runtime::Runtime;

use super::{UsageError, output};
use crate::engine::{self, InteractionMode, OpenMode};
use crate::headless::{self, HeadlessFormat};
use crate::protocol::{ChatNotice, MessageAttachment, UserMessage};
use crate::settings::Settings;
use crate::store::ChatStore;
use crate::text::decode_text;

const MAX_PIPED_BYTES: usize = 10 << 20;

#[derive(Debug, clap::Args)]
#[group(id = "chat")]
pub struct ChatArgs {
    /// Answer this and exit. Piped input is added to it
    prompt: Vec<String>,

    /// Go on with this project's last chat
    #[arg(short, long = "continue", group = "past", help_heading = "Chats")]
    continue_last: bool,
    /// Pick a past chat, or name one by its id
    #[arg(short, long, value_name = "ID", group = "past", help_heading = "Chats")]
    resume: Option<Option<String>>,
    /// Go on with this chat; eight characters of its id are enough
    #[arg(long, value_name = "ID", group = "past", help_heading = "Chats")]
    session: Option<String>,
    /// Go on in a copy of this chat
    #[arg(long, value_name = "ID", group = "past", help_heading = "Chats")]
    fork: Option<String>,
    /// Write this chat as one HTML page, to the path that follows or to otto-ID.html
    #[arg(long, value_name = "ID", group = "past", help_heading = "Chats")]
    export: Option<String>,

    /// The chat view, the answer as text, events as JSON lines, or RPC
    #[arg(long, value_name = "MODE", help_heading = "Scripts")]
    mode: Option<FrontEnd>,
    /// Take commands and give events as JSON lines
    #[arg(long, conflicts_with_all = ["mode", "prompt"], help_heading = "Scripts")]
    rpc: bool,
    /// Print text as it arrives, even into a pipe
    #[arg(long, overrides_with = "no_stream", help_heading = "Scripts")]
    stream: bool,
    /// Print only the final answer, even on a terminal
    #[arg(long, help_heading = "Scripts")]
    no_stream: bool,
    /// Print the models that are on offer, or those whose name holds TEXT
    #[arg(long, value_name = "TEXT", help_heading = "Model")]
    list_models: Option<Option<String>>,
    /// With --list-models, print JSON
    #[arg(long, requires = "list_models", help_heading = "Model")]
    json: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum FrontEnd {
    Interactive,
    Text,
    Json,
    Rpc,
}

/// Exports a chat, lists the models, or runs a chat in the front end that `args` select.
pub fn run(args: &ChatArgs, settings: Arc<Settings>, notices: Vec<ChatNotice>, runtime: &Runtime) -> Result<ExitCode> {
    if args.select_front_end(&settings) != FrontEnd::Interactive || args.export.is_some() || args.list_models.is_some()
    {
        super::print_notices(&notices);
    }
    if let Some(id) = &args.export {
        return export_chat(id, &args.prompt, &settings);
    }
    if let Some(filter) = &args.list_models {
        let filter = filter.as_deref().unwrap_or_default().to_lowercase();
        let mut models = runtime.block_on(crate::model::list_models(&settings))?;
        models.retain(|model| model.to_string().to_lowercase().contains(&filter));
        if args.json {
            output::print_json(&models)?
        } else {
            models.iter().try_for_each(|listed_model| output::print_line(listed_model.to_string()))?
        }
        return Ok(ExitCode::SUCCESS);
    }
    let open_chat = |interaction_mode| {
        let open_mode =
            args.get_open_mode().context("the picker needs the chat view. Use --continue or --session ID")?;
        engine::open_chat(settings.clone(), open_mode, interaction_mode)
    };
    let format = match args.select_front_end(&settings) {
        FrontEnd::Interactive => return run_chat_view(args, settings, notices),
        FrontEnd::Rpc => {
            let handle = open_chat(InteractionMode::Rpc).map_err(|error| args.report_startup_failure(error))?;
            return runtime.block_on(headless::rpc::serve_rpc(handle));
        }
        FrontEnd::Json => HeadlessFormat::Json,
        FrontEnd::Text if args.stream || (!args.no_stream && io::stdout().is_terminal()) => HeadlessFormat::Stream,
        FrontEnd::Text => HeadlessFormat::Answer,
    };
    let start_result = args.read_message().and_then(|message| Ok((message, open_chat(InteractionMode::Unattended)?)));
    let (message, handle) = start_result.map_err(|error| args.report_startup_failure(error))?;
    runtime.block_on(headless::run_once(handle, message, format))
}

fn run_chat_view(args: &ChatArgs, settings: Arc<Settings>, notices: Vec<ChatNotice>) -> Result<ExitCode> {
    if settings.flags.requires_structured_answer() {
        return Err(UsageError(anyhow!("--output-schema and --persona need a prompt, with --mode text or json")).into());
    }
    let first_message = (!args.prompt.is_empty()).then(|| UserMessage::from(args.prompt.join(" ").as_str()));
    crate::tui::run(settings, args.get_open_mode(), first_message, notices)
}

fn export_chat(id: &str, output_paths: &[String], settings: &Settings) -> Result<ExitCode> {
    ensure!(output_paths.len() <= 1, UsageError(anyhow!("--export takes a chat's id and at most one path")));
    let store = ChatStore::open(settings)?;
    let chat = store.find_chat(parse_chat_id(id)).map_err(UsageError)?;
    let path = output_paths.first().cloned().unwrap_or_else(|| format!("otto-{}.html", chat.id));
    if std::fs::metadata(&path).is_ok_and(|existing_file| existing_file.is_file() && existing_file.len() > 0) {
        let is_export = std::fs::read_to_string(&path)
            .is_ok_and(|existing_file| headless::export::is_exported_html(&existing_file));
        ensure!(is_export, "{path} exists and is not an exported chat. Give another path, or remove it");
    }
    let html = headless::export::render_html(&store, &chat, &settings.create_redactor())?;
    std::fs::write(&path, html).with_context(|| format!("cannot write {path}"))?;
    output::print_line(path).map(|()| ExitCode::SUCCESS)
}

/// Accepts a chat id, or the session file path that RPC reports for it.
fn parse_chat_id(id_or_path: &str) -> &str {
    Path::new(id_or_path).file_name().and_then(|name| name.to_str()).unwrap_or(id_or_path)
}

impl ChatArgs {
    fn select_front_end(&self, settings: &Settings) -> FrontEnd {
        let is_piped = !io::stdin().is_terminal() && !settings.flags.plain;
        match self.mode {
            Some(mode) => mode,
            None if self.rpc => FrontEnd::Rpc,
            None if is_piped || !self.prompt.is_empty() => FrontEnd::Text,
            None => FrontEnd::Interactive,
        }
    }

    /// Returns `None` if the user must pick the chat interactively.
    fn get_open_mode(&self) -> Option<OpenMode> {
        match (self.session.as_ref().or(self.resume.iter().flatten().next()), &self.fork) {
            (Some(id), _) => Some(OpenMode::Resume(parse_chat_id(id).to_owned())),
            (_, Some(id)) => Some(OpenMode::Fork(parse_chat_id(id).to_owned())),
            _ if self.resume.is_some() => None,
            _ if self.continue_last => Some(OpenMode::Latest),
            _ => Some(OpenMode::New),
        }
    }

    /// Piped text becomes an attachment, so that an `@.env` in it does not attach that file.
    fn read_message(&self) -> Result<UserMessage> {
        let (prompt, piped_text) = (self.prompt.join(" "), read_piped_input()?);
        let has_prompt = !prompt.trim().is_empty();
        ensure!(has_prompt || piped_text.is_some(), "there is no prompt. Give one, as in: otto \"Why did etl fail?\"");
        Ok(UserMessage {
            text: if has_prompt { prompt } else { "The piped input is my request.".to_owned() },
            attachments: Vec::from_iter(
                piped_text.map(|text| MessageAttachment::Text { label: "Piped input".into(), text }),
            ),
        })
    }

    /// Wraps `error` as a usage error. In JSON and RPC modes, also emits a `startup_failed` event.
    pub fn report_startup_failure(&self, error: anyhow::Error) -> UsageError {
        if self.rpc || matches!(self.mode, Some(FrontEnd::Json | FrontEnd::Rpc)) {
            headless::report_fatal_error("startup_failed", &format!("{error:#}"));
        }
        UsageError(error)
    }
}

fn read_piped_input() -> Result<Option<String>> {
    let stdin = io::stdin();
    if stdin.is_terminal() {
        return Ok(None);
    }
    if poll(&mut [PollFd::new(&stdin, PollFlags::IN)], Some(&Timespec { tv_sec: 3, tv_nsec: 0 })) == Ok(0) {
        eprintln!("otto: waiting for piped input. If there is none, add </dev/null");
    }
    let mut bytes = Vec::new();
    stdin.lock().take(MAX_PIPED_BYTES as u64 + 1).read_to_end(&mut bytes).context("cannot read the piped input")?;
    ensure!(
        bytes.len() <= MAX_PIPED_BYTES,
        "the piped input is over {} MB. Save it to a file and name that in the prompt",
        MAX_PIPED_BYTES >> 20
    );
    Ok(Some(decode_text(&bytes).into_owned()).filter(|text| !text.trim().is_empty()))
}
