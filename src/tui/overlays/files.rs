//! `/files`: a browser for the working directories, this chat's changes, versions and the trash.

use std::path::PathBuf;

use anyhow::Result;

use super::changes::{build_pager, compare_changes};
use super::prelude::*;
use super::undo::{DialogLabels, PlanReview};
use crate::text::{format_size, format_time};
use crate::tools::Workspace;
use crate::vault::describe::list_working_directories;
use crate::vault::listing::{ListingKind, ListingOrder, ListingRow};
use crate::vault::{ChangeDiff, ChangeRecord, HistoryScope, Vault};

const RESTORE_LABELS: DialogLabels = DialogLabels {
    title: "Restore",
    no_changes_message: "It is already in that state.",
    action_summary: "restored an earlier state",
    revert_hint: "/undo takes it back.",
};
const MAX_PREVIEW_FILES: usize = 20;

/// Opens the browser, on the versions of the path in `argument` if that is not empty.
pub fn open_overlay(_chat: &ActiveChat, argument: &str) -> Box<dyn Overlay> {
    let mut files = FilesOverlay::new();
    if !argument.trim().is_empty() {
        files.tab = FilesTab::Versions;
        files.filter.set_text(argument.trim());
    }
    Box::new(files)
}

#[derive(Clone, Copy, PartialEq)]
enum FilesTab {
    Changed,
    Versions,
    Trash,
    Directories,
}

impl FilesTab {
    const ALL: [Self; 4] = [Self::Changed, Self::Versions, Self::Trash, Self::Directories];

    fn name(self) -> &'static str {
        ["Changed", "Versions", "Trash", "Directories"][self as usize]
    }

    fn get_empty_text(self) -> &'static str {
        ["This chat has changed no files.", "No earlier states are kept.", "The trash is empty.", ""][self as usize]
    }
}

#[derive(Default)]
struct TabContents {
    /// The rows of each tab except the last, which lists directories.
    rows: [Vec<ListingRow>; 3],
    directories: Vec<(PathBuf, &'static str)>,
}

impl TabContents {
    fn load(workspace: &Workspace, chat_id: &str) -> Result<Self> {
        let list_rows = |list_rows| workspace.vault.list_rows(list_rows);
        let rows = [
            list_rows(ListingKind::Changed(HistoryScope::Chat(chat_id)))?,
            list_rows(ListingKind::Versions(None))?,
            list_rows(ListingKind::Trash)?,
        ];
        Ok(Self { rows, directories: list_working_directories(&workspace.workspace_roots) })
    }
}

struct FilesOverlay {
    tab: FilesTab,
    filter: TextField,
    order: ListingOrder,
    contents: TabContents,
    /// Whether the contents must be loaded: at first, and after an overlay above this one may have changed them.
    is_stale: bool,
    load_job: UiJob<Result<TabContents>>,
    /// A directory has no record.
    list: SelectList<Option<ChangeRecord>>,
    tab_areas: [Rect; 4],
    preview_key: Option<(FilesTab, i64)>,
    preview_job: UiJob<Result<Vec<(String, ChangeDiff)>>>,
    preview: TextPager,
}

impl FilesOverlay {
    fn new() -> Self {
        Self {
            tab: FilesTab::Changed,
            filter: TextField::new("Type to filter"),
            order: ListingOrder::default(),
            contents: TabContents::default(),
            is_stale: true,
            load_job: UiJob::default(),
            list: SelectList::new([]),
            tab_areas: Default::default(),
            preview_key: None,
            preview_job: UiJob::default(),
            preview: TextPager::from_text(""),
        }
    }

    fn rebuild_list(&mut self) {
        let filter = self.filter.text();
        let items: Vec<_> = match self.contents.rows.get(self.tab as usize) {
            Some(rows) => {
                let mut rows = rows.clone();
                self.order.filter_and_sort(&mut rows, filter);
                let create_item = |row: ListingRow| {
                    SelectItem::new(Some(row.record), row.path)
                        .with_detail(format!("{:<15} {:>9}", row.state, format_size(row.size)))
                        .with_note(format_time(row.time))
                };
                rows.into_iter().map(create_item).collect()
            }
            None => {
                let directories =
                    self.contents.directories.iter().map(|(directory, role)| (directory.display().to_string(), *role));
                let matches =
                    directories.filter(|(directory, _)| directory.to_lowercase().contains(&filter.to_lowercase()));
                matches.map(|(directory, role)| SelectItem::new(None, directory).with_detail(role)).collect()
            }
        };
        self.list = SelectList::new(items);
        self.list.set_empty_text(if filter.is_empty() { self.tab.get_empty_text() } else { "Nothing matches." });
    }

