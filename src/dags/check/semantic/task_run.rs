//! What the task that is being interpreted has read from its context and from XCom.

use std::collections::HashSet;

use crate::dags::check::diagnostic::FileRange;
use crate::dags::check::value::{AbstractValue, DagId};
use crate::dags::facts::SymbolHistory;
use crate::dags::python::ByteSpan;

/// The state of one task or of one Dag's callbacks.
#[derive(Default)]
pub struct TaskRun {
    dag: Option<DagId>,
    missing_values: Vec<MissingValue>,
    is_date_checked: bool,
    keys_read: HashSet<String>,
    keys_pushed: HashSet<String>,
    /// The key, if it is constant, and the location of each `xcom_pull` without `task_ids`.
    unscoped_pulls: Vec<(Option<String>, FileRange)>,
}

/// A context value that will silently be `None` or a default, and how the code has used it.
pub struct MissingValue {
    pub key: String,
    pub location: FileRange,
    pub site: ReadSite,
    pub cause: MissingValueCause,
    pub is_used: bool,
    /// Whether the code handles `None`.
    pub is_tested: bool,
    /// Whether a use raises on `None`.
    pub is_dereferenced: bool,
}

#[derive(Clone, Copy)]
pub enum MissingValueCause {
    NoLogicalDate,
    /// The target release lacks the key.
    KeyRemoved(SymbolHistory),
}

/// The syntax that reads a context key, which determines the fix for it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ReadSite {
    Expression,
    /// A parameter of the function with this span.
    Parameter(ByteSpan),
    Template,
}

impl TaskRun {
    pub fn new(dag: Option<DagId>) -> Self {
        Self { dag, ..Self::default() }
    }

    pub fn dag(&self) -> Option<DagId> {
        self.dag
    }

    pub fn missing_values(&self) -> &[MissingValue] {
        &self.missing_values
    }

    /// Whether the code has tested for a logical date.
    pub fn is_date_checked(&self) -> bool {
        self.is_date_checked
    }

    pub fn has_read_key(&self, key: &str) -> bool {
        self.keys_read.contains(key)
    }

    /// Whether the task pushes the XCom `key`, or any XCom if `key` is unknown.
    pub fn may_push_key(&self, key: Option<&str>) -> bool {
        key.map_or(!self.keys_pushed.is_empty(), |key| self.keys_pushed.contains(key))
    }

    pub fn unscoped_pulls(&self) -> &[(Option<String>, FileRange)] {
        &self.unscoped_pulls
    }

    pub fn set_date_checked(&mut self, is_date_checked: bool) {
        self.is_date_checked = is_date_checked;
    }

    pub fn record_key_read(&mut self, key: &str) {
        self.keys_read.insert(key.to_owned());
    }

    pub fn record_xcom_push(&mut self, key: String) {
        self.keys_pushed.insert(key);
    }

    pub fn record_unscoped_pull(&mut self, key: Option<String>, location: FileRange) {
        self.unscoped_pulls.push((key, location));
    }

    /// Records a missing value for `key`, and returns the abstract value that tracks its uses.
    pub fn add_missing_value<'a>(
        &mut self,
        key: &str,
        location: FileRange,
        site: ReadSite,
        cause: MissingValueCause,
    ) -> AbstractValue<'a> {
        self.missing_values.push(MissingValue {
            key: key.to_owned(),
            location,
            site,
            cause,
            // A parameter is used only once the function's body reads it.
            is_used: !matches!(site, ReadSite::Parameter(_)),
            is_tested: false,
            is_dereferenced: false,
        });
        AbstractValue::Missing(self.missing_values.len() - 1)
    }

    /// Sets `is_used` if `value` is a missing value.
    pub fn set_used(&mut self, value: &AbstractValue, is_used: bool) {
        if let Some(missing_value) = self.get_missing_value(value) {
            missing_value.is_used = is_used;
        }
    }

    /// Records that the code tests `value`, and so handles `None`.
    pub fn mark_tested(&mut self, value: &AbstractValue) {
        if let Some(missing_value) = self.get_missing_value(value) {
            missing_value.is_tested = true;
            self.is_date_checked |= matches!(missing_value.cause, MissingValueCause::NoLogicalDate);
        }
    }

    pub(super) fn mark_dereferenced(&mut self, value: &AbstractValue, is_caught: bool, is_airflow_3_code: bool) {
        match self.get_missing_value(value) {
            Some(missing_value) if is_caught => missing_value.is_tested = true,
            // Airflow 3 code that reads an optional date may rely on being triggered with one.
            Some(MissingValue { cause: MissingValueCause::NoLogicalDate, .. }) if is_airflow_3_code => {}
            Some(missing_value) if !missing_value.is_tested => missing_value.is_dereferenced = true,
            _ => {}
        }
    }

    fn get_missing_value(&mut self, value: &AbstractValue) -> Option<&mut MissingValue> {
        if let AbstractValue::Missing(index) = value { self.missing_values.get_mut(*index) } else { None }
    }
}
