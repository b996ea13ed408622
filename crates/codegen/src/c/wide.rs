//! Vectors longer than OpenCL's 16 lanes, as clang's extended vectors.
//!
//! One such vector fills several registers, which gives a loop several independent chains of work.
//! Operators apply to them as they are; functions go by halves.

use granum_ir::{Expr, ExprId, Scalar};

use super::{CType, Printer};

/// OpenCL's longest vector.
pub(crate) const MOST_STANDARD_LANES: usize = 16;

/// Where a driver's versions for scalars and for each width of vector may round differently.
const UNSTEADY: &str =
    "acos asin atan atan2 cbrt erfc exp2 hypot lgamma log10 log2 logaddexp2 tgamma";

fn is_unsteady(function: &str) -> bool {
    UNSTEADY.split_whitespace().any(|name| name == function)
}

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

    /// Whether an expression gives the same bits in a lane as in scalar code.
    pub fn is_steady(&self, id: ExprId) -> bool {
        let (exprs, mut is_steady) = (&self.kernel.exprs, !self.kernel.options.fastmath);
        exprs.walk(id, &mut |part| {
            if let Expr::Call(builtin, _) = exprs[part] {
                is_steady &= !is_unsteady(builtin.row().name);
            }
        });
        is_steady
    }

    /// The lanes that a function must be called with. Without contraction, a result may not depend
    /// on how its loop was vectorised, so the driver's functions always get one full register.
    pub(super) fn lanes_for(&self, stem: &str, ty: CType) -> usize {
        let is_fixed = !self.kernel.options.contract
            && self.variant.schedule == crate::Schedule::Cpu
            && is_unsteady(stem);
        match is_fixed {
            true => (self.target.vector_bytes / ty.scalar.bytes()).clamp(2, MOST_STANDARD_LANES),
            false => ty.lanes,
        }
    }

    /// Defines a function on `ty` from `full`, its version for more `lanes`.
    pub(super) fn by_padding(
        &mut self,
        stem: &str,
        full: &str,
        ty: CType,
        lanes: usize,
        arity: usize,
    ) -> String {
        let padded = |name| {
            format!("({})({})", CType { lanes, ..ty }, vec![name; lanes / ty.lanes].join(", "))
        };
        let arguments: Vec<_> =
            super::helpers::PARAMETERS[..arity].iter().copied().map(padded).collect();
        let first: String = (0..ty.lanes).map(|lane| format!("{lane:x}")).collect();
        self.function(
            stem,
            ty,
            ty,
            arity,
            &format!("return {full}({}).s{first};", arguments.join(", ")),
        )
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
            let arguments: Vec<_> = super::helpers::PARAMETERS[..arity]
                .iter()
                .map(|name| format!("{name}.{side}"))
                .collect();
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
