//! Gives each worker its own copy of a small array that the kernel only tallies into.
//!
//! An atomic on a shared bin costs tens of cycles, and far more when cores contend. If nothing
//! reads the array or the old values, a worker can count in private and add its counts in once.

use granum_ir::{
    Array, ArrayId, AtomicOp, BinaryOp, Block, Const, Element, Expr, LocalId, Reducer, Scalar,
    Stmt, StmtKind, Storage,
};

use super::tuning::{ITERATIONS_PER_ELEMENT, MOST_PRIVATISED_BYTES};
use crate::c::{CType, Printer, emit, literal};
use crate::parameters::Param;

pub(super) struct Tally {
    shared: ArrayId,
    copy: ArrayId,
    capacity: usize,
    merge: BinaryOp,
    identity: Const,
    /// Whether this launch uses the copy.
    is_used: LocalId,
}

/// How copies of an array would be merged, if all its accesses allow copies.
fn merge_of(body: &[Stmt], array: ArrayId) -> Option<(BinaryOp, Reducer)> {
    let mut merges = Vec::new();
    granum_ir::walk(body, &mut |stmt| match stmt.kind {
        _ if stmt.element().is_none_or(|element| element.array != array) => {}
        StmtKind::Atomic { op: AtomicOp::Update(op), old: None, .. } => merges.push(match op {
            BinaryOp::Add | BinaryOp::Sub => Some((BinaryOp::Add, Reducer::Sum)),
            BinaryOp::Min => Some((op, Reducer::Min)),
            BinaryOp::Max => Some((op, Reducer::Max)),
            _ => None,
        }),
        _ => merges.push(None),
    });
    merges.dedup();
    if let [merge] = merges[..] { merge } else { None }
}

/// Makes each tally in `body` choose between the shared array and a copy.
pub(super) fn privatise(p: &mut Printer, body: &mut Block) -> Vec<Tally> {
    let arrays = p.kernel.input_arrays().filter(|_| !p.variant.overlapping && !p.variant.is_serial);
    let found: Vec<_> =
        arrays.filter_map(|(array, _)| Some((array, merge_of(body, array)?))).collect();
    let mut tallies = Vec::new();
    for &(shared, (merge, reducer)) in &found {
        let Array { name, element, .. } = p.kernel.arrays[shared].clone();
        let capacity = MOST_PRIVATISED_BYTES / found.len() / element.bytes();
        let storage = Storage::Private { shape: vec![capacity] };
        let copy = p.kernel.arrays.push(Array { name, element, rank: 1, storage });
        p.worker_arrays.push(copy);
        let (identity, is_used) =
            (reducer.identity(element)[0], p.kernel.add_local("tallies", Scalar::Bool));
        let tally = Tally { shared, copy, capacity, merge, identity, is_used };
        tally.redirect(p, body);
        tallies.push(tally);
    }
    tallies
}

impl Tally {
    fn redirect(&self, p: &mut Printer, block: &mut Block) {
        for stmt in block {
            stmt.blocks_mut().into_iter().for_each(|inner| self.redirect(p, inner));
            let mut private = stmt.clone();
            if let StmtKind::Atomic { element, .. } = &mut private.kind
                && element.array == self.shared
            {
                let exprs = &mut p.kernel.exprs;
                let position = element.indices.iter().enumerate().fold(
                    exprs.int(0),
                    |position, (axis, &index)| {
                        let extent = exprs.intern(Expr::Extent(self.shared, axis), Scalar::I64);
                        let rows = exprs.binary(BinaryOp::Mul, position, extent);
                        exprs.binary(BinaryOp::Add, rows, index)
                    },
                );
                *element = Element { array: self.copy, indices: [position].into_iter().collect() };
                let condition = p.kernel.read(self.is_used);
                stmt.kind =
                    StmtKind::If { condition, then: vec![private], otherwise: vec![stmt.clone()] };
            }
        }
    }

    fn elements(&self, p: &mut Printer) -> String {
        let axes = 0..p.kernel.arrays[self.shared].rank;
        axes.fold("1L".to_owned(), |product, axis| {
            format!("{product} * {}", p.extent(self.shared, axis))
        })
    }

    pub fn clear(&self, p: &mut Printer) {
        let (name, elements, size) =
            (p.array_name(self.copy), self.elements(p), p.param(Param::Size));
        emit!(p, "{} {name}[{}];", CType::of(self.identity.ty()), self.capacity);
        p.set(
            self.is_used,
            &format!("{elements} <= min({}L, {size} / {ITERATIONS_PER_ELEMENT})", self.capacity),
        );
        emit!(
            p,
            "for (long k = 0; {} && k < {elements}; k++) {name}[k] = {};",
            p.local_name(self.is_used),
            literal(self.identity)
        );
    }

    pub fn merge(&self, p: &mut Printer) {
        let (name, elements) = (p.array_name(self.copy), self.elements(p));
        emit!(p, "for (long k = 0; {} && k < {elements}; k++) {{", p.local_name(self.is_used));
        emit!(
            p,
            "if ({name}[k] == {}) continue;\nlong rest = k, offset = 0;",
            literal(self.identity)
        );
        for axis in (0..p.kernel.arrays[self.shared].rank).rev() {
            let (extent, stride) = (p.extent(self.shared, axis), p.stride(self.shared, axis));
            emit!(
                p,
                "offset += rest % {extent} * {};\nrest /= {extent};",
                stride.as_deref().unwrap_or("1")
            );
        }
        let (address, any_value) = (
            format!("&{}[offset]", p.array_name(self.shared)),
            p.kernel.exprs.constant(self.identity),
        );
        let call = p.atomic(
            AtomicOp::Update(self.merge),
            self.shared,
            &address,
            any_value,
            &mut |_, _| format!("{name}[k]"),
        );
        emit!(p, "{call};\n}}");
    }
}
