//! Addresses in the form that costs a GPU the fewest instructions.
//!
//! A simple kernel spends more on addresses than on its data. Here neighbours along the contiguous
//! axis share one address and differ by a constant, which a load takes for free.
//!
//! NVIDIA's compiler would widen 32-bit products to 64 bits, and add an array's offset to every
//! index anew: six instructions for a load, where two do. Inline PTX hides the parts from it.

use granum_ir::{BinaryOp, Block, Element, Expr, ExprId, LocalId, StmtKind, Storage};
use granum_passes::{Affine, Definitions};

use super::accumulator_locals;
use crate::c::{Printer, emit};

const OPAQUE_PARTS: &str = "\
HELPER int low_half(long a) {
int low;
asm(\"cvt.u32.u64 %0, %1;\" : \"=r\"(low) : \"l\"(a));
return low;
}

HELPER long wide_product(int a, int b) {
long product;
asm(\"mul.wide.s32 %0, %1, %2;\" : \"=l\"(product) : \"r\"(a), \"r\"(b));
return product;
}

#define MOVED(type, start, count) \\
((__global type *)((__global char *)(start) + wide_product(count, sizeof(type))))

#ifndef GLOBAL_POINTER
#define GLOBAL_POINTER(address) (address)
#endif
#define HIDDEN(type, start, count) \\
((__global type *)GLOBAL_POINTER(hidden_address((ulong)(start), count, sizeof(type))))

HELPER ulong hidden_address(ulong start, int count, int size) {
asm(\"mad.wide.s32 %0, %1, %2, %0;\" : \"+l\"(start) : \"r\"(count), \"r\"(size));
return start;
}";

/// C for an address in global memory, ready to be cast. CUDA would forget the kind of memory.
pub(super) fn pointer(p: &Printer, address: &str) -> String {
    if p.target.has_ptx { format!("GLOBAL_POINTER({address})") } else { format!("({address})") }
}

/// Spells each index that is a local plus a constant as that sum, where [`place`] can see it.
pub(super) fn expose_constants(p: &mut Printer, body: &mut Block) {
    let definitions = Definitions::of(body, &accumulator_locals(&p.kernel.accumulators));
    let exprs = &mut p.kernel.exprs;
    granum_ir::walk_mut(body, &mut |stmt| {
        let (StmtKind::Load { element, .. } | StmtKind::Store { element, .. }) = &mut stmt.kind
        else {
            return;
        };
        for index in &mut element.indices {
            let value = exprs.as_local(*index).and_then(|local| definitions.value(exprs, local));
            if let Some(Affine { terms, constant }) = value.map(|value| Affine::of(exprs, value))
                && let [(term, 1)] = terms[..]
                && exprs.as_local(term).is_some()
            {
                let constant = exprs.int(constant);
                *index = exprs.binary(BinaryOp::Add, term, constant);
            }
        }
    });
}

/// Settles the address of each array's first element, at the start of a kernel function.
pub(super) fn fix_starts(p: &mut Printer) {
    if p.target.has_ptx {
        p.define("opaque_parts", || OPAQUE_PARTS.to_owned());
        for (array, _) in p.kernel.input_arrays().collect::<Vec<_>>() {
            let (name, ty) = (p.array_name(array), p.element_type(array));
            emit!(p, "{name} = MOVED({ty}, {name}, 0);");
        }
    }
}

/// An element as something to read or assign. The part of its address that `moves` comes last.
pub(super) fn place(p: &mut Printer, element: &Element, moves: &dyn Fn(LocalId) -> bool) -> String {
    // A partial sum may point outside the array, which compilers hold against a private one.
    let is_input = matches!(p.kernel.arrays[element.array].storage, Storage::Input(_));
    let Some(axis) = p.variant.unit_axis(&p.kernel, element.array).filter(|_| is_input) else {
        return p.place(element);
    };
    let (zero, mut strided) = (p.kernel.exprs.int(0), element.clone());
    let along = std::mem::replace(&mut strided.indices[axis], zero);
    let is_const = |id: ExprId| p.kernel.exprs.as_const(id).is_some();
    let (column, constant) = match p.kernel.exprs[along] {
        Expr::Binary(BinaryOp::Add, a, b) if is_const(b) => (a, b),
        Expr::Const(_) => (zero, along),
        _ => (along, zero),
    };
    let mut is_column_last = false;
    p.kernel.exprs.locals(column, &mut |local| is_column_last |= moves(local));
    let column = if column == zero { String::new() } else { format!(" + {}", p.expr(column)) };
    let (before, after) = if is_column_last { ("", &*column) } else { (&*column, "") };
    let mut address = p.array_name(element.array) + before;
    if strided.indices.iter().any(|&index| index != zero) {
        address = match p.target.has_ptx && p.variant.is_narrow {
            true => {
                let ty = p.element_type(element.array);
                // Hiding the whole address costs the compiler its knowledge of the array.
                let hides_all =
                    p.kernel.arrays[element.array].element.bytes() == 1 || column.is_empty();
                let name = if hides_all { "HIDDEN" } else { "MOVED" };
                format!("{name}({ty}, {address}, {})", narrow_offset(p, &strided))
            }
            false => format!("{address} + ({})", p.offset(&strided)),
        };
    }
    format!("({address}{after})[{}]", p.bare(constant))
}

fn narrow_offset(p: &mut Printer, element: &Element) -> String {
    let mut terms = Vec::new();
    for (axis, &index) in element.indices.iter().enumerate() {
        if let Some(stride) = p.stride(element.array, axis) {
            terms.push(format!("low_half({}) * (int){stride}", p.bare(index)));
        }
    }
    terms.join(" + ")
}
