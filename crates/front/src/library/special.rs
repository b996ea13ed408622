//! The functions of `scipy.special` that have a twin among the built-ins.

use super::taken;
use crate::eval::call::Arguments;
use crate::fault::{Code, Outcome};
use crate::translator::Translator;
use crate::value::{Num, Value};

/// SciPy's name, and that of the row in the IR's table of built-ins.
const TWINS: [(&str, &str); 8] = [
    ("cbrt", "cbrt"),
    ("erf", "erf"),
    ("erfc", "erfc"),
    ("exp2", "exp2"),
    ("expm1", "expm1"),
    ("gamma", "tgamma"),
    ("gammaln", "lgamma"),
    ("log1p", "log1p"),
];

impl Translator<'_, '_> {
    pub(super) fn special(
        &mut self,
        name: &str,
        arguments: &mut Arguments,
    ) -> Outcome<Option<Value>> {
        let Some(own) = name.strip_prefix("scipy.special.") else { return Ok(None) };
        let Some((_, row)) = TWINS.iter().find(|(known, _)| *known == own) else {
            let known = TWINS.map(|(known, _)| known).join(", ");
            return Err(Code::Unsupported
                .says(format!("a kernel cannot call `{name}`"))
                .help(format!("call it outside the kernel and pass the result, or write it as a Python function; of `scipy.special`, kernels have {known}")));
        };
        let operands = taken(arguments).bind(name, ["x"], 1)?;
        if let Some(deferred) = self.defer(&Value::known(name), &operands)? {
            return Ok(Some(deferred));
        }
        let twin = Value::known(&format!("native.{row}"));
        // A ufunc gives a NumPy number, even for a Python one.
        let mut apply = |this: &mut Self, items: &[Value]| {
            let x = Num::new(this.number(&items[0])?.expr, false);
            this.call_with(&twin, [x.into()])
        };
        self.broadcast(&operands, &mut apply).map(Some)
    }
}
