//! The per-chat services and the per-call context that tools use.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Result;
use tokio_util::sync::CancellationToken;

use super::ReadOnlyContext;
use super::files::ObservedFiles;
use crate::airflow::AirflowSession;
use crate::dags::DagImporter;
use crate::knowledge::KnowledgeBase;
use crate::mcp::McpServers;
use crate::process::JobRegistry;
use crate::secrets::Redactor;
use crate::settings::{Settings, WorkspaceRoots};
use crate::vault::{ChangeOrigin, Vault};

/// The services of one open chat. Construction does almost no I/O: each service starts on first use.
pub struct Workspace {
    pub settings: Arc<Settings>,
    pub workspace_roots: WorkspaceRoots,
    pub vault: Vault,
    pub jobs: JobRegistry,
    pub airflow: AirflowSession,
    pub importer: DagImporter,
    pub knowledge: KnowledgeBase,
    pub mcp: McpServers,
    pub redactor: Redactor,
    pub observed_files: ObservedFiles,
    attached_files: Mutex<HashSet<PathBuf>>,
}

impl Workspace {
    /// Creates the services for a chat, with a new scratch directory.
    pub fn new(settings: Arc<Settings>) -> Result<Arc<Self>> {
        let workspace_roots = WorkspaceRoots::new(&settings)?;
        Ok(Arc::new(Self {
            vault: Vault::new(settings.clone()),
            jobs: JobRegistry::default(),
            airflow: AirflowSession::new(settings.clone(), workspace_roots.clone()),
            importer: DagImporter::new(settings.clone(), workspace_roots.clone()),
            knowledge: KnowledgeBase::new(settings.clone()),
            mcp: McpServers::new(settings.clone())?,
            redactor: settings.create_redactor(),
            observed_files: ObservedFiles::default(),
            attached_files: Mutex::default(),
            workspace_roots,
            settings,
        }))
    }

    /// Records that the user attached the resolved `path`, so that reading it is not redacted.
    pub fn mark_attached(&self, path: PathBuf) {
        self.attached_files.lock().unwrap_or_else(PoisonError::into_inner).insert(path);
    }

    /// Whether `mark_attached` has recorded `path`.
    pub fn is_attached(&self, path: &Path) -> bool {
        self.attached_files.lock().unwrap_or_else(PoisonError::into_inner).contains(path)
    }

    /// Ends every process that the chat started, and removes its scratch directory.
    pub async fn close(&self) {
        tokio::join!(self.jobs.close(), self.importer.close(), self.mcp.close_all());
        // Views and background tasks may hold `workspace_roots` until the process exits, so its destructor may never
        // run.
        let _ = std::fs::remove_dir_all(self.workspace_roots.scratch());
    }
}

/// The context of an authorized call's action.
#[derive(Clone)]
pub struct ToolContext {
    pub workspace: Arc<Workspace>,
    /// The chat and turn that the vault attributes changes to.
    pub origin: ChangeOrigin,
    pub accepts_images: bool,
    pub cancel: CancellationToken,
    /// Streams partial output to the UI. Call it at most a few times per second.
    pub emit_live_output: Arc<dyn Fn(String) + Send + Sync>,
    /// Set by the engine, before the call runs, if the user has attached or approved the secret that it reads.
    pub is_disclosed: bool,
}

impl ToolContext {
    /// Returns the view in which calls are prepared.
    pub fn to_read_only(&self) -> ReadOnlyContext {
        ReadOnlyContext::new(self.workspace.clone())
    }

    /// The redactor for this call's output, or `None` if the output is disclosed.
    ///
    /// The engine redacts every result. A tool needs this only to redact a text before it truncates it.
    pub fn get_output_redactor(&self) -> Option<&Redactor> {
        (!self.is_disclosed).then_some(&self.workspace.redactor)
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::policy::list_rules;
    use crate::settings::ChatFlags;
    use crate::tools::create_builtin_tools;

    #[tokio::test]
    async fn deny_rule_may_name_each_built_in_tool_and_any_mcp_tool() {
        let directory = tempfile::tempdir().unwrap();
        let root = directory.path().canonicalize().unwrap();
        let (home, project) = (root.join("home"), root.join("project"));
        fs::create_dir_all(home.join(".astro/otto")).unwrap();
        fs::create_dir(&project).unwrap();
        let variables = [("HOME", home.clone()), ("OTTO_HOME", root.join("state"))];
        let settings = Settings::load(ChatFlags::default(), variables.into_iter().collect(), project).unwrap();
        let tools = create_builtin_tools(&Workspace::new(settings.clone()).unwrap());
        let mut rules: Vec<String> = tools.iter().map(|tool| tool.name().to_owned()).collect();
        rules.extend(["mcp__docs", "*__drop*", "Web*", "WebSearch"].map(String::from));
        let rule_file = serde_json::json!({"rules": {"deny": rules}});
        fs::write(home.join(".astro/otto/permissions.json"), rule_file.to_string()).unwrap();
        assert_eq!(list_rules(&settings).unwrap().len(), rules.len());
    }
}
