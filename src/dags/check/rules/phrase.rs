//! The phrases of `notes.toml`, each with its own code: strings that no longer work on Airflow 3.

use crate::dags::check::diagnostic::{RawDiagnostic, Severity};
use crate::dags::check::semantic::SemanticModel;
use crate::dags::check::sink::DiagnosticSink;
use crate::dags::check::value::AbstractValue;
use crate::dags::facts::get_notes;

/// Reports the phrases of `notes.toml` that occur in the string `value`, on Airflow 3.
pub fn check_phrases(model: &SemanticModel, sink: &mut DiagnosticSink, value: &AbstractValue) {
    let (AbstractValue::Text(text), true) = (value, model.target().is_airflow_3()) else { return };
    let joined_text = text.join_fragments();
    for phrase in &get_notes().phrases {
        let first_match =
            phrase.patterns.iter().find_map(|pattern| joined_text.find(pattern).map(|start| (start, pattern)));
        if let Some((start, pattern)) = first_match
            && let Some(location) = text.locate_span((start..start + pattern.len()).into())
        {
            sink.report(RawDiagnostic::new(
                location,
                Severity::Breaks,
                &phrase.code,
                format!("`{pattern}` {}", phrase.message),
            ));
        }
    }
}