    /// Handles input that changes the tab, the order or the filter, and returns whether it was consumed.
    fn handle_view_input(&mut self, input: &InputEvent) -> bool {
        let offset_tab = |offset: usize| FilesTab::ALL[(self.tab as usize + offset) % FilesTab::ALL.len()];
        match input {
            InputEvent::Tab => self.tab = offset_tab(1),
            InputEvent::BackTab => self.tab = offset_tab(FilesTab::ALL.len() - 1),
            InputEvent::Click(position)
                if let Some(tab) = self.tab_areas.iter().position(|area| area.contains(*position)) =>
            {
                self.tab = FilesTab::ALL[tab]
            }
            InputEvent::Ctrl('s') => {
                self.order = [ListingOrder::Name, ListingOrder::Size, ListingOrder::Newest][self.order as usize]
            }
            InputEvent::Ctrl('r') => {
                self.filter.set_text("");
                self.order = ListingOrder::default();
            }
            _ if self.filter.handle_input(input) => {}
            _ => return false,
        }
        self.rebuild_list();
        true
    }

    fn open_selected(&mut self, chat: &ActiveChat) -> Vec<UiAction> {
        let overlay = match self.list.selected().cloned() {
            None => return Vec::new(),
            Some(None) => super::locations::open_overlay(chat, ""),
            Some(Some(record)) => {
                let plan = move |vault: &Vault, _: &str| {
                    Ok(Some(vault.plan_restore(&record)?).filter(|plan| !plan.is_empty()))
                };
                PlanReview::open(chat, RESTORE_LABELS, plan, Vec::new())
            }
        };
        self.is_stale = true;
        vec![UiAction::Open(overlay)]
    }

    /// Starts computing the selected row's diff: the recorded change, or the effect of restoring the version.
    fn start_preview(&mut self, chat: &ActiveChat) {
        let selected = self.list.selected().and_then(Option::as_ref);
        let requested_key = selected.map(|record| (self.tab, record.id));
        if std::mem::replace(&mut self.preview_key, requested_key) == requested_key {
            return;
        }
        (self.preview, self.preview_job) = (TextPager::from_text(""), UiJob::default());
        let Some(record) = selected.cloned() else { return };
        let (workspace, tab) = (chat.services.workspace.clone(), self.tab);
        self.preview_job = chat.waker.spawn_blocking(move || {
            let changes = if tab == FilesTab::Changed {
                vec![record.change]
            } else {
                workspace.vault.plan_restore(&record)?.changes
            };
            Ok(compare_changes(&workspace, &changes[..changes.len().min(MAX_PREVIEW_FILES)]))
        });
    }

    fn draw_tabs(&mut self, canvas: &mut Canvas, mut row: Rect) {
        for tab in FilesTab::ALL {
            let area = take_left(&mut row, tab.name().len() as u16 + 2);
            let label = if tab == self.tab {
                Span::styled(format!("[{}]", tab.name()), theme::SELECTED)
            } else {
                Span::styled(format!(" {}", tab.name()), theme::DIM)
            };
            canvas.draw_line(area, label);
            self.tab_areas[tab as usize] = area;
        }
    }
}

impl Overlay for FilesOverlay {
    fn draw(&mut self, canvas: &mut Canvas, area: Rect) {
        let enter_label = if self.tab == FilesTab::Directories { "add or remove" } else { "restore" };
        let key_hints = [
            ("Tab", "switch"),
            ("Enter", enter_label),
            ("^S", "sort"),
            ("^R", "reset"),
            ("PgDn", "scroll diff"),
            ("Esc", "close"),
        ];
        let mut inner_area = draw_frame(canvas, area, "Files", &key_hints);
        self.draw_tabs(canvas, take_top(&mut inner_area, 1));
        let mut row = take_top(&mut inner_area, 1);
        let order = Line::styled(["newest first", "by name", "largest first"][self.order as usize], theme::DIM);
        row.width = row.width.saturating_sub(canvas.draw_right_aligned(row, &order).width + 1);
        self.filter.draw(canvas, row);
        let list_height = self.list.measure_height().clamp(2, (inner_area.height * 2 / 5).max(2));
        self.list.draw(canvas, take_top(&mut inner_area, list_height));
        if self.preview_key.is_some() {
            let caption =
                if self.tab == FilesTab::Changed { "What this chat changed" } else { "What restoring it changes" };
            let rule = format!("── {caption} ")
                .chars()
                .chain(std::iter::repeat('─'))
                .take(inner_area.width.into())
                .collect::<String>();
            canvas.draw_line(take_top(&mut inner_area, 1), Line::styled(rule, theme::DIM));
            self.preview.draw(canvas, inner_area);
        }
    }

