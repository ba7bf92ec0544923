//! A declared Dag, and what its arguments imply.

use std::collections::BTreeSet;

use crate::dags::check::diagnostic::FileRange;
use crate::dags::check::value::{
    AbstractDict, AbstractValue, CallArguments, DictEntry, PLACEHOLDER, get_unqualified_name,
};

pub struct DagDeclaration<'a> {
    pub arguments: AbstractDict<'a>,
    pub location: FileRange,
    /// Whether the call at `location` creates only this Dag, so that a rewrite there affects no other.
    pub has_unique_call_site: bool,
    /// Whether the call at `location` has a `start_date`, directly or in `default_args`.
    pub is_declared_with_start_date: bool,
    /// The context keys read by its tasks whose values change when there is no data interval.
    pub interval_keys: BTreeSet<String>,
    /// The key and location of the first read in its tasks that requires a logical date.
    pub logical_date_read: Option<(String, FileRange)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ScheduleKind {
    /// `None`, or assets.
    Dateless,
    Cron,
    Delta,
    Timetable,
    /// `@once`, `@continuous` or unknown.
    Other,
}

impl<'a> DagDeclaration<'a> {
    pub fn new(arguments: &CallArguments<'a>, location: FileRange, has_unique_call_site: bool) -> Self {
        let mut keywords = arguments.keywords.clone();
        keywords.is_open |= arguments.positional.len() > 2;
        let dag = Self {
            arguments: keywords,
            location,
            has_unique_call_site,
            is_declared_with_start_date: false,
            interval_keys: BTreeSet::new(),
            logical_date_read: None,
        };
        Self { is_declared_with_start_date: dag.get_start_date().is_some(), ..dag }
    }

    pub fn get_schedule_entry(&self) -> Option<&DictEntry<'a>> {
        ["timetable", "schedule", "schedule_interval"].into_iter().find_map(|key| self.arguments.get_entry(key))
    }

    /// Classifies the `timetable`, `schedule` or `schedule_interval` argument.
    pub fn get_schedule_kind(&self) -> ScheduleKind {
        let Some(entry) = self.get_schedule_entry() else {
            return if self.arguments.is_open { ScheduleKind::Other } else { ScheduleKind::Dateless };
        };
        match &entry.value {
            AbstractValue::None | AbstractValue::List(_) => ScheduleKind::Dateless,
            AbstractValue::Text(text) if matches!(&*text.join_fragments(), "@once" | "@continuous" | PLACEHOLDER) => {
                ScheduleKind::Other
            }
            AbstractValue::Text(_) => ScheduleKind::Cron,
            AbstractValue::Instance(..) => ScheduleKind::Timetable,
            AbstractValue::Object(object) => match get_unqualified_name(&object.class) {
                "timedelta" | "relativedelta" | "duration" | "Duration" => ScheduleKind::Delta,
                "OnceTimetable" | "ContinuousTimetable" | "EventsTimetable" => ScheduleKind::Other,
                "DatasetOrTimeSchedule" | "AssetOrTimeSchedule" => ScheduleKind::Timetable,
                name if name.starts_with("Dataset") || name.starts_with("Asset") || name == "NullTimetable" => {
                    ScheduleKind::Dateless
                }
                name if name.ends_with("Timetable") => ScheduleKind::Timetable,
                _ => ScheduleKind::Other,
            },
            _ => ScheduleKind::Other,
        }
    }

    /// Returns the entries of `default_args`.
    pub fn get_default_args(&self) -> AbstractDict<'a> {
        self.arguments.get("default_args").map_or_default(AbstractValue::to_keywords)
    }

    pub fn get_start_date(&self) -> Option<DictEntry<'a>> {
        self.arguments
            .get_entry("start_date")
            .cloned()
            .or_else(|| self.get_default_args().get_entry("start_date").cloned())
    }

    /// The time zone in which Airflow reads the cron expression, if the `start_date` shows it.
    pub fn get_time_zone(&self) -> Option<String> {
        let AbstractValue::Object(date) = self.get_start_date()?.value else { return None };
        match date.arguments.keywords.get("tz").or(date.arguments.keywords.get("tzinfo")) {
            None if matches!(get_unqualified_name(&date.class), "datetime" | "days_ago") => Some("UTC".to_owned()),
            None if get_unqualified_name(&date.class) == "today" => {
                Some(date.arguments.first_positional().as_constant()?.into_owned())
            }
            Some(AbstractValue::ExternalName(zone)) if get_unqualified_name(zone).eq_ignore_ascii_case("utc") => {
                Some("UTC".to_owned())
            }
            Some(AbstractValue::Object(zone)) => Some(zone.arguments.first_positional().as_constant()?.into_owned()),
            zone => Some(zone?.as_constant()?.into_owned()),
        }
    }
}
