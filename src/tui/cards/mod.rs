//! The card that prompts the user for an approval or an answer.

mod approval;
mod options;
mod question;

use ratatui::layout::Rect;
use ratatui::text::Line;

pub use options::InputFocus;

use self::options::OptionList;
use super::canvas::{Canvas, take_bottom};
use super::input::InputEvent;
use super::theme;
use super::widgets::wrap::{self, WrapMode};
use super::widgets::{ListResponse, TextField, TextPager, draw_frame};
use crate::protocol::{PromptId, PromptResponse, QuestionOutcome, UserPrompt};

struct CardContent {
    title: String,
    body: TextPager,
    reason: String,
    choices: Vec<(String, CardChoice)>,
    /// The key hint for Esc, and the answer that it sends.
    escape_action: (&'static str, PromptResponse),
}

enum CardChoice {
    Answer(PromptResponse),
    /// Prompts for a line of text, and builds the answer from it.
    TextInput(fn(String) -> PromptResponse),
    Checkbox(bool),
    SubmitChecked,
}

/// The result of passing input to a card.
pub enum CardResponse {
    Answered(PromptResponse),
    Handled,
    Ignored,
}

/// The interactive state of a pending approval or question.
pub struct PromptCard {
    pub id: PromptId,
    pub title: String,
    /// A card ignores input until it has been drawn once.
    pub was_drawn: bool,
    body: TextPager,
    reason: String,
    choices: Vec<CardChoice>,
    options: OptionList,
    escape_action: (&'static str, PromptResponse),
    /// Present while the selected choice prompts for text.
    field: Option<TextField>,
    /// Whether the body is taller than its area.
    is_scrollable: bool,
}

impl PromptCard {
    pub fn new(id: PromptId, card: &UserPrompt) -> Self {
        let CardContent { title, body, reason, choices, escape_action } = match card {
            UserPrompt::Approval(approval) => approval::build_content(approval),
            UserPrompt::Question(question) => question::build_content(question),
        };
        let (labels, choices) = choices.into_iter().unzip();
        let options = OptionList::new(labels);
        Self {
            id,
            title,
            was_drawn: false,
            body,
            reason,
            choices,
            options,
            escape_action,
            field: None,
            is_scrollable: false,
        }
    }

    pub fn is_entering_text(&self) -> bool {
        self.field.is_some()
    }

    /// Scrolls an overflowing body, and returns whether `input` was consumed.
    pub fn handle_scroll(&mut self, input: &InputEvent) -> bool {
        let is_scroll_input = matches!(
            input,
            InputEvent::Wheel(_)
                | InputEvent::PageUp
                | InputEvent::PageDown
                | InputEvent::CtrlHome
                | InputEvent::CtrlEnd
        );
        self.is_scrollable && is_scroll_input && self.body.handle_input(input)
    }

    /// Moves the selection, edits the text field or answers the card.
    pub fn handle_input(&mut self, input: &InputEvent) -> CardResponse {
        if matches!(input, InputEvent::Click(_)) || (*input == InputEvent::Esc && self.is_entering_text()) {
            self.field = None;
        } else if let (Some(field), CardChoice::TextInput(answer)) =
            (&mut self.field, &self.choices[self.options.selected])
        {
            return match input {
                InputEvent::Enter if !field.text().trim().is_empty() => {
                    CardResponse::Answered(answer(field.text().trim().to_owned()))
                }
                _ if field.handle_input(input) || *input == InputEvent::Enter => CardResponse::Handled,
                _ => CardResponse::Ignored,
            };
        } else if *input == InputEvent::Esc {
            return CardResponse::Answered(self.escape_action.1.clone());
        }
        let is_checkbox_selected = matches!(self.choices[self.options.selected], CardChoice::Checkbox(_));
        match (input, self.options.handle_input(input)) {
            (InputEvent::Char(' '), _) if is_checkbox_selected => self.activate_selected(),
            (InputEvent::Enter, _) if is_checkbox_selected => self.submit_checked(Some(self.options.selected)),
            (_, ListResponse::Confirmed) => self.activate_selected(),
            (InputEvent::Esc, _) | (_, ListResponse::Moved) => CardResponse::Handled,
            (_, ListResponse::Ignored) => CardResponse::Ignored,
        }
    }

