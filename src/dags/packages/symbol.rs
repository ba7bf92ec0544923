//! A class, function, module or value, as its source describes it.

use std::fmt;
use std::path::PathBuf;
use std::sync::LazyLock;

use regex::Regex;
use serde::Serialize;

use super::library::{ModuleSource, flatten_statements, is_overload};
use crate::dags::python::{ByteSpan, ClassDef, Expr, ExprKind, FunctionDef, ParameterKind, PythonStatement};

const MAX_DOC_LINES: usize = 80;

#[derive(Clone, Default, Serialize)]
pub struct PythonSymbol {
    /// Where it is defined, which may differ from where it is imported.
    pub name: String,
    pub path: PathBuf,
    pub line: usize,
    pub signature: String,
    pub doc: String,
    pub deprecation: Option<String>,
    /// With those of its base classes.
    pub parameters: Vec<SymbolParameter>,
    /// Whether it accepts keywords besides `parameters` and passes them to unknown code.
    pub takes_any_keyword: bool,
    /// The number of `parameters` that are not inherited.
    #[serde(skip)]
    own_parameter_count: usize,
    #[serde(skip)]
    consumed_keywords: Vec<String>,
    #[serde(skip)]
    members: Vec<PythonSymbol>,
}

#[derive(Clone, Serialize)]
pub struct SymbolParameter {
    pub name: String,
    pub default: Option<String>,
}

impl PythonSymbol {
    fn from_span(source: &ModuleSource, name: String, span: ByteSpan, body: &[PythonStatement]) -> Self {
        let line = 1 + memchr::memchr_iter(b'\n', &source.text.as_bytes()[..span.start]).count();
        Self { name, path: source.path.clone(), line, doc: extract_docstring(source, body), ..Self::default() }
    }

    /// Describes a module, with its classes and functions as members.
    pub(super) fn from_module(source: &ModuleSource) -> Self {
        let defined_names =
            flatten_statements(&source.module.body).into_iter().filter_map(|statement| match statement {
                PythonStatement::Class(ClassDef { name, .. }) | PythonStatement::Function(FunctionDef { name, .. }) => {
                    Some(&name.text)
                }
                _ => None,
            });
        let members = defined_names.map(|name| Self { name: name.to_string(), ..Self::default() }).collect();
        let signature = format!("module {}", source.name);
        Self {
            signature,
            members,
            ..Self::from_span(source, source.name.clone(), ByteSpan::default(), &source.module.body)
        }
    }

    /// Describes the variable or field that `statement` assigns or declares, if any.
    pub(super) fn from_assignment(source: &ModuleSource, owner: &str, statement: &PythonStatement) -> Option<Self> {
        let (target, value) = match statement {
            PythonStatement::Assign { targets, value } => (targets.first()?, Some(value)),
            PythonStatement::Declare(target) => (target, None),
            _ => return None,
        };
        let ExprKind::Name(name) = &target.kind else { return None };
        let signature = source.text[target.span.start..].lines().next().unwrap_or_default().to_owned();
        let parameters = vec![SymbolParameter {
            name: name.to_string(),
            default: value.map(|value| get_single_line_text(source, value.span)),
        }];
        let is_field = signature[name.len()..].starts_with(':')
            && !signature.contains("ClassVar")
            && !signature.contains("init=False");
        let parameters = if is_field { parameters } else { Vec::new() };
        Some(Self { signature, parameters, ..Self::from_span(source, format!("{owner}.{name}"), target.span, &[]) })
    }

