//! Resolves imports. Project modules are interpreted; any other import becomes a qualified name to check.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::AbstractInterpreter;
use crate::dags::check::diagnostic::FileRange;
use crate::dags::check::rules;
use crate::dags::check::rules::name::ImportSite;
use crate::dags::check::semantic::GuardState;
use crate::dags::check::value::{AbstractValue, ScopeId};
use crate::dags::code::FileId;
use crate::dags::python::{Identifier, ImportStatement};

/// Import chains deeper than this are not followed.
const MAX_IMPORT_DEPTH: usize = 40;

impl<'a> AbstractInterpreter<'a> {
    /// Interprets the top level of `file` once, and returns its module scope.
    pub(super) fn load_module(&mut self, file: FileId) -> ScopeId {
        if let Some(scope) = self.model.scopes().get_module_scope(file) {
            return scope;
        }
        let scope = self.model.scopes_mut().create_scope(None);
        if self.import_depth >= MAX_IMPORT_DEPTH {
            return scope;
        }
        self.model.scopes_mut().set_module_scope(file, scope);
        self.model.record_reached_file(file);
        rules::source::check_source(&self.model, &mut self.sink, file);
        let body = &self.model.code().get_file(file).module().body;
        let saved_blocks = self.model.declarations_mut().replace_blocks(Vec::new());
        let saved_guard = self.model.replace_guard(GuardState::default());
        let saved_raised_mask = self.sink.replace_raised_mask(0);
        self.import_depth += 1;
        self.with_frame(file, scope, |this| this.exec_block(body));
        self.import_depth -= 1;
        self.model.declarations_mut().replace_blocks(saved_blocks);
        self.model.replace_guard(saved_guard);
        self.sink.replace_raised_mask(saved_raised_mask);
        scope
    }

    /// Executes an `import` or `from … import` statement in the current scope.
    pub(super) fn exec_import(&mut self, import: &'a ImportStatement) {
        let Some(from_module) = &import.from_module else {
            for (name, alias) in &import.names {
                self.exec_plain_import(name, alias.as_ref());
            }
            return;
        };
        let current_scope = self.model.frame().scope;
        let project_module = self.import_project_module(&from_module.text);
        rules::top_level::check_slow_import(&self.model, &mut self.sink, from_module);
        for (name, alias) in &import.names {
            let value = match (&project_module, &*name.text) {
                (Some(AbstractValue::Module(_, Some(scope))), "*") => {
                    self.model.scopes_mut().copy_bindings(*scope, current_scope);
                    continue;
                }
                (Some(module), _) => self.get_attribute(module, &name.text, self.model.to_file_range(name.span)),
                _ if from_module.text.starts_with('.') => AbstractValue::Unknown,
                (None, "*") => {
                    let location = self.model.to_file_range(from_module.span);
                    self.import_external_name(from_module.text.to_string(), location, ImportSite::Other);
                    self.model.scopes_mut().add_star_import(current_scope, &from_module.text);
                    continue;
                }
                (None, _) => self.import_external_name(
                    format!("{}.{}", from_module.text, name.text),
                    self.model.to_file_range(name.span),
                    ImportSite::FromImport,
                ),
            };
            self.model.bind_name(&alias.as_ref().unwrap_or(name).text, value);
        }
    }

    fn exec_plain_import(&mut self, name: &'a Identifier, alias: Option<&'a Identifier>) {
        rules::top_level::check_slow_import(&self.model, &mut self.sink, name);
        let module = self.import_module(&name.text, self.model.to_file_range(name.span));
        let top_level_name = name.text.split('.').next().unwrap_or_default();
        match (alias, &module) {
            (Some(alias), _) => self.model.bind_name(&alias.text, module),
            (None, AbstractValue::Module(..)) => {
                let package = self.import_project_module(top_level_name).unwrap_or_default();
                self.model.bind_name(top_level_name, package);
            }
            (None, _) => self.model.bind_name(top_level_name, AbstractValue::ExternalName(top_level_name.into())),
        }
    }

    /// Returns the project module `qualified_name`, or else an external name.
    pub(super) fn import_module(&mut self, qualified_name: &str, location: FileRange) -> AbstractValue<'a> {
        self.import_project_module(qualified_name)
            .unwrap_or_else(|| self.import_external_name(qualified_name.to_owned(), location, ImportSite::Other))
    }

    /// Checks and resolves an import of `qualified_name`, which is outside the project.
    pub(super) fn import_external_name(
        &mut self,
        qualified_name: String,
        location: FileRange,
        site: ImportSite,
    ) -> AbstractValue<'a> {
        rules::check_import(&self.model, &mut self.sink, &qualified_name, location, site);
        self.create_name_value(qualified_name, location)
    }

    /// Records a use of the external name `qualified_name` and returns its value.
    pub(super) fn create_name_value(&mut self, qualified_name: String, location: FileRange) -> AbstractValue<'a> {
        self.model.record_use(&qualified_name, None, location);
        match qualified_name.as_str() {
            "airflow.__version__" | "airflow.version.version" => AbstractValue::Version,
            _ => AbstractValue::ExternalName(qualified_name.into()),
        }
    }

    fn import_project_module(&mut self, qualified_name: &str) -> Option<AbstractValue<'a>> {
        let relative_name = qualified_name.trim_start_matches('.');
        let current_path = &self.model.code().get_file(self.model.frame().file).path;
        let roots: Vec<PathBuf> = match qualified_name.len() - relative_name.len() {
            0 if relative_name.split('.').next() == Some("airflow") => return None,
            // The file's directory is on `sys.path` only if the file adds it, so it is searched last.
            0 => {
                self.model.code().import_roots().into_iter().chain(current_path.parent().map(Path::to_owned)).collect()
            }
            dot_count => current_path.ancestors().nth(dot_count).map(Path::to_owned).into_iter().collect(),
        };
        let paths = roots.into_iter().map(|root| relative_name.split('.').fold(root, |path, part| path.join(part)));
        paths.filter(|path| path.with_extension("py") != *current_path).find_map(|path| self.load_module_at(&path))
    }

    fn load_module_at(&mut self, path: &Path) -> Option<AbstractValue<'a>> {
        let file = self
            .model
            .code()
            .find_by_path(&path.join("__init__.py"))
            .or_else(|| self.model.code().find_by_path(&path.with_extension("py")));
        (file.is_some() || self.model.code().contains_directory(path))
            .then(|| AbstractValue::Module(path.into(), file.map(|file| self.load_module(file))))
    }

    /// Looks up `name` in a module's `scope`, or else as a submodule of `path`.
    pub(super) fn get_module_attribute(
        &mut self,
        path: &Rc<Path>,
        scope: Option<ScopeId>,
        name: &str,
    ) -> AbstractValue<'a> {
        let binding = scope.and_then(|scope| self.model.scopes().get_binding(scope, name).cloned());
        binding.or_else(|| self.load_module_at(&path.join(name))).unwrap_or_default()
    }
}
