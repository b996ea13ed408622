//! Splits reverse mode in two calls, for `pk.vjp`.
//!
//! The first runs the function, and copies all that it can read. The second runs on that copy, so it
//! is right whatever has become of the arguments and globals, and it can be repeated. It takes the
//! gradient of the sum of the result's numbers, each times its cotangent.

use granum_front::{ElementType, HostId, Structure, Type};
use granum_ir::{
    Accumulator, BinaryOp, Block, Descriptor, Expr, InputId, Nested, Scalar, Service, StmtKind,
};
use granum_passes::edit;

use crate::boundary::{Boundary, float_type, input, is_return, leaves};
use crate::build::{Builder, retain};

/// The positions of the inputs that are not addresses.
fn numbers(boundary: &Boundary) -> Vec<usize> {
    let is_address = |it: &usize| boundary.described.iter().any(|array| array.first.index() == *it);
    (0..boundary.objects.len()).filter(|position| !is_address(position)).collect()
}

/// Makes a function also return its other inputs, and a copy of the bytes of each array.
pub fn save_inputs(b: &mut Builder, boundary: &mut Boundary, mut body: Block) -> Block {
    let Some(end) = body.pop_if(|stmt| is_return(stmt)) else { return body };
    let (mut words, mut saved, mut out) = (end.operands().to_vec(), Vec::new(), Block::new());
    for position in numbers(boundary) {
        let scalar = b.kernel.inputs[InputId::new(position)].ty;
        words.push(input(b, position));
        saved.push(Structure::Number(Type { scalar, weak: false }));
    }
    for array in &boundary.arrays {
        let copy = b.duplicate(array.descriptor.memory, array.bytes, &mut out);
        words.extend(b.row_major(copy, &[array.bytes], Scalar::U8).words());
        saved.push(Structure::Array { element: ElementType::Scalar(Scalar::U8), rank: 1 });
    }
    out.extend(body);
    out.push(boundary.return_pair(b, Structure::Tuple(saved), words));
    out
}

/// Makes a program take what [`save_inputs`] returns. What this gives must be applied to the
/// finished body, which then runs on the saved arrays.
pub fn take_saved_inputs(
    b: &mut Builder,
    boundary: &mut Boundary,
) -> impl FnOnce(&mut Builder, &mut Block) + use<> {
    let (numbers, arrays) = (numbers(boundary), boundary.arrays.clone());
    boundary.described.clear();
    boundary.next_object = HostId(0);
    numbers.into_iter().for_each(|position| boundary.objects[position] = boundary.new_object());
    let mut saved = Vec::new();
    for array in &arrays {
        // The old address is no longer read, and counts as a word of the new array.
        if let Expr::Input(old) = b[array.descriptor.memory] {
            boundary.objects[old.index()] = boundary.next_object;
        }
        saved.push(boundary.take_array(b, "saved", Scalar::U8, 1).memory);
    }
    move |b, body| {
        let mut start = Block::new();
        for (array, saved) in arrays.iter().zip(saved) {
            let own =
                if array.is_written { b.duplicate(saved, array.bytes, &mut start) } else { saved };
            let old = array.descriptor.memory;
            edit::rewrite(&mut b.kernel, body, &mut |_, id| if id == old { own } else { id });
        }
        retain(body, &mut |stmt| !stmt.is_print());
        body.splice(..0, start);
    }
}

/// Makes a function take a cotangent for each float in its result, and return their inner product.
pub fn weigh_result(b: &mut Builder, boundary: &mut Boundary, body: &mut Block) {
    let Some(end) = body.pop_if(|stmt| is_return(stmt)) else { return };
    let (words, result, mut total) = (end.operands(), boundary.result.clone(), b.zero(Scalar::F64));
    for (position, leaf) in leaves(&result) {
        let Some(ty) = float_type(leaf) else { continue };
        let own = &words[position..position + leaf.word_count()];
        let part = if let [number] = *own {
            let (weight, zero) = (boundary.take_number(b, "cotangent", ty), b.zero(ty));
            let (is_used, product) = (b.binary(BinaryOp::Ne, weight, zero), b.mul(number, weight));
            b.select(is_used, product, zero)
        } else {
            let own = Descriptor::from_words(own);
            let weights =
                boundary.take_array_like(b, ("cotangent", "its result"), (&own, ty), body);
            let (value, array) = (b.variable("total", ty), b.heap("cotangent", ty));
            let launch = b.launch(&own.extents, &mut |b, at, out| {
                let [x, weight] = [&own, &weights].map(|it| b.load(it.element(array, at), out));
                let product = b.mul(x, weight);
                out.push(b.increase(value, product));
            });
            let accumulators = vec![Accumulator::sum(value)];
            body.push(b.nested(Nested { accumulators, ..launch }));
            b.read(value)
        };
        let part = b.cast(part, Scalar::F64);
        total = b.add(total, part);
    }
    boundary.result = Structure::Number(Type { scalar: Scalar::F64, weak: true });
    body.push(StmtKind::call(Service::Return, vec![total]).at(end.span));
}
