//! Analyzes one simple command: unwraps its wrappers, looks up its program, and collects its operations.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::arguments::{self, ParsedArguments};
use super::catalogue::{self, ArgumentRole, CommandClass, CommandSwitch};
use super::git::GitCommand;
use super::invocation::{CommandInvocation, WrapperLayer};
use super::words::{ArgumentKind, ShellWord};
use super::{MAX_NESTING_DEPTH, ShellAnalyzer, StdinSource, TOO_COMPLEX_REASON, requests};
use crate::platform::real_path;
use crate::policy::dbt::DbtCommand;
use crate::policy::operation::{FileAccess, Operation, OperationKind, PathExtent};
use crate::policy::protected::may_name_protected;
use crate::policy::repository::GitRepository;
use crate::text::truncate_first_line;

const SYSTEM_DIRECTORIES: [&str; 6] = ["/bin", "/usr/bin", "/usr/local/bin", "/sbin", "/usr/sbin", "/opt/homebrew/bin"];

/// The state of one simple command's analysis, accumulated across its wrappers.
#[derive(Default)]
pub(super) struct CommandAnalysis {
    pub operations: Vec<Operation>,
    pub cwd: PathBuf,
    pub stdin: StdinSource,
    invocation: CommandInvocation,
    /// Why the program may differ from its catalogue entry, in identity or in behavior.
    alteration: Option<&'static str>,
    /// Whether the executable is outside the system's directories.
    is_non_system_program: bool,
    /// Whether an allow rule for the next layer is enough.
    is_transparent: bool,
    /// The first layer whose allow rule covers all inner layers, as that of `uv run` does.
    runner_index: Option<usize>,
    /// The first layer that could make a host tool run something else: a runner, or an unusual variable.
    indirection_index: Option<usize>,
}

