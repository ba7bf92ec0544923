//! Resolves a qualified name in installed or unpacked packages, following imports and base classes.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use rayon::prelude::*;
use regex::Regex;

use super::PythonSymbol;
use crate::dags::python::{self, ExprKind, PythonModule, PythonStatement};
use crate::project::{PackageRequirement, normalise_package_name};
use crate::settings::file::read_text;

/// How many imports and base classes are followed from one name.
const MAX_RESOLUTION_DEPTH: usize = 12;

pub struct SymbolResolver {
    roots: Vec<PathBuf>,
    sources: RefCell<HashMap<String, Option<Rc<ModuleSource>>>>,
}

pub struct ModuleSource {
    pub name: String,
    /// Relative to the root that contains it.
    pub file: PathBuf,
    pub path: PathBuf,
    pub text: String,
    pub module: PythonModule,
}

impl SymbolResolver {
    pub fn new(roots: Vec<PathBuf>) -> Self {
        Self { roots, sources: RefCell::default() }
    }

    /// The first root's packages, such as `cosmos` or `airflow`.
    pub fn top_level_packages(&self) -> Vec<String> {
        let directories =
            self.roots.first().into_iter().flat_map(|root| list_directory(root)).filter(|path| path.is_dir());
        directories
            .filter_map(|path| Some(path.file_name()?.to_str()?.to_owned()))
            .filter(|name| !name.contains('.'))
            .collect()
    }

    /// Returns `Requires-Python` and the unconditional `Requires-Dist` entries of the first root's wheel.
    pub fn read_requirements(&self) -> (String, Vec<(String, String)>) {
        let metadata = self.roots.first().into_iter().flat_map(|root| list_directory(root));
        let metadata =
            metadata.filter_map(|directory| read_text(&directory.join("METADATA")).ok()?).next().unwrap_or_default();
        let get_field_values = |name: &'static str| {
            metadata.lines().take_while(|line| !line.is_empty()).filter_map(move |line| line.strip_prefix(name))
        };
        let dependencies = get_field_values("Requires-Dist: ")
            .filter(|line| !line.contains("extra =="))
            .filter_map(PackageRequirement::parse);
        let dependencies = dependencies
            .map(|requirement| (normalise_package_name(requirement.name), requirement.spec.to_owned()))
            .collect();
        (get_field_values("Requires-Python: ").next().unwrap_or_default().to_owned(), dependencies)
    }

    fn load_module(&self, module: &str) -> Option<Rc<ModuleSource>> {
        let read_module = || {
            let base: PathBuf = module.split('.').collect();
            let files = [base.with_extension("py"), base.join("__init__.py")];
            let (root, file) = self
                .roots
                .iter()
                .find_map(|root| Some((root, files.iter().find(|file| root.join(file).is_file())?)))?;
            let (path, file) = (root.join(file), file.clone());
            let text = read_text(&path).ok()??;
            Some(Rc::new(ModuleSource {
                name: module.to_owned(),
                module: python::parse_module(&text),
                file,
                path,
                text,
            }))
        };
        self.sources.borrow_mut().entry(module.to_owned()).or_insert_with(read_module).clone()
    }

    /// Returns the definition of `qualified_name`, following re-exports.
    pub fn resolve_name(&self, qualified_name: &str) -> Option<PythonSymbol> {
        self.resolve_at_depth(qualified_name, 0)
    }

    fn resolve_at_depth(&self, qualified_name: &str, depth: usize) -> Option<PythonSymbol> {
        let parts: Vec<_> = qualified_name.split('.').collect();
        if depth > MAX_RESOLUTION_DEPTH || parts.iter().any(|part| part.is_empty() || part.contains('/')) {
            return None;
        }
        let (source, rest) = (1..=parts.len())
            .rev()
            .find_map(|end| Some((self.load_module(&parts[..end].join("."))?, &parts[end..])))?;
        if rest.is_empty() {
            Some(PythonSymbol::from_module(&source))
        } else {
            self.resolve_in_module(&source, rest, depth)
        }
    }

    fn resolve_in_module(&self, source: &ModuleSource, path: &[&str], depth: usize) -> Option<PythonSymbol> {
        let (name, rest) = path.split_first().filter(|_| depth <= MAX_RESOLUTION_DEPTH)?;
        let resolve_import =
            |qualified_name: String| self.resolve_at_depth(&[&[&*qualified_name], rest].concat().join("."), depth + 1);
        let statements = flatten_statements(&source.module.body);
        let definition = statements.iter().find_map(|statement| match statement {
            PythonStatement::Class(class) if &*class.name.text == *name => {
                let bases = class.bases.iter().map(|base| {
                    let base_text = source.text[base.span.range()].split('[').next().unwrap_or_default();
                    let path: Vec<_> = base_text.split('.').collect();
                    (base_text, (path[0] != *name).then(|| self.resolve_in_module(source, &path, depth + 1)).flatten())
                });
                let symbol = PythonSymbol::from_class(source, class, bases.collect());
                rest.first().map_or(Some(symbol.clone()), |member| symbol.find_member(member))
            }
            PythonStatement::Function(function) if &*function.name.text == *name && !is_overload(source, function) => {
                Some(PythonSymbol::from_function(source, &source.name, function))
            }
            PythonStatement::Import(import) => import.names.iter().find_map(|(symbol_name, alias)| {
                let from = import
                    .from_module
                    .as_ref()
                    .map(|from| format!("{}.", resolve_relative_module(source, &from.text)))
                    .unwrap_or_default();
                match &*alias.as_ref().unwrap_or(symbol_name).text {
                    "*" => resolve_import(format!("{from}{name}")),
                    bound_name => {
                        (bound_name == *name).then(|| resolve_import(format!("{from}{}", symbol_name.text))).flatten()
                    }
                }
            }),
            _ => None,
        });
        let find_assignment = || {
            statements.iter().find_map(|statement| {
                PythonSymbol::from_assignment(source, &source.name, statement)
                    .filter(|symbol_name| symbol_name.short_name() == *name)
            })
        };
        definition.or_else(|| resolve_import(resolve_lazy_import(source, name)?)).or_else(find_assignment)
    }

    /// Returns the classes and functions called `name`, with those in public modules first.
    pub fn find_definitions(&self, name: &str) -> Vec<PythonSymbol> {
        self.find_definitions_in(&self.top_level_packages(), name)
    }

    /// Like `find_definitions`, but searches only `packages`.
    pub fn find_definitions_in(&self, packages: &[impl AsRef<Path>], name: &str) -> Vec<PythonSymbol> {
        let Ok(definition) = Regex::new(&format!(r"(?m)^(class|def|async def) {}\b", regex::escape(name))) else {
            return Vec::new();
        };
        let mut files = Vec::new();
        for root in &self.roots {
            let mut directories: Vec<_> = packages.iter().map(|package| root.join(package)).collect();
            while let Some(directory) = directories.pop() {
                let (subdirectories, regular_files): (Vec<_>, Vec<_>) =
                    list_directory(&directory).partition(|path| path.extension().is_none());
                directories.extend(
                    subdirectories.into_iter().filter(|path| !path.ends_with("__pycache__") && !path.is_symlink()),
                );
                files.extend(
                    regular_files
                        .into_iter()
                        .filter(|path| path.extension().is_some_and(|extension| extension == "py"))
                        .map(|path| (root, path)),
                );
            }
        }
        let has_definition = |(_, path): &(&PathBuf, PathBuf)| {
            read_text(path).ok().flatten().is_some_and(|text| definition.is_match(&text))
        };
        let module = |(root, path): (&PathBuf, PathBuf)| {
            Some(path.strip_prefix(root).ok()?.with_extension("").to_str()?.replace('/', "."))
        };
        let mut modules: Vec<_> = files.into_par_iter().filter(has_definition).filter_map(module).collect();
        let is_internal = |module: &str| {
            ["api", "_", "example", "serializ", "migrations"]
                .iter()
                .any(|prefix| module.contains(&format!(".{prefix}")))
        };
        for module in &mut modules {
            module.truncate(module.trim_end_matches(".__init__").len());
        }
        modules.sort_by_cached_key(|module| {
            (is_internal(module), !module.contains(".sdk."), module.len(), module.clone())
        });
        modules.iter().filter_map(|module| self.resolve_name(&format!("{module}.{name}"))).collect()
    }
}

