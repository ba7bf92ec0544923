//! Paging options, and the rendering of records as a table with a hint for the next page.

use anyhow::Result;
use clap::Args;
use serde_json::{Value, json};

use super::AfContext;
use crate::airflow::RecordPage;
use crate::airflow::client::ApiRequest;
use crate::airflow::mask::AirflowRedactor;
use crate::airflow::report::{AfReport, format_field};
use crate::text::render_table;

#[derive(Clone, Copy, Debug, Args)]
pub struct PagingArgs {
    /// How many to list, up to 10000
    #[arg(short, long, value_name = "N", default_value_t = 100, value_parser = clap::value_parser!(u16).range(1..=10000))]
    limit: u16,
    /// How many to skip
    #[arg(short, long, value_name = "N", default_value_t = 0)]
    offset: u32,
}

impl PagingArgs {
    pub const ALL: Self = Self { limit: 10000, offset: 0 };

    pub fn limit(self) -> usize {
        self.limit.into()
    }

    pub fn offset(self) -> usize {
        self.offset as usize
    }

    /// Builds a report from `body`, with a paging hint if more records exist, and the items of `page` as JSON under
    /// `key`.
    pub fn build_report(self, key: &str, body: String, page: RecordPage<Value>) -> AfReport {
        let (noun, total, end) = (key.replace('_', " "), page.total, self.offset() + page.items.len());
        let text = match (page.items.len(), end < total) {
            (0, _) if total > 0 => format!("There are only {total} {noun}."),
            (0, _) => format!("No {noun}."),
            (_, true) => format!("{body}\n{}-{end} of {total} {noun}; --offset {end} gives the next.", self.offset + 1),
            (_, false) => body,
        };
        let mut json = json!({format!("total_{key}"): total, "returned_count": page.items.len()});
        json[key] = page.items.into();
        AfReport::new(text, json)
    }
}

/// Renders `records` as a table. `columns` holds space-separated `heading=field` or `field` entries; `a|b` selects the
/// first field that the record has.
pub fn render_records(records: &[Value], columns: &str) -> String {
    let columns = columns.split(' ').map(|column| column.split_once('=').unwrap_or((column, column)));
    let (headings, columns): (Vec<_>, Vec<_>) = columns.unzip();
    let build_row = |record: &Value| {
        let find_field =
            |names: &str| names.split('|').find_map(|name| Some((name.to_owned(), record.get(name)?.clone())));
        let fields: Vec<_> = columns.iter().map(|names| find_field(names).unwrap_or_default()).collect();
        let mut redacted_fields = Value::from_iter(fields.iter().cloned());
        AirflowRedactor::default().redact_json(&mut redacted_fields);
        fields.iter().map(|(name, _)| format_field(name, &redacted_fields[name])).collect()
    };
    render_table(&headings, &records.iter().map(build_row).collect::<Vec<_>>())
}

impl AfContext {
    /// Fetches the records under `key` that `paging` selects and renders them as a table of `columns`.
    pub async fn list_records(
        &self,
        request: &ApiRequest,
        key: &str,
        paging: PagingArgs,
        columns: &str,
    ) -> Result<AfReport> {
        let page = self.client.fetch_records(request, key, paging.offset(), paging.limit()).await?;
        Ok(paging.build_report(key, render_records(&page.items, columns), page))
    }

    /// Like `list_records`, for endpoints without pagination, where Airflow 2 rejects `limit` and `offset`.
    pub async fn list_unpaged(&self, request: &ApiRequest, key: &str, columns: &str) -> Result<AfReport> {
        let mut body: Value = self.client.fetch_json(request).await?;
        let items: Vec<_> = serde_json::from_value(body.get_mut(key).map(Value::take).unwrap_or_default())?;
        Ok(PagingArgs::ALL.build_report(key, render_records(&items, columns), RecordPage { total: items.len(), items }))
    }
}
