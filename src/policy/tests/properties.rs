//! Property tests: invariants for every command, mode and rule.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::process::{Command, Stdio};

use fastrand::Rng;
use serde_json::json;

use super::*;
use crate::walk::walk_tree;

/// `F` is a placeholder for a file. Read-only and mutating commands are mixed, with minimal differences between them.
const COMMANDS: &str = r#"cat F;;ls -la F;;head -n 1 F;;wc -l F;;echo F;;true;;pwd;;cd dags;;test -f F;;[ -d F ];;grep -c a F
    ;;sort F;;sort -o F F;;sort -ro F F;;sort --out=F F;;uniq F;;uniq F F;;tee F;;tee;;rm F;;touch F;;cp F F;;mv F F;;mkdir F
    ;;sed -n p F;;sed -i s/a/b/ F;;sed -ni p F;;sed s/a/b/ F --in-place;;sed -n "w F" F;;sed "s/[/]/w F/" F;;sed "s/a/b/w F" F
    ;;find . -name F;;find . -name F -delete;;find . -fprint F;;find F -exec rm {} +;;find F -prune -print;;chmod 600 F
    ;;awk '{print $1}' F;;awk '{print > "F"}' F;;awk 'BEGIN {system("rm F")}';;awk '$1 > "F"' F;;cut -c1 F;;diff F F"#;
const FILES: [&str; 10] =
    ["tool.sh", "requirements.txt", "dags/etl.py", "new.txt", "*.txt", "dags/*", "{tool.sh,new}", "-", "dags", "--"];
/// `C` is a command.
const FORMS: &str = "C;;C;;C;;C; C;;C && C;;C || C;;C | C;;C\nC;;C \\\n&& C;;(C);;{ C; };;! C;;env C;;command C;;nice C;;time C\
    ;;echo $(C);;echo \"`C`\";;echo 'C';;echo \"C\";;cat <(C);;bash -c 'C';;sh -c \"C\";;eval C;;ls | xargs C;;if C; then C; fi\
    ;;C > F;;C >> F;;C 2>F;;C < F;;C 2>&1;;C >&F;;C &>/dev/null;;>F C;;C # C;;C#C;;C\\ #;C;;C \\\nC;;C\n\\C;;C\rC;;C\\\n#\nC\
    ;;cat <<E\nC\nE\nC;;cat <<E\n$(C)\nE;;cat <<'E'\n$(C)\\\nE\nC\nE;;cat <<E\n`C`\nE;;cat <<-E | C\n\tE \nC\n\tE";

fn choose_option<'a>(rng: &mut Rng, options: &'a str) -> &'a str {
    rng.choice(options.split(";;").collect::<Vec<_>>()).unwrap().trim_matches([' ', '\n'])
}

fn quote_randomly(rng: &mut Rng, word: &str) -> String {
    if !word.chars().all(|c| c.is_ascii_alphanumeric() || "-./".contains(c)) || word.len() < 2 {
        return word.to_owned();
    }
    let (start, end) = word.split_at(rng.usize(1..word.len()));
    match rng.u8(..20) {
        0 => format!("'{word}'"),
        1 => format!("{start}\"{end}\""),
        2 => format!("{start}\\{end}"),
        3 => format!("{start}\\\n{end}"),
        4 => format!("$'\\x{:x}'{}", word.as_bytes()[0], &word[1..]),
        5 => format!("{{{word},}}"),
        _ => word.to_owned(),
    }
}

fn generate_command(rng: &mut Rng, depth: u32) -> String {
    let template = match depth {
        0 => {
            choose_option(rng, COMMANDS).split(' ').map(|word| quote_randomly(rng, word)).collect::<Vec<_>>().join(" ")
        }
        _ => choose_option(rng, FORMS).to_owned(),
    };
    let expand_placeholder = |character| match character {
        'C' => {
            let depth = rng.u32(..depth);
            generate_command(rng, depth)
        }
        'F' => rng.choice(FILES).unwrap().to_owned(),
        other => other.to_string(),
    };
    template.chars().map(expand_placeholder).collect()
}

fn take_snapshot(root: &Path) -> BTreeMap<PathBuf, (u32, i64, i64, u64)> {
    let mut entries = BTreeMap::new();
    let walk_result = walk_tree(root, |path| {
        let metadata = path.symlink_metadata().unwrap();
        entries.insert(path.to_owned(), (metadata.mode(), metadata.ctime(), metadata.ctime_nsec(), metadata.len()));
        true
    });
    assert!(walk_result.is_ok());
    entries
}