fn list_directory(directory: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// Whether `function` is a `typing.overload` stub.
pub fn is_overload(source: &ModuleSource, function: &python::FunctionDef) -> bool {
    function.decorators.iter().any(|decorator| source.text[decorator.span.range()].ends_with("overload"))
}

/// Returns the statements of `body`, with `if` and `try` statements replaced by their contents.
pub fn flatten_statements<'a>(body: &'a [PythonStatement]) -> Vec<&'a PythonStatement> {
    let flatten_statement = |statement: &'a PythonStatement| match statement {
        PythonStatement::If { then_branch: then_body, else_branch: else_body, .. } => {
            [flatten_statements(then_body), flatten_statements(else_body)].concat()
        }
        PythonStatement::Try { body, handlers, .. } => [body]
            .into_iter()
            .chain(handlers.iter().map(|handler| &handler.body))
            .flat_map(|body| flatten_statements(body))
            .collect(),
        other => vec![other],
    };
    body.iter().flat_map(flatten_statement).collect()
}

fn resolve_relative_module(source: &ModuleSource, module: &str) -> String {
    let relative_name = module.trim_start_matches('.');
    match module.len() - relative_name.len() {
        0 => module.to_owned(),
        dot_count => {
            let package =
                source.file.ancestors().nth(dot_count).unwrap_or(Path::new("")).to_string_lossy().replace('/', ".");
            format!("{package}.{relative_name}").trim_end_matches('.').to_owned()
        }
    }
}

/// Returns the qualified name to which a module's `__getattr__` resolves `name`, from a table of the form `{"name":
/// "module"}`.
fn resolve_lazy_import(source: &ModuleSource, name: &str) -> Option<String> {
    let tables = source.module.body.iter().filter_map(|statement| match statement {
        PythonStatement::Assign { value: python::Expr { kind: ExprKind::Dict(items), .. }, .. } => Some(items),
        _ => None,
    });
    let item_text = tables
        .flatten()
        .map(|item| &source.text[item.span.range()])
        .find(|item| item.starts_with(&format!("\"{name}\":")))?;
    let module = resolve_relative_module(
        source,
        item_text.split('"').nth(3).filter(|_| source.text.contains("def __getattr__"))?,
    );
    Some(if module.ends_with(&format!(".{name}")) && name.starts_with(char::is_uppercase) {
        module
    } else {
        format!("{module}.{name}")
    })
}
