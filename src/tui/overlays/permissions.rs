//! `/permissions`: the mode, this chat's grants, and the rules with the file that each comes from.

use std::sync::Arc;

use anyhow::Result;
use ratatui::style::Style;

use super::prelude::*;
use crate::policy::{self, PermissionEngine, RuleBehavior, RuleEntry, RuleScope};
use crate::protocol::{EngineCommand, PermissionMode};
use crate::settings::{Paths, Settings};

const RULE_EXAMPLES: &str = "Bash(pytest:*)  Edit(dags/**)  Read(data/**)  Delete  WebFetch(domain:airflow.apache.org)";

/// Opens the overlay, and starts reloading the rules.
pub fn open_overlay(chat: &ActiveChat, _argument: &str) -> Box<dyn Overlay> {
    let mut overlay = PermissionsOverlay::new(chat.settings.paths.clone(), chat.status.mode);
    overlay.edit_rules(chat, |_, _| Ok(()));
    Box::new(overlay)
}

#[derive(Clone, PartialEq)]
enum PermissionsRow {
    Mode,
    AddRule,
    Grant(String),
    Rule(RuleEntry),
}

enum PermissionsStep {
    Browsing,
    SelectMode(SelectList<PermissionMode>),
    /// Asks for confirmation before the row is removed.
    ConfirmRemoval(PermissionsRow),
    SelectBehavior(SelectList<RuleBehavior>),
    EnterRule(RuleBehavior, TextField),
    SelectScope(RuleBehavior, String, SelectList<RuleScope>),
}

struct PermissionsOverlay {
    paths: Paths,
    mode: PermissionMode,
    grants: Vec<String>,
    rules: Vec<RuleEntry>,
    rows: SelectList<PermissionsRow>,
    step: PermissionsStep,
    error_message: Option<String>,
    load_job: UiJob<Result<Vec<RuleEntry>>>,
}

impl PermissionsOverlay {
    fn new(paths: Paths, mode: PermissionMode) -> Self {
        let (grants, rules, rows) = (Vec::new(), Vec::new(), SelectList::new([]));
        let mut overlay = Self {
            paths,
            mode,
            grants,
            rules,
            rows,
            step: PermissionsStep::Browsing,
            error_message: None,
            load_job: UiJob::default(),
        };
        overlay.rebuild_rows();
        overlay
    }

    fn rebuild_rows(&mut self) {
        let fixed_items = [
            SelectItem::new(PermissionsRow::Mode, format!("Mode: {}", self.mode.get_label())),
            SelectItem::new(PermissionsRow::AddRule, "Add a rule…"),
        ];
        let grants = self.grants.iter().map(|grant| {
            SelectItem::new(PermissionsRow::Grant(grant.clone()), render_rule_label("allow", grant))
                .with_note("this chat")
        });
        let rules = self.rules.iter().map(|entry| {
            let item =
                SelectItem::new(PermissionsRow::Rule(entry.clone()), render_rule_label(entry.behavior, &entry.rule));
            item.with_detail(entry.get_note().unwrap_or_default()).with_note(get_scope_name(entry.scope))
        });
        self.rows.set_items(fixed_items.into_iter().chain(grants).chain(rules).collect::<Vec<_>>());
    }

    /// Runs `edit` in a background job, then reloads the permission engine's rules.
    fn edit_rules(
        &mut self,
        chat: &ActiveChat,
        edit: impl FnOnce(&Settings, &PermissionEngine) -> Result<()> + Send + 'static,
    ) {
        let (settings, permission_engine) = (Arc::clone(&chat.settings), Arc::clone(&chat.services.permission_engine));
        self.load_job = chat.waker.spawn_blocking(move || {
            edit(&settings, &permission_engine).and_then(|()| permission_engine.reload_rules())
        });
        self.step = PermissionsStep::Browsing;
    }

