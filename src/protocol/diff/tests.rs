use super::*;

fn make_lines(prefix: &str, line_count: usize) -> String {
    (0..line_count).map(|index| format!("{prefix} {index}\n")).collect()
}

/// Applies `hunks` to `old_text`, and checks each header, removed line and context line.
fn apply_hunks(old_text: &str, hunks: &str) -> String {
    let old_lines: Vec<_> = old_text.split_inclusive('\n').collect();
    let hunks = hunks.replace(&format!("\n{NO_NEWLINE_NOTE}\n"), "\0");
    let (mut new_lines, mut old_index) = (Vec::new(), 0);
    for line in hunks.split_inclusive(['\n', '\0']) {
        let (sign, text) = line.trim_end_matches('\0').split_at(1);
        if sign == "@" {
            let [old_start, new_start] = parse_hunk_position(line);
            new_lines.extend(&old_lines[old_index..old_start]);
            old_index = old_start;
            assert_eq!(new_lines.len(), new_start);
        }
        if matches!(sign, "-" | " ") {
            assert_eq!(old_lines[old_index], text);
            old_index += 1;
        }
        new_lines.extend(matches!(sign, "+" | " ").then_some(text));
    }
    new_lines.concat() + &old_lines[old_index..].concat()
}

#[test]
fn hunks_reproduce_new_text_for_any_window_and_timeout() {
    let mut rng = fastrand::Rng::with_seed(12);
    for _ in 0..2000 {
        let pieces = ["a\n", "b\n", "é\n", "è\r\n", "\n", "c"];
        let old_pieces: Vec<_> = (0..rng.usize(..40)).map(|_| pieces[rng.usize(..6)]).collect();
        let mut new_pieces = old_pieces.clone();
        for _ in 0..rng.usize(..5) {
            let start = rng.usize(..=new_pieces.len());
            let end = new_pieces.len().min(start + rng.usize(..4));
            new_pieces.splice(start..end, vec![pieces[rng.usize(..6)]; rng.usize(..4)]);
        }
        let (old_text, new_text) = (old_pieces.concat(), new_pieces.concat());
        let timeout = if rng.u8(..8) == 0 { Duration::ZERO } else { Duration::from_secs(60) };
        let mut writer = HunkWriter::new(MAX_DISPLAYED_BYTES);
        compare_texts(&old_text, &new_text, rng.usize(1..50), timeout, &mut writer);
        let [removed, added] = writer.total_counts;
        let diff = FileDiff { hunks: writer.finish([removed, added], true), added, removed, path: String::new() };
        assert_eq!(apply_hunks(&old_text, &diff.hunks), new_text, "{old_text:?}\n{}", diff.hunks);
        assert_eq!(count_lines(&old_text) + added, count_lines(&new_text) + removed);
        assert_eq!(diff.truncate(MAX_DISPLAYED_BYTES), diff);
    }
}

#[test]
fn distant_changes_get_separate_hunks_with_context() {
    let old_text = make_lines("line", 20);
    let diff = FileDiff::from_texts("a", &old_text, &old_text.replace("line 0\n", "").replace("line 19\n", "end"));
    let expected = "@@ -1,4 +1,3 @@\n-line 0\n line 1\n line 2\n line 3\n\
        @@ -17,4 +16,4 @@\n line 16\n line 17\n line 18\n-line 19\n+end\n\\ No newline at end of file\n";
    assert_eq!((diff.hunks.as_str(), diff.get_truncation_notice()), (expected, None));
}

#[test]
fn large_removal_does_not_displace_added_lines() {
    let diff = FileDiff::from_texts("a", &make_lines("a row of the old file", 150_000), "id\n1\n").truncate(1000);
    assert_eq!((diff.removed, diff.added), (150_000, 2));
    assert!(diff.hunks.len() < 1300 && diff.hunks.contains("@@\n+id\n+1\n"), "{}", diff.hunks);
    let omitted_count = 150_000 - diff.hunks.lines().filter(|line| line.starts_with('-')).count();
    let expected = format!("Diff truncated: {omitted_count} removed lines not shown");
    assert_eq!(diff.get_truncation_notice(), Some(expected.as_str()));
}

#[test]
fn changes_further_apart_than_window_are_counted_exactly() {
    let old_text = make_lines("line", 1000);
    let mut writer = HunkWriter::new(MAX_DISPLAYED_BYTES);
    let new_text = format!("first\n{old_text}last\n");
    assert!(compare_texts(&old_text, &new_text, 50, Duration::from_secs(60), &mut writer));
    assert_eq!(writer.total_counts, [0, 2]);
}

#[test]
fn timeout_is_reported() {
    let mut writer = HunkWriter::new(MAX_DISPLAYED_BYTES);
    let is_exact = compare_texts("a\nb\nc\n", "x\nb\ny\n", WINDOW_LINES, Duration::ZERO, &mut writer);
    assert!(writer.finish([3, 3], is_exact).ends_with(&format!("+y\n{TIMEOUT_NOTE}\n")));
}

#[test]
fn long_line_is_clipped_around_its_change() {
    let make_line = |middle: &str| format!("{0}{middle}{0}", "x".repeat(600_000));
    let diff = FileDiff::from_texts("a.json", &make_line("old"), &make_line("new"));
    assert!(diff.hunks.len() < 1000 && diff.hunks.contains("xoldx") && diff.hunks.contains("xnewx"));
    assert_eq!((diff.added, diff.removed), (1, 1));
    assert_eq!(diff.get_truncation_notice(), Some("Diff truncated: parts of long lines (at …) not shown"));
}
