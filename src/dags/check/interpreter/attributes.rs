//! Evaluates attribute access and subscripts.

use std::borrow::Cow;
use std::rc::Rc;

use super::context::KeyAccess;
use super::stdlib::SIMPLE_NAMESPACE;
use super::{AbstractInterpreter, authoring, context};
use crate::dags::check::diagnostic::FileRange;
use crate::dags::check::rules;
use crate::dags::check::semantic::{ExceptionKind, ReadSite};
use crate::dags::check::value::{AbstractDict, AbstractValue, CallArguments, ClassValue, FunctionValue};
use crate::dags::facts::SymbolEntry;
use crate::dags::python::ByteSpan;

impl<'a> AbstractInterpreter<'a> {
    /// Evaluates `receiver.name`, and checks it against the target version.
    pub(super) fn get_attribute(
        &mut self,
        receiver: &AbstractValue<'a>,
        name: &'a str,
        location: FileRange,
    ) -> AbstractValue<'a> {
        match receiver {
            AbstractValue::ExternalName(parent) => {
                rules::check_external_attribute(&self.model, &mut self.sink, parent, name, location);
                self.create_name_value(format!("{parent}.{name}"), location)
            }
            AbstractValue::Module(path, scope) => self.get_module_attribute(path, *scope, name),
            AbstractValue::Class(class) => self.model.scopes().get_class_attribute(class, name).unwrap_or_default(),
            AbstractValue::Instance(class, scope) => match self.model.scopes().get_binding(*scope, name) {
                Some(value) => value.clone(),
                None => self.resolve_class_member(class, receiver, name, location),
            },
            AbstractValue::Object(object) if &*object.class == SIMPLE_NAMESPACE => {
                object.arguments.keywords.get(name).cloned().unwrap_or_default()
            }
            // A member of an enum.
            AbstractValue::Text(_) if name == "value" => receiver.clone(),
            AbstractValue::Object(object) => {
                rules::attribute::check_member(&self.model, &mut self.sink, &object.class, name, location);
                if object.class.starts_with("airflow.") { AbstractValue::Unknown } else { receiver.clone() }
            }
            AbstractValue::Dag(dag) => authoring::get_dag_attribute(self, *dag, name, location),
            AbstractValue::ContextObject(object) => context::get_runtime_attribute(self, object, name, location),
            AbstractValue::Constructor(constructor) if name == "function" => {
                constructor.function.clone().unwrap_or_default().0
            }
            AbstractValue::Version => AbstractValue::Version,
            other => {
                self.model.mark_dereferenced(other);
                AbstractValue::Unknown
            }
        }
    }

    fn resolve_class_member(
        &mut self,
        class: &ClassValue<'a>,
        instance: &AbstractValue<'a>,
        name: &'a str,
        location: FileRange,
    ) -> AbstractValue<'a> {
        match self.model.scopes().get_class_attribute(class, name) {
            Some(AbstractValue::Function(method)) => self.bind_method(&method, instance),
            Some(value) => value,
            None => {
                if let Some(base) = &class.external_base.clone().filter(|_| !self.may_assign_attribute(class, name)) {
                    rules::attribute::check_member(&self.model, &mut self.sink, base, name, location);
                }
                AbstractValue::Unknown
            }
        }
    }

    /// Whether a method that has not run, or an external base class, may set attribute `name`.
    fn may_assign_attribute(&self, class: &ClassValue<'a>, name: &str) -> bool {
        class.self_and_ancestors().any(|class| {
            let body = self.model.get_source_text(FileRange { file: class.file, span: class.definition.span });
            let is_external_base =
                |base: &AbstractValue| !matches!(base, AbstractValue::Class(_)) && class.bases.len() > 1;
            class.bases.iter().any(is_external_base)
                || [" =", ":"].iter().any(|suffix| body.contains(&format!("self.{name}{suffix}")))
        })
    }

    /// Binds `method` to `instance`, honouring `@staticmethod` and `@property`.
    fn bind_method(&mut self, method: &Rc<FunctionValue<'a>>, instance: &AbstractValue<'a>) -> AbstractValue<'a> {
        let has_decorator = |name| {
            method.definition.decorators.iter().any(|decorator| {
                self.model.get_source_text(FileRange { file: method.file, span: decorator.span }).ends_with(name)
            })
        };
        if has_decorator("staticmethod") {
            return AbstractValue::Function(method.clone());
        }
        let is_property = has_decorator("property");
        let method = AbstractValue::Function(Rc::new(
            method.with_bound_arguments(&CallArguments::from_positional(vec![instance.clone()])),
        ));
        if is_property {
            self.call(&method, CallArguments::default(), self.model.to_file_range(ByteSpan::default()))
        } else {
            method
        }
    }

    /// Evaluates `receiver[key]`.
    pub(super) fn eval_subscript(
        &mut self,
        receiver: &AbstractValue<'a>,
        key: &AbstractValue<'a>,
        location: FileRange,
    ) -> AbstractValue<'a> {
        match (receiver, key) {
            (AbstractValue::Dict(dict), _) => {
                let dict = dict.borrow().clone();
                self.lookup_key(&dict, key, KeyAccess::Required).unwrap_or_default()
            }
            (AbstractValue::List(items), AbstractValue::Int(index)) => {
                items.borrow().get(*index as usize).cloned().unwrap_or_default()
            }
            (AbstractValue::ContextObject(object), _) => {
                rules::asset_key::check_event_key(&self.model, &mut self.sink, object, key, location);
                AbstractValue::Unknown
            }
            (AbstractValue::ExternalName(name), _) if &**name == "os.environ" => {
                rules::phrase::check_phrases(&self.model, &mut self.sink, key);
                AbstractValue::Unknown
            }
            // `Base[T]`
            (AbstractValue::ExternalName(_) | AbstractValue::Class(_) | AbstractValue::Version, _) => receiver.clone(),
            _ => {
                self.model.mark_dereferenced(receiver);
                AbstractValue::Unknown
            }
        }
    }

    /// Looks up `key` in `dict`, falling back to the task context. Returns `None` if the key is known to be absent.
    pub(super) fn lookup_key(
        &mut self,
        dict: &AbstractDict<'a>,
        key: &AbstractValue<'a>,
        access: KeyAccess,
    ) -> Option<AbstractValue<'a>> {
        let Some((key, location)) = key.as_constant_key() else { return Some(AbstractValue::Unknown) };
        match dict.get(&key) {
            Some(value) => Some(value.clone()),
            None if dict.has_context => Some(context::read_context_key(
                self,
                &key,
                location,
                access.adjust_for_dict(dict),
                ReadSite::Expression,
            )),
            None => dict.is_open.then_some(AbstractValue::Unknown),
        }
    }

    /// Evaluates `getattr` or `hasattr`. Returns the value and whether the attribute exists in the target version.
    pub(super) fn eval_getattr(&mut self, arguments: &CallArguments<'a>) -> (AbstractValue<'a>, bool) {
        let Some((Cow::Borrowed(name), location)) =
            arguments.positional.get(1).and_then(AbstractValue::as_constant_key)
        else {
            return (AbstractValue::Unknown, true);
        };
        let (saved_guard, saved_raised_mask) = (self.model.guard(), self.sink.raised_mask());
        self.model.add_handlers(ExceptionKind::Attribute as u8 | ExceptionKind::Import as u8);
        let value = self.get_attribute(&arguments.first_positional(), name, location);
        let has_attribute = self.sink.replace_raised_mask(saved_raised_mask) == 0;
        self.model.replace_guard(saved_guard);
        (value, has_attribute)
    }

    /// Whether the tables track the attribute that the `hasattr` call with `arguments` tests.
    pub(super) fn has_versioned_member(&self, arguments: &CallArguments<'a>) -> bool {
        let member = arguments.positional.get(1).and_then(AbstractValue::as_constant).unwrap_or_default();
        match arguments.first_positional() {
            AbstractValue::ContextObject(owner) => self.model.target().get_member_history(owner, &member).is_some(),
            AbstractValue::ExternalName(owner) => SymbolEntry::find(&format!("{owner}.{member}")).is_some(),
            _ => false,
        }
    }
}