    fn handle_browse_input(&mut self, input: &InputEvent) {
        let is_confirmed = matches!(self.rows.handle_input(input), ListResponse::Confirmed);
        let is_remove_key = matches!(input, InputEvent::Delete | InputEvent::Backspace | InputEvent::Char('d'));
        self.step = match self.rows.selected() {
            _ if *input == InputEvent::Char('a') => PermissionsStep::SelectBehavior(build_behavior_list()),
            Some(PermissionsRow::AddRule) if is_confirmed => PermissionsStep::SelectBehavior(build_behavior_list()),
            Some(PermissionsRow::Mode) if is_confirmed => {
                let mut modes = SelectList::new(
                    PermissionMode::ALL.map(|mode| SelectItem::new(mode, mode.get_label()).with_note(mode.as_str())),
                );
                modes.select_first(|mode| *mode == self.mode);
                PermissionsStep::SelectMode(modes)
            }
            Some(row @ (PermissionsRow::Grant(_) | PermissionsRow::Rule(_))) if is_confirmed || is_remove_key => {
                PermissionsStep::ConfirmRemoval(row.clone())
            }
            _ => return,
        };
    }

    fn remove_row(&mut self, row: PermissionsRow, chat: &ActiveChat) {
        self.edit_rules(chat, move |settings, permission_engine| match row {
            PermissionsRow::Rule(entry) => {
                policy::remove_rule(settings, entry.scope, Some(entry.behavior), &entry.rule).map(drop)
            }
            PermissionsRow::Grant(grant) => {
                permission_engine.revoke_grant(&grant);
                Ok(())
            }
            PermissionsRow::Mode | PermissionsRow::AddRule => Ok(()),
        });
    }

    fn build_scope_list(&self) -> SelectList<RuleScope> {
        let create_item = |scope: RuleScope| {
            SelectItem::new(scope, describe_scope(scope))
                .with_note(self.paths.display_path(&scope.get_path(&self.paths)))
        };
        SelectList::new(RuleScope::iter_all(&self.paths).map(create_item).collect::<Vec<_>>().into_iter().rev())
    }

    /// Returns the text and style of the line below the rows.
    fn get_footnote(&self) -> (String, Style) {
        match (&self.error_message, &self.step, self.rows.selected()) {
            (Some(error_message), ..) => (error_message.clone(), theme::ERROR),
            (_, PermissionsStep::ConfirmRemoval(PermissionsRow::Rule(entry)), _) => {
                (format!("Remove {} from {}?", entry.rule, self.paths.display_path(&entry.file)), theme::WARNING)
            }
            (_, PermissionsStep::ConfirmRemoval(PermissionsRow::Grant(grant)), _) => {
                (format!("Stop allowing {grant}?"), theme::WARNING)
            }
            (_, PermissionsStep::EnterRule(..), _) => (format!("Such as: {RULE_EXAMPLES}"), theme::DIM),
            (_, PermissionsStep::Browsing, Some(PermissionsRow::Rule(entry))) => {
                (format!("From {}", self.paths.display_path(&entry.file)), theme::DIM)
            }
            (_, PermissionsStep::Browsing, Some(PermissionsRow::Grant(_))) => {
                ("Granted on a card, until this chat closes.".into(), theme::DIM)
            }
            _ => ("No mode or rule lifts the checks on secrets, outside writes and deploys.".into(), theme::DIM),
        }
    }
}

