//! `/undo`, and the card that shows any plan before it is applied.

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::Result;

use super::prelude::*;
use crate::protocol::EngineCommand;
use crate::settings::Paths;
use crate::vault::folding::{FoldedRow, fold_changes};
use crate::vault::{
    ChangeOrigin, HistoryScope, PathChange, RestoreConflict, RestoreOutcome, RestorePlan, Vault, describe,
};

/// Opens the review of an undo, or of a redo if `argument` is `redo`.
pub fn open_overlay(chat: &ActiveChat, argument: &str) -> Box<dyn Overlay> {
    if argument.trim() == "redo" {
        return PlanReview::open(
            chat,
            REDO_LABELS,
            |vault, chat_id| vault.plan_redo(HistoryScope::Chat(chat_id)),
            Vec::new(),
        );
    }
    PlanReview::open(chat, UNDO_LABELS, |vault, chat_id| vault.plan_undo(HistoryScope::Chat(chat_id)), Vec::new())
}

/// The texts that distinguish undo, redo, restore and rewind.
#[derive(Clone, Copy)]
pub(super) struct DialogLabels {
    pub title: &'static str,
    /// Shown when there is no plan to apply.
    pub no_changes_message: &'static str,
    /// Completes "The user …", for the model.
    pub action_summary: &'static str,
    /// Appended to the success notice.
    pub revert_hint: &'static str,
}

const UNDO_LABELS: DialogLabels = DialogLabels {
    title: "Undo the last turn's changes",
    no_changes_message: "This chat has no changes to undo.",
    action_summary: "undid your last changes",
    revert_hint: "/undo redo puts it back.",
};

const REDO_LABELS: DialogLabels = DialogLabels {
    title: "Redo what was undone",
    no_changes_message: "This chat has no undo to take back.",
    action_summary: "took back an undo",
    revert_hint: "",
};

pub(super) const BUSY_WARNING: &str = "Otto is at work. Stop it, or wait, before taking anything back.";

#[derive(Default)]
struct ReviewRow {
    /// Empty for a conflict or a heading.
    changes: Vec<PathChange>,
    is_unattributed: bool,
}

/// The overlay that previews a vault plan, and applies it on confirmation.
pub(super) struct PlanReview {
    labels: DialogLabels,
    plan_job: UiJob<Result<Option<RestorePlan>>>,
    plan: Option<RestorePlan>,
    rows: SelectList<ReviewRow>,
    /// The unattributed changes that the user has chosen to revert.
    selected_paths: HashSet<PathBuf>,
    apply_job: UiJob<Result<RestoreOutcome>>,
    /// Dispatched once the plan has been applied without failures.
    follow_up_actions: Vec<UiAction>,
}

impl PlanReview {
    /// Runs `create_plan` in a background job, with the vault and the chat's id.
    pub fn open(
        chat: &ActiveChat,
        labels: DialogLabels,
        create_plan: impl FnOnce(&Vault, &str) -> Result<Option<RestorePlan>> + Send + 'static,
        follow_up_actions: Vec<UiAction>,
    ) -> Box<dyn Overlay> {
        let (workspace, chat_id) = (chat.services.workspace.clone(), chat.status.chat_id.clone());
        Box::new(Self {
            plan_job: chat.waker.spawn_blocking(move || create_plan(&workspace.vault, &chat_id)),
            follow_up_actions,
            ..Self::new(labels)
        })
    }

    fn new(labels: DialogLabels) -> Self {
        let mut rows = SelectList::new([]);
        rows.set_empty_text("Looking…");
        Self {
            labels,
            plan_job: UiJob::default(),
            plan: None,
            rows,
            selected_paths: HashSet::new(),
            apply_job: UiJob::default(),
            follow_up_actions: Vec::new(),
        }
    }

    fn set_plan(&mut self, paths: &Paths, plan: RestorePlan) {
        self.plan = Some(plan);
        self.rows.set_empty_text("The files are already as they were.");
        self.update_rows(paths);
    }