    /// Describes a function or method of `owner`.
    pub(super) fn from_function(source: &ModuleSource, owner: &str, function: &FunctionDef) -> Self {
        static KWARGS_ACCESS: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"kwargs(?:\.pop\(|\.get\(|\[)\s*["']([a-z_0-9]+)"#).expect("a valid pattern")
        });
        let named_parameters = function
            .parameters
            .iter()
            .filter(|item| matches!(item.kind, ParameterKind::PositionalOrKeyword | ParameterKind::KeywordOnly));
        let parameters: Vec<_> = (named_parameters.filter(|item| !matches!(&*item.name.text, "self" | "cls")))
            .map(|item| SymbolParameter {
                name: item.name.text.to_string(),
                default: item.default.as_ref().map(|default| get_single_line_text(source, default.span)),
            })
            .collect();
        let decorators = function.decorators.iter().map(|decorator| decorator.span);
        Self {
            signature: get_single_line_text(source, function.signature),
            own_parameter_count: parameters.len(),
            parameters,
            takes_any_keyword: function.parameters.iter().any(|item| item.kind == ParameterKind::VarKeyword),
            consumed_keywords: KWARGS_ACCESS
                .captures_iter(&source.text[function.span.range()])
                .map(|captures| captures[1].to_owned())
                .collect(),
            deprecation: find_deprecation(source, decorators.chain(find_call_spans(&function.body))),
            ..Self::from_span(source, format!("{owner}.{}", function.name.text), function.span, &function.body)
        }
    }

    /// Describes a class. `bases` holds the source text of each base, with its symbol if it was resolved.
    pub(super) fn from_class(source: &ModuleSource, class: &ClassDef, bases: Vec<(&str, Option<Self>)>) -> Self {
        let mut symbol =
            Self::from_span(source, format!("{}.{}", source.name, class.name.text), class.span, &class.body);
        let to_member = |statement: &PythonStatement| match statement {
            PythonStatement::Function(method) => {
                (!is_overload(source, method)).then(|| Self::from_function(source, &symbol.name, method))
            }
            other => Self::from_assignment(source, &symbol.name, other),
        };
        symbol.members = flatten_statements(&class.body).into_iter().filter_map(to_member).collect();
        let init = symbol.find_member("__init__");
        let base_text: Vec<_> = bases.iter().map(|(base_text, _)| *base_text).collect();
        symbol.signature = format!("class {}({})", class.name.text, base_text.join(", "));
        symbol.deprecation = find_deprecation(source, class.decorators.iter().copied())
            .or(init.as_ref().and_then(|init| init.deprecation.clone()));
        let forwards_keywords = init.as_ref().is_none_or(|init| init.takes_any_keyword);
        match init {
            Some(init) => {
                symbol.signature = format!("{}\n    {}", symbol.signature, init.signature);
                (symbol.parameters, symbol.consumed_keywords) = (init.parameters, init.consumed_keywords);
                symbol.own_parameter_count = symbol.parameters.len();
                symbol.takes_any_keyword = forwards_keywords && bases.is_empty();
            }
            // A dataclass or the like takes its fields.
            None if !class.decorators.is_empty() => {
                let fields = symbol.members.iter().filter(|to_member| !to_member.signature.contains("def "));
                symbol.parameters = fields.flat_map(|field| field.parameters.clone()).collect();
            }
            None => {}
        }
        for (base_text, base) in bases {
            symbol.inherit_from(base_text, base, forwards_keywords);
        }
        symbol
    }

    fn inherit_from(&mut self, base_text: &str, base: Option<Self>, forwards_keywords: bool) {
        // Airflow's base operators reject unknown keywords, even when they cannot be resolved here.
        let rejects_unknown_keywords = |name: &str| {
            name.ends_with("BaseOperator") || name.ends_with("BaseSensorOperator") || ["ABC", "Generic"].contains(&name)
        };
        self.takes_any_keyword |= forwards_keywords
            && !rejects_unknown_keywords(base_text)
            && base.as_ref().is_none_or(|base| base.takes_any_keyword);
        let Some(base) = base else { return };
        if forwards_keywords {
            let inherited_parameters =
                base.parameters.into_iter().filter(|parameter| self.find_parameter(&parameter.name).is_none());
            // An inherited parameter is treated as optional, since the subclass may pass it itself.
            let inherited_parameters: Vec<_> = inherited_parameters
                .map(|item| SymbolParameter { default: item.default.or(Some("None".into())), ..item })
                .collect();
            self.parameters.extend(inherited_parameters);
            self.consumed_keywords.extend(base.consumed_keywords);
        }
        self.members.extend(base.members);
    }

    pub(super) fn find_member(&self, name: &str) -> Option<Self> {
        self.members.iter().find(|member| member.short_name() == name).cloned()
    }

    pub fn short_name(&self) -> &str {
        self.name.rsplit('.').next().unwrap_or_default()
    }

    pub fn find_parameter(&self, name: &str) -> Option<&SymbolParameter> {
        self.parameters.iter().find(|parameter| parameter.name == name)
    }

    /// Whether its body reads `keyword` from `**kwargs`.
    pub fn consumes_keyword(&self, keyword: &str) -> bool {
        self.consumed_keywords.iter().any(|consumed| consumed == keyword)
    }
}