impl ShellAnalyzer<'_> {
    /// Returns the command's output. The first `assignment_count` words set variables for it.
    pub(super) fn analyze_command(
        &mut self,
        words: &[ShellWord],
        assignment_count: usize,
        cwd: &Path,
        stdin: StdinSource,
    ) -> StdinSource {
        let mut analysis =
            CommandAnalysis { cwd: cwd.to_owned(), stdin, is_transparent: true, ..CommandAnalysis::default() };
        let output = self.analyze_layer(words, assignment_count, &mut analysis);
        let invocation = Arc::new(analysis.invocation);
        analysis.operations.push(Operation::new(OperationKind::Read, "this runs a command"));
        self.operations.extend(
            analysis
                .operations
                .into_iter()
                .map(|operation| Operation { command: Some(invocation.clone()), ..operation }),
        );
        output
    }

    fn analyze_layer(
        &mut self,
        words: &[ShellWord],
        assignment_count: usize,
        analysis: &mut CommandAnalysis,
    ) -> StdinSource {
        self.is_over_limit |= analysis.invocation.layers.len() > 2 * MAX_NESTING_DEPTH;
        let Some((name, arguments)) = words.split_first().filter(|_| !self.is_over_limit) else {
            return StdinSource::None;
        };
        analysis
            .invocation
            .layers
            .push(WrapperLayer { words: words.to_vec(), min_word_count: analysis.is_transparent.then_some(1) });
        if assignment_count > 0 {
            for word in &words[..assignment_count] {
                self.analyze_assignment(word, analysis);
            }
            analysis.extend_required_prefix(assignment_count);
            return self.analyze_layer(&words[assignment_count..], 0, analysis);
        }
        let program = self.resolve_program(name, analysis);
        let parsed = arguments::parse_arguments(&program, arguments);
        let title = truncate_first_line(
            &[name.text.as_str()]
                .into_iter()
                .chain(parsed.subcommands.iter().map(String::as_str))
                .collect::<Vec<_>>()
                .join(" "),
            60,
        );
        let operand_classes = self.analyze_operands(&parsed, analysis);
        let mut classes = parsed.classes.clone();
        classes.extend(requests::classify_requests(&parsed));
        classes.extend(operand_classes);
        if !parsed.is_listed || classes.contains(&CommandClass::Host) {
            classes.extend(classify_forwarded_commands(arguments));
        }
        if program == "dbt" && self.is_local_dbt_command(&parsed, arguments, analysis) {
            for class in classes.iter_mut().filter(|class| **class == CommandClass::Host) {
                *class = CommandClass::Program;
            }
        }
        if classes.contains(&CommandClass::Host) {
            analysis.require_full_prefix();
        }
        if parsed.wrapped_command_index.is_none() {
            analysis.set_rule_prefix(&parsed);
        }
        if program == "git" {
            self.check_repository(&parsed, arguments, &title, analysis);
        }
        for class in &classes {
            analysis.add_class_operations(*class, &title, &parsed);
        }
        self.analyze_nested_commands(&parsed, &program, analysis);
        match parsed.wrapped_command_index {
            Some(start) => self.analyze_wrapped_command(&parsed, &arguments[start..], start + 1, analysis),
            None => predict_output(&parsed, &analysis.stdin),
        }
    }

    fn analyze_wrapped_command(
        &mut self,
        parsed: &ParsedArguments,
        words: &[ShellWord],
        skipped_count: usize,
        analysis: &mut CommandAnalysis,
    ) -> StdinSource {
        if parsed.classes.iter().all(|class| *class == CommandClass::Known) {
            analysis.extend_required_prefix(skipped_count);
        } else if !parsed.classes.contains(&CommandClass::Sudo) {
            analysis.runner_index.get_or_insert(analysis.invocation.layers.len() - 1);
            analysis.indirection_index.get_or_insert(analysis.invocation.layers.len() - 1);
            analysis.alteration = Some("through another program");
        }
        analysis.is_transparent &= !parsed
            .classes
            .iter()
            .any(|class| matches!(class, CommandClass::Sudo | CommandClass::Net | CommandClass::Host));
        let words = match parsed.has_switch(CommandSwitch::ArgumentsFromStdin) {
            true => {
                let names = self.get_stdin_arguments(std::mem::take(&mut analysis.stdin));
                let placeholder = parsed.iter_by_role(ArgumentRole::Placeholder).next().map(|word| word.text.as_str());
                placeholder.map_or_else(
                    || [words, &names].concat(),
                    |marker| self.substitute_placeholder(words, marker, &names),
                )
            }
            false => words.to_vec(),
        };
        let assignment_count = words.iter().take_while(|word| word.as_assignment().is_some()).count();
        if assignment_count == words.len() {
            analysis
                .operations
                .push(Operation::new(OperationKind::SecretDisclosure, "`env` with no command prints secrets"));
        }
        self.analyze_layer(&words, assignment_count, analysis)
    }

    fn get_stdin_arguments(&mut self, stdin: StdinSource) -> Vec<ShellWord> {
        if !matches!(stdin, StdinSource::FileNames(_)) {
            self.report_unsupported("arguments that come from another command");
        }
        match stdin {
            StdinSource::FileNames(names) => names,
            StdinSource::Text(text) => text.split_whitespace().map(ShellWord::new).collect(),
            StdinSource::None | StdinSource::Unknown => vec![ShellWord::unknown("…")],
        }
    }

    fn substitute_placeholder(&mut self, words: &[ShellWord], marker: &str, names: &[ShellWord]) -> Vec<ShellWord> {
        if words.iter().any(|word| word.text != marker && word.text.contains(marker)) {
            self.report_unsupported("arguments that are put together from file names");
        }
        words.iter().flat_map(|word| if word.text == marker { names.to_vec() } else { vec![word.clone()] }).collect()
    }

    fn analyze_assignment(&mut self, word: &ShellWord, analysis: &mut CommandAnalysis) {
        let Some((name, value)) = word.as_assignment() else { return };
        analysis.alteration = Some("with a changed environment");
        let is_harmless = catalogue::list_contains("+harmless-variables", name);
        let is_in_list = |list: &str| !is_harmless && catalogue::list_contains(list, name.trim_end_matches('+'));
        if !is_harmless {
            analysis.indirection_index.get_or_insert(analysis.invocation.layers.len() - 1);
        }
        analysis.is_transparent &= !is_in_list("+loading-variables") && !is_in_list("+potent-variables");
        if is_in_list("+potent-variables") {
            analysis.operations.push(Operation::new(
                OperationKind::BroadImpact,
                format!("setting {name} can change what a command runs"),
            ));
        }
        let path_operations = self.analyze_possible_path(&word.with_text(value), &analysis.cwd);
        analysis.operations.extend(path_operations);
    }

    /// Returns the program name for the catalogue lookup.
    fn resolve_program(&mut self, name: &ShellWord, analysis: &mut CommandAnalysis) -> String {
        if name.kind != ArgumentKind::Literal {
            self.report_unsupported("a program that only bash can name");
            return String::new();
        }
        let (directory, program) = name
            .text
            .rsplit_once('/')
            .map_or((None, name.text.as_str()), |(directory, program)| (Some(directory), program));
        let (workspace_roots, search_path) =
            (&self.context.workspace_roots, self.context.settings.env.get_search_path());
        match directory.map(|directory| real_path(&analysis.cwd.join(format!("{directory}/")))) {
            Some(directory) if workspace_roots.contains(&directory) => analysis.is_non_system_program = true,
            Some(directory)
                if SYSTEM_DIRECTORIES.iter().map(PathBuf::from).chain(search_path).any(|search_directory| {
                    search_directory.is_absolute() && real_path(&search_directory) == directory
                }) =>
            {
                let mut unqualified_words =
                    analysis.invocation.layers.last().map(|layer| layer.words.clone()).unwrap_or_default();
                unqualified_words.splice(..1, [ShellWord::new(program)]);
                analysis.invocation.layers.push(WrapperLayer {
                    words: unqualified_words,
                    min_word_count: analysis.is_transparent.then_some(1),
                });
            }
            Some(_) => {
                analysis.is_non_system_program = true;
                analysis.operations.push(Operation::new(
                    OperationKind::BroadImpact,
                    format!("`{}` is a program outside the working directories", name.text),
                ));
            }
            None => analysis.is_non_system_program |= self.is_shadowed(program, &analysis.cwd),
        }
        // Program lookup on macOS ignores case.
        if analysis.is_non_system_program || program.contains(char::is_uppercase) {
            analysis.alteration = Some("from a path that is not the system's");
        }
        program.to_lowercase()
    }

    /// Whether `PATH` resolves `program` to an untrusted executable, now or after an earlier command has written it.
    fn is_shadowed(&self, program: &str, cwd: &Path) -> bool {
        let candidates =
            self.context.settings.env.get_search_path().into_iter().map(|directory| cwd.join(directory).join(program));
        let executable = candidates.into_iter().find(|path| path.exists() || self.written_paths.contains(path));
        executable.is_some_and(|path| !crate::process::is_trusted_executable(&self.context.settings, &path))
    }

    /// Git runs the programs that a repository's configuration names, and only the configuration at a workspace root is
    /// protected.
    fn check_repository(
        &mut self,
        parsed: &ParsedArguments,
        arguments: &[ShellWord],
        title: &str,
        analysis: &mut CommandAnalysis,
    ) {
        analysis.invocation.is_git = analysis.runner_index.is_none() && !analysis.is_non_system_program;
        let (cwd, roots) = (real_path(&analysis.cwd), self.context.workspace_roots.list_user_roots());
        let mut workspace_ancestors =
            cwd.ancestors().take_while(|directory| self.context.workspace_roots.contains(directory));
        let is_nested_repository = |directory: &Path| match directory.join(".git").exists() {
            true => !roots.iter().any(|root| root == directory),
            false => directory.join("HEAD").exists(),
        };
        // With no repository, `git diff` compares directories, including their secrets.
        let repository = GitRepository::discover(&cwd);
        let compares_directories = parsed.subcommands == ["diff"] && repository.is_none();
        // Even `git status` goes into each submodule, whose configuration a confined script may have written.
        let has_submodules =
            repository.as_ref().is_some_and(|repository| self.context.submodule_cache.may_have_submodules(repository));
        let is_nested = workspace_ancestors.any(is_nested_repository);
        if compares_directories || has_submodules && self.context.has_sandbox() || is_nested {
            analysis
                .operations
                .push(Operation::new(OperationKind::ReadTree, "git runs outside the project's own repository"));
        }
        let changes_repository =
            parsed.classes.iter().any(|class| matches!(class, CommandClass::Git | CommandClass::Discard));
        if changes_repository && !self.context.workspace_roots.contains(&cwd) {
            analysis.operations.extend(self.analyze_file_access(FileAccess::Write, &ShellWord::new("."), &cwd));
        }
        let changes_files = parsed.has_switch(CommandSwitch::Worktree)
            && !parsed.classes.iter().all(|class| *class == CommandClass::Known);
        let Some(repository) = repository else { return };
        if changes_files && !self.context.workspace_roots.contains(&repository.root) {
            analysis.operations.push(Operation::new(
                OperationKind::HostAccess,
                "the repository reaches beyond the working directories",
            ));
        }
        // The queries run unsandboxed, so they must not read a configuration that a sandboxed command wrote.
        let is_guarded = !is_nested && roots.iter().any(|root| cwd.starts_with(root));
        let Some(subcommand) = parsed.subcommands.first().filter(|_| changes_repository && is_guarded) else { return };
        if !self.context.has_sandbox() {
            return;
        }
        let (global_arguments, arguments) = arguments.split_at(parsed.subcommand_length);
        let command = GitCommand::parse(&self.context.settings, &cwd, subcommand, arguments);
        let disables_signing = global_arguments.iter().any(|word| word.text.to_lowercase().ends_with("gpgsign=false"));
        if !disables_signing && command.is_signing() {
            analysis
                .operations
                .push(Operation::new(OperationKind::HostAccess, format!("`{title}` signs with your key")));
        }
        if command.changes_upstream(self.operations.iter().any(|operation| operation.kind == OperationKind::Network)) {
            analysis.operations.push(Operation::new(
                OperationKind::AlwaysAsk,
                format!("`{title}` changes a branch's upstream in .git/config"),
            ));
        }
        for path in if changes_files { command.list_changed_files() } else { Vec::new() } {
            analysis.operations.push(Operation {
                kind: OperationKind::Git,
                ..Operation::from_file(FileAccess::Write, repository.root.join(path), PathExtent::Single)
            });
        }
    }

    /// Whether dbt's target is a DuckDB database in the working directories. Also records the profiles file in `draft`.
    fn is_local_dbt_command(
        &self,
        reading: &ParsedArguments,
        arguments: &[ShellWord],
        analysis: &mut CommandAnalysis,
    ) -> bool {
        let layers = analysis.invocation.layers.iter();
        let assignments = layers.flat_map(|layer| layer.words.iter().map_while(ShellWord::as_assignment)).collect();
        let arguments: Vec<&str> = arguments.iter().map(|word| word.text.as_str()).collect();
        // `init` writes to ~/.dbt, and `docs serve` listens on a port for the user's browser.
        let needs_host =
            arguments.first() == Some(&"init") || arguments.windows(2).any(|pair| pair == ["docs", "serve"]);
        let command = DbtCommand { settings: &self.context.settings, cwd: &analysis.cwd, arguments, assignments };
        let (profiles_file, databases) = (command.find_profiles_file(), command.find_local_databases());
        analysis.invocation.dbt_profiles_file = Some(profiles_file);
        let subcommand = reading.subcommands.first().map(String::as_str);
        analysis.invocation.may_connect_to_warehouse =
            !matches!(subcommand, Some("parse" | "ls" | "list" | "clean" | "deps"));
        !needs_host
            && databases.is_some_and(|paths| paths.iter().all(|path| self.context.workspace_roots.contains(path)))
    }

    /// Analyzes the scripts and commands that the program receives as arguments.
    fn analyze_nested_commands(&mut self, parsed: &ParsedArguments, program: &str, analysis: &mut CommandAnalysis) {
        let fragments: Vec<&ShellWord> = parsed.iter_by_role(ArgumentRole::Script).collect();
        let mut script = (!fragments.is_empty())
            .then(|| fragments.iter().map(|word| word.text.as_str()).collect::<Vec<_>>().join(" "));
        if parsed.has_switch(CommandSwitch::Shell) && script.is_none() {
            analysis.operations.push(Operation::new(OperationKind::RunProgram, format!("`{program}` runs a script")));
            if let Some(file) = parsed.iter_by_role(ArgumentRole::Rest).next() {
                let words = [file].into_iter().chain(parsed.iter_by_role(ArgumentRole::Path)).cloned().collect();
                analysis.invocation.layers.push(WrapperLayer { words, min_word_count: None });
            } else {
                self.report_unsupported("a script that comes from standard input");
                script = if let StdinSource::Text(text) = &analysis.stdin { Some(text.clone()) } else { None };
            }
        }
        if let Some(script) = script {
            if program != "bash" && ["$'", "&>", "{"].iter().any(|bashism| script.contains(bashism)) {
                self.report_unsupported("syntax that shells read differently");
            }
            self.analyze_script(&script, &analysis.cwd);
        }
        for command in &parsed.exec_commands {
            let words = self.substitute_placeholder(command, "{}", &get_listed_files(parsed));
            self.depth += 1;
            self.is_over_limit |= self.depth > MAX_NESTING_DEPTH;
            self.analyze_command(&words, 0, &analysis.cwd, StdinSource::None);
            self.depth -= 1;
        }
    }
}

