//! Builds the statements that the passes of this crate add to a program.

use std::collections::BTreeSet;
use std::ops::{Deref, DerefMut};

use granum_ir::{
    Array, ArrayId, BinaryOp, Block, Const, Contents, Descriptor, Element, Exit, Expr, ExprId,
    Exprs, Kernel, Launching, Level, LocalId, Message, MessageId, MessageKind, Nested, NestedAxis,
    Piece, Scalar, Service, Span, Stmt, StmtKind, Storage, exposed_locals,
};
use granum_passes::analysis::assigned_locals;
use granum_passes::edit;
use rustc_hash::{FxHashMap, FxHashSet};

pub type Locals = FxHashSet<LocalId>;

/// A program whose body has been taken out. It dereferences to the program's expressions.
pub struct Builder {
    pub kernel: Kernel,
    /// Of the statements that are built next.
    pub span: Span,
    /// The locals that are not values. See [`crate::normal`].
    pub variables: Locals,
}

impl Deref for Builder {
    type Target = Exprs;

    fn deref(&self) -> &Exprs {
        &self.kernel.exprs
    }
}

impl DerefMut for Builder {
    fn deref_mut(&mut self) -> &mut Exprs {
        &mut self.kernel.exprs
    }
}

/// Adds the statements for one position of a loop or a launch.
pub type Fill<'f> = &'f mut dyn FnMut(&mut Builder, &[ExprId], &mut Block);

impl Builder {
    pub fn new(kernel: Kernel) -> Self {
        Self { span: kernel.span, kernel, variables: Locals::default() }
    }

    pub fn local_type(&self, local: LocalId) -> Scalar {
        self.kernel.locals[local].ty
    }

    pub fn variable(&mut self, name: &str, ty: Scalar) -> LocalId {
        let local = self.kernel.add_local(name, ty);
        self.variables.insert(local);
        local
    }

    /// A local that goes with another, and is a variable if that is.
    pub fn companion(&mut self, prefix: &str, local: LocalId, ty: Scalar) -> LocalId {
        let name = format!("{prefix}{}", self.kernel.locals[local].name);
        let companion = self.kernel.add_local(&name, ty);
        if self.variables.contains(&local) {
            self.variables.insert(companion);
        }
        companion
    }

    pub fn read(&mut self, local: LocalId) -> ExprId {
        self.kernel.read(local)
    }

    pub fn float(&mut self, ty: Scalar, value: f64) -> ExprId {
        self.constant(Const::float(ty, value))
    }

    /// `value op constant`, in the type of the value.
    pub fn with(&mut self, op: BinaryOp, value: ExprId, constant: i64) -> ExprId {
        let ty = self.ty(value);
        let constant = self.int_of(ty, constant);
        self.binary(op, value, constant)
    }

    /// The number of integers from `begin` up to `end`.
    pub fn length(&mut self, begin: ExprId, end: ExprId) -> ExprId {
        let difference = self.sub(end, begin);
        self.with(BinaryOp::Max, difference, 0)
    }

    /// A quotient of numbers that are not negative, rounded up.
    pub fn ceiling(&mut self, dividend: ExprId, divisor: ExprId) -> ExprId {
        let spare = self.plus(divisor, -1);
        let padded = self.add(dividend, spare);
        self.binary(BinaryOp::FloorDiv, padded, divisor)
    }

    pub fn product(&mut self, factors: impl IntoIterator<Item = ExprId>) -> ExprId {
        factors.into_iter().fold(self.int(1), |product, factor| self.mul(product, factor))
    }

    /// A constant or a value that equals `value` here.
    pub fn name(&mut self, name: &str, value: ExprId, out: &mut Block) -> ExprId {
        let is_value = self.as_local(value).is_some_and(|it| !self.variables.contains(&it));
        if is_value || self.as_const(value).is_some() {
            return value;
        }
        edit::name(&mut self.kernel, name, value, self.span, out)
    }

