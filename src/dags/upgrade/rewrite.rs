//! Applies fixes to one file's text, leaving its comments and layout as they are.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;

use tree_sitter::Node;

use crate::dags::check::{Fix, RawDiagnostic};
use crate::dags::python::{self, ByteSpan, PythonStatement};

pub type TextEdit = (Range<usize>, String);

/// Whether other files import this module, in which case its names must not change.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ModuleVisibility {
    Private,
    Shared,
}

/// Applies the fixes of `diagnostics` to Python source. Overlapping fixes are left for a later pass. Returns `text`
/// unchanged if it or the result does not parse.
pub fn rewrite_python(text: &str, diagnostics: &[&RawDiagnostic], visibility: ModuleVisibility) -> String {
    let Some(tree) = python::parse_syntax_tree(text).filter(|tree| !tree.root_node().has_error()) else {
        return text.to_owned();
    };
    let rewriter = PythonRewriter::new(text, tree.root_node(), visibility);
    let (mut batch, mut imports) = (EditBatch::default(), BTreeSet::new());
    let mut statements: BTreeMap<usize, (Node, HashMap<usize, &Fix>)> = BTreeMap::new();
    for (diagnostic, fix) in diagnostics.iter().filter_map(|diagnostic| Some((diagnostic, diagnostic.fix.as_ref()?))) {
        let (edits, import) = match fix {
            Fix::Replace { span, text, import } => (Some(vec![(span.range(), text.clone())]), *import),
            Fix::AppendArgument { call, text, import } => (rewriter.append_argument(*call, text), *import),
            Fix::Remove(span) => (Some(vec![rewriter.remove_range(span.range())]), None),
            Fix::RenameParameter { function, new_name } => {
                (rewriter.rename_parameter(diagnostic.location.span, *function, new_name), None)
            }
            Fix::MoveImport(_) | Fix::RemoveImport => {
                if let Some(statement) = rewriter.find_enclosing_node(diagnostic.location.span, "import_from_statement")
                {
                    let (_, fixes) = statements.entry(statement.start_byte()).or_insert((statement, HashMap::new()));
                    fixes.insert(diagnostic.location.span.start, fix);
                }
                continue;
            }
            Fix::AddRequirement(_) => continue,
        };
        if edits.is_some_and(|edits| batch.try_add(edits)) {
            imports.extend(import);
        }
    }
    for (statement, fixes) in statements.values() {
        batch.try_add(rewriter.rewrite_import(*statement, fixes));
    }
    let rewritten_text = imports.into_iter().fold(batch.apply_to(text), add_import);
    if python::parse_module(&rewritten_text).error.is_some() { text.to_owned() } else { rewritten_text }
}

/// Applies the `Replace` fixes of `diagnostics` to a template or a YAML file.
pub fn rewrite_plain_text(text: &str, diagnostics: &[&RawDiagnostic]) -> String {
    let mut batch = EditBatch::default();
    for diagnostic in diagnostics {
        if let Some(Fix::Replace { span, text, .. }) = &diagnostic.fix {
            batch.try_add(vec![(span.range(), text.clone())]);
        }
    }
    batch.apply_to(text)
}

#[derive(Default)]
pub struct EditBatch(BTreeMap<usize, TextEdit>);

impl EditBatch {
    /// Adds all of `edits`, or none if one overlaps or adjoins an earlier edit. Returns whether they were added.
    pub fn try_add(&mut self, edits: Vec<TextEdit>) -> bool {
        let overlaps = |(new, _): &TextEdit| {
            self.0.range(..=new.end).next_back().is_some_and(|(_, (old, _))| old.end >= new.start)
        };
        let is_disjoint = !edits.iter().any(overlaps);
        if is_disjoint {
            self.0.extend(edits.into_iter().map(|edit| (edit.0.start, edit)));
        }
        is_disjoint
    }

    /// Returns `text` with the edits applied.
    pub fn apply_to(self, text: &str) -> String {
        let (mut output, mut offset) = (String::with_capacity(text.len()), 0);
        for (range, replacement) in self.0.into_values() {
            output.extend([&text[offset..range.start], &replacement]);
            offset = range.end;
        }
        output + &text[offset..]
    }
}

/// Returns CRLF if `text` contains one, and LF otherwise.
pub fn detect_line_ending(text: &str) -> &'static str {
    if text.contains("\r\n") { "\r\n" } else { "\n" }
}

