//! Parsing, within limits that keep every later walk of the tree short and shallow.

use rustpython_parser::ast::{self, Expr, Stmt};
use rustpython_parser::text_size::TextRange;
use rustpython_parser::{Mode, Tok, lexer};
use unicode_normalization::UnicodeNormalization;

use crate::fault::{Code, Stop};

pub const MAX_FUNCTION_BYTES: usize = 1 << 20;
const MAX_NESTING: usize = 200;
const MAX_STATEMENT_TOKENS: usize = 100_000;

/// A reason not to parse, and the byte that it points at.
pub struct Unparsed {
    pub stop: Stop,
    pub offset: u32,
}

pub fn parse(text: &str) -> Result<Vec<Stmt>, Unparsed> {
    let invalid = |reason: String, offset: u32| Unparsed {
        stop: (Code::Syntax.says(format!("this code cannot be parsed: {reason}")))
            .help("kernels use the syntax of Python 3.11"),
        offset,
    };
    let mut tokens = Vec::new();
    let (mut nesting, mut length) = (0_usize, 0);
    for token in lexer::lex(text, Mode::Module) {
        let (mut token, range) =
            token.map_err(|error| invalid(error.error.to_string(), error.location.into()))?;
        length += 1;
        match &mut token {
            Tok::Lpar | Tok::Lsqb | Tok::Lbrace | Tok::Indent => nesting += 1,
            Tok::Rpar | Tok::Rsqb | Tok::Rbrace | Tok::Dedent => {
                nesting = nesting.saturating_sub(1);
            }
            Tok::Newline => length = 0,
            Tok::Name { name } if !name.is_ascii() => *name = name.nfkc().collect(),
            _ => {}
        }
        if nesting > MAX_NESTING || length > MAX_STATEMENT_TOKENS {
            let excess = match nesting > MAX_NESTING {
                true => format!("blocks and brackets nest more than {MAX_NESTING} deep"),
                false => format!("a statement has more than {MAX_STATEMENT_TOKENS} tokens"),
            };
            let stop = Code::TooLarge.says(excess).help("give parts of it names of their own");
            return Err(Unparsed { stop, offset: range.start().into() });
        }
        tokens.push(Ok((token, range)));
    }
    match rustpython_parser::parse_tokens(tokens, Mode::Module, "") {
        Ok(module) => Ok(module.module().map(|module| module.body).unwrap_or_default()),
        Err(error) => Err(invalid(error.error.to_string(), error.offset.into())),
    }
}

/// A `def` or a `lambda`.
#[derive(Clone, Copy)]
pub struct Definition<'a> {
    pub name: &'a str,
    pub parameters: &'a ast::Arguments,
    pub returns: Option<&'a Expr>,
    pub body: Body<'a>,
    pub range: TextRange,
}

#[derive(Clone, Copy)]
pub enum Body<'a> {
    Block(&'a [Stmt]),
    Lambda(&'a Expr),
}

impl<'a> Definition<'a> {
    pub fn of_def(def: &'a ast::StmtFunctionDef) -> Self {
        let (returns, body) = (def.returns.as_deref(), Body::Block(&def.body));
        Self { name: &def.name, parameters: &def.args, returns, body, range: def.range }
    }

    pub fn of_lambda(lambda: &'a ast::ExprLambda) -> Self {
        let body = Body::Lambda(&lambda.body);
        Self { name: "lambda", parameters: &lambda.args, returns: None, body, range: lambda.range }
    }

    /// Tells this definition from every other in the translation.
    pub fn key(&self) -> usize {
        std::ptr::from_ref(self.parameters).addr()
    }

    /// The parameters that can be given by position.
    pub fn positional(&self) -> impl Iterator<Item = &'a ast::ArgWithDefault> + use<'a> {
        self.parameters.posonlyargs.iter().chain(&self.parameters.args)
    }

    /// All parameters but `*args` and `**kwargs`.
    pub fn named(&self) -> impl Iterator<Item = &'a ast::ArgWithDefault> + use<'a> {
        self.positional().chain(&self.parameters.kwonlyargs)
    }
}

/// The names that statements bind, apart from those bound by `:=` or in inner functions.
#[derive(Default)]
pub struct Bindings<'a> {
    pub assigned: Vec<&'a str>,
    /// Declared `global` or `nonlocal`.
    pub outer: Vec<&'a str>,
    /// Those of `assigned` that `x op= y` or `x = x op y` accounts for.
    pub updated: Vec<&'a str>,
}

