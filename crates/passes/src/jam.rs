//! Merges the bodies of neighbouring iterations, with one copy of each loop that they share.
//!
//! A matrix product then loads each element of one factor once for several rows of the other.

use granum_ir::{BinaryOp, Block, Element, Expr, Kernel, LocalId, Stmt, StmtKind, Storage};
use rustc_hash::FxHashMap;

use crate::control::is_left;
use crate::unroll::with_fresh_exits;
use crate::{Definitions, Place, accumulator_locals};

/// The iterations from `index` to `index + copies - 1` as one, if one of their loops would then
/// share a load. No written array may overlap another.
pub fn jam(kernel: &mut Kernel, body: &[Stmt], index: LocalId, copies: usize) -> Option<Block> {
    let is_unfit = |stmt: &Stmt| {
        let is_own = |element: &Element| {
            !matches!(
                kernel.arrays[element.array].storage,
                Storage::Input(_) | Storage::Constant { .. }
            )
        };
        stmt.can_fail()
            || stmt.element().is_some_and(is_own)
            || matches!(stmt.kind, StmtKind::Print { .. })
    };
    if granum_ir::contains(body, &is_unfit) {
        return None;
    }
    let carried = accumulator_locals(kernel);
    let definitions = Definitions::of(body, &carried);
    let mut pass = Jam { kernel, definitions, index, counters: Vec::new(), shares_load: false };
    pass.survey(body);
    if !pass.shares_load {
        return None;
    }
    let bodies = (0..copies).map(|offset| pass.copy(body, offset, &carried)).collect();
    let mut merged = pass.merge(bodies);
    crate::simplify_part(kernel, &mut merged, &carried, true);
    Some(merged)
}

struct Jam<'a> {
    kernel: &'a mut Kernel,
    definitions: Definitions,
    index: LocalId,
    /// Those of the loops that make the same trips in every copy.
    counters: Vec<LocalId>,
    shares_load: bool,
}

impl Jam<'_> {
    fn survey(&mut self, block: &[Stmt]) {
        for stmt in block {
            let StmtKind::For { exit, counter, body, .. } = &stmt.kind else { continue };
            let exprs = &mut self.kernel.exprs;
            let is_common = |&bound: &_| {
                let bound = self.definitions.expand_exactly(exprs, bound);
                self.definitions.is_outer(exprs, bound) && !exprs.reads(bound, self.index)
            };
            if !stmt.operands().iter().all(is_common) || is_left(body, *exit) {
                continue;
            }
            self.counters.push(*counter);
            let loads = body.iter().filter(|stmt| matches!(stmt.kind, StmtKind::Load { .. }));
            for element in loads.filter_map(Stmt::element) {
                let place = Place::of(exprs, &self.definitions, element);
                self.shares_load |=
                    place.moves_with(exprs, *counter) && !place.moves_with(exprs, self.index);
            }
            self.survey(body);
        }
    }

    /// The body for a later iteration, with locals of its own.
    fn copy(&mut self, body: &[Stmt], offset: usize, carried: &[LocalId]) -> Block {
        let kernel = &mut *self.kernel;
        let (mut copy, mut renamed) = (with_fresh_exits(kernel, body), FxHashMap::default());
        granum_ir::walk_mut(&mut copy, &mut |stmt| {
            if let Some(local) = stmt
                .assigned_mut()
                .filter(|local| !carried.contains(local) && !self.counters.contains(local))
            {
                *local = *renamed
                    .entry(*local)
                    .or_insert_with(|| kernel.locals.push(kernel.locals[*local].clone()));
            }
        });
        let mut reads: FxHashMap<_, _> =
            renamed.into_iter().map(|(old, new)| (old, Expr::Local(new))).collect();
        let (index, offset) = (kernel.read(self.index), kernel.exprs.int(offset as i64));
        let later = kernel.exprs.binary(BinaryOp::Add, index, offset);
        reads.insert(self.index, kernel.exprs[later].clone());
        crate::rewrite(kernel, &mut copy, &mut |exprs, id| {
            exprs
                .as_local(id)
                .and_then(|local| reads.get(&local))
                .map_or(id, |read| exprs.intern(read.clone(), exprs.ty(id)))
        });
        copy
    }

    /// Interleaves copies of one block at its common loops.
    fn merge(&self, copies: Vec<Block>) -> Block {
        let is_common = |stmt: &Stmt| matches!(stmt.kind, StmtKind::For { counter, .. } if self.counters.contains(&counter));
        let (mut merged, mut copies) = (Block::new(), copies);
        while let Some(at) = copies[0].iter().position(is_common) {
            let mut loops = Vec::new();
            for copy in &mut copies {
                merged.extend(copy.drain(..at));
                loops.push(copy.remove(0));
            }
            let bodies = loops.iter_mut().flat_map(Stmt::blocks_mut).map(std::mem::take).collect();
            let mut shared = loops.swap_remove(0);
            *shared.blocks_mut()[0] = self.merge(bodies);
            merged.push(shared);
        }
        merged.extend(copies.into_iter().flatten());
        merged
    }
}
