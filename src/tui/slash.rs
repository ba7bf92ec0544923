//! The `/` commands, and the help page that is generated from them.

use anyhow::{Result, ensure};
use ratatui::text::Span;

use super::overlays::chats::ChatPicker;
use super::overlays::choices::{CommandPicker, ModelPicker};
use super::overlays::copy::CopyPicker;
use super::overlays::workers::WorkerPicker;
use super::overlays::{self, ActiveChat, Overlay, PagerOverlay, UiAction};
use super::theme;
use super::widgets::TextPager;
use crate::engine::OpenMode;
use crate::model::ModelProvider;
use crate::protocol::{EngineCommand, ModelRef, parse_enum_value};

pub struct SlashCommand {
    pub name: &'static str,
    /// In brackets if it is optional.
    pub argument: &'static str,
    pub description: &'static str,
    pub handler: SlashHandler,
}

#[derive(Clone, Copy)]
pub enum SlashHandler {
    OpenOverlay(fn(&ActiveChat, &str) -> Box<dyn Overlay>),
    CreateAction(fn(&ActiveChat, &str) -> Result<UiAction>),
    /// It is sent as a message, which the engine expands.
    SendMessage,
    AttachImage,
    Search,
    ToggleSharing,
    ToggleMouse,
    Quit,
}

const fn define_command(
    name: &'static str,
    argument: &'static str,
    description: &'static str,
    handler: SlashHandler,
) -> SlashCommand {
    SlashCommand { name, argument, description, handler }
}

pub const COMMANDS: &[SlashCommand] = &[
    define_command("help", "", "Commands and keys", SlashHandler::OpenOverlay(|_, _| Box::new(create_help_overlay()))),
    define_command(
        "new",
        "",
        "Start a new chat",
        SlashHandler::CreateAction(|_, _| Ok(UiAction::SwitchChat(OpenMode::NewFromChat))),
    ),
    define_command("resume", "[ID]", "Go back to an earlier chat", SlashHandler::CreateAction(resume_chat)),
    define_command("model", "[ID]", "Choose the model", SlashHandler::CreateAction(select_model)),
    define_command(
        "reasoning",
        "[LEVEL]",
        "Choose how hard the model reasons",
        SlashHandler::CreateAction(select_reasoning),
    ),
    define_command("mode", "[MODE]", "Choose what Otto may do unasked", SlashHandler::CreateAction(select_mode)),
    define_command(
        "permissions",
        "",
        "Rules, this chat's grants and the mode",
        SlashHandler::OpenOverlay(overlays::permissions::open_overlay),
    ),
    define_command(
        "airflow",
        "",
        "Dags, runs and logs in your Airflow",
        SlashHandler::OpenOverlay(overlays::airflow::open_overlay),
    ),
    define_command(
        "diff",
        "[PATH]",
        "What this chat has changed",
        SlashHandler::OpenOverlay(overlays::changes::open_overlay),
    ),
    define_command(
        "undo",
        "[redo]",
        "Take back the last turn's changes to files",
        SlashHandler::OpenOverlay(overlays::undo::open_overlay),
    ),
    define_command(
        "rewind",
        "",
        "Go back to an earlier message",
        SlashHandler::OpenOverlay(overlays::rewind::open_overlay),
    ),
    define_command(
        "files",
        "[PATH]",
        "Browse files, their versions and the trash",
        SlashHandler::OpenOverlay(overlays::files::open_overlay),
    ),
    define_command(
        "locations",
        "",
        "The directories that Otto works in",
        SlashHandler::OpenOverlay(overlays::locations::open_overlay),
    ),
    define_command(
        "compact",
        "[FOCUS]",
        "Summarise the chat to free up context",
        SlashHandler::CreateAction(compact_chat),
    ),
    define_command(
        "copy",
        "",
        "Copy an answer or a code block",
        SlashHandler::OpenOverlay(|chat, _| Box::new(CopyPicker::from_transcript(&chat.transcript))),
    ),
    define_command("search", "[TEXT]", "Search this chat", SlashHandler::Search),
    define_command("image", "[PATH]", "Attach an image, from a file or the clipboard", SlashHandler::AttachImage),
    define_command("workers", "", "Follow, question or cancel workers", SlashHandler::OpenOverlay(open_workers)),
    define_command("rename", "TITLE", "Give this chat a title", SlashHandler::CreateAction(rename_chat)),
    define_command("fork", "", "Go on in a copy of this chat", SlashHandler::CreateAction(fork_chat)),
    define_command("remember", "[NOTE]", "Have Otto propose notes to keep", SlashHandler::SendMessage),
    define_command("bootstrap", "", "Have Otto study the project and propose notes", SlashHandler::SendMessage),
    define_command(
        "skills",
        "",
        "The skills that Otto can use",
        SlashHandler::OpenOverlay(overlays::skills::open_overlay),
    ),
    define_command("mcp", "", "MCP servers and their state", SlashHandler::OpenOverlay(overlays::mcp::open_overlay)),
    define_command(
        "setup",
        "",
        "Add a key, a server or a model on this machine",
        SlashHandler::OpenOverlay(overlays::setup::open_overlay),
    ),
    define_command("share", "", "Stop or start sharing your editor's open file", SlashHandler::ToggleSharing),
    define_command("mouse", "", "Leave the mouse to the terminal, or take it back", SlashHandler::ToggleMouse),
    define_command(
        "reload",
        "",
        "Read settings, rules and skills again",
        SlashHandler::CreateAction(|_, _| Ok(UiAction::ReopenChat)),
    ),
    define_command("quit", "", "Leave Otto", SlashHandler::Quit),
];

