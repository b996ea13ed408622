//! Work arrays: the arrays of run-time size that a kernel allocates.
//!
//! They lie in the launch's workspace. Each thread keeps the blocks that it has taken there, and an
//! allocation uses its last block again if that is large enough and no longer in use. So an allocation
//! has one slot for a block, and one more for each earlier array that may still be in use.
//!
//! ```text
//! t = allocate(8 * n)          t = reserve(8 * n)
//! t@[k] = x              =>    work[t // 8 + k] = x
//! ```

use granum_ir::{
    Array, BinaryOp, Block, Descriptor, Element, Kernel, Launch, LocalId, Scalar, Service, Stmt,
    StmtKind, Storage,
};
use rustc_hash::FxHashMap;

use super::liveness::before_calls;
use crate::analysis::{Definitions, Ranges};

/// Groups the uint64 locals that are copied from one another, and so may hold the same memory.
pub(super) struct Classes(FxHashMap<LocalId, LocalId>);

impl Classes {
    pub fn of(kernel: &Kernel, block: &[Stmt]) -> Self {
        let (mut classes, is_address) =
            (Self(FxHashMap::default()), |it: &LocalId| kernel.locals[*it].ty == Scalar::U64);
        for (local, value) in granum_ir::statements(block)
            .filter_map(Stmt::as_assignment)
            .filter(|it| is_address(&it.0))
        {
            for source in kernel.exprs.locals_in(&[value]).filter(is_address) {
                let (own, other) = (classes.find(local), classes.find(source));
                classes.0.extend((own != other).then_some((own, other)));
            }
        }
        classes
    }

    pub fn find(&self, local: LocalId) -> LocalId {
        std::iter::successors(Some(local), |it| self.0.get(it).copied()).last().unwrap_or(local)
    }
}

/// Leaves a kernel with no heap. Each class of memory becomes one array, so distinct arrays never
/// overlap.
pub fn place_work_arrays(kernel: &mut Kernel, body: &mut Block) {
    if !granum_ir::contains(body, &Stmt::is_call) {
        return;
    }
    let (classes, mut slots) = (Classes::of(kernel, body), 0);
    before_calls(kernel, body, &mut |kernel, stmt, live| {
        if let StmtKind::Call { service, arguments, result: Some(result) } = &mut stmt.kind
            && let Service::Allocate { failure, .. } = *service
        {
            let in_use = live.iter().filter(|&&it| classes.find(it) == classes.find(*result));
            arguments.extend(in_use.map(|&local| kernel.read(local)));
            *service = Service::Reserve { slot: slots, failure };
            slots += arguments.len();
        }
        None
    });
    let mut arrays = FxHashMap::default();
    granum_ir::walk_mut(body, &mut |stmt| {
        let Some(element) = stmt.element_mut().filter(|it| kernel.is_heap(it.array)) else {
            return;
        };
        let ((descriptor, positions), own) =
            (Descriptor::of(element), kernel.arrays[element.array].clone());
        let class = kernel.exprs.as_local(descriptor.memory).map(|local| classes.find(local));
        let add = || kernel.arrays.push(Array { rank: 1, storage: Storage::Work, ..own.clone() });
        let array = *arrays.entry((class, own.element)).or_insert_with(add);
        let (exprs, shift) = (&mut kernel.exprs, own.element.bytes().ilog2());
        let (memory, shift) = (exprs.cast(descriptor.memory, Scalar::I64), exprs.int(shift.into()));
        let first = exprs.add(memory, descriptor.offset);
        let mut index = exprs.binary(BinaryOp::Shr, first, shift);
        for (&position, &stride) in positions.iter().zip(&descriptor.strides) {
            let stride = exprs.binary(BinaryOp::Shr, stride, shift);
            let distance = exprs.mul(position, stride);
            index = exprs.add(index, distance);
        }
        *element = Element::at(array, index);
    });
    // Even with no access left, the schedule must see that the kernel takes room.
    let marker =
        Array { name: "work".to_owned(), element: Scalar::U8, rank: 1, storage: Storage::Work };
    kernel.arrays.push(marker);
}

/// Works out for each launch how much room a thread's work arrays need.
#[derive(Clone, Debug)]
pub struct WorkBound {
    kernel: Kernel,
    definitions: Definitions,
}

/// The least that the sizes can add up to, and the most that their blocks can.
#[derive(Clone, Copy, Default)]
pub struct WorkBytes {
    pub least: u64,
    pub most: u64,
}

impl WorkBound {
    /// Each block is rounded up to this.
    pub const ALIGNMENT: u64 = 64;

    pub fn of(kernel: &Kernel) -> Option<Self> {
        let definitions =
            || Definitions::of(&kernel.exprs, &kernel.body, &kernel.accumulator_locals());
        kernel
            .has_work_arrays()
            .then(|| Self { kernel: kernel.clone(), definitions: definitions() })
    }

    pub fn bytes(&self, launch: &Launch) -> WorkBytes {
        let mut total = WorkBytes::default();
        Ranges::new(&self.kernel, &self.definitions, Some(launch), 1).run(
            &self.kernel.body,
            &mut |ranges, stmt| {
                let StmtKind::Call { arguments, .. } = &stmt.kind else { return };
                let size = ranges.of(arguments[0]);
                let [least, most] = [size.low, size.high]
                    .map(|bytes| bytes.clamp(0, 1 << 48) as u64 + Self::ALIGNMENT);
                // A block that is too small is replaced by one of at least twice the size.
                let most = if least == most { most } else { 4 * most };
                total.least = total.least.saturating_add(least);
                total.most = total.most.saturating_add(most.saturating_mul(arguments.len() as u64));
            },
        );
        total
    }
}
