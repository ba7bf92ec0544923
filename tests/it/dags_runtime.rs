//! Finding the project's Python, and comparing Dags, with no Python installed.

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use otto::dags::runtime::{DagImporter, DagStructure, PythonRunner, TaskNode};
use otto::project::PythonInterpreter;
use otto::settings::{ChatFlags, WorkspaceRoots};

use crate::support::scratch::ScratchEnvironment;

/// Creates a stub virtualenv whose `python` prints an error and exits with 1. Returns the path of that `python`.
fn create_virtualenv(scratch: &ScratchEnvironment, directory: &str, packages: &[&str]) -> PathBuf {
    scratch.write(format!("{directory}/pyvenv.cfg"), "");
    scratch.write(format!("{directory}/lib/python3.12/site-packages/marker"), "");
    for package in packages {
        scratch.write(format!("{directory}/lib/python3.12/site-packages/{package}.dist-info/METADATA"), "");
    }
    let python = scratch.write(format!("{directory}/bin/python"), "#!/bin/sh\necho 'libpython is missing' >&2; exit 1");
    std::fs::set_permissions(&python, PermissionsExt::from_mode(0o755)).unwrap();
    python
}

fn find_interpreter(scratch: &ScratchEnvironment) -> Option<PythonInterpreter> {
    PythonInterpreter::find(&scratch.load_settings(ChatFlags::default()))
}

#[test]
fn projects_python_is_preferred_unless_only_another_has_airflow() {
    let scratch = ScratchEnvironment::new().with_env("PATH", "/nowhere").with_env("VIRTUAL_ENV", "elsewhere");
    assert_eq!(find_interpreter(&scratch), None);
    let project_python = create_virtualenv(&scratch, ".venv", &["apache_airflow_providers_http-5.0.0"]);
    assert_eq!(
        find_interpreter(&scratch).unwrap().to_string(),
        format!("{} (Python 3.12, no Airflow)", project_python.display())
    );
    let active_python = create_virtualenv(&scratch, "elsewhere", &["apache_airflow-2.10.5"]);
    assert_eq!(find_interpreter(&scratch).unwrap().path, active_python);
    create_virtualenv(&scratch, ".venv", &["apache_airflow_core-3.1.0"]);
    let interpreter = find_interpreter(&scratch).unwrap();
    assert_eq!((interpreter.path, interpreter.airflow), (project_python, Some("3.1.0".into())));
}

#[test]
fn a_python_that_does_not_start_is_an_error_and_never_a_valid_dag() {
    let scratch = ScratchEnvironment::new();
    let interpreter = PythonInterpreter::from_path(&create_virtualenv(&scratch, ".venv", &[])).unwrap();
    let settings = scratch.load_settings(ChatFlags::default());
    let importer = DagImporter::new(settings.clone(), WorkspaceRoots::new(&settings).unwrap());
    let (runner, files) = (PythonRunner { interpreter, sandbox: None }, [scratch.write("dags/a.py", "")]);
    let error = tokio::runtime::Runtime::new().unwrap().block_on(importer.import_files(&runner, &files)).unwrap_err();
    assert!(error.to_string().ends_with("cannot load Airflow: libpython is missing"), "{error}");
}

#[test]
fn differences_name_each_change_to_a_dag() {
    let create_dag = |last_task_id: &str, data_intervals, catchup| DagStructure {
        id: "etl".into(),
        tasks: ["first", last_task_id]
            .map(|id| TaskNode { id: id.into(), operator: "@task".into(), mapped: false })
            .into(),
        edges: vec![("first".into(), last_task_id.into())],
        schedule: "0 0 * * *".into(),
        data_intervals,
        catchup,
    };
    let before = create_dag("load", true, true);
    assert_eq!(before.list_differences(&before), [""; 0]);
    let expected = [
        "tasks removed: load",
        "tasks added: store",
        "edges removed: first >> load",
        "edges added: first >> store",
        "each run covers: an interval → an instant",
        "catchup: true → false",
    ];
    assert_eq!(before.list_differences(&create_dag("store", false, false)), expected);
}
