//! Replaces jumps by flags, so that a block can be run backwards from its end.
//!
//! ```text
//! for i in range(n):           i = 0
//!     if x[i] < 0: break       loop:
//!     s += x[i]          =>        left = not i < n
//!                                  if not left:
//!                                      if x[i] < 0: left = True
//!                                      if not left: s += x[i]; i += 1
//!                                  if left: exit
//! ```

use granum_ir::{BinaryOp, Block, ExitId, ExprId, LocalId, Scalar, Stmt, StmtKind};
use granum_passes::analysis::outer_exits;
use granum_passes::edit;
use rustc_hash::FxHashMap;

use crate::build::{Builder, sorted};

pub fn remove_exits(b: &mut Builder, body: Block) -> Block {
    Exits { b, flags: FxHashMap::default() }.block(body)
}

struct Exits<'a> {
    b: &'a mut Builder,
    /// Each says that its statement is being left.
    flags: FxHashMap<ExitId, LocalId>,
}

impl Exits<'_> {
    fn flag(&mut self, exit: ExitId) -> LocalId {
        *self.flags.entry(exit).or_insert_with(|| self.b.variable("left", Scalar::Bool))
    }

    fn is_leaving(&mut self, exits: &[ExitId]) -> ExprId {
        sorted(exits).into_iter().fold(self.b.bool(false), |any, &exit| {
            let flag = self.flag(exit);
            let flag = self.b.read(flag);
            self.b.binary(BinaryOp::Or, any, flag)
        })
    }

    fn block(&mut self, block: Block) -> Block {
        let (mut out, mut rest) = (Block::new(), block.into_iter());
        while let Some(stmt) = rest.next() {
            let (exits, span) = (outer_exits(stmt.alone()), stmt.span);
            self.stmt(stmt, &mut out);
            if !exits.is_empty() && rest.len() > 0 {
                let is_leaving = self.is_leaving(&exits);
                let (stays, then) = (self.b.not(is_leaving), self.block(rest.by_ref().collect()));
                out.push(StmtKind::when(stays, then).at(span));
            }
        }
        out
    }

    fn stmt(&mut self, mut stmt: Stmt, out: &mut Block) {
        self.b.span = stmt.span;
        match stmt.kind {
            StmtKind::Exit(exit) => {
                let (flag, yes) = (self.flag(exit), self.b.bool(true));
                out.push(self.b.assign(flag, yes));
            }
            StmtKind::Scope { exit, body } => {
                let flag = self.flag(exit);
                out.push(self.b.clear(flag));
                out.extend(self.block(body));
            }
            StmtKind::For { exit, counter, start, stop, mut body, .. }
                if !outer_exits(&body).is_empty() =>
            {
                let b = &mut *self.b;
                let next = b.variable("next", Scalar::I64);
                let stop = edit::name(&mut b.kernel, "stop", stop, b.span, out);
                out.push(b.assign(next, start));
                let (position, one) = (b.read(next), b.int(1));
                let leave = StmtKind::Exit(exit).at(b.span).only_if(b.le(stop, position));
                body.splice(..0, [leave, b.assign(counter, position), b.increase(next, one)]);
                self.stmt(StmtKind::Loop { exit, body }.at(stmt.span), out);
            }
            StmtKind::Loop { exit, body } => {
                let (flag, is_over) = (self.flag(exit), self.is_leaving(&outer_exits(&body)));
                let mut trip = vec![self.b.clear(flag)];
                trip.extend(self.block(body));
                trip.push(StmtKind::Exit(exit).at(stmt.span).only_if(is_over));
                out.push(StmtKind::Loop { exit, body: trip }.at(stmt.span));
            }
            _ => {
                for inner in stmt.blocks_mut() {
                    *inner = self.block(std::mem::take(inner));
                }
                out.push(stmt);
            }
        }
    }
}
