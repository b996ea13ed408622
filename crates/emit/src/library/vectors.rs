//! Vectors of more lanes than OpenCL's 16, and functions that are built from another width's.
//!
//! Longer vectors are clang's extended ones. Operators apply to them as they are; functions go by
//! halves.

use granum_ir::Scalar;
use granum_ir::low::Type;

use super::{Library, each_parameter, is_reproducible};
use crate::types::name;

pub(crate) fn is_wide(ty: Type) -> bool {
    ty.lanes > Type::MOST_STANDARD_LANES
}

impl Library<'_> {
    /// The name of a number or a vector, which is defined if OpenCL lacks it.
    pub fn type_name(&mut self, ty: Type) -> String {
        if is_wide(ty) {
            self.type_name(ty.half());
            let has_float64 = self.target.has_float64;
            let exists = |&it: &Scalar| it != Scalar::Bool && (it != Scalar::F64 || has_float64);
            self.define(&format!("{} lanes", ty.lanes), || {
                let define = |scalar| {
                    let (lane, vector, lanes) = (name(scalar), name(ty.with(scalar)), ty.lanes);
                    format!(
                        "typedef {lane} {vector} __attribute__((ext_vector_type({lanes})));\n\
                         #define as_{vector}(x) __builtin_astype((x), {vector})"
                    )
                };
                Scalar::ALL.into_iter().filter(exists).map(define).collect::<Vec<_>>().join("\n")
            });
        }
        name(ty)
    }

    /// The function that tells whether any lane of a mask is set.
    pub(super) fn any(&mut self, mask: Type) -> String {
        let mut body = match is_wide(mask) {
            true => format!("return {}(a.lo | a.hi);", self.any(mask.half())),
            false => "return any(a);".to_owned(),
        };
        // PoCL's `any` tests lane by lane. Simulators lack the built-in's instruction.
        if self.target.shares_memory {
            body = format!(
                "#if __has_builtin(__builtin_reduce_or)\n\
                 return __builtin_reduce_or(a < ($T)0) != 0;\n#else\n{body}\n#endif"
            );
        }
        self.function("any", mask, Scalar::Bool.into(), 1, &body)
    }

    /// The lanes that a function must be called with. Without contraction, a result may not depend
    /// on how its loop was vectorised, so the driver's functions always get one full register.
    pub(super) fn lanes_for(&self, stem: &str, ty: Type) -> usize {
        if self.options.contract || !self.options.has_workers || is_reproducible(stem, self.target)
        {
            return ty.lanes;
        }
        (self.target.vector_bytes / ty.scalar.bytes()).clamp(2, Type::MOST_STANDARD_LANES)
    }
}

/// The body of a function that calls `half`, its version for half as many lanes.
pub(super) fn by_halves(half: &str, to: Type, arity: usize) -> String {
    let [low, high] = ["lo", "hi"].map(|side| each_parameter(arity, |it| format!("{it}.{side}")));
    format!("return ({})({half}({low}), {half}({high}));", name(to))
}

/// The body of a function that calls `full`, its version for more `lanes`.
pub(super) fn by_padding(full: &str, ty: Type, lanes: usize, arity: usize) -> String {
    let padded = each_parameter(arity, |parameter| {
        let copies = vec![parameter; lanes / ty.lanes].join(", ");
        format!("({})({copies})", name(ty.with_lanes(lanes)))
    });
    let first: String = (0..ty.lanes).map(|lane| format!("{lane:x}")).collect();
    format!("return {full}({padded}).s{first};")
}
