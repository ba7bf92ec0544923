//! Tools. A tool first *prepares* a call, with a [`ReadOnlyContext`]. The action receives the full [`ToolContext`] in
//! [`run_call`], which takes only a call that the permission engine has authorized.

mod af;
mod bash;
mod call;
pub mod dags;
mod delete;
mod edit;
mod files;
mod find;
mod grep;
mod locations;
mod ls;
pub mod mcp;
mod mkdir;
mod project_map;
mod read;
mod read_only;
mod remember;
mod skill;
mod spec;
mod versions;
mod webfetch;
mod workspace;
mod write;

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use serde_json::Value;

pub use bash::run_user_command;
pub use call::{PreparedCall, ToolOutput, run_call};
pub use read_only::ReadOnlyContext;
pub use spec::{build_spec, parse_arguments};
pub use workspace::{ToolContext, Workspace};

use crate::protocol::ToolSpec;
use crate::settings::Extension;

#[async_trait]
pub trait Tool: Send + Sync {
    fn name(&self) -> &str;

    /// Generates the schema, so it is called only when a prompt prefix is built.
    fn get_spec(&self) -> ToolSpec;

    /// Whether workers get this tool. The permission engine still denies them any call that is not read-only.
    fn is_available_to_workers(&self) -> bool {
        false
    }

    /// Whether the rest of a reply's calls still run when the user declines one to this tool.
    fn is_independent(&self) -> bool {
        false
    }

    /// Whether the arguments may contain a redaction placeholder. Otherwise the engine refuses the call, since the
    /// tool would write or send the placeholder in place of the credential.
    fn accepts_placeholders(&self) -> bool {
        false
    }

    /// Computes the call's effects without performing them. An error goes to the model, so it should explain the
    /// correct usage. Before authorization, an error must not reveal the content of a file that may be a secret.
    async fn prepare_call(&self, arguments: Value, context: &ReadOnlyContext) -> Result<PreparedCall>;
}

/// The tools that act on files, processes and services. The engine adds those that act on the chat itself.
pub fn create_builtin_tools(workspace: &Workspace) -> Vec<Arc<dyn Tool>> {
    let mut tools: Vec<Arc<dyn Tool>> = vec![
        Arc::new(read::ReadTool),
        Arc::new(write::WriteTool),
        Arc::new(edit::EditTool),
        Arc::new(bash::BashTool),
        Arc::new(grep::GrepTool),
        Arc::new(find::FindTool),
        Arc::new(ls::LsTool),
        Arc::new(project_map::ProjectMapTool),
        Arc::new(locations::LocationsTool),
        Arc::new(mkdir::MkdirTool),
        Arc::new(delete::DeleteTool),
        Arc::new(versions::VersionsTool),
        Arc::new(af::AfTool),
        Arc::new(dags::DagsTool),
        Arc::new(webfetch::WebFetchTool),
        Arc::new(skill::SkillTool),
    ];
    if workspace.settings.has_extension(Extension::Memory) {
        tools.push(Arc::new(remember::RememberTool));
    }
    tools
}
