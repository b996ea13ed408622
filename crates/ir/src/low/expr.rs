//! Expressions of the low IR. Unlike a kernel's, they may read memory.

use std::rc::Rc;

use super::{Type, Variable};
use crate::{BuiltinId, Const, Id};

/// A variable, a field of the argument struct, or the address of an array.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Var {
    pub id: Id<Variable>,
    pub ty: Type,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Expr {
    pub ty: Type,
    pub node: Node,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Node {
    /// The same number in every lane. For a pointer it is zero.
    Const(Const),
    Var(Var),
    Op(Op, Rc<[Expr]>),
}

/// Unless it says otherwise, an operation takes operands of its own type, and works lane by lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Op {
    // The machine's arithmetic. A signed result must fit, and an integer divisor must not be zero.
    Neg,
    Add,
    Sub,
    Mul,
    /// Integers round towards zero.
    Div,
    Rem,
    /// The count is an integer scalar of any type, below the width.
    Shl,
    Shr,
    /// Logical on a boolean, bitwise on an integer.
    Not,
    And,
    Or,
    Xor,
    /// Of integers.
    Min,
    Max,

    // Python's arithmetic, as `Const::binary` defines it.
    WrappingAdd,
    WrappingSub,
    WrappingMul,
    /// The count is as for `Shl`.
    WrappingShl,
    /// Shifts by a count of any size.
    UnboundedShl,
    UnboundedShr,
    FloorDiv(Divisor),
    Mod(Divisor),
    Pow,
    /// A float to the power of this many halves: 3, 5, -1, -3 or -5.
    HalfPow(i8),
    /// Python's `min` and `max`, which keep the first operand on a tie or a NaN.
    Lesser,
    Greater,
    Builtin(BuiltinId),

    // Conditions. A comparison gives its operands' `Type::truth`.
    Eq,
    Ne,
    Lt,
    Le,
    /// These two evaluate their second boolean only if the first does not decide.
    AndThen,
    OrElse,
    /// Condition, value if true, value if false. Of scalars, only the chosen one is evaluated.
    Select,
    /// Its boolean operand, with the hint that it is seldom true.
    Rare,

    // Conversions to the expression's own type.
    /// C's conversion. It also goes between pointers, and between a pointer and a uint64.
    Convert,
    /// The same bits.
    Bitcast,
    /// From a float to a 64-bit integer, as `Const::float` defines it for every value.
    Truncate,

    // Vectors.
    /// A scalar in every lane.
    Splat,
    /// One scalar for each lane.
    Compose,
    /// A vector, and the number of the lane to take.
    Lane,
    /// Neighbouring lanes, from this one on.
    Slice(usize),
    /// Whether any lane of a mask is set.
    Any,

    // Memory and work-items.
    /// A pointer, and the number of elements to move it by.
    Offset,
    Load(Access),
    /// Takes an address and a value, and gives what the address held.
    Atomic(AtomicOp, Order),
    /// A uint64.
    Query(Query),
    /// Calls the runtime from a program. Takes the words that the two exchange and the number of the
    /// call, and gives a uint64 that is zero if the program must end.
    CallRuntime,

    // NVIDIA's own instructions.
    /// A uint32 or uint64 from another lane of the warp. Takes the value, which lane, and the mask
    /// of the lanes that take part.
    Shuffle(Shuffle),
    /// Whether a uint32 is other than zero in any lane of a mask.
    Vote,
    /// The 32 bits that start at a bit of a pair of words. Takes the low word, the high one and the
    /// bit.
    FunnelShift,
    /// `Convert` from int64 to int32, hidden from the compiler so that it is not undone.
    LowHalf,
    /// `Offset` by an int32, with its multiplication hidden from the compiler.
    WideOffset,
    /// The same with its addition hidden too.
    OpaqueOffset,
    /// `Convert` from a uint64 to a global pointer, which CUDA would take for any kind of pointer.
    ToGlobal,
    /// `Div` and a square root with no branch. The last operand points to a boolean, which they
    /// clear if an operand is too extreme for the result to be right.
    QuickDiv,
    QuickSqrt,
    /// The uint32 that locks an address, from CUDA's prelude.
    LockFor,
}

/// What is known of the divisor of an integer division.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Divisor {
    Unknown,
    Constant,
    PositiveConstant,
}

/// How a load or a store reaches memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Plain,
    /// A vector that is aligned only as its lanes are.
    Unaligned,
    /// The compiler may not drop or merge it.
    Volatile,
    /// A store that bypasses the cache.
    NonTemporal,
    /// An atomic load with acquire ordering, or an atomic store with release ordering.
    Ordered,
}

/// The atomics that devices have, on 32- and 64-bit integers. NVIDIA's also add floats.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AtomicOp {
    Add,
    Sub,
    Min,
    Max,
    And,
    Or,
    Xor,
    Exchange,
    /// The expected value comes before the new one.
    CompareExchange,
    /// Adds one, and wraps to zero after reaching the value. NVIDIA's only.
    Increment,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    Relaxed,
    Acquire,
    Release,
}

/// OpenCL's work-item functions. Launches have one axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Query {
    LocalId,
    GroupId,
    GroupCount,
    GlobalId,
    GlobalSize,
}

/// How a shuffle's operand names the lane to read from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shuffle {
    /// By its number.
    Index,
    /// By how far it is before this one.
    Up,
    /// By the bits in which its number differs from this one's.
    Butterfly,
}

impl Expr {
    /// Visits each variable that the expression reads.
    pub fn variables(&self, visit: &mut impl FnMut(Var)) {
        match &self.node {
            Node::Const(_) => {}
            Node::Var(var) => visit(*var),
            Node::Op(_, operands) => operands.iter().for_each(|operand| operand.variables(visit)),
        }
    }

    pub fn as_int(&self) -> Option<i128> {
        if let Node::Const(value) = self.node { value.as_int() } else { None }
    }
}
