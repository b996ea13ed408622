//! What the front end asks of the running Python program, and what it answers with.
//!
//! A translation depends on nothing but the answers it was given. So the host records each
//! question, and may reuse the translation for as long as the answers stay the same.

use std::sync::OnceLock;

use granum_ir::{Arena, Const, Diagnostic, Kernel, Options, Piece, Reducer, Scalar, Source};

use crate::function::Interface;
use crate::function::decoration::Decoration;
use crate::types::{Half, RealType};

/// Tries a format in Python, on any numbers of the right types, and gives Python's objection.
///
/// The answer depends on no program, so one function serves launches and `check` alike. Until it is
/// set, a bad format fails only when its text is shown.
pub static FORMAT_CHECK: OnceLock<fn(&Piece) -> Option<String>> = OnceLock::new();

/// A way to reach a Python object: an argument, or a path of names and items from one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct HostId(pub u32);

pub trait Resolver: Send {
    fn describe(&mut self, object: HostId) -> Host;

    /// What `name` means inside `function`: a closure variable or a global, but no built-in.
    fn outer(&mut self, function: HostId, name: &str) -> Option<HostId>;

    /// The names that `outer` knows, for suggestions.
    fn outer_names(&mut self, function: HostId) -> Vec<String>;

    /// `getattr(object, name)`, except that a property gives a [`Host::Property`] and does not run.
    /// A field of a structured array and `.real` and `.imag` of a complex one are arrays.
    fn attribute(&mut self, object: HostId, name: &str) -> Option<HostId>;

    /// The names that `attribute` knows, for suggestions.
    fn attribute_names(&mut self, object: HostId) -> Vec<String>;

    /// An item of a [`Host::Sequence`].
    fn item(&mut self, sequence: HostId, position: usize) -> HostId;

    /// The default value of a function's parameter.
    fn default(&mut self, function: HostId, parameter: &str) -> Option<HostId>;

    /// A parameter's annotation as Python evaluated it. Asked only where the source uses a name
    /// that the function did not capture.
    fn annotation(&mut self, _function: HostId, _parameter: &str) -> Option<HostId> {
        None
    }

    /// The present extent of an array along an axis, if it is at most `limit`.
    fn extent(&mut self, _array: HostId, _axis: usize, _limit: usize) -> Option<usize> {
        None
    }

    /// Whether the present value of a number that is no constant [`Const::exceeds_float32`].
    fn exceeds_float32(&mut self, _number: HostId) -> bool {
        false
    }

    /// The present value of a number, to be compiled in.
    fn number(&mut self, _object: HostId) -> Option<Const> {
        None
    }

    /// Whether a function is decorated with `@pk.workunit`.
    fn is_workunit(&mut self, _function: HostId) -> bool {
        false
    }

    /// What `pk.jit` or one of its kin says of a function.
    fn decoration(&mut self, _function: HostId) -> Option<Decoration> {
        None
    }

    /// What a whole function may assume of an array.
    fn facts(&mut self, _array: HostId) -> ArrayFacts {
        ArrayFacts::default()
    }

    /// A new 1-D array with the items of a list, if it has some and they are all floats or all
    /// integers. Unlike a [`Host::Sequence`], that serves lists of any length.
    fn list_as_array(&mut self, _object: HostId) -> Option<HostId> {
        None
    }

    /// Whether a class's attribute is a `staticmethod`.
    fn is_static(&mut self, _class: HostId, _name: &str) -> bool {
        false
    }

