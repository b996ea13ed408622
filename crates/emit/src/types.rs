//! C's names for types, and its literals.

use granum_ir::low::{AddressSpace, Type};
use granum_ir::{Const, Scalar};

/// The name of a number or a vector.
pub(crate) fn name(ty: impl Into<Type>) -> String {
    let ty = ty.into();
    let scalar = match ty.scalar {
        Scalar::Bool => "bool",
        Scalar::I8 => "char",
        Scalar::I16 => "short",
        Scalar::I32 => "int",
        Scalar::I64 => "long",
        Scalar::U8 => "uchar",
        Scalar::U16 => "ushort",
        Scalar::U32 => "uint",
        Scalar::U64 => "ulong",
        Scalar::F32 => "float",
        Scalar::F64 => "double",
    };
    if ty.lanes > 1 { format!("{scalar}{}", ty.lanes) } else { scalar.to_owned() }
}

/// How a pointer names its address space. CUDA's prelude takes `local` and `__constant` to declare
/// an array, and these to qualify a pointer.
pub(crate) fn qualifier(space: AddressSpace) -> &'static str {
    match space {
        AddressSpace::Private => "__private",
        AddressSpace::Local => "__local",
        AddressSpace::Global => "__global",
        AddressSpace::Constant => "constant",
    }
}

/// An expression of exactly the constant's type and bits, safe to use as any operand.
pub(crate) fn literal(value: Const) -> String {
    let ty = value.ty();
    let text = match (value.as_int(), ty) {
        (_, Scalar::Bool) => value.to_string(),
        (None, _) if value.as_f64().is_finite() => value.to_string(),
        (None, _) => format!("as_{}(({}){:#x})", name(ty), name(ty.unsigned()), value.bits()),
        (Some(least), Scalar::I64) if least == i64::MIN.into() => "LONG_MIN".to_owned(),
        (Some(least), Scalar::I32) if least == i32::MIN.into() => "INT_MIN".to_owned(),
        (Some(int), Scalar::I64) => format!("{int}L"),
        (Some(int), Scalar::U64) => format!("{int}UL"),
        (Some(int), Scalar::I32) => format!("{int}"),
        (Some(int), Scalar::U32) => format!("{int}U"),
        (Some(int), _) => format!("(({}){int})", name(ty)),
    };
    if text.starts_with('-') { format!("({text})") } else { text }
}

/// Converts the lanes of a vector, or a scalar, as C would.
pub(crate) fn convert(value: &str, to: Type) -> String {
    match to.is_vector() {
        // Some drivers' `convert_` functions split vectors in halves and never rejoin them.
        true => format!("__builtin_convertvector({value}, {})", name(to)),
        false => format!("(({})({value}))", name(to)),
    }
}