impl CommandAnalysis {
    /// An allow rule for the layers so far must cover `skipped_count` more words, to include the wrapped program.
    fn extend_required_prefix(&mut self, skipped_count: usize) {
        let start_index = self.runner_index.map_or(0, |_| self.invocation.layers.len());
        for min_word_count in
            self.invocation.layers[start_index..].iter_mut().filter_map(|layer| layer.min_word_count.as_mut())
        {
            *min_word_count += skipped_count;
        }
    }

    /// A host tool runs unsandboxed, and so do its wrappers. `python -m docker` must not match a rule for either
    /// program alone.
    fn require_full_prefix(&mut self) {
        let Some(indirection_index) = self.indirection_index else { return };
        let argument_count = self.invocation.layers.last().map_or(0, |layer| layer.words.len() - 1);
        for (index, layer) in self.invocation.layers.iter_mut().enumerate() {
            layer.min_word_count = layer
                .min_word_count
                .filter(|_| index <= indirection_index)
                .map(|_| layer.words.len().saturating_sub(argument_count));
        }
    }

    /// Records the innermost prefix that an allow rule can match, up to the end of the subcommand.
    fn set_rule_prefix(&mut self, parsed: &ParsedArguments) {
        let layers = &self.invocation.layers;
        let Some(innermost_layer) = layers.last() else { return };
        let omitted_count = innermost_layer
            .words
            .len()
            .saturating_sub(1 + count_subcommand_words(parsed, &innermost_layer.words[1..], &self.cwd));
        let matchable_index = layers.iter().rposition(|layer| layer.min_word_count.is_some()).unwrap_or_default();
        let words =
            &layers[self.runner_index.map_or(matchable_index, |runner_index| runner_index.min(matchable_index))].words;
        let prefix_words = &words[..words.len().saturating_sub(omitted_count).max(1)];
        let is_open_ended = parsed.has_switch(CommandSwitch::Inline)
            || parsed.has_switch(CommandSwitch::Shell) && parsed.subcommand_length == 0
            || parsed.classes.contains(&CommandClass::Discard);
        let is_literal = prefix_words.iter().all(|word| word.kind == ArgumentKind::Literal);
        self.invocation.rule_prefix =
            (is_literal && !is_open_ended).then(|| prefix_words.iter().map(|word| word.text.clone()).collect());
    }

