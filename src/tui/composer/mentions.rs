//! `@path` and `@path:15-28` in a message, and the index of files that they are looked up in.

use std::cmp::Reverse;
use std::ops::Range;

use nucleo_matcher::pattern::{AtomKind, CaseMatching, Normalization, Pattern};
use nucleo_matcher::{Config, Matcher, Utf32Str};
use rayon::prelude::*;

use crate::editors::split_line_range;
use crate::settings::Paths;
use crate::walk;

const MAX_MATCH_COUNT: usize = 50;

#[derive(Clone, Debug, PartialEq)]
pub struct FileMention {
    /// Where `token` is in the text.
    pub range: Range<usize>,
    /// As written, from the `@` on. A path with spaces is in double quotes.
    pub token: String,
}

impl FileMention {
    /// Returns the mentions in `text`, without trailing punctuation.
    pub fn find_all(text: &str) -> Vec<Self> {
        let mentions = find_mention_starts(text).map(|start| {
            let token = read_token(&text[start..]).trim_end_matches(['.', ',', ';', ':', '?', '!', ')']);
            Self { range: start..start + token.len(), token: token.to_owned() }
        });
        mentions.filter(|mention| mention.token.len() > 1).collect()
    }

    /// Returns the mention that ends at byte offset `end` of `text`.
    pub fn find_ending_at(text: &str, end: usize) -> Option<Self> {
        let start = find_mention_starts(&text[..end]).last()?;
        let token = read_token(&text[start..]);
        (start + token.len() == end).then(|| Self { range: start..end, token: token.to_owned() })
    }

    /// Returns the unquoted path and its line range, which is empty or starts with a colon.
    pub fn split_path_and_range(&self) -> (&str, &str) {
        let (path, line_range) = split_line_range(&self.token[1..]);
        (path.trim_matches('"'), line_range)
    }

    /// Returns a token for `path` with this mention's line range.
    pub fn format_token(&self, path: &str) -> String {
        let needs_quotes = path.contains(char::is_whitespace) || !path.ends_with(char::is_alphanumeric);
        let quote = if needs_quotes { "\"" } else { "" };
        format!("@{quote}{path}{quote}{}", self.split_path_and_range().1.trim_end_matches([':', '-']))
    }
}

fn find_mention_starts(text: &str) -> impl Iterator<Item = usize> {
    let is_word_start =
        |index: &usize| text[..*index].chars().next_back().is_none_or(|c| c.is_whitespace() || c == '(');
    text.match_indices('@').map(|(index, _)| index).filter(is_word_start)
}

fn read_token(text: &str) -> &str {
    let quoted_length =
        text.strip_prefix("@\"").and_then(|rest| rest.lines().next()?.find('"')).map_or(0, |end| end + 3);
    &text[..text[quoted_length..].find(char::is_whitespace).map_or(text.len(), |end| quoted_length + end)]
}

/// The project's files, relative to it.
pub struct FileIndex(Vec<String>);

impl FileIndex {
    /// Walks the project, and blocks. Outside a project the index is empty.
    pub fn build(paths: &Paths) -> Self {
        let files = if paths.has_project { walk::list_files(&paths.project) } else { Vec::new() };
        Self(files.iter().map(|path| paths.display_path(path)).collect())
    }

    /// Returns up to `MAX_MATCH_COUNT` fuzzy matches, by descending score and then by length.
    pub fn search(&self, query: &str) -> Vec<String> {
        let pattern = Pattern::new(query, CaseMatching::Ignore, Normalization::Smart, AtomKind::Fuzzy);
        let create_matcher = || (Matcher::new(Config::DEFAULT.match_paths()), Vec::new());
        let matches = self.0.par_iter().with_min_len(10_000).map_init(create_matcher, |(matcher, chars), path| {
            let score = pattern.score(Utf32Str::new(path, chars), matcher)?;
            let is_hidden = path.starts_with('.');
            Some((!has_path_suffix(path, query), Reverse(score), is_hidden, path.len(), path))
        });
        let mut matches: Vec<_> = matches.flatten_iter().collect();
        if matches.len() > MAX_MATCH_COUNT {
            matches.select_nth_unstable(MAX_MATCH_COUNT);
            matches.truncate(MAX_MATCH_COUNT);
        }
        matches.sort_unstable();
        matches.into_iter().map(|(.., path)| path.clone()).collect()
    }

    /// The files whose path is `name`, or ends in it.
    pub fn find_by_suffix<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a String> {
        self.0.iter().filter(move |path| has_path_suffix(path, name))
    }
}

fn has_path_suffix(path: &str, name: &str) -> bool {
    path.strip_suffix(name).is_some_and(|directory| directory.is_empty() || directory.ends_with('/'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mentions_start_at_word_boundaries_and_exclude_punctuation() {
        let mentions = FileMention::find_all("see @a.py, (@b/c.py:3-9) me@example.com @ and @\"my file.txt\":2.");
        let parts: Vec<_> = mentions.iter().map(FileMention::split_path_and_range).collect();
        assert_eq!(parts, [("a.py", ""), ("b/c.py", ":3-9"), ("my file.txt", ":2")]);
    }

    #[test]
    fn exact_file_name_ranks_first() {
        let index = FileIndex(["etl.py.bak", "extra/tools.py", "dags/deep/etl.py", "README"].map(String::from).into());
        assert_eq!(index.search("etl.py"), ["dags/deep/etl.py", "etl.py.bak", "extra/tools.py"]);
    }
}
