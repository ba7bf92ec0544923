//! Evaluates calls of the project's functions and classes, and dispatches other calls to their models.

use std::borrow::Cow;
use std::rc::Rc;

use super::context::{KeyAccess, XCOM_PULL};
use super::{AbstractInterpreter, authoring, context, stdlib, strings};
use crate::dags::check::diagnostic::FileRange;
use crate::dags::check::rules;
use crate::dags::check::semantic::{CallFrame, ReadSite};
use crate::dags::check::value::{
    AbstractDict, AbstractValue, CallArguments, ClassValue, DictEntry, ExternalObject, FunctionValue, ScopeId,
    get_unqualified_name,
};
use crate::dags::python::{self, ByteSpan, Expr, ExprItem, ExprKind, ParameterDef, ParameterKind};

const MAX_CALL_DEPTH: usize = 10;

impl<'a> AbstractInterpreter<'a> {
    /// Creates the value for `definition`, evaluating its defaults in the current scope.
    pub(super) fn create_function(&mut self, definition: &'a python::FunctionDef) -> AbstractValue<'a> {
        let defaults =
            definition.parameters.iter().map(|parameter| parameter.default.as_ref().map(|default| self.eval(default)));
        let defaults = defaults.collect();
        let CallFrame { file, scope } = self.model.frame();
        let function = Rc::new(FunctionValue {
            definition,
            file,
            scope,
            defaults,
            bound_arguments: CallArguments::default(),
            session_location: None,
        });
        self.worklist.add_function(&function);
        AbstractValue::Function(function)
    }

    /// Evaluates a call expression, including method calls and `super()` calls.
    pub(super) fn eval_call(&mut self, callee: &'a Expr, items: &'a [ExprItem], span: ByteSpan) -> AbstractValue<'a> {
        let location = self.model.to_file_range(span);
        let ExprKind::Attribute(receiver, name) = &callee.kind else {
            let (callee, arguments) = (self.eval(callee), self.eval_items(items));
            return self.call(&callee, arguments, location);
        };
        if matches!(&receiver.kind, ExprKind::Call(inner, _) if matches!(&inner.kind, ExprKind::Name(name) if &**name == "super"))
        {
            let arguments = self.eval_items(items);
            return self.call_super(&name.text, arguments, location);
        }
        let (receiver, arguments) = (self.eval(receiver), self.eval_items(items));
        self.call_method(&receiver, &name.text, arguments, self.model.to_file_range(name.span), location)
    }

