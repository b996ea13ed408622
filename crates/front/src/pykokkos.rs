//! Where kernels depart from Python so that PyKokkos programs run unchanged.
//!
//! - A functor's members may be named without `self.`, and win over globals.
//! - So may its methods, if nothing else has the name.
//! - C's math functions, `printf` and `double` need no import, and keep C's meaning.
//! - Those that Python's `math` lacks, such as `fmax`, are found there too.
//! - Such a name wins over a workunit, and over the function that it stands in: `sin` may call `sin`.
//! - A local that has a member's name hides it only where the local is sure to be assigned.
//! - A math name that is called wins over a global that cannot be called.
//! - With the `Atomic` trait, `k = c[0] = c[0] + 1` is one step.
//! - The parts of `pk.complex128` are called `re` and `im`.
//! - An annotation may use granum's names without an import.
//! - In a team, an inner function that only updates a variable, as `op=` does, needs no `nonlocal`.
//! - `pk.real` is the type of the views passed.

use granum_ir::{BuiltinId, Scalar};
use rustpython_parser::ast::{self, Expr, Operator};

use crate::eval::functions::Function;
use crate::fault::Outcome;
use crate::source::bindings::Bindings;
use crate::state::variables::{CellId, Slot};
use crate::translator::Translator;
use crate::value::{Store, Value};
use crate::{ClassKind, ElementType, Field, Host, HostId};

#[derive(Default)]
pub struct Legacy {
    /// The object whose method is being launched.
    pub functor: Option<HostId>,
    /// The launch's arguments, each with whether it is a view of `pk.real`.
    pub arguments: Vec<(HostId, bool)>,
}

/// What a name means if nothing defines it.
pub fn bare_name(name: &str) -> Option<Value> {
    Some(Value::known(&match name {
        "double" | "printf" => format!("granum.{name}"),
        "square" | "reciprocal" | "positive" | "negative" | "conj" => format!("numpy.{name}"),
        "modf" => "math.modf".to_owned(),
        "fmod" => "math.fmod".to_owned(),
        "nan" => "native.nan".to_owned(),
        "maximum" | "minimum" | "gcd" | "bit_count" | "mul_hi" | "float_fmod" | "heaviside" => {
            return None;
        }
        _ => BuiltinId::named(name).map(|_| format!("native.{name}"))?,
    }))
}

/// A function of C that PyKokkos finds in `math`, though Python does not have it there.
pub fn math_from_c(qualified: &str) -> Option<Value> {
    match qualified.strip_prefix("math.")? {
        "round" => Some(Value::known("builtins.round")),
        name @ ("fmax" | "fmin" | "tgamma") => bare_name(name),
        _ => None,
    }
}

/// Whether two expressions are the same text, made of names, constants, fields, indices and operators.
fn is_same_place(a: &Expr, b: &Expr) -> bool {
    match (a, b) {
        (Expr::Name(a), Expr::Name(b)) => a.id == b.id,
        (Expr::Constant(a), Expr::Constant(b)) => a.value == b.value,
        (Expr::Attribute(a), Expr::Attribute(b)) => {
            a.attr == b.attr && is_same_place(&a.value, &b.value)
        }
        (Expr::Subscript(a), Expr::Subscript(b)) => {
            is_same_place(&a.value, &b.value) && is_same_place(&a.slice, &b.slice)
        }
        (Expr::BinOp(a), Expr::BinOp(b)) => {
            a.op == b.op && is_same_place(&a.left, &b.left) && is_same_place(&a.right, &b.right)
        }
        (Expr::Tuple(a), Expr::Tuple(b)) => {
            a.elts.len() == b.elts.len()
                && a.elts.iter().zip(&b.elts).all(|(a, b)| is_same_place(a, b))
        }
        _ => false,
    }
}

pub fn complex_parameters(class: &str) -> [&'static str; 2] {
    if class.starts_with("granum.") { ["re", "im"] } else { ["real", "imag"] }
}

/// What a name means in an annotation if nothing defines it.
pub fn unimported_type(name: &str) -> Option<Value> {
    match name {
        "pk" => Some(Value::known("granum")),
        "np" => Some(Value::known("numpy")),
        "List" => Some(Value::known("typing.List")),
        "Acc" | "TeamMember" => Some(Value::known(&format!("granum.{name}"))),
        _ => Scalar::from_name(name).map(|_| Value::known(&format!("granum.{name}"))),
    }
}

