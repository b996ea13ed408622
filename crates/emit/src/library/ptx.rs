//! NVIDIA's own instructions, as inline PTX.

use granum_ir::Scalar;
use granum_ir::low::{AddressSpace, AtomicOp, Op, Shuffle, Type};

use super::{Library, expand};
use crate::types::{name, qualifier};

/// PTX takes addresses within a space. CUDA's pointers are not, so its prelude defines these two.
const ADDRESSES: &str = "\
#ifndef GLOBAL_POINTER
#define GLOBAL_POINTER(address) (address)
#define LOCAL_ADDRESS(pointer) ((uint)(size_t)(pointer))
#endif
#define GLOBAL(type, address) ((__global type *)GLOBAL_POINTER(address))";

const WIDE_OFFSET: &str = "\
HELPER long wide_product(int a, int b) {
long product;
asm(\"mul.wide.s32 %0, %1, %2;\" : \"=l\"(product) : \"r\"(a), \"r\"(b));
return product;
}

#define WIDE_OFFSET(type, start, count) \\
((__global type *)((__global char *)(start) + wide_product(count, sizeof(type))))";

const OPAQUE_OFFSET: &str = "\
HELPER ulong opaque_address(ulong start, int count, int size) {
asm(\"mad.wide.s32 %0, %1, %2, %0;\" : \"+l\"(start) : \"r\"(count), \"r\"(size));
return start;
}

#define OPAQUE_OFFSET(type, start, count) \\
GLOBAL(type, opaque_address((ulong)(start), count, sizeof(type)))";

