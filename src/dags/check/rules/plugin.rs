//! `plugin` and `link`: plugin fields and operator link signatures that Airflow 3 does not support.

use crate::dags::check::diagnostic::{FileRange, RawDiagnostic, Severity};
use crate::dags::check::semantic::SemanticModel;
use crate::dags::check::sink::DiagnosticSink;
use crate::dags::check::value::{AbstractValue, ClassValue, get_unqualified_name};
use crate::dags::facts::get_notes;
use crate::dags::python::ParameterKind;

/// Checks `class` if it is a plugin or an operator link.
pub fn check_class<'a>(model: &SemanticModel<'a>, sink: &mut DiagnosticSink, class: &ClassValue<'a>) {
    match class.external_base.as_deref().filter(|_| model.target().is_airflow_3()).map(get_unqualified_name) {
        Some("AirflowPlugin") => check_plugin_fields(model, sink, class),
        Some("BaseOperatorLink") => check_link_signature(model, sink, class),
        _ => {}
    }
}

fn check_plugin_fields<'a>(model: &SemanticModel<'a>, sink: &mut DiagnosticSink, class: &ClassValue<'a>) {
    let location = FileRange { file: class.file, span: class.definition.name.span };
    for (field, advice) in &get_notes().plugin_fields {
        let is_provided = advice.contains("FAB") && model.target().declares_provider("apache-airflow-providers-fab");
        if !is_provided
            && model.scopes().get_class_attribute(class, field).is_some_and(|value| !value.to_elements().is_empty())
        {
            let message = format!("The plugin's `{field}` has no effect on Airflow 3. {advice}");
            sink.report(RawDiagnostic::new(location, Severity::Changes, "plugin", message));
        }
    }
}

fn check_link_signature<'a>(model: &SemanticModel<'a>, sink: &mut DiagnosticSink, class: &ClassValue<'a>) {
    if let Some(AbstractValue::Function(method)) = model.scopes().get_class_attribute(class, "get_link")
        && let [_, _, parameter] = &method.definition.parameters[..]
        && parameter.kind == ParameterKind::PositionalOrKeyword
        && &*parameter.name.text != "ti_key"
    {
        let location = FileRange { file: method.file, span: method.definition.name.span };
        let message = get_notes().format_behaviour("link-signature", "");
        sink.report(RawDiagnostic::new(location, Severity::Breaks, "link", message));
    }
}
