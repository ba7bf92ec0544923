//! Exports a chat as one self-contained HTML page with no scripts and no external resources.

use anyhow::Result;
use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

use super::redaction::{load_redacted_entries, redact_title};
use crate::engine::extract_worker_result;
use crate::protocol::{
    AssistantReply, EncodedImage, FileDiff, MessageAttachment, ReplyBlock, StopReason, ToolOutcome, ToolResult,
    ToolResultDisplay, TranscriptEntry,
};
use crate::secrets::Redactor;
use crate::store::{ChatStore, ChatSummary, MAIN_THREAD};
use crate::text::sanitize_text;

const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; img-src data:";

/// Renders `chat` as HTML. Credentials are redacted, including those that the user typed, attached or approved.
pub fn render_html(store: &ChatStore, chat: &ChatSummary, redactor: &Redactor) -> Result<String> {
    let entries = load_redacted_entries(store, &chat.id, MAIN_THREAD, redactor)?;
    let (title, style) = (escape_html(&redact_title(chat.display_name(), redactor)), include_str!("export.css"));
    let last_used = chat.last_used.strftime("%F %R UTC");
    let mut body = String::new();
    for entry in entries {
        body += &match &*entry {
            TranscriptEntry::User { message, .. } => {
                let attachments: String = message.attachments.iter().map(render_attachment).collect();
                format!("<div class=\"user\"><p>{}</p>{attachments}</div>\n", escape_html(&message.text))
            }
            TranscriptEntry::Reply(reply) => render_reply(reply),
            TranscriptEntry::ToolResult(result) => render_tool_result(result),
            TranscriptEntry::Shell(shell_run) if shell_run.is_private => continue,
            TranscriptEntry::Shell(shell_run) => render_collapsible(
                &format!("! {}", shell_run.command),
                shell_run.outcome,
                &render_preformatted(&shell_run.output),
            ),
            TranscriptEntry::Worker(report) => {
                let result = render_markdown(&extract_worker_result(&load_redacted_entries(
                    store, &chat.id, report.id, redactor,
                )?));
                render_collapsible(&format!("Worker {}: {}", report.id, report.task), report.outcome, &result)
            }
            TranscriptEntry::Compaction { summary, .. } => {
                render_collapsible("Compacted", ToolOutcome::Done, &render_markdown(summary))
            }
            TranscriptEntry::Notice(notice) => render_note(&notice.text),
            TranscriptEntry::Context(_) => continue,
        };
    }
    Ok(format!(
        "<!doctype html>\n<html>\n<meta charset=\"utf-8\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"{CONTENT_SECURITY_POLICY}\">\n\
         <meta name=\"viewport\" content=\"width=device-width\">\n<title>{title}</title>\n<style>\n{style}</style>\n\
         <header><h1>{title}</h1><p>Last used {last_used}</p></header>\n<main>\n{body}</main>\n</html>\n"
    ))
}

/// Returns whether `content` was produced by `render_html`.
pub fn is_exported_html(content: &str) -> bool {
    content.starts_with("<!doctype html>") && content.contains(CONTENT_SECURITY_POLICY)
}

fn render_attachment(attachment: &MessageAttachment) -> String {
    match attachment {
        MessageAttachment::File(path) => render_note(&format!("Attached: {}", path.display())),
        MessageAttachment::OpenFile(path) => render_note(&format!("Open in the editor: {}", path.display())),
        MessageAttachment::Lines { path, start_line, end_line, text } => render_collapsible(
            &format!("{}:{start_line}-{end_line}", path.display()),
            ToolOutcome::Done,
            &render_preformatted(text),
        ),
        MessageAttachment::Text { label, text } => {
            render_collapsible(label, ToolOutcome::Done, &render_preformatted(text))
        }
        MessageAttachment::Image { image, .. } => render_image(image),
    }
}