const LOW_HALF: &str = "\
int low;
asm(\"cvt.u32.u64 %0, %1;\" : \"=r\"(low) : \"l\"(a));
return low;";

const FUNNEL_SHIFT: &str = "\
asm(\"shf.r.wrap.b32 %0, %0, %1, %2;\" : \"+r\"(a) : \"r\"(b), \"r\"(c));
return a;";

const VOTE: &str = "\
asm volatile(\"{ .reg .pred p; setp.ne.u32 p, %0, 0; vote.sync.any.pred p, p, %1; \
selp.u32 %0, 1, 0, p; }\" : \"+r\"(a) : \"r\"(b));
return a;";

// The driver's division and root refine an estimate by the same steps as these, and then branch.
// An operand that is too large ends as zero or NaN, so lower bounds are enough.
const DIVIDE_FLOAT: &str = "\
float r;
asm(\"rcp.approx.ftz.f32 %0, %1;\" : \"=f\"(r) : \"f\"(b));
r = fma(r, fma(-b, r, 1.0f), r);
float q = a * r;
q = fma(r, fma(-b, q, a), q);
*is_exact &= (fabs(a) >= 0x1p-60f) & (fabs(q) >= 0x1p-60f);
return q;";

const ROOT_FLOAT: &str = "\
float r;
asm(\"rsqrt.approx.ftz.f32 %0, %1;\" : \"=f\"(r) : \"f\"(a));
float s = a * r;
s = fma(fma(-s, s, a), 0.5f * r, s);
*is_exact &= s >= 0x1p-50f;
return s;";

// The upper half of a double, read as a float, compares in a quarter of the time.
const DIVIDE_DOUBLE: &str = "\
double r;
asm(\"rcp.approx.ftz.f64 %0, %1;\" : \"=d\"(r) : \"d\"(b));
r = as_double(as_ulong(r) >> 32 << 32 | 1);
const double e = fma(-b, r, 1.0);
r = fma(r, fma(e, e, e), r);
r = fma(r, fma(-b, r, 1.0), r);
double q = a * r;
q = fma(r, fma(-b, q, a), q);
*is_exact &= (fabs(UPPER(a)) >= 0x1p-100f) & (fabs(fma(0.0f, UPPER(b), UPPER(q))) >= 0x1p-100f);
return q;";

const ROOT_DOUBLE: &str = "\
double r;
asm(\"rsqrt.approx.ftz.f64 %0, %1;\" : \"=d\"(r) : \"d\"(a));
const uint excess = as_uint(UPPER(a)) - 0x03500000;
r = as_double(as_ulong(r) >> 32 << 32 | excess);
const double e = fma(a, -(r * r), 1.0);
r = fma(fma(e, 0.375, 0.5), r * e, r);
const double s = a * r;
*is_exact &= excess < 0x7ca00000;
return fma(fma(s, -s, a), 0.5 * r, s);";

impl Library<'_> {
    /// The macro for an operation that gives a global pointer. It takes the element's type first.
    pub fn address_macro(&mut self, op: Op) -> &'static str {
        self.define("GLOBAL", || ADDRESSES.to_owned());
        let (name, text) = match op {
            Op::WideOffset => ("WIDE_OFFSET", WIDE_OFFSET),
            Op::OpaqueOffset => ("OPAQUE_OFFSET", OPAQUE_OFFSET),
            _ => return "GLOBAL",
        };
        self.define(name, || text.to_owned());
        name
    }

    /// The function that adds a float, or increments, at an address.
    pub fn ptx_atomic(&mut self, op: AtomicOp, address: Type) -> String {
        self.define("GLOBAL", || ADDRESSES.to_owned());
        let space = address.space.unwrap_or(AddressSpace::Global);
        let (memory, operand) = match space {
            AddressSpace::Local => ("shared", "\"r\"(LOCAL_ADDRESS(a))"),
            _ => ("global", "\"l\"(a)"),
        };
        let (instruction, register) = match (op, address.scalar) {
            (AtomicOp::Increment, _) => ("inc.u32", 'r'),
            (_, Scalar::F32) => ("add.f32", 'f'),
            _ => ("add.f64", 'd'),
        };
        let function = format!("atom_{memory}_{}", instruction.replace('.', "_"));
        self.define(&function, || {
            let text = format!(
                "HELPER $T {function}(volatile {} $T *a, $T b) {{\n$T old;\n\
                 asm volatile(\"atom.{memory}.{instruction} %0, [%1], %2;\" \
                 : \"={register}\"(old) : {operand}, \"{register}\"(b) : \"memory\");\n\
                 return old;\n}}",
                qualifier(space)
            );
            expand(&text, address.pointee())
        });
        function
    }

    /// The function that starts to copy an element to local memory, if its last argument is true.
    pub fn start_copy(&mut self, ty: Type) -> String {
        self.define("GLOBAL", || ADDRESSES.to_owned());
        let (function, bytes) = (format!("start_copy_{}", name(ty)), ty.bytes());
        let text = format!(
            "HELPER void {function}(__local $T *a, const __global $T *b, uint c) {{\n\
             asm volatile(\"{{ .reg .pred p; setp.ne.u32 p, %2, 0; \
             @p cp.async.ca.shared.global [%0], [%1], {bytes}; }}\" \
             :: \"r\"(LOCAL_ADDRESS(a)), \"l\"(b), \"r\"(c));\n}}"
        );
        self.define(&function, || expand(&text, ty));
        function
    }

    pub(super) fn ptx_function(&mut self, op: Op, ty: Type) -> String {
        match (op, ty.scalar) {
            (Op::LowHalf, _) => self.function("low_half", ty, Scalar::I32.into(), 1, LOW_HALF),
            (Op::FunnelShift, _) => self.function("funnel_shift", ty, ty, 3, FUNNEL_SHIFT),
            (Op::Vote, _) => self.function("vote", ty, Scalar::Bool.into(), 2, VOTE),
            (Op::Shuffle(mode), _) => self.shuffle(mode, ty),
            (Op::QuickDiv, Scalar::F32) => self.quick("quotient", ty, "$T a, $T b", DIVIDE_FLOAT),
            (Op::QuickDiv, _) => self.quick("quotient", ty, "$T a, $T b", DIVIDE_DOUBLE),
            (Op::QuickSqrt, Scalar::F32) => self.quick("root", ty, "$T a", ROOT_FLOAT),
            (Op::QuickSqrt, _) => self.quick("root", ty, "$T a", ROOT_DOUBLE),
            (Op::LockFor, _) => "LOCK_FOR".to_owned(),
            _ => unreachable!("{op:?} is an operator of C"),
        }
    }

    fn shuffle(&mut self, mode: Shuffle, ty: Type) -> String {
        let (spelling, limit) = match mode {
            Shuffle::Index => ("idx", 31),
            Shuffle::Up => ("up", 0),
            Shuffle::Butterfly => ("bfly", 31),
        };
        let body = if ty.bytes() == 8 {
            let half = self.shuffle(mode, Scalar::U32.into());
            format!(
                "const uint low = {half}(a, b, c), high = {half}(a >> 32, b, c);\n\
                 return (ulong)high << 32 | low;"
            )
        } else {
            format!(
                "asm volatile(\"shfl.sync.{spelling}.b32 %0, %0, %1, {limit}, %2;\" \
                 : \"+r\"(a) : \"r\"(b), \"r\"(c));\nreturn a;"
            )
        };
        self.function(&format!("shuffle_{spelling}"), ty, ty, 3, &body)
    }

    fn quick(&mut self, stem: &str, ty: Type, parameters: &str, body: &str) -> String {
        let function = format!("quick_{stem}_{}", name(ty));
        self.define("UPPER", || "#define UPPER(a) as_float((uint)(as_ulong(a) >> 32))".to_owned());
        let text = format!("HELPER $T {function}({parameters}, bool *is_exact) {{\n{body}\n}}");
        self.define(&function, || expand(&text, ty));
        function
    }
}
