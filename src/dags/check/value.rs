//! Abstract Python values. A value that cannot be determined is `Unknown` and produces no diagnostic.

use std::borrow::Cow;
use std::cell::RefCell;
use std::path::Path;
use std::rc::Rc;

use super::diagnostic::FileRange;
use crate::dags::code::FileId;
use crate::dags::python::{self, ByteSpan};

pub type ScopeId = usize;
pub type DagId = usize;

/// Represents an unknown substring.
pub const PLACEHOLDER: &str = "\u{1}";

/// A string or collection with more parts than this is no longer tracked.
const MAX_PARTS: usize = 2000;
const MAX_ANCESTORS: usize = 20;

#[derive(Clone, Default)]
pub enum AbstractValue<'a> {
    #[default]
    Unknown,
    None,
    /// The result of a test of the Airflow version, which selects the branch that runs.
    StaticBool(bool),
    /// Airflow's version, in any form.
    Version,
    Int(i64),
    Text(AbstractString<'a>),
    List(Rc<RefCell<Vec<AbstractValue<'a>>>>),
    Dict(Rc<RefCell<AbstractDict<'a>>>),
    /// A symbol outside the project, by its qualified name.
    ExternalName(Rc<str>),
    /// The result of calling an `ExternalName`.
    Object(Rc<ExternalObject<'a>>),
    /// A module or package of the project: its path without `.py`, and its scope if it has a file.
    Module(Rc<Path>, Option<ScopeId>),
    Function(Rc<FunctionValue<'a>>),
    Class(Rc<ClassValue<'a>>),
    /// An instance of one of the project's classes, with the scope that holds its attributes.
    Instance(Rc<ClassValue<'a>>, ScopeId),
    Dag(DagId),
    /// An operator, `@task` or `@dag` that has some of its arguments and is yet to be called or expanded.
    Constructor(Rc<PartialConstructor<'a>>),
    /// An object from the task context, by its name in the tables.
    ContextObject(&'static str),
    /// A context value that will be `None` or a default, as an index into `TaskRun::missing_values`.
    Missing(usize),
}

#[derive(Clone, Default)]
pub struct AbstractString<'a>(Rc<[StringFragment<'a>]>);

#[derive(Clone, Copy)]
pub struct StringFragment<'a> {
    pub text: &'a str,
    pub file: FileId,
    pub offset: usize,
}

#[derive(Clone, Default)]
pub struct AbstractDict<'a> {
    pub entries: Vec<DictEntry<'a>>,
    /// Whether it may have keys besides `entries`.
    pub is_open: bool,
    /// Whether lookups fall back to the task context.
    pub has_context: bool,
}

/// A keyword argument, or an item of a dict.
#[derive(Clone)]
pub struct DictEntry<'a> {
    pub key: Cow<'a, str>,
    pub value: AbstractValue<'a>,
    /// The key as written, without quotes.
    pub location: FileRange,
    /// The spans of the whole item and of its value, if the key and the value are adjacent in the source.
    pub source_spans: Option<(ByteSpan, ByteSpan)>,
}

#[derive(Clone, Default)]
pub struct CallArguments<'a> {
    pub positional: Vec<AbstractValue<'a>>,
    pub keywords: AbstractDict<'a>,
}

pub struct ExternalObject<'a> {
    pub class: Rc<str>,
    pub arguments: CallArguments<'a>,
}

#[derive(Clone)]
pub struct FunctionValue<'a> {
    pub definition: &'a python::FunctionDef,
    pub file: FileId,
    pub scope: ScopeId,
    pub defaults: Vec<Option<AbstractValue<'a>>>,
    /// `self`, and the arguments bound by `functools.partial`.
    pub bound_arguments: CallArguments<'a>,
    /// Where `@provide_session` is applied to it.
    pub session_location: Option<FileRange>,
}

