//! Measures `PermissionEngine::evaluate_call` in a small project and in one of 50,000 files. Run: `cargo bench`.

use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;
use otto::policy::{PermissionDecision, PermissionEngine, PermissionQuery};
use otto::protocol::{PermissionMode, ToolEffect};
use otto::settings::{ChatFlags, Settings, WorkspaceRoots};

const ITERATION_COUNT: usize = 200;
const LARGE_DIRECTORY_COUNT: usize = 500;
const FILES_PER_DIRECTORY: usize = 100;

/// In order of first use: the first call of each includes loading the rule data that earlier commands did not need.
const COMMANDS: [&str; 10] = [
    "true",
    "git status --short && git diff --stat | head -n 40",
    "sed -i 's/schedule_interval=/schedule=/' dags/*.py",
    "pytest tests -x -q 2>&1 | tail -n 30",
    "rg -n 'schedule_interval' .",
    "find . -name '*.py' | xargs wc -l",
    "cat > dags/a.sql <<'SQL'\nselect 1\nSQL",
    "git add -A && git commit -m 'Fix the load'",
    "for f in dags/*.py; do python \"$f\"; done",
    "docker compose exec scheduler airflow db reset",
];

fn main() -> Result<()> {
    let directory = tempfile::tempdir()?;
    let small_project = open_permission_engine(&directory.path().join("small"), 0)?;
    let large_project = open_permission_engine(&directory.path().join("large"), LARGE_DIRECTORY_COUNT)?;
    println!("| Command | Verdict | First use, µs | Median, small project | Median, 50,000 files |");
    println!("| --- | --- | ---: | ---: | ---: |");
    for command in COMMANDS {
        let (decision, first_duration) = measure_decision(&small_project, command);
        let [first_duration, small_project, large_project] =
            [first_duration, measure_median(&small_project, command), measure_median(&large_project, command)]
                .map(|duration| duration.as_micros());
        println!(
            "| `{}` | {decision} | {first_duration} | {small_project} | {large_project} |",
            command.replace('\n', "⏎").replace('|', "\\|")
        );
    }
    println!("\n| Hostile command | Verdict | ms |\n| --- | --- | ---: |");
    for (name, command) in create_pathological_commands() {
        let (decision, duration) = measure_decision(&small_project, &command);
        println!("| {name} | {decision} | {:.1} |", duration.as_secs_f64() * 1e3);
    }
    Ok(())
}

fn create_pathological_commands() -> [(&'static str, String); 6] {
    [
        ("1 MB", format!("echo {}", "a".repeat(1 << 20))),
        ("10,000 nested substitutions", format!("{}ls{}", "echo $(".repeat(10_000), ")".repeat(10_000))),
        ("30,000 commands", "ls;".repeat(30_000)),
        ("100 KB of unclosed syntax", "\"$({[`".repeat(17_000)),
        ("20,000 pairs of braces", format!("echo {}", "{a,b}".repeat(20_000))),
        ("a here document of one 100 KB line", format!("cat > a.txt <<'END'\n{}\nEND", "word ".repeat(20_000))),
    ]
}

fn open_permission_engine(root: &Path, directory_count: usize) -> Result<PermissionEngine> {
    let project = root.join("project");
    let create_files = |directory: &str, file_count: usize| {
        fs::create_dir_all(project.join(directory))?;
        (0..file_count).try_for_each(|index| fs::write(project.join(format!("{directory}/file_{index}.py")), ""))
    };
    create_files("dags", 20)?;
    create_files(".git", 0)?;
    fs::write(project.join(".git/HEAD"), "ref: refs/heads/main\n")?;
    (0..directory_count).try_for_each(|index| create_files(&format!("include/part_{index}"), FILES_PER_DIRECTORY))?;
    let variables = [("HOME", root.join("home")), ("OTTO_HOME", root.join("state")), ("PATH", "/usr/bin:/bin".into())];
    let settings = Settings::load(ChatFlags::default(), variables.into_iter().collect(), project)?;
    // The sandbox probe runs once per process, so it is excluded from the measurement.
    if let Some(reason) = otto::process::get_sandbox_error(&settings) {
        eprintln!("No sandbox, so commands that read whole trees are checked by a walk: {reason}");
    }
    let workspace_roots = WorkspaceRoots::new(&settings)?;
    let sandbox_availability = otto::process::SandboxAvailability::probe_lazily(settings.clone());
    let mode = Some(PermissionMode::AcceptEdits);
    PermissionEngine::open(settings, workspace_roots, mode, otto::vault::STORAGE_LIMIT, sandbox_availability)
}

fn measure_decision(permission_engine: &PermissionEngine, command: &str) -> (&'static str, Duration) {
    let effects = [ToolEffect::Shell { command: command.to_owned(), is_unsandboxed: false }];
    let start = Instant::now();
    let decision = match permission_engine.evaluate_call(&PermissionQuery {
        tool: "bash",
        effects: &effects,
        is_allowed_by_hook: false,
        is_read_only: false,
    }) {
        PermissionDecision::Allow(_) => "allow",
        PermissionDecision::Ask(_) => "ask",
        PermissionDecision::Deny { .. } => "deny",
    };
    (decision, start.elapsed())
}

fn measure_median(permission_engine: &PermissionEngine, command: &str) -> Duration {
    let mut durations: Vec<Duration> =
        (0..ITERATION_COUNT).map(|_| measure_decision(permission_engine, command).1).collect();
    durations.sort();
    durations[ITERATION_COUNT / 2]
}
