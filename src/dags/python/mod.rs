//! A minimal Python AST: only what analysis needs, and shareable between threads.

mod lower;

use std::cell::RefCell;
use std::ops::Range;

use tree_sitter::{Parser, Tree};

/// Byte offsets into a file's text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ByteSpan {
    pub start: usize,
    pub end: usize,
}

impl ByteSpan {
    pub fn range(self) -> Range<usize> {
        self.start..self.end
    }
}

impl From<Range<usize>> for ByteSpan {
    fn from(range: Range<usize>) -> Self {
        Self { start: range.start, end: range.end }
    }
}

#[derive(Default)]
pub struct PythonModule {
    pub body: Vec<PythonStatement>,
    /// The first syntax error.
    pub error: Option<ByteSpan>,
}

#[derive(Default)]
pub struct Identifier {
    pub text: Box<str>,
    pub span: ByteSpan,
}

pub enum PythonStatement {
    /// An expression whose value is discarded.
    Expression(Expr),
    Assign {
        targets: Vec<Expr>,
        value: Expr,
    },
    /// A name with a type and no value.
    Declare(Expr),
    Import(ImportStatement),
    Function(FunctionDef),
    Class(ClassDef),
    If {
        condition: Expr,
        then_branch: Vec<PythonStatement>,
        else_branch: Vec<PythonStatement>,
    },
    For {
        target: Expr,
        items: Expr,
        body: Vec<PythonStatement>,
    },
    With {
        items: Vec<(Expr, Option<Expr>)>,
        body: Vec<PythonStatement>,
    },
    Try {
        body: Vec<PythonStatement>,
        handlers: Vec<ExceptHandler>,
        else_branch: Vec<PythonStatement>,
        finally_body: Vec<PythonStatement>,
    },
    Return(Expr),
    Yield(Expr),
    Delete(Expr),
    Raise(Expr),
    /// Statements that may or may not run, as in `while` and `match`.
    ConditionalBlock(Vec<PythonStatement>),
}

pub struct ImportStatement {
    /// The module after `from`, with its leading dots.
    pub from_module: Option<Identifier>,
    /// Each name with its alias. A star is a name.
    pub names: Vec<(Identifier, Option<Identifier>)>,
    pub span: ByteSpan,
}

pub struct ExceptHandler {
    /// The last parts of the exceptions' names. Empty for a bare `except`.
    pub exception_names: Vec<Box<str>>,
    pub body: Vec<PythonStatement>,
}

pub struct FunctionDef {
    pub name: Identifier,
    pub decorators: Vec<Expr>,
    pub parameters: Vec<ParameterDef>,
    /// From `def` to the colon.
    pub signature: ByteSpan,
    pub body: Vec<PythonStatement>,
    pub span: ByteSpan,
}

pub struct ParameterDef {
    pub name: Identifier,
    pub kind: ParameterKind,
    pub default: Option<Expr>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ParameterKind {
    PositionalOrKeyword,
    KeywordOnly,
    VarPositional,
    VarKeyword,
}

pub struct ClassDef {
    pub name: Identifier,
    pub decorators: Vec<ByteSpan>,
    pub bases: Vec<Expr>,
    pub body: Vec<PythonStatement>,
    pub span: ByteSpan,
}

pub struct Expr {
    pub kind: ExprKind,
    pub span: ByteSpan,
}

pub enum ExprKind {
    None,
    Bool(bool),
    Int(i64),
    Text(Vec<StringPart>),
    Name(Box<str>),
    Attribute(Box<Expr>, Identifier),
    Subscript(Box<Expr>, Box<Expr>),
    Call(Box<Expr>, Vec<ExprItem>),
    /// A list, tuple or set.
    List(Vec<ExprItem>),
    Dict(Vec<ExprItem>),
    Lambda(Box<FunctionDef>),
    /// Arithmetic, comparison, `and` or `or`.
    Binary(Box<Expr>, &'static str, Box<Expr>),
    Not(Box<Expr>),
    Conditional {
        then_branch: Box<Expr>,
        condition: Box<Expr>,
        else_branch: Box<Expr>,
    },
    Walrus(Box<Expr>, Box<Expr>),
    /// `for target in items` clauses, conditions, and the element of each iteration.
    Comprehension {
        loops: Vec<(Expr, Expr)>,
        conditions: Vec<Expr>,
        element: Box<ExprItem>,
    },
    /// Anything else, with the expressions inside it.
    Other(Vec<Expr>),
}

/// An argument, or an element of a collection.
pub struct ExprItem {
    pub key: ItemKey,
    pub value: Expr,
    pub span: ByteSpan,
}

pub enum ItemKey {
    Positional,
    Keyword(Identifier),
    Computed(Expr),
    Star,
    DoubleStar,
}

pub enum StringPart {
    /// Text that appears verbatim in the source.
    Literal(ByteSpan),
    Escaped(&'static str),
    Interpolation(Expr),
}

/// Parses `text` with this thread's tree-sitter parser.
pub fn parse_syntax_tree(text: &str) -> Option<Tree> {
    thread_local! {
        static PARSER: RefCell<Parser> = RefCell::new({
            let mut parser = Parser::new();
            parser.set_language(&tree_sitter_python::LANGUAGE.into()).expect("the grammar is compatible with the tree-sitter version");
            parser
        });
    }
    PARSER.with_borrow_mut(|parser| parser.parse(text, None))
}

/// Parses `text`. A syntax error is recorded in `PythonModule::error`, and the rest is still parsed.
pub fn parse_module(text: &str) -> PythonModule {
    parse_syntax_tree(text).map(|tree| lower::lower_module(tree.root_node(), text)).unwrap_or_default()
}
