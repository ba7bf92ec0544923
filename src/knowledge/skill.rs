//! Agent Skills: directories with a `SKILL.md`, and those built into Otto.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use serde::Deserialize;

use super::source::{SourceLoader, list_directory};
use crate::settings::Extension;
use crate::text::truncate_first_line;

const BUNDLED_SKILLS: [&str; 5] = [
    include_str!("skills/airflow-upgrade.md"),
    include_str!("skills/authoring-dags.md"),
    include_str!("skills/dbt-cosmos.md"),
    include_str!("skills/debugging-dags.md"),
    include_str!("skills/testing-dags.md"),
];
// Both limits come from the Agent Skills specification.
const MAX_NAME_CHARS: usize = 64;
const MAX_DESCRIPTION_CHARS: usize = 1024;
const MAX_BODY_BYTES: usize = 80_000;

#[derive(Clone, Debug, PartialEq)]
pub struct AgentSkill {
    pub name: String,
    pub description: String,
    /// The resolved `SKILL.md`. None for a bundled skill.
    pub file: Option<PathBuf>,
    /// Set by `disable-model-invocation`: the skill is used only when the user names it.
    pub is_manual_only: bool,
    pub body: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct FrontMatter {
    name: Option<String>,
    description: Option<String>,
    #[serde(default)]
    disable_model_invocation: bool,
}

impl AgentSkill {
    /// Returns the text that the model receives when the skill is used, truncated to `MAX_BODY_BYTES`.
    pub fn format_instructions(&self) -> String {
        let body = &self.body[..self.body.floor_char_boundary(MAX_BODY_BYTES)];
        let Some(file) = &self.file else { return body.to_owned() };
        let truncation_note =
            if body.len() < self.body.len() { " It is cut short here, so read the rest from there." } else { "" };
        format!(
            "This skill is {}, and paths in it start from its directory.{truncation_note}\n\n{body}",
            file.display()
        )
    }

