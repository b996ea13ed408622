//! Statements.

use granum_ir::low::{
    Access, AddressSpace, Effect, Expr, Label, Loop, Node, Op, Stmt, StmtKind, Unroll, Value, Var,
};

use crate::expr::infix;
use crate::printer::Printer;

impl Printer<'_> {
    /// Prints statements inside braces that the caller writes.
    pub fn block(&mut self, block: &[Stmt]) {
        let (depth, span) = (self.names.depth(), self.out.span);
        for stmt in block {
            (self.out.span, self.library.text.span) = (stmt.span, stmt.span);
            self.stmt(stmt);
        }
        self.names.release(depth);
        self.out.span = span;
    }

    /// Notes each variable that a block assigns after its declaration.
    pub fn find_assigned(&mut self, block: &[Stmt]) {
        for stmt in block {
            match &stmt.kind {
                StmtKind::Assign(var, _) | StmtKind::AssignLane { var, .. } => {
                    self.assigned.insert(var.id);
                }
                StmtKind::Loop(it) => self.assigned.extend(it.steps.iter().map(|step| step.0.id)),
                _ => {}
            }
            stmt.blocks().into_iter().for_each(|inner| self.find_assigned(inner));
        }
    }

    fn stmt(&mut self, stmt: &Stmt) {
        let line = match &stmt.kind {
            StmtKind::Declare(var, value) => self.declaration(*var, value) + ";",
            StmtKind::DeclareArray { var, length, is_zeroed } => {
                let (element, name) = (self.type_name(var.ty.pointee()), self.declare(*var));
                match (var.ty.space, is_zeroed) {
                    (Some(AddressSpace::Local), _) => {
                        format!("local {element} {name}[{length}] __attribute__((aligned(16)));")
                    }
                    (_, true) => format!("{element} {name}[{length}] = {{0}};"),
                    (_, false) => format!("{element} {name}[{length}];"),
                }
            }
            StmtKind::Assign(var, value) => self.assignment(*var, value) + ";",
            StmtKind::AssignLane { var, lane, value } => {
                format!("{} = {};", self.expr(&var.lane(lane)), self.expr(value))
            }
            StmtKind::Effect(effect, operands) => self.effect(*effect, operands) + ";",
            StmtKind::If { condition, then, otherwise } => {
                return self.branch(condition, then, otherwise);
            }
            StmtKind::Loop(repeated) => return self.repeat(repeated),
            StmtKind::Scope { label, body } => {
                self.out.line("{");
                self.block(body);
                return self.close(*label);
            }
            StmtKind::Break(label) => self.jump(*label),
            StmtKind::Continue => "continue;".to_owned(),
            StmtKind::Comment(text) => format!("// {text}"),
        };
        self.out.line(&line);
    }

    fn declaration(&mut self, var: Var, value: &Expr) -> String {
        let value = match &value.node {
            // CUDA has only this form of a vector literal.
            Node::Op(Op::Compose, lanes) => format!("{{{}}}", self.list(lanes)),
            _ => self.value_for(var, value),
        };
        let (ty, name) = (self.type_name(var.ty), self.declare(var));
        match var.ty.is_pointer() {
            true => format!("{ty}{name} = {value}"),
            false if self.assigned.contains(&var.id) => format!("{ty} {name} = {value}"),
            false => format!("const {ty} {name} = {value}"),
        }
    }

    fn assignment(&mut self, var: Var, value: &Expr) -> String {
        let name = self.names.get(var.id).to_owned();
        if let Node::Op(op, operands) = &value.node
            && matches!(op, Op::Add | Op::Sub | Op::Div | Op::And | Op::Or | Op::Offset)
            && let Some((symbol, ..)) = infix(*op)
            && operands[0].node == Node::Var(var)
        {
            return format!("{name} {symbol}= {}", self.expr(&operands[1]));
        }
        format!("{name} = {}", self.value_for(var, value))
    }

    /// A pointer variable is never `const`, so an address in a buffer that is needs a cast.
    fn value_for(&mut self, var: Var, value: &Expr) -> String {
        let mut start = value;
        while let Node::Op(Op::Offset, operands) = &start.node {
            start = &operands[0];
        }
        let buffers = &self.module.buffers;
        match buffers.iter().any(|it| !it.is_written && start.node == Node::Var(it.var)) {
            true => format!("({})({})", self.type_name(var.ty), self.expr(value)),
            false => self.expr(value),
        }
    }

    fn effect(&mut self, effect: Effect, operands: &[Expr]) -> String {
        match effect {
            Effect::Store(Access::NonTemporal) => {
                let [address, value] = [0, 1].map(|at| self.expr(&operands[at]));
                format!("__builtin_nontemporal_store({value}, {address})")
            }
            Effect::Store(Access::Ordered) => {
                let (address, value) = (self.volatile(&operands[0]), self.expr(&operands[1]));
                format!("__atomic_store_n({address}, {value}, __ATOMIC_RELEASE)")
            }
            Effect::Store(access) => {
                format!("{} = {}", self.place(&operands[0], access), self.expr(&operands[1]))
            }
            Effect::Discard => self.list(operands),
            Effect::Prefetch => {
                format!("__builtin_prefetch((const void *)({}))", self.list(operands))
            }
            Effect::LocalBarrier => "barrier(CLK_LOCAL_MEM_FENCE)".to_owned(),
            Effect::Barrier => "barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)".to_owned(),
            Effect::StartCopy => {
                let function = self.library.start_copy(operands[0].ty.pointee());
                format!("{function}({})", self.list(operands))
            }
            Effect::AwaitCopies => "asm volatile(\"cp.async.wait_all;\" ::: \"memory\")".to_owned(),
            Effect::WarpBarrier => {
                let mask = self.list(operands);
                format!("asm volatile(\"bar.warp.sync %0;\" :: \"r\"({mask}) : \"memory\")")
            }
            Effect::Fence => "mem_fence(CLK_GLOBAL_MEM_FENCE)".to_owned(),
            Effect::DeviceFence => "asm volatile(\"membar.gl;\" ::: \"memory\")".to_owned(),
            Effect::Report => format!("{}({})", self.library.report(), self.list(operands)),
        }
    }

    fn branch(&mut self, condition: &Expr, then: &[Stmt], otherwise: &[Stmt]) {
        let heading = format!("if ({})", self.expr(condition));
        let line = match (then, otherwise) {
            ([Stmt { kind: StmtKind::Break(label), .. }], []) => self.jump(*label),
            ([Stmt { kind: StmtKind::Continue, .. }], []) => "continue;".to_owned(),
            ([Stmt { kind: StmtKind::Assign(var, value), .. }], []) => {
                self.assignment(*var, value) + ";"
            }
            _ => {
                self.out.line(&format!("{heading} {{"));
                self.block(then);
                if !otherwise.is_empty() {
                    self.out.line("} else {");
                    self.block(otherwise);
                }
                return self.out.line("}");
            }
        };
        self.out.line(&format!("{heading} {line}"));
    }

    fn repeat(&mut self, Loop { label, counter, condition, steps, unroll, body }: &Loop) {
        match unroll {
            Unroll::Freely => {}
            Unroll::Fully => self.out.line("#pragma unroll"),
            Unroll::By(copies) => self.out.line(&format!("#pragma unroll {copies}")),
            Unroll::KeepOrder => self.out.line("IN_ORDER"),
        }
        let depth = self.names.depth();
        let first = counter.as_ref().map_or(String::new(), |(var, it)| self.declaration(*var, it));
        let test = condition.as_ref().map_or(String::new(), |condition| self.expr(condition));
        let steps: Vec<_> = steps.iter().map(|(var, value)| self.assignment(*var, value)).collect();
        self.out.line(&match (counter, condition, &steps[..]) {
            (None, None, []) => "for (;;) {".to_owned(),
            (None, Some(_), []) => format!("while ({test}) {{"),
            _ => format!("for ({first}; {test}; {}) {{", steps.join(", ")),
        });
        let outer = self.innermost_loop.replace(*label);
        self.block(body);
        self.innermost_loop = outer;
        self.names.release(depth);
        self.close(*label);
    }

    fn jump(&mut self, label: Label) -> String {
        if self.innermost_loop == Some(label) {
            return "break;".to_owned();
        }
        self.jumped_to.insert(label);
        format!("goto {label};")
    }

    /// Ends a statement's braces, with a label if a `goto` leaves them.
    fn close(&mut self, label: Label) {
        self.out.line("}");
        if self.jumped_to.remove(&label) {
            self.out.line(&format!("{label}:;"));
        }
    }
}