    fn update_rows(&mut self, paths: &Paths) {
        let Some(plan) = &self.plan else { return };
        let format_label =
            |verb: &str, style, path: String| Line::from(vec![Span::styled(format!("{verb:<9}"), style), path.into()]);
        let create_conflict_item = |RestoreConflict { path, reason }: &RestoreConflict| {
            SelectItem::new(ReviewRow::default(), format_label("conflict", theme::WARNING, paths.display_path(path)))
                .with_detail(format!("left alone: {reason}"))
        };
        let create_item = |row: FoldedRow, is_unattributed: bool| {
            let verb = row.get_verb();
            let mut label = format_label(verb, if verb == "remove" { theme::ERROR } else { theme::SUCCESS }, row.label);
            if is_unattributed {
                let is_selected = self.selected_paths.contains(&row.changes[0].path);
                label.spans.insert(0, if is_selected { "[x] " } else { "[ ] " }.into());
            }
            SelectItem::new(ReviewRow { changes: row.changes.into_iter().cloned().collect(), is_unattributed }, label)
        };
        let mut items: Vec<_> = plan.conflicts.iter().map(create_conflict_item).collect();
        items.extend(fold_changes(paths, &plan.changes).into_iter().map(|row| create_item(row, false)));
        if !plan.unattributed.is_empty() {
            let heading = SelectItem::new(ReviewRow::default(), Span::styled("Unattributed", theme::BOLD));
            items.push(heading.with_detail("changed while a command ran, perhaps not by it"));
        }
        items.extend(fold_changes(paths, &plan.unattributed).into_iter().map(|row| create_item(row, true)));
        self.rows.set_items(items);
    }

    /// Selects `target_paths`, or deselects them if they are all selected.
    fn toggle_selection(&mut self, target_paths: HashSet<PathBuf>, paths: &Paths) {
        let is_selected = target_paths.is_subset(&self.selected_paths);
        self.selected_paths =
            if is_selected { &self.selected_paths - &target_paths } else { &self.selected_paths | &target_paths };
        self.update_rows(paths);
    }

    /// Whether the plan has only unattributed changes and none is selected, so that applying it would revert nothing.
    fn is_selection_required(&self) -> bool {
        self.selected_paths.is_empty()
            && self.plan.as_ref().is_some_and(|plan| plan.changes.is_empty() && !plan.unattributed.is_empty())
    }

    fn list_unattributed(&self) -> &[PathChange] {
        self.plan.as_ref().map_or(&[], |plan| &plan.unattributed)
    }

    fn apply_plan(&mut self, chat: &ActiveChat) {
        let Some(mut plan) = self.plan.take() else { return };
        let (workspace, origin) =
            (chat.services.workspace.clone(), ChangeOrigin::for_user_action(&chat.status.chat_id));
        let selected_paths = std::mem::take(&mut self.selected_paths);
        self.apply_job = chat.waker.spawn_blocking(move || {
            if !plan.unattributed.is_empty() {
                plan = workspace.vault.select_unattributed(plan, &selected_paths)?;
            }
            workspace.vault.apply_plan(&origin, plan)
        });
    }

    fn report_result(&mut self, apply_result: &RestoreOutcome, chat: &ActiveChat) -> Vec<UiAction> {
        let report = describe::format_outcome(&chat.settings.paths, apply_result);
        let mut actions = vec![UiAction::Close];
        if apply_result.failures.is_empty() {
            actions.append(&mut self.follow_up_actions);
        }
        if !apply_result.applied_changes.is_empty() {
            actions.push(UiAction::Command(EngineCommand::AddContext(format!(
                "The user {}.\n{report}",
                self.labels.action_summary
            ))));
        }
        let is_complete = apply_result.failures.is_empty() && apply_result.conflicts.is_empty();
        let notice = report.replace('\n', " ");
        actions.push(if is_complete {
            UiAction::info(format!(
                "{notice} {}",
                if apply_result.applied_changes.is_empty() { "" } else { self.labels.revert_hint }
            ))
        } else {
            UiAction::warning(notice)
        });
        actions
    }
}

fn collect_paths(changes: &[PathChange]) -> HashSet<PathBuf> {
    changes.iter().map(|change| change.path.clone()).collect()
}

impl Overlay for PlanReview {
    fn draw(&mut self, canvas: &mut Canvas, area: Rect) {
        let mut key_hints = vec![("Enter", "go ahead"), ("d", "diff"), ("Esc", "cancel")];
        if !self.list_unattributed().is_empty() {
            key_hints.splice(1..1, [("Space", "select"), ("a", "all"), ("k", "keep")]);
        }
        let (title, key_hints) =
            if self.apply_job.is_pending() { ("Working…", &[][..]) } else { (self.labels.title, &key_hints[..]) };
        let inner_area = draw_frame(canvas, area, title, key_hints);
        self.rows.draw(canvas, inner_area);
    }

