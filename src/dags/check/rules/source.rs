//! `unchecked` and `syntax`: a module that cannot be read or parsed.

use crate::dags::check::diagnostic::{FileRange, RawDiagnostic, Severity};
use crate::dags::check::semantic::SemanticModel;
use crate::dags::check::sink::DiagnosticSink;
use crate::dags::code::FileId;
use crate::dags::python::ByteSpan;

/// Reports a read error and the first syntax error of `file`.
pub fn check_source(model: &SemanticModel, sink: &mut DiagnosticSink, file: FileId) {
    let source = model.code().get_file(file);
    if let Err(error) = source.read_contents() {
        let location = FileRange { file, span: ByteSpan::default() };
        sink.report(RawDiagnostic::new(location, Severity::Advice, "unchecked", format!("Not checked: {error:#}")));
    }
    if let Some(span) = source.module().error {
        let location = FileRange { file, span };
        sink.report(RawDiagnostic::new(location, Severity::Breaks, "syntax", "This is not valid Python".into()));
    }
}
