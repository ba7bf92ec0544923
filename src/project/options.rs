//! The Airflow options that a project's files and the user's environment set.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use super::list_relative_paths;
use crate::settings::file::read_text_or_empty;
use crate::settings::{Environment, Settings};

/// The directories, relative to the project root, where deployments keep their configuration.
const CONFIG_DIRECTORIES: [&str; 8] = ["", "config", "airflow", "docker", "deploy", "helm", "chart", "k8s"];
/// The files whose variables a local Airflow gets, in order of precedence.
const LOCAL_VARIABLE_FILES: [&str; 5] =
    [".env", "docker-compose.override.yml", "docker-compose.yml", "docker-compose.yaml", "Dockerfile"];

/// In order of precedence. As in Airflow, a variable overrides the configuration file.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum OptionSource {
    Environment,
    /// With the index in `LOCAL_VARIABLE_FILES`.
    LocalVariable(usize),
    OtherVariable,
    /// A section of `airflow.cfg`, or of the Helm values that generate it.
    Section,
    /// A file such as `.env.example`.
    Template,
}

/// It implements neither `Debug` nor `Serialize`, since `value` may be a secret.
#[derive(Clone)]
pub struct OptionAssignment {
    /// `section.option`, in lower case.
    pub option: String,
    /// Whether it is written as a variable, `AIRFLOW__SECTION__OPTION`.
    pub is_env_variable: bool,
    /// Relative to the project, if the file is in it.
    pub file: PathBuf,
    pub line: usize,
    value: String,
    source: OptionSource,
}

/// Every assignment of an option that was read. Options are named `section.option`, in lower case.
#[derive(Clone, Default)]
pub struct AirflowOptions(Vec<OptionAssignment>);

impl AirflowOptions {
    /// Reads the project's `airflow.cfg`, `.env` files, Dockerfiles, and Compose and Helm files.
    pub fn read(project: &Path) -> Self {
        let files = CONFIG_DIRECTORIES.into_iter().flat_map(|directory| list_relative_paths(project, directory));
        let mut files: Vec<_> = files.filter(|file| ConfigFormat::detect(file).is_some()).collect();
        files.sort();
        Self::read_files(project, files)
    }

    /// Reads `files`, which are absolute or relative to `root`. Among files of one kind, the first takes precedence.
    pub fn read_files(root: &Path, files: impl IntoIterator<Item = PathBuf>) -> Self {
        let mut options = Self::default();
        for file in files {
            options.add_file(&file, &read_text_or_empty(&root.join(&file)));
        }
        options
    }

    fn add_file(&mut self, file: &Path, text: &str) {
        // `AIRFLOW_CONFIG` can name a file with any extension.
        let (variables, sections): (Vec<_>, Vec<_>) = match ConfigFormat::detect(file) {
            Some(ConfigFormat::Yaml) => (parse_env_variables(text).collect(), parse_helm_values(text)),
            Some(ConfigFormat::Variables) => (parse_env_variables(text).collect(), Vec::new()),
            Some(ConfigFormat::Ini) | None => (Vec::new(), parse_ini(text)),
        };
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        let is_template = ["example", "sample", "template"].iter().any(|word| name.contains(word));
        let variable_source = (LOCAL_VARIABLE_FILES.iter().position(|local_file| file == Path::new(local_file)))
            .map_or(OptionSource::OtherVariable, OptionSource::LocalVariable);
        let start = self.0.len();
        for (parsed_options, source) in [(variables, variable_source), (sections, OptionSource::Section)] {
            self.0.extend(parsed_options.into_iter().map(|(line, option, value)| OptionAssignment {
                option: option.to_ascii_lowercase(),
                is_env_variable: source != OptionSource::Section,
                file: file.to_owned(),
                line,
                value: value.split(" #").next().unwrap_or_default().trim().trim_matches(['"', '\'']).to_owned(),
                source: if is_template { OptionSource::Template } else { source },
            }));
        }
        self.0[start..].sort_by_key(|assignment| assignment.line);
    }

    /// Adds the `AIRFLOW__SECTION__OPTION` variables of `env`, which override every file.
    pub fn with_environment(mut self, env: &Environment) -> Self {
        self.0.extend(env.iter().filter_map(|(name, value)| {
            let (section, option) = name.to_str()?.strip_prefix("AIRFLOW__")?.split_once("__")?;
            Some(OptionAssignment {
                option: format!("{section}.{option}").to_ascii_lowercase(),
                is_env_variable: true,
                file: PathBuf::new(),
                line: 0,
                value: value.to_str().filter(|value| !value.is_empty())?.to_owned(),
                source: OptionSource::Environment,
            })
        }));
        self
    }

    /// Lists the assignments in files, ordered by file and line.
    pub fn list_file_assignments(&self) -> impl Iterator<Item = &OptionAssignment> {
        self.0.iter().filter(|assignment| assignment.source != OptionSource::Environment)
    }

    /// Whether anything assigns `option`.
    pub fn is_set(&self, option: &str) -> bool {
        self.0.iter().any(|assignment| assignment.option == option)
    }