    fn activate_selected(&mut self) -> CardResponse {
        let index = self.options.selected;
        match &mut self.choices[index] {
            CardChoice::Answer(answer) => return CardResponse::Answered(answer.clone()),
            CardChoice::SubmitChecked => return self.submit_checked(None),
            CardChoice::TextInput(_) => self.field = Some(TextField::new("Write to Otto")),
            CardChoice::Checkbox(is_checked) => {
                *is_checked = !*is_checked;
                self.options.labels[index].replace_range(1..2, if *is_checked { "x" } else { " " });
            }
        }
        CardResponse::Handled
    }

    /// Answers with the checked options, or with `fallback_index` if none is checked.
    fn submit_checked(&self, fallback_index: Option<usize>) -> CardResponse {
        let mut checked_indexes: Vec<_> = (0..self.choices.len())
            .filter(|index| matches!(self.choices[*index], CardChoice::Checkbox(true)))
            .collect();
        checked_indexes.extend(fallback_index.filter(|_| checked_indexes.is_empty()));
        if checked_indexes.is_empty() {
            CardResponse::Handled
        } else {
            CardResponse::Answered(PromptResponse::Question(QuestionOutcome::Selected(checked_indexes)))
        }
    }

    fn render_reason(&self, width: u16) -> Vec<Line<'static>> {
        wrap::wrap_text(&self.reason, theme::WARNING, usize::from(width).max(2), WrapMode::Words)
    }

    /// Returns the number of rows below the body, including the separator.
    fn measure_controls_height(&self, width: u16) -> u16 {
        1 + self.render_reason(width).len().min(1000) as u16
            + self.options.measure_height(width)
            + u16::from(self.is_entering_text())
    }

    /// Returns the number of rows needed at `width`, including the border, up to `max_rows`.
    pub fn measure_height(&self, width: u16, max_rows: u16) -> u16 {
        let inner_width = width.saturating_sub(4);
        (2 + self.measure_controls_height(inner_width))
            .saturating_add(self.body.measure_height(inner_width, max_rows))
            .min(max_rows)
    }

    /// Draws the card, after which it accepts input.
    pub fn draw(&mut self, canvas: &mut Canvas, area: Rect, focus: InputFocus) {
        let (width, height) = (area.width.saturating_sub(4), area.height.saturating_sub(2));
        let body_height = self.body.measure_height(width, height + 1);
        // Part of the body stays visible at any window size.
        let controls_height = self.measure_controls_height(width).min(height - body_height.min(height / 3));
        (self.is_scrollable, self.was_drawn) = (body_height > height - controls_height, true);
        let mut body_area = draw_frame(canvas, area, &self.title, &self.list_key_hints(focus));
        let mut controls_area = take_bottom(&mut body_area, controls_height);
        self.body.draw(canvas, body_area);
        if let Some(field) = &self.field {
            field.draw(canvas, take_bottom(&mut controls_area, 1));
        }
        let reason_rows = self.render_reason(width);
        let available_rows =
            controls_area.height - (reason_rows.len().min(1000) as u16 + 1).min(controls_area.height / 2);
        self.options.draw(
            canvas,
            take_bottom(&mut controls_area, self.options.measure_height(width).min(available_rows)),
            focus,
        );
        let overflow_hint = if self.body.is_at_end() { "" } else { "↓ more below" };
        let separator =
            (usize::from(controls_area.height) > reason_rows.len()).then(|| Line::styled(overflow_hint, theme::ACCENT));
        canvas.draw_rows(controls_area, &separator.into_iter().chain(reason_rows).collect::<Vec<_>>());
    }

    fn list_key_hints(&self, focus: InputFocus) -> Vec<(&'static str, &'static str)> {
        let has_checkboxes = matches!(self.choices[0], CardChoice::Checkbox(_));
        let mut hints = match focus {
            _ if self.is_entering_text() => return vec![("Enter", "send"), ("Esc", "back")],
            InputFocus::Composer => vec![("Tab", "to answer")],
            InputFocus::Card if has_checkboxes => vec![("Space", "tick"), ("Enter", "send")],
            InputFocus::Card => vec![("Enter", "choose")],
        };
        hints.extend(self.is_scrollable.then_some(("PgUp/PgDn", "scroll")));
        hints.push(("Esc", self.escape_action.0));
        hints
    }
}
