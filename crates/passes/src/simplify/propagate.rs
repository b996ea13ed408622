//! Replaces stable locals by the constants and other locals that they equal, decides constant
//! branches, and drops a computation, check or load that repeats an earlier one.

use granum_ir::{
    ArrayId, BinaryOp, Block, Element, Expr, ExprId, Kernel, LocalId, Stmt, StmtKind, Storage,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::tables;
use crate::analysis::{Definitions, written_arrays};

#[derive(Clone, PartialEq, Eq, Hash)]
enum Work {
    Value(ExprId),
    Index(ExprId, ExprId, bool),
    Load(Element),
    Check(ExprId),
}

pub(crate) fn propagate(kernel: &mut Kernel, body: &mut Block, carried: &[LocalId]) {
    let mut pass = Propagate {
        definitions: Definitions::of(&kernel.exprs, body, carried),
        written: kernel.layout.is_disjoint.then(|| written_arrays(body)),
        kernel,
        equals: FxHashMap::default(),
        done: FxHashMap::default(),
    };
    pass.block(body);
}

struct Propagate<'a> {
    kernel: &'a mut Kernel,
    definitions: Definitions,
    /// The only arrays whose elements can change, if that is known.
    written: Option<FxHashSet<ArrayId>>,
    equals: FxHashMap<LocalId, ExprId>,
    /// What earlier statements of the enclosing blocks did, and where the result is.
    done: FxHashMap<Work, Option<LocalId>>,
}

impl Propagate<'_> {
    fn block(&mut self, block: &mut Block) {
        let mut learned = Vec::new();
        for stmt in std::mem::take(block) {
            self.stmt(stmt, block, &mut learned);
        }
        learned.iter().for_each(|work| _ = self.done.remove(work));
    }

    fn stmt(&mut self, mut stmt: Stmt, out: &mut Block, learned: &mut Vec<Work>) {
        for operand in stmt.operands_mut() {
            *operand = self.kernel.exprs.substitute(*operand, &|it| self.equals.get(&it).copied());
        }
        if let StmtKind::If { condition, then, otherwise } = &mut stmt.kind
            && let Some(known) = self.kernel.exprs.as_const(*condition)
        {
            let taken = std::mem::take(if known.is_true() { then } else { otherwise });
            return taken.into_iter().for_each(|stmt| self.stmt(stmt, out, learned));
        }
        let result = stmt.assigned().first().copied();
        let mut known = self.constant_result(&stmt);
        if let Some(work) = self.work(&stmt).filter(|_| known.is_none()) {
            match self.done.get(&work) {
                Some(None) => return,
                Some(&Some(earlier)) => known = Some(self.kernel.read(earlier)),
                None if result.is_none_or(|local| self.definitions.is_stable(local)) => {
                    self.done.insert(work.clone(), result);
                    learned.push(work);
                }
                None => {}
            }
        }
        if let (Some(local), Some(value)) = (result, known) {
            stmt.kind = StmtKind::Assign { local, value };
        }
        let exprs = &self.kernel.exprs;
        match stmt.kind {
            StmtKind::Check { holds, .. } if exprs.as_int(holds) == Some(1) => {}
            StmtKind::Assign { local, value } if exprs.as_local(value) == Some(local) => {}
            StmtKind::Assign { local, value }
                if exprs[value].operands().is_empty()
                    && self.definitions.is_stable(local)
                    && self.definitions.is_stable_expr(exprs, value) =>
            {
                self.equals.insert(local, value);
            }
            _ => {
                stmt.blocks_mut().into_iter().for_each(|inner| self.block(inner));
                stmt.kind = self.as_extreme(&stmt).unwrap_or(stmt.kind);
                out.push(stmt);
            }
        }
    }

    /// `if x > best: best = x` as `best = max(best, x)`, which lanes can do without a mask.
    fn as_extreme(&mut self, stmt: &Stmt) -> Option<StmtKind> {
        let StmtKind::If { condition, then, otherwise } = &stmt.kind else { return None };
        let ([only], []) = (&then[..], &otherwise[..]) else { return None };
        let (local, value) = only.as_assignment()?;
        let held = self.kernel.find_read(local)?;
        let op = match self.kernel.exprs[*condition] {
            Expr::Binary(BinaryOp::Lt, low, high) if (low, high) == (held, value) => BinaryOp::Max,
            Expr::Binary(BinaryOp::Lt, low, high) if (low, high) == (value, held) => BinaryOp::Min,
            _ => return None,
        };
        Some(StmtKind::Assign { local, value: self.kernel.exprs.binary(op, held, value) })
    }

    fn constant_result(&mut self, stmt: &Stmt) -> Option<ExprId> {
        let exprs = &mut self.kernel.exprs;
        match &stmt.kind {
            StmtKind::Index { index, extent, failure, .. } => {
                let position = exprs.as_int(*index)?;
                if position >= 0 && failure.is_none() {
                    return Some(*index);
                }
                let extent = exprs.as_int(*extent)?;
                (-extent..extent)
                    .contains(&position)
                    .then(|| exprs.int(position.rem_euclid(extent) as i64))
            }
            StmtKind::Load { element, .. } => match &self.kernel.arrays[element.array].storage {
                Storage::Constant { shape, values } => {
                    let value = values[tables::constant_position(exprs, element, shape)?];
                    Some(exprs.constant(value))
                }
                _ => None,
            },
            _ => None,
        }
    }

    /// What a statement does, if doing it again is pointless.
    fn work(&self, stmt: &Stmt) -> Option<Work> {
        let exprs = &self.kernel.exprs;
        let work = match &stmt.kind {
            StmtKind::Assign { value, .. } if !exprs[*value].operands().is_empty() => {
                Work::Value(*value)
            }
            StmtKind::Index { index, extent, failure, .. } => {
                Work::Index(*index, *extent, failure.is_some())
            }
            StmtKind::Check { holds, .. } => Work::Check(*holds),
            StmtKind::Load { element, .. } if !self.written.as_ref()?.contains(&element.array) => {
                Work::Load(element.clone())
            }
            _ => return None,
        };
        stmt.operands().iter().all(|&id| self.definitions.is_stable_expr(exprs, id)).then_some(work)
    }
}