impl Overlay for PermissionsOverlay {
    fn draw(&mut self, canvas: &mut Canvas, area: Rect) {
        let (title, key_hints): (String, &[(&str, &str)]) = match &self.step {
            PermissionsStep::Browsing => {
                ("Permissions".into(), &[("Enter", "choose"), ("a", "add"), ("d", "remove"), ("Esc", "close")])
            }
            PermissionsStep::ConfirmRemoval(_) => ("Permissions".into(), &[("Enter", "remove"), ("Esc", "keep")]),
            PermissionsStep::SelectMode(_) => ("Permission mode".into(), &[("Enter", "choose"), ("Esc", "back")]),
            PermissionsStep::SelectBehavior(_) => ("New rule".into(), &[("Enter", "next"), ("Esc", "back")]),
            PermissionsStep::EnterRule(behavior, _) => {
                (format!("New {} rule", behavior.as_str()), &[("Enter", "next"), ("Esc", "back")])
            }
            PermissionsStep::SelectScope(_, rule, _) => {
                (format!("Where {rule} applies"), &[("Enter", "save"), ("Esc", "back")])
            }
        };
        let mut inner_area = draw_frame(canvas, area, &title, key_hints);
        let (footnote, style) = self.get_footnote();
        let footnote_area = take_bottom(&mut inner_area, 2);
        take_bottom(&mut inner_area, 1);
        canvas.draw_paragraph(footnote_area, &footnote, style);
        match &mut self.step {
            PermissionsStep::Browsing | PermissionsStep::ConfirmRemoval(_) => self.rows.draw(canvas, inner_area),
            PermissionsStep::SelectMode(modes) => modes.draw(canvas, inner_area),
            PermissionsStep::SelectBehavior(behaviors) => behaviors.draw(canvas, inner_area),
            PermissionsStep::EnterRule(_, field) => field.draw(canvas, take_top(&mut inner_area, 1)),
            PermissionsStep::SelectScope(_, _, scopes) => scopes.draw(canvas, inner_area),
        }
    }

    fn handle_input(&mut self, input: &InputEvent, chat: &ActiveChat) -> Vec<UiAction> {
        self.error_message = None;
        match (&mut self.step, input) {
            (PermissionsStep::Browsing, InputEvent::Esc) => return vec![UiAction::Close],
            (PermissionsStep::Browsing, _) => self.handle_browse_input(input),
            (_, InputEvent::Esc) | (PermissionsStep::ConfirmRemoval(_), InputEvent::Char('n')) => {
                self.step = PermissionsStep::Browsing
            }
            (PermissionsStep::ConfirmRemoval(row), InputEvent::Enter | InputEvent::Char('y')) => {
                let row = row.clone();
                self.remove_row(row, chat);
            }
            (PermissionsStep::ConfirmRemoval(_), _) => {}
            (PermissionsStep::SelectMode(modes), _) => {
                if let Some(mode) = pick_value(modes, input) {
                    self.step = PermissionsStep::Browsing;
                    return vec![UiAction::Command(EngineCommand::SetMode(mode))];
                }
            }
            (PermissionsStep::SelectBehavior(behaviors), _) => {
                if let Some(behavior) = pick_value(behaviors, input) {
                    self.step = PermissionsStep::EnterRule(behavior, TextField::new("Tool or Tool(content)"));
                }
            }
            (PermissionsStep::EnterRule(behavior, field), InputEvent::Enter) => {
                let (behavior, rule) = (*behavior, field.text().trim().to_owned());
                match policy::check_rule(&chat.settings, &rule) {
                    Ok(()) => self.step = PermissionsStep::SelectScope(behavior, rule, self.build_scope_list()),
                    Err(error) => self.error_message = Some(format!("{error:#}")),
                }
            }
            (PermissionsStep::EnterRule(_, field), _) => drop(field.handle_input(input)),
            (PermissionsStep::SelectScope(behavior, rule, scopes), _) => {
                if let Some(scope) = pick_value(scopes, input) {
                    let (behavior, rule) = (*behavior, rule.clone());
                    self.edit_rules(chat, move |settings, _| {
                        policy::add_rule(settings, scope, behavior, &rule).map(drop)
                    });
                }
            }
        }
        Vec::new()
    }

