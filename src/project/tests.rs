use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::*;
use crate::platform::real_path;
use crate::settings::{ChatFlags, Settings};

/// A temporary project at `root`, with a home directory at `../home`.
struct ProjectFixture {
    root: PathBuf,
    _directory: tempfile::TempDir,
}

impl ProjectFixture {
    fn new(files: &[(&str, &str)]) -> Self {
        let directory = tempfile::tempdir().unwrap();
        let fixture = Self { root: real_path(directory.path()).join("project"), _directory: directory };
        fs::create_dir_all(fixture.root.join(".git")).unwrap();
        for (path, text) in files {
            fixture.write_file(path, text);
        }
        fixture
    }

    fn write_file(&self, path: &str, text: &str) {
        let path = real_path(&self.root.join(path));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    fn load_settings(&self, variables: &[(&str, &str)]) -> Arc<Settings> {
        let directories = [("HOME", "../home"), ("OTTO_HOME", "../state")];
        let env = directories.iter().chain(variables).copied().collect();
        Settings::load(ChatFlags::default(), env, self.root.clone()).unwrap()
    }

    #[track_caller]
    fn assert_dags_directory(&self, variables: &[(&str, &str)], expected: &str) {
        assert_eq!(DagLayout::find(&self.load_settings(variables)).dags_directory, self.root.join(expected));
    }
}

#[test]
fn dags_directory_follows_airflow_precedence() {
    let fixture = ProjectFixture::new(&[("from_config/a", ""), ("from_dotenv/a", ""), ("from_shell/a", "")]);
    fixture.assert_dags_directory(&[], "");
    fixture.write_file("src/dags/a.py", "");
    fixture.assert_dags_directory(&[], "src/dags");
    fixture.write_file("airflow.cfg", "[core]\ndags_folder = ${AIRFLOW_HOME}/from_config\n");
    fixture.assert_dags_directory(&[], "from_config");
    fixture.write_file(".env", "AIRFLOW__CORE__DAGS_FOLDER=./from_dotenv\n");
    fixture.assert_dags_directory(&[], "from_dotenv");
    fixture.assert_dags_directory(&[("AIRFLOW__CORE__DAGS_FOLDER", "from_shell")], "from_shell");
}

#[test]
fn configured_dags_directory_must_exist_in_the_project() {
    let fixture = ProjectFixture::new(&[("dags/a.py", ""), ("../outside/a.py", "")]);
    for directory in ["/opt/airflow/dags", "../outside", "missing"] {
        fixture.write_file("airflow.cfg", &format!("[core]\ndags_folder = {directory}\n"));
        fixture.assert_dags_directory(&[("AIRFLOW__CORE__DAGS_FOLDER", directory)], "dags");
    }
}

#[test]
fn user_configuration_selects_both_the_project_and_its_dags_directory() {
    for (file, variables) in
        [("../home/airflow/airflow.cfg", &[][..]), ("../home/custom.ini", &[("AIRFLOW_CONFIG", "~/custom.ini")][..])]
    {
        let fixture = ProjectFixture::new(&[("pipelines/a.py", "")]);
        assert!(AirflowProject::discover(&fixture.load_settings(variables)).is_none());
        fixture.write_file(file, "[core]\ndags_folder: $HOME/../project/pipelines\n");
        assert_eq!(AirflowProject::discover(&fixture.load_settings(variables)).unwrap().root, fixture.root);
        fixture.assert_dags_directory(variables, "pipelines");
    }
}

#[test]
fn module_path_is_relative_to_the_parent_of_the_dags_directory() {
    let fixture = ProjectFixture::new(&[("airflow/dags/a.py", "")]);
    let expected = ["airflow/dags", "airflow/config", "airflow/plugins", "airflow", "airflow/src", ""];
    let layout = DagLayout::find(&fixture.load_settings(&[]));
    assert_eq!(layout.list_module_paths(), expected.map(|path| fixture.root.join(path)));
    assert_eq!(
        layout.relocate(Path::new("/copy")).list_module_paths(),
        expected.map(|path| Path::new("/copy").join(path))
    );
}

#[test]
fn linked_dags_directory_keeps_the_project_as_airflow_home() {
    let fixture = ProjectFixture::new(&[("../shared/pipelines/a.py", "")]);
    std::os::unix::fs::symlink("../shared/pipelines", fixture.root.join("dags")).unwrap();
    let layout = DagLayout::find(&fixture.load_settings(&[]));
    assert_eq!(layout.dags_directory, fixture.root.with_file_name("shared/pipelines"));
    assert_eq!(layout.airflow_home, fixture.root);
}

#[test]
fn file_outside_the_dags_directory_uses_its_outermost_dags_ancestor() {
    let fixture = ProjectFixture::new(&[("dags/a.py", "")]);
    let layout = DagLayout::find(&fixture.load_settings(&[]));
    for (file, expected) in [("dags/x/dags/a.py", "dags"), ("team/dags/x/dags/a.py", "team/dags"), ("a.py", "dags")] {
        assert_eq!(layout.select_for_file(&fixture.root.join(file)).dags_directory, fixture.root.join(expected));
    }
}

#[test]
fn airflowignore_matches_in_both_syntaxes_and_skips_comments() {
    let fixture = ProjectFixture::new(&[(".airflowignore", "drafts/ # (old)\n\n^test_.*\n")]);
    let rules = AirflowIgnore::read(&fixture.root);
    let matches = ["drafts/a.py", "test_a.py", "a.py"].map(|file| rules.is_ignored(&fixture.root.join(file)));
    assert_eq!((matches, rules.first_regex_line), ([true, true, false], Some(3)));
}

#[test]
fn options_follow_airflow_precedence() {
    let fixture = ProjectFixture::new(&[]);
    let read_timezone = |variables: &[(&str, &str)]| {
        let options = AirflowOptions::read(&fixture.root).with_environment(&fixture.load_settings(variables).env);
        options.get_value("core.default_timezone").map(str::to_owned)
    };
    for (file, text, expected) in [
        (".env.example", "AIRFLOW__CORE__DEFAULT_TIMEZONE=UTC", "UTC"),
        ("airflow.cfg", "[core]\nDefault_Timezone = Asia/Tokyo\n", "Asia/Tokyo"),
        ("Dockerfile", "ENV AIRFLOW__CORE__DEFAULT_TIMEZONE=UTC\nENV AIRFLOW__CORE__DEFAULT_TIMEZONE CET", "CET"),
        ("docker-compose.yml", "  AIRFLOW__CORE__DEFAULT_TIMEZONE: 'Europe/Oslo' # local", "Europe/Oslo"),
        (".env", "AIRFLOW__CORE__DEFAULT_TIMEZONE=\"America/Lima\"\r\n", "America/Lima"),
    ] {
        fixture.write_file(file, text);
        assert_eq!(read_timezone(&[]).as_deref(), Some(expected), "{file}");
    }
    assert_eq!(read_timezone(&[("AIRFLOW__CORE__DEFAULT_TIMEZONE", "EET")]).as_deref(), Some("EET"));
}

#[test]
fn variable_disables_an_option_that_a_section_enables() {
    let fixture =
        ProjectFixture::new(&[("helm/values.yaml", "config:\n  operators:\n    default_deferrable: 'True'\n")]);
    assert!(AirflowOptions::read(&fixture.root).is_enabled("operators.default_deferrable"));
    fixture.write_file(".env", "AIRFLOW__OPERATORS__DEFAULT_DEFERRABLE=False\n");
    assert!(!AirflowOptions::read(&fixture.root).is_enabled("operators.default_deferrable"));
}

#[test]
fn option_set_from_another_variable_has_no_known_value() {
    let fixture = ProjectFixture::new(&[(".env", "AIRFLOW__CORE__DEFAULT_TIMEZONE=${TZ}\n")]);
    let options = AirflowOptions::read(&fixture.root);
    assert_eq!((options.is_set("core.default_timezone"), options.get_value("core.default_timezone")), (true, None));
}

#[test]
fn pins_and_interpreter_select_the_same_virtualenv() {
    let fixture = ProjectFixture::new(&[]);
    for (virtualenv, version) in [("env", "2.9.3"), ("venv", "2.11.2"), (".venv", "3.1.0rc1")] {
        fixture.write_file(&format!("{virtualenv}/bin/python"), "");
        let site_packages = format!("{virtualenv}/lib/python3.12/site-packages");
        fixture.write_file(&format!("{site_packages}/apache_airflow-{version}.dist-info/METADATA"), "");
        let interpreter = PythonInterpreter::find(&fixture.load_settings(&[])).unwrap();
        assert_eq!(interpreter.airflow.as_deref(), Some(version));
        assert_eq!(VersionPins::read(&fixture.root).airflow_pin().unwrap().spec, version);
    }
}

#[test]
fn declared_packages_come_from_every_kind_of_requirement() {
    let fixture = ProjectFixture::new(&[
        ("requirements.txt", "Shop_Utils @ git+https://example.com/utils.git\nduckdb==1.0.0 --hash=sha256:00\n"),
        ("requirements/dev.txt", "pytest\n"),
        ("pyproject.toml", "[project]\nkeywords = [\"pandas\"]\ndependencies = [\"polars[all]>=1\"]\n"),
    ]);
    let pins = VersionPins::read(&fixture.root);
    let mut packages: Vec<_> = pins.list_declared_packages().collect();
    packages.sort_unstable();
    assert_eq!(packages, ["duckdb", "polars", "pytest", "shop-utils"]);
    assert_eq!(pins.find_effective_pin("duckdb").unwrap().spec, "==1.0.0");
}

#[test]
fn nearest_dbt_project_is_found() {
    let fixture = ProjectFixture::new(&[
        ("dbt_project.yml", "profile: outer\n"),
        ("shop/dbt_project.yml", "name: a\nprofile: shop\n"),
    ]);
    assert_eq!(DbtProject::find(&fixture.root.join("shop/models")).unwrap().profile.as_deref(), Some("shop"));
}
