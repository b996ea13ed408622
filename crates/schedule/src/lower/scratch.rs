//! Scratch arrays. Each takes the next bytes of its pool, which the schedule has placed in memory.

use granum_ir::low::{AddressSpace, Expr, Type, Value};
use granum_ir::{ArrayId, ExprId, Kernel, Message, MessageKind, Piece, Scalar, StmtKind, Storage};

use super::builder::{Builder, Name};
use super::expr::mul_hi;
use crate::parameters::Pool;

const SCRATCH_FAILURE: MessageKind = MessageKind::Implied("ValueError");

/// Adds a message for each `Scratch` statement. How much room there is depends on the schedule.
pub(crate) fn add_scratch_failures(kernel: &mut Kernel) {
    granum_ir::walk(&kernel.body, &mut |stmt| {
        if let StmtKind::Scratch { .. } = stmt.kind {
            let pieces = vec![
                Piece::Text("there is no room left for ".to_owned()),
                Piece::Value { position: 0, ty: Scalar::U64 },
                Piece::Text(
                    " bytes of scratch memory; ask for more with `set_scratch_size`".to_owned(),
                ),
            ];
            kernel.messages.push(Message {
                kind: SCRATCH_FAILURE,
                pieces,
                span: stmt.span,
                callers: Vec::new(),
            });
        }
    });
}

impl Pool {
    fn of(kernel: &Kernel, array: ArrayId) -> Option<Self> {
        match kernel.arrays[array].storage {
            Storage::Scratch { level, per_thread } => {
                Some(Self { level: level.min(1), per_thread })
            }
            _ => None,
        }
    }

    /// Those from which a kernel's arrays come.
    pub fn all(kernel: &Kernel) -> Vec<Self> {
        let mut pools: Vec<_> = kernel.arrays.ids().filter_map(|it| Self::of(kernel, it)).collect();
        pools.sort_unstable();
        pools.dedup();
        pools
    }
}

impl Builder<'_> {
    /// Starts a team with nothing taken from these pools, which share `bytes` from `start` on.
    pub fn start_pools(&mut self, pools: &[Pool], start: Expr, bytes: Expr) {
        let space = start.ty.space.unwrap_or(AddressSpace::Global);
        let start = self.declare("pool", start.pointing_to(Scalar::U8));
        let bytes = self.declare("pool_bytes", bytes.to(Scalar::U64));
        for &pool in pools {
            self.bind(Name::PoolStart(pool), start);
            self.bind(Name::PoolBytes(pool), bytes);
        }
        for id in self.kernel.arrays.ids() {
            if Pool::of(&self.kernel, id).is_some_and(|pool| pools.contains(&pool)) {
                let array = self.kernel.arrays[id].clone();
                self.place_array(id, Expr::of(Type::stored(array.element).pointer(space), 0));
                for axis in 0..array.rank {
                    let extent = self.declare_as("extent", Scalar::I64, 0);
                    self.bind(Name::Extent(id, axis), extent);
                }
            }
        }
    }

    pub(super) fn take_scratch(&mut self, array: ArrayId, extents: &[ExprId]) {
        let (pool, var) =
            (Pool::of(&self.kernel, array).expect("a scratch array"), self.array(array));
        let (start, left) = (self.get(Name::PoolStart(pool)), self.get(Name::PoolBytes(pool)));
        let bytes = self.declare_as("bytes", Scalar::U64, var.ty.scalar.bytes());
        for (axis, &extent) in extents.iter().enumerate() {
            let (length, value) = (self.get(Name::Extent(array, axis)), self.value(extent));
            self.assign(length, value);
            let overflows = mul_hi(bytes.expr(), length.to(Scalar::U64)).differs(0);
            self.assign(
                bytes,
                overflows.select(Expr::of(Scalar::U64, u64::MAX), bytes * length.to(Scalar::U64)),
            );
        }
        let is_here =
            |(_, it): &(_, &Message)| Some(it.span) == self.span && it.kind == SCRATCH_FAILURE;
        let (message, _) =
            self.kernel.messages.iter().filter(is_here).last().expect("a message for it");
        self.when(bytes.gt(left).rare(), |b| b.fail_with(message, vec![bytes.expr()]));
        self.assign(var, start.to(var.ty));
        self.assign(bytes, (bytes + 7) / 8 * 8);
        self.assign(start, start.at(bytes));
        self.assign(left, left - bytes);
    }
}
