//! The content of an approval card: the full command or diff, with invisible characters escaped.

use ratatui::text::{Line, Span};

use super::{CardChoice, CardContent};
use crate::protocol::{ApprovalPrompt, PromptResponse, ToolResultDisplay};
use crate::text::escape_invisible;
use crate::tui::theme;
use crate::tui::transcript::format_tool_name;
use crate::tui::widgets::TextPager;

/// Builds the card for `approval`, with its allow choices followed by two decline choices.
pub fn build_content(approval: &ApprovalPrompt) -> CardContent {
    let mut body = TextPager::default();
    let mut title = format_tool_name(&approval.tool);
    match &approval.preview {
        Some(ToolResultDisplay::Diff(diff)) => {
            body.push_line(Line::from(Span::styled(escape_invisible(&approval.title).into_owned(), theme::BOLD)));
            if let Some(notice) = diff.get_truncation_notice() {
                body.push_line(Line::styled(notice.to_owned(), theme::ERROR));
            }
            body.push_diff(diff);
            title = format!("{title} +{} −{}", diff.added, diff.removed);
        }
        Some(ToolResultDisplay::Command(command)) => body.push_text(&escape_invisible(command)),
        Some(ToolResultDisplay::Text(text)) => {
            body.push_text(&escape_invisible(&format!("{}\n\n{text}", approval.title)))
        }
        Some(ToolResultDisplay::Question { .. } | ToolResultDisplay::Worker(_)) | None => {
            body.push_text(&escape_invisible(&approval.title))
        }
    }
    let create_allow_choice = |(index, label): (usize, &String)| {
        (escape_invisible(label).into_owned(), CardChoice::Answer(PromptResponse::Allow(index)))
    };
    let decline_choices = [
        ("Decline".to_owned(), CardChoice::Answer(PromptResponse::Decline { note: None })),
        (
            "Decline with a note for Otto".to_owned(),
            CardChoice::TextInput(|note| PromptResponse::Decline { note: Some(note) }),
        ),
    ];
    CardContent {
        title: approval.worker_id.map_or_else(|| title.clone(), |id| format!("Worker {id} asks: {title}")),
        body,
        reason: escape_invisible(&approval.reason).into_owned(),
        choices: approval.choices.iter().enumerate().map(create_allow_choice).chain(decline_choices).collect(),
        escape_action: ("decline", PromptResponse::Decline { note: None }),
    }
}
