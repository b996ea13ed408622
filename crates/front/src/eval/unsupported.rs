//! The Python that a kernel cannot contain, and what to write instead.

use rustpython_parser::ast::{Constant, Expr, Stmt};

use crate::fault::{Code, Stop};

const NO_ASYNC: &str = "a kernel runs to its end without waiting; use the plain form";
const NO_DICTS: &str = "use a tuple indexed by number, a namedtuple or a dataclass";
const NO_SETS: &str = "use a tuple; `x in (1, 2)` works";

fn refuse((what, help): (&str, &str)) -> Stop {
    Code::Unsupported.says(format!("a kernel cannot contain {what}")).help(help)
}

pub fn statement(stmt: &Stmt) -> Stop {
    refuse(match stmt {
        Stmt::Try(_) | Stmt::TryStar(_) => (
            "a `try` statement",
            "test for the case with `if`, or catch the exception around the launch",
        ),
        Stmt::With(_) => ("a `with` statement", "put the `with` around the launch"),
        Stmt::Match(_) => ("a `match` statement", "use `if` and `elif`"),
        Stmt::Delete(_) => (
            "a `del` statement",
            "remove it, since memory is freed by itself; in a `jit` function, `pop` takes an item from a list",
        ),
        Stmt::ClassDef(_) => {
            ("a class definition", "define the class outside; the kernel can still make instances")
        }
        Stmt::Import(_) | Stmt::ImportFrom(_) => {
            ("this `import`", "import it at the top of the file")
        }
        Stmt::TypeAlias(_) => ("a `type` statement", "define the alias at the top of the file"),
        Stmt::AsyncFunctionDef(_) => ("an `async def`", NO_ASYNC),
        Stmt::AsyncFor(_) => ("an `async for`", NO_ASYNC),
        Stmt::AsyncWith(_) => ("an `async with`", NO_ASYNC),
        Stmt::Raise(raise) if raise.exc.is_none() => {
            ("a bare `raise`", "name the exception: `raise ValueError(\"text\")`")
        }
        Stmt::Raise(_) => ("`raise ... from`", "remove the `from` part"),
        _ => ("this statement", "move it out of the kernel"),
    })
}

pub fn expression(expr: &Expr) -> Stop {
    refuse(match expr {
        Expr::Dict(_) => ("a dict", NO_DICTS),
        Expr::DictComp(_) => ("a dict comprehension", NO_DICTS),
        Expr::Set(_) => ("a set", NO_SETS),
        Expr::SetComp(_) => ("a set comprehension", NO_SETS),
        Expr::Await(_) => ("`await`", NO_ASYNC),
        Expr::Yield(_) => ("`yield`", "store each value in an array, or return a tuple"),
        Expr::YieldFrom(_) => ("`yield from`", "store each value in an array, or return a tuple"),
        Expr::Starred(_) => ("a starred expression here", "unpack into a tuple, a list or a call"),
        Expr::Constant(constant) if matches!(constant.value, Constant::Int(_)) => {
            ("an integer of more than 127 bits", "write it as a float")
        }
        Expr::Constant(_) => ("a bytes literal", "pass the bytes as a uint8 array"),
        _ => ("this expression", "compute it outside the kernel and pass the result"),
    })
}