    fn update(&mut self, chat: &ActiveChat) -> Vec<UiAction> {
        let (load_result, grants) = (self.load_job.take_result(), chat.services.permission_engine.describe_grants());
        if load_result.is_some() || grants != self.grants || chat.status.mode != self.mode {
            match load_result {
                Some(Ok(rules)) => self.rules = rules,
                Some(Err(error)) => self.error_message = Some(format!("{error:#}")),
                None => {}
            }
            (self.mode, self.grants) = (chat.status.mode, grants);
            self.rebuild_rows();
        }
        Vec::new()
    }

    fn measure_height(&self, _width: u16) -> Option<u16> {
        Some(self.rows.measure_height().clamp(5, 14) + 5)
    }
}

fn pick_value<T: Copy>(list: &mut SelectList<T>, input: &InputEvent) -> Option<T> {
    matches!(list.handle_input(input), ListResponse::Confirmed).then(|| list.selected().copied()).flatten()
}

fn build_behavior_list() -> SelectList<RuleBehavior> {
    SelectList::new([
        SelectItem::new(RuleBehavior::Allow, "Allow").with_detail("without asking"),
        SelectItem::new(RuleBehavior::Ask, "Ask").with_detail("in every mode"),
        SelectItem::new(RuleBehavior::Deny, "Deny").with_detail("in every mode"),
    ])
}

fn render_rule_label(behavior: &str, rule: &str) -> Line<'static> {
    let style = match behavior {
        "allow" => theme::SUCCESS,
        "deny" => theme::ERROR,
        _ => theme::WARNING,
    };
    Line::from(vec![Span::styled(format!("{behavior:<6}"), style), Span::raw(rule.to_owned())])
}

fn get_scope_name(scope: RuleScope) -> &'static str {
    ["user", "project", "local"][scope as usize]
}

fn describe_scope(scope: RuleScope) -> &'static str {
    ["You, in every project", "Everyone in this project", "You, in this project"][scope as usize]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tui::snapshot::assert_overlay;

    fn create_overlay() -> PermissionsOverlay {
        let env = [("HOME", "/home/me"), ("OTTO_HOME", "/home/me/state")].into_iter().collect();
        let paths = Settings::load(Default::default(), env, "/home/me/orders".into()).unwrap().paths.clone();
        let create_entry = |behavior, key, rule: &str, scope: RuleScope, is_active| RuleEntry {
            behavior,
            key,
            rule: rule.into(),
            scope,
            file: scope.get_path(&paths),
            active: is_active,
        };
        let mut overlay = PermissionsOverlay::new(paths.clone(), PermissionMode::AcceptEdits);
        overlay.grants = vec!["Bash(docker compose:*)".into()];
        overlay.rules = vec![
            create_entry("deny", "rules", "Bash(git push:*)", RuleScope::User, true),
            create_entry("allow", "rules", "Bash(make:*)", RuleScope::Project, false),
            create_entry("deny", "pathDeny", "data/raw/**", RuleScope::Project, true),
            create_entry("ask", "rules", "Delete", RuleScope::Local, true),
        ];
        overlay.rebuild_rows();
        overlay
    }

    #[test]
    fn lists_the_mode_grants_and_rules_with_their_files() {
        let mut overlay = create_overlay();
        for _ in 0..3 {
            overlay.handle_browse_input(&InputEvent::Down);
        }
        assert_overlay("permissions", &mut overlay);
    }

    #[test]
    fn asks_before_removing_a_rule() {
        let mut overlay = create_overlay();
        for input in [InputEvent::Up, InputEvent::Char('d')] {
            overlay.handle_browse_input(&input);
        }
        assert_overlay("permissions_removing", &mut overlay);
    }

    #[test]
    fn lists_three_scopes_for_new_rule() {
        let mut overlay = create_overlay();
        overlay.step =
            PermissionsStep::SelectScope(RuleBehavior::Allow, "Bash(pytest:*)".into(), overlay.build_scope_list());
        assert_overlay("permissions_scope", &mut overlay);
    }
}
