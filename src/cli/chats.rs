//! `otto chats`: lists, renames and deletes stored chats.

use std::process::ExitCode;

use anyhow::{Result, anyhow};
use jiff::tz::TimeZone;

use super::{UsageError, output};
use crate::settings::Settings;
use crate::store::{ChatScope, ChatStore, ChatSummary};
use crate::text::truncate_first_line;

#[derive(Debug, clap::Args)]
pub struct ChatsArgs {
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
    #[command(subcommand)]
    action: Option<ChatsAction>,
}

#[derive(Debug, clap::Subcommand)]
enum ChatsAction {
    /// This project's chats, the last used first
    List {
        /// Only those whose title or transcript holds this text
        search: Option<String>,
        /// Those of every project
        #[arg(long)]
        all: bool,
    },
    /// Give a chat a new title
    Rename {
        id: String,
        #[arg(required = true)]
        title: Vec<String>,
    },
    /// Delete a chat for good. The versions of the files that it changed stay
    Delete { id: String },
}

/// Runs the action in `args`, or lists this project's chats if there is none.
pub fn run(args: ChatsArgs, settings: &Settings) -> Result<ExitCode> {
    let store = ChatStore::open(settings)?;
    if let Some(path) = &store.corrupt_backup_path {
        eprintln!("otto: the chat store was damaged. It is now {}", path.display());
    }
    match args.action.unwrap_or(ChatsAction::List { search: None, all: false }) {
        ChatsAction::List { search, all } => {
            let scope = if all { ChatScope::AllProjects } else { ChatScope::Project };
            let chats = store.search_chats(scope, search.as_deref().unwrap_or_default())?;
            if args.json { output::print_json(&chats)? } else { output::print_line(format_table(&chats, scope))? }
        }
        ChatsAction::Rename { id, title } => {
            let title = crate::engine::normalize_title(&title.join(" "));
            if title.is_empty() {
                return Err(UsageError(anyhow!("a title needs some text")).into());
            }
            store.rename_chat(&store.find_chat(&id)?.id, &title)?;
            output::print_line(format!("Renamed to {title}"))?;
        }
        ChatsAction::Delete { id } => {
            let chat = store.find_chat(&id)?;
            store.delete_chat(&chat.id)?;
            output::print_line(format!("Deleted {}", chat.display_name()))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn format_table(chats: &[ChatSummary], scope: ChatScope) -> String {
    if chats.is_empty() {
        return format!(
            "No chats found.{}",
            if scope == ChatScope::Project { " --all looks in every project." } else { "" }
        );
    }
    let time_zone = TimeZone::system();
    let format_row = |chat: &ChatSummary| {
        let last_used = chat.last_used.to_zoned_datetime(time_zone.clone()).strftime("%F %R");
        let (title, first_message) =
            (truncate_first_line(chat.display_name(), 32), truncate_first_line(&chat.first_message, 48));
        let project = if scope == ChatScope::AllProjects { format!("  ({})", chat.project) } else { String::new() };
        format!("{}  {last_used}  {title:33}  {first_message}{project}", chat.id)
    };
    chats.iter().map(format_row).collect::<Vec<_>>().join("\n")
}
