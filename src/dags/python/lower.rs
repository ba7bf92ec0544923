//! Lowers tree-sitter's syntax tree to the AST of the parent module.

use tree_sitter::Node;

use super::*;

/// Deeper nesting is left out, which bounds every recursion over the tree.
const MAX_DEPTH: usize = 120;

const OPERATORS: [&str; 16] =
    ["+", "%", "|", "/", "and", "or", "in", "not in", "is", "is not", "==", "!=", "<", "<=", ">", ">="];

/// Lowers the file at `root`, and records its first syntax error.
pub fn lower_module(root: Node, text: &str) -> PythonModule {
    PythonModule { body: LoweringContext { text, depth: 0 }.lower_block(Some(root)), error: find_first_error(root) }
}

fn find_first_error(mut node: Node) -> Option<ByteSpan> {
    while node.has_error() && !node.is_error() {
        let Some(child) = node.children(&mut node.walk()).find(Node::has_error) else { break };
        node = child;
    }
    node.has_error().then(|| node.byte_range().into())
}

fn get_named_children(node: Node) -> Vec<Node> {
    node.named_children(&mut node.walk()).filter(|child| !child.is_extra()).collect()
}

fn create_empty_expr(span: ByteSpan) -> Expr {
    Expr { kind: ExprKind::Other(Vec::new()), span }
}

#[derive(Clone, Copy)]
struct LoweringContext<'a> {
    text: &'a str,
    depth: usize,
}