    fn parse(text: &str, file: Option<PathBuf>) -> Result<Self> {
        let (yaml, body) =
            split_front_matter(text).context("it must start with `name` and `description` between two --- lines")?;
        let front_matter = parse_front_matter(yaml)?;
        let directory_name = || Some(file.as_deref()?.parent()?.file_name()?.to_str()?.to_owned());
        let name = front_matter
            .name
            .or_else(directory_name)
            .unwrap_or_default()
            .split_whitespace()
            .collect::<Vec<_>>()
            .join("-");
        ensure!(
            (1..=MAX_NAME_CHARS).contains(&name.chars().count()) && !name.contains(char::is_control),
            "its `name` must have 1 to {MAX_NAME_CHARS} characters"
        );
        let description = front_matter.description.unwrap_or_default().split_whitespace().collect::<Vec<_>>().join(" ");
        ensure!(!description.is_empty(), "it has no `description`. Add one that says when to use it");
        Ok(Self {
            name,
            description: truncate_first_line(&description, MAX_DESCRIPTION_CHARS),
            file,
            is_manual_only: front_matter.disable_model_invocation,
            body: body.trim().to_owned(),
        })
    }
}

/// The front matter and the body.
fn split_front_matter(text: &str) -> Option<(&str, &str)> {
    let (first_line, rest) = text.trim_start().split_once('\n')?;
    let is_fence = |line: &str| line.trim_end() == "---";
    let yaml_length: usize = rest.split_inclusive('\n').take_while(|line| !is_fence(line)).map(str::len).sum();
    let (yaml, fence_and_body) = rest.split_at(yaml_length);
    Some((yaml, fence_and_body.strip_prefix("---").filter(|_| is_fence(first_line))?))
}

/// Other agents accept `description: Use when: …` and `argument-hint: [from] [to]`, which YAML does not, so many
/// skills are written that way.
fn parse_front_matter(yaml: &str) -> Result<FrontMatter> {
    let is_plain_scalar = |value: &str| value.starts_with(|first_char| !"\"'>|".contains(first_char));
    let repair_line = |line: &str| match line.split_once(": ").map(|(key, value)| (key, value.trim())) {
        Some((key @ ("description" | "argument-hint"), value)) if is_plain_scalar(value) => {
            format!("{key}: >\n  {value}\n")
        }
        _ => format!("{line}\n"),
    };
    serde_saphyr::from_str(yaml).or_else(|error| {
        let make_error =
            |_| anyhow!("its front matter is not valid YAML ({})", truncate_first_line(&error.to_string(), 200));
        serde_saphyr::from_str(&yaml.lines().map(repair_line).collect::<String>()).map_err(make_error)
    })
}

/// Returns the skills sorted by name. Project skills override user skills, which override bundled ones.
pub(super) fn discover_skills(loader: &mut SourceLoader<'_>) -> Vec<AgentSkill> {
    let settings = loader.settings;
    let paths = &settings.paths;
    let get_shared_directory = |root: &Path| root.join(".agents/skills");
    let directories = [
        paths.project_config.join("skills"),
        get_shared_directory(&paths.project),
        paths.user_config.join("skills"),
        get_shared_directory(&paths.home),
    ];
    let custom_skills = directories
        .iter()
        .flat_map(|directory| list_directory(directory))
        .filter_map(|directory| load_skill(loader, &directory));
    let bundled_skills = BUNDLED_SKILLS
        .iter()
        .filter(|_| settings.has_extension(Extension::Skills))
        .filter_map(|text| AgentSkill::parse(text, None).ok());
    let is_allowed = |skill: &AgentSkill| {
        let allowed_names = settings.flags.allowed_skills.as_ref();
        allowed_names.is_none_or(|names| names.iter().any(|name| name.trim().eq_ignore_ascii_case(&skill.name)))
    };
    let mut skills_by_name = BTreeMap::new();
    for skill in custom_skills.chain(bundled_skills).filter(is_allowed) {
        skills_by_name.entry(skill.name.to_lowercase()).or_insert(skill);
    }
    for name in settings.flags.allowed_skills.iter().flatten().map(|name| name.trim()) {
        if !name.is_empty() && !skills_by_name.contains_key(&name.to_lowercase()) {
            loader.warnings.push(format!("--allowed-skills names {name:?}, which is no skill. Check the spelling."));
        }
    }
    skills_by_name.into_values().collect()
}

fn load_skill(loader: &mut SourceLoader<'_>, directory: &Path) -> Option<AgentSkill> {
    let path =
        ["SKILL.md", "skill.md", "SKILL.MD"].iter().map(|name| directory.join(name)).find(|path| path.exists())?;
    let (file, text) = loader.read_file(&path)?;
    loader.ok_or_warn(&path, AgentSkill::parse(&text, Some(file)))
}

/// Lists the skills that the model may load. Returns `None` if there are none.
pub(super) fn build_prompt_section(skills: &[AgentSkill]) -> Option<String> {
    let listed_skills = skills.iter().filter(|skill| !skill.is_manual_only);
    let lines: String = listed_skills.map(|skill| format!("\n- {}: {}", skill.name, skill.description)).collect();
    (!lines.is_empty()).then(|| format!("# Skills\nLoad one with `skill` before work that it covers.{lines}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_test_skill(yaml: &str) -> Result<AgentSkill> {
        AgentSkill::parse(
            &format!("---\n{yaml}\n---\n\nBody.\n\n---\nMore."),
            Some("/skills/directory/SKILL.md".into()),
        )
    }

    #[test]
    fn bundled_skills_parse_and_fit_prompt_budget() {
        let skills = BUNDLED_SKILLS.map(|text| AgentSkill::parse(text, None).unwrap());
        let byte_count = build_prompt_section(&skills).unwrap().len();
        assert!(byte_count <= 600, "{byte_count}");
    }

    #[test]
    fn description_accepts_nonstandard_yaml() {
        for description in ["Use when: late", "\"Use when: late\"", ">\n  Use when:\n  late", "Use when:\n  late"] {
            let skill = parse_test_skill(&format!("description: {description}\nlicense: MIT")).unwrap();
            assert_eq!(
                (skill.name.as_str(), skill.description.as_str()),
                ("directory", "Use when: late"),
                "{description}"
            );
            assert_eq!(skill.body, "Body.\n\n---\nMore.");
        }
    }

    #[test]
    fn invalid_skill_error_names_cause() {
        let get_error_message = |result: Result<AgentSkill>| result.unwrap_err().to_string();
        assert!(get_error_message(parse_test_skill("name: a")).contains("no `description`"));
        assert!(get_error_message(parse_test_skill("name: [a\ndescription: b")).contains("not valid YAML"));
        assert!(get_error_message(AgentSkill::parse("# Title\n---\n", None)).contains("between two --- lines"));
        assert!(
            get_error_message(AgentSkill::parse("---\nname: a\ndescription: b\n", None))
                .contains("between two --- lines")
        );
    }
}