impl<'a> Translator<'a, '_> {
    /// Translates `... = c[i] = c[i] + x` if `c` has the `Atomic` trait, and tells whether it did.
    /// Programs count slots this way, and vector lanes would all read the same count.
    pub fn assign_atomically(&mut self, stmt: &'a ast::StmtAssign) -> Outcome<bool> {
        let Expr::BinOp(ast::ExprBinOp {
            left,
            op: op @ (Operator::Add | Operator::Sub),
            right,
            ..
        }) = &*stmt.value
        else {
            return Ok(false);
        };
        let is_same = |target: &Expr| is_same_place(target, left);
        let (Expr::Subscript(element), Some(at)) = (&**left, stmt.targets.iter().position(is_same))
        else {
            return Ok(false);
        };
        // Finding the element has no effects, so a trial can be dropped.
        let locate = |this: &mut Self| {
            let (base, key) = this.base_and_key(element)?;
            this.locate(&base, &key)
        };
        let (finding, Ok(view)) = self.capture(locate) else { return Ok(false) };
        let is_real = matches!(view.store, Store::Numbers { .. });
        if !(view.atomic && view.axes.is_empty() && is_real) {
            return Ok(false);
        }
        self.ir.append(finding);
        let operand = self.expr(right)?;
        let operand = self.ir.share_value(&operand);
        let old = self.atomic_update(&view, *op, &operand, true)?;
        let new = self.binary(*op, &old, &operand)?;
        for (_, target) in stmt.targets.iter().enumerate().filter(|(own, _)| *own != at) {
            self.assign_or_forget(target, new.clone());
        }
        Ok(true)
    }

    /// The math function that a call names, if a global that cannot be called has taken its name.
    pub fn math_name_over_data(&mut self, function: &Expr, value: &Value) -> Option<Value> {
        let name =
            &function.as_name_expr().filter(|name| self.frames.variable(&name.id).is_none())?.id;
        let is_data =
            matches!(value, Value::None | Value::Num(_) | Value::Text(_) | Value::View(_))
                || value.sequence_kind().is_some()
                || (self.class_of(value).is_some()
                    && self.special_method(value, "__call__").is_none());
        bare_name(name).filter(|_| is_data)
    }

    pub fn bare_member(&mut self, functor: HostId, name: &str) -> Option<Outcome<Value>> {
        let class = self
            .class_of(&Value::Host(functor))
            .filter(|class| class.kind() == ClassKind::Plain)?;
        class.fields().iter().find(|field| field.name == name)?;
        let found = self.host.attribute(functor, name)?;
        Some(self.host_field(functor, name, found))
    }

    pub fn bare_method(&mut self, functor: HostId, name: &str) -> Option<Outcome<Value>> {
        let found = self.host.attribute(functor, name)?;
        matches!(*self.host.describe(found), Host::Method { .. }).then(|| self.import(found, name))
    }

    /// The receiver of a method, if it is being launched or is the `self` that a lambda captured.
    pub fn functor_of(&self, receiver: Option<&Value>) -> Option<HostId> {
        let &Value::Host(object) = receiver? else { return None };
        (self.legacy.functor == Some(object) || self.host.is_outer(object, "self"))
            .then_some(object)
    }

    /// The math function `name`, if `value` is a workunit or a function in progress that has taken its name.
    pub fn math_name_over_workunit(&mut self, name: &str, value: &Value) -> Option<Value> {
        let &Value::Function(function) = value else { return None };
        let math = match name {
            "abs" | "round" | "pow" => Value::known(&format!("builtins.{name}")),
            _ => bare_name(name)?,
        };
        let Function { definition, host, .. } = self.functions[function];
        let is_running = self.calls.contains(definition);
        (is_running || self.host.resolver().is_workunit(host?)).then_some(math)
    }

    /// The member that a local's name means outside the block that declares the local.
    pub fn member_behind_local(&mut self, name: &str, cell: CellId) -> Option<Outcome<Value>> {
        let functor = self.frames.current().functor?;
        matches!(self.variables[cell].slot, Slot::Unassigned | Slot::Doubtful).then_some(())?;
        self.bare_member(functor, name)
    }

    /// The functor of the workunit: its receiver, or the `self` that a lambda captured.
    pub fn owner_of(&mut self, function: usize) -> Option<HostId> {
        self.legacy.functor.or_else(|| self.host.outer(self.functions[function].host?, "self"))
    }

    /// Python would raise `UnboundLocalError` for these names, so no valid program changes its meaning.
    pub fn imply_nonlocal(&self, bindings: &mut Bindings) {
        if self.ir.kernel.has_teams {
            let times =
                |names: &[&str], name: &str| names.iter().filter(|&&other| other == name).count();
            let Bindings { assigned, outer, updated, .. } = bindings;
            let is_implied = |name: &&&str| {
                self.frames.variable(name).is_some()
                    && times(assigned, name) == times(updated, name)
            };
            outer.extend(updated.iter().filter(is_implied));
        }
    }

    /// What `pk.real` stands for: the type of the first view so annotated, or else of floats.
    pub fn real(&mut self) -> Scalar {
        let mut candidates = self.legacy.arguments.clone();
        if let Some(functor) = self.legacy.functor {
            let fields = self.class_of(&Value::Host(functor)).map(|class| class.fields().to_vec());
            let member =
                |field: &Field| Some((self.host.attribute(functor, &field.name)?, field.is_real));
            candidates.extend(fields.iter().flatten().filter_map(member));
        }
        candidates.sort_by_key(|(_, is_real)| !is_real);
        let fitting = |(object, is_real): (HostId, bool)| match *self.host.describe(object) {
            Host::Array { element: ElementType::Scalar(scalar), .. }
                if is_real || scalar.is_float() =>
            {
                Some(scalar)
            }
            Host::Array { element: ElementType::Half(_), .. } if is_real => Some(Scalar::F32),
            _ => None,
        };
        candidates.into_iter().find_map(fitting).unwrap_or(Scalar::F64)
    }
}
