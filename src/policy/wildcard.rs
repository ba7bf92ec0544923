//! Wildcard matching with `*` only, which needs no compilation step.

/// Whether `pattern` matches all of `text`. `*` matches any sequence of characters.
pub fn matches_pattern(pattern: &str, text: &str) -> bool {
    let Some((prefix, rest)) = pattern.split_once('*') else { return pattern == text };
    let (inner_pattern, suffix) = rest.rsplit_once('*').unwrap_or(("", rest));
    let inner_text = text.strip_prefix(prefix).and_then(|text| text.strip_suffix(suffix));
    inner_text.is_some_and(|text| {
        inner_pattern.split('*').try_fold(text, |text, part| Some(text.split_once(part)?.1)).is_some()
    })
}

#[cfg(test)]
mod tests {
    use super::matches_pattern;

    #[test]
    fn wildcard_matches_any_text_and_literals_do_not_overlap() {
        for (pattern, text) in [("a", "a"), ("*", ""), ("a*", "abc"), ("*c", "abc"), ("a*b*c", "a-b-c"), ("**", "x")] {
            assert!(matches_pattern(pattern, text), "{pattern} {text}");
        }
        for (pattern, text) in [("a", "ab"), ("ab*ba", "aba"), ("a*b*c", "a-c-b"), ("*c", "cb")] {
            assert!(!matches_pattern(pattern, text), "{pattern} {text}");
        }
    }
}