    /// The `default_factory` of a dataclass's field.
    fn default_factory(&mut self, _class: HostId, _field: &str) -> Option<HostId> {
        None
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ArrayFacts {
    pub is_read_only: bool,
    /// Whether its elements are adjacent along the last axis.
    pub has_unit_stride: bool,
    /// The length of its rows, if they are as short as a point's coordinates.
    pub short_rows: Option<usize>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Host {
    None,
    Text(String),
    Number {
        ty: Scalar,
        /// A Python `bool`, `int` or `float`, as opposed to a NumPy scalar.
        weak: bool,
        /// The value, if it may be compiled in. Otherwise the number becomes a kernel input.
        constant: Option<Const>,
    },
    /// Its parts are the attributes `real` and `imag`.
    Complex {
        weak: bool,
    },
    Array {
        element: ElementType,
        rank: usize,
        atomic: bool,
    },
    /// A tuple or list. A namedtuple is an `Instance`.
    Sequence {
        length: usize,
    },
    /// Its bounds are the attributes `start`, `stop` and `step`.
    Range,
    /// A Python function. A `@pk.workunit`, `@pk.function` or `numba.njit` is seen through.
    Function(Result<FunctionSource, NoSource>),
    /// A bound method.
    Method {
        function: HostId,
        receiver: HostId,
    },
    /// A `functools.partial`.
    Partial {
        function: HostId,
        /// A [`Host::Sequence`].
        positional: HostId,
        keywords: Vec<(String, HostId)>,
    },
    /// A property of an instance or a class.
    Property {
        getter: HostId,
    },
    /// Something of `builtins`, `math`, `cmath`, `numpy`, `typing` or `granum` that is not plain
    /// data, the modules included, by its qualified name however it was imported: `math`,
    /// `math.sin`, `numpy.arcsin`, `numpy.float32`, `granum.atomic_add`, `granum.View1D`.
    Known(String),
    /// A subscripted type held in a variable, such as `Vector = pk.View1D[float]`.
    Generic {
        origin: HostId,
        arguments: Vec<HostId>,
    },
    Module {
        name: String,
    },
    Class(Class),
    /// An object of a user's class, whose fields are attributes. An enum's member has `value`.
    Instance {
        class: HostId,
    },
    /// Anything else, by the name of its type or another phrase for an error message.
    Opaque(String),
}

#[derive(Clone, Debug, PartialEq)]
pub enum ElementType {
    Scalar(Scalar),
    Half(Half),
    /// Of two floats of this type.
    Complex(Scalar),
    /// A structured type, by its field names. A field with a shape has that many more axes.
    Record(Vec<(String, Vec<usize>)>),
}

impl From<RealType> for ElementType {
    fn from(ty: RealType) -> Self {
        match ty {
            RealType::Scalar(scalar) => Self::Scalar(scalar),
            RealType::Half(half) => Self::Half(half),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct FunctionSource {
    /// Equal for two paths to one function, within one translation.
    pub identity: u64,
    /// The whole lines that hold the function, with their indentation.
    pub source: Source,
    /// The bytes of the `def` statement without its decorators, or of the `lambda` expression.
    pub start: u32,
    pub end: u32,
}

/// A function whose text cannot be had.
#[derive(Clone, Debug, PartialEq)]
pub struct NoSource {
    pub name: String,
    pub filename: String,
    pub line: u32,
    pub reason: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Class {
    /// Equal for two paths to one class, within one translation.
    pub identity: u64,
    pub name: String,
    pub kind: ClassKind,
    /// In order: of a namedtuple or dataclass, its fields; of any other class, the attributes that
    /// its `__init__` (or a base's) assigns with an annotation.
    pub fields: Vec<Field>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClassKind {
    /// Built by its own `__init__`: a functor, a workload, a `classtype` or any plain class.
    Plain,
    Dataclass,
    NamedTuple,
    Enum,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Field {
    pub name: String,
    /// The number type that its annotation names, if it names one, and whether that is weak.
    pub declared: Option<(Scalar, bool)>,
    /// Whether its annotation is `pk.real`, or a view of that.
    pub is_real: bool,
    /// A dataclass's options `init`, `kw_only` and `compare`.
    pub is_parameter: bool,
    pub is_keyword_only: bool,
    pub is_compared: bool,
    pub default: Option<HostId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Pattern {
    For,
    Reduce,
    Scan,
    /// A scan's total alone: a reduction in which the flag of the final pass is false.
    ScanTotal,
    /// A reduction if the workunit has an annotated accumulator, otherwise a plain loop.
    ForOrReduce,
}

#[derive(Clone, Debug)]
pub struct Request {
    pub pattern: Pattern,
    /// The number of indices; 1 for teams.
    pub rank: usize,
    pub has_teams: bool,
    pub options: Options,
    /// Each iteration runs these in order. The last one owns the accumulators.
    pub calls: Vec<Call>,
}

#[derive(Clone, Debug)]
pub struct Call {
    /// A [`Host::Function`] or [`Host::Method`]. In a reduction, it may return the accumulator's
    /// new value.
    pub workunit: HostId,
    /// Arguments for the parameters after the indices, accumulators and flag.
    pub positional: Vec<HostId>,
    pub keywords: Vec<(String, HostId)>,
    /// An array that takes the workunit's result at the iteration's index.
    pub output: Option<HostId>,
    /// The initial value of a reduction or scan. The host joins it with the result.
    pub initial: Option<HostId>,
    /// For a scan that goes on from another: the first index, then the parts of the total so far.
    /// The range starts one index sooner, where that total is joined in.
    pub carry: Option<HostId>,
    /// Whether a derivative will be taken, so that loops are better than calls of NumPy.
    pub is_differentiated: bool,
}

impl Call {
    pub fn of(workunit: HostId) -> Self {
        let (positional, keywords, output, initial, carry) = Default::default();
        Self { workunit, positional, keywords, output, initial, carry, is_differentiated: false }
    }
}

/// What chose an accumulator's reducer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// An annotation such as `pk.Max[T]`.
    Annotation,
    /// The launch's `reducer=`.
    Keyword,
    /// What the body does with a plain accumulator.
    Body,
}

/// One accumulator parameter, for the host to make a result of its parts.
#[derive(Clone, Debug)]
pub struct Reduction {
    pub name: String,
    /// The line of its function.
    pub line: u32,
    pub origin: Origin,
    /// The name of the `reducer=`, which may stand for two of the IR's reducers.
    pub keyword: Option<&'static str>,
    pub reducer: Reducer,
    pub ty: Scalar,
    /// Whether what the function returns is the accumulator's new value.
    pub takes_result: bool,
}

/// A reason to doubt a launch's result.
#[derive(Clone, Debug)]
pub struct Warning {
    pub diagnostic: Diagnostic,
    /// Whether the result is right when the indices run one after another.
    pub needs_parallel: bool,
}

/// What a translation tells the host about results.
#[derive(Clone, Debug, Default)]
pub struct Notes {
    /// The kernel's own accumulators.
    pub reductions: Vec<Reduction>,
    /// Those of nested patterns. Of two for one parameter, the later holds.
    pub nested: Vec<Reduction>,
    pub warnings: Vec<Warning>,
    /// The initial value, if a keyword that names the accumulator gave it.
    pub initial: Option<HostId>,
}

#[derive(Debug, Default)]
pub struct Outline {
    pub notes: Notes,
    /// What the warnings point into.
    pub sources: Arena<Source>,
}

#[derive(Clone, Debug)]
pub struct Translation {
    pub kernel: Kernel,
    /// Where each of the kernel's inputs comes from. The host converts it to the input's type.
    pub inputs: Vec<HostId>,
    /// Where each of the kernel's input arrays comes from.
    pub arrays: Vec<HostId>,
    /// Numbers whose values shaped the kernel, such as the length of a local array. They must
    /// stay constants even after they are seen to change.
    pub pinned: Vec<HostId>,
    pub notes: Notes,
    /// Of a whole function.
    pub interface: Interface,
}

#[derive(Debug)]
pub enum Refusal {
    /// The code is not a valid kernel: a `TranslationError`. There is at least one diagnostic.
    Invalid { diagnostics: Vec<Diagnostic>, sources: Arena<Source> },
    /// The workunit itself has no source: a `TranslationError`.
    NoSource(NoSource),
    /// The arguments do not fit the parameters: a `TypeError` with this text.
    Argument(String),
}
