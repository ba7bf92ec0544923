//! Models the parts of Python's standard library that propagate arguments, templates and callables.

use std::borrow::Cow;
use std::cell::RefCell;
use std::rc::Rc;

use super::context::KeyAccess;
use super::{AbstractInterpreter, strings};
use crate::dags::check::diagnostic::FileRange;
use crate::dags::check::rules;
use crate::dags::check::value::{
    AbstractDict, AbstractValue, CallArguments, ConstructorKind, DictEntry, ExternalObject, PartialConstructor,
    get_unqualified_name,
};

/// Bounds the traversal of a serialized structure, which may be cyclic.
const MAX_SERIALIZED_VALUES: usize = 200;

/// An object whose attributes are its keyword arguments.
pub(super) const SIMPLE_NAMESPACE: &str = "types.SimpleNamespace";

/// Evaluates a call of the standard library function `name`. Returns `None` if it is not modelled.
pub(super) fn eval_stdlib_call<'a>(
    interpreter: &mut AbstractInterpreter<'a>,
    name: &str,
    arguments: &CallArguments<'a>,
    location: FileRange,
) -> Option<AbstractValue<'a>> {
    let first_argument = arguments.first_positional();
    Some(match (name, &first_argument) {
        ("builtins.dict" | "collections.OrderedDict" | "types.MappingProxyType", _) => {
            let mut dict = AbstractDict::default();
            for other in &arguments.positional {
                dict.unpack_from(other);
            }
            dict.update(&arguments.keywords);
            AbstractValue::from_dict(dict)
        }
        ("dataclasses.asdict", AbstractValue::Instance(class, _)) => {
            let field = |(name, location): (&'a str, FileRange)| DictEntry {
                key: name.into(),
                value: interpreter.get_attribute(&first_argument, name, location),
                location,
                source_spans: None,
            };
            AbstractValue::from_dict(AbstractDict {
                entries: class.get_fields().into_iter().map(field).collect(),
                ..AbstractDict::default()
            })
        }
        ("copy.copy" | "copy.deepcopy", AbstractValue::Dict(dict)) => AbstractValue::from_dict(dict.borrow().clone()),
        ("builtins.list" | "builtins.tuple" | "builtins.sorted" | "builtins.set", AbstractValue::List(_)) => {
            AbstractValue::from_items(first_argument.to_elements())
        }
        ("builtins.enumerate", AbstractValue::List(items)) => AbstractValue::from_items(
            items
                .borrow()
                .iter()
                .map(|item| AbstractValue::from_items(vec![AbstractValue::Unknown, item.clone()]))
                .collect(),
        ),
        (
            "textwrap.dedent" | "inspect.cleandoc" | "builtins.str" | "pathlib.Path" | "shlex.quote",
            AbstractValue::Text(_),
        ) => first_argument,
        ("json.dumps" | "yaml.dump" | "yaml.safe_dump", _) => collect_templates(first_argument),
        ("builtins.zip", AbstractValue::List(items)) => {
            let columns: Vec<_> = arguments.positional.iter().map(AbstractValue::to_elements).collect();
            let row =
                |index: usize| columns.iter().map(|column| column.get(index).cloned().unwrap_or_default()).collect();
            AbstractValue::from_items(
                (0..items.borrow().len()).map(|index| AbstractValue::from_items(row(index))).collect(),
            )
        }
        // The default is one possible value of the variable.
        ("os.getenv" | "os.environ.get", _) => {
            rules::phrase::check_phrases(&interpreter.model, &mut interpreter.sink, &first_argument);
            arguments
                .get(1, "default")
                .filter(|default| matches!(default, AbstractValue::Text(_)))
                .cloned()
                .unwrap_or_default()
        }
        ("os.path.join", _) => strings::join_path(&interpreter.model, &arguments.positional),
        ("typing.cast", _) => arguments.positional.get(1).cloned().unwrap_or_default(),
        ("functools.partial", _) => eval_partial(arguments, location),
        (
            "builtins.hasattr",
            AbstractValue::ContextObject(_) | AbstractValue::ExternalName(_) | AbstractValue::Dag(_),
        ) => match interpreter.eval_getattr(arguments) {
            (_, false) => AbstractValue::StaticBool(false),
            _ if interpreter.has_versioned_member(arguments) => AbstractValue::StaticBool(true),
            _ => AbstractValue::Unknown,
        },
        ("builtins.getattr", _) => {
            match (arguments.positional.get(2), arguments.positional.get(1)?.as_constant_key()) {
                (None, Some((Cow::Borrowed(name), location))) => {
                    interpreter.get_attribute(&first_argument, name, location)
                }
                _ => interpreter.eval_getattr(arguments).0,
            }
        }
        ("builtins.isinstance", _) => {
            interpreter.model.task_run_mut().mark_tested(&first_argument);
            AbstractValue::Unknown
        }
        ("importlib.import_module", _) => {
            let (module, location) = first_argument.as_constant_key()?;
            interpreter.import_module(&module, location)
        }
        ("importlib.metadata.version", _)
            if first_argument.as_constant().is_some_and(|name| name == "apache-airflow") =>
        {
            AbstractValue::Version
        }
        _ if arguments.positional.iter().any(|argument| matches!(argument, AbstractValue::Version)) => {
            AbstractValue::Version
        }
        _ => return None,
    })
}

