//! The definitions of the entry file that are analysed even if no call to them is found.

use std::collections::{HashSet, VecDeque};
use std::rc::Rc;

use crate::dags::check::value::{AbstractValue, ClassValue, FunctionValue, PartialConstructor};
use crate::dags::code::FileId;
use crate::dags::python::FunctionDef;

/// The `add_` methods ignore definitions in any file other than `entry_file`.
#[derive(Default)]
pub(super) struct Worklist<'a> {
    entry_file: FileId,
    functions: VecDeque<Rc<FunctionValue<'a>>>,
    classes: Vec<Rc<ClassValue<'a>>>,
    /// The decorated functions that have not been called.
    uncalled_constructors: Vec<(&'a FunctionDef, Rc<PartialConstructor<'a>>)>,
    visited_functions: HashSet<*const FunctionDef>,
}

impl<'a> Worklist<'a> {
    pub(super) fn new(entry_file: FileId) -> Self {
        Self { entry_file, ..Self::default() }
    }

    pub(super) fn add_function(&mut self, function: &Rc<FunctionValue<'a>>) {
        if function.file == self.entry_file {
            self.functions.push_back(function.clone());
        }
    }

    pub(super) fn add_class(&mut self, class: &Rc<ClassValue<'a>>) {
        if class.file == self.entry_file {
            self.classes.push(class.clone());
        }
    }

    /// Adds `constructor` if it has a decorated function.
    pub(super) fn add_constructor(&mut self, constructor: &Rc<PartialConstructor<'a>>) {
        if let Some((AbstractValue::Function(function), _)) = &constructor.function
            && function.file == self.entry_file
        {
            self.uncalled_constructors.push((function.definition, constructor.clone()));
        }
    }

    pub(super) fn remove_constructors(&mut self, function: &FunctionDef) {
        self.uncalled_constructors.retain(|(definition, _)| !std::ptr::eq(*definition, function));
    }

    pub(super) fn find_uncalled_constructor(&self, function: &FunctionDef) -> Option<Rc<PartialConstructor<'a>>> {
        let mut constructors = self.uncalled_constructors.iter();
        constructors
            .find(|(definition, _)| std::ptr::eq(*definition, function))
            .map(|(_, constructor)| constructor.clone())
    }

    /// Marks `function` as visited, and returns whether it already was.
    pub(super) fn mark_visited(&mut self, function: &FunctionDef) -> bool {
        !self.visited_functions.insert(function)
    }

    pub(super) fn is_visited(&self, function: &FunctionDef) -> bool {
        self.visited_functions.contains(&std::ptr::from_ref(function))
    }

    pub(super) fn take_classes(&mut self) -> Vec<Rc<ClassValue<'a>>> {
        std::mem::take(&mut self.classes)
    }

    /// Returns the next unvisited function, in order of definition.
    pub(super) fn pop_unvisited_function(&mut self) -> Option<Rc<FunctionValue<'a>>> {
        loop {
            let function = self.functions.pop_front()?;
            if !self.is_visited(function.definition) {
                return Some(function);
            }
        }
    }
}