    /// A value that holds what a variable does here.
    pub fn copy(&mut self, variable: LocalId, out: &mut Block) -> ExprId {
        let (copy, value) = (self.kernel.copy_local(variable), self.read(variable));
        out.push(self.assign(copy, value));
        self.read(copy)
    }

    pub fn assign(&self, local: LocalId, value: ExprId) -> Stmt {
        Stmt::assign(local, value, self.span)
    }

    pub fn clear(&mut self, local: LocalId) -> Stmt {
        self.kernel.clear(local, self.span)
    }

    pub fn increase(&mut self, local: LocalId, amount: ExprId) -> Stmt {
        let old = self.read(local);
        let new = self.add(old, amount);
        self.assign(local, new)
    }

    pub fn when(&self, condition: ExprId, then: Block) -> Stmt {
        StmtKind::when(condition, then).at(self.span)
    }

    pub fn heap(&mut self, name: &str, element: Scalar) -> ArrayId {
        let array = Array { name: name.to_owned(), element, rank: 0, storage: Storage::Heap };
        self.kernel.arrays.push(array)
    }

    /// The local that holds the address of an element's memory, if that is in the heap.
    pub fn memory_of(&self, element: &Element) -> Option<LocalId> {
        self.kernel.is_heap(element.array).then(|| self.as_local(element.indices[0]))?
    }

    pub fn load(&mut self, element: Element, out: &mut Block) -> ExprId {
        let Array { name, element: ty, .. } = self.kernel.arrays[element.array].clone();
        let local = self.kernel.add_local(&name, ty);
        out.push(StmtKind::Load { local, element }.at(self.span));
        self.read(local)
    }

    pub fn store(&self, element: Element, value: ExprId) -> Stmt {
        StmtKind::Store { element, value }.at(self.span)
    }

    /// `element += amount`, with no atomic.
    pub fn add_to(&mut self, element: Element, amount: ExprId, out: &mut Block) {
        let old = self.load(element.clone(), out);
        let new = self.add(old, amount);
        out.push(self.store(element, new));
    }

    fn message(&mut self, exception: &'static str, text: &str) -> MessageId {
        let (kind, pieces) = (MessageKind::Implied(exception), vec![Piece::Text(text.to_owned())]);
        self.kernel.messages.push(Message { kind, pieces, span: self.span, callers: Vec::new() })
    }

    /// Raises `ValueError` unless a condition holds.
    pub fn require(&mut self, holds: ExprId, text: &str) -> Stmt {
        let failure = self.message("ValueError", text);
        StmtKind::Check { holds, failure, values: Vec::new() }.at(self.span)
    }

    pub fn allocate_into(&mut self, local: LocalId, bytes: ExprId, contents: Contents) -> Stmt {
        let failure = self.message("MemoryError", "there is no room for what a derivative needs");
        let service = Service::Allocate { contents, failure };
        StmtKind::Call { service, arguments: vec![bytes], result: Some(local) }.at(self.span)
    }

    pub fn allocate(&mut self, bytes: ExprId, contents: Contents, out: &mut Block) -> ExprId {
        let local = self.kernel.add_local("memory", Scalar::U64);
        out.push(self.allocate_into(local, bytes, contents));
        self.read(local)
    }

    /// Memory as a row-major array.
    pub fn row_major(&mut self, memory: ExprId, extents: &[ExprId], ty: Scalar) -> Descriptor {
        let size = self.int(ty.bytes() as i64);
        let stride = |axis: usize| self.product(extents[axis + 1..].iter().copied().chain([size]));
        let strides = (0..extents.len()).map(stride).collect();
        Descriptor { memory, offset: self.int(0), extents: extents.into(), strides }
    }

