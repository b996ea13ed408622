//! Vectors longer than OpenCL's 16 lanes, as clang's extended vectors.
//!
//! One such vector fills several registers, which gives a loop several independent chains of work.
//! Operators apply to them as they are; functions go by halves.

use granum_ir::Scalar;

use super::helpers::PARAMETERS;
use super::{CType, Printer};

/// OpenCL's longest vector.
pub(crate) const MOST_STANDARD_LANES: usize = 16;

impl CType {
    pub fn is_wide(self) -> bool {
        self.lanes > MOST_STANDARD_LANES
    }

    pub fn half(self) -> Self {
        Self { lanes: self.lanes / 2, ..self }
    }
}

impl Printer<'_> {
    /// Defines the types with as many lanes as `mask`.
    fn define_wide(&mut self, mask: CType) {
        if !mask.is_wide() {
            return;
        }
        self.define_wide(mask.half());
        let scalars = Scalar::ALL.into_iter().filter(|&scalar| {
            scalar != Scalar::Bool && (scalar != Scalar::F64 || self.target.has_float64)
        });
        let types: Vec<_> = scalars.map(|scalar| mask.with(scalar)).collect();
        self.define(&format!("{} lanes", mask.lanes), || {
            let define = |ty: &CType| {
                format!("typedef {} {ty} __attribute__((ext_vector_type({})));\n#define as_{ty}(x) __builtin_astype((x), {ty})", ty.lane(), ty.lanes)
            };
            types.iter().map(define).collect::<Vec<_>>().join("\n")
        });
    }

    /// Defines `any_{mask}`, and the types with as many lanes.
    pub fn define_mask(&mut self, mask: CType) {
        self.define_wide(mask);
        let portable = match mask.is_wide() {
            true => {
                self.define_mask(mask.half());
                format!("return any_{}(a.lo | a.hi);", mask.half())
            }
            false => "return any(a);".to_owned(),
        };
        // PoCL's `any` tests lane by lane. Simulators lack the built-in's instruction.
        let body = match self.target.shares_memory {
            true => format!(
                "#if __has_builtin(__builtin_reduce_or)\nreturn __builtin_reduce_or(a < ($T)0) != 0;\n#else\n{portable}\n#endif"
            ),
            false => portable,
        };
        self.function("any", mask, CType::of(Scalar::Bool), 1, &body);
    }

    /// Defines a function on wide vectors from `half`, its version for half as many lanes.
    pub(super) fn by_halves(
        &mut self,
        stem: &str,
        half: &str,
        from: CType,
        to: CType,
        arity: usize,
    ) -> String {
        let call = |side: &str| {
            let arguments: Vec<_> =
                PARAMETERS[..arity].iter().map(|name| format!("{name}.{side}")).collect();
            format!("{half}({})", arguments.join(", "))
        };
        self.function(
            stem,
            from,
            to,
            arity,
            &format!("return ({to})({}, {});", call("lo"), call("hi")),
        )
    }
}
