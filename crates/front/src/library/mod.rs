//! The functions and constants of Python, `math`, `cmath`, NumPy and granum that a kernel can use.
//!
//! A qualified name such as `numpy.cross` is served by the first of these that knows it: a module
//! here, the IR's table of built-ins, or the prelude's function `numpy_cross`.

mod atomics;
mod attributes;
pub mod names;
mod natives;
mod numbers;
mod numpy;
mod operators;
mod python;
mod random;
mod special;
pub mod teams;

pub use operators::Operation;

use std::f64::consts;

use granum_ir::{BUILTINS, BuiltinId, Const, Scalar};

use crate::eval::call::{Arguments, short_name};
use crate::fault::{Code, Outcome};
use crate::library::names::exception_name;
use crate::translator::Translator;
use crate::value::{Kind, Value};
use crate::{prelude, pykokkos};

/// NumPy's name for a function that has several. granum's array functions mean what NumPy's do.
fn numpy_name(name: &str) -> Option<String> {
    let own = name.strip_prefix("numpy.").or_else(|| name.strip_prefix("granum."))?;
    let usual = match own {
        "abs" => "absolute",
        "acos" | "acosh" | "asin" | "asinh" | "atan" | "atan2" | "atanh" => {
            &format!("arc{}", &own[1..])
        }
        "amax" => "max",
        "amin" => "min",
        "around" => "round",
        "asanyarray" => "asarray",
        "bitwise_not" => "invert",
        "conj" => "conjugate",
        "concat" => "concatenate",
        "row_stack" => "vstack",
        "fix" => "trunc",
        "mod" => "remainder",
        "pow" => "power",
        "trapz" => "trapezoid",
        "true_divide" => "divide",
        _ => own,
    };
    Some(format!("numpy.{usual}"))
}

impl Translator<'_, '_> {
    pub fn library_constant(&mut self, name: &str) -> Option<Value> {
        let value = match name.split_once('.').filter(|(module, _)| *module != "native")?.1 {
            "pi" => consts::PI,
            "e" => consts::E,
            "tau" => consts::TAU,
            "euler_gamma" => consts::EULER_GAMMA,
            "inf" => f64::INFINITY,
            "nan" => f64::NAN,
            _ => return None,
        };
        Some(Value::weak(self.ir.exprs().constant(Const::float(Scalar::F64, value))))
    }

    pub fn library_attribute(&mut self, base: &str, name: &str) -> Outcome<Value> {
        let qualified = format!("{base}.{name}");
        let constant = self.library_constant(&qualified);
        if let Some(value) = constant.or_else(|| pykokkos::math_from_c(&qualified)) {
            return Ok(value);
        }
        if ufunc_arity(base) == Some(2)
            && let Some(method) = self.prelude_item(&format!("ufunc_{name}"))
        {
            return Ok(Value::group(Kind::Method, [method, Value::known(base)]));
        }
        // The prelude may use what the running Python lacks, such as `math.fma`.
        let is_users = self.frames.is_user_code();
        match self.imports.known(base).filter(|_| is_users) {
            _ if name == "type" && self.number_type(&Value::known(base)).is_some() => {
                Ok(Value::known(base))
            }
            _ if qualified == "builtins.object.__setattr__" => Ok(Value::known(&qualified)),
            Some(object) => match self.host.attribute(object, name) {
                Some(found) => self.import(found, name),
                None => {
                    let known = self.host.resolver().attribute_names(object);
                    Err(self.no_attribute(&Value::known(base), name, known))
                }
            },
            None => Ok(Value::known(&qualified)),
        }
    }