/// Adds an import of `qualified_name` after the file's first imports, unless it is already imported.
fn add_import(mut text: String, qualified_name: &str) -> String {
    let (module, name) =
        qualified_name.rsplit_once('.').map_or((None, qualified_name), |(module, name)| (Some(module), name));
    let body = python::parse_module(&text).body;
    let is_import = |statement: &&PythonStatement| matches!(statement, PythonStatement::Import(_));
    let mut end = 0;
    for statement in body.iter().skip_while(|statement| !is_import(statement)).take_while(is_import) {
        let PythonStatement::Import(import) = statement else { continue };
        if import.names.iter().any(|(imported_name, alias)| &*alias.as_ref().unwrap_or(imported_name).text == name) {
            return text;
        }
        end = import.span.end;
    }
    let offset = if end == 0 { 0 } else { text[end..].find('\n').map_or(text.len(), |length| end + length + 1) };
    let line = format!(
        "{}import {name}{}",
        module.map(|module| format!("from {module} ")).unwrap_or_default(),
        detect_line_ending(&text)
    );
    text.insert_str(offset, &line);
    text
}

struct PythonRewriter<'a> {
    text: &'a str,
    root: Node<'a>,
    visibility: ModuleVisibility,
    identifiers: HashMap<&'a str, Vec<Node<'a>>>,
}

/// One name of a `from … import` after the rewrite.
struct ImportedName<'a> {
    node: Node<'a>,
    /// `None` if the name is removed.
    module: Option<&'a str>,
    import_text: String,
    is_changed: bool,
}

impl<'a> PythonRewriter<'a> {
    fn new(text: &'a str, root: Node<'a>, visibility: ModuleVisibility) -> Self {
        let (mut identifiers, mut stack) = (HashMap::<_, Vec<_>>::new(), vec![root]);
        while let Some(node) = stack.pop() {
            if node.kind() == "identifier" {
                identifiers.entry(&text[node.byte_range()]).or_default().push(node);
            }
            stack.extend(node.named_children(&mut node.walk()));
        }
        Self { text, root, visibility, identifiers }
    }

