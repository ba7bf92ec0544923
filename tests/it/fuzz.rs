//! Otto's own parsers on seeded mutations of real input. `OTTO_FUZZ_ROUNDS` and `OTTO_FUZZ_SEED` give a longer or
//! another run. The parsers of streams, keys and Markdown have property tests beside their code.

use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;
use otto::documents::extract::to_markdown;
use otto::documents::{DocumentKind, OfficeDraft, summarize_tables};
use otto::policy::{PermissionDecision, PermissionEngine, PermissionQuery};
use otto::protocol::{PermissionMode, ToolEffect};
use otto::settings::{ChatFlags, WorkspaceRoots};

use crate::support::scratch::{ScratchEnvironment, read_env_number};

const SPECIAL_TOKENS: [&str; 24] = [
    "é",
    "漢",
    "\u{202e}",
    "\0",
    "\r\n",
    "\n",
    "\t",
    "\\",
    "\"",
    "'",
    "`",
    "{",
    "}",
    "(",
    ")",
    "[",
    "|",
    "$",
    "-",
    "=",
    "*",
    "{{",
    "-1",
    "99999999999999999999",
];

/// Generates `mutants_per_round` inputs for each round, by deleting, repeating or replacing ranges of `samples`.
fn generate_mutants(samples: &[&str], mutants_per_round: u64) -> Vec<String> {
    let mut rng = Rng::with_seed(read_env_number("OTTO_FUZZ_SEED", 1));
    let random_range = |rng: &mut Rng, text: &str| {
        let start = text.floor_char_boundary(rng.usize(..=text.len()));
        start..text.floor_char_boundary(start + rng.usize(..24))
    };
    let generate_mutant = |_| {
        let mut text = samples[rng.usize(..samples.len())].to_owned();
        for _ in 0..rng.usize(1..5) {
            let (range, other_sample) = (random_range(&mut rng, &text), samples[rng.usize(..samples.len())]);
            let replacement = match rng.u8(..4) {
                0 => String::new(),
                1 => text[range.clone()].repeat(rng.usize(2..6)),
                2 => other_sample[random_range(&mut rng, other_sample)].to_owned(),
                _ => SPECIAL_TOKENS[rng.usize(..SPECIAL_TOKENS.len())].to_owned(),
            };
            text.replace_range(range, &replacement);
        }
        text
    };
    (0..mutants_per_round * read_env_number("OTTO_FUZZ_ROUNDS", 1)).map(generate_mutant).collect()
}

/// Fails with the first five `inputs` for which `predicate` returns false or panics.
#[track_caller]
fn assert_all(inputs: &[String], predicate: impl Fn(&str) -> bool) {
    let is_failing = |input: &&String| !catch_unwind(AssertUnwindSafe(|| predicate(input))).unwrap_or(false);
    assert_eq!(inputs.iter().filter(is_failing).take(5).collect::<Vec<_>>(), [""; 0]);
}

#[test]
#[should_panic(expected = r#"["invalid"]"#)]
fn an_input_that_causes_a_panic_is_reported() {
    assert_all(&["1".into(), "invalid".into()], |input| input.parse::<u8>().unwrap() == 1);
}

#[test]
fn every_command_gets_a_decision_with_a_reason() {
    let cases = include_str!("../../src/policy/tests/cases.txt").replace('⏎', "\u{1}");
    let samples: Vec<_> = cases.lines().filter(|line| !line.is_empty() && !line.starts_with(['#', '['])).collect();
    let scratch = ScratchEnvironment::new();
    let settings = scratch.load_settings(ChatFlags { no_sandbox: true, ..ChatFlags::default() });
    let permission_engine = PermissionEngine::open(
        settings.clone(),
        WorkspaceRoots::new(&settings).unwrap(),
        Some(PermissionMode::AcceptEdits),
        otto::vault::STORAGE_LIMIT,
        otto::process::SandboxAvailability::probe_lazily(settings.clone()),
    )
    .unwrap();
    // No command runs. An absolute path would only make the permission engine scan the whole disk.
    let confine_to_scratch = |command: &String| command.replace('\u{1}', "\n").replace(" /", " ./");
    assert_all(&generate_mutants(&samples, 1500).iter().map(confine_to_scratch).collect::<Vec<_>>(), |command| {
        let effects = [ToolEffect::Shell { command: command.to_owned(), is_unsandboxed: false }];
        match permission_engine.evaluate_call(&PermissionQuery {
            tool: "bash",
            effects: &effects,
            is_allowed_by_hook: false,
            is_read_only: false,
        }) {
            PermissionDecision::Allow(authorization) => !authorization.reason().is_empty(),
            PermissionDecision::Ask(approval_request) => {
                approval_request.reason.len() > 1 && !approval_request.choices.is_empty()
            }
            PermissionDecision::Deny { reason } => reason.len() > 1,
        }
    });
}

#[test]
fn diagnostics_in_mutated_dags_point_at_existing_lines() {
    let mut cases = include_str!("../fixtures/dag-cases.txt").split("\n=== ").skip(1);
    let prelude = cases.next().unwrap().trim_start_matches("prelude");
    let bodies: Vec<_> = cases.filter_map(|case| Some(case.split_once('\n')?.1)).collect();
    let scratch = ScratchEnvironment::new();
    for (index, body) in generate_mutants(&bodies, 200).iter().enumerate() {
        scratch.write(format!("dags/dag_{index}.py"), format!("{prelude}{body}"));
    }
    let diagnostics = scratch.run_otto(&["dags", "check", "--static", "--airflow", "3.4.1", "--json"]).parse_json();
    assert!(!diagnostics.as_array().unwrap().is_empty());
    for diagnostic in diagnostics.as_array().unwrap() {
        let line_count = scratch.read(diagnostic["file"].as_str().unwrap()).split('\n').count() as u64;
        assert!((1..=line_count).contains(&diagnostic["line"].as_u64().unwrap()), "{diagnostic}");
    }
}

#[test]
fn mutated_rtf_is_read_or_rejected_without_a_crash() {
    let sample = r"{\rtf1\ansi\ansicpg1252{\fonttbl{\f0\fcharset204 Arial;}}{\*\generator x;}\uc1\pard\b Caf\'e9\b0\par
        \u-10179?\u-8704?\tab\f0\'c4\'e0\par\trowd\cellx900\intbl a\cell b\cell\row{\pict\bin4 abcd}\line end}";
    let scratch = ScratchEnvironment::new();
    // The parser runs in this process, because `otto extract` silences panics.
    assert_all(&generate_mutants(&[sample], 40), |rtf| {
        match to_markdown(&scratch.write("a.rtf", rtf), DocumentKind::Rtf) {
            Ok(markdown) => markdown.ends_with('\n'),
            Err(error) => error.to_string().starts_with("it is damaged"),
        }
    });
}

#[test]
fn mutated_markdown_becomes_an_office_file_unless_its_table_is_malformed() {
    let scratch = ScratchEnvironment::new();
    let paths = &scratch.load_settings(ChatFlags::default()).paths;
    let sample = include_str!("../fixtures/report.md").replace("![", "[");
    assert_all(&generate_mutants(&[&sample], 15), |markdown| {
        summarize_tables(markdown);
        ["a.docx", "a.xlsx", "a.pptx"].iter().all(|name| {
            let result = OfficeDraft::new(paths, &scratch.project.join(name), markdown)
                .and_then(|draft| draft.unwrap().render());
            result.map_or_else(|error| error.to_string().contains("table"), |bytes| bytes.starts_with(b"PK"))
        })
    });
}