    pub fn call_library(&mut self, name: &str, mut arguments: Arguments) -> Outcome<Value> {
        if let ("method.join", Some(&Value::Accumulator(at))) = (name, arguments.positional.first())
        {
            arguments.positional.remove(0);
            arguments.has_receiver = false;
            return self.call_join(at, arguments).map(|()| Value::None);
        }
        for value in arguments
            .positional
            .iter_mut()
            .chain(arguments.keywords.iter_mut().map(|(_, value)| value))
        {
            *value = self.plain(value.clone())?;
            let takes_lists =
                name.ends_with("stack") || name.contains("concat") || name == "numpy.ndim";
            if value.is_growing() && name.starts_with("numpy.") && !takes_lists {
                *value = self.as_operand(value)?;
            }
            // To NumPy these are all tuples, whose constants stay constants.
            if name.starts_with("numpy.") {
                let items =
                    value.parts(Kind::List).filter(|_| value.rank() == 1 || self.is_whole());
                let tuple = items.map(|items| Value::group(Kind::Tuple, items.to_vec()));
                *value = tuple.or_else(|| self.as_tuple(value)).unwrap_or_else(|| value.clone());
            }
        }
        if let Some(output) = take_output(name, &mut arguments) {
            let result = self.call_library(name, arguments)?;
            return self.store_output(&output, &result);
        }
        let callee = Value::known(name);
        if let Some(ty) = self.number_type(&callee) {
            return self.call_type(name, ty, arguments);
        }
        for name in [Some(name.to_owned()), numpy_name(name)].into_iter().flatten() {
            for module in [
                Self::natives,
                Self::python,
                Self::numbers,
                Self::numpy,
                Self::operators,
                Self::atomics,
                Self::teams,
                Self::random,
                Self::special,
            ] {
                if let Some(result) = module(self, &name, &mut arguments)? {
                    return Ok(result);
                }
            }
            if let Some(function) = self.prelude_item(&name.replace('.', "_")) {
                return self.call(&function, arguments);
            }
        }
        match self.as_class(&callee) {
            Some(class) => self.construct(class, arguments),
            None => Err(unavailable(name)),
        }
    }

    /// Stores a result in `out`, and gives that.
    pub fn store_output(&mut self, output: &Value, result: &Value) -> Outcome<Value> {
        let output = self.in_memory(output)?;
        if !matches!(output, Value::View(_)) {
            return Err(self.mismatch(&output, "an array for `out`"));
        }
        self.refuse_truncation(&output, result)?;
        self.store(&output, result).map(|()| output)
    }
}

/// The number of inputs of one of NumPy's ufuncs.
fn ufunc_arity(name: &str) -> Option<usize> {
    let name = numpy_name(name).filter(|_| name.starts_with("numpy."))?;
    let arity =
        BuiltinId::from_python(&name).map(|it| it.row().arity).or_else(|| operators::arity(&name));
    arity.or(match &name["numpy.".len()..] {
        "square" | "reciprocal" | "conjugate" | "logical_not" => Some(1),
        "logical_and" | "logical_or" | "logical_xor" | "float_power" | "lcm" | "ldexp" => Some(2),
        _ => None,
    })
}

/// Takes `out` from a call of one of NumPy's functions. Ufuncs and a few others may have it by position.
fn take_output(name: &str, arguments: &mut Arguments) -> Option<Value> {
    let arity = match name.strip_prefix("numpy.")? {
        "dot" | "matmul" | "round" | "around" => Some(2),
        "clip" => Some(3),
        _ => ufunc_arity(name),
    };
    let by_position = arguments.positional.len() == arity.map_or(usize::MAX, |arity| arity + 1);
    let output =
        if by_position { arguments.positional.pop() } else { arguments.take_keyword("out") };
    output.filter(|output| *output != Value::None)
}

fn unavailable(name: &str) -> crate::fault::Stop {
    let help = match name {
        _ if name.starts_with("numpy.random.") => "use `pk.Random(seed, stream)`",
        "granum.TeamPolicy" => "launch teams from Python, and pass their arrays to this function",
        "builtins.map" | "builtins.filter" => "use a generator expression or a loop",
        "builtins.dict" | "builtins.set" | "builtins.frozenset" => {
            "use a tuple, a namedtuple or a dataclass"
        }
        _ if exception_name(&Value::known(name)).is_some() => {
            "an exception can only be made in a `raise` statement"
        }
        _ => "call it outside the kernel and pass the result, or write it as a Python function",
    };
    let (module, own) = name.rsplit_once('.').unwrap_or(("", name));
    let rows = BUILTINS.iter().flat_map(|row| row.python.iter().copied());
    let siblings = rows.filter_map(|known| known.strip_prefix(module)?.strip_prefix('.'));
    let fault =
        Code::Unsupported.says(format!("a kernel cannot call `{}`", short_name(name))).help(help);
    if module == "builtins" {
        fault
    } else {
        fault.suggest(own, siblings.chain(prelude::functions_of(module)))
    }
}

/// Takes the arguments of a call that a module has recognised.
fn taken(arguments: &mut Arguments) -> Arguments {
    std::mem::take(arguments)
}
