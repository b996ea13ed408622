//! Statements. One that has a fault leaves its targets unknown, and translation goes on.

use granum_ir::{MessageKind, StmtKind};
use rustpython_parser::ast::{self, Ranged, Stmt};
use rustpython_parser::text_size::TextRange;

use crate::eval::unsupported;
use crate::fault::{Code, Outcome, Stop};
use crate::library::names;
use crate::source::bindings::{Bindings, imported_name, inner_blocks};
use crate::source::syntax::Definition;
use crate::state::paths::Role;
use crate::translator::Translator;
use crate::value::Value;

impl<'a> Translator<'a, '_> {
    /// Translates a block as far as any path leads.
    pub fn statements(&mut self, block: &'a [Stmt]) {
        for (position, stmt) in block.iter().enumerate() {
            if self.paths.reached().is_err() {
                return self.rule_out(&block[position..]);
            }
            let held = self.held.len();
            let outcome = self.at(self.first_line(stmt), |this| this.statement(stmt));
            self.held.truncate(held);
            if let Err(Stop::Silent) = outcome {
                let mut bindings = Bindings::default();
                bindings.add_own(stmt);
                self.forget(&bindings);
            }
        }
    }

    /// A compound statement is shown by its first line.
    fn first_line(&self, stmt: &Stmt) -> TextRange {
        let is_compound = !inner_blocks(stmt).is_empty()
            || matches!(stmt, Stmt::FunctionDef(_) | Stmt::AsyncFunctionDef(_) | Stmt::ClassDef(_));
        if !is_compound || !self.frames.is_user_code() {
            return stmt.range();
        }
        let span = self.span_of(stmt.range());
        let text =
            self.session.sources[span.source].text.get(span.start as usize..span.end as usize);
        let line = text.and_then(|text| text.lines().next()).unwrap_or_default();
        TextRange::at(stmt.start(), (line.len() as u32).into())
    }

    /// Makes variables unknown, so that their uses report nothing more.
    pub fn forget(&mut self, bindings: &Bindings) {
        for cell in self.frames.cells_of(bindings) {
            if !matches!(self.variables[cell].slot.value(), Some(Value::Accumulator(_))) {
                self.put(cell, &Value::Unknown);
            }
        }
    }

    /// Notes the variables that a block would have assigned, had it been reached.
    fn rule_out(&mut self, block: &'a [Stmt]) {
        for cell in self.frames.cells_of(&Bindings::of(block)) {
            self.variables.excuse(cell);
        }
    }

    fn statement(&mut self, stmt: &'a Stmt) -> Outcome<()> {
        match stmt {
            Stmt::Pass(_) | Stmt::Global(_) | Stmt::Nonlocal(_) => Ok(()),
            Stmt::Expr(stmt) if stmt.value.is_constant_expr() => Ok(()),
            Stmt::Expr(stmt) => self.raw(&stmt.value).map(drop),
            Stmt::Assign(stmt) => self.assignment(stmt),
            Stmt::AnnAssign(stmt) => self.annotated_assignment(stmt),
            Stmt::AugAssign(stmt) => self.augmented_assignment(stmt),
            Stmt::If(stmt) => self.if_statement(stmt),
            Stmt::For(stmt) => self.for_statement(stmt),
            Stmt::While(stmt) => self.while_statement(stmt),
            Stmt::Break(_) => self.jump(Role::Break, "break"),
            Stmt::Continue(_) => self.jump(Role::Continue, "continue"),
            Stmt::Return(stmt) => self.return_statement(stmt),
            Stmt::Delete(stmt)
                if self.is_whole() && stmt.targets.iter().all(ast::Expr::is_name_expr) =>
            {
                let mut bindings = Bindings::default();
                stmt.targets.iter().for_each(|target| bindings.add_target(target));
                for cell in self.frames.cells_of(&bindings) {
                    self.variables.set(cell, crate::state::variables::Slot::Unassigned);
                }
                Ok(())
            }
            Stmt::Assert(stmt) => self.assertion(stmt),
            Stmt::Raise(ast::StmtRaise { exc: Some(exception), cause: None, .. }) => {
                self.raise(exception)
            }
            Stmt::FunctionDef(def) => self.inner_function(def),
            Stmt::Import(import)
                if import.names.iter().all(|alias| names::is_module(&alias.name)) =>
            {
                import.names.iter().try_for_each(|alias| {
                    let name = imported_name(alias);
                    let module = if alias.asname.is_some() { &alias.name } else { name };
                    self.assign_name(name, &Value::known(module))
                })
            }
            Stmt::ImportFrom(ast::StmtImportFrom { module: Some(module), names, .. })
                if names::is_module(module) =>
            {
                names.iter().try_for_each(|alias| {
                    let value = self.attribute(&Value::known(module), &alias.name)?;
                    self.assign_name(imported_name(alias), &value)
                })
            }
            _ => {
                self.record(unsupported::statement(stmt));
                self.forget(&Bindings::of(std::slice::from_ref(stmt)));
                // The body may have faults of its own; those of a handler or a case need its names.
                if let (Some(body), false) = (inner_blocks(stmt).first(), stmt.is_match_stmt()) {
                    self.statements(body);
                }
                Ok(())
            }
        }
    }

    fn if_statement(&mut self, stmt: &'a ast::StmtIf) -> Outcome<()> {
        let condition = self.condition_or_unknown(&stmt.test)?;
        let block = |taken| if taken { &stmt.body } else { &stmt.orelse };
        if let Some(known) = self.ir.kernel.exprs.as_const(condition) {
            self.rule_out(block(!known.is_true()));
        }
        let mut side = |this: &mut Self, taken| {
            this.statements(block(taken));
            Ok(Value::None)
        };
        self.branch(condition, &mut side).map(drop)
    }

    fn jump(&mut self, role: Role, word: &str) -> Outcome<()> {
        let outside = || Code::Syntax.says(format!("`{word}` is outside a loop"));
        self.leave(self.paths.loop_target(role).ok_or_else(outside)?);
        Ok(())
    }

    fn return_statement(&mut self, stmt: &'a ast::StmtReturn) -> Outcome<()> {
        let (target, result) = self.paths.return_target().ok_or(Stop::Silent)?;
        let value = self.returned(stmt.value.as_deref(), result)?;
        let value = if self.paths.is_only_path(target) { value } else { self.force(&value)? };
        self.put(result, &value);
        self.leave(target);
        Ok(())
    }

    fn assertion(&mut self, stmt: &'a ast::StmtAssert) -> Outcome<()> {
        let holds = self.condition_or_unknown(&stmt.test)?;
        let fails = self.ir.exprs().not(holds);
        self.when(fails, &mut |this| {
            let message = stmt.msg.as_deref().map(|message| this.expr(message)).transpose()?;
            this.fail("AssertionError", message.as_slice())
        })
    }

    fn raise(&mut self, exception: &'a ast::Expr) -> Outcome<()> {
        let (class, arguments) = match exception {
            ast::Expr::Call(call) if call.keywords.is_empty() => (&*call.func, &call.args[..]),
            _ => (exception, &[][..]),
        };
        let class = self.expr(class)?;
        let Some(name) = names::exception_name(&class) else {
            return Err(self
                .mismatch(&class, "a built-in exception")
                .help("raise one such as `ValueError(\"text\")`"));
        };
        let arguments = self.operands(arguments)?;
        self.fail(name, &arguments)
    }

    fn fail(&mut self, exception: &str, arguments: &[Value]) -> Outcome<()> {
        let text = match arguments {
            [] => Value::Text("".into()),
            [only] => only.clone(),
            _ => Value::group(crate::value::Kind::Tuple, arguments.iter().cloned()),
        };
        let (pieces, values) = self.failure_text(&text)?;
        let failure = self.message(MessageKind::Raised(exception.to_owned()), pieces);
        let holds = self.ir.exprs().bool(false);
        self.ir.emit(StmtKind::Check { holds, failure, values });
        Err(self.paths.diverge())
    }

    fn inner_function(&mut self, def: &'a ast::StmtFunctionDef) -> Outcome<()> {
        let mut function = self.closure(Definition::of_def(def))?;
        for decorator in def.decorator_list.iter().rev() {
            let callee = self.expr(decorator)?;
            function = self.at(decorator.range(), |this| this.call_with(&callee, [function]))?;
        }
        self.assign_name(&def.name, &function)
    }
}
