//! Enforces the layer table of `docs/architecture.md` over `src/`, and that only `platform` holds system-specific code.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

const ARCHITECTURE_PAGE: &str = include_str!("../../docs/architecture.md");

/// Matches a comment or a literal, or else captures an identifier, `::` or one other character.
static TOKEN_PATTERN: LazyLock<Regex> = LazyLock::new(|| {
    let alternatives = [
        r"//[^\n]*",
        r"/\*.*?\*/",
        r####"[bc]?r(?:"[^"]*"|#".*?"#|##".*?"##|###".*?"###)"####,
        r#""(?:[^"\\]|\\.)*""#,
        r"'(?:[^'\\]|\\.[^']*)'",
        r"(\w+|::|\S)",
    ];
    Regex::new(&format!("(?s){}", alternatives.join("|"))).unwrap()
});

static SOURCE_FILES: LazyLock<Vec<SourceFile>> = LazyLock::new(|| {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let (mut pending_paths, mut files) = (vec![root.clone()], Vec::new());
    while let Some(path) = pending_paths.pop() {
        let relative_path = path.strip_prefix(&root).unwrap();
        let is_crate_root = matches!(relative_path.to_str(), Some("lib.rs" | "main.rs"));
        if path.is_dir() {
            pending_paths.extend(fs::read_dir(&path).unwrap().map(|entry| entry.unwrap().path()));
        } else if path.extension().is_some_and(|extension| extension == "rs") && !is_crate_root {
            files.push(SourceFile::new(relative_path, &fs::read_to_string(&path).unwrap()));
        }
    }
    files
});

struct SourceFile {
    /// Relative to `src`.
    path: PathBuf,
    /// `["tui", "app"]` for `tui/app/mod.rs`.
    module_path: Vec<String>,
    /// Without comments and literals.
    tokens: Vec<String>,
}

impl SourceFile {
    fn new(path: impl Into<PathBuf>, text: &str) -> Self {
        let path: PathBuf = path.into();
        let stem = path.with_extension("");
        let module_path = stem.iter().map(|name| name.to_str().unwrap().to_owned()).filter(|name| name != "mod");
        let tokens =
            TOKEN_PATTERN.captures_iter(text).filter_map(|captures| Some(captures.get(1)?.as_str().to_owned()));
        Self { module_path: module_path.collect(), tokens: tokens.collect(), path }
    }

    fn get_top_module(&self) -> &str {
        &self.module_path[0]
    }

    fn list_tokens(&self) -> Vec<&str> {
        self.tokens.iter().map(String::as_str).collect()
    }

    /// The other top-level modules that the file names, through `crate::` or a chain of `super::` to the crate root.
    fn list_imports(&self) -> BTreeSet<&str> {
        let tokens = self.list_tokens();
        // For each open brace, whether it starts an inline module.
        let (mut open_braces, mut imports) = (Vec::new(), BTreeSet::new());
        for index in 0..tokens.len() {
            let (before, rest) = tokens.split_at(index);
            match rest {
                ["{", ..] => open_braces.push(matches!(before, [.., "mod", _])),
                ["}", ..] => open_braces.truncate(open_braces.len() - 1),
                ["crate", "::", path @ ..] => imports.extend(list_first_segments(path)),
                ["super", "::", ..] if !before.ends_with(&["::"]) => {
                    let depth = self.module_path.len() + open_braces.iter().filter(|is_module| **is_module).count();
                    if let Some(path) = rest.strip_prefix(["super", "::"].repeat(depth).as_slice()) {
                        imports.extend(list_first_segments(path));
                    }
                }
                _ => {}
            }
        }
        imports.remove(self.get_top_module());
        imports
    }

    /// Whether `token` occurs outside `tests` modules and items under `#[cfg(test)]`.
    fn has_token_outside_tests(&self, token: &str) -> bool {
        if self.module_path.iter().any(|name| name == "tests") {
            return false;
        }
        let tokens = self.list_tokens();
        let mut rest = tokens.as_slice();
        while let Some(first_token) = rest.first() {
            match rest {
                ["#", "[", "cfg", "(", "test", ..] | ["#", "[", "cfg", "(", "all", "(", "test", ..] => {
                    rest = skip_item(rest);
                }
                _ if *first_token == token => return true,
                _ => rest = &rest[1..],
            }
        }
        false
    }
}

/// The first segment of `path`, or of each path in a group such as `{a, b::{c, d}}`.
fn list_first_segments<'a>(path: &[&'a str]) -> Vec<&'a str> {
    if path[0] != "{" {
        return vec![path[0]];
    }
    let (mut depth, mut segments) = (0, Vec::new());
    for pair in path.windows(2) {
        depth += i32::from(pair[0] == "{") - i32::from(pair[0] == "}");
        match (depth, pair[0], pair[1]) {
            (0, ..) => break,
            (1, "{" | ",", segment) if segment != "}" => segments.push(segment),
            _ => {}
        }
    }
    segments
}

