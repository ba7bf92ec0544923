//! Generates and normalizes chat titles.

use std::sync::Arc;

use super::InteractionMode;
use super::session::ChatSession;
use crate::model::{LanguageModel, ModelMessage, ModelRequest};
use crate::protocol::{ReasoningEffort, TranscriptEntry};
use crate::text::{sanitize_text, truncate_first_line};

const MAX_TITLE_CHARS: usize = 60;
const TITLE_PROMPT: &str = "Write a title of two to six words for a chat that opens with the user's message. \
                      Reply with the title alone, in the message's language. Do not answer the message.";

/// Returns the sanitized first line of `title`, truncated to `MAX_TITLE_CHARS`.
pub fn normalize_title(title: &str) -> String {
    truncate_first_line(&sanitize_text(title), MAX_TITLE_CHARS)
}

/// Titles a chat that has none, in the background.
pub(super) fn generate_title(
    session: &Arc<ChatSession>,
    entries: &[Arc<TranscriptEntry>],
    model: &Arc<dyn LanguageModel>,
) {
    let first_message = entries.iter().find_map(|entry| match &**entry {
        TranscriptEntry::User { message, .. } => Some(&message.text),
        _ => None,
    });
    let Some(first_message) = first_message.filter(|_| !session.has_title()) else { return };
    let excerpt = first_message[..first_message.floor_char_boundary(2000)].to_owned();
    // A non-interactive run should not pay for a second request, and with a local model it would evict the prompt
    // cache.
    if session.interaction_mode != InteractionMode::Interactive
        || ["local", "ollama"].contains(&model.id().provider.as_str())
    {
        return session.set_title(normalize_title(&excerpt));
    }
    let (session, model) = (Arc::downgrade(session), model.clone());
    tokio::spawn(async move {
        let messages = [ModelMessage::User { text: excerpt.as_str().into(), images: Vec::new() }];
        let request = ModelRequest {
            system: TITLE_PROMPT,
            tools: &[],
            messages: &messages,
            reasoning: ReasoningEffort::Off,
            cache_key: "title",
        };
        let reply = model.generate_reply(&request, &mut |_| {}).await.unwrap_or_default();
        let Some(session) = session.upgrade() else { return };
        session.add_usage(reply.usage);
        let generated_title =
            normalize_title(reply.get_text().trim_matches(|c: char| c.is_whitespace() || "\"'`*#.".contains(c)));
        if !session.has_title() {
            session.set_title(if generated_title.is_empty() { normalize_title(&excerpt) } else { generated_title });
        }
    });
}