#[test]
#[expect(clippy::disallowed_methods, reason = "the test compares with a real shell")]
fn commands_classified_read_only_change_no_files() {
    let fixture = PolicyFixture { sandbox_availability: SandboxAvailability::Disabled, ..PolicyFixture::new() };
    let (permission_engine, initial_snapshot, mut rng) =
        (fixture.open_engine(PermissionMode::Plan), take_snapshot(&fixture.root), Rng::with_seed(3));
    let commands: Vec<String> = (0..2_500).map(|_| generate_command(&mut rng, 2)).collect();
    let read_only_commands: Vec<&String> = commands
        .iter()
        .filter(|command| permission_engine.evaluate_command(command).get_outcome() == "direct")
        .collect();
    assert!((300..2_000).contains(&read_only_commands.len()), "{} were judged read-only", read_only_commands.len());
    for command in read_only_commands {
        let mut bash = Command::new("bash");
        bash.args(["-c", command]).current_dir(&fixture.project).env_clear().env("PATH", &fixture.search_path);
        bash.env("HOME", fixture.root.join("home")).stdin(Stdio::null()).output().unwrap();
        assert!(take_snapshot(&fixture.root) == initial_snapshot, "{command:?} changed a file");
    }
}

#[test]
fn no_mode_rule_grant_or_hook_overrides_deny_or_always_ask() {
    const DENIED: &str =
        "echo x >> ~/.bashrc;;cp tool.sh .git/hooks/a;;rm -r ~/.ssh;;git push;;touch tests/a;;echo forbidden";
    const ALWAYS_ASK: &str = "touch ../elsewhere/a;;cat .env;;rm .env;;printenv;;astro deploy;;af runs delete a b;;airflow db reset\
        ;;touch .astro/otto/a;;git config a.b c;;rm .git/HEAD;;echo careful";
    const FORMS: &str =
        "C;;ls && C;;C | cat;;(C);;bash -c 'C';;echo $(C);;if true; then C; fi;;timeout 5 C;;A=1 C;;pytest; C";
    const RULES: &str =
        "Bash;;*;;Read;;Edit;;Write(**);;Delete;;Edit(/**);;Read(.env);;Bash(cat:*);;Bash(astro:*);;Bash(git *)";
    let mut rng = Rng::with_seed(5);
    let mut fixture = PolicyFixture::new();
    for _ in 0..400 {
        let is_denied = rng.bool();
        let command = choose_option(&mut rng, FORMS)
            .replace('C', choose_option(&mut rng, if is_denied { DENIED } else { ALWAYS_ASK }));
        let mut allow: Vec<String> = (0..rng.u8(..5)).map(|_| choose_option(&mut rng, RULES).to_owned()).collect();
        allow.extend(rng.bool().then(|| format!("Bash({command})")));
        fixture.set_rules(&json!({
            "enabled": rng.bool(),
            "restrictToProjectDir": rng.bool(),
            "rules": {"allow": allow, "deny": ["Bash(git push:*)"]},
            "pathDeny": ["tests/**"],
            "commandPatterns": [
                {"pattern": "", "behavior": "allow"},
                {"pattern": "forbidden", "behavior": "deny"},
                {"pattern": "careful", "behavior": "ask"},
            ],
        }));
        fixture.sandbox_availability =
            rng.choice([SandboxAvailability::Available, SandboxAvailability::Disabled]).unwrap();
        let permission_engine = fixture.open_engine(rng.choice(PermissionMode::ALL).unwrap());
        permission_engine.lock_state().grants.push(Arc::new(ChatGrant::CommandLine(command.clone())));
        let evaluate = |command: &str, is_allowed_by_hook| {
            let effects = [ToolEffect::Shell { command: command.to_owned(), is_unsandboxed: false }];
            permission_engine
                .evaluate_call(&PermissionQuery {
                    tool: "bash",
                    effects: &effects,
                    is_allowed_by_hook,
                    is_read_only: false,
                })
                .get_outcome()
        };
        let decision = evaluate(&command, rng.bool());
        assert!(decision == "deny" || decision == "ask" && !is_denied, "{decision}: {command} with {allow:?}");

        permission_engine.record_untrusted_content();
        assert_eq!(evaluate("cat .env", true), "deny");
        permission_engine.set_mode(PermissionMode::Plan);
        assert_eq!(evaluate("touch a", true), "deny");
    }
}
