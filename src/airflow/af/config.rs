//! `af config`: shows settings, connections, variables, pools, plugins and providers, with secrets redacted.

use anyhow::Result;
use clap::Subcommand;
use serde_json::{Value, json};

use super::listing::PagingArgs;
use super::{AfContext, parse_id};
use crate::airflow::client::ApiRequest;
use crate::airflow::mask::AirflowRedactor;
use crate::airflow::report::{AfReport, format_field};
use crate::text::truncate_end;

#[derive(Clone, Debug, Subcommand)]
pub enum ConfigCommand {
    /// Print Airflow's settings, where it exposes them
    Show {
        /// Only this section, such as core
        section: Option<String>,
    },
    /// Print Airflow's version
    Version,
    /// List the connections in Airflow's database
    Connections(PagingArgs),
    /// Show one connection
    Connection {
        #[arg(value_parser = parse_id)]
        id: String,
    },
    /// List the variables in Airflow's database
    Variables(PagingArgs),
    /// Show one variable
    Variable {
        #[arg(value_parser = parse_id)]
        key: String,
    },
    /// List pools and their use
    Pools(PagingArgs),
    /// Show one pool
    Pool {
        #[arg(value_parser = parse_id)]
        name: String,
    },
    /// List plugins
    Plugins(PagingArgs),
    /// List the installed providers
    Providers,
}

impl ConfigCommand {
    pub(super) async fn run(&self, session: &AfContext) -> Result<AfReport> {
        let list_records = async |key: &str, paging: &PagingArgs, columns| {
            session.list_records(&ApiRequest::get(&[key]), key, *paging, columns).await
        };
        match self {
            Self::Show { section } => show_config(session, section.as_deref()).await,
            Self::Version => Ok(AfReport::new(&session.client.version, json!({"version": session.client.version}))),
            Self::Connections(paging) => {
                list_records("connections", paging, "id=connection_id type=conn_type host port schema login extra")
                    .await
            }
            Self::Connection { id } => session.show_record(&ApiRequest::get(&["connections", id])).await,
            Self::Variables(paging) => list_records("variables", paging, "key value description").await,
            Self::Variable { key } => session.show_record(&ApiRequest::get(&["variables", key])).await,
            Self::Pools(paging) => {
                list_records("pools", paging, "name slots running=running_slots queued=queued_slots open=open_slots")
                    .await
            }
            Self::Pool { name } => session.show_record(&ApiRequest::get(&["pools", name])).await,
            Self::Plugins(paging) => list_records("plugins", paging, "name source").await,
            Self::Providers => list_records("providers", &PagingArgs::ALL, "package=package_name version").await,
        }
    }
}

async fn show_config(session: &AfContext, section: Option<&str>) -> Result<AfReport> {
    let mut config: Value =
        session.client.fetch_json(&ApiRequest::get(&["config"]).with_params("section", section)).await?;
    AirflowRedactor::default().redact_json(&mut config);
    let mut lines = Vec::new();
    for section in config["sections"].as_array().into_iter().flatten() {
        lines.push(format!("[{}]", format_field("", &section["name"])));
        let options = section["options"].as_array().into_iter().flatten();
        let options = options.map(|option| (format_field("", &option["key"]), format_field("", &option["value"])));
        lines.extend(
            options
                .filter(|(_, value)| !value.is_empty())
                .map(|(key, value)| format!("{key} = {}", truncate_end(&value, 300))),
        );
    }
    Ok(AfReport::new(lines.join("\n"), config))
}