    fn add_class_operations(&mut self, class: CommandClass, title: &str, parsed: &ParsedArguments) {
        let mut add_operation =
            |kind, description: &str| self.operations.push(Operation::new(kind, format!("`{title}` {description}")));
        let unknown_flag = parsed.unknown_flag.as_ref().filter(|_| parsed.classes.contains(&CommandClass::Known));
        match (class, self.alteration, unknown_flag) {
            (CommandClass::Known, None, _) => {}
            (CommandClass::Known, Some(alteration), _) => {
                add_operation(OperationKind::RunProgram, &format!("runs {alteration}"))
            }
            (CommandClass::ReadAirflow | CommandClass::ChangeAirflow, Some(alteration), _) => {
                add_operation(OperationKind::Network, &format!("runs {alteration}"))
            }
            (CommandClass::Program, _, Some(flag)) => add_operation(
                OperationKind::RunProgram,
                &format!("has the unknown flag {}", truncate_first_line(flag, 40)),
            ),
            (CommandClass::Program, ..) => add_operation(OperationKind::RunProgram, "may run code or change files"),
            (CommandClass::Complex, ..) => self
                .operations
                .push(Operation::new(OperationKind::Unanalyzable, format!("{TOO_COMPLEX_REASON}: it has `{title}`"))),
            (CommandClass::Git, ..) => add_operation(OperationKind::Git, "changes the repository"),
            (CommandClass::Discard, ..) => add_operation(OperationKind::BroadImpact, "may discard work"),
            (CommandClass::Reconfigure, ..) => {
                add_operation(OperationKind::BroadImpact, "is told to use other settings or programs than its own")
            }
            (CommandClass::Net, ..) => add_operation(OperationKind::Network, "uses the network"),
            (CommandClass::Host, ..) => {
                add_operation(OperationKind::HostAccess, "needs your credentials or a service on this machine")
            }
            (CommandClass::Sudo, ..) => add_operation(OperationKind::Privileged, "needs more privileges than Otto has"),
            (CommandClass::ReadAirflow, ..) => add_operation(OperationKind::ReadAirflow, "reads from Airflow"),
            (CommandClass::ChangeAirflow, ..) => add_operation(OperationKind::ChangeAirflow, "changes Airflow"),
            (CommandClass::Destroy, ..) => {
                add_operation(OperationKind::AlwaysAsk, "deploys, deletes or clears what Otto cannot bring back")
            }
            (CommandClass::Reveal, ..) => add_operation(OperationKind::SecretDisclosure, "prints secrets"),
            (CommandClass::Settings, ..) => {
                add_operation(OperationKind::AlwaysAsk, "changes the settings or state of Otto or git")
            }
            (CommandClass::Locked, ..) => {
                add_operation(OperationKind::ChangeLockedPath, "changes hooks or scheduled jobs, which are locked")
            }
        }
    }
}