    fn call_method(
        &mut self,
        receiver: &AbstractValue<'a>,
        name: &'a str,
        arguments: CallArguments<'a>,
        name_location: FileRange,
        location: FileRange,
    ) -> AbstractValue<'a> {
        if let Some(value) = authoring::eval_constructor_method(self, receiver, name, &arguments, location) {
            return value;
        }
        match receiver {
            AbstractValue::Dict(dict) => return stdlib::eval_dict_method(self, dict, name, &arguments),
            AbstractValue::Text(text) => return strings::eval_string_method(self, text, name, &arguments),
            AbstractValue::List(items) => {
                let new_items = match name {
                    "append" | "add" => vec![arguments.first_positional()],
                    "extend" => arguments.first_positional().to_elements(),
                    _ => Vec::new(),
                };
                items.borrow_mut().extend(new_items.into_iter().take(if self.fuel == 0 { 0 } else { 100 }));
                return AbstractValue::Unknown;
            }
            AbstractValue::Version if name == "startswith" => {
                return self.compare_version("==", &arguments.first_positional(), |ordering| ordering);
            }
            AbstractValue::Version => return AbstractValue::Version,
            AbstractValue::ContextObject(object) => {
                context::eval_runtime_call(self, object, name, &arguments, name_location)
            }
            AbstractValue::Object(object) => {
                if let Some(text) = strings::eval_text_returning_method(&mut self.model, object, name) {
                    return text;
                }
                let method = format!("{}.{name}", object.class);
                self.model.record_use(&method, None, name_location);
                self.model.record_use(&method, Some(&arguments), location);
                rules::check_call(&self.model, &mut self.sink, &method, &arguments, location);
            }
            AbstractValue::Unknown if name == "xcom_pull" => {
                context::record_xcom_pull(&mut self.model, &arguments, name_location)
            }
            _ => {}
        }
        match self.get_attribute(receiver, name, name_location) {
            // Chaining preserves the object, so `now().subtract(days=1)` is still a dynamic date.
            chained_object @ AbstractValue::Object(_) if matches!(receiver, AbstractValue::Object(_)) => chained_object,
            AbstractValue::ContextObject(_) if matches!(receiver, AbstractValue::ContextObject(_)) => {
                AbstractValue::Unknown
            }
            AbstractValue::Function(method)
                if matches!(receiver, AbstractValue::Class(_)) && is_class_method(&method) =>
            {
                self.call_function(
                    &method,
                    CallArguments::from_positional(vec![receiver.clone()]).extended_with(&arguments),
                )
            }
            callee => self.call(&callee, arguments, location),
        }
    }

    /// Calls `callee` and returns its result, or `Unknown` if it is not modelled.
    pub(super) fn call(
        &mut self,
        callee: &AbstractValue<'a>,
        arguments: CallArguments<'a>,
        location: FileRange,
    ) -> AbstractValue<'a> {
        match callee {
            AbstractValue::Function(function) => self.call_function(function, arguments),
            AbstractValue::Class(class) => self.instantiate_class(class, arguments, location),
            AbstractValue::Instance(class, _) => match self.model.scopes().get_class_attribute(class, "__call__") {
                Some(AbstractValue::Function(method)) => self.call_function(
                    &method,
                    CallArguments::from_positional(vec![callee.clone()]).extended_with(&arguments),
                ),
                _ => AbstractValue::Unknown,
            },
            AbstractValue::ContextObject(XCOM_PULL) => {
                context::eval_runtime_call(self, "context.ti", "xcom_pull", &arguments, location);
                AbstractValue::Unknown
            }
            AbstractValue::Constructor(constructor) => {
                authoring::call_constructor(self, constructor, arguments, location)
            }
            AbstractValue::Object(tuple_class) if &*tuple_class.class == "collections.namedtuple" => {
                stdlib::instantiate_named_tuple(tuple_class, arguments, location)
            }
            AbstractValue::Object(getter) if &*getter.class == "operator.itemgetter" => {
                let keys = getter.arguments.positional.iter();
                let mut items: Vec<_> =
                    keys.map(|key| self.eval_subscript(&arguments.first_positional(), key, location)).collect();
                if items.len() == 1 { items.remove(0) } else { AbstractValue::from_items(items) }
            }
            AbstractValue::ExternalName(name) => match stdlib::eval_stdlib_call(self, name, &arguments, location) {
                Some(value) => value,
                None => self.eval_external_call(name, arguments, location),
            },
            _ => {
                for argument in &arguments.positional {
                    rules::phrase::check_phrases(&self.model, &mut self.sink, argument);
                }
                AbstractValue::Unknown
            }
        }
    }

    /// Checks and evaluates a call of the external name `name`.
    fn eval_external_call(
        &mut self,
        name: &Rc<str>,
        arguments: CallArguments<'a>,
        location: FileRange,
    ) -> AbstractValue<'a> {
        self.model.record_use(name, Some(&arguments), location);
        if let Some(value) = authoring::eval_authoring_call(self, name, &arguments, location) {
            return value;
        }
        rules::check_call(&self.model, &mut self.sink, name, &arguments, location);
        rules::name::check_rewritable_call(&self.model, &mut self.sink, name, &arguments, location);
        match (name.starts_with("airflow.").then(|| get_unqualified_name(name)), arguments.first_positional()) {
            (Some("get_current_context"), _) => return AbstractValue::task_context(),
            (Some("provide_session"), AbstractValue::Function(function)) => {
                return AbstractValue::Function(Rc::new(FunctionValue {
                    session_location: Some(location),
                    ..(*function).clone()
                }));
            }
            _ => {}
        }
        AbstractValue::Object(Rc::new(ExternalObject { class: name.clone(), arguments }))
    }

    /// Executes the body of `function`. Returns `Unknown` on recursion, at `MAX_CALL_DEPTH`, or for a repeated call
    /// once fuel is exhausted.
    pub(super) fn call_function(
        &mut self,
        function: &FunctionValue<'a>,
        arguments: CallArguments<'a>,
    ) -> AbstractValue<'a> {
        let definition = function.definition;
        let was_visited = self.worklist.mark_visited(definition);
        let is_recursive = self.call_stack.iter().any(|active_call| std::ptr::eq(*active_call, definition));
        if is_recursive || self.call_stack.len() >= MAX_CALL_DEPTH || (was_visited && self.fuel == 0) {
            return AbstractValue::Unknown;
        }
        if let Some(location) = function.session_location {
            rules::database::report_database_access(&self.model, &mut self.sink, "provide_session", location);
        }
        let scope = self.model.scopes_mut().create_scope(Some(function.scope));
        self.call_stack.push(definition);
        let was_version_gated = self.model.replace_version_gate(false);
        let return_value = self.with_frame(function.file, scope, |this| {
            this.bind_parameters(function, function.bound_arguments.extended_with(&arguments));
            this.exec_block(&definition.body);
            std::mem::take(&mut this.return_value)
        });
        self.model.replace_version_gate(was_version_gated);
        self.call_stack.pop();
        return_value
    }

    fn bind_parameters(&mut self, function: &FunctionValue<'a>, arguments: CallArguments<'a>) {
        let (mut positional, mut keywords) = (arguments.positional.into_iter(), arguments.keywords);
        for (parameter, default) in function.definition.parameters.iter().zip(&function.defaults) {
            let positional_value =
                if parameter.kind == ParameterKind::PositionalOrKeyword { positional.next() } else { None };
            let value = match parameter.kind {
                ParameterKind::VarPositional => AbstractValue::from_items(positional.by_ref().collect()),
                ParameterKind::VarKeyword => AbstractValue::from_dict(std::mem::take(&mut keywords)),
                _ => {
                    match positional_value.or_else(|| keywords.remove(&parameter.name.text).map(|entry| entry.value)) {
                        Some(argument) => argument,
                        None if keywords.has_context => {
                            self.resolve_context_parameter(function, parameter, default, &keywords)
                        }
                        None if keywords.is_open => AbstractValue::Unknown,
                        None => default.clone().unwrap_or_default(),
                    }
                }
            };
            self.model.bind_name(&parameter.name.text, value);
        }
    }

    /// Airflow fills a callable's parameters from the context, by name.
    fn resolve_context_parameter(
        &mut self,
        function: &FunctionValue<'a>,
        parameter: &ParameterDef,
        default: &Option<AbstractValue<'a>>,
        keywords: &AbstractDict<'a>,
    ) -> AbstractValue<'a> {
        let access = match default {
            Some(AbstractValue::None) => KeyAccess::Optional,
            Some(_) => KeyAccess::Defaulted,
            None => KeyAccess::Required,
        };
        let location = self.model.to_file_range(parameter.name.span);
        let site = ReadSite::Parameter(function.definition.span);
        context::read_context_key(self, &parameter.name.text, location, access.adjust_for_dict(keywords), site)
    }

    fn instantiate_class(
        &mut self,
        class: &Rc<ClassValue<'a>>,
        arguments: CallArguments<'a>,
        location: FileRange,
    ) -> AbstractValue<'a> {
        let scope = self.model.scopes_mut().create_scope(None);
        let instance = AbstractValue::Instance(class.clone(), scope);
        let task_count = self.model.declarations().queued_task_count();
        let dag_count = self.model.declarations().dags().len();
        match (self.model.scopes().get_class_attribute(class, "__init__"), &class.external_base) {
            (Some(AbstractValue::Function(init)), _) => drop(self.call_function(
                &init,
                CallArguments::from_positional(vec![instance.clone()]).extended_with(&arguments),
            )),
            (_, Some(base)) => drop(self.eval_external_call(base, arguments.clone(), location)),
            _ => {
                let names = class.get_fields().into_iter().map(|(name, _)| name);
                for (name, value) in names.zip(arguments.positional) {
                    self.model.scopes_mut().bind_name(scope, name, value);
                }
                for field in &arguments.keywords.entries {
                    self.set_field(scope, field);
                }
            }
        }
        match class.external_base.as_deref() {
            Some(base) if base.ends_with(".DAG") && self.model.declarations().dags().len() > dag_count => {
                return AbstractValue::Dag(dag_count);
            }
            Some(base) if self.model.target().is_operator(base) => {
                self.model.declarations_mut().attach_task_instance(task_count, &instance)
            }
            _ => {}
        }
        instance
    }

    /// Stores `field` in the instance's `scope`, as a dataclass constructor would.
    fn set_field(&mut self, scope: ScopeId, field: &DictEntry<'a>) {
        if let Cow::Borrowed(name) = field.key {
            self.model.scopes_mut().bind_name(scope, name, field.value.clone());
        }
    }

    fn call_super(&mut self, name: &'a str, arguments: CallArguments<'a>, location: FileRange) -> AbstractValue<'a> {
        let (scopes, method_scope) = (self.model.scopes(), self.model.frame().scope);
        let self_argument = self
            .call_stack
            .last()
            .and_then(|method| scopes.get_binding(method_scope, &method.parameters.first()?.name.text));
        let class = scopes.get_parent(method_scope).and_then(|parent| scopes.get_binding(parent, "__class__"));
        let (Some(AbstractValue::Class(class)), instance) =
            (class.cloned(), self_argument.cloned().unwrap_or_default())
        else {
            return AbstractValue::Unknown;
        };
        let base_attribute =
            class.self_and_ancestors().skip(1).find_map(|base| scopes.get_binding(base.scope, name).cloned());
        match (base_attribute, &class.external_base) {
            (Some(AbstractValue::Function(method)), _) => {
                self.call_function(&method, CallArguments::from_positional(vec![instance]).extended_with(&arguments))
            }
            (_, Some(base)) if name == "__init__" => self.eval_external_call(base, arguments, location),
            _ => AbstractValue::Unknown,
        }
    }
}

fn is_class_method(method: &FunctionValue) -> bool {
    method
        .definition
        .decorators
        .iter()
        .any(|decorator| matches!(&decorator.kind, ExprKind::Name(name) if &**name == "classmethod"))
}
