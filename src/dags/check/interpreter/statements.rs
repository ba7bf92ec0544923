//! Executes statements. Both sides of a branch run, unless a test of the Airflow version selects one.

use std::rc::Rc;

use super::{AbstractInterpreter, authoring};
use crate::dags::check::rules;
use crate::dags::check::semantic::ExceptionKind;
use crate::dags::check::value::{AbstractValue, CallArguments, ClassValue, DictEntry, get_unqualified_name};
use crate::dags::python::{self, ExceptHandler, Expr, ExprItem, ExprKind, ItemKey, ParameterKind, PythonStatement};

/// The maximum number of elements that a loop visits, indexed by nesting depth.
const MAX_ITERATIONS_BY_DEPTH: [usize; 3] = [200, 8, 1];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum BlockFlow {
    FallsThrough,
    Exits,
}

impl<'a> AbstractInterpreter<'a> {
    /// Executes `body` until a statement returns, raises, or triggers an enclosing handler.
    pub(super) fn exec_block(&mut self, body: &'a [PythonStatement]) -> BlockFlow {
        let has_exited = body
            .iter()
            .any(|statement| self.exec_statement(statement) == BlockFlow::Exits || self.sink.raised_mask() != 0);
        if has_exited { BlockFlow::Exits } else { BlockFlow::FallsThrough }
    }

    fn exec_statement(&mut self, statement: &'a PythonStatement) -> BlockFlow {
        match statement {
            PythonStatement::Expression(expr) => {
                let value = self.eval(expr);
                if is_pop(expr) {
                    self.model.task_run_mut().set_used(&value, false);
                }
            }
            PythonStatement::Delete(target) => self.delete_target(target),
            PythonStatement::Yield(items) => {
                let mut yielded_values = self.eval(items).to_elements();
                if let AbstractValue::List(previous) = &self.return_value {
                    yielded_values = [previous.take(), yielded_values].concat();
                }
                self.return_value = AbstractValue::from_items(yielded_values);
            }
            PythonStatement::Assign { targets, value } => {
                let assigned_value = self.eval(value);
                for target in targets {
                    self.assign_target(target, assigned_value.clone());
                }
            }
            PythonStatement::Declare(_) => {}
            PythonStatement::Import(import) => self.exec_import(import),
            PythonStatement::Function(definition) => {
                let function = self.define_function(definition);
                self.model.bind_name(&definition.name.text, function);
            }
            PythonStatement::Class(definition) => self.define_class(definition),
            PythonStatement::If { condition, then_branch: then_body, else_branch: else_body } => {
                return self.exec_if(condition, then_body, else_body);
            }
            PythonStatement::For { target, items, body } => {
                self.exec_loop(target, items, &mut |this| _ = this.exec_block(body))
            }
            PythonStatement::With { items, body } => return self.exec_with(items, body),
            PythonStatement::Try { body, handlers, else_branch: else_body, finally_body } => {
                let flow = self.exec_try(body, handlers, else_body);
                self.exec_block(finally_body);
                return flow;
            }
            PythonStatement::Return(expr) => {
                let value = self.eval(expr);
                self.return_value = std::mem::take(&mut self.return_value).merge_with(value);
                return BlockFlow::Exits;
            }
            PythonStatement::Raise(expr) => {
                self.eval(expr);
                return BlockFlow::Exits;
            }
            PythonStatement::ConditionalBlock(body) => drop(self.exec_block(body)),
        }
        BlockFlow::FallsThrough
    }