    /// Whether the effective value of `option` is one that Airflow reads as true.
    pub fn is_enabled(&self, option: &str) -> bool {
        self.get_value(option).is_some_and(|value| ["true", "t", "1"].contains(&value.to_ascii_lowercase().as_str()))
    }

    /// Returns the effective value of `option`, or `None` if it is unset or contains a variable or a placeholder.
    pub fn get_value(&self, option: &str) -> Option<&str> {
        self.list_values(&[option]).into_iter().next().filter(|value| !value.contains(['$', '{', '<']))
    }

    /// Lists every value assigned to one of `options`, in order of precedence.
    pub fn list_values(&self, options: &[&str]) -> Vec<&str> {
        self.sort_by_precedence(options).into_iter().map(|assignment| assignment.value.as_str()).collect()
    }

    /// Like `list_values`, but as absolute paths, with a leading `~`, `$HOME` or `$AIRFLOW_HOME` expanded.
    pub(super) fn list_paths(&self, option: &str, settings: &Settings) -> Vec<PathBuf> {
        let Settings { env, paths, .. } = settings;
        let to_path = |OptionAssignment { value, file, .. }: &OptionAssignment| {
            let (first_component, rest) = value.split_once('/').unwrap_or((value.as_str(), ""));
            paths.to_absolute(match first_component {
                "$HOME" | "${HOME}" => paths.home.join(rest),
                "$AIRFLOW_HOME" | "${AIRFLOW_HOME}" => {
                    env.get_path("AIRFLOW_HOME").unwrap_or_else(|| file.with_file_name("")).join(rest)
                }
                _ => PathBuf::from(value),
            })
        };
        self.sort_by_precedence(&[option]).into_iter().map(to_path).collect()
    }

    fn sort_by_precedence(&self, options: &[&str]) -> Vec<&OptionAssignment> {
        let mut assignments: Vec<_> = (self.0.iter())
            .filter(|assignment| options.contains(&assignment.option.as_str()) && !assignment.value.is_empty())
            .collect();
        // Within a file, a later line overrides an earlier one.
        for file_assignments in assignments.chunk_by_mut(|left, right| left.file == right.file) {
            file_assignments.reverse();
        }
        assignments.sort_by_key(|assignment| assignment.source);
        assignments
    }
}

/// Returns the name of the variable that sets `option`, such as `AIRFLOW__CORE__DAGS_FOLDER` for `core.dags_folder`.
pub fn format_option_variable(option: &str) -> String {
    format!("AIRFLOW__{}", option.replace('.', "__").to_ascii_uppercase())
}

enum ConfigFormat {
    Ini,
    Variables,
    Yaml,
}

impl ConfigFormat {
    fn detect(file: &Path) -> Option<Self> {
        let name = file.file_name()?.to_string_lossy().to_ascii_lowercase();
        if name.ends_with(".yaml") || name.ends_with(".yml") {
            Some(Self::Yaml)
        } else if name.contains("dockerfile") || name.contains(".env") {
            Some(Self::Variables)
        } else {
            (name == "airflow.cfg").then_some(Self::Ini)
        }
    }
}

/// The line number, `section.option` and the value.
type ParsedOption<'a> = (usize, String, &'a str);

fn enumerate_content_lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty() && !line.trim_start().starts_with(['#', ';']))
}

fn parse_env_variables(text: &str) -> impl Iterator<Item = ParsedOption<'_>> {
    static ENV_VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"AIRFLOW__([A-Z0-9_]+?)__([A-Z0-9_]+)["']?[ =:]*("[^"]*"|'[^']*'|[^ \t"',\\]*)"#)
            .expect("a valid pattern")
    });
    enumerate_content_lines(text).filter(|(_, line)| line.contains("AIRFLOW__")).flat_map(|(line_number, line)| {
        ENV_VARIABLE.captures_iter(line).map(move |captures| {
            let (_, [section, option, value]) = captures.extract();
            (line_number, format!("{section}.{option}"), value)
        })
    })
}

fn parse_ini(text: &str) -> Vec<ParsedOption<'_>> {
    let (mut section, mut options) = ("", Vec::new());
    for (line_number, line) in enumerate_content_lines(text) {
        if let Some(header) = line.strip_prefix('[') {
            section = header.trim_end().trim_end_matches(']');
        } else if let Some((option, value)) = line.split_once(['=', ':']) {
            options.push((line_number, format!("{section}.{}", option.trim()), value));
        }
    }
    options
}

/// Parses the chart's `config:` mapping of sections to options.
fn parse_helm_values(text: &str) -> Vec<ParsedOption<'_>> {
    let (mut path, mut options) = (Vec::<(usize, &str)>::new(), Vec::new());
    for (line_number, line) in enumerate_content_lines(text) {
        let Some((key, value)) = line.trim_start().split_once(':') else { continue };
        let indent = line.len() - line.trim_start().len();
        path.truncate(path.partition_point(|(outer_indent, _)| *outer_indent < indent));
        if let [.., (_, "config"), (_, section)] = path[..] {
            options.push((line_number, format!("{section}.{key}"), value));
        }
        path.push((indent, key));
    }
    options
}
