//! Atomics on every type: the device's own where it has one, otherwise compare-and-swap.

use granum_ir::{ArrayId, AtomicOp, BinaryOp, ExprId, Kernel, Scalar, StmtKind, Storage};

use super::{CType, Printer, helpers};
use crate::Unfit;

/// NVIDIA's first architecture with `atom.add.f64`.
const FLOAT64_ADD_CAPABILITY: u32 = 60;

/// Adds 64 bits with 32-bit atomics. The sum is whole once all additions have ended, so there is
/// no old value to give.
fn add_by_halves(space: &str) -> String {
    format!(
        "volatile {space} uint *halves = (volatile {space} uint *)a;\n\
         const uint low = b, high = (uint)(b >> 32) + (atomic_add(halves, low) > ~low);\n\
         if (high) atomic_add(halves + 1, high);\nreturn 0;"
    )
}

/// Refuses the atomics that a device with only 32-bit ones cannot do by halves.
pub(crate) fn refuse_wide_atomics(kernel: &Kernel) -> Result<(), Unfit> {
    let mut refusal = None;
    granum_ir::walk(&kernel.body, &mut |stmt| {
        let StmtKind::Atomic { op, element, old, .. } = &stmt.kind else { return };
        let array = &kernel.arrays[element.array];
        let only_adds =
            matches!((op, old), (AtomicOp::Update(BinaryOp::Add | BinaryOp::Sub), None));
        let is_private = matches!(array.storage, Storage::Private { .. });
        if array.element.bytes() == 8 && !only_adds && !is_private {
            let message = format!(
                "this needs 64-bit atomics, which the device lacks; make `{}` int32 or uint32",
                array.name
            );
            refusal.get_or_insert(Unfit { message, span: Some(stmt.span) });
        }
    });
    refusal.map_or(Ok(()), Err)
}

/// PTX names local memory by a 32-bit address. CUDA's prelude has its own way to get one.
const LOCAL_ADDRESS: &str = "\
#ifndef LOCAL_ADDRESS
#define LOCAL_ADDRESS(pointer) ((uint)(size_t)(pointer))
#endif
";

/// An update of one narrow element that touches no neighbour, under a lock from CUDA's prelude.
fn under_lock(new: &str) -> String {
    format!(
        "$T old;\nfor (bool is_done = false; !is_done;) {{\n\
         if (atomic_cmpxchg(LOCK_FOR(a), 0, 1) == 0) {{\n\
         mem_fence(CLK_GLOBAL_MEM_FENCE);\nold = *a;\n*a = {new};\nmem_fence(CLK_GLOBAL_MEM_FENCE);\n\
         atomic_xchg(LOCK_FOR(a), 0);\nis_done = true;\n}}\n}}\nreturn old;"
    )
}

