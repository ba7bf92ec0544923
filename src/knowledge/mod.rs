//! User-provided context for the model: instruction files, memory and skills.
//!
//! Nothing is cached, so an edit takes effect in the next chat or at the next use of a skill.

mod memory;
mod skill;
mod source;

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

pub use memory::MemoryScope;
pub(crate) use memory::move_project_memory;
pub use skill::AgentSkill;

use crate::protocol::{MessageAttachment, UserMessage};
use crate::settings::{Extension, Settings};
use source::SourceLoader;

/// In each directory, the first that exists.
const INSTRUCTION_FILES: [&str; 2] = ["AGENTS.md", "CLAUDE.md"];

pub struct KnowledgeBase {
    settings: Arc<Settings>,
}

impl KnowledgeBase {
    pub fn new(settings: Arc<Settings>) -> Self {
        Self { settings }
    }

    /// Builds the end of the system prompt from disk: instruction files, memory, and the skills' names and
    /// descriptions.
    pub fn build_prompt(&self) -> String {
        self.assemble_prompt(&mut SourceLoader::new(&self.settings))
    }

    /// Returns the available skills, sorted by name.
    pub fn list_skills(&self) -> Vec<AgentSkill> {
        skill::discover_skills(&mut SourceLoader::new(&self.settings))
    }

    /// Looks up a skill case-insensitively. The error lists the available skills.
    pub fn find_skill(&self, name: &str) -> Result<AgentSkill> {
        let skills = self.list_skills();
        let names = skills.iter().map(|skill| skill.name.as_str()).collect::<Vec<_>>().join(", ");
        let matched_skill = skills.into_iter().find(|skill| skill.name.eq_ignore_ascii_case(name));
        matched_skill.with_context(|| match names.as_str() {
            "" => format!("There is no skill called {name:?}, nor any other."),
            names => format!("There is no skill called {name:?}. The skills are: {names}."),
        })
    }

    /// Returns a message for each skill or file that could not be loaded.
    pub fn collect_warnings(&self) -> Vec<String> {
        let mut loader = SourceLoader::new(&self.settings);
        self.assemble_prompt(&mut loader);
        loader.warnings
    }

    /// The resolved file to which notes of this scope are added.
    pub fn resolve_memory_file(&self, scope: MemoryScope) -> Result<std::path::PathBuf> {
        let path = scope.get_index_path(&self.settings.paths);
        source::resolve_safe_path(&self.settings, &path)
            .with_context(|| format!("cannot use {}", self.settings.paths.display_path(&path)))
    }

    /// Attaches the prompt for a message that starts with `/skill:NAME`, `/remember` or `/bootstrap`. Any other message
    /// is unchanged.
    pub fn expand_slash_command(&self, message: &mut UserMessage) -> Result<()> {
        let command = message.text.split_whitespace().next().unwrap_or_default();
        let text = match command {
            "/remember" => self.build_memory_prompt(include_str!("prompts/remember.md"))?,
            "/bootstrap" => self.build_memory_prompt(include_str!("prompts/bootstrap.md"))?,
            _ => match command.strip_prefix("/skill:") {
                Some(name) => self.find_skill(name)?.format_instructions(),
                None => return Ok(()),
            },
        };
        // A message that was returned to the message box after a stop already has the attachment.
        let label = command.trim_start_matches('/').to_owned();
        message.attachments.retain(
            |existing| !matches!(existing, MessageAttachment::Text { label: existing, .. } if *existing == label),
        );
        message.attachments.push(MessageAttachment::Text { label, text });
        Ok(())
    }

    fn build_memory_prompt(&self, task: &str) -> Result<String> {
        ensure!(
            self.settings.has_extension(Extension::Memory),
            "Memory is turned off. Start Otto with --extension memory."
        );
        Ok(format!("{task}\n{}", include_str!("prompts/notes.md")))
    }

    fn assemble_prompt(&self, loader: &mut SourceLoader<'_>) -> String {
        let mut parts = self.load_instructions(loader);
        if self.settings.has_extension(Extension::Memory) {
            parts.extend(memory::build_prompt_sections(loader));
        }
        parts.extend(skill::build_prompt_section(&skill::discover_skills(loader)));
        parts.join("\n\n")
    }

    /// Ordered from the most general to the nearest directory, so that the nearest takes precedence.
    fn load_instructions(&self, loader: &mut SourceLoader<'_>) -> Vec<String> {
        let paths = &self.settings.paths;
        let directories: Vec<&Path> = paths.cwd.ancestors().chain([paths.user_config.as_path()]).collect();
        let load_from_directory = |directory: &Path| {
            let path = INSTRUCTION_FILES.iter().map(|name| directory.join(name)).find(|path| path.exists())?;
            let text = loader.read_for_prompt(&path)?;
            Some(format!("# Instructions from {}\n\n{text}", paths.display_path(&path)))
        };
        directories.into_iter().rev().filter_map(load_from_directory).collect()
    }
}
