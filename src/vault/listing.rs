//! The lists that `/files` and `otto files` both show, with their filter and order.

use std::cmp::Reverse;
use std::path::Path;

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use super::{ChangeCause, ChangeRecord, HistoryScope, RETENTION_DAYS, Vault, describe};
use crate::text::format_count;

#[derive(Clone, Copy)]
pub enum ListingKind<'a> {
    Changed(HistoryScope<'a>),
    /// Of one absolute path, or of every file in the project.
    Versions(Option<&'a Path>),
    Trash,
}

#[derive(Clone, Debug, Serialize)]
pub struct ListingRow {
    /// The id of the state before the change, which a restore accepts.
    pub id: i64,
    pub path: String,
    pub state: String,
    pub size: u64,
    pub time: Timestamp,
    pub expires: Timestamp,
    #[serde(skip)]
    pub record: ChangeRecord,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum ListingOrder {
    #[default]
    Newest,
    Name,
    Size,
}

impl ListingOrder {
    /// Keeps the rows whose paths hold every word of `filter`, in any case, and sorts them.
    pub fn filter_and_sort(self, rows: &mut Vec<ListingRow>, filter: &str) {
        let filter = filter.to_lowercase();
        rows.retain(|row| filter.split_whitespace().all(|word| row.path.to_lowercase().contains(word)));
        rows.sort_by_key(|row| Reverse((row.time, row.id)));
        match self {
            Self::Newest => {}
            Self::Name => rows.sort_by_cached_key(|row| row.path.to_lowercase()),
            Self::Size => rows.sort_by_key(|row| Reverse(row.size)),
        }
    }
}

impl Vault {
    /// The unsorted rows of the listing `kind`.
    pub fn list_rows(&self, kind: ListingKind) -> Result<Vec<ListingRow>> {
        let create_row = |state: String, size: u64, record: ChangeRecord| ListingRow {
            id: record.id,
            path: describe::format_path(&self.settings.paths, &record.change),
            state,
            size,
            time: record.time,
            expires: record.time + SignedDuration::from_hours(24 * RETENTION_DAYS),
            record,
        };
        let to_change_row = |record: ChangeRecord| {
            let state = match (record.change.before.exists(), record.change.after.exists()) {
                _ if record.cause == ChangeCause::Unattributed => "unattributed",
                (false, _) => "created",
                (true, true) => "changed",
                (true, false) => "deleted",
            };
            create_row(state.into(), record.change.after.size(), record)
        };
        let to_version_row = |record: ChangeRecord| {
            create_row(format!("before {}", record.cause.as_str()), record.change.before.size(), record)
        };
        let to_trash_row = |(record, size): (ChangeRecord, u64)| {
            let age_days = record.time.duration_until(self.settings.clock.now()).as_hours() / 24;
            create_row(format!("{} left", format_count((RETENTION_DAYS - age_days) as usize, "day")), size, record)
        };
        Ok(match kind {
            ListingKind::Changed(scope) => self.list_changes(scope)?.into_iter().map(to_change_row).collect(),
            ListingKind::Versions(Some(path)) => self.list_versions(path)?.into_iter().map(to_version_row).collect(),
            ListingKind::Versions(None) => self.list_all_versions()?.into_iter().map(to_version_row).collect(),
            ListingKind::Trash => self.list_trash()?.into_iter().map(to_trash_row).collect(),
        })
    }
}
