//! The names that statements bind, found without translating them.

use rustpython_parser::ast::{self, Expr, Stmt};

/// The names that statements bind, apart from those bound by `:=` or in inner functions.
#[derive(Default)]
pub struct Bindings<'a> {
    pub assigned: Vec<&'a str>,
    /// Declared `global` or `nonlocal`.
    pub outer: Vec<&'a str>,
    /// Those of `assigned` that `x op= y` or `x = x op y` accounts for.
    pub updated: Vec<&'a str>,
    /// The first `yield` that is a statement or the value of an assignment.
    pub first_yield: Option<&'a Expr>,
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
        if let Stmt::Expr(ast::StmtExpr { value, .. }) | Stmt::Assign(ast::StmtAssign { value, .. }) =
            stmt
            && matches!(**value, Expr::Yield(_) | Expr::YieldFrom(_))
        {
            self.first_yield.get_or_insert(value);
        }
        let updated = match stmt {
            Stmt::AugAssign(stmt) => stmt.target.as_name_expr(),
            Stmt::Assign(stmt) => match (&stmt.targets[..], &*stmt.value) {
                ([Expr::Name(name)], Expr::BinOp(value)) => {
                    value.left.as_name_expr().filter(|left| left.id == name.id)
                }
                _ => None,
            },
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
