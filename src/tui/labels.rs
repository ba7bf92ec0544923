//! Labels and markers shared by several parts of the view.

use ratatui::style::Style;

use super::theme;
use crate::protocol::{MessageAttachment, NoticeLevel, PermissionMode, ToolOutcome};
use crate::text::{format_count, format_file_name};

/// Returns the label that a chip or the transcript shows for `attachment`.
pub fn format_attachment(attachment: &MessageAttachment) -> String {
    match attachment {
        MessageAttachment::File(path) => format_file_name(path),
        MessageAttachment::OpenFile(path) => format!("{} · open in your editor", format_file_name(path)),
        MessageAttachment::Lines { path, start_line: from, end_line: to, .. } if from == to => {
            format!("{}:{from} · 1 line", format_file_name(path))
        }
        MessageAttachment::Lines { path, start_line: from, end_line: to, .. } => {
            format!("{}:{from}-{to} · {}", format_file_name(path), format_count((to + 1).saturating_sub(*from), "line"))
        }
        MessageAttachment::Image { name, .. } => format!("{name} · image"),
        MessageAttachment::Text { label, .. } => label.clone(),
    }
}

/// Returns the prefix and style of a notice at `level`.
pub fn get_level_marker(level: NoticeLevel) -> (&'static str, Style) {
    match level {
        NoticeLevel::Info => ("· ", theme::DIM),
        NoticeLevel::Warning => ("! ", theme::WARNING),
        NoticeLevel::Error => ("✗ ", theme::ERROR),
    }
}

/// Returns an empty string for `Done`.
pub fn format_outcome(outcome: ToolOutcome) -> &'static str {
    match outcome {
        ToolOutcome::Done => "",
        ToolOutcome::Failed => "failed",
        ToolOutcome::Declined => "declined",
        ToolOutcome::Refused => "refused",
        ToolOutcome::Stopped => "stopped",
    }
}

/// Returns the prefix and style of a tool cell with `outcome`.
pub fn get_outcome_marker(outcome: ToolOutcome) -> (&'static str, Style) {
    match outcome {
        ToolOutcome::Done => ("● ", theme::SUCCESS),
        ToolOutcome::Failed | ToolOutcome::Refused => ("✗ ", theme::ERROR),
        ToolOutcome::Declined | ToolOutcome::Stopped => ("■ ", theme::WARNING),
    }
}

/// Returns the prefix that starts a user's shell command.
pub fn get_shell_prefix(is_private: bool) -> &'static str {
    if is_private { "!!" } else { "!" }
}

pub fn get_mode_style(mode: PermissionMode) -> Style {
    match mode {
        PermissionMode::Plan | PermissionMode::ConfirmEdits => theme::ACCENT,
        PermissionMode::Default => theme::PLAIN,
        PermissionMode::AcceptEdits => theme::SUCCESS,
        PermissionMode::BypassPermissions => theme::ERROR,
    }
}
