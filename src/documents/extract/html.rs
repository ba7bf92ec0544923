//! HTML: web pages, and the chapters of an EPUB.

use std::sync::LazyLock;

use anyhow::Result;
use htmd::element_handler::{Context, HandlerResult, Handlers};
use htmd::options::{BulletListMarker, HrStyle, Options};
use htmd::{Element, HtmlToMarkdown};
use regex::Regex;

use super::table;

const NON_TEXT_TAGS: [&str; 8] = ["head", "script", "style", "svg", "template", "iframe", "select", "noscript"];
const NAVIGATION_TAGS: [&str; 2] = ["nav", "footer"];

// Handlers pass only text upwards, so these mark where a table's parts end.
const CAPTION_END: char = '\u{1d}';
const ROW_END: char = '\u{1e}';
const CELL_END: char = '\u{1f}';

/// Converts a web page to Markdown, without `NAVIGATION_TAGS`.
pub fn convert_web_page(html: &str) -> Result<String> {
    convert_html(html, &NAVIGATION_TAGS)
}

/// Converts `html` to Markdown, without `NON_TEXT_TAGS` and `extra_skipped_tags`.
pub fn convert_html(html: &str, extra_skipped_tags: &[&str]) -> Result<String> {
    // Within a word an underscore needs no escape, and with one `dag_id` could not be searched for or copied.
    static ESCAPED_UNDERSCORE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\b\\_").expect("a valid pattern"));
    Ok(ESCAPED_UNDERSCORE.replace_all(&build_converter(extra_skipped_tags).convert(html)?, "_").into_owned())
}

fn build_converter(extra_skipped_tags: &[&str]) -> HtmlToMarkdown {
    let options = Options {
        bullet_list_marker: BulletListMarker::Dash,
        hr_style: HrStyle::Dashes,
        ul_bullet_spacing: 1,
        ol_number_spacing: 1,
        ..Options::default()
    };
    HtmlToMarkdown::builder()
        .options(options)
        .skip_tags([&NON_TEXT_TAGS, extra_skipped_tags].concat())
        .add_handler(vec!["img"], handle_image)
        .add_handler(vec!["table"], handle_table)
        .add_handler(vec!["caption", "thead", "tbody", "tfoot", "tr", "th", "td"], handle_table_part)
        .build()
}

/// Keeps only the alt text, since `src` may be a data URL of several megabytes.
fn handle_image(_: &dyn Handlers, element: &Element<'_>) -> Option<HandlerResult> {
    let alternative_text = element.node.attr("alt")?;
    let description = Some(alternative_text.trim()).filter(|text| !text.is_empty())?;
    Some(format!("[Image: {description}]").into())
}

fn handle_table_part(handlers: &dyn Handlers, element: &Element<'_>) -> Option<HandlerResult> {
    let mut content = handlers.walk_children_content(element.node, Context::BLOCK);
    match element.tag {
        "caption" => content.push(CAPTION_END),
        "tr" => content.push(ROW_END),
        "th" | "td" => {
            let column_span =
                element.node.attr("colspan").and_then(|column_span| column_span.parse().ok()).unwrap_or(1);
            content.extend(std::iter::repeat_n(CELL_END, column_span.clamp(1, 100)));
        }
        _ => {}
    }
    Some(content.into())
}

fn handle_table(handlers: &dyn Handlers, element: &Element<'_>) -> Option<HandlerResult> {
    let content = handlers.walk_children_content(element.node, Context::BLOCK);
    let (caption, body) = content.rsplit_once(CAPTION_END).unwrap_or(("", &content));
    let split_cells = |row: &str| row.trim().split_terminator(CELL_END).map(|cell| cell.trim().to_owned()).collect();
    let rows: Vec<Vec<String>> = body.split(ROW_END).filter(|row| row.contains(CELL_END)).map(split_cells).collect();
    let mut output = format!("\n\n{}\n\n", caption.trim());
    let is_layout_table = body.contains("|---|") || body.contains("```") || rows.iter().all(|row| row.len() < 2);
    if is_layout_table {
        output += &rows.concat().join("\n\n");
    } else {
        table::write_table(&mut output, &rows);
    }
    Some(format!("\n\n{}\n\n", output.trim()).into())
}

#[cfg(test)]
mod tests {
    use super::convert_web_page;

    #[test]
    fn scripts_and_navigation_are_removed() {
        let html = "<head><title>t</title></head><nav>Home</nav><h1>Pools</h1><script>x()</script>\
            <ul><li>dag_run_id <a href='/b'>link</a></li></ul><img src='data:image/png;base64,AAAA' alt='A graph'>";
        assert_eq!(convert_web_page(html).unwrap(), "# Pools\n\n- dag_run_id [link](/b)\n\n[Image: A graph]");
    }

    #[test]
    fn a_table_needs_no_header_markup() {
        let html = "<table><caption>Sizes</caption><tr><td colspan=2>a<td>b\n<tr><td>1<td><td>3</table>";
        assert_eq!(convert_web_page(html).unwrap(), "Sizes\n\n| a |  | b |\n|---|---|---|\n| 1 |  | 3 |");
    }

    #[test]
    fn layout_table_is_unwrapped() {
        let html = "<table><tr><td>1</td><td><pre><code>a = 1\nb = 2</code></pre></td></tr></table>";
        assert_eq!(convert_web_page(html).unwrap(), "1\n\n```\na = 1\nb = 2\n```");
    }
}