    /// Assigns `value` to a name, attribute, subscript or unpacking `target`.
    pub(super) fn assign_target(&mut self, target: &'a Expr, value: AbstractValue<'a>) {
        match &target.kind {
            ExprKind::Name(name) => self.model.bind_name(name, value),
            ExprKind::List(targets) => {
                let mut values = unpack_targets(targets, &value).unwrap_or_default().into_iter();
                for target in targets {
                    self.assign_target(&target.value, values.next().unwrap_or_default());
                }
            }
            ExprKind::Attribute(receiver, name) => {
                let entry = DictEntry {
                    key: name.text.as_ref().into(),
                    value,
                    location: self.model.to_file_range(name.span),
                    source_spans: None,
                };
                match self.eval(receiver) {
                    AbstractValue::Instance(_, scope) | AbstractValue::Module(_, Some(scope)) => {
                        self.model.scopes_mut().bind_name(scope, &name.text, entry.value);
                    }
                    AbstractValue::Dag(dag) => authoring::set_dag_attribute(self, dag, entry),
                    AbstractValue::Object(task) if self.model.target().is_operator(&task.class) => {
                        authoring::set_task_attribute(self, &task.arguments.keywords, entry);
                    }
                    _ => {}
                }
            }
            ExprKind::Subscript(receiver, key) => {
                if let (AbstractValue::Dict(dict), key) = (self.eval(receiver), self.eval(key)) {
                    dict.borrow_mut().set_item(&key, value, None);
                }
            }
            _ => {}
        }
    }

    fn delete_target(&mut self, target: &'a Expr) {
        match &target.kind {
            ExprKind::List(targets) => {
                for target in targets {
                    self.delete_target(&target.value);
                }
            }
            ExprKind::Subscript(receiver, key) => {
                if let (AbstractValue::Dict(dict), Some(key)) = (self.eval(receiver), self.eval(key).as_constant()) {
                    dict.borrow_mut().remove(&key);
                }
            }
            _ => {}
        }
    }