    fn handle_input(&mut self, input: &InputEvent, chat: &ActiveChat) -> Vec<UiAction> {
        match input {
            InputEvent::Esc => return vec![UiAction::Close],
            InputEvent::Enter => return self.open_selected(chat),
            InputEvent::PageUp | InputEvent::PageDown | InputEvent::Wheel(_) => drop(self.preview.handle_input(input)),
            InputEvent::Up | InputEvent::Down => drop(self.list.handle_input(input)),
            _ if self.handle_view_input(input) => {}
            _ => drop(self.list.handle_input(input)),
        }
        Vec::new()
    }

    fn update(&mut self, chat: &ActiveChat) -> Vec<UiAction> {
        if std::mem::take(&mut self.is_stale) {
            let (workspace, chat_id) = (chat.services.workspace.clone(), chat.status.chat_id.clone());
            self.load_job = chat.waker.spawn_blocking(move || TabContents::load(&workspace, &chat_id));
        }
        match self.load_job.take_result() {
            Some(Err(error)) => return vec![UiAction::Close, UiAction::error(&error)],
            Some(Ok(contents)) => {
                (self.contents, self.preview_key) = (contents, None);
                self.rebuild_list();
            }
            None => {}
        }
        self.start_preview(chat);
        self.preview = match self.preview_job.take_result() {
            Some(Ok(differences)) if differences.is_empty() => {
                TextPager::from_text("Nothing: it is in that state now.")
            }
            Some(Ok(differences)) => build_pager(&differences),
            Some(Err(error)) => TextPager::from_text(&format!("{error:#}")),
            None => return Vec::new(),
        };
        Vec::new()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::FileDiff;
    use crate::tui::snapshot::assert_overlay;
    use crate::vault::{ChangeCause, PathChange, PathState};

    fn create_overlay() -> FilesOverlay {
        let create_row = |id: i64, path: &str, size: u64| {
            let local_time = jiff::civil::date(2027, 1, 2).at(9, id as i8, 0, 0);
            let time = jiff::tz::TimeZone::system().to_timestamp(local_time).unwrap();
            let change = PathChange { path: path.into(), before: PathState::Absent, after: PathState::Absent };
            let record = ChangeRecord { id, change_set_id: id, cause: ChangeCause::Write, time, change };
            ListingRow { id, path: path.into(), state: "changed".into(), size, time, expires: time, record }
        };
        let mut files = FilesOverlay::new();
        files.contents.rows[0] = vec![
            create_row(1, "dags/load.py", 9000),
            create_row(2, "dags/etl.py", 10),
            create_row(3, "README.md", 500),
        ];
        files.rebuild_list();
        files
    }

    fn list_ids_after_inputs(files: &mut FilesOverlay, inputs: &[InputEvent]) -> Vec<i64> {
        assert!(inputs.iter().all(|input| files.handle_view_input(input)));
        let next_id = |_| {
            let id = files.list.selected()?.as_ref()?.id;
            files.list.handle_input(&InputEvent::Down);
            Some(id)
        };
        let mut ids: Vec<_> = (0..3).filter_map(next_id).collect();
        ids.truncate(files.list.measure_height().into());
        ids
    }

    #[test]
    fn filters_sorts_and_resets() {
        let files = &mut create_overlay();
        assert_eq!(list_ids_after_inputs(files, &[]), [3, 2, 1]);
        assert_eq!(list_ids_after_inputs(files, &[InputEvent::Ctrl('s')]), [2, 1, 3]);
        assert_eq!(list_ids_after_inputs(files, &[InputEvent::Ctrl('s')]), [1, 3, 2]);
        assert_eq!(list_ids_after_inputs(files, &[InputEvent::Char('P'), InputEvent::Char('y')]), [1, 2]);
        assert_eq!(list_ids_after_inputs(files, &[InputEvent::Ctrl('r')]), [3, 2, 1]);
        assert!(list_ids_after_inputs(files, &[InputEvent::Tab]).is_empty());
    }

    #[test]
    fn shows_the_list_over_a_preview() {
        let mut files = create_overlay();
        let diff = FileDiff::from_texts("README.md", "# ETL\nNightly.\n", "# ETL\nHourly.\n");
        (files.preview_key, files.preview) =
            (Some((FilesTab::Changed, 3)), build_pager(&[("README.md".into(), ChangeDiff::Text(diff))]));
        assert_overlay("files", &mut files);
    }
}