impl<'a> Bindings<'a> {
    pub fn of(block: &'a [Stmt]) -> Self {
        let mut bindings = Self::default();
        bindings.add_block(block);
        bindings
    }

    pub fn add_target(&mut self, target: &'a Expr) {
        match target {
            Expr::Name(name) => self.assigned.push(&name.id),
            Expr::Starred(starred) => self.add_target(&starred.value),
            Expr::Tuple(ast::ExprTuple { elts, .. }) | Expr::List(ast::ExprList { elts, .. }) => {
                elts.iter().for_each(|element| self.add_target(element));
            }
            _ => {}
        }
    }

    fn add_block(&mut self, block: &'a [Stmt]) {
        for stmt in block {
            self.add_own(stmt);
            inner_blocks(stmt).into_iter().for_each(|inner| self.add_block(inner));
        }
    }

    /// Adds what the statement binds outside its blocks.
    pub fn add_own(&mut self, stmt: &'a Stmt) {
        let updated = match stmt {
            Stmt::AugAssign(stmt) => stmt.target.as_name_expr(),
            Stmt::Assign(stmt)
                if let ([Expr::Name(name)], Expr::BinOp(value)) =
                    (&stmt.targets[..], &*stmt.value) =>
            {
                value.left.as_name_expr().filter(|left| left.id == name.id)
            }
            _ => None,
        };
        self.updated.extend(updated.map(|name| name.id.as_str()));
        match stmt {
            Stmt::Assign(ast::StmtAssign { targets, .. }) => {
                targets.iter().for_each(|target| self.add_target(target));
            }
            Stmt::AugAssign(ast::StmtAugAssign { target, .. })
            | Stmt::AnnAssign(ast::StmtAnnAssign { target, .. })
            | Stmt::AsyncFor(ast::StmtAsyncFor { target, .. })
            | Stmt::For(ast::StmtFor { target, .. }) => self.add_target(target),
            Stmt::With(ast::StmtWith { items, .. })
            | Stmt::AsyncWith(ast::StmtAsyncWith { items, .. }) => {
                let targets = items.iter().filter_map(|item| item.optional_vars.as_deref());
                targets.for_each(|target| self.add_target(target));
            }
            Stmt::FunctionDef(ast::StmtFunctionDef { name, .. })
            | Stmt::AsyncFunctionDef(ast::StmtAsyncFunctionDef { name, .. })
            | Stmt::ClassDef(ast::StmtClassDef { name, .. }) => self.assigned.push(name),
            Stmt::Import(ast::StmtImport { names, .. })
            | Stmt::ImportFrom(ast::StmtImportFrom { names, .. }) => {
                self.assigned.extend(names.iter().map(imported_name));
            }
            Stmt::Global(ast::StmtGlobal { names, .. })
            | Stmt::Nonlocal(ast::StmtNonlocal { names, .. }) => {
                self.outer.extend(names.iter().map(ast::Identifier::as_str));
            }
            _ => {}
        }
    }
}

/// The name that an import binds.
pub fn imported_name(alias: &ast::Alias) -> &str {
    let path = alias.asname.as_ref().unwrap_or(&alias.name);
    path.split('.').next().unwrap_or_default()
}

/// The blocks of a compound statement that run in the scope of the statement itself.
pub fn inner_blocks(stmt: &Stmt) -> Vec<&[Stmt]> {
    match stmt {
        Stmt::If(ast::StmtIf { body, orelse, .. })
        | Stmt::While(ast::StmtWhile { body, orelse, .. })
        | Stmt::AsyncFor(ast::StmtAsyncFor { body, orelse, .. })
        | Stmt::For(ast::StmtFor { body, orelse, .. }) => vec![body, orelse],
        Stmt::With(ast::StmtWith { body, .. })
        | Stmt::AsyncWith(ast::StmtAsyncWith { body, .. }) => vec![body],
        Stmt::Try(ast::StmtTry { body, handlers, orelse, finalbody, .. })
        | Stmt::TryStar(ast::StmtTryStar { body, handlers, orelse, finalbody, .. }) => {
            let handlers =
                handlers.iter().map(|ast::ExceptHandler::ExceptHandler(handler)| &handler.body[..]);
            [&body[..], orelse, finalbody].into_iter().chain(handlers).collect()
        }
        Stmt::Match(stmt) => stmt.cases.iter().map(|case| &case.body[..]).collect(),
        _ => Vec::new(),
    }
}