pub struct ClassValue<'a> {
    pub definition: &'a python::ClassDef,
    pub file: FileId,
    pub scope: ScopeId,
    pub bases: Vec<AbstractValue<'a>>,
    ancestors: Vec<Rc<ClassValue<'a>>>,
    /// The Airflow class that it derives from.
    pub external_base: Option<Rc<str>>,
}

#[derive(Clone)]
pub struct PartialConstructor<'a> {
    pub kind: ConstructorKind<'a>,
    pub arguments: CallArguments<'a>,
    /// The decorated function, and the arguments bound by `partial`.
    pub function: Option<(AbstractValue<'a>, CallArguments<'a>)>,
    pub location: FileRange,
}

#[derive(Clone)]
pub enum ConstructorKind<'a> {
    Dag,
    TaskGroup,
    /// A `@task`, with the operator that implements it.
    TaskFlow(Rc<str>),
    /// An instance of this class, most often an operator.
    Instance(AbstractValue<'a>),
}

impl<'a> AbstractValue<'a> {
    /// Creates a list, or `Unknown` if `items` exceeds `MAX_PARTS`.
    pub fn from_items(items: Vec<Self>) -> Self {
        if items.len() > MAX_PARTS { Self::Unknown } else { Self::List(Rc::new(RefCell::new(items))) }
    }

    pub fn from_dict(dict: AbstractDict<'a>) -> Self {
        Self::Dict(Rc::new(RefCell::new(dict)))
    }

    /// Creates a string, or `Unknown` if `fragments` exceeds `MAX_PARTS`.
    pub fn from_fragments(fragments: Vec<StringFragment<'a>>) -> Self {
        if fragments.len() > MAX_PARTS { Self::Unknown } else { Self::Text(AbstractString(fragments.into())) }
    }

    /// Creates a dict whose lookups all go to the task context.
    pub fn task_context() -> Self {
        Self::from_dict(AbstractDict { has_context: true, ..AbstractDict::default() })
    }

    /// Returns the text of a string that has no unknown part.
    pub fn as_constant(&self) -> Option<Cow<'a, str>> {
        let Self::Text(text) = self else { return None };
        Some(text.join_fragments()).filter(|joined_text| !joined_text.contains(PLACEHOLDER))
    }

    /// Returns the text and location of a constant string.
    pub fn as_constant_key(&self) -> Option<(Cow<'a, str>, FileRange)> {
        let Self::Text(text) = self else { return None };
        Some((self.as_constant()?, text.to_file_range()?))
    }

    /// Returns the fragments of a string, or one `PLACEHOLDER` fragment at `location` for any other value.
    pub fn to_fragments(&self, location: FileRange) -> Vec<StringFragment<'a>> {
        match self {
            Self::Text(text) => text.fragments().to_vec(),
            _ => vec![StringFragment { text: PLACEHOLDER, file: location.file, offset: location.span.start }],
        }
    }

    /// Returns the keywords that `**value` passes.
    pub fn to_keywords(&self) -> AbstractDict<'a> {
        let mut keywords = AbstractDict::default();
        keywords.unpack_from(self);
        keywords
    }

    /// The elements of a list, or else the value itself.
    pub fn to_elements(&self) -> Vec<Self> {
        match self {
            Self::List(items) => items.borrow().clone(),
            other => vec![other.clone()],
        }
    }

    pub fn is_unknown(&self) -> bool {
        matches!(self, Self::Unknown)
    }

    /// Whether this is a string that contains Jinja delimiters.
    pub fn is_template(&self) -> bool {
        matches!(self, Self::Text(text) if ["{{", "{%"].iter().any(|delimiter| text.join_fragments().contains(delimiter)))
    }

    /// Merges two possible values, keeping the more informative one. Two templates are concatenated.
    pub fn merge_with(self, other: Self) -> Self {
        match (&self, &other) {
            (Self::Unknown | Self::None, _) if !other.is_unknown() => other,
            (Self::Text(text), Self::Text(other_text))
                if other.is_template() && !text.join_fragments().contains(&*other_text.join_fragments()) =>
            {
                if self.is_template() {
                    Self::from_fragments([text.fragments(), other_text.fragments()].concat())
                } else {
                    other
                }
            }
            _ => self,
        }
    }
}