    /// Executes a block that may be skipped at run time. Templates that it overwrites are kept, since they may still be
    /// rendered.
    fn exec_conditional_block(&mut self, body: &'a [PythonStatement]) -> BlockFlow {
        let scope = self.model.frame().scope;
        let targets = body.iter().flat_map(|statement| match statement {
            PythonStatement::Assign { targets, .. } => &targets[..],
            _ => &[],
        });
        let get_bound_template = |target: &'a Expr| {
            let ExprKind::Name(name) = &target.kind else { return None };
            Some((&**name, self.model.scopes().get_binding(scope, name).filter(|value| value.is_template())?.clone()))
        };
        let templates: Vec<_> = targets.filter_map(get_bound_template).collect();
        let flow = self.exec_block(body);
        for (name, previous) in templates {
            if let Some(current @ AbstractValue::Text(_)) = self.model.scopes().get_binding(scope, name).cloned() {
                self.model.scopes_mut().bind_name(scope, name, current.merge_with(previous));
            }
        }
        flow
    }

    fn exec_if(
        &mut self,
        condition: &'a Expr,
        then_body: &'a [PythonStatement],
        else_body: &'a [PythonStatement],
    ) -> BlockFlow {
        match self.eval_condition(condition) {
            Some(is_true) => {
                self.with_version_gate(|this| this.exec_block(if is_true { then_body } else { else_body }))
            }
            None if else_body.is_empty() => {
                self.exec_conditional_block(then_body);
                BlockFlow::FallsThrough
            }
            None => match (self.exec_block(then_body), self.exec_conditional_block(else_body)) {
                (BlockFlow::Exits, BlockFlow::Exits) => BlockFlow::Exits,
                _ => BlockFlow::FallsThrough,
            },
        }
    }

    fn with_version_gate(&mut self, body: impl FnOnce(&mut Self) -> BlockFlow) -> BlockFlow {
        let was_version_gated = self.model.replace_version_gate(true);
        let flow = body(self);
        self.model.replace_version_gate(was_version_gated);
        flow
    }

    /// Runs `body` for each element of `items`, at least once and at most as often as `MAX_ITERATIONS_BY_DEPTH` allows.
    pub(super) fn exec_loop(&mut self, target: &'a Expr, items: &'a Expr, body: &mut dyn FnMut(&mut Self)) {
        let mut elements = match self.eval(items) {
            AbstractValue::List(items) => items.borrow().clone(),
            AbstractValue::Dict(dict) => {
                dict.borrow().entries.iter().map(|entry| self.get_key_as_value(entry)).collect()
            }
            _ => Vec::new(),
        };
        elements
            .resize(elements.len().clamp(1, MAX_ITERATIONS_BY_DEPTH[self.loop_depth.min(2)]), AbstractValue::Unknown);
        self.loop_depth += 1;
        for element in elements {
            self.assign_target(target, element);
            body(self);
            if self.fuel == 0 {
                break;
            }
        }
        self.loop_depth -= 1;
    }

    fn exec_with(&mut self, items: &'a [(Expr, Option<Expr>)], body: &'a [PythonStatement]) -> BlockFlow {
        let (block_depth, caught_mask) = (self.model.declarations().block_depth(), self.model.guard().caught_mask);
        for (context_manager, target) in items {
            let value = self.eval(context_manager);
            match &value {
                AbstractValue::Object(object) if &*object.class == "contextlib.suppress" => {
                    let names = object.arguments.positional.iter();
                    self.model.add_handlers(names.fold(0, |mask, name| match name {
                        AbstractValue::ExternalName(name) => mask | get_exception_mask(get_unqualified_name(name)),
                        _ => mask,
                    }));
                }
                other => self.model.declarations_mut().enter_with_block(other),
            }
            if let Some(target) = target {
                self.assign_target(target, value.clone());
            }
        }
        let flow = self.exec_block(body);
        self.model.declarations_mut().exit_blocks(block_depth);
        let is_suppressed = self.sink.raised_mask() & !caught_mask != 0;
        self.model.set_caught_mask(caught_mask);
        self.sink.replace_raised_mask(self.sink.raised_mask() & caught_mask);
        if is_suppressed { BlockFlow::FallsThrough } else { flow }
    }

    /// A handler for a missing import, key or attribute is taken as a fallback for another Airflow version:
    /// it runs only if the body needs it.
    fn exec_try(
        &mut self,
        body: &'a [PythonStatement],
        handlers: &'a [ExceptHandler],
        else_body: &'a [PythonStatement],
    ) -> BlockFlow {
        let saved_guard = self.model.guard();
        let handler_mask = |handler: &ExceptHandler| get_caught_mask(handler) | get_fallback_mask(handler, body);
        let try_mask = handlers.iter().fold(0, |mask, handler| mask | handler_mask(handler));
        self.model.add_handlers(try_mask);
        let is_import = |statement| matches!(statement, &PythonStatement::Import(_));
        if try_mask & ExceptionKind::Import as u8 != 0 && body.iter().any(is_import) {
            self.model.replace_version_gate(true);
        }
        let mut flow = self.exec_block(body);
        let raised_mask = self.sink.replace_raised_mask(self.sink.raised_mask() & !try_mask);
        self.model.set_caught_mask(saved_guard.caught_mask);
        if let Some(handler) = handlers.iter().find(|handler| handler_mask(handler) & raised_mask != 0) {
            flow = self.exec_block(&handler.body);
        } else {
            if flow == BlockFlow::FallsThrough {
                flow = self.exec_block(else_body);
            }
            let is_fallback =
                |handler| handler_mask(handler) != 0 && (!is_broad_handler(handler) || body.iter().any(is_import));
            for handler in handlers.iter().filter(|handler| !is_fallback(handler)) {
                if self.exec_block(&handler.body) == BlockFlow::FallsThrough {
                    flow = BlockFlow::FallsThrough;
                }
            }
        }
        self.model.replace_version_gate(saved_guard.is_version_gated);
        flow
    }

    fn define_class(&mut self, definition: &'a python::ClassDef) {
        let bases = definition.bases.iter().map(|base| self.eval(base)).collect();
        let frame = self.model.frame();
        let scope = self.model.scopes_mut().create_class_scope(frame.scope);
        self.with_frame(frame.file, scope, |this| this.exec_block(&definition.body));
        let class = Rc::new(ClassValue::new(definition, frame.file, scope, bases));
        // `super()` in a method finds its class here.
        self.model.scopes_mut().bind_name(scope, "__class__", AbstractValue::Class(class.clone()));
        self.worklist.add_class(&class);
        rules::plugin::check_class(&self.model, &mut self.sink, &class);
        self.model.bind_name(&definition.name.text, AbstractValue::Class(class));
    }

    /// Creates the function for `definition` and applies its decorators.
    fn define_function(&mut self, definition: &'a python::FunctionDef) -> AbstractValue<'a> {
        let decorators: Vec<_> = definition
            .decorators
            .iter()
            .map(|decorator_expr| (self.eval(decorator_expr), decorator_expr.span))
            .collect();
        let mut value = self.create_function(definition);
        for (decorator, span) in decorators.into_iter().rev() {
            let decorated_value = self.call(
                &decorator,
                CallArguments::from_positional(vec![value.clone()]),
                self.model.to_file_range(span),
            );
            // Most decorators wrap a function and preserve its signature, which Airflow inspects.
            value = match decorated_value {
                AbstractValue::Constructor(_) => decorated_value,
                AbstractValue::Function(ref wrapper)
                    if matches!(decorator, AbstractValue::ExternalName(_)) || has_own_signature(wrapper.definition) =>
                {
                    decorated_value
                }
                _ => value,
            };
        }
        value
    }
}