fn render_reply(reply: &AssistantReply) -> String {
    let blocks = reply.blocks.iter().filter_map(|block| match block {
        ReplyBlock::Text { text, .. } => Some(render_markdown(text)),
        ReplyBlock::Reasoning { text, .. } if !text.is_empty() => {
            Some(render_collapsible("Reasoning", ToolOutcome::Done, &render_markdown(text)))
        }
        ReplyBlock::Reasoning { .. } | ReplyBlock::Call(_) => None,
    });
    blocks.chain((reply.stop_reason == StopReason::Stopped).then(|| render_note("Stopped"))).collect()
}

fn render_tool_result(result: &ToolResult) -> String {
    let mut title = format!("{} {}", result.tool, result.title);
    let display_html = match &result.display {
        Some(ToolResultDisplay::Diff(diff)) => {
            title += &format!(" +{} −{}", diff.added, diff.removed);
            render_diff(diff)
        }
        Some(ToolResultDisplay::Command(text) | ToolResultDisplay::Text(text)) => render_preformatted(text),
        Some(ToolResultDisplay::Question { question, .. }) => {
            render_preformatted(&[&question.question[..], &question.options.join("\n")].join("\n"))
        }
        Some(ToolResultDisplay::Worker(_)) | None => String::new(),
    };
    let images_html: String = result.images.iter().map(render_image).collect();
    render_collapsible(&title, result.outcome, &(display_html + &render_preformatted(&result.content) + &images_html))
}

fn render_diff(diff: &FileDiff) -> String {
    let line = |line: &str| match line.as_bytes().first() {
        Some(b'+') => format!("<ins>{}</ins>\n", escape_html(line)),
        Some(b'-') => format!("<del>{}</del>\n", escape_html(line)),
        _ => format!("{}\n", escape_html(line)),
    };
    format!("<pre>{}</pre>", diff.hunks.lines().map(line).collect::<String>())
}

/// `html` is escaped already.
fn render_collapsible(title: &str, outcome: ToolOutcome, html: &str) -> String {
    let outcome_badge =
        if outcome == ToolOutcome::Done { String::new() } else { format!(" <small>{outcome:?}</small>") };
    format!("<details><summary>{}{outcome_badge}</summary>{html}</details>\n", escape_html(title))
}

fn escape_html(text: &str) -> String {
    quick_xml::escape::escape(sanitize_text(text)).into_owned()
}

fn render_preformatted(text: &str) -> String {
    format!("<pre>{}</pre>", escape_html(text))
}

fn render_note(text: &str) -> String {
    format!("<p class=\"note\">{}</p>\n", escape_html(text))
}

fn render_image(image: &EncodedImage) -> String {
    format!("<img alt=\"\" src=\"data:{};base64,{}\">", escape_html(&image.media_type), escape_html(&image.base64))
}

/// Raw HTML is escaped, images become links, and only HTTP and HTTPS links are kept.
fn render_markdown(text: &str) -> String {
    let (text, options) = (sanitize_text(text), Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH);
    let events = Parser::new_ext(&text, options).map(|event| match event {
        Event::Html(raw_html) | Event::InlineHtml(raw_html) => Event::Text(raw_html),
        Event::Start(Tag::HtmlBlock) => Event::Start(Tag::CodeBlock(CodeBlockKind::Indented)),
        Event::End(TagEnd::HtmlBlock) => Event::End(TagEnd::CodeBlock),
        Event::Start(Tag::Link { link_type, dest_url, title, id } | Tag::Image { link_type, dest_url, title, id }) => {
            let is_http_url = ["https://", "http://"].iter().any(|scheme| dest_url.starts_with(scheme));
            Event::Start(Tag::Link { link_type, dest_url: if is_http_url { dest_url } else { "#".into() }, title, id })
        }
        Event::End(TagEnd::Image) => Event::End(TagEnd::Link),
        other => other,
    });
    let mut html = String::new();
    pulldown_cmark::html::push_html(&mut html, events);
    html
}