impl<'a> AbstractString<'a> {
    pub fn from_fragment(fragment: StringFragment<'a>) -> Self {
        Self([fragment].into())
    }

    pub fn from_file(text: &'a str, file: FileId) -> Self {
        Self::from_fragment(StringFragment { text, file, offset: 0 })
    }

    pub fn fragments(&self) -> &[StringFragment<'a>] {
        &self.0
    }

    pub fn join_fragments(&self) -> Cow<'a, str> {
        match &*self.0 {
            [single_fragment] => single_fragment.text.into(),
            all_fragments => all_fragments.iter().map(|fragment| fragment.text).collect::<String>().into(),
        }
    }

    /// Maps `span` in the joined text to its source range, truncated to the fragment in which it starts.
    pub fn locate_span(&self, span: ByteSpan) -> Option<FileRange> {
        let mut start = span.start;
        for fragment in self.fragments() {
            if start < fragment.text.len() {
                let end = fragment.text.len().min(start + span.end - span.start);
                return Some(fragment.slice(start, end).to_file_range());
            }
            start -= fragment.text.len();
        }
        None
    }

    /// Returns the source range of the first non-empty fragment.
    pub fn to_file_range(&self) -> Option<FileRange> {
        self.locate_span((0..self.join_fragments().len()).into())
    }
}

impl<'a> StringFragment<'a> {
    /// Returns bytes `start..end`, adjusting the source offset.
    pub fn slice(self, start: usize, end: usize) -> Self {
        Self { text: &self.text[start..end], offset: self.offset + start, ..self }
    }

    pub fn to_file_range(self) -> FileRange {
        FileRange { file: self.file, span: (self.offset..self.offset + self.text.len()).into() }
    }
}

impl<'a> AbstractDict<'a> {
    /// Creates an open dict with no known entries.
    pub fn unknown() -> Self {
        Self { is_open: true, ..Self::default() }
    }

    pub fn get_entry(&self, key: &str) -> Option<&DictEntry<'a>> {
        self.entries.iter().find(|entry| entry.key == key)
    }

    pub fn get(&self, key: &str) -> Option<&AbstractValue<'a>> {
        self.get_entry(key).map(|entry| &entry.value)
    }

    pub fn remove(&mut self, key: &str) -> Option<DictEntry<'a>> {
        let index = self.entries.iter().position(|entry| entry.key == key)?;
        Some(self.entries.remove(index))
    }

    /// Inserts or replaces `entry`. At `MAX_PARTS` entries it marks the dict as open instead.
    pub fn set(&mut self, entry: DictEntry<'a>) {
        if self.entries.len() >= MAX_PARTS {
            self.is_open = true;
            return;
        }
        self.remove(&entry.key);
        self.entries.push(entry);
    }

    /// Sets `dict[key]`. A key that is not constant marks the dict as open.
    pub fn set_item(
        &mut self,
        key: &AbstractValue<'a>,
        value: AbstractValue<'a>,
        source_spans: Option<(ByteSpan, ByteSpan)>,
    ) {
        match key.as_constant_key() {
            Some((key, location)) => self.set(DictEntry { key, value, location, source_spans }),
            None => self.is_open = true,
        }
    }

    /// Merges in the entries and flags of `other`, as `dict.update` does.
    pub fn update(&mut self, other: &Self) {
        for entry in &other.entries {
            self.set(entry.clone());
        }
        self.is_open |= other.is_open;
        self.has_context |= other.has_context;
    }

    /// Merges in `value` as `**value` does. An unknown value marks the dict as open.
    pub fn unpack_from(&mut self, value: &AbstractValue<'a>) {
        match value {
            AbstractValue::Dict(other) => self.update(&other.borrow()),
            AbstractValue::None => {}
            _ => self.is_open = true,
        }
    }
}

