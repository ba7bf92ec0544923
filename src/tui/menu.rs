//! The completion menu for `/` commands and `@` mentions.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use ratatui::layout::{Margin, Rect};

use super::canvas::Canvas;
use super::composer::{Composer, FileIndex, FileMention};
use super::input::InputEvent;
use super::job::UiJob;
use super::overlays::ActiveChat;
use super::slash;
use super::widgets::{ListResponse, SelectItem, SelectList};
use crate::knowledge::AgentSkill;

const MAX_ROWS: u16 = 8;
/// An unused file index older than this is rebuilt.
const INDEX_TTL: Duration = Duration::from_secs(5);

#[derive(Clone, PartialEq)]
enum CompletionQuery {
    Command(String),
    File(FileMention),
}

#[derive(Clone)]
enum CompletionItem {
    Command { name: String, requires_argument: bool },
    File(String),
}

pub enum MenuOutcome {
    Handled,
    /// The composer now holds a command to run.
    RunCommand,
    /// The composer now holds a mention to attach.
    AttachMention,
}

#[derive(Default)]
pub struct CompletionMenu {
    list: SelectList<CompletionItem>,
    completion_query: Option<CompletionQuery>,
    dismissed_query: Option<CompletionQuery>,
    /// Input is ignored until the menu has been drawn, except Tab.
    was_drawn: bool,
    skills: Vec<AgentSkill>,
    skills_job: UiJob<Vec<AgentSkill>>,
    file_index: Option<(Instant, Arc<OnceLock<FileIndex>>)>,
    /// The query that produced the listed files.
    listed_query: Option<String>,
    search_job: UiJob<(String, Vec<String>)>,
}

impl CompletionMenu {
    /// Returns the shared file index, which its first user initializes.
    pub fn get_file_index(&mut self, now: Instant) -> Arc<OnceLock<FileIndex>> {
        let is_in_use = self.listed_query.is_some() || self.search_job.is_pending();
        self.file_index.take_if(|(created_at, _)| now - *created_at > INDEX_TTL && !is_in_use);
        self.file_index.get_or_insert_with(|| (now, Arc::default())).1.clone()
    }

    /// Updates the completions for the composer's text.
    pub fn update(&mut self, composer: &Composer, chat: &ActiveChat, now: Instant) {
        let command = slash::parse_command(composer.text()).filter(|_| !composer.text().contains(char::is_whitespace));
        let completion_query = match command {
            _ if composer.is_showing_history() || composer.text().starts_with('!') => None,
            Some((name, _)) => Some(CompletionQuery::Command(name.to_owned())),
            None => composer.find_mention_at_caret().map(CompletionQuery::File),
        };
        self.dismissed_query.take_if(|dismissed_query| Some(&*dismissed_query) != completion_query.as_ref());
        let completion_query = completion_query.filter(|_| self.dismissed_query.is_none());
        let previous_query = std::mem::replace(&mut self.completion_query, completion_query.clone());
        if previous_query.as_ref().map(std::mem::discriminant) != completion_query.as_ref().map(std::mem::discriminant)
        {
            (self.list, self.was_drawn, self.listed_query, self.search_job) = Default::default();
            if let Some(CompletionQuery::Command(_)) = completion_query {
                let workspace = chat.services.workspace.clone();
                self.skills_job = chat.waker.spawn_blocking(move || workspace.knowledge.list_skills());
            }
        }
        let skills = self.skills_job.take_result().map(|skills| self.skills = skills);
        match &completion_query {
            Some(CompletionQuery::Command(prefix)) if previous_query != completion_query => self.list_commands(prefix),
            Some(CompletionQuery::Command(prefix)) if skills.is_some() => {
                let selected_name = self.list.selected().map(|completion| completion.name().to_owned());
                self.list_commands(prefix);
                self.list.select_first(|completion| Some(completion.name()) == selected_name.as_deref());
            }
            Some(CompletionQuery::File(mention)) => self.list_files(mention.split_path_and_range().0, chat, now),
            Some(CompletionQuery::Command(_)) | None => {}
        }
    }

