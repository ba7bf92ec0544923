//! `sensor`: a sensor that occupies a worker slot while it waits.

use crate::dags::check::diagnostic::{FileRange, RawDiagnostic, Severity};
use crate::dags::check::semantic::{SemanticModel, TaskDeclaration};
use crate::dags::check::sink::DiagnosticSink;
use crate::dags::check::value::get_unqualified_name;
use crate::dags::facts::get_notes;

/// Reports `task` if it is a sensor with neither `mode` nor `deferrable`.
pub fn check_sensor<'a>(
    model: &SemanticModel<'a>,
    sink: &mut DiagnosticSink,
    task: &TaskDeclaration<'a>,
    location: FileRange,
) {
    if !task.operator.ends_with("Sensor") || model.target().options.is_enabled("operators.default_deferrable") {
        return;
    }
    let effective_arguments = model.declarations().get_effective_arguments(task);
    if !effective_arguments.is_open
        && effective_arguments.get_entry("mode").is_none()
        && effective_arguments.get_entry("deferrable").is_none()
    {
        sink.report(RawDiagnostic::new(
            location,
            Severity::Advice,
            "sensor",
            get_notes().format_behaviour("sensor-slot", get_unqualified_name(&task.operator)),
        ));
    }
}
