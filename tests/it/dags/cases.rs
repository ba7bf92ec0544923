//! The labelled Dags of `fixtures/dag-cases.txt`, which explains their form.

use crate::support::scratch::ScratchEnvironment;

pub struct DagCase {
    pub name: String,
    pub files: Vec<String>,
    pub expected_diagnostic: Option<ExpectedDiagnostic>,
}

#[derive(Debug)]
pub struct ExpectedDiagnostic {
    pub file: String,
    pub line: usize,
    pub severity: String,
    pub message_fragment: String,
}

/// Writes every case into `scratch`, as a project on Airflow 2.11.
pub fn write_cases(scratch: &ScratchEnvironment) -> Vec<DagCase> {
    scratch.write("Dockerfile", "FROM quay.io/astronomer/astro-runtime:13.0.0\n");
    let sections = include_str!("../../fixtures/dag-cases.txt").split("\n=== ").skip(1);
    let mut sections = sections.map(|section| section.split_once('\n').unwrap());
    let (_, prelude) = sections.next().unwrap();
    let case = |(name, body): (&str, &str)| {
        let mut case = DagCase { name: name.to_owned(), files: Vec::new(), expected_diagnostic: None };
        for part in format!("{name}.py\n{prelude}{}", body.replace("CASE", name)).split("\n--- ") {
            let (path, text) = part.split_once('\n').unwrap();
            let (file, mut source) = (format!("dags/{path}"), String::new());
            for (line, text) in (1..).zip(text.lines()) {
                let (code, annotation) = text.split_once(" # ←").unwrap_or((text, ""));
                if let Some((severity, message_fragment)) = annotation.split_once(' ') {
                    case.expected_diagnostic = Some(ExpectedDiagnostic {
                        file: file.clone(),
                        line,
                        severity: severity.into(),
                        message_fragment: message_fragment.into(),
                    });
                }
                source.extend([code.trim_end(), "\n"]);
            }
            scratch.write(&file, source);
            case.files.push(file);
        }
        case
    };
    sections.map(case).collect()
}