    pub fn new_array(
        &mut self,
        extents: &[ExprId],
        ty: Scalar,
        contents: Contents,
        out: &mut Block,
    ) -> Descriptor {
        let size = self.product(extents.iter().copied());
        let bytes = self.with(BinaryOp::Mul, size, ty.bytes() as i64);
        let memory = self.allocate(bytes, contents, out);
        self.row_major(memory, extents, ty)
    }

    pub fn range(&mut self, counter: LocalId, start: ExprId, stop: ExprId, body: Block) -> Stmt {
        let (exit, step) = (self.kernel.exits.push(Exit), self.int(1));
        StmtKind::For { exit, counter, start, stop, step, body }.at(self.span)
    }

    /// A loop over the integers below `count`.
    pub fn repeat(&mut self, count: ExprId, fill: Fill) -> Stmt {
        let (counter, mut body) = (self.kernel.add_local("k", Scalar::I64), Block::new());
        let (start, position) = (self.int(0), self.read(counter));
        fill(self, &[position], &mut body);
        self.range(counter, start, count, body)
    }

    /// Loops over the positions of a shape.
    pub fn each_position(&mut self, extents: &[ExprId], fill: Fill) -> Block {
        let Nested { axes, mut body, .. } = self.launch(extents, fill);
        for axis in axes[..extents.len()].iter().rev() {
            body = vec![self.range(axis.index, axis.begin, axis.end, body)];
        }
        body
    }

    /// A parallel loop over the positions of a shape.
    pub fn launch(&mut self, extents: &[ExprId], fill: Fill) -> Nested {
        let (begin, mut body) = (self.int(0), Block::new());
        let ends = if extents.is_empty() { vec![self.int(1)] } else { extents.to_vec() };
        let axis = |end| NestedAxis { index: self.kernel.add_local("k", Scalar::I64), begin, end };
        let axes: Vec<_> = ends.into_iter().map(axis).collect();
        let positions: Vec<_> =
            axes[..extents.len()].iter().map(|it| self.read(it.index)).collect();
        fill(self, &positions, &mut body);
        let level = Level::Launch(Launching::Statement);
        Nested { level, axes, accumulators: Vec::new(), final_pass: None, body }
    }

    pub fn nested(&self, nested: Nested) -> Stmt {
        StmtKind::Nested(nested).at(self.span)
    }

    /// The statement that stores zero at one position of some memory, seen as `count` numbers.
    pub fn clear_item(
        &mut self,
        memory: ExprId,
        (count, ty): (ExprId, Scalar),
        at: &[ExprId],
    ) -> Stmt {
        let (all, array, zero) =
            (self.row_major(memory, &[count], ty), self.heap("zeros", ty), self.zero(ty));
        self.store(all.element(array, at), zero)
    }

    /// New memory with the contents of a block.
    pub fn duplicate(&mut self, memory: ExprId, bytes: ExprId, out: &mut Block) -> ExprId {
        let (copy, array) =
            (self.allocate(bytes, Contents::Anything, out), self.heap("copy", Scalar::U8));
        let [from, to] = [memory, copy].map(|it| self.row_major(it, &[bytes], Scalar::U8));
        let launch = self.launch(&[bytes], &mut |b, at, body| {
            let value = b.load(from.element(array, at), body);
            body.push(b.store(to.element(array, at), value));
        });
        out.push(self.nested(launch));
        copy
    }

    /// [Duplicates](Self::duplicate) blocks, given with their sizes. One that occurs twice gets one copy.
    pub fn duplicate_all(&mut self, blocks: &[(ExprId, ExprId)], out: &mut Block) -> Vec<ExprId> {
        let mut copies: Vec<ExprId> = Vec::new();
        for &(memory, bytes) in blocks {
            let (copy, mut otherwise) = (self.variable("copy", Scalar::U64), Block::new());
            let new = self.duplicate(memory, bytes, &mut otherwise);
            otherwise.push(self.assign(copy, new));
            for (&(other, size), &earlier) in blocks.iter().zip(&copies) {
                let tests = [self.binary(BinaryOp::Eq, memory, other), self.le(bytes, size)];
                let (condition, then) = (self.all(tests), vec![self.assign(copy, earlier)]);
                otherwise = vec![StmtKind::If { condition, then, otherwise }.at(self.span)];
            }
            out.extend(otherwise);
            copies.push(self.copy(copy, out));
        }
        copies
    }

