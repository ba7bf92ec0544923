//! Determines the file accesses that a command's operands imply.

use std::path::{Component, Path, PathBuf};

use reqwest::Url;

use super::arguments::ParsedArguments;
use super::catalogue::{ArgumentRole, CommandClass, CommandSwitch};
use super::command::{CommandAnalysis, get_listed_files};
use super::words::{ArgumentKind, ShellWord};
use super::{ShellAnalyzer, StdinSource, awk, sed};
use crate::platform::real_path;
use crate::policy::operation::{FileAccess, Operation, OperationKind, OperationSubject, PathExtent};
use crate::policy::protected::{has_secret_name, may_name_protected};
use crate::walk::walk_tree;

const STREAM_DEVICES: [&str; 7] =
    ["/dev/null", "/dev/stdin", "/dev/stdout", "/dev/stderr", "/dev/fd/0", "/dev/fd/1", "/dev/fd/2"];
const GENERATOR_DEVICES: [&str; 3] = ["/dev/zero", "/dev/random", "/dev/urandom"];

/// Whether a final link is followed to its target.
#[derive(Clone, Copy, PartialEq)]
enum LinkHandling {
    Follow,
    NoFollow,
}

impl ShellAnalyzer<'_> {
    /// Adds the file operations to `analysis`. Returns the additional classes that the operands imply.
    pub(super) fn analyze_operands(
        &mut self,
        parsed: &ParsedArguments,
        analysis: &mut CommandAnalysis,
    ) -> Vec<CommandClass> {
        let mut classes = Vec::new();
        // A program with piped input searches that input instead, unless a flag makes it recursive.
        let searches_cwd = parsed.searches_cwd
            && (matches!(analysis.stdin, StdinSource::None) || parsed.has_switch(CommandSwitch::Tree));
        let cwd_operand = searches_cwd.then(|| (ArgumentRole::Tree, ShellWord::new(".")));
        for (role, word) in parsed.role_arguments.iter().chain(&cwd_operand) {
            let operations = self.analyze_operand(*role, word, parsed, &analysis.cwd, &mut classes);
            analysis.operations.extend(operations);
            if *role == ArgumentRole::Dir && !parsed.has_switch(CommandSwitch::Unpacks) {
                analysis.cwd = analysis.cwd.join(&word.text);
            }
        }
        for listed_file in if parsed.has_switch(CommandSwitch::Deletes) { get_listed_files(parsed) } else { Vec::new() }
        {
            analysis.operations.extend(self.analyze_file_access(FileAccess::Delete, &listed_file, &analysis.cwd));
        }
        if parsed.has_switch(CommandSwitch::Unpacks) && parsed.iter_by_role(ArgumentRole::Dir).next().is_none() {
            analysis.operations.extend(self.analyze_file_access(
                FileAccess::Write,
                &ShellWord::new("."),
                &analysis.cwd,
            ));
        }
        classes
    }

    fn analyze_operand(
        &mut self,
        role: ArgumentRole,
        word: &ShellWord,
        parsed: &ParsedArguments,
        cwd: &Path,
        classes: &mut Vec<CommandClass>,
    ) -> Vec<Operation> {
        let is_listed_file = matches!(word.kind, ArgumentKind::FilteredDescendants | ArgumentKind::AnyDescendants);
        let extent = if parsed.has_switch(CommandSwitch::Tree) { PathExtent::Tree } else { PathExtent::Single };
        match role {
            ArgumentRole::Code | ArgumentRole::Sed | ArgumentRole::Awk | ArgumentRole::Script if is_listed_file => {
                classes.push(CommandClass::Complex)
            }
            ArgumentRole::Text if is_listed_file => return self.analyze_file_access(FileAccess::List, word, cwd),
            ArgumentRole::Read | ArgumentRole::Tree | ArgumentRole::Archive if word.text == "-" => {}
            ArgumentRole::Read | ArgumentRole::Tree if parsed.has_switch(CommandSwitch::NamesOnly) => {
                return self.analyze_file_access(FileAccess::List, word, cwd);
            }
            ArgumentRole::Read | ArgumentRole::Path if parsed.has_switch(CommandSwitch::Inplace) => {
                let mut operations = self.analyze_file_access(FileAccess::Read, word, cwd);
                operations.extend(self.analyze_file_access(FileAccess::Write, word, cwd));
                // The edited copy replaces a link.
                operations.extend(self.analyze_path_access(
                    FileAccess::Write,
                    word,
                    cwd,
                    LinkHandling::NoFollow,
                    PathExtent::Single,
                ));
                return operations;
            }
            ArgumentRole::Read | ArgumentRole::Tree
                if role == ArgumentRole::Tree || parsed.has_switch(CommandSwitch::Tree) =>
            {
                let mut operations = self.analyze_tree_read(word, cwd);
                if parsed.has_switch(CommandSwitch::FollowsLinks) {
                    operations.extend(self.find_external_link_reads(&cwd.join(&word.text)));
                }
                return operations;
            }
            ArgumentRole::Read => return self.analyze_file_access(FileAccess::Read, word, cwd),
            ArgumentRole::Dir if parsed.has_switch(CommandSwitch::Unpacks) => {
                return self.analyze_file_access(FileAccess::Write, word, cwd);
            }
            ArgumentRole::List | ArgumentRole::Dir => return self.analyze_file_access(FileAccess::List, word, cwd),
            ArgumentRole::Entry => {
                return self.analyze_path_access(
                    FileAccess::List,
                    word,
                    cwd,
                    LinkHandling::NoFollow,
                    PathExtent::Single,
                );
            }
            ArgumentRole::Alter if STREAM_DEVICES.contains(&word.text.as_str()) => {
                return self.analyze_file_access(FileAccess::Delete, word, cwd);
            }
            ArgumentRole::Write | ArgumentRole::Alter => {
                return self.analyze_path_access(FileAccess::Write, word, cwd, LinkHandling::Follow, extent);
            }
            ArgumentRole::Archive if parsed.has_switch(CommandSwitch::Packs) => {
                return self.analyze_file_access(FileAccess::Write, word, cwd);
            }
            ArgumentRole::Delete => {
                return self.analyze_path_access(FileAccess::Delete, word, cwd, LinkHandling::NoFollow, extent);
            }
            ArgumentRole::Copy => return self.analyze_copy(word, parsed, cwd, classes),
            ArgumentRole::Path | ArgumentRole::Rest | ArgumentRole::Archive => {
                return self.analyze_possible_path(word, cwd);
            }
            ArgumentRole::Revision => return self.analyze_revision(word, cwd),
            ArgumentRole::Restore => {
                let is_path = word.text.contains(['*', '?', ':']) || cwd.join(&word.text).symlink_metadata().is_ok();
                classes.extend(is_path.then_some(CommandClass::Discard));
                return if is_path {
                    self.analyze_file_access(FileAccess::Write, word, cwd)
                } else {
                    self.analyze_possible_path(word, cwd)
                };
            }
            ArgumentRole::Sed => match sed::find_file_accesses(&word.text) {
                Some(files) => {
                    return files
                        .into_iter()
                        .flat_map(|(access, name)| self.analyze_file_access(access, &word.with_text(name), cwd))
                        .collect();
                }
                None => classes.push(CommandClass::Program),
            },
            ArgumentRole::Awk => {
                classes.extend(awk::may_have_side_effects(&word.text).then_some(CommandClass::Program));
                let files = awk::find_output_files(&word.text);
                return files
                    .flat_map(|name| self.analyze_file_access(FileAccess::Write, &word.with_text(name), cwd))
                    .collect();
            }
            ArgumentRole::Url if word.text.starts_with("file:") => return self.analyze_possible_path(word, cwd),
            ArgumentRole::Url => {
                let url = if word.text.contains("://") { word.text.clone() } else { format!("http://{}", word.text) };
                return Url::parse(&url).map(|url| Operation::from_url(OperationKind::Read, url)).into_iter().collect();
            }
            _ => {}
        }
        Vec::new()
    }

    /// The operations for `access` to the single path `word`, following a final link.
    pub(super) fn analyze_file_access(&mut self, access: FileAccess, word: &ShellWord, cwd: &Path) -> Vec<Operation> {
        self.analyze_path_access(access, word, cwd, LinkHandling::Follow, PathExtent::Single)
    }

    fn analyze_path_access(
        &mut self,
        access: FileAccess,
        word: &ShellWord,
        cwd: &Path,
        link_handling: LinkHandling,
        extent: PathExtent,
    ) -> Vec<Operation> {
        let text = word.text.as_str();
        let is_stream_access =
            access != FileAccess::Delete && (access == FileAccess::List || link_handling == LinkHandling::Follow);
        let is_stream = is_stream_access && STREAM_DEVICES.contains(&text)
            || !access.is_mutation() && GENERATOR_DEVICES.contains(&text);
        match word.kind {
            _ if is_stream => Vec::new(),
            ArgumentKind::Unknown => {
                let name = Path::new(text).file_name().map(|name| cwd.join(name)).filter(|path| has_secret_name(path));
                let secret_operation = name.map(|path| Operation::from_file(access, path, PathExtent::Single));
                secret_operation
                    .into_iter()
                    .chain(
                        access
                            .is_mutation()
                            .then(|| Operation::new(OperationKind::Edit, format!("this changes {text}"))),
                    )
                    .collect()
            }
            ArgumentKind::FilteredDescendants | ArgumentKind::AnyDescendants => {
                self.analyze_descendant_access(access, word, cwd)
            }
            ArgumentKind::Literal => {
                let unresolved_path = cwd.join(text);
                // `link/` and `link/.` name the link's target, whatever the program.
                let link_handling =
                    if text.ends_with('/') || text.ends_with("/.") { LinkHandling::Follow } else { link_handling };
                let path = self.resolve_path(&unresolved_path, link_handling);
                let is_linked_secret = access != FileAccess::List
                    && path.file_name() != unresolved_path.file_name()
                    && has_secret_name(&unresolved_path);
                let link_operation = is_linked_secret.then(|| {
                    Operation::from_file(
                        access,
                        self.resolve_path(&unresolved_path, LinkHandling::NoFollow),
                        PathExtent::Single,
                    )
                });
                self.create_path_operations(access, path, extent).into_iter().chain(link_operation).collect()
            }
        }
    }

    fn create_path_operations(&mut self, access: FileAccess, path: PathBuf, extent: PathExtent) -> Vec<Operation> {
        let is_stale = self.replaced_paths.iter().any(|replaced_path| path.starts_with(replaced_path));
        let format_reason =
            || format!("what {} is depends on an earlier part of the command", self.context.display_path(&path));
        let stale_operation = is_stale.then(|| Operation::new(OperationKind::RunProgram, format_reason()));
        let is_outside_workspace = !access.is_mutation() && !self.context.workspace_roots.contains(&path);
        self.written_paths.extend((access == FileAccess::Write).then(|| path.clone()));
        let operation = Operation::from_file(access, path, extent);
        [if is_outside_workspace {
            Operation { kind: OperationKind::ReadOutsideWorkspace, ..operation }
        } else {
            operation
        }]
        .into_iter()
        .chain(stale_operation)
        .collect()
    }

    /// For files under `word` that are selected at run time. The sandbox blocks access to the protected ones.
    fn analyze_descendant_access(&mut self, access: FileAccess, word: &ShellWord, cwd: &Path) -> Vec<Operation> {
        let extent = if word.kind == ArgumentKind::AnyDescendants && access != FileAccess::List {
            PathExtent::Tree
        } else {
            PathExtent::Single
        };
        let root = self.resolve_path(&cwd.join(&word.text), LinkHandling::Follow);
        let mut operations = self.create_path_operations(access, root, extent);
        for operation in &mut operations {
            operation.kind = match operation.kind {
                OperationKind::Read => OperationKind::ReadTree,
                OperationKind::Edit => OperationKind::RunProgram,
                kind => kind,
            };
        }
        operations
    }

    fn resolve_path(&mut self, path: &Path, link_handling: LinkHandling) -> PathBuf {
        // These resolve differently for each process.
        if path.starts_with("/proc") && !path.components().any(|component| component == Component::ParentDir) {
            return path.to_owned();
        }
        let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else { return real_path(path) };
        let entry = self.resolved_directories.entry(parent.to_owned()).or_insert_with(|| real_path(parent)).join(name);
        if link_handling == LinkHandling::Follow && entry.is_symlink() { real_path(&entry) } else { entry }
    }

    fn analyze_tree_read(&mut self, word: &ShellWord, cwd: &Path) -> Vec<Operation> {
        let mut operations = self.analyze_file_access(FileAccess::Read, word, cwd);
        for operation in &mut operations {
            match (&mut operation.subject, operation.kind) {
                (OperationSubject::File(file), OperationKind::Read) if file.path.is_dir() => {
                    operation.kind = OperationKind::ReadTree
                }
                // The sandbox looks for secrets only in the working directories.
                (OperationSubject::File(file), OperationKind::ReadOutsideWorkspace) => file.extent = PathExtent::Tree,
                _ => {}
            }
        }
        operations
    }

    /// Reads for the links under `root` that lead outside the workspace roots, to a directory or to a secret. Links to
    /// other files are ignored, since every virtualenv has some.
    fn find_external_link_reads(&self, root: &Path) -> Vec<Operation> {
        let (workspace_roots, protected_paths) = (&self.context.workspace_roots, &self.context.protected_paths);
        let (mut reachable_paths, mut operations) = (vec![real_path(root)], Vec::new());
        let mut next_index = 0;
        while let Some(path) = reachable_paths.get(next_index).cloned() {
            next_index += 1;
            if !workspace_roots.contains(&path) {
                operations.extend((next_index > 1).then(|| Operation {
                    kind: OperationKind::ReadOutsideWorkspace,
                    ..Operation::from_file(FileAccess::Read, path, PathExtent::Tree)
                }));
                continue;
            }
            let walk_result = walk_tree(&path, |entry| {
                let target = entry.is_symlink().then(|| real_path(entry));
                let is_new =
                    |target: &PathBuf| !reachable_paths.iter().any(|known_path| target.starts_with(known_path));
                let target =
                    target.filter(|target| is_new(target) && (target.is_dir() || protected_paths.is_secret(target)));
                reachable_paths.extend(target);
                true
            });
            operations.extend(walk_result.err().map(|_| {
                Operation::new(OperationKind::Unanalyzable, "this follows links among too many files to check")
            }));
        }
        operations
    }

    /// For an argument with an unknown role: a read of each part of `word` that looks like a path.
    pub(super) fn analyze_possible_path(&mut self, word: &ShellWord, cwd: &Path) -> Vec<Operation> {
        let value = word.text.split_once('=').map(|(_, value)| value);
        let mount_source =
            word.text.split_once(":/").map(|(source, _)| source).filter(|source| source.contains(['/', '.']));
        let mut operations = Vec::new();
        for text in [word.text.as_str()].into_iter().chain(value).chain(mount_source).filter(|text| text.len() < 4096) {
            let text =
                ["@", "file://", "file:"].iter().fold(text, |text, prefix| text.strip_prefix(prefix).unwrap_or(text));
            let path = text
                .strip_prefix("~/")
                .map_or_else(|| PathBuf::from(text), |rest| self.context.settings.paths.home.join(rest));
            let top_level_path: PathBuf = path.components().take(2).collect();
            let is_free_text = text.contains(char::is_whitespace) && !cwd.join(&path).exists();
            if !text.is_empty()
                && !is_free_text
                && !text.contains("://")
                && (path.is_relative() || top_level_path.exists())
            {
                operations.extend(self.analyze_file_access(
                    FileAccess::Read,
                    &word.with_text(&path.to_string_lossy()),
                    cwd,
                ));
            }
        }
        operations
    }

    /// A git revision, a pathspec, or both as in `HEAD:dags/etl.py`.
    fn analyze_revision(&mut self, word: &ShellWord, cwd: &Path) -> Vec<Operation> {
        let path = word.text.rsplit([':', ')']).next().unwrap_or_default();
        let name = path.rsplit('/').next().unwrap_or_default();
        let is_exclusion = word.text.starts_with(":!") || word.text.starts_with(":^") || word.text.contains("(exclude");
        let may_match_secret = name.starts_with('.')
            && name.contains(['*', '?', '['])
            && may_name_protected(name, |secret| crate::platform::matches_shell_pattern(name, secret));
        match is_exclusion {
            true => Vec::new(),
            false if may_match_secret => {
                vec![Operation::new(OperationKind::SecretDisclosure, format!("`{}` may name a secret", word.text))]
            }
            false => self.analyze_possible_path(&word.with_text(path), cwd),
        }
    }

    /// The operations on one `source` of `cp` or `mv`, and on its destination.
    fn analyze_copy(
        &mut self,
        source: &ShellWord,
        parsed: &ParsedArguments,
        cwd: &Path,
        classes: &mut Vec<CommandClass>,
    ) -> Vec<Operation> {
        let mut operations = match parsed.has_switch(CommandSwitch::Moves) {
            true => self.analyze_path_access(FileAccess::Delete, source, cwd, LinkHandling::NoFollow, PathExtent::Tree),
            false => self.analyze_path_access(FileAccess::Read, source, cwd, LinkHandling::Follow, PathExtent::Tree),
        };
        let Some(target) = parsed.iter_by_role(ArgumentRole::Target).next() else { return operations };
        let is_plain_copy = !parsed.has_switch(CommandSwitch::Moves) && !cwd.join(&source.text).is_symlink();
        let writes_to_stream = is_plain_copy && STREAM_DEVICES.contains(&target.text.as_str());
        if source.kind != ArgumentKind::Literal || target.kind != ArgumentKind::Literal || writes_to_stream {
            classes.extend((source.kind != ArgumentKind::Literal).then_some(CommandClass::Program));
            operations.extend(self.analyze_file_access(FileAccess::Write, target, cwd));
            return operations;
        }
        let source_path = self.resolve_path(&cwd.join(&source.text), LinkHandling::NoFollow);
        let directory = self.resolve_path(&cwd.join(&target.text), LinkHandling::Follow);
        let is_contents = source.text == "." || source.text.ends_with("/.");
        let nested_path = source_path
            .file_name()
            .filter(|_| !is_contents && !parsed.has_switch(CommandSwitch::Exact))
            .map(|name| directory.join(name));
        let destinations = match nested_path {
            Some(nested_path) if directory.is_dir() => vec![nested_path],
            // An earlier part of the line may have made the directory.
            Some(nested_path) if self.written_paths.iter().any(|path| path.starts_with(&directory)) => {
                vec![directory, nested_path]
            }
            _ => vec![directory],
        };
        for destination in destinations {
            // Merging directories follows the links in the destination.
            classes.extend((source_path.is_dir() && destination.is_dir()).then_some(CommandClass::Program));
            let extent =
                if source_path.is_dir() { PathExtent::CopyOf(real_path(&source_path)) } else { PathExtent::Single };
            operations.extend(self.create_path_operations(FileAccess::Write, real_path(&destination), extent));
            if source_path.is_dir() && destination.ends_with(".git") {
                operations.push(Operation::from_file(FileAccess::Write, destination.join("hooks"), PathExtent::Single));
            }
            self.replaced_paths.extend((source_path.is_dir() || source_path.is_symlink()).then_some(destination));
        }
        operations
    }
}
