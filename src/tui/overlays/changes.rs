//! `/diff`: all that this chat has changed.

use anyhow::Result;

use super::prelude::*;
use crate::tools::Workspace;
use crate::tui::widgets::diff::render_line_counts;
use crate::vault::folding::{GeneratedFileKind, fold_changes};
use crate::vault::{ChangeDiff, HistoryScope, PathChange, describe};

/// Files past this many are named, but not compared.
const MAX_COMPARED_FILES: usize = 500;

/// Opens the chat's changes to the paths that contain `argument`.
pub fn open_overlay(chat: &ActiveChat, argument: &str) -> Box<dyn Overlay> {
    let (chat_id, path_filter) = (chat.status.chat_id.clone(), argument.trim().to_owned());
    ChangesOverlay::open(chat, "Changes in this chat", move |workspace| {
        let changes =
            workspace.vault.list_changes(HistoryScope::Chat(&chat_id))?.into_iter().map(|record| record.change);
        let paths = &workspace.settings.paths;
        let changes: Vec<_> =
            changes.filter(|change| paths.display_path(&change.path).contains(&path_filter)).collect();
        Ok(if path_filter.is_empty() {
            compare_source_files(workspace, &changes)
        } else {
            compare_changes(workspace, &changes)
        })
    })
}

/// Opens the diffs of `changes` that have not been applied yet.
pub(super) fn open_preview(chat: &ActiveChat, changes: Vec<PathChange>) -> Box<dyn Overlay> {
    ChangesOverlay::open(chat, "What will change", move |workspace| Ok(compare_changes(workspace, &changes)))
}

/// Compares the source files among `changes`, and adds one line for each kind of generated file. It blocks.
fn compare_source_files(workspace: &Workspace, changes: &[PathChange]) -> Vec<(String, ChangeDiff)> {
    let paths = &workspace.settings.paths;
    let rows = fold_changes(paths, changes).into_iter();
    let (source_rows, generated_rows): (Vec<_>, Vec<_>) =
        rows.partition(|row| GeneratedFileKind::classify_path(paths, &row.changes[0].path).is_none());
    let source_changes: Vec<_> = source_rows.into_iter().flat_map(|row| row.changes).cloned().collect();
    let summaries =
        generated_rows.into_iter().map(|row| (row.label, ChangeDiff::Summary("/diff PATH compares".into())));
    compare_changes(workspace, &source_changes).into_iter().chain(summaries).collect()
}

/// Returns each change's display path and difference. Blocks.
pub(super) fn compare_changes(workspace: &Workspace, changes: &[PathChange]) -> Vec<(String, ChangeDiff)> {
    let compare_change = |(index, change): (usize, &PathChange)| {
        let difference = match index {
            ..MAX_COMPARED_FILES => workspace.vault.diff_change(change),
            _ => Ok(ChangeDiff::from_states(change)),
        };
        let difference = difference.unwrap_or_else(|error| ChangeDiff::Summary(format!("{error:#}")));
        (describe::format_path(&workspace.settings.paths, change), difference)
    };
    changes.iter().enumerate().map(compare_change).collect()
}

/// Returns a pager with a heading and a diff for each of `differences`.
pub(super) fn build_pager(differences: &[(String, ChangeDiff)]) -> TextPager {
    let mut pager = TextPager::from_lines([]);
    for (path, difference) in differences {
        let mut heading = vec![Span::styled(format!("{path}  "), theme::BOLD)];
        match difference {
            ChangeDiff::Text(diff) => heading.extend(render_line_counts(diff)),
            ChangeDiff::Summary(description) => heading.push(Span::styled(description.clone(), theme::DIM)),
        }
        pager.push_line(heading.into());
        if let ChangeDiff::Text(diff) = difference {
            pager.push_diff(diff);
        }
        pager.push_line(Line::default());
    }
    pager
}

struct ChangesOverlay {
    title: &'static str,
    compare_job: UiJob<Result<Vec<(String, ChangeDiff)>>>,
    reader: PagerOverlay,
}

impl ChangesOverlay {
    fn open(
        chat: &ActiveChat,
        title: &'static str,
        compute_differences: impl FnOnce(&Workspace) -> Result<Vec<(String, ChangeDiff)>> + Send + 'static,
    ) -> Box<dyn Overlay> {
        let workspace = chat.services.workspace.clone();
        let compare_job = chat.waker.spawn_blocking(move || compute_differences(&workspace));
        Box::new(Self { title, compare_job, reader: PagerOverlay::new(title, TextPager::from_text("Comparing…")) })
    }
}

impl Overlay for ChangesOverlay {
    fn draw(&mut self, canvas: &mut Canvas, area: Rect) {
        self.reader.draw(canvas, area);
    }

    fn handle_input(&mut self, input: &InputEvent, chat: &ActiveChat) -> Vec<UiAction> {
        self.reader.handle_input(input, chat)
    }

    fn update(&mut self, _chat: &ActiveChat) -> Vec<UiAction> {
        match self.compare_job.take_result() {
            Some(Ok(differences)) if differences.is_empty() => {
                vec![UiAction::Close, UiAction::info("No changes to show.")]
            }
            Some(Ok(differences)) => {
                self.reader = PagerOverlay::new(self.title, build_pager(&differences));
                Vec::new()
            }
            Some(Err(error)) => vec![UiAction::Close, UiAction::error(&error)],
            None => Vec::new(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::FileDiff;
    use crate::tui::snapshot::assert_overlay;

    #[test]
    fn shows_diffs_and_other_changes() {
        let diff =
            FileDiff::from_texts("dags/etl.py", "retries = 1\nowner = 'data'\n", "retries = 3\nowner = 'data'\n");
        let description = ChangeDiff::Summary("12 B, mode 644 → 12 B, mode 755".into());
        let differences = [("dags/etl.py".into(), ChangeDiff::Text(diff)), ("run.sh".into(), description)];
        assert_overlay("changes", &mut PagerOverlay::new("Changes in this chat", build_pager(&differences)));
    }
}