impl Printer<'_> {
    /// A call that performs `op` at `address` and gives the old value. `operand` prints the
    /// operands as scalars.
    pub fn atomic(
        &mut self,
        op: AtomicOp,
        array: ArrayId,
        address: &str,
        value: ExprId,
        operand: &mut dyn FnMut(&mut Self, ExprId) -> String,
    ) -> String {
        let ty = CType::stored(self.kernel.arrays[array].element);
        let space = self.address_space(array);
        let (kind, new) = match op {
            AtomicOp::Update(op) => {
                (format!("{op:?}").to_lowercase(), self.binary(op, ty, "old", "b", None))
            }
            AtomicOp::Read => ("read".to_owned(), "old".to_owned()),
            AtomicOp::Exchange => ("exchange".to_owned(), "b".to_owned()),
            AtomicOp::CompareExchange { .. } => {
                ("swap_if".to_owned(), "old == c ? b : old".to_owned())
            }
        };
        let body = match space {
            "__private" => format!("$T old = *a;\n*a = {new};\nreturn old;"),
            _ => (self.native_atomic(op, ty.scalar, space))
                .unwrap_or_else(|| self.swap_loop(ty.scalar, space, &new)),
        };
        let name = format!("atomically_{kind}_{}_{ty}", space.trim_start_matches('_'));
        self.define(&name, || {
            let text =
                format!("HELPER $T {name}(volatile {space} $T *a, $T b, $T c) {{\n{body}\n}}");
            helpers::expand(&text, ty)
        });
        let expected = match op {
            AtomicOp::CompareExchange { expected } => operand(self, expected),
            _ => "0".to_owned(),
        };
        format!("{name}({address}, {}, {expected})", operand(self, value))
    }

    /// The name of a function that adds a value of 4 or 8 bytes, for when nobody needs the old one.
    pub fn atomic_addition(&mut self, space: &str, element: Scalar) -> String {
        let ty = CType::of(element);
        // GPUs add 32 bits to local memory in one step, but 64 only by compare-and-swap.
        let body = if space == "__local" && element.is_integer() && element.bytes() == 8 {
            add_by_halves(space)
        } else {
            (self.native_atomic(AtomicOp::Update(BinaryOp::Add), element, space))
                .unwrap_or_else(|| self.swap_loop(element, space, "old + b"))
        };
        let name = format!("add_to_{}_{ty}", space.trim_start_matches('_'));
        self.define(&name, || {
            helpers::expand(
                &format!("HELPER $T {name}(volatile {space} $T *a, $T b) {{\n{body}\n}}"),
                ty,
            )
        });
        name
    }

    fn native_atomic(&self, op: AtomicOp, ty: Scalar, space: &str) -> Option<String> {
        use BinaryOp::{Add, And, Max, Min, Or, Sub, Xor};
        if let AtomicOp::Update(op @ (Add | Sub)) = op
            && ty.is_float()
            && self.target.has_ptx
            && (ty == Scalar::F32 || self.target.cuda_capability >= Some(FLOAT64_ADD_CAPABILITY))
        {
            let (register, sign) =
                (if ty == Scalar::F32 { 'f' } else { 'd' }, if op == Sub { "-" } else { "" });
            let (memory, address) = if space == "__global" {
                ("global", "\"l\"(a)")
            } else {
                ("shared", "\"r\"(LOCAL_ADDRESS(a))")
            };
            let definition = if space == "__global" { "" } else { LOCAL_ADDRESS };
            return Some(format!(
                "{definition}$T old;\nasm volatile(\"atom.{memory}.add.f{} %0, [%1], %2;\" \
                 : \"={register}\"(old) : {address}, \"{register}\"({sign}b) : \"memory\");\nreturn old;",
                ty.bits()
            ));
        }
        let call = match op {
            _ if !ty.is_integer() || ty.bytes() < 4 => return None,
            AtomicOp::Update(op @ (Add | Sub))
                if ty.bytes() == 8 && !self.target.has_int64_atomics =>
            {
                let negation = if op == Sub { "b = -($U)b;\n" } else { "" };
                return Some(format!("{negation}{}", add_by_halves(space)));
            }
            AtomicOp::Update(op @ (Add | Sub | Min | Max | And | Or | Xor)) => {
                format!("{op:?}(a, b)").to_lowercase()
            }
            AtomicOp::Update(_) => return None,
            AtomicOp::Read => "add(a, 0)".to_owned(),
            AtomicOp::Exchange => "xchg(a, b)".to_owned(),
            AtomicOp::CompareExchange { .. } => "cmpxchg(a, c, b)".to_owned(),
        };
        Some(format!("return {}_{call};", prefix(ty)))
    }

    /// Retries until the word that holds the element is replaced undisturbed. A plain read for the
    /// first guess would race with other updates, which only NVIDIA is known to allow.
    fn swap_loop(&self, ty: Scalar, space: &str, new: &str) -> String {
        if ty.bytes() < 4 && space == "__global" && self.variant.has_partial_words {
            return under_lock(new);
        }
        let (word, setup, old, replaced) = match ty.bytes() {
            4 | 8 => (
                "$U",
                "volatile SPACE $U *word = (volatile SPACE $U *)a;",
                "as_$T(seen)",
                "as_$U(next)",
            ),
            _ => (
                "uint",
                "const uint skipped = (size_t)a & 3, shift = 8 * skipped;\n\
             volatile SPACE uint *word = (volatile SPACE uint *)((volatile SPACE uchar *)a - skipped);",
                "($T)(seen >> shift)",
                "seen ^ (uint)($U)(old ^ next) << shift",
            ),
        };
        let guess = if self.target.has_ptx { "*word" } else { "0" };
        format!(
            "{}\nfor ({word} seen = {guess};;) {{\n\
         const $T old = {old}, next = {new};\n\
         const {word} found = {}_cmpxchg(word, seen, {replaced});\n\
         if (found == seen) return old;\nseen = found;\n}}",
            setup.replace("SPACE", space),
            prefix(ty),
        )
    }
}

fn prefix(ty: Scalar) -> &'static str {
    if ty.bytes() == 8 { "atom" } else { "atomic" }
}