    fn handle_input(&mut self, input: &InputEvent, chat: &ActiveChat) -> Vec<UiAction> {
        match input {
            _ if self.apply_job.is_pending() => {}
            InputEvent::Esc | InputEvent::Char('n') => return vec![UiAction::Close],
            InputEvent::Enter | InputEvent::Char('y' | 'k') if chat.is_busy => {
                return vec![UiAction::warning(BUSY_WARNING)];
            }
            InputEvent::Enter | InputEvent::Char('y') if self.is_selection_required() => {
                return vec![UiAction::warning(
                    "Nothing is selected. Press Space or a to select, or k to keep it all.",
                )];
            }
            InputEvent::Enter | InputEvent::Char('y') => self.apply_plan(chat),
            InputEvent::Char('k') if !self.list_unattributed().is_empty() => {
                self.selected_paths.clear();
                self.apply_plan(chat);
            }
            InputEvent::Char('a') => {
                self.toggle_selection(collect_paths(self.list_unattributed()), &chat.settings.paths)
            }
            InputEvent::Char(' ') => {
                let changes = self.rows.selected().filter(|row| row.is_unattributed).map(|row| &row.changes[..]);
                self.toggle_selection(collect_paths(changes.unwrap_or_default()), &chat.settings.paths);
            }
            _ if *input == InputEvent::Char('d') || self.rows.handle_input(input) == ListResponse::Confirmed => {
                let changes = self.rows.selected().map(|row| row.changes.clone()).filter(|changes| !changes.is_empty());
                return changes
                    .map(|changes| UiAction::Open(super::changes::open_preview(chat, changes)))
                    .into_iter()
                    .collect();
            }
            _ => {}
        }
        Vec::new()
    }

    fn update(&mut self, chat: &ActiveChat) -> Vec<UiAction> {
        match (self.plan_job.take_result(), self.apply_job.take_result()) {
            (Some(Err(error)), _) | (_, Some(Err(error))) => vec![UiAction::Close, UiAction::error(&error)],
            (Some(Ok(None)), _) => {
                let actions = [UiAction::Close, UiAction::info(self.labels.no_changes_message)];
                actions.into_iter().chain(self.follow_up_actions.drain(..)).collect()
            }
            (Some(Ok(Some(plan))), _) => {
                self.set_plan(&chat.settings.paths, plan);
                Vec::new()
            }
            (_, Some(Ok(apply_result))) => self.report_result(&apply_result, chat),
            (None, None) => Vec::new(),
        }
    }

    fn measure_height(&self, _width: u16) -> Option<u16> {
        Some(self.rows.measure_height().min(14) + 2)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::settings::{ChatFlags, Settings};
    use crate::tui::snapshot::assert_overlay;
    use crate::vault::PathState;

    #[test]
    fn lists_conflicts_before_changes() {
        let env = [("HOME", "/srv/home"), ("OTTO_HOME", "/srv/home/otto")].into_iter().collect();
        let settings = Settings::load(ChatFlags::default(), env, "/srv/etl".into()).unwrap();
        let create_link = |target: &str| PathState::Link { target: target.into() };
        let create_change =
            |path: &str, before, after| PathChange { path: settings.paths.to_absolute(path), before, after };
        let mut plan = RestorePlan::default();
        plan.changes = vec![
            create_change("dags/etl.py", create_link("a"), create_link("b")),
            create_change("dags/new.py", create_link("a"), PathState::Absent),
            create_change("include", PathState::Absent, PathState::Directory { mode: 0o755 }),
        ];
        plan.conflicts =
            vec![RestoreConflict { path: "/srv/etl/README.md".into(), reason: "someone has changed it since".into() }];
        let mut review = PlanReview::new(UNDO_LABELS);
        review.set_plan(&settings.paths, plan);
        assert_overlay("undo", &mut review);
    }

    #[test]
    fn folds_logs_and_offers_unattributed_changes_for_selection() {
        let env = [("HOME", "/srv/home"), ("OTTO_HOME", "/srv/home/otto")].into_iter().collect();
        let paths = &Settings::load(ChatFlags::default(), env, "/srv/etl".into()).unwrap().paths;
        let create_removal = |path| PathChange {
            path: paths.to_absolute(path),
            before: PathState::Link { target: "a".into() },
            after: PathState::Absent,
        };
        let mut plan = RestorePlan::default();
        plan.changes = ["logs/a.log", "logs/b.log", "models/orders.sql"].map(create_removal).into();
        plan.unattributed = ["NOTES.md", "report.csv"].map(create_removal).into();
        let mut review = PlanReview::new(UNDO_LABELS);
        review.set_plan(paths, plan);
        review.toggle_selection([paths.to_absolute("report.csv")].into(), paths);
        assert_overlay("undo_unattributed", &mut review);
    }
}
