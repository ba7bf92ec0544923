//! Property test: after any sequence of turns, undo and redo restore the same bytes, modes and links.

use super::*;

const PATHS: [&str; 9] = ["a", "b", "c d", "x", "x/a", "x/b", "x/y", "x/y/é", "z"];

/// Many operations fail, as when a path is missing or has the wrong type. A failure must leave no unrecorded change.
fn apply_random_operation(project: &TestProject, rng: &mut fastrand::Rng, turn_name: &str) -> String {
    let [source, destination] = [(); 2].map(|()| PATHS[rng.usize(..PATHS.len())]);
    let (origin, number) = (turn_origin(turn_name), rng.u8(..));
    let resolved_path = project.settings.paths.resolve_path(source);
    let command = match rng.u8(..14) {
        0..3 => {
            return format!(
                "write {source}: {:?}",
                project
                    .vault
                    .write_file(&origin, &resolved_path, random_bytes(number.into(), number as usize % 9))
                    .is_ok()
            );
        }
        3 => {
            return format!(
                "delete {source}: {:?}",
                project.vault.delete_path(&origin, &otto::vault::resolve_parent(&project.path(source))).is_ok()
            );
        }
        4 => return format!("mkdir {source}: {:?}", project.vault.create_directory(&origin, &resolved_path).is_ok()),
        5 => format!("echo {number} >> '{source}'"),
        6 => format!("rm -rf '{source}'"),
        7 => format!("mv '{source}' '{destination}'"),
        8 => format!("chmod {} '{source}'", ["700", "755", "775", "711"][usize::from(number) % 4]),
        9 => format!("rm -rf '{source}'; ln -s '{destination}' '{source}'"),
        10 => format!("rm -rf '{source}'; mkdir -p '{source}'"),
        11 => format!("[ -L '{source}' ] || ln -f '{source}' '{destination}'"),
        12 => format!("echo {number} > new; mv new '{source}'"),
        _ => format!("cp -R '{source}' '{destination}'"),
    };
    project.run_captured(turn_name, &format!("{command}; true"));
    command
}

fn check_seed(seed: u64, capture: CaptureMethod) {
    let (project, mut rng) = (TestProject::with_capture(capture), fastrand::Rng::with_seed(seed));
    assert!(project.run_shell("mkdir -p x/y; echo 1 > a; echo 2 > x/a; chmod 400 x/a; ln a x/b; ln -s a b"));
    let (mut trees, mut log) = (vec![project.snapshot_tree()], vec![format!("seed {seed}, {capture:?}")]);
    let turns: Vec<_> = (0..4).map(|turn| turn.to_string()).collect();
    for turn_name in &turns {
        log.push(format!("turn {turn_name}"));
        log.extend(
            (0..rng.usize(1..6)).map(|_| apply_random_operation(&project, &mut rng, turn_name)).collect::<Vec<_>>(),
        );
        trees.push(project.snapshot_tree());
    }
    let apply = |plan, expected: &BTreeMap<_, _>, label: String| {
        let result = project.apply(plan);
        assert!(result.conflicts.is_empty() && result.failures.is_empty(), "{label}: {result:?} after {log:#?}");
        assert_eq!(project.snapshot_tree(), *expected, "{label} after {log:#?}");
    };
    apply(project.vault.plan_rewind(&turns).unwrap(), &trees[0], "rewind".into());
    apply(project.vault.plan_redo(HistoryScope::Project).unwrap().unwrap(), &trees[turns.len()], "redo".into());
    for index in (0..turns.len()).rev() {
        apply(project.vault.plan_rewind(&turns[index..=index]).unwrap(), &trees[index], format!("undo {index}"));
    }
}

#[test]
fn random_turns_are_undone_exactly() {
    let seed_count = std::env::var("PROPTEST_CASES").map_or(30, |cases| cases.parse().unwrap());
    for seed in 0..seed_count {
        for capture in CAPTURE_METHODS {
            check_seed(seed, *capture);
        }
    }
}