/// The tokens after the item that `tokens` starts with, which ends at a semicolon or a closing brace.
fn skip_item<'a, 'b>(tokens: &'a [&'b str]) -> &'a [&'b str] {
    let mut depth = 0;
    let last_index = tokens.iter().position(|token| {
        depth += i32::from(matches!(*token, "(" | "[" | "{")) - i32::from(matches!(*token, ")" | "]" | "}"));
        depth <= 0 && matches!(*token, ";" | "}")
    });
    &tokens[last_index.map_or(tokens.len(), |index| index + 1)..]
}

/// Each module's row, from the table lines of the form ``| 4 | `vault` | … |``.
fn parse_layer_table() -> BTreeMap<&'static str, u32> {
    let parse_line = |line: &'static str| {
        let mut cells = line.strip_prefix('|')?.split('|').map(str::trim);
        let row = cells.next()?.parse::<u32>().ok()?;
        Some((cells.next()?.trim_matches('`'), row))
    };
    ARCHITECTURE_PAGE.lines().filter_map(parse_line).collect()
}

/// The modules that import themselves through other modules.
fn find_cyclic_modules(files: &[SourceFile]) -> Vec<&str> {
    let mut graph: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
    for file in files {
        graph.entry(file.get_top_module()).or_default().extend(file.list_imports());
    }
    let is_cyclic = |module: &&str| {
        let (mut pending_modules, mut reached_modules) = (vec![*module], BTreeSet::new());
        while let Some(importer) = pending_modules.pop() {
            let imports = graph.get(importer).into_iter().flatten().copied();
            pending_modules.extend(imports.filter(|import| reached_modules.insert(*import)));
        }
        reached_modules.contains(*module)
    };
    graph.keys().copied().filter(is_cyclic).collect()
}

fn list_files_outside_platform(predicate: impl Fn(&SourceFile) -> bool) -> Vec<&'static Path> {
    let files = SOURCE_FILES.iter().filter(|file| file.get_top_module() != "platform" && predicate(file));
    files.map(|file| file.path.as_path()).collect()
}

#[test]
fn table_lists_exactly_the_modules_in_src() {
    let modules: BTreeSet<_> = SOURCE_FILES.iter().map(SourceFile::get_top_module).collect();
    assert_eq!(modules, parse_layer_table().into_keys().collect::<BTreeSet<_>>(), "update docs/architecture.md");
}

#[test]
fn no_module_imports_from_a_higher_row() {
    let rows = parse_layer_table();
    let mut violations = Vec::new();
    for file in SOURCE_FILES.iter() {
        for import in file.list_imports() {
            if rows.get(import).is_none_or(|row| Some(row) > rows.get(file.get_top_module())) {
                violations.push(format!("src/{} imports {import}", file.path.display()));
            }
        }
    }
    assert!(violations.is_empty(), "imports against the table in docs/architecture.md: {violations:#?}");
}

#[test]
fn imports_form_no_cycle() {
    let modules = find_cyclic_modules(&SOURCE_FILES);
    assert!(modules.is_empty(), "these modules import each other: {modules:?}");
}

#[test]
fn only_platform_depends_on_the_target_os() {
    let paths = list_files_outside_platform(|file| file.has_token_outside_tests("target_os"));
    assert!(paths.is_empty(), "move `cfg(target_os)` to src/platform from {paths:?}");
}

#[test]
fn only_platform_has_unsafe_code() {
    let paths = list_files_outside_platform(|file| file.list_tokens().contains(&"unsafe"));
    assert!(paths.is_empty(), "move `unsafe` to src/platform from {paths:?}");
}

#[test]
fn scanner_finds_grouped_inline_and_relative_imports() {
    let text = "use crate::{a, b::{x, y},\n c,};\nuse super::d;\nuse crate::vault::z;\n\
                pub(crate) fn f() { crate::e::g() }\nmod tests { use super::w; use super::super::f; }";
    assert_eq!(Vec::from_iter(SourceFile::new("vault/mod.rs", text).list_imports()), ["a", "b", "c", "d", "e", "f"]);
}

#[test]
fn scanner_ignores_comments_and_literals() {
    let text = r##"fn f<'a>(_: &'a str) { g('"', '\'', "crate::a \" {", r#"" crate::b"#, crate::c::D) } // crate::e"##;
    assert_eq!(Vec::from_iter(SourceFile::new("vault/mod.rs", text).list_imports()), ["c"]);
}

#[test]
fn scanner_exempts_only_test_items() {
    let file =
        SourceFile::new("vault/mod.rs", "#[cfg(test)] mod a; fn b() {} #[cfg(test)] mod c { fn d() {} } fn e() {}");
    assert_eq!(["a", "b", "d", "e"].map(|token| file.has_token_outside_tests(token)), [false, true, false, true]);
}

#[test]
fn scanner_finds_indirect_cycle() {
    let files = [("a.rs", "crate::b"), ("b.rs", "crate::c"), ("c.rs", "crate::a"), ("d.rs", "crate::a")];
    let files = files.map(|(path, text)| SourceFile::new(path, text));
    assert_eq!(find_cyclic_modules(&files), ["a", "b", "c"]);
}
