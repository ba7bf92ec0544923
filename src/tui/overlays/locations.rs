//! `/locations`: the working directories, and adding or removing one.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, ensure};
use tokio::sync::Notify;

use super::prelude::*;
use crate::protocol::EngineCommand;
use crate::vault::describe::list_working_directories;

/// Opens the list, and adds the directory in `argument` if that is not empty.
pub fn open_overlay(chat: &ActiveChat, argument: &str) -> Box<dyn Overlay> {
    let mut overlay = LocationsOverlay::new();
    if !argument.trim().is_empty() {
        overlay.validate_path(argument, chat);
    }
    Box::new(overlay)
}

struct LocationsOverlay {
    list: SelectList<PathBuf>,
    /// The roots for which the list was last requested. The engine applies changes asynchronously.
    listed_roots: Vec<PathBuf>,
    list_job: UiJob<Vec<(PathBuf, &'static str)>>,
    path_field: Option<TextField>,
    validation_job: UiJob<Result<PathBuf>>,
    acknowledgement_job: UiJob<()>,
}

impl LocationsOverlay {
    fn new() -> Self {
        Self {
            list: SelectList::new([]),
            listed_roots: Vec::new(),
            list_job: UiJob::default(),
            path_field: None,
            validation_job: UiJob::default(),
            acknowledgement_job: UiJob::default(),
        }
    }

    fn set_roots(&mut self, directories: Vec<(PathBuf, &'static str)>) {
        let create_item = |(directory, role): (PathBuf, &'static str)| {
            SelectItem::new(directory.clone(), directory.display().to_string()).with_detail(role)
        };
        self.list.set_items(directories.into_iter().map(create_item));
    }

    fn validate_path(&mut self, path_text: &str, chat: &ActiveChat) {
        // Terminals quote a directory that is dropped on them.
        let (settings, path_text) = (chat.settings.clone(), path_text.trim().trim_matches(['\'', '"']).to_owned());
        self.validation_job = chat.waker.spawn_blocking(move || {
            let directory = settings.paths.resolve_path(&path_text);
            ensure!(directory.is_dir(), "{path_text} is not a directory. Check the path, or create it first");
            Ok(directory)
        });
    }

    fn remove_selected(&mut self, chat: &ActiveChat) -> Vec<UiAction> {
        match self
            .list
            .selected()
            .filter(|directory| chat.services.workspace.workspace_roots.list_added_roots().contains(directory))
        {
            Some(directory) => self.send_command(EngineCommand::RemoveWorkspaceRoot(directory.clone()), chat),
            None => vec![UiAction::warning("Only an added directory can be removed.")],
        }
    }

    /// The command may emit no event, so this requests an acknowledgement that wakes the view.
    fn send_command(&mut self, command: EngineCommand, chat: &ActiveChat) -> Vec<UiAction> {
        let acknowledged = Arc::new(Notify::new());
        let acknowledge = EngineCommand::Acknowledge(acknowledged.clone());
        self.acknowledgement_job = chat.waker.spawn(async move { acknowledged.notified().await });
        vec![UiAction::Command(command), UiAction::Command(acknowledge)]
    }
}

impl Overlay for LocationsOverlay {
    fn draw(&mut self, canvas: &mut Canvas, area: Rect) {
        let key_hints = match self.path_field {
            Some(_) => &[("Enter", "add"), ("Esc", "back")][..],
            None => &[("a", "add"), ("r", "remove"), ("Esc", "close")],
        };
        let mut inner_area = draw_frame(canvas, area, "Working directories", key_hints);
        if let Some(field) = &self.path_field {
            field.draw(canvas, take_bottom(&mut inner_area, 1));
        }
        self.list.draw(canvas, inner_area);
    }

    fn handle_input(&mut self, input: &InputEvent, chat: &ActiveChat) -> Vec<UiAction> {
        match (&mut self.path_field, input) {
            (Some(_), InputEvent::Esc) => self.path_field = None,
            (Some(field), InputEvent::Enter) if !field.text().trim().is_empty() => {
                let path_text = field.text().to_owned();
                self.validate_path(&path_text, chat);
            }
            (Some(field), _) => drop(field.handle_input(input)),
            (None, InputEvent::Esc) => return vec![UiAction::Close],
            (None, InputEvent::Char('a')) => {
                self.path_field = Some(TextField::new("A directory that Otto may work in, such as ~/dbt"))
            }
            (None, InputEvent::Char('r') | InputEvent::Delete) => return self.remove_selected(chat),
            (None, _) => drop(self.list.handle_input(input)),
        }
        Vec::new()
    }

    fn update(&mut self, chat: &ActiveChat) -> Vec<UiAction> {
        self.acknowledgement_job.take_result();
        let workspace_roots = chat.services.workspace.workspace_roots.clone();
        if self.listed_roots != workspace_roots.list_all_roots() {
            self.listed_roots = workspace_roots.list_all_roots();
            self.list_job = chat.waker.spawn_blocking(move || list_working_directories(&workspace_roots));
        }
        if let Some(workspace_roots) = self.list_job.take_result() {
            self.set_roots(workspace_roots);
        }
        match self.validation_job.take_result() {
            Some(Ok(directory)) => {
                self.path_field = None;
                self.send_command(EngineCommand::AddWorkspaceRoot(directory), chat)
            }
            Some(Err(error)) => vec![UiAction::error(&error)],
            None => Vec::new(),
        }
    }

    fn measure_height(&self, _width: u16) -> Option<u16> {
        Some(self.list.measure_height().min(12) + 2 + u16::from(self.path_field.is_some()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tui::snapshot::assert_overlay;

    #[test]
    fn lists_directories_with_their_roles() {
        let mut overlay = LocationsOverlay::new();
        overlay.set_roots(vec![
            ("/srv/etl".into(), "project"),
            ("/srv/dbt".into(), "added"),
            ("/mnt/drive".into(), "missing"),
        ]);
        assert_overlay("locations", &mut overlay);
    }
}