impl LoweringContext<'_> {
    fn descend(self) -> Option<Self> {
        (self.depth < MAX_DEPTH).then_some(Self { depth: self.depth + 1, ..self })
    }

    fn lower_identifier(self, node: Node) -> Identifier {
        Identifier { text: self.text[node.byte_range()].into(), span: node.byte_range().into() }
    }

    fn lower_identifier_field(self, node: Node, field: &str) -> Identifier {
        node.child_by_field_name(field).map(|name| self.lower_identifier(name)).unwrap_or_default()
    }

    fn lower_block(self, node: Option<Node>) -> Vec<PythonStatement> {
        let (Some(node), Some(nested)) = (node, self.descend()) else { return Vec::new() };
        get_named_children(node).into_iter().filter_map(|child| nested.lower_statement(child)).collect()
    }

    /// The block that ends a compound statement or a clause.
    fn lower_suite(self, node: Node) -> Vec<PythonStatement> {
        self.lower_block(get_named_children(node).into_iter().find(|child| child.kind() == "block"))
    }

    fn lower_statement(self, node: Node) -> Option<PythonStatement> {
        Some(match node.kind() {
            "expression_statement" => match get_named_children(node)[..] {
                [only_child] if only_child.kind().ends_with("assignment") => return self.lower_assignment(only_child),
                [only_child] if only_child.kind() == "yield" => self.lower_yield(only_child),
                [only_child] => PythonStatement::Expression(self.lower_expr(only_child)),
                _ => PythonStatement::Expression(self.lower_other(node)),
            },
            "assignment" | "augmented_assignment" => return self.lower_assignment(node),
            "import_statement" | "import_from_statement" => PythonStatement::Import(self.lower_import(node)),
            "function_definition" | "class_definition" => self.lower_definition(node, Vec::new()),
            "decorated_definition" => {
                let decorators = get_named_children(node).into_iter().filter(|child| child.kind() == "decorator");
                let decorators = decorators.map(|decorator| self.lower_first_child(decorator)).collect();
                self.lower_definition(node.child_by_field_name("definition")?, decorators)
            }
            "if_statement" => self.lower_if(node),
            "for_statement" => {
                let mut body = self.lower_suite(node);
                body.extend(
                    node.child_by_field_name("alternative")
                        .into_iter()
                        .flat_map(|else_clause| self.lower_suite(else_clause)),
                );
                PythonStatement::For {
                    target: self.lower_field(node, "left"),
                    items: self.lower_field(node, "right"),
                    body,
                }
            }
            "with_statement" => {
                let items = get_named_children(*get_named_children(node).first()?)
                    .into_iter()
                    .filter_map(|item| self.lower_with_item(item));
                PythonStatement::With { items: items.collect(), body: self.lower_suite(node) }
            }
            "try_statement" => self.lower_try(node),
            "return_statement" => PythonStatement::Return(self.lower_first_child(node)),
            "raise_statement" => PythonStatement::Raise(self.lower_other(node)),
            "while_statement" | "match_statement" | "case_clause" | "else_clause" | "block" => {
                PythonStatement::ConditionalBlock(self.lower_block(Some(node)))
            }
            "case_pattern" | "type_alias_statement" | "future_import_statement" => return None,
            "yield" => self.lower_yield(node),
            "delete_statement" => PythonStatement::Delete(self.lower_first_child(node)),
            _ => PythonStatement::Expression(self.lower_expr(node)),
        })
    }

    /// Lowers `yield` to a list of the yielded values.
    fn lower_yield(self, node: Node) -> PythonStatement {
        let key =
            if node.child(1).is_some_and(|token| token.kind() == "from") { ItemKey::Star } else { ItemKey::Positional };
        let span = node.byte_range().into();
        PythonStatement::Yield(Expr {
            kind: ExprKind::List(vec![ExprItem { key, value: self.lower_first_child(node), span }]),
            span,
        })
    }

    fn lower_assignment(self, node: Node) -> Option<PythonStatement> {
        let mut targets = vec![self.lower_field(node, "left")];
        let Some(mut right) = node.child_by_field_name("right") else {
            return targets.pop().map(PythonStatement::Declare);
        };
        if let Some(operator) = node.child_by_field_name("operator") {
            let (left, operator) = (self.lower_field(node, "left"), operator.kind().trim_end_matches('='));
            let kind = ExprKind::Binary(left.into(), intern_operator(operator), self.lower_expr(right).into());
            return Some(PythonStatement::Assign { targets, value: Expr { kind, span: node.byte_range().into() } });
        }
        while right.kind() == "assignment" {
            targets.push(self.lower_field(right, "left"));
            right = right.child_by_field_name("right")?;
        }
        Some(PythonStatement::Assign { targets, value: self.lower_expr(right) })
    }

    fn lower_import(self, node: Node) -> ImportStatement {
        let from = node.child_by_field_name("module_name");
        let names =
            get_named_children(node).into_iter().filter(|child| Some(*child) != from).map(|name| match name.kind() {
                "aliased_import" => {
                    (self.lower_identifier_field(name, "name"), Some(self.lower_identifier_field(name, "alias")))
                }
                _ => (self.lower_identifier(name), None),
            });
        ImportStatement {
            from_module: from.map(|from| self.lower_identifier(from)),
            names: names.collect(),
            span: node.byte_range().into(),
        }
    }

    fn lower_definition(self, node: Node, decorators: Vec<Expr>) -> PythonStatement {
        let (name, body, span) =
            (self.lower_identifier_field(node, "name"), self.lower_suite(node), node.byte_range().into());
        if node.kind() == "class_definition" {
            let bases = node.child_by_field_name("superclasses").into_iter().flat_map(get_named_children);
            let bases =
                bases.filter(|base| base.kind() != "keyword_argument").map(|base| self.lower_expr(base)).collect();
            let decorators = decorators.iter().map(|decorator| decorator.span).collect();
            return PythonStatement::Class(ClassDef { name, decorators, bases, body, span });
        }
        let last_node = node.child_by_field_name("return_type").or(node.child_by_field_name("parameters"));
        let signature = (node.start_byte()..last_node.unwrap_or(node).end_byte()).into();
        PythonStatement::Function(FunctionDef {
            name,
            decorators,
            parameters: self.lower_parameters(node),
            signature,
            body,
            span,
        })
    }

    fn lower_parameters(self, function: Node) -> Vec<ParameterDef> {
        let mut default_kind = ParameterKind::PositionalOrKeyword;
        let nodes = function.child_by_field_name("parameters").into_iter().flat_map(get_named_children);
        let parameter = |node: Node| {
            let pattern = if node.kind().ends_with("parameter") { node.named_child(0)? } else { node };
            let kind = match pattern.kind() {
                "list_splat_pattern" | "keyword_separator" => {
                    default_kind = ParameterKind::KeywordOnly;
                    ParameterKind::VarPositional
                }
                "dictionary_splat_pattern" => ParameterKind::VarKeyword,
                _ => default_kind,
            };
            let name = if pattern.kind() == "identifier" { pattern } else { pattern.named_child(0)? };
            let default = node.child_by_field_name("value").map(|value| self.lower_expr(value));
            Some(ParameterDef { name: self.lower_identifier(name), kind, default })
        };
        nodes.filter_map(parameter).collect()
    }

    /// Each `elif` nests in the previous one. Those past `MAX_DEPTH` become siblings instead.
    fn lower_if(self, node: Node) -> PythonStatement {
        let clauses: Vec<_> = node.children_by_field_name("alternative", &mut node.walk()).collect();
        let lower_branch = |clause: Node, else_branch| PythonStatement::If {
            condition: self.lower_field(clause, "condition"),
            then_branch: self.lower_suite(clause),
            else_branch,
        };
        let mut else_branch = Vec::new();
        for (index, clause) in clauses.into_iter().enumerate().rev() {
            else_branch = match clause.kind() {
                "else_clause" => self.lower_suite(clause),
                _ if index < MAX_DEPTH => vec![lower_branch(clause, else_branch)],
                _ => {
                    else_branch.push(lower_branch(clause, Vec::new()));
                    else_branch
                }
            };
        }
        lower_branch(node, else_branch)
    }

    fn lower_with_item(self, item: Node) -> Option<(Expr, Option<Expr>)> {
        let mut value = item.child_by_field_name("value")?;
        while value.kind() == "parenthesized_expression" {
            value = *get_named_children(value).first()?;
        }
        Some(match value.child_by_field_name("alias") {
            Some(alias) => (self.lower_first_child(value), Some(self.lower_first_child(alias))),
            None => (self.lower_expr(value), None),
        })
    }

    fn lower_try(self, node: Node) -> PythonStatement {
        let clauses = |kind| get_named_children(node).into_iter().filter(move |clause| clause.kind() == kind);
        let handlers = clauses("except_clause").map(|clause| {
            let exception_text = clause.child_by_field_name("value").map_or("", |value| &self.text[value.byte_range()]);
            let exception_text = exception_text.split(" as ").next().unwrap_or_default().split(',');
            let names =
                exception_text.filter_map(|name| name.trim_matches(|c: char| !c.is_alphanumeric()).rsplit('.').next());
            ExceptHandler {
                exception_names: names.filter(|name| !name.is_empty()).map(Box::from).collect(),
                body: self.lower_suite(clause),
            }
        });
        PythonStatement::Try {
            body: self.lower_suite(node),
            handlers: handlers.collect(),
            else_branch: clauses("else_clause").flat_map(|clause| self.lower_suite(clause)).collect(),
            finally_body: clauses("finally_clause").flat_map(|clause| self.lower_suite(clause)).collect(),
        }
    }

    fn lower_field(self, node: Node, field: &str) -> Expr {
        node.child_by_field_name(field)
            .map_or_else(|| create_empty_expr(node.byte_range().into()), |child| self.lower_expr(child))
    }

    fn lower_first_child(self, node: Node) -> Expr {
        get_named_children(node)
            .first()
            .map_or_else(|| create_empty_expr(node.byte_range().into()), |child| self.lower_expr(*child))
    }

    fn lower_other(self, node: Node) -> Expr {
        let child_exprs = get_named_children(node).into_iter().map(|child| self.lower_expr(child)).collect();
        Expr { kind: ExprKind::Other(child_exprs), span: node.byte_range().into() }
    }

    fn lower_expr(self, node: Node) -> Expr {
        let span = node.byte_range().into();
        self.descend()
            .map_or_else(|| create_empty_expr(span), |nested| Expr { kind: nested.lower_expr_kind(node), span })
    }

    fn lower_expr_kind(self, node: Node) -> ExprKind {
        let source = &self.text[node.byte_range()];
        let field = |name| Box::new(self.lower_field(node, name));
        let items = |node| get_named_children(node).into_iter().map(|child| self.lower_item(child)).collect();
        match node.kind() {
            "identifier" => ExprKind::Name(source.into()),
            "none" => ExprKind::None,
            "true" | "false" => ExprKind::Bool(source == "True"),
            "integer" => source.parse().map_or(ExprKind::Other(Vec::new()), ExprKind::Int),
            "string" => ExprKind::Text(self.lower_string_parts(node)),
            "concatenated_string" => ExprKind::Text(
                get_named_children(node)
                    .into_iter()
                    .flat_map(|string_node| self.lower_string_parts(string_node))
                    .collect(),
            ),
            "attribute" => ExprKind::Attribute(field("object"), self.lower_identifier_field(node, "attribute")),
            "subscript" => ExprKind::Subscript(field("value"), field("subscript")),
            "call" => match node.child_by_field_name("arguments") {
                Some(list) if list.kind() == "argument_list" => ExprKind::Call(field("function"), items(list)),
                only_child => ExprKind::Call(
                    field("function"),
                    only_child.into_iter().map(|only_child| self.lower_item(only_child)).collect(),
                ),
            },
            "list" | "tuple" | "set" | "expression_list" | "pattern_list" | "tuple_pattern" | "list_pattern" => {
                ExprKind::List(items(node))
            }
            "dictionary" => ExprKind::Dict(items(node)),
            "parenthesized_expression" | "await" => self.lower_first_child(node).kind,
            "lambda" => {
                let (name, span) = (Identifier::default(), node.byte_range().into());
                let body = vec![PythonStatement::Return(*field("body"))];
                ExprKind::Lambda(
                    FunctionDef {
                        name,
                        decorators: Vec::new(),
                        parameters: self.lower_parameters(node),
                        signature: span,
                        body,
                        span,
                    }
                    .into(),
                )
            }
            "binary_operator" | "boolean_operator" | "comparison_operator" => self.lower_binary(node),
            "not_operator" => ExprKind::Not(field("argument")),
            "assert_statement" => ExprKind::Not(self.lower_first_child(node).into()),
            "named_expression" => ExprKind::Walrus(field("name"), field("value")),
            "conditional_expression" => match get_named_children(node)[..] {
                [then_branch, condition, else_branch] => {
                    let [then_branch, condition, else_branch] =
                        [then_branch, condition, else_branch].map(|part| self.lower_expr(part).into());
                    ExprKind::Conditional { then_branch, condition, else_branch }
                }
                _ => self.lower_other(node).kind,
            },
            "generator_expression" | "list_comprehension" | "set_comprehension" | "dictionary_comprehension" => {
                self.lower_comprehension(node)
            }
            _ => self.lower_other(node).kind,
        }
    }

    fn lower_binary(self, node: Node) -> ExprKind {
        let operator = node.child_by_field_name("operator").or_else(|| node.child_by_field_name("operators"));
        match (&get_named_children(node)[..], operator) {
            (&[left, right], Some(operator)) => ExprKind::Binary(
                self.lower_expr(left).into(),
                intern_operator(operator.kind()),
                self.lower_expr(right).into(),
            ),
            _ => self.lower_other(node).kind,
        }
    }

    fn lower_comprehension(self, node: Node) -> ExprKind {
        let Some(body) = node.child_by_field_name("body") else { return ExprKind::Other(Vec::new()) };
        let clauses = |kind| get_named_children(node).into_iter().filter(move |clause| clause.kind() == kind);
        let loops = clauses("for_in_clause").take(MAX_DEPTH);
        ExprKind::Comprehension {
            loops: loops.map(|clause| (self.lower_field(clause, "left"), self.lower_field(clause, "right"))).collect(),
            conditions: clauses("if_clause").map(|clause| self.lower_first_child(clause)).collect(),
            element: self.lower_item(body).into(),
        }
    }

    fn lower_item(self, node: Node) -> ExprItem {
        let (key, value) = match node.kind() {
            "keyword_argument" => {
                (ItemKey::Keyword(self.lower_identifier_field(node, "name")), self.lower_field(node, "value"))
            }
            "pair" => (ItemKey::Computed(self.lower_field(node, "key")), self.lower_field(node, "value")),
            "list_splat" | "list_splat_pattern" => (ItemKey::Star, self.lower_first_child(node)),
            "dictionary_splat" => (ItemKey::DoubleStar, self.lower_first_child(node)),
            _ => (ItemKey::Positional, self.lower_expr(node)),
        };
        ExprItem { key, value, span: node.byte_range().into() }
    }

    fn lower_string_parts(self, string: Node) -> Vec<StringPart> {
        let mut parts = Vec::new();
        for part in get_named_children(string) {
            match part.kind() {
                "interpolation" => parts.push(StringPart::Interpolation(self.lower_field(part, "expression"))),
                "string_content" => self.lower_string_content(part, &mut parts),
                _ => {}
            }
        }
        parts
    }

    fn lower_string_content(self, content: Node, parts: &mut Vec<StringPart>) {
        let mut start = content.start_byte();
        for escape in if content.child_count() == 0 { Vec::new() } else { get_named_children(content) } {
            parts.push(StringPart::Literal((start..escape.start_byte()).into()));
            start = escape.end_byte();
            parts.push(match &self.text[escape.byte_range()] {
                "{{" | "}}" | "\\\\" | "\\'" | "\\\"" => StringPart::Literal((start - 1..start).into()),
                "\\\n" | "\\\r\n" => StringPart::Escaped(""),
                "\\n" => StringPart::Escaped("\n"),
                _ => StringPart::Escaped(" "),
            });
        }
        parts.push(StringPart::Literal((start..content.end_byte()).into()));
    }
}

fn intern_operator(operator: &str) -> &'static str {
    OPERATORS.into_iter().find(|candidate| *candidate == operator).unwrap_or_default()
}