/// Returns one value per target. A starred target takes the remaining values.
fn unpack_targets<'a>(targets: &[ExprItem], value: &AbstractValue<'a>) -> Option<Vec<AbstractValue<'a>>> {
    let mut values = value.to_elements();
    if let Some(star_index) = targets.iter().position(|target| matches!(target.key, ItemKey::Star)) {
        let starred_count =
            (values.len() + 1).checked_sub(targets.len()).filter(|_| matches!(value, AbstractValue::List(_)))?;
        let rest = AbstractValue::from_items(values.drain(star_index..star_index + starred_count).collect());
        values.insert(star_index, rest);
    }
    Some(values).filter(|values| values.len() == targets.len())
}

fn has_own_signature(wrapper: &python::FunctionDef) -> bool {
    wrapper.parameters.iter().all(|parameter| parameter.kind != ParameterKind::VarPositional)
}

fn is_pop(expr: &Expr) -> bool {
    matches!(&expr.kind, ExprKind::Call(callee, _) if matches!(&callee.kind, ExprKind::Attribute(_, name) if &*name.text == "pop"))
}

/// A broad handler usually hides a failure. It counts as a fallback only if `body` is one computation and the handler
/// ends in another.
fn get_fallback_mask(handler: &ExceptHandler, body: &[PythonStatement]) -> u8 {
    let is_computation = |statement: Option<&PythonStatement>| match statement {
        Some(PythonStatement::Assign { value, .. } | PythonStatement::Return(value)) => {
            matches!(
                value.kind,
                ExprKind::Subscript(..) | ExprKind::Attribute(..) | ExprKind::Call(..) | ExprKind::Binary(..)
            )
        }
        _ => false,
    };
    let is_fallback = is_broad_handler(handler)
        && body.len() == 1
        && is_computation(body.first())
        && is_computation(handler.body.last());
    if is_fallback { ExceptionKind::Key as u8 | ExceptionKind::Attribute as u8 } else { 0 }
}

fn get_exception_mask(exception: &str) -> u8 {
    match exception {
        "ImportError" | "ModuleNotFoundError" | "Exception" | "BaseException" => ExceptionKind::Import as u8,
        "KeyError" | "LookupError" => ExceptionKind::Key as u8,
        "AttributeError" => ExceptionKind::Attribute as u8,
        "TypeError" => ExceptionKind::Type as u8,
        _ => 0,
    }
}

fn is_broad_handler(handler: &ExceptHandler) -> bool {
    handler.exception_names.is_empty()
        || handler.exception_names.iter().any(|name| matches!(&**name, "Exception" | "BaseException"))
}

fn get_caught_mask(handler: &ExceptHandler) -> u8 {
    match handler.body.last() {
        Some(PythonStatement::Raise(_)) => 0,
        _ if handler.exception_names.is_empty() => ExceptionKind::Import as u8,
        _ => handler.exception_names.iter().fold(0, |mask, name| mask | get_exception_mask(name)),
    }
}
