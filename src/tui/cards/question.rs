//! The content of a question card.

use super::{CardChoice, CardContent};
use crate::protocol::{PromptResponse, QuestionOutcome, UserQuestion};
use crate::tui::widgets::TextPager;

/// Builds the card for `question`, with its options followed by the free-text and discussion choices.
pub fn build_content(question: &UserQuestion) -> CardContent {
    let create_choice = |(index, label): (usize, &String)| match question.multiple {
        true => (format!("[ ] {label}"), CardChoice::Checkbox(false)),
        false => (label.clone(), CardChoice::Answer(PromptResponse::Question(QuestionOutcome::Selected(vec![index])))),
    };
    let mut choices: Vec<_> = question.options.iter().enumerate().map(create_choice).collect();
    choices.extend(question.multiple.then(|| ("Send the ticked answers".to_owned(), CardChoice::SubmitChecked)));
    choices.extend([
        (
            "Type something".to_owned(),
            CardChoice::TextInput(|text| PromptResponse::Question(QuestionOutcome::Typed(text))),
        ),
        ("Chat about this".to_owned(), CardChoice::Answer(PromptResponse::Question(QuestionOutcome::Discuss))),
    ]);
    CardContent {
        title: if question.multiple { "Question · choose any" } else { "Question" }.to_owned(),
        body: TextPager::from_text(&question.question),
        reason: String::new(),
        choices,
        escape_action: ("chat about this", PromptResponse::Question(QuestionOutcome::Discuss)),
    }
}
