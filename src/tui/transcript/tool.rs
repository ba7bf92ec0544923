//! Renders the cells of tools, `!` commands and workers: a title, and an excerpt until expanded.

use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::cell::FoldState;
use super::excerpt::TextExcerpt;
use crate::protocol::{
    FileDiff, QuestionOutcome, ShellRun, ToolOutcome, ToolResult, ToolResultDisplay, UserQuestion, WorkerReport,
};
use crate::text::{TextSanitizer, format_count, sanitize_text, truncate_first_line};
use crate::tui::widgets::diff;
use crate::tui::widgets::wrap::{self, WrapMode};
use crate::tui::{labels, theme};

const MAX_OUTPUT_ROWS: usize = 5;
const MAX_SHELL_ROWS: usize = 30;
const MAX_DIFF_ROWS: usize = 30;
/// A running command's cell retains between one and two times this much of the end of its output.
const RETAINED_OUTPUT_BYTES: usize = 32 << 10;

/// Formats `project_map` as "Project map", and `mcp__wiki__search` as "wiki › search".
pub fn format_tool_name(tool: &str) -> String {
    if let Some(name) = tool.strip_prefix("mcp__") {
        return name.replacen("__", " › ", 1);
    }
    let mut chars = tool.chars().map(|c| if c == '_' { ' ' } else { c });
    chars.next().map(|first| first.to_ascii_uppercase()).into_iter().chain(chars).collect()
}

pub struct RunningTool {
    pub call_id: Option<String>,
    name: String,
    pub title: String,
    pub output: String,
    sanitizer: TextSanitizer,
}

impl RunningTool {
    pub fn new(call_id: Option<String>, name: String, title: String) -> Self {
        Self { call_id, name, title, output: String::new(), sanitizer: TextSanitizer::default() }
    }

    /// Sanitizes and appends `text`, and discards old output beyond the limit.
    pub fn append_output(&mut self, text: &str) {
        self.sanitizer.push(text, &mut self.output);
        if self.output.len() > 2 * RETAINED_OUTPUT_BYTES {
            self.output.drain(..self.output.floor_char_boundary(self.output.len() - RETAINED_OUTPUT_BYTES));
        }
    }

    /// Renders the title and the last rows of output.
    pub fn render(&self, fold: FoldState, width: usize) -> Vec<Line<'static>> {
        let mut cell = ToolCell::new(("○ ", theme::ACCENT), &self.name, &self.title, fold, width);
        let max_rows = if self.call_id.is_some() { MAX_OUTPUT_ROWS } else { MAX_SHELL_ROWS };
        cell.add_body(cell.create_excerpt(theme::DIM, max_rows).render_tail(&self.output));
        cell.into_rows()
    }
}

/// Whether `result` renders as a heading without a body.
pub fn is_one_line(result: &ToolResult, fold: FoldState) -> bool {
    fold == FoldState::Collapsed
        && result.outcome == ToolOutcome::Done
        && result.display.is_none()
        && result.tool != "bash"
}

/// Renders a finished tool call, with its diff or output.
pub fn render_tool_result(result: &ToolResult, fold: FoldState, width: usize) -> Vec<Line<'static>> {
    let name = match &result.display {
        Some(ToolResultDisplay::Question { question, outcome }) => {
            return render_answered_question(question, outcome, result.outcome, width);
        }
        Some(ToolResultDisplay::Worker(id)) => format!("Worker {id}"),
        _ => format_tool_name(&result.tool),
    };
    let mut cell = ToolCell::new(labels::get_outcome_marker(result.outcome), &name, &result.title, fold, width);
    let output_excerpt = cell.create_excerpt(theme::DIM, MAX_OUTPUT_ROWS);
    match &result.display {
        Some(ToolResultDisplay::Diff(diff)) => cell.add_diff(diff, result.outcome),
        Some(ToolResultDisplay::Worker(_)) => cell.add_note("started"),
        Some(ToolResultDisplay::Command(command)) if fold == FoldState::Expanded && command.trim() != cell.title => {
            cell.add_body(cell.create_excerpt(theme::PLAIN, 0).render_head(command));
        }
        Some(ToolResultDisplay::Text(text)) if result.outcome == ToolOutcome::Done => {
            cell.add_body(output_excerpt.render_head(text))
        }
        _ => {}
    }
    cell.add_note(labels::format_outcome(result.outcome));
    let is_shown_by_detail = matches!(
        result.display,
        Some(ToolResultDisplay::Diff(_) | ToolResultDisplay::Worker(_) | ToolResultDisplay::Text(_))
    );
    match (result.outcome, fold) {
        _ if is_one_line(result, fold) => match result.content.trim_end().lines().count() {
            0 | 1 => cell.add_note(&truncate_first_line(&result.content, 60)),
            line_count => cell.add_note(&format_count(line_count, "line")),
        },
        (ToolOutcome::Done, FoldState::Collapsed) if is_shown_by_detail => {}
        // Show only the user's note. The rest of the content is guidance for the model.
        (ToolOutcome::Declined, FoldState::Collapsed) => {
            cell.add_body(output_excerpt.render_head(result.content.split_once("said: ").map_or("", |(_, note)| note)));
        }
        _ if result.tool == "bash" => cell.add_body(output_excerpt.render_tail(&result.content)),
        _ => cell.add_body(output_excerpt.render_head(&result.content)),
    }
    cell.into_rows()
}