impl<'a> CallArguments<'a> {
    pub fn from_positional(positional: Vec<AbstractValue<'a>>) -> Self {
        Self { positional, keywords: AbstractDict::default() }
    }

    /// Returns the argument passed at `position` or as `keyword`.
    pub fn get(&self, position: usize, keyword: &str) -> Option<&AbstractValue<'a>> {
        self.positional.get(position).or_else(|| self.keywords.get(keyword))
    }

    /// Returns the first positional argument, or `Unknown`.
    pub fn first_positional(&self) -> AbstractValue<'a> {
        self.positional.first().cloned().unwrap_or_default()
    }

    /// Iterates over the positional arguments, then the values of the keywords.
    pub fn values(&self) -> impl Iterator<Item = &AbstractValue<'a>> {
        self.positional.iter().chain(self.keywords.entries.iter().map(|entry| &entry.value))
    }

    /// Returns these arguments followed by `extra`, whose keywords take precedence.
    pub fn extended_with(&self, extra: &Self) -> Self {
        let mut combined = self.clone();
        combined.positional.extend_from_slice(&extra.positional);
        combined.keywords.update(&extra.keywords);
        combined
    }
}

impl<'a> FunctionValue<'a> {
    /// Returns a copy with `arguments` also bound.
    pub fn with_bound_arguments(&self, arguments: &CallArguments<'a>) -> Self {
        Self { bound_arguments: self.bound_arguments.extended_with(arguments), ..self.clone() }
    }
}

impl<'a> ClassValue<'a> {
    /// Resolves `bases` into project ancestors and one Airflow base class, preferring an operator or a sensor.
    pub fn new(definition: &'a python::ClassDef, file: FileId, scope: ScopeId, bases: Vec<AbstractValue<'a>>) -> Self {
        let (mut ancestors, mut external_bases) = (Vec::new(), Vec::new());
        for base in &bases {
            match base {
                AbstractValue::ExternalName(name) => external_bases.push(name.clone()),
                AbstractValue::Class(class) => {
                    ancestors.extend([class].into_iter().chain(&class.ancestors).take(MAX_ANCESTORS).cloned());
                    external_bases.extend(class.external_base.clone());
                }
                _ => {}
            }
        }
        let external_bases = external_bases.into_iter().filter(|name| name.starts_with("airflow."));
        let external_bases = external_bases.min_by_key(|name| !name.ends_with("Operator") && !name.ends_with("Sensor"));
        Self { definition, file, scope, bases, ancestors, external_base: external_bases }
    }

    /// The names that a dataclass or a named tuple would take as its fields, in order.
    pub fn get_fields(&self) -> Vec<(&'a str, FileRange)> {
        let mut fields = Vec::new();
        for class in self.self_and_ancestors().collect::<Vec<_>>().into_iter().rev() {
            for statement in &class.definition.body {
                let target = match statement {
                    python::PythonStatement::Declare(target) => target,
                    python::PythonStatement::Assign { targets, .. } => &targets[0],
                    _ => continue,
                };
                if let python::ExprKind::Name(name) = &target.kind
                    && fields.iter().all(|(field_name, _)| *field_name != &**name)
                {
                    fields.push((&**name, FileRange { file: class.file, span: target.span }));
                }
            }
        }
        fields
    }

    /// The class itself, then its bases in the project.
    pub fn self_and_ancestors(&self) -> impl Iterator<Item = &Self> {
        [self].into_iter().chain(self.ancestors.iter().map(|class| &**class))
    }
}

/// The part of a dotted name after its last dot.
pub fn get_unqualified_name(name: &str) -> &str {
    name.rsplit('.').next().unwrap_or(name)
}
