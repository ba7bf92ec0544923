//! Evaluates Python expressions to abstract values.

use std::cmp::Ordering;

use super::{AbstractInterpreter, context, strings};
use crate::dags::check::rules::name::ImportSite;
use crate::dags::check::value::{AbstractValue, CallArguments, DictEntry, StringFragment};
use crate::dags::python::{ByteSpan, Expr, ExprItem, ExprKind, Identifier, ItemKey, StringPart};
use crate::project::PackageVersion;

impl<'a> AbstractInterpreter<'a> {
    /// Evaluates `expr` in the current frame, consuming one unit of fuel.
    pub(super) fn eval(&mut self, expr: &'a Expr) -> AbstractValue<'a> {
        self.fuel = self.fuel.saturating_sub(1);
        match &expr.kind {
            ExprKind::None => AbstractValue::None,
            ExprKind::Bool(is_true) if self.model.guard().is_version_gated => AbstractValue::StaticBool(*is_true),
            ExprKind::Bool(_) => AbstractValue::Unknown,
            ExprKind::Int(number) => AbstractValue::Int(*number),
            ExprKind::Text(parts) => self.eval_string(parts, expr.span),
            ExprKind::Name(name) => self.eval_name(name, expr.span),
            ExprKind::Attribute(receiver, name) => {
                let receiver = self.eval(receiver);
                self.get_attribute(&receiver, &name.text, self.model.to_file_range(name.span))
            }
            ExprKind::Subscript(receiver, key) => {
                let (receiver, key) = (self.eval(receiver), self.eval(key));
                self.eval_subscript(&receiver, &key, self.model.to_file_range(expr.span))
            }
            ExprKind::Call(callee, items) => self.eval_call(callee, items, expr.span),
            ExprKind::List(items) => AbstractValue::from_items(self.eval_items(items).positional),
            ExprKind::Dict(items) => AbstractValue::from_dict(self.eval_items(items).keywords),
            ExprKind::Lambda(definition) => self.create_function(definition),
            ExprKind::Binary(left, operator @ ("and" | "or"), right) => {
                self.eval_boolean_operation(left, operator, right)
            }
            ExprKind::Binary(left, operator, right) => {
                let (left, right) = (self.eval(left), self.eval(right));
                self.eval_binary_operation(left, operator, right)
            }
            ExprKind::Not(inner) => {
                self.eval_condition(inner).map_or(AbstractValue::Unknown, |is_true| AbstractValue::StaticBool(!is_true))
            }
            ExprKind::Conditional { then_branch, condition, else_branch } => match self.eval_condition(condition) {
                Some(is_true) => self.eval(if is_true { then_branch } else { else_branch }),
                None => self.eval(then_branch).merge_with(self.eval(else_branch)),
            },
            ExprKind::Walrus(target, value) => {
                let value = self.eval(value);
                self.assign_target(target, value.clone());
                value
            }
            ExprKind::Comprehension { loops, conditions, element } => {
                self.eval_comprehension(loops, conditions, element)
            }
            ExprKind::Other(children) => {
                for inner in children {
                    self.eval(inner);
                }
                AbstractValue::Unknown
            }
        }
    }

    /// Evaluates `condition`. Returns `None` unless the target version determines the result.
    pub(super) fn eval_condition(&mut self, condition: &'a Expr) -> Option<bool> {
        let value = self.eval(condition);
        self.get_truth_value(&value)
    }

    fn get_truth_value(&mut self, value: &AbstractValue<'a>) -> Option<bool> {
        match value {
            AbstractValue::StaticBool(is_true) => Some(*is_true),
            AbstractValue::ExternalName(name) if name.ends_with(".TYPE_CHECKING") => Some(false),
            other => {
                self.model.task_run_mut().mark_tested(other);
                None
            }
        }
    }

    fn eval_name(&mut self, name: &'a str, span: ByteSpan) -> AbstractValue<'a> {
        let scope = self.model.frame().scope;
        if let Some(value) = self.model.scopes().lookup_name(scope, name).cloned() {
            self.model.task_run_mut().set_used(&value, true);
            return value;
        }
        let star_import = self
            .model
            .scopes()
            .iter_star_imports(scope)
            .find_map(|module| self.model.target().resolve_star_import(module, name));
        match star_import {
            Some(qualified_name) => {
                self.import_external_name(qualified_name, self.model.to_file_range(span), ImportSite::Other)
            }
            None => AbstractValue::ExternalName(format!("builtins.{name}").into()),
        }
    }

    fn eval_string(&mut self, parts: &'a [StringPart], string_span: ByteSpan) -> AbstractValue<'a> {
        let mut fragments = Vec::new();
        for part in parts {
            match part {
                StringPart::Literal(span) => {
                    let text = self.model.get_source_text(self.model.to_file_range(*span));
                    fragments.push(StringFragment { text, file: self.model.frame().file, offset: span.start });
                }
                StringPart::Escaped(text) => {
                    fragments.push(StringFragment { text, file: self.model.frame().file, offset: string_span.start })
                }
                StringPart::Interpolation(expr) => {
                    let value = self.eval(expr);
                    fragments.extend(value.to_fragments(self.model.to_file_range(expr.span)));
                }
            }
        }
        AbstractValue::from_fragments(fragments)
    }

    /// Returns the key of `entry` as a string, or `Unknown` if it differs from its source text.
    pub(super) fn get_key_as_value(&self, entry: &DictEntry<'a>) -> AbstractValue<'a> {
        let fragment = StringFragment {
            text: self.model.get_source_text(entry.location),
            file: entry.location.file,
            offset: entry.location.span.start,
        };
        if fragment.text == entry.key { AbstractValue::from_fragments(vec![fragment]) } else { AbstractValue::Unknown }
    }

    /// Evaluates call arguments or collection elements, unpacking `*` and `**`.
    pub(super) fn eval_items(&mut self, items: &'a [ExprItem]) -> CallArguments<'a> {
        let mut arguments = CallArguments::default();
        for item in items {
            self.eval_item(item, &mut arguments);
        }
        arguments
    }

    fn eval_item(&mut self, item: &'a ExprItem, arguments: &mut CallArguments<'a>) {
        let value = self.eval(&item.value);
        let source_spans = Some((item.span, item.value.span));
        match &item.key {
            ItemKey::Positional => arguments.positional.push(value),
            ItemKey::Star => {
                arguments.keywords.is_open |= !matches!(value, AbstractValue::List(_));
                arguments.positional.extend(value.to_elements());
            }
            ItemKey::DoubleStar => arguments.keywords.unpack_from(&value),
            ItemKey::Keyword(Identifier { text, span }) => {
                arguments.keywords.set(DictEntry {
                    key: text.as_ref().into(),
                    value,
                    location: self.model.to_file_range(*span),
                    source_spans,
                });
            }
            ItemKey::Computed(key) => {
                let source_spans = source_spans.filter(|_| matches!(key.kind, ExprKind::Text(_)));
                let key = self.eval(key);
                arguments.keywords.set_item(&key, value, source_spans);
            }
        }
    }

    fn eval_comprehension(
        &mut self,
        loops: &'a [(Expr, Expr)],
        conditions: &'a [Expr],
        element: &'a ExprItem,
    ) -> AbstractValue<'a> {
        let (mut arguments, mut is_uncertain) = (CallArguments::default(), false);
        let frame = self.model.frame();
        let scope = self.model.scopes_mut().create_scope(Some(frame.scope));
        self.with_frame(frame.file, scope, |this| {
            this.run_nested_loops(loops, &mut |this| {
                let condition_results: Vec<_> =
                    conditions.iter().map(|condition| this.eval_filter(condition)).collect();
                if !condition_results.contains(&Some(false)) {
                    is_uncertain |= condition_results.contains(&None);
                    this.eval_item(element, &mut arguments);
                }
            });
        });
        match element.key {
            // An undetermined filter may have dropped the keys that would be reported.
            ItemKey::Computed(_) if is_uncertain => AbstractValue::Unknown,
            ItemKey::Computed(_) => AbstractValue::from_dict(arguments.keywords),
            _ => AbstractValue::from_items(arguments.positional),
        }
    }

    /// Evaluates a comprehension filter. Constants determine a filter but not an `if`, where they may be flags that a
    /// deployment sets.
    fn eval_filter(&mut self, condition: &'a Expr) -> Option<bool> {
        let ExprKind::Binary(left, operator @ ("==" | "!=" | "in" | "not in" | "is" | "is not"), right) =
            &condition.kind
        else {
            return self.eval_condition(condition);
        };
        let (left, right) = (self.eval(left), self.eval(right));
        let matches = match (&left, operator.ends_with("in"), &right) {
            (_, true, AbstractValue::List(items)) => {
                let element_values: Option<Vec<_>> = items.borrow().iter().map(AbstractValue::as_constant).collect();
                element_values
                    .filter(|element_values| !element_values.is_empty())
                    .zip(left.as_constant())
                    .map(|(constants, needle)| constants.contains(&needle))
            }
            (AbstractValue::None, false, AbstractValue::None) => Some(true),
            (
                AbstractValue::Text(_) | AbstractValue::Int(_) | AbstractValue::List(_) | AbstractValue::Dict(_),
                false,
                AbstractValue::None,
            ) => Some(false),
            (_, false, _) => left.as_constant().zip(right.as_constant()).map(|(left, right)| left == right),
            _ => None,
        };
        let value = self.eval_binary_operation(left, operator, right);
        matches
            .map(|matches| matches == matches!(*operator, "==" | "in" | "is"))
            .or_else(|| self.get_truth_value(&value))
    }

    fn run_nested_loops(&mut self, loops: &'a [(Expr, Expr)], body: &mut dyn FnMut(&mut Self)) {
        match loops.split_first() {
            Some(((target, items), inner)) => {
                self.exec_loop(target, items, &mut |this| this.run_nested_loops(inner, body))
            }
            None => body(self),
        }
    }

    fn eval_boolean_operation(&mut self, left: &'a Expr, operator: &str, right: &'a Expr) -> AbstractValue<'a> {
        let left = self.eval(left);
        match (self.get_truth_value(&left), operator) {
            (Some(true), "or") | (Some(false), "and") => left,
            (Some(_), _) => self.eval(right),
            (None, _) => match (left, self.eval(right)) {
                (_, AbstractValue::StaticBool(is_true)) if is_true == (operator == "or") => {
                    AbstractValue::StaticBool(is_true)
                }
                (_, AbstractValue::StaticBool(_)) => AbstractValue::Unknown,
                (AbstractValue::Missing(_) | AbstractValue::None, right) => right,
                (left, _) if operator == "or" => left,
                (_, right) => right,
            },
        }
    }

    fn eval_binary_operation(
        &mut self,
        left: AbstractValue<'a>,
        operator: &str,
        right: AbstractValue<'a>,
    ) -> AbstractValue<'a> {
        let location = self.model.to_file_range(ByteSpan::default());
        match (&left, operator, &right) {
            (AbstractValue::Version, ..) => self.compare_version(operator, &right, |ordering| ordering),
            (.., AbstractValue::Version) => self.compare_version(operator, &left, Ordering::reverse),
            (AbstractValue::ExternalName(name), "==" | "!=", _) if &**name == "builtins.__name__" => {
                AbstractValue::StaticBool(operator == "!=")
            }
            (_, "in" | "not in", AbstractValue::Dict(dict)) if dict.borrow().has_context => {
                let contains_key = left
                    .as_constant()
                    .and_then(|key| context::context_contains_key(&mut self.model, &dict.borrow(), &key));
                contains_key
                    .map_or(AbstractValue::Unknown, |is_true| AbstractValue::StaticBool(is_true == (operator == "in")))
            }
            (AbstractValue::ContextObject("context.run_type"), ..) => {
                for run_type in &right.to_elements() {
                    context::eval_run_type_comparison(self, run_type);
                }
                AbstractValue::Unknown
            }
            (_, "is" | "is not" | "==" | "!=", _) => {
                self.model.task_run_mut().mark_tested(&left);
                AbstractValue::Unknown
            }
            (AbstractValue::Text(_), "+", _) | (_, "+", AbstractValue::Text(_)) => {
                self.model.mark_dereferenced(&left);
                self.model.mark_dereferenced(&right);
                AbstractValue::from_fragments([left.to_fragments(location), right.to_fragments(location)].concat())
            }
            (AbstractValue::Text(text), "%", _) => strings::eval_percent_format(self, text, &right),
            // A path of which only the suffix is known.
            (_, "/", AbstractValue::Text(_)) => strings::join_path(&self.model, &[left.clone(), right.clone()]),
            (AbstractValue::List(_), "+", _) => {
                AbstractValue::from_items([left.to_elements(), right.to_elements()].concat())
            }
            (AbstractValue::Dict(dict), "|", _) => {
                let mut merged_dict = dict.borrow().clone();
                merged_dict.unpack_from(&right);
                AbstractValue::from_dict(merged_dict)
            }
            (AbstractValue::Object(_), "+" | "|" | "", _) => left,
            _ => {
                self.model.mark_dereferenced(&left);
                AbstractValue::Unknown
            }
        }
    }

    /// Compares the target version with `other`. `map_ordering` reverses the result when the version is the right
    /// operand.
    pub(super) fn compare_version(
        &self,
        operator: &str,
        other: &AbstractValue<'a>,
        map_ordering: fn(Ordering) -> Ordering,
    ) -> AbstractValue<'a> {
        let Some(other) = extract_version_parts(other) else { return AbstractValue::Unknown };
        let target_parts = self.model.target().version.parts().iter().copied().chain(std::iter::repeat(0));
        let ordering = map_ordering(target_parts.take(other.len()).cmp(other));
        AbstractValue::StaticBool(match operator {
            "==" => ordering.is_eq(),
            "!=" => ordering.is_ne(),
            "<" => ordering.is_lt(),
            "<=" => ordering.is_le(),
            ">" => ordering.is_gt(),
            ">=" => ordering.is_ge(),
            _ => return AbstractValue::Unknown,
        })
    }
}

/// The numbers in `3`, `"3.0"`, `(3, 0)` or `Version("3.0")`.
fn extract_version_parts(value: &AbstractValue) -> Option<Vec<u32>> {
    let number =
        |value: &AbstractValue| if let AbstractValue::Int(number) = value { u32::try_from(*number).ok() } else { None };
    match value {
        AbstractValue::Object(object) => extract_version_parts(object.arguments.positional.first()?),
        AbstractValue::Text(_) => Some(value.as_constant()?.parse::<PackageVersion>().ok()?.parts().to_vec()),
        _ => value.to_elements().iter().map(number).collect(),
    }
}