/// Renders a `!` command and the last rows of its output.
pub fn render_shell_run(run: &ShellRun, fold: FoldState, width: usize) -> Vec<Line<'static>> {
    let mut cell = ToolCell::new(
        labels::get_outcome_marker(run.outcome),
        labels::get_shell_prefix(run.is_private),
        &run.command,
        fold,
        width,
    );
    cell.add_note(labels::format_outcome(run.outcome));
    cell.add_note(if run.is_private { "kept from Otto" } else { "" });
    cell.add_body(cell.create_excerpt(theme::PLAIN, MAX_SHELL_ROWS).render_tail(&run.output));
    cell.into_rows()
}

/// Renders a finished worker's task and the first rows of its report.
pub fn render_worker_report(report: &WorkerReport, fold: FoldState, width: usize) -> Vec<Line<'static>> {
    let name = format!("Worker {}", report.id);
    let mut cell = ToolCell::new(labels::get_outcome_marker(report.outcome), &name, &report.task, fold, width);
    cell.add_note(if report.outcome == ToolOutcome::Done { "done" } else { labels::format_outcome(report.outcome) });
    cell.add_body(cell.create_excerpt(theme::DIM, 3).render_head(&report.content));
    cell.into_rows()
}

fn render_answered_question(
    question: &UserQuestion,
    answer: &QuestionOutcome,
    outcome: ToolOutcome,
    width: usize,
) -> Vec<Line<'static>> {
    let text = |text: &str, style| wrap::wrap_text(text, style, width.saturating_sub(4).max(2), WrapMode::Words);
    let render_option =
        |marker, label: &str, style| wrap::add_hanging_indent(Span::styled(marker, style), text(label, style));
    let mut rows = text(&question.question, theme::BOLD);
    for (index, option) in question.options.iter().enumerate() {
        let is_selected = matches!(answer, QuestionOutcome::Selected(indexes) if indexes.contains(&index));
        rows.extend(if is_selected {
            render_option("✓ ", option, theme::SUCCESS)
        } else {
            render_option("· ", option, theme::DIM)
        });
    }
    rows.extend(match answer {
        QuestionOutcome::Selected(_) => Vec::new(),
        QuestionOutcome::Typed(answer_text) => {
            render_option("✓ ", &format!("You typed: {answer_text}"), theme::SUCCESS)
        }
        QuestionOutcome::Discuss => render_option("✓ ", "You chose to chat about this.", theme::SUCCESS),
        QuestionOutcome::Unanswered if outcome == ToolOutcome::Stopped => {
            render_option("■ ", "Stopped without an answer.", theme::WARNING)
        }
        QuestionOutcome::Unanswered => render_option("■ ", "Expired without an answer.", theme::WARNING),
    });
    wrap::add_hanging_indent(Span::styled("? ", theme::SELECTED), rows)
}

struct ToolCell {
    marker: Span<'static>,
    name: Span<'static>,
    title: String,
    notes: Vec<Span<'static>>,
    body: Vec<Line<'static>>,
    fold: FoldState,
    width: usize,
}

impl ToolCell {
    fn new((marker, style): (&'static str, Style), name: &str, title: &str, fold: FoldState, width: usize) -> Self {
        let title = sanitize_text(&title[..title.floor_char_boundary(16 << 10)]);
        let title = title.split_whitespace().collect::<Vec<_>>().join(" ");
        let name =
            Span::styled(format!("{}{}", sanitize_text(name), if title.is_empty() { "" } else { " " }), theme::BOLD);
        Self { marker: Span::styled(marker, style), name, title, notes: Vec::new(), body: Vec::new(), fold, width }
    }

    fn create_excerpt(&self, style: Style, max_rows: usize) -> TextExcerpt {
        TextExcerpt { style, width: self.width.saturating_sub(2).max(2), collapsed_rows: max_rows, fold: self.fold }
    }

    fn add_note(&mut self, note: &str) {
        self.notes.extend((!note.is_empty()).then(|| Span::styled(format!(" · {}", sanitize_text(note)), theme::DIM)));
    }

    fn add_body(&mut self, rows: Vec<Line<'static>>) {
        self.body.extend(wrap::add_hanging_indent(Span::raw("  "), rows));
    }

    fn add_diff(&mut self, diff: &FileDiff, outcome: ToolOutcome) {
        self.notes.push(" ".into());
        self.notes.extend(diff::render_line_counts(diff));
        if outcome == ToolOutcome::Done || self.fold == FoldState::Expanded {
            let excerpt = self.create_excerpt(theme::PLAIN, MAX_DIFF_ROWS);
            let lines = diff::render_diff_lines(diff).map(|line| line.render_rows(excerpt.width));
            self.add_body(excerpt.truncate_rows(lines, || diff.hunks.lines().count().saturating_sub(1)));
        }
    }

    /// A collapsed cell's title is truncated to two rows, and its notes always show.
    fn into_rows(self) -> Vec<Line<'static>> {
        let width = self.width.saturating_sub(2).max(2);
        let title =
            if self.fold == FoldState::Expanded { self.title } else { truncate_first_line(&self.title, width * 3 / 2) };
        let heading = Line::from_iter([self.name, title.into()].into_iter().chain(self.notes));
        let mut rows = wrap::add_hanging_indent(self.marker, wrap::wrap_line(&heading, width, WrapMode::Words));
        rows.extend(self.body);
        rows
    }
}