    /// Starts a block by clearing each local that it assigns, but may read first.
    pub fn initialise(&mut self, block: &mut Block, given: &[LocalId]) {
        let (assigned, mut exposed) = (assigned_locals(block), exposed_locals(&self.kernel, block));
        exposed.retain(|local| assigned.binary_search(local).is_ok() && !given.contains(local));
        let clears: Vec<_> = exposed.into_iter().map(|local| self.clear(local)).collect();
        block.splice(..0, clears);
    }

    /// Gives a block new exits, and new locals in place of the `old` ones.
    pub fn rename(&mut self, block: &mut Block, old: &[LocalId]) -> FxHashMap<LocalId, LocalId> {
        let renamed: FxHashMap<_, _> =
            old.iter().map(|&it| (it, self.companion("", it, self.local_type(it)))).collect();
        *block = edit::with_fresh_exits(&mut self.kernel, block);
        edit::rewrite(&mut self.kernel, block, &mut |exprs, id| {
            let new = exprs.as_local(id).and_then(|local| renamed.get(&local));
            new.map_or(id, |&new| exprs.intern(Expr::Local(new), exprs.ty(id)))
        });
        let rename = |local: &mut LocalId| *local = *renamed.get(local).unwrap_or(local);
        granum_ir::walk_mut(block, &mut |stmt| {
            stmt.assigned_mut().into_iter().for_each(rename);
            if let StmtKind::Nested(nested) = &mut stmt.kind {
                nested.axes.iter_mut().for_each(|axis| rename(&mut axis.index));
                nested.final_pass.iter_mut().for_each(rename);
                for accumulator in &mut nested.accumulators {
                    accumulator
                        .location
                        .iter_mut()
                        .chain([&mut accumulator.value])
                        .for_each(rename);
                }
            }
        });
        renamed
    }

    /// Makes all the locals that a block assigns its own.
    pub fn isolate(&mut self, block: &mut Block) -> FxHashMap<LocalId, LocalId> {
        let assigned = assigned_locals(block);
        self.rename(block, &assigned)
    }

    /// A copy of a launch that may stand in another branch, and has the same accumulators.
    pub fn twin(&mut self, launch: &Nested) -> Nested {
        let (sums, mut copy) = (
            granum_ir::accumulator_locals(&launch.accumulators),
            vec![self.nested(launch.clone())],
        );
        let mut own = assigned_locals(&copy);
        own.retain(|local| !sums.contains(local));
        self.rename(&mut copy, &own);
        copy[0].as_nested().unwrap_or(launch).clone()
    }

    /// The locals that a block reads anywhere.
    pub fn reads_of(&self, block: &[Stmt]) -> Locals {
        granum_ir::statements(block).flat_map(|stmt| self.locals_in(&stmt.operands())).collect()
    }
}

/// The address that a statement allocates, with the number of bytes and what they hold.
pub fn as_allocation(stmt: &Stmt) -> Option<(LocalId, ExprId, Contents)> {
    match stmt.kind {
        StmtKind::Call { service: Service::Allocate { contents, .. }, ref arguments, result } => {
            Some((result?, arguments[0], contents))
        }
        _ => None,
    }
}

/// Removes the statements that fail a test, at any depth.
pub fn retain(block: &mut Block, is_kept: &mut impl FnMut(&Stmt) -> bool) {
    edit::replace_each(block, &mut |stmt, out| out.extend(Some(stmt).filter(&mut *is_kept)));
}

/// In order, and once each.
pub fn sorted<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    BTreeSet::from_iter(items).into_iter().collect()
}
