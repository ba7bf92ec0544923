//! `xcom-pull`: an `xcom_pull` without `task_ids`, which reads only the current task on Airflow 3.

use crate::dags::check::diagnostic::{RawDiagnostic, Severity};
use crate::dags::check::semantic::SemanticModel;
use crate::dags::check::sink::DiagnosticSink;
use crate::dags::facts::get_notes;

pub(super) fn check_unscoped_pulls(model: &SemanticModel, sink: &mut DiagnosticSink) {
    for (key, location) in model.task_run().unscoped_pulls() {
        // A task may pull a key that it pushed itself.
        if model.target().is_airflow_3() && !model.task_run().may_push_key(key.as_deref()) {
            let message = get_notes().format_behaviour("xcom-pull", "");
            sink.report(RawDiagnostic::new(*location, Severity::Changes, "xcom-pull", message));
        }
    }
}