fn eval_partial<'a>(arguments: &CallArguments<'a>, location: FileRange) -> AbstractValue<'a> {
    let bound_arguments =
        CallArguments { positional: arguments.positional.iter().skip(1).cloned().collect(), ..arguments.clone() };
    let create_constructor = |kind| {
        AbstractValue::Constructor(Rc::new(PartialConstructor {
            kind,
            arguments: bound_arguments.clone(),
            function: None,
            location,
        }))
    };
    match arguments.first_positional() {
        AbstractValue::Function(function) => {
            AbstractValue::Function(Rc::new(function.with_bound_arguments(&bound_arguments)))
        }
        AbstractValue::ExternalName(name) if name.starts_with("airflow.") && get_unqualified_name(&name) == "dag" => {
            create_constructor(ConstructorKind::Dag)
        }
        class @ (AbstractValue::ExternalName(_) | AbstractValue::Class(_)) => {
            create_constructor(ConstructorKind::Instance(class))
        }
        _ => AbstractValue::Unknown,
    }
}

/// Evaluates the `dict` method `name`, applying any mutation to `dict`.
pub(super) fn eval_dict_method<'a>(
    interpreter: &mut AbstractInterpreter<'a>,
    dict: &Rc<RefCell<AbstractDict<'a>>>,
    name: &str,
    arguments: &CallArguments<'a>,
) -> AbstractValue<'a> {
    let (mut dict_copy, key, default) =
        (dict.borrow().clone(), arguments.first_positional(), arguments.positional.get(1).cloned());
    let map_entries = |convert: &dyn Fn(&DictEntry<'a>) -> AbstractValue<'a>| {
        AbstractValue::from_items(dict_copy.entries.iter().map(convert).collect())
    };
    let value = match name {
        "copy" => return AbstractValue::from_dict(dict_copy),
        "keys" => return map_entries(&|entry| interpreter.get_key_as_value(entry)),
        "values" => return map_entries(&|entry| entry.value.clone()),
        "items" => {
            return map_entries(&|entry| {
                AbstractValue::from_items(vec![interpreter.get_key_as_value(entry), entry.value.clone()])
            });
        }
        "get" | "pop" => {
            let access = match default {
                None if name == "pop" => KeyAccess::Required,
                None | Some(AbstractValue::None) => KeyAccess::Optional,
                Some(_) => KeyAccess::Defaulted,
            };
            let existing_value = interpreter.lookup_key(&dict_copy, &key, access);
            if let ("pop", Some(key)) = (name, key.as_constant()) {
                dict_copy.remove(&key);
            }
            existing_value.unwrap_or(default.unwrap_or(AbstractValue::None))
        }
        "setdefault" => match key.as_constant().and_then(|key| dict_copy.get(&key).cloned()) {
            Some(existing_value) => existing_value,
            None => {
                dict_copy.set_item(&key, default.clone().unwrap_or(AbstractValue::None), None);
                default.unwrap_or_default()
            }
        },
        "update" => {
            for other in &arguments.positional {
                dict_copy.unpack_from(other);
            }
            dict_copy.update(&arguments.keywords);
            AbstractValue::None
        }
        _ => AbstractValue::Unknown,
    };
    dict.replace(dict_copy);
    value
}

/// Returns the concatenated templates in `structure`, which survive its serialization to JSON or YAML.
fn collect_templates(structure: AbstractValue) -> AbstractValue {
    let (mut stack, mut templates) = (vec![structure], AbstractValue::Unknown);
    for _ in 0..MAX_SERIALIZED_VALUES {
        match stack.pop() {
            Some(AbstractValue::List(items)) => stack.extend(items.borrow().iter().cloned()),
            Some(AbstractValue::Dict(dict)) => {
                stack.extend(dict.borrow().entries.iter().map(|entry| entry.value.clone()))
            }
            Some(text) if text.is_template() => templates = templates.merge_with(text),
            Some(_) => {}
            None => break,
        }
    }
    templates
}

/// Instantiates `tuple_class`, the result of a `namedtuple` call.
pub(super) fn instantiate_named_tuple<'a>(
    tuple_class: &ExternalObject<'a>,
    arguments: CallArguments<'a>,
    location: FileRange,
) -> AbstractValue<'a> {
    let fields = tuple_class.arguments.get(1, "field_names").map(AbstractValue::to_elements).unwrap_or_default();
    let fields = fields.iter().filter_map(AbstractValue::as_constant).collect::<Vec<_>>().join(" ");
    let mut keywords = arguments.keywords;
    for (name, value) in fields.split([' ', ',']).filter(|name| !name.is_empty()).zip(arguments.positional) {
        keywords.set(DictEntry { key: name.to_owned().into(), value, location, source_spans: None });
    }
    AbstractValue::Object(Rc::new(ExternalObject {
        class: SIMPLE_NAMESPACE.into(),
        arguments: CallArguments { positional: Vec::new(), keywords },
    }))
}
