//! Redaction over the source of Airflow and its installed providers.

use std::fs;
use std::path::Path;

use otto::secrets::{CredentialSources, Redactor, Syntax};

/// The literal passwords in that source. Each is an example or a default connection's.
const LITERAL_CREDENTIALS: [&str; 3] = ["my-login:my-pa%2Fssword@", "password=\"KYLIN\"", "'passwordformail'"];
const SOURCE_EXTENSIONS: [&str; 7] = ["py", "pyi", "yml", "yaml", "json", "cfg", "jinja2"];

#[test]
fn redaction_changes_only_lines_with_a_literal_credential() {
    let virtualenv = std::env::var("OTTO_TEST_AIRFLOW3_VENV").expect("run this through .ci/real-parts");
    let library = fs::read_dir(Path::new(&virtualenv).join("lib")).unwrap().next().unwrap().unwrap().path();
    let key_directory = tempfile::tempdir().unwrap();
    // One redactor for all files, so that a value that it learns wrongly shows wherever it occurs.
    let redactor = Redactor::new(CredentialSources::default(), key_directory.path().join("key"));
    let (mut file_count, mut line_count, mut changed_lines) = (0, 0, Vec::new());
    for entry in ignore::WalkBuilder::new(library.join("site-packages/airflow")).standard_filters(false).build() {
        let path = entry.unwrap().into_path();
        if !path.extension().is_some_and(|extension| SOURCE_EXTENSIONS.iter().any(|source| extension == *source)) {
            continue;
        }
        let source = fs::read_to_string(&path).unwrap();
        let redacted = redactor.redact_file(source.as_bytes(), Syntax::from_file_name(&path.to_string_lossy())).text;
        let line_pairs = source.lines().zip(str::from_utf8(&redacted).unwrap().lines());
        let changed_pairs = line_pairs.filter(|(line, redacted_line)| line != redacted_line);
        changed_lines.extend(changed_pairs.map(|(line, _)| format!("{}: {}", path.display(), line.trim())));
        file_count += 1;
        line_count += source.lines().count();
    }
    println!("{file_count} files, {line_count} lines, {} changed:\n{}", changed_lines.len(), changed_lines.join("\n"));
    assert!(file_count > 1000 && !changed_lines.is_empty());
    changed_lines.retain(|line| !LITERAL_CREDENTIALS.iter().any(|credential| line.contains(credential)));
    assert_eq!(changed_lines, [""; 0]);
}
