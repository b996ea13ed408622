//! The tape: the values that a forward sweep saves for its reverse sweep.
//!
//! It is a stack for each type, in memory that doubles when it is full. So no loop needs a bound.
//! Serial code has one tape, and each iteration of a launch has another in work arrays.

use std::collections::BTreeMap;

use granum_ir::{ArrayId, BinaryOp, Block, Contents, Element, ExprId, LocalId, Scalar};

use super::batches::Batches;
use crate::build::Builder;

/// Its variables start at zero, as all do.
#[derive(Clone, Copy)]
struct Stack {
    memory: LocalId,
    top: LocalId,
    room: LocalId,
}

#[derive(Default)]
pub struct Tape {
    stacks: BTreeMap<Scalar, Stack>,
    /// How many places push on it so far.
    pub pushes: usize,
    /// Whether it is a kernel's, and so holds no address.
    is_in_kernel: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Way {
    Push,
    Pop,
}

/// Room for some rows of values.
pub struct Rows(Vec<Part>);

/// The part of each row that has one type.
struct Part {
    locals: Vec<LocalId>,
    array: ArrayId,
    memory: ExprId,
    /// The position of the first row in that memory, and of the end of the last.
    first: ExprId,
    end: ExprId,
    /// If the iterations of a launch share the memory: the position of this one, and their number.
    column: Option<[ExprId; 2]>,
}

impl Tape {
    pub fn in_kernel() -> Self {
        Self { is_in_kernel: true, ..Self::default() }
    }

    /// The locals by the type that they are saved as.
    fn by_type(&self, b: &Builder, locals: &[LocalId]) -> BTreeMap<Scalar, Vec<LocalId>> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for &local in locals {
            let ty = b.local_type(local);
            let is_kept = ty.is_float() || ty == Scalar::U64 && !self.is_in_kernel;
            groups.entry(if is_kept { ty } else { Scalar::I64 }).or_default().push(local);
        }
        groups
    }

    fn stack(&mut self, b: &mut Builder, ty: Scalar) -> Stack {
        *self.stacks.entry(ty).or_insert_with(|| Stack {
            memory: b.variable("tape", Scalar::U64),
            top: b.variable("top", Scalar::I64),
            room: b.variable("room", Scalar::I64),
        })
    }

    /// Room for `count` rows in memory of their own, or in that of a launch's batches.
    pub fn allocate(
        &self,
        b: &mut Builder,
        (locals, count): (&[LocalId], ExprId),
        mut batches: Option<&mut Batches>,
        out: &mut Block,
    ) -> Rows {
        let mut all = Vec::new();
        for (ty, locals) in self.by_type(b, locals) {
            let (first, end) = (b.int(0), b.with(BinaryOp::Mul, count, locals.len() as i64));
            let array = b.heap("tape", ty);
            let (memory, column) = match &mut batches {
                Some(batches) => (batches.add(b, array, end), Some(batches.column(b))),
                None => (b.new_array(&[end], ty, contents(ty), out).memory, None),
            };
            all.push(Part { locals, array, memory, first, end, column });
        }
        Rows(all)
    }

    /// Pushes or pops `count` rows, which are valid until the next push.
    pub fn shift(
        &mut self,
        b: &mut Builder,
        way: Way,
        (locals, count): (&[LocalId], ExprId),
        out: &mut Block,
    ) -> Rows {
        let mut all = Vec::new();
        for (ty, locals) in self.by_type(b, locals) {
            let (stack, array) = (self.stack(b, ty), b.heap("tape", ty));
            let width = if way == Way::Push { locals.len() as i64 } else { -(locals.len() as i64) };
            let (before, size) = (b.copy(stack.top, out), b.with(BinaryOp::Mul, count, width));
            out.push(b.increase(stack.top, size));
            let after = b.copy(stack.top, out);
            let [first, end] = if way == Way::Push { [before, after] } else { [after, before] };
            if way == Way::Push {
                self.pushes += 1;
                grow(b, stack, array, [first, end], out);
            }
            all.push(Part {
                locals,
                array,
                memory: b.copy(stack.memory, out),
                first,
                end,
                column: None,
            });
        }
        Rows(all)
    }

    /// Pushes one row.
    pub fn save(&mut self, b: &mut Builder, locals: &[LocalId], out: &mut Block) {
        let [first, one] = [0, 1].map(|it| b.int(it));
        self.shift(b, Way::Push, (locals, one), out).store(b, first, out);
    }

    /// Pops one row into its locals.
    pub fn restore(&mut self, b: &mut Builder, locals: &[LocalId], out: &mut Block) {
        let [first, one] = [0, 1].map(|it| b.int(it));
        self.shift(b, Way::Pop, (locals, one), out).load(b, first, out);
    }
}

/// Addresses on the tape keep their memory in use.
fn contents(ty: Scalar) -> Contents {
    if ty == Scalar::U64 { Contents::References } else { Contents::Anything }
}

/// Makes room for `needed` items, of which the stack has `used`.
fn grow(
    b: &mut Builder,
    stack: Stack,
    array: ArrayId,
    [used, needed]: [ExprId; 2],
    out: &mut Block,
) {
    let (ty, room, mut then) = (b.kernel.arrays[array].element, b.read(stack.room), Block::new());
    let doubled = b.with(BinaryOp::Mul, used, 2);
    let larger = b.binary(BinaryOp::Max, doubled, needed);
    let (larger, old) = (b.plus(larger, 64), b.read(stack.memory));
    let (new, old) =
        (b.new_array(&[larger], ty, contents(ty), &mut then), b.row_major(old, &[used], ty));
    then.push(b.repeat(used, &mut |b, at, body| {
        let value = b.load(old.element(array, at), body);
        body.push(b.store(new.element(array, at), value));
    }));
    then.extend([b.assign(stack.memory, new.memory), b.assign(stack.room, larger)]);
    let is_full = b.lt(room, needed);
    out.push(b.when(is_full, then));
}

impl Rows {
    fn places(&self, b: &mut Builder, row: ExprId) -> Vec<(LocalId, Scalar, Element)> {
        let mut places = Vec::new();
        for Part { locals, array, memory, first, end, column } in &self.0 {
            let (ty, before) =
                (b.kernel.arrays[*array].element, b.with(BinaryOp::Mul, row, locals.len() as i64));
            let (own, columns) = (column.map(|it| it[0]), column.map(|it| it[1]));
            let descriptor = b.row_major(*memory, &[&[*end], columns.as_slice()].concat(), ty);
            let start = b.add(*first, before);
            for (position, &local) in locals.iter().enumerate() {
                let at = [&[b.plus(start, position as i64)], own.as_slice()].concat();
                places.push((local, ty, descriptor.element(*array, &at)));
            }
        }
        places
    }

    pub fn store(&self, b: &mut Builder, row: ExprId, out: &mut Block) {
        for (local, ty, element) in self.places(b, row) {
            let value = b.read(local);
            let value = b.cast(value, ty);
            out.push(b.store(element, value));
        }
    }

    /// Assigns the locals. A row can be loaded only once.
    pub fn load(&self, b: &mut Builder, row: ExprId, out: &mut Block) {
        for (local, ty, element) in self.places(b, row) {
            let (value, own) = (b.load(element.clone(), out), b.local_type(local));
            let value = b.cast(value, own);
            out.push(b.assign(local, value));
            // An address that stayed here would keep its memory.
            if ty == Scalar::U64 {
                let none = b.zero(ty);
                out.push(b.store(element, none));
            }
        }
    }
}