/// The number of arguments that form the subcommand. The tables list few subcommands of `docker` or `ruff`, so
/// alphanumeric words that name no file count too.
fn count_subcommand_words(parsed: &ParsedArguments, arguments: &[ShellWord], cwd: &Path) -> usize {
    let has_class = |class| parsed.classes.contains(&class);
    let max_word_count = if has_class(CommandClass::Host) { 2 } else { usize::from(has_class(CommandClass::Program)) };
    let is_subcommand = |word: &&ShellWord| {
        let is_plain = word.text.split('-').all(|part| !part.is_empty() && part.chars().all(char::is_alphanumeric));
        is_plain && !cwd.join(&word.text).exists()
    };
    let remaining_arguments =
        arguments.iter().skip(parsed.subcommand_length).take(max_word_count.saturating_sub(parsed.subcommand_length));
    parsed.subcommand_length + remaining_arguments.take_while(is_subcommand).count()
}

/// A command that `arguments` forward to a container or another host may still be destructive or print secrets.
fn classify_forwarded_commands(arguments: &[ShellWord]) -> Vec<CommandClass> {
    let fragments = arguments.iter().flat_map(|word| word.text.split([' ', '\n', ';', '&', '|', '\'', '"']));
    let words: Vec<ShellWord> = fragments.filter(|fragment| !fragment.is_empty()).map(ShellWord::new).collect();
    // The services of Airflow's Compose file, such as `airflow-cli`, pass their arguments to `airflow`.
    let get_program_name = |word: &'_ ShellWord| match word.text.rsplit('/').next().unwrap_or_default() {
        service if service.starts_with("airflow-") => "airflow".to_owned(),
        name => name.to_owned(),
    };
    let start_indexes = (0..words.len())
        .filter(|index| ["airflow", "astro", "af", "printenv"].contains(&get_program_name(&words[*index]).as_str()));
    let classes = start_indexes
        .take(MAX_NESTING_DEPTH)
        .flat_map(|index| arguments::parse_arguments(&get_program_name(&words[index]), &words[index + 1..]).classes);
    classes.filter(|class| matches!(class, CommandClass::Destroy | CommandClass::Reveal)).collect()
}

