//! Truncates text and lists, and marks what is omitted. No function splits a character.

use std::borrow::Cow;

/// Longer lines are clipped in search results, hints and diffs.
const MAX_LINE_BYTES: usize = 300;
/// Longer names in a list, and longer cells in a table, are truncated.
pub(super) const MAX_ITEM_BYTES: usize = 260;

/// Truncates `text` to `max_bytes`, including a trailing ellipsis.
pub fn truncate_end(text: &str, max_bytes: usize) -> Cow<'_, str> {
    match text.len() <= max_bytes {
        true => text.into(),
        false => format!("{}…", &text[..text.floor_char_boundary(max_bytes.saturating_sub('…'.len_utf8()))]).into(),
    }
}

/// Like `truncate_end`, but removes the middle: a database error starts with the query and ends with the reason.
pub fn truncate_middle(text: &str, max_bytes: usize) -> Cow<'_, str> {
    match text.len() <= max_bytes {
        true => text.into(),
        false => {
            [&truncate_end(text, max_bytes * 3 / 5), &text[text.ceil_char_boundary(text.len() - max_bytes * 2 / 5)..]]
                .concat()
                .into()
        }
    }
}

/// Keeps `max_bytes` of `text`, half from each end, around the result of `format_notice(omitted_bytes)`.
pub fn truncate_middle_with_notice(
    text: &str,
    max_bytes: usize,
    format_notice: impl FnOnce(usize) -> String,
) -> Cow<'_, str> {
    if text.len() <= max_bytes {
        return text.into();
    }
    let (head_end, tail_start) =
        (text.floor_char_boundary(max_bytes / 2), text.ceil_char_boundary(text.len() - max_bytes / 2));
    format!("{}{}{}", &text[..head_end], format_notice(tail_start - head_end), &text[tail_start..]).into()
}

/// Returns the first line, truncated to `max_chars` characters with an ellipsis.
pub fn truncate_first_line(text: &str, max_chars: usize) -> String {
    let line = text.trim_start().lines().next().unwrap_or_default().trim_end();
    match line.char_indices().nth(max_chars) {
        Some((end, _)) => format!("{}…", line[..end].trim_end()),
        None => line.to_owned(),
    }
}

/// Returns at most `MAX_LINE_BYTES` of `line` around the byte `focus_offset`, with an ellipsis at each clipped end.
pub fn clip_line(line: &str, focus_offset: usize) -> Cow<'_, str> {
    if line.len() <= MAX_LINE_BYTES {
        return line.into();
    }
    let start = line.floor_char_boundary(focus_offset.saturating_sub(MAX_LINE_BYTES / 3));
    let end = line.floor_char_boundary(start + MAX_LINE_BYTES);
    let get_ellipsis = |is_truncated| if is_truncated { "…" } else { "" };
    format!("{}{}{}", get_ellipsis(start > 0), &line[start..end], get_ellipsis(end < line.len())).into()
}

/// Returns the length in bytes of the common prefix, rounded down to a character boundary.
pub fn common_prefix_len(a: &str, b: &str) -> usize {
    a.floor_char_boundary(a.bytes().zip(b.bytes()).take_while(|(a, b)| a == b).count())
}

/// Returns a `take_while` predicate that accepts lines until their total size, with newlines, exceeds `max_bytes`.
pub fn limit_total_bytes(mut max_bytes: usize) -> impl FnMut(&str) -> bool {
    move |line| max_bytes.checked_sub(line.len() + 1).map(|remaining_bytes| max_bytes = remaining_bytes).is_some()
}

/// Joins the first `max_names` of `names` and appends how many of `total` were omitted.
pub fn join_truncated(names: impl IntoIterator<Item = impl AsRef<str>>, max_names: usize, total: usize) -> String {
    let names: Vec<_> = names
        .into_iter()
        .take(max_names)
        .map(|name| truncate_end(name.as_ref(), MAX_ITEM_BYTES).into_owned())
        .collect();
    match total.saturating_sub(names.len()) {
        0 => names.join(", "),
        omitted_count => format!("{} and {omitted_count} more", names.join(", ")),
    }
}

/// Keeps the first `max_items` of `items`, and replaces the rest with one item such as `and 3 more`.
pub fn truncate_list(mut items: Vec<String>, max_items: usize) -> Vec<String> {
    let omitted_count = items.len().saturating_sub(max_items);
    items.truncate(max_items);
    items.extend((omitted_count > 0).then(|| format!("and {omitted_count} more")));
    items
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ellipsis_counts_toward_the_byte_limit() {
        assert_eq!(truncate_end("abcdef", 6), "abcdef");
        assert_eq!(truncate_end("abcdefg", 6), "abc…");
        assert_eq!(truncate_end("ééééé", 6), "é…");
    }

    #[test]
    fn notice_counts_the_omitted_bytes_at_character_boundaries() {
        let format_notice = |omitted_bytes: usize| format!("[{omitted_bytes}]");
        assert_eq!(truncate_middle_with_notice("ééé", 6, format_notice), "ééé");
        assert_eq!(truncate_middle_with_notice("ééééé", 6, format_notice), "é[6]é");
    }

    #[test]
    fn truncated_lists_count_the_omitted_items() {
        let items = ["a", "b", "c"].map(String::from).to_vec();
        assert_eq!(join_truncated(&items, 2, 10), "a, b and 8 more");
        assert_eq!(truncate_list(items.clone(), 3), ["a", "b", "c"]);
        assert_eq!(truncate_list(items, 1), ["a", "and 2 more"]);
    }
}
