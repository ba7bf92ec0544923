//! Variable scopes and name lookup.

use std::collections::HashMap;
use std::rc::Rc;

use crate::dags::check::value::{AbstractValue, ClassValue, ScopeId};
use crate::dags::code::FileId;

/// The scopes of all modules, calls, classes and instances. None is freed, since a value may refer to it.
#[derive(Default)]
pub struct ScopeTable<'a> {
    scopes: Vec<VariableScope<'a>>,
    module_scopes: HashMap<FileId, ScopeId>,
}

#[derive(Default)]
struct VariableScope<'a> {
    names: HashMap<&'a str, AbstractValue<'a>>,
    parent: Option<ScopeId>,
    /// External modules that were imported with `*`.
    star_imports: Vec<Rc<str>>,
    /// A class's body, whose names its methods do not see.
    is_class_body: bool,
}

impl<'a> ScopeTable<'a> {
    pub fn get_parent(&self, scope: ScopeId) -> Option<ScopeId> {
        self.scopes[scope].parent
    }

    pub fn get_module_scope(&self, file: FileId) -> Option<ScopeId> {
        self.module_scopes.get(&file).copied()
    }

    /// Looks up `name` in `scope` only.
    pub fn get_binding(&self, scope: ScopeId, name: &str) -> Option<&AbstractValue<'a>> {
        self.scopes[scope].names.get(name)
    }

    /// Looks up `name` in the scopes that are visible from `scope`.
    pub fn lookup_name(&self, scope: ScopeId, name: &str) -> Option<&AbstractValue<'a>> {
        self.iter_visible_scopes(scope).find_map(|scope| scope.names.get(name))
    }

    /// Iterates over the external modules that were imported with `*` into a scope that is visible from `scope`.
    pub fn iter_star_imports(&self, scope: ScopeId) -> impl Iterator<Item = &Rc<str>> {
        self.iter_visible_scopes(scope).flat_map(|scope| &scope.star_imports)
    }

    /// Looks up `name` in `class` and in its bases within the project.
    pub fn get_class_attribute(&self, class: &ClassValue<'a>, name: &str) -> Option<AbstractValue<'a>> {
        class.self_and_ancestors().find_map(|class| self.get_binding(class.scope, name).cloned())
    }

    /// Iterates over the scopes that name lookup searches, innermost first. Enclosing class bodies are skipped.
    fn iter_visible_scopes(&self, scope: ScopeId) -> impl Iterator<Item = &VariableScope<'a>> {
        let get_parent = |scope: &&VariableScope| scope.parent.map(|parent| &self.scopes[parent]);
        let scope_chain = std::iter::successors(Some(&self.scopes[scope]), get_parent);
        scope_chain.enumerate().filter(|(depth, scope)| *depth == 0 || !scope.is_class_body).map(|(_, scope)| scope)
    }

    pub fn create_scope(&mut self, parent: Option<ScopeId>) -> ScopeId {
        self.scopes.push(VariableScope { parent, ..VariableScope::default() });
        self.scopes.len() - 1
    }

    pub fn create_class_scope(&mut self, parent: ScopeId) -> ScopeId {
        let scope = self.create_scope(Some(parent));
        self.scopes[scope].is_class_body = true;
        scope
    }

    pub fn set_module_scope(&mut self, file: FileId, scope: ScopeId) {
        self.module_scopes.insert(file, scope);
    }

    pub fn bind_name(&mut self, scope: ScopeId, name: &'a str, value: AbstractValue<'a>) {
        self.scopes[scope].names.insert(name, value);
    }

    /// Binds every name of `source` in `destination`.
    pub fn copy_bindings(&mut self, source: ScopeId, destination: ScopeId) {
        let names = self.scopes[source].names.clone();
        self.scopes[destination].names.extend(names);
    }

    pub fn add_star_import(&mut self, scope: ScopeId, module: &str) {
        self.scopes[scope].star_imports.push(module.into());
    }
}
