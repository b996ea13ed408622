//! Privatisation: a worker or a work-group updates its own copy of a small array, such as a
//! histogram, and merges that into the array once.
//!
//! An atomic on shared memory is slow, and far slower when others contend for it. A copy is legal
//! if nothing reads the array or the old values. Each launch decides whether the array is small
//! enough.
//!
//! ```text
//!                                  clear:  copy[p] = 0
//! atomic_add(h[k], 1)        =>    body:   atomic_add(copy[k] if is_used else h[k], 1)
//!                                  merge:  if copy[p] != 0: atomic_add(h[p], copy[p])
//! ```

use granum_ir::{
    Array, ArrayId, AtomicOp, BinaryOp, Block, Element, ExprId, Exprs, Kernel, LocalId, Reducer,
    Scalar, Stmt, StmtKind,
};

use crate::analysis::input_accesses;
use crate::edit;

/// An array that atomics update, and how copies of it would be merged or why it cannot have them.
pub type Update = (ArrayId, Result<BinaryOp, String>);

pub struct Privatised {
    pub array: ArrayId,
    pub copy: ArrayId,
    /// What combines a value with an element: `Add`, `Min` or `Max`.
    pub op: BinaryOp,
    /// The elements that both have.
    pub size: ExprId,
    /// A boolean that the schedule sets, for a launch in which the copy is large enough and pays.
    pub is_used: LocalId,
    /// The schedule runs the two blocks for each value of this int64 below `size`.
    pub position: LocalId,
    pub clear: Block,
    pub merge: Block,
}

pub fn atomic_updates(kernel: &Kernel, body: &[Stmt]) -> Vec<Update> {
    let all = input_accesses(kernel, body);
    let update = |(array, _)| {
        let own = || all.iter().filter(|(_, element)| element.array == array).map(|it| it.0);
        let mut merges: Vec<_> = own().map(merge_for).collect();
        merges.dedup();
        let name = &kernel.arrays[array].name;
        let merge = match merges[..] {
            _ if !kernel.layout.is_disjoint => Err("the arrays may share memory".to_owned()),
            [Some(merge)] => Ok(merge),
            _ => Err(format!("`{name}` is not only added to, or the old value is used")),
        };
        own().any(Stmt::is_atomic).then_some((array, merge))
    };
    kernel.input_arrays().filter_map(update).collect()
}

fn merge_for(stmt: &Stmt) -> Option<BinaryOp> {
    let StmtKind::Atomic { op: AtomicOp::Update(op), old: None, .. } = stmt.kind else {
        return None;
    };
    match op {
        BinaryOp::Add | BinaryOp::Sub => Some(BinaryOp::Add),
        BinaryOp::Min | BinaryOp::Max => Some(op),
        _ => None,
    }
}

/// Gives an array from [`atomic_updates`] a copy of at most `capacity` elements.
pub fn privatise(
    kernel: &mut Kernel,
    body: &mut Block,
    (array, merge): (ArrayId, BinaryOp),
    capacity: usize,
) -> Privatised {
    let (Array { element: ty, rank, .. }, span) = (kernel.arrays[array].clone(), kernel.span);
    let copy = kernel.temporary_for(array, capacity);
    let [is_used, position, part] =
        [("has_copy", Scalar::Bool), ("position", Scalar::I64), ("part", ty)]
            .map(|(name, ty)| kernel.add_local(name, ty));
    let [condition, place, value] = [is_used, position, part].map(|local| kernel.read(local));
    edit::replace_each(body, &mut |stmt, out| match stmt.array() == Some(array) {
        true => out.push(redirect(&mut kernel.exprs, stmt, copy, condition)),
        false => out.push(stmt),
    });
    edit::validate_after("privatise", kernel, body, &[]);

    let exprs = &mut kernel.exprs;
    let (mut size, mut rest, mut indices) =
        (exprs.int(1), exprs.cast(place, Scalar::U32), Vec::new());
    for axis in (0..rank).rev() {
        let extent = exprs.extent(array, axis);
        let length = exprs.cast(extent, Scalar::U32);
        let index = if axis == 0 { rest } else { exprs.binary(BinaryOp::Mod, rest, length) };
        indices.insert(0, exprs.cast(index, Scalar::I64));
        rest = exprs.binary(BinaryOp::FloorDiv, rest, length);
        size = exprs.mul(size, extent);
    }
    let reducer = Reducer::for_operator(merge);
    let (identity, own) = (exprs.constant(reducer.identity(ty)[0]), Element::at(copy, place));
    let (op, element) = (AtomicOp::Update(merge), Element { array, indices: indices.into() });
    let update = StmtKind::Atomic { op, element, value, old: None }.at(span);
    let combine = merge;
    let merge = vec![
        StmtKind::Load { local: part, element: own.clone() }.at(span),
        StmtKind::when(exprs.binary(BinaryOp::Ne, value, identity), vec![update]).at(span),
    ];
    let clear = vec![StmtKind::Store { element: own, value: identity }.at(span)];
    Privatised { array, copy, op: combine, size, is_used, position, clear, merge }
}

/// Makes an atomic go to `copy` where `condition` holds.
fn redirect(exprs: &mut Exprs, stmt: Stmt, copy: ArrayId, condition: ExprId) -> Stmt {
    let (mut private, span) = (stmt.clone(), stmt.span);
    let StmtKind::Atomic { element, .. } = &mut private.kind else { return stmt };
    let mut position = exprs.int(0);
    for (axis, &index) in element.indices.iter().enumerate() {
        let extent = exprs.extent(element.array, axis);
        let rows = exprs.mul(position, extent);
        position = exprs.add(rows, index);
    }
    *element = Element::at(copy, position);
    StmtKind::If { condition, then: vec![private], otherwise: vec![stmt] }.at(span)
}