/// Source text on one line.
fn get_single_line_text(source: &ModuleSource, span: ByteSpan) -> String {
    let lines = source.text[span.range()].lines().map(|line| line.split("  #").next().unwrap_or_default().trim());
    lines.filter(|line| !line.starts_with('#')).collect::<Vec<_>>().join(" ").replace("( ", "(").replace(", )", ")")
}

fn find_call_spans(body: &[PythonStatement]) -> impl Iterator<Item = ByteSpan> {
    body.iter().filter_map(|statement| match statement {
        PythonStatement::Expression(Expr { kind: ExprKind::Call(..), span }) => Some(*span),
        _ => None,
    })
}

/// Returns the message of the first deprecation decorator or warning among `spans`.
fn find_deprecation(source: &ModuleSource, spans: impl Iterator<Item = ByteSpan>) -> Option<String> {
    let is_deprecation = |text: &String| {
        text.starts_with("deprecated") || (text.starts_with("warnings.warn") && text.contains("Deprecat"))
    };
    let text = spans
        .map(|span| get_single_line_text(source, span))
        .find(is_deprecation)?
        .replace("\"\"\"", "\"")
        .replace("use_instead=\"", "\"Use ");
    let string_literals: Vec<_> = text.split('"').skip(1).step_by(2).map(str::trim).collect();
    Some(string_literals.join(" ").trim_end_matches('.').to_owned())
}

fn extract_docstring(source: &ModuleSource, body: &[PythonStatement]) -> String {
    let Some(PythonStatement::Expression(Expr { kind: ExprKind::Text(_), span })) = body.first() else {
        return String::new();
    };
    let indent = source.text[..span.start].len() - source.text[..span.start].trim_end_matches(' ').len();
    let text = source.text[span.range()].trim_start_matches('r').trim_matches(['"', '\'']).trim();
    let lines = text.lines().map(|line| line.strip_prefix(&" ".repeat(indent)).unwrap_or(line));
    lines.collect::<Vec<_>>().join("\n")
}

impl fmt::Display for PythonSymbol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}\n{}:{}\n\n{}", self.name, self.path.display(), self.line, self.signature)?;
        self.deprecation.iter().try_for_each(|advice| write!(f, "\nDeprecated: {advice}."))?;
        let inherited_names: Vec<_> =
            self.parameters.iter().skip(self.own_parameter_count).map(|item| item.name.as_str()).collect();
        let mut members: Vec<_> = self.members.iter().map(Self::short_name).collect();
        members.retain(|name| !name.starts_with('_') && self.find_parameter(name).is_none());
        let own_members =
            self.members.iter().filter(|member| !member.name.contains('.') || member.name.starts_with(&self.name));
        members.retain(|name| own_members.clone().any(|member| member.short_name() == *name));
        members.sort_unstable();
        members.dedup();
        for (label, names) in [("Also takes", inherited_names), ("Defines", members)] {
            if !names.is_empty() && self.signature.starts_with(['c', 'm']) {
                write!(f, "\n{label}: {}", names.join(", "))?;
            }
        }
        let mut doc = self.doc.lines();
        doc.by_ref()
            .take(MAX_DOC_LINES)
            .enumerate()
            .try_for_each(|(index, line)| write!(f, "\n{}{line}", if index == 0 { "\n" } else { "" }))?;
        doc.next().map_or(Ok(()), |_| f.write_str("\n… (the file has the rest)"))
    }
}
