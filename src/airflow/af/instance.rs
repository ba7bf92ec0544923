//! `af instance`: lists Airflow instances and selects the project's current one.

use anyhow::Result;
use clap::Subcommand;
use serde_json::json;

use crate::airflow::report::AfReport;
use crate::airflow::{AirflowSession, InstanceSummary};
use crate::protocol::AirflowAccess;
use crate::text::render_table;

#[derive(Clone, Debug, Subcommand)]
pub enum InstanceCommand {
    /// List the instances that Otto knows
    List,
    /// Print the one in use
    Current,
    /// Use this one in this project from now on
    Use { name: String },
    /// Forget that choice
    Reset,
}

impl InstanceCommand {
    /// `use` and `reset` need write access; `list` and `current` only read.
    pub fn required_access(&self) -> AirflowAccess {
        if matches!(self, Self::List | Self::Current) { AirflowAccess::Read } else { AirflowAccess::Change }
    }

    pub(super) async fn run(&self, airflow: &AirflowSession) -> Result<AfReport> {
        match self {
            Self::List => {
                let summaries = airflow.list_instances().await?;
                let build_row = |summary: &InstanceSummary| {
                    vec![summary.name.clone(), summary.url.clone(), if summary.current { "yes" } else { "" }.into()]
                };
                let text = match summaries.is_empty() {
                    true => InstanceSummary::NO_INSTANCES_HINT.into(),
                    false => {
                        render_table(&["name", "url", "current"], &summaries.iter().map(build_row).collect::<Vec<_>>())
                    }
                };
                Ok(AfReport::new(text, json!({"instances": summaries})))
            }
            Self::Current => {
                let instance = airflow.resolve_instance(None).await?;
                Ok(AfReport::new(instance.to_string(), json!({"name": instance.name, "url": instance.address()})))
            }
            Self::Use { name } => {
                airflow.switch_instance(Some(name)).await?;
                let is_overridden = airflow.settings.env.get("AIRFLOW_API_URL").is_some() && name != "env";
                let caveat = if is_overridden {
                    " In later commands and chats, AIRFLOW_API_URL comes first while it is set."
                } else {
                    ""
                };
                Ok(AfReport::new(format!("This project now uses {name}.{caveat}"), json!({"name": name})))
            }
            Self::Reset => {
                airflow.switch_instance(None).await?;
                Ok(AfReport::new("Otto will choose the instance again.", json!({"name": null})))
            }
        }
    }
}
