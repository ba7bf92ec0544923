//! Collects the diagnostics of one entry file.

use super::diagnostic::{RawDiagnostic, Severity};
use super::semantic::{ExceptionKind, SemanticModel};

/// The only output of the rules. Diagnostics are kept in the order of their reports and never modified.
#[derive(Default)]
pub struct DiagnosticSink {
    diagnostics: Vec<RawDiagnostic>,
    raised_mask: u8,
}

impl DiagnosticSink {
    pub fn report(&mut self, diagnostic: RawDiagnostic) {
        self.diagnostics.push(diagnostic);
    }

    /// Reports `diagnostic`, unless it is a failure that raises `exception` and an enclosing handler catches that. In
    /// that case `exception` is added to `raised_mask`.
    pub fn report_unless_caught(&mut self, model: &SemanticModel, exception: ExceptionKind, diagnostic: RawDiagnostic) {
        if diagnostic.severity == Severity::Breaks && model.catches(exception) {
            self.raised_mask |= exception as u8;
        } else {
            self.report(diagnostic);
        }
    }

    /// A bit set of the `ExceptionKind`s that were raised and whose handler the interpreter has yet to run.
    pub fn raised_mask(&self) -> u8 {
        self.raised_mask
    }

    /// Sets `raised_mask` and returns its previous value.
    pub fn replace_raised_mask(&mut self, raised_mask: u8) -> u8 {
        std::mem::replace(&mut self.raised_mask, raised_mask)
    }

    pub fn into_diagnostics(self) -> Vec<RawDiagnostic> {
        self.diagnostics
    }
}