    fn list_commands(&mut self, prefix: &str) {
        let create_item = |name: String, requires_argument, description: &str| {
            let label = format!("/{name}");
            SelectItem::new(CompletionItem::Command { name, requires_argument }, label)
                .with_detail(description.to_owned())
        };
        let builtin_items = slash::COMMANDS.iter().map(|slash_command| {
            create_item(
                slash_command.name.to_owned(),
                slash_command.argument.starts_with(char::is_alphabetic),
                slash_command.description,
            )
        });
        let skills =
            self.skills.iter().map(|skill| create_item(format!("skill:{}", skill.name), true, &skill.description));
        self.list.set_items(builtin_items.chain(skills));
        let canonical_name = slash::find_command(prefix).map_or(prefix, |slash_command| slash_command.name);
        self.list.apply_filter(canonical_name);
        self.list.select_first(|completion| completion.name() == canonical_name);
    }

    fn list_files(&mut self, query: &str, chat: &ActiveChat, now: Instant) {
        if let Some((completed_query, paths)) = self.search_job.take_result() {
            self.list = SelectList::new(
                paths.into_iter().map(|path| SelectItem::new(CompletionItem::File(path.clone()), path)),
            );
            self.listed_query = Some(completed_query);
        }
        if self.listed_query.as_deref() != Some(query) && !self.search_job.is_pending() {
            let (index, settings, query) = (self.get_file_index(now), chat.settings.clone(), query.to_owned());
            self.search_job = chat.waker.spawn_blocking(move || {
                let paths = index.get_or_init(|| FileIndex::build(&settings.paths)).search(&query);
                (query, paths)
            });
        }
    }

    /// Whether the visible completions are for an outdated query.
    pub fn is_search_pending(&self) -> bool {
        self.was_drawn && self.search_job.is_pending()
    }

    /// Returns the number of rows needed, which is 0 without completions.
    pub fn measure_height(&self) -> u16 {
        if self.list.selected().is_some() { self.list.measure_height().min(MAX_ROWS) } else { 0 }
    }

    pub fn draw(&mut self, canvas: &mut Canvas, area: Rect) {
        self.was_drawn = self.completion_query.is_some();
        self.list.draw(canvas, area.inner(Margin::new(2, 0)));
    }

    /// Returns `None` if the menu does not consume `input`.
    pub fn handle_input(&mut self, input: &InputEvent, composer: &mut Composer) -> Option<MenuOutcome> {
        self.list.selected().filter(|_| self.was_drawn || *input == InputEvent::Tab)?;
        match input {
            InputEvent::Esc => self.dismissed_query = self.completion_query.clone(),
            InputEvent::Tab => return self.accept_completion(input, composer),
            InputEvent::Home | InputEvent::End => return None,
            _ => match self.list.handle_input(input) {
                ListResponse::Confirmed => return self.accept_completion(input, composer),
                ListResponse::Moved => {}
                ListResponse::Ignored => return None,
            },
        }
        Some(MenuOutcome::Handled)
    }

    fn accept_completion(&self, input: &InputEvent, composer: &mut Composer) -> Option<MenuOutcome> {
        match (self.list.selected()?, self.completion_query.as_ref()?) {
            (CompletionItem::Command { name, requires_argument }, CompletionQuery::Command(query)) => {
                composer.set_text(&format!("/{name} "));
                let is_complete = *input != InputEvent::Tab && (!requires_argument || name == query);
                Some(if is_complete { MenuOutcome::RunCommand } else { MenuOutcome::Handled })
            }
            (CompletionItem::File(path), CompletionQuery::File(query)) => {
                composer.complete_mention(query, &query.format_token(path));
                Some(MenuOutcome::AttachMention)
            }
            _ => None,
        }
    }
}

impl CompletionItem {
    fn name(&self) -> &str {
        let (Self::Command { name, .. } | Self::File(name)) = self;
        name
    }
}
