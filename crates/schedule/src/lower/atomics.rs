//! Atomics on every type: the device's own where it has one, otherwise compare-and-swap.

use granum_ir::low::{self, Access, AddressSpace, Effect, Expr, Op, Value, Var};
use granum_ir::{ArrayId, AtomicOp, BinaryOp, Kernel, Scalar, StmtKind, Storage};

use super::builder::Builder;
use super::expr::arithmetic;
use crate::context::Unfit;

/// NVIDIA's first architecture with `atom.add.f64`.
const FLOAT64_ADD_CAPABILITY: u32 = 60;

/// Refuses the atomics that a device with only 32-bit ones cannot do by halves.
pub(crate) fn refuse_wide_atomics(kernel: &Kernel) -> Result<(), Unfit> {
    for stmt in granum_ir::flatten(&kernel.body) {
        let StmtKind::Atomic { op, element, old, .. } = &stmt.kind else { continue };
        let array = &kernel.arrays[element.array];
        let only_adds =
            matches!((op, old), (AtomicOp::Update(BinaryOp::Add | BinaryOp::Sub), None));
        if array.element.bytes() == 8 && !only_adds && !kernel.is_private(element.array) {
            let message = format!(
                "this needs 64-bit atomics, which the device lacks; make `{}` int32 or uint32",
                array.name
            );
            return Err(Unfit { message, span: Some(stmt.span) });
        }
    }
    Ok(())
}

