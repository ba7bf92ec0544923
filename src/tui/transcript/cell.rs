//! One cell of the transcript, and its rendering.

use std::sync::Arc;

use ratatui::text::{Line, Span};

use super::excerpt::TextExcerpt;
use super::tool::{self, RunningTool};
use crate::protocol::{ToolResultDisplay, TranscriptEntry, UserMessage};
use crate::tui::markdown::{self, MarkdownChunk};
use crate::tui::widgets::wrap::{self, WrapMode};
use crate::tui::{labels, theme};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum FoldState {
    #[default]
    Collapsed,
    Expanded,
}

impl FoldState {
    /// Returns the opposite state.
    pub fn toggle(self) -> Self {
        if self == Self::Expanded { Self::Collapsed } else { Self::Expanded }
    }
}

pub enum TranscriptCell {
    Greeting {
        project_name: String,
    },
    /// Any entry except a reply, which is split into `Answer`, `Reasoning` and `Note` cells.
    Entry(Arc<TranscriptEntry>),
    Answer(MarkdownChunk),
    Reasoning(String),
    Note(&'static str),
    Running(RunningTool),
}

impl TranscriptCell {
    pub fn as_entry(&self) -> Option<&TranscriptEntry> {
        if let Self::Entry(entry) = self { Some(entry) } else { None }
    }

    /// Renders the cell at `width`, truncated if `fold` is `Collapsed`.
    pub fn render(&self, fold: FoldState, width: usize) -> Vec<Line<'static>> {
        let create_excerpt =
            |style, rows| TextExcerpt { style, width: width.saturating_sub(2).max(2), collapsed_rows: rows, fold };
        let add_marker = |marker, style, rows| wrap::add_hanging_indent(Span::styled(marker, style), rows);
        match self {
            Self::Greeting { project_name } => render_greeting(project_name, width),
            Self::Answer(chunk) => markdown::render_chunk(chunk, width),
            Self::Reasoning(text) => {
                add_marker("∴ ", theme::DIM, create_excerpt(theme::DIM.italic(), 3).render_tail(text.trim_start()))
            }
            Self::Note(text) => add_marker("■ ", theme::WARNING, create_excerpt(theme::DIM, 9).render_head(text)),
            Self::Running(run) => run.render(fold, width),
            Self::Entry(entry) => match &**entry {
                TranscriptEntry::User { message, .. } => render_user_message(message, create_excerpt(theme::PLAIN, 12)),
                TranscriptEntry::ToolResult(result) => tool::render_tool_result(result, fold, width),
                TranscriptEntry::Shell(run) => tool::render_shell_run(run, fold, width),
                TranscriptEntry::Worker(report) => tool::render_worker_report(report, fold, width),
                TranscriptEntry::Notice(notice) => {
                    let (marker, style) = labels::get_level_marker(notice.level);
                    add_marker(marker, style, create_excerpt(style, 20).render_head(&notice.text))
                }
                TranscriptEntry::Compaction { summary, .. } => {
                    let mut rows = create_excerpt(theme::PLAIN, 9)
                        .render_head("Compacted. Otto now reads this in place of the earlier chat:");
                    rows.extend(create_excerpt(theme::DIM, 2).render_head(summary));
                    add_marker("≡ ", theme::ACCENT, rows)
                }
                TranscriptEntry::Reply(_) | TranscriptEntry::Context(_) => Vec::new(),
            },
        }
    }

    /// Returns the text to search: the title, and the bodies that collapsing may hide.
    pub fn get_searchable_text(&self) -> (&str, [&str; 2]) {
        match self {
            Self::Greeting { .. } | Self::Note(_) => ("", [""; 2]),
            Self::Answer(MarkdownChunk { text, .. }) | Self::Reasoning(text) => ("", [text, ""]),
            Self::Running(run) => (&run.title, [&run.output, ""]),
            Self::Entry(entry) => match &**entry {
                TranscriptEntry::User { message, .. } => ("", [&message.text, ""]),
                TranscriptEntry::ToolResult(result) => match &result.display {
                    Some(ToolResultDisplay::Diff(diff)) => (&result.title, [&diff.hunks, &result.content]),
                    Some(ToolResultDisplay::Text(text) | ToolResultDisplay::Command(text)) => {
                        (&result.title, [text, &result.content])
                    }
                    _ => (&result.title, [&result.content, ""]),
                },
                TranscriptEntry::Shell(run) => (&run.command, [&run.output, ""]),
                TranscriptEntry::Worker(report) => (&report.task, [&report.content, ""]),
                TranscriptEntry::Notice(notice) => ("", [&notice.text, ""]),
                TranscriptEntry::Compaction { summary, .. } => ("", [summary, ""]),
                TranscriptEntry::Reply(_) | TranscriptEntry::Context(_) => ("", [""; 2]),
            },
        }
    }

    /// Whether a blank row separates this cell from `previous`. There is none between one-line tool cells, or chunks of
    /// one block.
    pub fn needs_gap_after(&self, previous: &Self, previous_fold: FoldState) -> bool {
        let is_one_line = matches!(previous.as_entry(), Some(TranscriptEntry::ToolResult(result)) if tool::is_one_line(result, previous_fold));
        match (self, self.as_entry()) {
            (Self::Answer(chunk), _) => !chunk.is_continuation,
            (Self::Running(_), _) | (_, Some(TranscriptEntry::ToolResult(_))) => !is_one_line,
            _ => true,
        }
    }
}

fn render_greeting(project_name: &str, width: usize) -> Vec<Line<'static>> {
    let version = concat!(" ", env!("CARGO_PKG_VERSION"), " · ");
    let heading = [Span::styled("Otto", theme::SELECTED), Span::styled(format!("{version}{project_name}"), theme::DIM)];
    let tips = "Ask about your Dags, a run or an upgrade. /help lists the commands and keys.";
    [Line::from_iter(heading)].into_iter().chain(wrap::wrap_text(tips, theme::DIM, width, WrapMode::Words)).collect()
}

fn render_user_message(message: &UserMessage, excerpt: TextExcerpt) -> Vec<Line<'static>> {
    let mut rows = excerpt.render_head(&message.text);
    let attachment_labels =
        message.attachments.iter().map(|attachment| format!("+ {}", labels::format_attachment(attachment)));
    rows.extend(attachment_labels.map(|label| Line::from(Span::styled(label, theme::DIM))));
    let rows = wrap::add_hanging_indent(Span::styled("› ", theme::SELECTED), rows);
    rows.into_iter().map(|row| row.patch_style(theme::PANEL)).collect()
}
