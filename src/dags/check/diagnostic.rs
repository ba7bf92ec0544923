//! Diagnostics, their fixes, and their text format.

use std::fmt;

use serde::Serialize;
use unicode_width::UnicodeWidthStr;

use crate::dags::code::{FileId, ProjectCode};
use crate::dags::python::ByteSpan;

const MAX_EXCERPT_BYTES: usize = 160;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// Fails on import or in a run.
    Breaks,
    /// Runs, but with different behaviour.
    Changes,
    Deprecated,
    Advice,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FileRange {
    pub file: FileId,
    pub span: ByteSpan,
}

/// A behaviour-preserving rewrite in the file of its diagnostic.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fix {
    /// Replaces `span` with `text`. `import` is a qualified name that `text` needs.
    Replace { span: ByteSpan, text: String, import: Option<&'static str> },
    /// Removes an argument or dict item, with its comma.
    Remove(ByteSpan),
    /// Appends the argument `text` to the call at `call`.
    AppendArgument { call: ByteSpan, text: String, import: Option<&'static str> },
    /// Changes the import at the diagnostic to this qualified name.
    MoveImport(String),
    /// Removes the imported name at the diagnostic once it is unused.
    RemoveImport,
    /// Renames the parameter at the diagnostic throughout `function`.
    RenameParameter { function: ByteSpan, new_name: String },
    /// Adds a package to the project's requirements.
    AddRequirement(String),
}

/// A diagnostic as the rules emit it, with byte offsets instead of a line and a column.
#[derive(Clone, Debug)]
pub struct RawDiagnostic {
    pub location: FileRange,
    pub severity: Severity,
    pub code: &'static str,
    pub message: String,
    pub fix: Option<Fix>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Diagnostic {
    /// Relative to the project.
    pub file: String,
    pub line: usize,
    pub column: usize,
    pub severity: Severity,
    pub code: &'static str,
    pub message: String,
    /// Whether `upgrade --fix` has a rewrite for it.
    pub fixable: bool,
    #[serde(skip)]
    pub excerpt: Option<SourceExcerpt>,
}

/// The source line, and the columns to underline.
#[derive(Clone, Debug)]
pub struct SourceExcerpt {
    text: String,
    indent: usize,
    width: usize,
}

impl RawDiagnostic {
    pub fn new(location: FileRange, severity: Severity, code: &'static str, message: String) -> Self {
        Self { location, severity, code, message, fix: None }
    }

    pub fn with_fix(self, fix: Option<Fix>) -> Self {
        Self { fix, ..self }
    }

    /// Resolves the location to a path, a line, a column and a source excerpt.
    pub fn to_diagnostic(&self, code: &ProjectCode) -> Diagnostic {
        let file = code.get_file(self.location.file);
        let (line, start) = file.line_at(self.location.span.start);
        let (prefix, suffix) =
            file.text()[start..].split_at_checked(self.location.span.start - start).unwrap_or_default();
        let suffix = suffix[..suffix.floor_char_boundary(MAX_EXCERPT_BYTES)].lines().next().unwrap_or_default();
        let underlined_text = &suffix[..suffix.floor_char_boundary(self.location.span.end - self.location.span.start)];
        let display_prefix =
            prefix[prefix.ceil_char_boundary(prefix.len().saturating_sub(MAX_EXCERPT_BYTES))..].trim_start();
        let text = format!("{display_prefix}{suffix}").replace('\t', " ");
        Diagnostic {
            file: file.path.strip_prefix(&code.root).unwrap_or(&file.path).display().to_string(),
            line,
            column: prefix.chars().count() + 1,
            severity: self.severity,
            code: self.code,
            message: format!("{}.", self.message),
            fixable: self.fix.is_some(),
            excerpt: (!text.is_empty()).then(|| SourceExcerpt {
                text,
                indent: display_prefix.width(),
                width: underlined_text.width().max(1),
            }),
        }
    }
}

impl Fix {
    /// Creates a fix that replaces `location` with `text` and needs no import.
    pub fn replace(location: FileRange, text: impl Into<String>) -> Self {
        Self::Replace { span: location.span, text: text.into(), import: None }
    }
}

impl Diagnostic {
    /// The code of diagnostics that come from importing a file in Python.
    pub const IMPORT_CODE: &str = "import";

    pub fn is_from_import(&self) -> bool {
        self.code == Self::IMPORT_CODE
    }

    /// Creates a diagnostic that shows no source, for example because the file may contain secrets.
    pub fn without_excerpt(file: String, line: usize, severity: Severity, code: &'static str, message: String) -> Self {
        Self { file, line, column: 1, severity, code, message, fixable: false, excerpt: None }
    }
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { file, line, column, severity, code, message, .. } = self;
        write!(f, "{file}:{line}:{column}: {severity}[{code}]: {message}")?;
        let Some(SourceExcerpt { text, indent, width }) = &self.excerpt else { return Ok(()) };
        write!(f, "\n{line:>5} | {text}\n      | {}{}", " ".repeat(*indent), "^".repeat(*width))
    }
}