/// The files that `find`, or another program that lists files, outputs.
pub(super) fn get_listed_files(parsed: &ParsedArguments) -> Vec<ShellWord> {
    let is_narrow = |pattern: &ShellWord| {
        !may_name_protected(&pattern.text, |name| {
            crate::platform::matches_shell_pattern(&pattern.text.to_lowercase(), name)
        })
    };
    let is_operator = |word: &&ShellWord| ["(", ")", "!", ","].contains(&word.text.as_str());
    let has_name_filter = parsed.iter_by_role(ArgumentRole::Name).next().is_some()
        && parsed.iter_by_role(ArgumentRole::Name).all(is_narrow);
    let may_match_secret =
        parsed.has_switch(CommandSwitch::All) || parsed.has_switch(CommandSwitch::Finds) && !has_name_filter;
    let kind = if may_match_secret { ArgumentKind::AnyDescendants } else { ArgumentKind::FilteredDescendants };
    let roots = parsed.role_arguments.iter().filter(|(role, _)| {
        matches!(role, ArgumentRole::Entry | ArgumentRole::List | ArgumentRole::Tree | ArgumentRole::Read)
    });
    let to_descendants = |root: &ShellWord| ShellWord {
        text: root.text.clone(),
        kind: if root.kind == ArgumentKind::Unknown { ArgumentKind::Unknown } else { kind },
    };
    let listed_files: Vec<ShellWord> =
        roots.map(|(_, root)| root).filter(|root| !is_operator(root)).map(to_descendants).collect();
    if listed_files.is_empty() { vec![to_descendants(&ShellWord::new("."))] } else { listed_files }
}

fn predict_output(parsed: &ParsedArguments, stdin: &StdinSource) -> StdinSource {
    let has_file_operands =
        parsed.role_arguments.iter().any(|(role, _)| matches!(role, ArgumentRole::Read | ArgumentRole::Tree));
    if parsed.has_switch(CommandSwitch::Echoes) {
        let words = parsed.iter_by_role(ArgumentRole::Code).chain(parsed.iter_by_role(ArgumentRole::Text));
        StdinSource::Text(words.map(|word| word.text.replace("\\n", "\n")).collect::<Vec<_>>().join(" "))
    } else if parsed.classes.iter().any(|class| *class != CommandClass::Known) {
        StdinSource::Unknown
    } else if parsed.has_switch(CommandSwitch::Lists) {
        StdinSource::FileNames(get_listed_files(parsed))
    } else if parsed.has_switch(CommandSwitch::Filters)
        && !has_file_operands
        && !parsed.searches_cwd
        && !matches!(stdin, StdinSource::None)
    {
        stdin.clone()
    } else {
        StdinSource::Unknown
    }
}
