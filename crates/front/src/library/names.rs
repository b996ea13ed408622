//! The names of the modules and built-ins that granum knows.

use crate::value::Value;

/// Python's built-in names. Those that a kernel cannot use are here so that the report can say so.
const BUILTIN_NAMES: &str = "abs all any bool complex divmod enumerate float int isinstance len list max min \
    pow print range reversed round str sum super tuple type zip NotImplemented Ellipsis \
    ascii bin breakpoint bytearray bytes callable chr compile delattr dict dir eval exec exit filter format \
    frozenset getattr globals hasattr hash hex id input issubclass iter locals map memoryview next object oct \
    open ord quit repr set setattr slice sorted vars";

const EXCEPTIONS: &str = "ArithmeticError AssertionError AttributeError BufferError EOFError Exception \
    FloatingPointError IndexError KeyError LookupError MemoryError NameError NotImplementedError OSError \
    OverflowError RecursionError RuntimeError StopIteration SystemError TimeoutError TypeError ValueError \
    ZeroDivisionError";

pub fn builtin_names() -> impl Iterator<Item = &'static str> {
    BUILTIN_NAMES.split(' ').chain(EXCEPTIONS.split(' '))
}

pub fn builtin(name: &str) -> Option<Value> {
    builtin_names().any(|known| known == name).then(|| Value::known(&format!("builtins.{name}")))
}

pub fn exception_name(class: &Value) -> Option<&'static str> {
    let Value::Known(name) = class else { return None };
    EXCEPTIONS.split(' ').find(|&known| name.strip_prefix("builtins.") == Some(known))
}

pub fn is_module(name: &str) -> bool {
    matches!(
        name,
        "builtins"
            | "math"
            | "cmath"
            | "numpy"
            | "numpy.linalg"
            | "numpy.fft"
            | "operator"
            | "typing"
            | "granum"
            | "native"
    )
}