    fn get_source_text(&self, node: Node) -> &'a str {
        &self.text[node.byte_range()]
    }

    fn find_enclosing_node(&self, span: ByteSpan, kind: &str) -> Option<Node<'a>> {
        let innermost = self.root.descendant_for_byte_range(span.start, span.end);
        std::iter::successors(innermost, Node::parent).find(|node| node.kind() == kind)
    }

    /// Returns the text before `offset` on its line, if it is all whitespace.
    fn get_indent(&self, offset: usize) -> Option<&'a str> {
        let before = &self.text[self.text[..offset].rfind('\n').map_or(0, |end| end + 1)..offset];
        before.trim().is_empty().then_some(before)
    }

    /// The rest of the line, with its end.
    fn rest_of_line(&self, offset: usize) -> &'a str {
        self.text[offset..].split_inclusive('\n').next().unwrap_or_default()
    }

    /// Returns each node where `name` is a variable, not an attribute or a keyword.
    fn find_variable_uses(&self, name: &str) -> impl Iterator<Item = Node<'a>> {
        let is_variable = |node: &Node| match node.parent().map(|parent| (parent.kind(), parent.child(0))) {
            Some(("attribute", first_child)) => first_child == Some(*node),
            Some(("keyword_argument", first_child)) => first_child != Some(*node),
            Some(("dotted_name", _)) => false,
            _ => true,
        };
        self.identifiers.get(name).into_iter().flatten().copied().filter(is_variable)
    }

    fn defines_name(&self, name: &str) -> bool {
        let is_binding = |parent: Node| parent.kind().ends_with("definition") || parent.kind().ends_with("parameters");
        self.find_variable_uses(name).any(|node| {
            node.parent().is_some_and(|parent| is_binding(parent) || parent.child_by_field_name("left") == Some(node))
        })
    }

    fn remove_range(&self, mut range: Range<usize>) -> TextEdit {
        range.start -= usize::from(self.text[..range.start].ends_with('@'));
        let after = self.text[range.end..].trim_start_matches(' ');
        let comma_end = after.strip_prefix(',').map(|rest| self.text.len() - rest.trim_start_matches(' ').len());
        let end = comma_end.unwrap_or(self.text.len() - after.len());
        let (rest, before) = (self.rest_of_line(end), self.text[..range.start].trim_end_matches(' '));
        let range = match self.get_indent(range.start) {
            Some(indent) if rest.trim().is_empty() => range.start - indent.len()..end + rest.len(),
            None if comma_end.is_some() && rest.trim().is_empty() => before.len()..end,
            None if comma_end.is_none() && before.ends_with(',') => before.len() - 1..range.end,
            _ => range.start..end,
        };
        (range, String::new())
    }

    fn append_argument(&self, call: ByteSpan, argument: &str) -> Option<Vec<TextEdit>> {
        let argument_list = self.find_enclosing_node(call, "call")?.child_by_field_name("arguments")?;
        let Some(last) = argument_list.named_children(&mut argument_list.walk()).filter(|node| !node.is_extra()).last()
        else {
            return Some(vec![(call.end - 1..call.end - 1, argument.to_owned())]);
        };
        let (end, rest) = (last.end_byte(), self.rest_of_line(last.end_byte()));
        let Some(indent) = self.get_indent(last.start_byte()).filter(|_| end + rest.len() < call.end) else {
            return Some(vec![(end..end, format!(", {argument}"))]);
        };
        let comma = if rest.trim_start().starts_with(',') { "" } else { "," };
        Some(vec![(
            end..end + rest.len(),
            format!("{comma}{rest}{indent}{argument},{}", detect_line_ending(self.text)),
        )])
    }

    fn rename_parameter(&self, parameter: ByteSpan, function: ByteSpan, new_name: &str) -> Option<Vec<TextEdit>> {
        let (name, is_in_function) =
            (&self.text[parameter.range()], |node: &Node| function.range().contains(&node.start_byte()));
        let is_keyword = |node: &Node| node.parent().is_some_and(|parent| parent.kind() == "keyword_argument");
        let is_passed_by_keyword =
            self.identifiers.get(name)?.iter().any(|node| !is_in_function(node) && is_keyword(node));
        let is_safe = self.visibility == ModuleVisibility::Private
            && !is_passed_by_keyword
            && !self.find_variable_uses(new_name).any(|node| is_in_function(&node));
        is_safe.then(|| {
            self.find_variable_uses(name)
                .filter(is_in_function)
                .map(|node| (node.byte_range(), new_name.to_owned()))
                .collect()
        })
    }

    fn plan_imported_name(
        &self,
        node: Node<'a>,
        module: &'a str,
        fix: Option<&'a Fix>,
        renames: &mut Vec<TextEdit>,
    ) -> ImportedName<'a> {
        let alias = node.child_by_field_name("alias").map(|alias| self.get_source_text(alias));
        let bound_name = alias.unwrap_or(self.get_source_text(node));
        let unchanged = ImportedName {
            node,
            module: Some(module),
            import_text: self.get_source_text(node).to_owned(),
            is_changed: false,
        };
        match fix {
            Some(Fix::MoveImport(new_name)) => {
                let Some((module, name)) = new_name.rsplit_once('.') else { return unchanged };
                let can_rename = self.visibility == ModuleVisibility::Private
                    && !self.defines_name(bound_name)
                    && !self.defines_name(name);
                let import_text = if bound_name == name || (alias.is_none() && can_rename) {
                    name.to_owned()
                } else {
                    format!("{name} as {bound_name}")
                };
                if import_text == name && bound_name != name {
                    renames
                        .extend(self.find_variable_uses(bound_name).map(|node| (node.byte_range(), name.to_owned())));
                }
                ImportedName { node, module: Some(module), import_text, is_changed: true }
            }
            Some(_)
                if self
                    .find_variable_uses(bound_name)
                    .all(|use_node| node.byte_range().contains(&use_node.start_byte())) =>
            {
                ImportedName { module: None, is_changed: true, ..unchanged }
            }
            _ => unchanged,
        }
    }

    fn rewrite_import(&self, statement: Node<'a>, fixes: &HashMap<usize, &'a Fix>) -> Vec<TextEdit> {
        let Some(module_node) = statement.child_by_field_name("module_name") else { return Vec::new() };
        let nodes: Vec<_> = statement.children_by_field_name("name", &mut statement.walk()).collect();
        let plan_names = |get_fix: &dyn Fn(Node) -> Option<&'a Fix>| {
            let mut edits = Vec::new();
            let names: Vec<_> = nodes
                .iter()
                .map(|node| {
                    self.plan_imported_name(*node, self.get_source_text(module_node), get_fix(*node), &mut edits)
                })
                .collect();
            (names, edits)
        };
        let (names, mut edits) = plan_names(&|node| fixes.get(&node.start_byte()).copied());
        let Some(first_changed) = names.iter().position(|name| name.is_changed) else { return Vec::new() };
        let separator = self
            .get_indent(statement.start_byte())
            .map_or("; ".to_owned(), |indent| format!("{}{indent}", detect_line_ending(self.text)));
        match names[first_changed].module {
            module if names.iter().any(|name| name.module != module) => {
                // The first name moves to its own statement. Later passes handle the others.
                let (names, mut edits) =
                    plan_names(&|node| fixes.get(&node.start_byte()).copied().filter(|_| node == nodes[first_changed]));
                edits.push(self.remove_range(names[first_changed].node.byte_range()));
                let line = module
                    .map(|module| format!("from {module} import {}{separator}", names[first_changed].import_text));
                edits.extend(line.map(|line| (statement.start_byte()..statement.start_byte(), line)));
                return edits;
            }
            Some(module) => {
                edits.push((module_node.byte_range(), module.to_owned()));
                edits.extend(names.into_iter().map(|name| (name.node.byte_range(), name.import_text)));
            }
            None if statement.parent().is_some_and(|block| block.named_child_count() == 1) => {
                edits.push((statement.byte_range(), "pass".to_owned()));
            }
            None => edits.push(self.remove_range(statement.byte_range())),
        }
        edits
    }
}