/// Names that other agents use.
const ALIASES: [(&str, &str); 6] = [
    ("exit", "quit"),
    ("clear", "new"),
    ("name", "rename"),
    ("thinking", "reasoning"),
    ("hotkeys", "help"),
    ("find", "search"),
];

const KEY_BINDINGS: &[(&str, &str)] = &[
    ("Enter", "Send. During a turn, Otto reads it after its current step"),
    ("Ctrl+J", "New line; also Shift+Enter, where the terminal tells it from Enter"),
    ("Esc", "Stop Otto, decline a card, or close a menu"),
    ("Tab", "Complete from a menu, or move between the box and a card"),
    ("Up, Down", "Earlier messages, in an empty box"),
    ("@FILE", "Attach a file; @etl.py:15-28 attaches those lines"),
    ("!COMMAND", "Run it yourself; with !! Otto does not see it"),
    ("Ctrl+V", "Attach the clipboard's image"),
    ("Ctrl+X", "Remove the last attachment"),
    ("Ctrl+G", "Write the message in $EDITOR"),
    ("Ctrl+]", "Next mode; Shift+Tab opens the list"),
    ("Ctrl+O", "Open or close every card; a click does one"),
    ("PgUp, PgDn", "Scroll; also the wheel, Shift+Up, Ctrl+Home and Ctrl+End"),
    ("Ctrl+R", "Search this chat"),
    ("Shift+drag", "Select text with the mouse"),
    ("Ctrl+A E W U K Y", "Edit as in a shell; Ctrl+_ undoes"),
    ("Ctrl+C", "Clear the box, or stop Otto; twice, or Ctrl+D, leaves"),
];

/// Looks up a command by name or alias, ignoring case.
pub fn find_command(name: &str) -> Option<&'static SlashCommand> {
    let name = ALIASES.iter().find(|(alias, _)| alias.eq_ignore_ascii_case(name)).map_or(name, |(_, name)| name);
    COMMANDS.iter().find(|command| command.name.eq_ignore_ascii_case(name))
}

/// Returns the command's name and argument, or `None` if `text` is a message or starts with a path.
pub fn parse_command(text: &str) -> Option<(&str, &str)> {
    let rest = text.strip_prefix('/')?;
    let (name, argument) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
    (!name.contains('/') && (name.starts_with("skill:") || !name.contains('.'))).then(|| (name, argument.trim()))
}

