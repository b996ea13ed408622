//! Memory that is not a launch's array: a whole function's heap, and a kernel's work arrays.

use granum_ir::low::{AddressSpace, AtomicOp, Expr, Query, StmtKind, Type, Value};
use granum_ir::{self as ir, ArrayId, Descriptor, Element, ExprId, LocalId, Scalar, Service};
use granum_launch::{Parameter, status};
use granum_passes::program::WorkBound;

use super::builder::{Builder, Name};
use crate::parameters::Param;
use crate::work::INTERLEAVED;

impl Builder<'_> {
    /// The address that lies some bytes into a descriptor's memory.
    fn within(&mut self, array: ArrayId, memory: ExprId, bytes: Expr) -> Expr {
        let memory = self.value(memory).to(Type::from(Scalar::U8).pointer(AddressSpace::Global));
        memory.at(bytes).pointing_to(Type::stored(self.kernel.arrays[array].element))
    }

    pub(super) fn heap_address(&mut self, element: &Element) -> Expr {
        let (descriptor, positions) = Descriptor::of(element);
        let mut bytes = self.value(descriptor.offset);
        for (&position, &stride) in positions.iter().zip(&descriptor.strides) {
            bytes = bytes + self.value(position).to(Scalar::I64) * self.value(stride);
        }
        self.within(element.array, descriptor.memory, bytes)
    }

    /// Gives a bound array its address, extents and strides, until the present block ends.
    pub fn bind_array(&mut self, array: ArrayId, descriptor: &Descriptor) {
        let offset = self.value(descriptor.offset);
        let start = self.within(array, descriptor.memory, offset);
        self.place_array(array, start);
        for (axis, (&extent, &stride)) in
            descriptor.extents.iter().zip(&descriptor.strides).enumerate()
        {
            let (extent, stride) = (
                self.value(extent),
                self.value(stride) >> self.kernel.element_bytes(array).ilog2(),
            );
            let (extent, stride) = (self.declare("extent", extent), self.declare("stride", stride));
            self.bind(Name::Extent(array, axis), extent);
            self.bind(Name::Stride(array, axis), stride);
        }
    }

    /// Makes the work arrays ready to use, with no block in any of the thread's slots.
    pub(super) fn declare_work_arrays(&mut self) {
        let end = |stmt: &ir::Stmt| match &stmt.kind {
            ir::StmtKind::Call { service: Service::Reserve { slot, .. }, arguments, .. } => {
                Some(slot + arguments.len())
            }
            _ => None,
        };
        let Some(slots) = self.summary.iter().filter_map(end).max() else { return };
        self.place_work_arrays(1);
        for (name, binding) in
            [("block_starts", Name::BlockStarts), ("block_sizes", Name::BlockSizes)]
        {
            let var = self.variable(name, Type::from(Scalar::U64).pointer(AddressSpace::Private));
            self.push(StmtKind::DeclareArray { var, length: 2 * slots, is_zeroed: true });
            self.bind(binding, var);
        }
        if !self.module.options.has_workers {
            let taken = self.declare_as("units_taken", Scalar::U64, 0);
            self.bind(Name::UnitsTaken, taken);
        }
    }

    /// Where an element of a work array lies. On a GPU a launch may interleave the arrays of
    /// neighbouring work-items, which then use neighbouring memory.
    pub(super) fn work_offset(&mut self, offset: Expr) -> Expr {
        if self.find(Name::UnitsTaken).is_none() {
            return offset;
        }
        let bits = self.param(Param::WorkHasLanes).to(Scalar::U32) * INTERLEAVED.ilog2();
        let lane = Query::LocalId.to(Scalar::U32) & ((Expr::uint(1) << &bits) - 1);
        (offset << bits) + lane.to(Scalar::I64)
    }

    /// Sees the workspace as elements of this many lanes. Each lane then has work arrays of its own,
    /// interleaved with those of the others.
    pub fn place_work_arrays(&mut self, lanes: usize) {
        let is_work = |(_, it): &(_, &ir::Array)| it.storage == ir::Storage::Work;
        for array in Vec::from_iter(self.kernel.arrays.iter().filter(is_work).map(|it| it.0)) {
            let var = self.array_variable(array, AddressSpace::Global, lanes);
            let workspace = self.buffer(Parameter::Workspace);
            self.push(StmtKind::Declare(var, workspace.to(var.ty)));
            self.bind(Name::Array(array), var);
        }
    }

    /// Gives `local` a block from the first of its slots that is not in use. With several lanes, a
    /// block's start and size count the bytes of one. `fail_if` must leave if there is no room.
    pub fn reserve(
        &mut self,
        local: LocalId,
        (first, lanes): (usize, usize),
        arguments: &[ExprId],
        fail_if: impl FnOnce(&mut Self, Expr),
    ) {
        // Scalar code has the even slots, and lanes have the odd ones.
        let first = 2 * first + usize::from(lanes > 1);
        let [starts, sizes] = [Name::BlockStarts, Name::BlockSizes].map(|name| self.get(name));
        let [bytes, in_use @ ..] =
            &arguments.iter().map(|&it| self.value(it).to(Scalar::U64)).collect::<Vec<_>>()[..]
        else {
            return;
        };
        let (bytes, slot) =
            (self.declare("bytes", bytes), self.declare_as("slot", Scalar::I32, first));
        for _ in in_use {
            let is_named = in_use
                .iter()
                .map(|block| block.equals(starts.at(slot).load()))
                .reduce(|a, b| a.or(b));
            is_named.into_iter().for_each(|it| {
                self.assign_if(it.and(sizes.at(slot).load().differs(0)), slot, slot + 2)
            });
        }
        let unit = WorkBound::ALIGNMENT;
        self.when(bytes.ge(sizes.at(slot).load()).rare(), |b| {
            let (start, room) = (
                b.param(Param::WorkStart).to(Scalar::U64),
                b.param(Param::WorkUnits).to(Scalar::U64),
            );
            let units =
                b.declare("units", (bytes / unit + 1).max(sizes.at(slot).load() / (unit / 2)));
            let padding = lanes as u64 - 1;
            let all = b.declare("all", units * lanes + padding);
            // The counter has 32 bits, so a request that cannot fit must not reach it.
            let share = b
                .status_word(status::WORK_TAKEN)
                .atomic(AtomicOp::Add, all.min(&room).to(Scalar::U32));
            let (start, taken) =
                (b.declare("start", start / unit), b.declare_as("taken", Scalar::U64, 0));
            match b.find(Name::UnitsTaken) {
                Some(own) => {
                    let is_interleaved = b.param(Param::WorkHasLanes).differs(0);
                    b.branch(is_interleaved, |b, is_interleaved| {
                        b.assign(
                            taken,
                            if is_interleaved { own.expr() } else { share.to(Scalar::U64) },
                        );
                        if is_interleaved {
                            let groups = Query::GroupId.expr() * b.group_size.div_ceil(INTERLEAVED);
                            let number = groups + Query::LocalId.expr() / INTERLEAVED;
                            b.assign(start, start / INTERLEAVED + number * &room);
                            b.assign(own, own + all);
                        }
                    });
                }
                None => b.assign(taken, share.to(Scalar::U64)),
            }
            fail_if(b, (taken + all).gt(&room));
            b.store(starts.at(slot), (start + taken + padding) / lanes * unit);
            b.store(sizes.at(slot), units * unit);
        });
        self.set(local, starts.at(slot).load());
    }
}
