//! `/resume`: the picker of past chats, with full-text search.

use anyhow::Result;
use jiff::Timestamp;

use super::prelude::*;
use crate::engine::OpenMode;
use crate::store::{ChatScope, ChatStore, ChatSummary};
use crate::text::{format_age, format_file_name};

pub struct ChatPicker {
    query_field: TextField,
    list: SelectList<String>,
    scope: ChatScope,
    /// Each with its title and first message in lower case.
    summaries: Vec<(String, ChatSummary)>,
    /// The chats whose transcripts hold the query that was last searched for.
    transcript_matches: (String, Vec<ChatSummary>),
    load_job: UiJob<Result<Vec<ChatSummary>>>,
    search_job: UiJob<(String, Result<Vec<ChatSummary>>)>,
    now: Timestamp,
}

impl ChatPicker {
    /// Creates the picker, and starts loading the project's chats.
    pub fn open(chat: &ActiveChat) -> Self {
        let mut picker = Self::from_summaries(Vec::new(), chat.settings.clock.now());
        picker.load_chats(chat);
        picker
    }

    /// Creates a picker of `summaries`, with ages relative to `now`.
    pub(in crate::tui) fn from_summaries(summaries: Vec<ChatSummary>, now: Timestamp) -> Self {
        let mut picker = Self {
            query_field: TextField::new("Search titles and messages"),
            list: SelectList::new([]),
            scope: ChatScope::Project,
            summaries: index_summaries(summaries),
            transcript_matches: Default::default(),
            load_job: UiJob::default(),
            search_job: UiJob::default(),
            now,
        };
        picker.rebuild_list();
        picker
    }

    /// Each job opens its own store connection, so that a slow search never blocks the chat's writes.
    fn load_chats(&mut self, chat: &ActiveChat) {
        let (settings, scope) = (chat.settings.clone(), self.scope);
        self.load_job = chat.waker.spawn_blocking(move || ChatStore::open(&settings)?.list_chats(scope));
        (self.transcript_matches, self.search_job) = Default::default();
    }

    fn get_query(&self) -> &str {
        self.query_field.text().trim()
    }

    fn rebuild_list(&mut self) {
        let query = self.get_query().to_lowercase();
        let words: Vec<_> = query.split_whitespace().collect();
        let contains_all_words = |text: &str| words.iter().all(|word| text.contains(word));
        let transcript_matches =
            if self.transcript_matches.0 == self.get_query() { self.transcript_matches.1.as_slice() } else { &[] };
        let title_matches = self.summaries.iter().filter(|(text, _)| contains_all_words(text)).map(|(_, chat)| chat);
        let matches =
            title_matches.chain(transcript_matches.iter().filter(|chat| !contains_all_words(&get_search_text(chat))));
        let items: Vec<_> = matches.map(|chat| self.create_item(chat)).collect();
        self.list.set_items(items);
        self.list.set_empty_text(match self.scope {
            _ if self.transcript_matches.0 != self.get_query() => "Searching…",
            ChatScope::Project => "No chats found in this project. Tab looks in all projects.",
            ChatScope::AllProjects => "No chats found.",
        });
    }

    fn create_item(&self, chat: &ChatSummary) -> SelectItem<String> {
        let age = format_age(chat.last_used, self.now);
        let note = match self.scope {
            ChatScope::Project => age,
            ChatScope::AllProjects => format!("{} · {age}", format_file_name(chat.project.as_ref())),
        };
        let title = chat.title.clone().unwrap_or_else(|| "Otto".to_owned());
        SelectItem::new(chat.id.clone(), title).with_detail(chat.first_message.clone()).with_note(note)
    }
}

fn get_search_text(chat: &ChatSummary) -> String {
    format!("{} {}", chat.title.as_deref().unwrap_or_default(), chat.first_message).to_lowercase()
}

fn index_summaries(chats: Vec<ChatSummary>) -> Vec<(String, ChatSummary)> {
    chats.into_iter().map(|chat| (get_search_text(&chat), chat)).collect()
}

impl Overlay for ChatPicker {
    fn draw(&mut self, canvas: &mut Canvas, area: Rect) {
        let (title, toggle_label) = match self.scope {
            ChatScope::Project => ("Chats in this project", "all projects"),
            ChatScope::AllProjects => ("Chats in all projects", "this project"),
        };
        let mut inner_area =
            draw_frame(canvas, area, title, &[("Enter", "resume"), ("Tab", toggle_label), ("Esc", "close")]);
        self.query_field.draw(canvas, take_top(&mut inner_area, 2));
        if !self.load_job.is_pending() {
            self.list.draw(canvas, inner_area);
        }
    }

    fn handle_input(&mut self, input: &InputEvent, chat: &ActiveChat) -> Vec<UiAction> {
        match (self.list.handle_input(input), self.list.selected()) {
            (ListResponse::Confirmed, Some(id)) => return vec![UiAction::SwitchChat(OpenMode::Resume(id.clone()))],
            (ListResponse::Confirmed | ListResponse::Moved, _) => {}
            _ if *input == InputEvent::Esc => return vec![UiAction::Close],
            _ if *input == InputEvent::Tab => {
                self.scope = if self.scope == ChatScope::Project { ChatScope::AllProjects } else { ChatScope::Project };
                self.load_chats(chat);
            }
            _ if self.query_field.handle_input(input) => {
                self.rebuild_list();
                self.list.select_first(|_| true);
            }
            _ => {}
        }
        Vec::new()
    }

    fn update(&mut self, chat: &ActiveChat) -> Vec<UiAction> {
        let load_result = self
            .load_job
            .take_result()
            .map(|summaries| summaries.map(|summaries| self.summaries = index_summaries(summaries)));
        let search_result = self
            .search_job
            .take_result()
            .map(|(query, matches)| matches.map(|matches| self.transcript_matches = (query, matches)));
        if self.get_query().is_empty() {
            self.transcript_matches = Default::default();
        } else if self.transcript_matches.0 != self.get_query() && !self.search_job.is_pending() {
            let (settings, scope, query) = (chat.settings.clone(), self.scope, self.get_query().to_owned());
            self.search_job = chat.waker.spawn_blocking(move || {
                let matches = ChatStore::open(&settings).and_then(|store| store.search_chats(scope, &query));
                (query, matches)
            });
        }
        match load_result.into_iter().chain(search_result).reduce(Result::and) {
            Some(Err(error)) => return vec![UiAction::Close, UiAction::error(&error)],
            Some(Ok(())) => self.rebuild_list(),
            None => {}
        }
        Vec::new()
    }
}