/// Lists the key bindings and the commands.
pub fn create_help_overlay() -> PagerOverlay {
    let mut pager = TextPager::default();
    let render_term = |render_term: &str| Span::styled(format!("{render_term:<19}"), theme::ACCENT);
    pager.push_line(Span::styled("Keys", theme::BOLD).into());
    for (key, description) in KEY_BINDINGS {
        pager.push_definition(render_term(key), description);
    }
    pager.push_text("\n");
    pager.push_line(Span::styled("Commands", theme::BOLD).into());
    for command in COMMANDS {
        pager.push_definition(render_term(&format!("/{} {}", command.name, command.argument)), command.description);
    }
    pager.push_definition(render_term("/skill:NAME [TEXT]"), "Use a skill");
    PagerOverlay::new("Help", pager)
}

fn resume_chat(chat: &ActiveChat, id: &str) -> Result<UiAction> {
    Ok(if id.is_empty() {
        UiAction::Open(Box::new(ChatPicker::open(chat)))
    } else {
        UiAction::SwitchChat(OpenMode::Resume(id.to_owned()))
    })
}

fn ensure_idle(chat: &ActiveChat) -> Result<()> {
    ensure!(!chat.is_busy, "The model and reasoning cannot change during a turn. Wait for it, or stop it with Esc.");
    Ok(())
}

/// Sets the model, or opens the picker if `id` is empty. A `provider/` prefix selects that provider, unless the current
/// model's id also contains a slash and the prefix is not the current provider.
pub fn select_model(chat: &ActiveChat, id: &str) -> Result<UiAction> {
    ensure_idle(chat)?;
    let Some(current_model) = &chat.status.model else {
        return Ok(UiAction::Open(overlays::setup::open_overlay(chat, "")));
    };
    let qualified_id = id.split_once('/').filter(|(provider, _)| {
        *provider == current_model.provider
            || (ModelProvider::from_name(provider).is_ok() && !current_model.id.contains('/'))
    });
    Ok(match qualified_id.unwrap_or((&current_model.provider, id)) {
        (_, "") => UiAction::Open(Box::new(ModelPicker::open(chat))),
        (provider, id) => {
            UiAction::Command(EngineCommand::SetModel(ModelRef { provider: provider.into(), id: id.into() }))
        }
    })
}

/// Sets the reasoning level, or opens the picker if `level` is empty.
pub fn select_reasoning(chat: &ActiveChat, level: &str) -> Result<UiAction> {
    ensure_idle(chat)?;
    Ok(match level {
        "" => UiAction::Open(Box::new(CommandPicker::for_reasoning(chat.status.reasoning))),
        _ => UiAction::Command(EngineCommand::SetReasoning(parse_enum_value(level)?)),
    })
}

/// Sets the permission mode, or opens the picker if `name` is empty.
pub fn select_mode(chat: &ActiveChat, name: &str) -> Result<UiAction> {
    Ok(match name {
        "" => UiAction::Open(Box::new(CommandPicker::for_mode(chat.status.mode))),
        _ => UiAction::Command(EngineCommand::SetMode(parse_enum_value(name)?)),
    })
}

fn compact_chat(_chat: &ActiveChat, focus: &str) -> Result<UiAction> {
    Ok(UiAction::Command(EngineCommand::Compact { focus: focus.to_owned() }))
}

fn rename_chat(_chat: &ActiveChat, title: &str) -> Result<UiAction> {
    Ok(UiAction::Command(EngineCommand::Rename(title.to_owned())))
}

fn fork_chat(chat: &ActiveChat, _argument: &str) -> Result<UiAction> {
    ensure!(chat.status.is_stored, "This chat is not stored, so there is nothing to copy.");
    Ok(UiAction::SwitchChat(OpenMode::Fork(chat.status.chat_id.clone())))
}

fn open_workers(chat: &ActiveChat, _argument: &str) -> Box<dyn Overlay> {
    Box::new(WorkerPicker::from_statuses(chat.workers.values()))
}
