//! Lets Ctrl-C stop serial code.
//!
//! Loops spend fuel, and ask the runtime when it runs out. An innermost loop over an array ends soon
//! enough, so it pays for all its trips at once and keeps its plain form. Any other is cut in strips.
//!
//! ```text
//! while x > 1:              while x > 1:
//!     x = f(x)        =>        fuel -= 1
//!                               if fuel < 0: poll(); fuel = FUEL
//!                               x = f(x)
//! ```

use granum_ir::{
    BinaryOp, Block, Exit, ExprId, Kernel, LocalId, Scalar, Service, Span, Stmt, StmtKind,
};

use super::Independent;
use crate::analysis::{Affine, Definitions};

/// Trips between polls: a few milliseconds' worth.
const FUEL: i64 = 1 << 20;
/// What a row of a parallel loop with little work counts as.
const SMALL_LOOP: i64 = 256;

pub fn add_polls(kernel: &mut Kernel, body: &mut Block, independent: &Independent) {
    let (fuel, full) = (kernel.add_local("fuel", Scalar::I64), kernel.exprs.int(FUEL));
    Polls { kernel, fuel, independent }.block(body);
    body.insert(0, Stmt::assign(fuel, full, kernel.span));
}

struct Polls<'a> {
    kernel: &'a mut Kernel,
    fuel: LocalId,
    independent: &'a Independent,
}

impl Polls<'_> {
    fn block(&mut self, block: &mut Block) {
        for mut stmt in std::mem::take(block) {
            let span = stmt.span;
            match &mut stmt.kind {
                StmtKind::For { exit, .. } if self.independent.contains_key(exit) => {
                    let cost = self.kernel.exprs.int(SMALL_LOOP);
                    block.push(self.spend(cost, span));
                }
                StmtKind::For { counter, start, stop, body, .. }
                    if !granum_ir::contains(body, &|it| it.is_loop() || it.is_call()) =>
                {
                    let (trips, none) =
                        (self.kernel.exprs.sub(*stop, *start), self.kernel.exprs.int(0));
                    let is_short =
                        self.kernel.exprs.as_int(trips).is_some_and(|trips| trips <= FUEL.into());
                    if is_short || self.walks_array(body, *counter) {
                        let trips = self.kernel.exprs.binary(BinaryOp::Max, trips, none);
                        block.push(self.spend(trips, span));
                    } else {
                        stmt = self.in_strips(stmt, block);
                    }
                }
                StmtKind::For { body, .. } | StmtKind::Loop { body, .. } => {
                    self.block(body);
                    let one = self.kernel.exprs.int(1);
                    body.splice(..0, [self.spend(one, span), self.poll(span)]);
                }
                _ => stmt.blocks_mut().into_iter().for_each(|inner| self.block(inner)),
            }
            block.push(stmt);
        }
    }

    /// Whether some subscript moves in step with the counter, and so would leave its array.
    fn walks_array(&mut self, body: &[Stmt], counter: LocalId) -> bool {
        let (definitions, exprs) =
            (Definitions::of(&self.kernel.exprs, body, &[]), &mut self.kernel.exprs);
        body.iter().filter_map(Stmt::element).flat_map(|element| &element.indices).any(|&index| {
            let index = definitions.expand(exprs, index);
            Affine::of(exprs, index).slope(exprs, counter).is_some_and(|slope| slope != 0)
        })
    }

    fn spend(&mut self, cost: ExprId, span: Span) -> Stmt {
        let left = self.kernel.read(self.fuel);
        Stmt::assign(self.fuel, self.kernel.exprs.sub(left, cost), span)
    }

    fn poll(&mut self, span: Span) -> Stmt {
        let (left, none, full) =
            (self.kernel.read(self.fuel), self.kernel.exprs.int(0), self.kernel.exprs.int(FUEL));
        let then = vec![
            StmtKind::call(Service::Poll, Vec::new()).at(span),
            Stmt::assign(self.fuel, full, span),
        ];
        StmtKind::when(self.kernel.exprs.lt(left, none), then).at(span)
    }

    fn in_strips(&mut self, stmt: Stmt, before: &mut Block) -> Stmt {
        let Stmt { kind: StmtKind::For { exit, counter, start, stop, step, body }, span } = stmt
        else {
            return stmt;
        };
        let [next, end, limit] =
            ["strip", "strip_end", "stop"].map(|name| self.kernel.add_local(name, Scalar::I64));
        before.extend([Stmt::assign(next, start, span), Stmt::assign(limit, stop, span)]);
        let [first, last, stop] = [next, end, limit].map(|local| self.kernel.read(local));
        let exprs = &mut self.kernel.exprs;
        // The latest start for which a whole strip does not overflow.
        let latest = exprs.int(i64::MAX - FUEL);
        let from = exprs.binary(BinaryOp::Min, first, latest);
        let whole = exprs.plus(from, FUEL);
        let (bound, is_over, trips) = (
            exprs.binary(BinaryOp::Min, whole, stop),
            exprs.le(stop, first),
            exprs.sub(last, first),
        );
        let strip = StmtKind::For {
            exit: self.kernel.exits.push(Exit),
            counter,
            start: first,
            stop: last,
            step,
            body,
        };
        let body = vec![
            StmtKind::Exit(exit).at(span).only_if(is_over),
            Stmt::assign(end, bound, span),
            self.spend(trips, span),
            self.poll(span),
            strip.at(span),
            Stmt::assign(next, last, span),
        ];
        StmtKind::Loop { exit, body }.at(span)
    }
}