impl Builder<'_> {
    /// Performs `op` at an address in `array`, and gives the old value if that is wanted. The
    /// operands are the value and then any that is expected, as memory holds them.
    pub fn atomic(
        &mut self,
        op: AtomicOp,
        array: ArrayId,
        address: Expr,
        operands: &[Expr],
        wants_old: bool,
    ) -> Option<Var> {
        let (ty, space) = (address.ty.scalar, address.ty.space);
        let is_copy = matches!(self.kernel.arrays[array].storage, Storage::Temporary { .. });
        // No other thread sees it, so the update need not be atomic.
        let is_own =
            space == Some(AddressSpace::Private) || is_copy && self.module.options.has_workers;
        // GPUs add 32 bits to local memory in one step, but 64 only by compare-and-swap.
        if let AtomicOp::Update(sign @ (BinaryOp::Add | BinaryOp::Sub)) = op
            && (ty.is_integer() && ty.bytes() == 8 && !is_own)
            && (is_copy || !self.target.has_int64_atomics)
        {
            let amount = operands[0].to(Scalar::U64);
            self.add_by_halves(address, if sign == BinaryOp::Sub { -amount } else { amount });
            return None;
        }
        if let Some(native) = self.native_atomic(op, &address, operands).filter(|_| !is_own) {
            if wants_old {
                return Some(self.declare("old", native));
            }
            self.discard(native);
            return None;
        }

        let address = self.declare("target", address);
        let operands: Vec<_> =
            operands.iter().map(|it| self.keep("operand", it.clone()).expr()).collect();
        let new = |old: Var| match op {
            AtomicOp::Update(op) => arithmetic(op, &old.expr(), &operands[0]),
            AtomicOp::Read => old.expr(),
            AtomicOp::Exchange => operands[0].clone(),
            AtomicOp::CompareExchange { .. } => old.equals(&operands[1]).select(&operands[0], old),
        };
        Some(match space {
            _ if is_own => {
                let old = self.declare("old", address.load());
                self.store(address, new(old));
                old
            }
            Some(AddressSpace::Global) if ty.bytes() < 4 && self.has_partial_words => {
                self.under_lock(address, new)
            }
            _ => self.swap_loop(address, new),
        })
    }

    fn native_atomic(&self, op: AtomicOp, address: &Expr, operands: &[Expr]) -> Option<Expr> {
        let (ty, value) = (address.ty.scalar, &operands[0]);
        let adds_floats = self.target.has_ptx
            && (ty == Scalar::F32 || self.target.cuda_capability >= Some(FLOAT64_ADD_CAPABILITY));
        let native = match op {
            _ if ty.bytes() < 4 => return None,
            AtomicOp::Update(BinaryOp::Add) if ty.is_integer() || adds_floats => low::AtomicOp::Add,
            AtomicOp::Update(BinaryOp::Sub) if ty.is_float() => {
                return adds_floats.then(|| address.atomic(low::AtomicOp::Add, -value));
            }
            _ if ty.is_float() => return None,
            AtomicOp::Update(BinaryOp::Sub) => low::AtomicOp::Sub,
            AtomicOp::Update(BinaryOp::Min) => low::AtomicOp::Min,
            AtomicOp::Update(BinaryOp::Max) => low::AtomicOp::Max,
            AtomicOp::Update(BinaryOp::And) => low::AtomicOp::And,
            AtomicOp::Update(BinaryOp::Or) => low::AtomicOp::Or,
            AtomicOp::Update(BinaryOp::Xor) => low::AtomicOp::Xor,
            AtomicOp::Update(_) => return None,
            AtomicOp::Exchange => low::AtomicOp::Exchange,
            AtomicOp::Read => return Some(address.atomic(low::AtomicOp::Add, 0)),
            AtomicOp::CompareExchange { .. } => {
                return Some(address.compare_exchange(&operands[1], value));
            }
        };
        Some(address.atomic(native, value))
    }

    /// Adds 64 bits with 32-bit atomics. The sum is whole only once all additions have ended, so
    /// there is no old value to give.
    fn add_by_halves(&mut self, address: Expr, amount: Expr) {
        let (halves, amount) =
            (self.declare("halves", address.pointing_to(Scalar::U32)), self.keep("amount", amount));
        let low = self.declare("low", amount.to(Scalar::U32));
        let carries = halves.atomic(low::AtomicOp::Add, low).gt(!low);
        let high = self.declare("high", (amount >> 32).to(Scalar::U32) + carries.to(Scalar::U32));
        self.when(high.differs(0), |b| b.discard(halves.at(1).atomic(low::AtomicOp::Add, high)));
    }

    /// Retries until the word that holds the element is replaced undisturbed.
    fn swap_loop(&mut self, address: Var, new: impl Fn(Var) -> Expr) -> Var {
        let ty = address.ty.pointee();
        let (word, shift) = if ty.bytes() < 4 {
            let skipped = self.declare("skipped", (address.to(Scalar::U64) & 3).to(Scalar::I32));
            let start = address.pointing_to(Scalar::U8).at(-skipped).pointing_to(Scalar::U32);
            (self.declare("word", start), Some(skipped * 8))
        } else {
            (self.keep("word", address.pointing_to(ty.unsigned())), None)
        };
        // A plain read for the first guess races with other updates, which only NVIDIA and real
        // CPUs are known to allow.
        let guess = match self.target.has_ptx || self.target.shares_memory {
            true => word.load_as(Access::Volatile),
            false => Expr::of(word.ty.pointee(), 0),
        };
        let (seen, old) = (self.declare("seen", guess), self.declare_as("old", ty, 0));
        self.forever(|b| {
            let held =
                shift.as_ref().map_or_else(|| seen.bitcast(ty), |shift| (seen >> shift).to(ty));
            b.assign(old, held);
            let next = b.declare("next", new(old));
            let replaced = match shift {
                Some(shift) => seen ^ ((old ^ next).to(ty.unsigned()).to(Scalar::U32) << shift),
                None => next.bitcast(seen.ty),
            };
            let found = b.declare("found", word.compare_exchange(seen, replaced));
            b.break_if(found.equals(seen));
            b.assign(seen, found);
        });
        old
    }

    /// An update of a narrow element that touches no neighbour. The lock is taken and freed within
    /// one trip, or the lanes of a warp could wait for each other for ever.
    fn under_lock(&mut self, address: Var, new: impl Fn(Var) -> Expr) -> Var {
        let lock = Expr::new(Op::LockFor, address.ty.with(Scalar::U32), [address.expr()]);
        let lock = self.declare("lock", lock);
        let old = self.declare_as("old", address.ty.pointee(), 0);
        let is_done = self.declare_as("is_done", Scalar::Bool, false);
        self.repeat_while(!is_done, |b| {
            b.when(lock.compare_exchange(0, 1).equals(0), |b| {
                b.effect(Effect::Fence, []);
                b.assign(old, address.load_as(Access::Volatile));
                b.store_as(Access::Volatile, address, new(old));
                b.effect(Effect::Fence, []);
                b.discard(lock.atomic(low::AtomicOp::Exchange, 0));
                b.assign(is_done, true);
            });
        });
        old
    }
}
