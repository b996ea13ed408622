//! What a Python expression stands for during translation.
//!
//! A value's structure is known now; only its *leaves*, which are IR expressions, wait for run time.

use std::rc::Rc;

use granum_ir::{ArrayId, Descriptor, ExprId, Id, Level};

use crate::HostId;
use crate::state::places::PlaceId;
use crate::state::records::Object;

pub type ObjectId = Id<Object>;

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    /// The result of a mistake, or something that only a running program could tell.
    Unknown,
    None,
    Num(Num),
    Text(Rc<str>),
    /// Something that consists of other values and cannot change.
    Group(Kind, Rc<[Value]>),
    View(Rc<View>),
    /// A record that the kernel made.
    Object(ObjectId),
    /// A position in `Translator::functions`.
    Function(usize),
    /// A position in `Translator::generators`.
    Generator(usize),
    /// A position in `Translator::accumulators`.
    Accumulator(usize),
    /// Something of a library that granum knows, by its qualified name.
    Known(Rc<str>),
    /// A module, class, instance or other object of the running program.
    Host(HostId),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Num {
    pub expr: ExprId,
    pub weak: bool,
    /// The exact value of an integer made of literals alone, which adapts even to a narrower integer.
    pub literal: Option<i128>,
    /// For a constant, the numbers of the host that it was computed from: one bit for each entry of
    /// `Inputs::constants`, and the last bit for all later ones.
    pub origins: u64,
}

impl Num {
    pub fn new(expr: ExprId, weak: bool) -> Self {
        Self { expr, weak, literal: None, origins: 0 }
    }
}

/// What a [`Value::Group`] is, and its parts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Tuple,
    /// A list that has no name yet, or one that holds more than numbers.
    List,
    /// A list of references to lists or arrays, by its row in a pool: see `data::pools`.
    Rows {
        pool: usize,
        rank: usize,
    },
    /// A list whose length can change, by the address of its header: see `data::growing`.
    Growing {
        list: usize,
        rank: usize,
    },
    /// A NumPy array that has no name yet, by its first axis.
    Array,
    /// An array that is not computed yet: see `data::deferred`.
    Deferred,
    /// The rule of a deferred array whose function takes its operands' elements.
    Mapping(PlaceId),
    /// The rule of a deferred array whose function takes each element's index.
    Tabulation(PlaceId),
    /// The rule of a deferred array that has a name: see `data::naming`.
    Name(usize),
    /// Two floats of one type.
    Complex,
    /// Whether there is a value rather than `None`, then the value.
    Optional,
    /// Start, stop and step.
    Range,
    /// Start, stop and step, each possibly `None`.
    Slice,
    /// An iterable and the first count.
    Enumerate,
    Zip,
    Reversed,
    /// A function and its first argument.
    Method,
    /// A function, a tuple of its first arguments, and the name and value of each keyword.
    Partial,
    /// The receiver of the method that called `super()`.
    Super,
    /// A type and its subscripts.
    Generic,
    /// One of several strings, by its position in `Translator::labels`.
    Label,
    /// Values whose text is put together.
    Concatenation,
    /// A call of `str.format`: the template, a tuple of arguments, and the keywords of the last ones.
    Formatted,
    /// The two operands of a string's `%`.
    Converted,
    /// The rank in the league.
    Team,
    /// Begin and end of each axis.
    TeamRange(Level),
    /// The argument of `pk.single`.
    Once(Level),
    /// The level.
    Scratch {
        per_thread: bool,
    },
}

/// Some of the elements of an array.
#[derive(Clone, Debug, PartialEq)]
pub struct View {
    pub name: Rc<str>,
    pub store: Store,
    /// For an array in the heap.
    pub root: Option<Root>,
    /// Where the first element lies, for each axis of the store.
    pub origin: Vec<ExprId>,
    pub axes: Vec<Axis>,
    /// What Python would hold: [`Kind::Array`], [`Kind::List`] or [`Kind::Tuple`].
    pub kind: Kind,
    pub weak: bool,
    pub atomic: bool,
    /// As [`Num::origins`], for the bounds of the slices that made it.
    pub origins: u64,
}

/// The array in the heap that a view is part of.
#[derive(Clone, Debug, PartialEq)]
pub struct Root {
    pub descriptor: Descriptor,
    pub birth: Birth,
    /// Whether a join made it of views with unlike axes, each of which it took as a whole array.
    pub is_rebased: bool,
}

/// What is known now of where some memory came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Birth {
    Unknown,
    Argument,
    /// Some allocation, where paths have joined.
    Allocated,
    /// The allocations of a translation are numbered in order.
    Allocation(usize),
}

impl Birth {
    pub fn may_be(self, other: Self) -> bool {
        self == other
            || matches!(
                (self.min(other), self.max(other)),
                (Self::Unknown, _) | (Self::Allocated, _)
            )
    }

    pub fn join(self, other: Self) -> Self {
        match (self.min(other), self.max(other)) {
            (Self::Argument, Self::Argument) => Self::Argument,
            (Self::Unknown | Self::Argument, _) => Self::Unknown,
            // The same allocation in another trip of a loop is other memory.
            _ => Self::Allocated,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Axis {
    /// The axis of the store that this one runs along.
    pub along: usize,
    pub step: ExprId,
    pub length: ExprId,
    /// The length that a slice has unless the array ends first.
    pub nominal: Option<usize>,
    /// For an axis of a distributed view, the first position that is stored and their number.
    pub held: Option<[ExprId; 2]>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Store {
    /// The one of `arrays` whose id is `which`. Several are possible where paths have joined.
    Numbers {
        arrays: Vec<ArrayId>,
        which: ExprId,
    },
    Complex([ArrayId; 2]),
    /// A structured array and its fields.
    Records(HostId, Rc<[(String, Vec<usize>)]>),
}

/// Where a leaf lies in a value. Leaves in the same place of one variable share a local.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Path(u64);

impl Path {
    pub fn child(self, position: usize) -> Self {
        Self(self.0.wrapping_mul(0x9E37_79B9_7F4A_7C15).rotate_left(29) ^ (position as u64 + 1))
    }
}

impl View {
    pub fn leaves_mut(&mut self) -> impl Iterator<Item = &mut ExprId> {
        let which = match &mut self.store {
            Store::Numbers { which, .. } => Some(which),
            _ => None,
        };
        let axes = self.axes.iter_mut().flat_map(|axis| {
            [&mut axis.step, &mut axis.length].into_iter().chain(axis.held.iter_mut().flatten())
        });
        let root = self.root.iter_mut().flat_map(|root| root.descriptor.words_mut());
        self.origin.iter_mut().chain(axes).chain(which).chain(root)
    }

    pub fn leaves(&self) -> Vec<ExprId> {
        self.clone().leaves_mut().map(|leaf| *leaf).collect()
    }

    pub fn lengths(&self) -> Vec<ExprId> {
        self.axes.iter().map(|axis| axis.length).collect()
    }

    pub fn birth(&self) -> Birth {
        self.root.as_ref().map_or(Birth::Unknown, |root| root.birth)
    }

    /// The name, such that a failure's text does not take part of it for a placeholder.
    pub fn name_in_failure(&self) -> String {
        self.name.replace("{}", "{ }")
    }

    pub fn arrays(&self) -> &[ArrayId] {
        match &self.store {
            Store::Numbers { arrays, .. } => arrays,
            Store::Complex(parts) => parts,
            Store::Records(..) => &[],
        }
    }
}

impl Value {
    pub fn group(kind: Kind, parts: impl IntoIterator<Item = Value>) -> Self {
        Self::Group(kind, parts.into_iter().collect())
    }

    pub fn known(name: &str) -> Self {
        Self::Known(name.into())
    }

    pub fn weak(expr: ExprId) -> Self {
        Self::Num(Num::new(expr, true))
    }

    /// The parts of a group of this kind.
    pub fn parts(&self, wanted: Kind) -> Option<&[Value]> {
        match self {
            Self::Group(kind, parts) if *kind == wanted => Some(parts),
            _ => None,
        }
    }

    /// For a tuple, list or array, which of these it is.
    pub fn sequence_kind(&self) -> Option<Kind> {
        match self {
            Self::Group(kind @ (Kind::Tuple | Kind::List | Kind::Array), _) => Some(*kind),
            Self::Group(Kind::Deferred, _) => Some(Kind::Array),
            Self::Group(Kind::Rows { .. } | Kind::Growing { .. }, _) => Some(Kind::List),
            Self::View(view) if !view.axes.is_empty() => Some(view.kind),
            _ => None,
        }
    }

    /// The number of axes that NumPy would see.
    pub fn rank(&self) -> usize {
        match self {
            Self::View(view) => view.axes.len(),
            Self::Group(Kind::Rows { rank, .. } | Kind::Growing { rank, .. }, _) => *rank,
            Self::Group(Kind::Deferred, _) => {
                self.deferred().map_or(0, |deferred| deferred.shape.len())
            }
            Self::Group(_, items) if self.sequence_kind().is_some() => {
                1 + items.first().map_or(0, Self::rank)
            }
            _ => 0,
        }
    }

    pub fn tuple(numbers: impl IntoIterator<Item = ExprId>) -> Self {
        Self::group(Kind::Tuple, numbers.into_iter().map(Self::weak))
    }

    pub fn is_array(&self) -> bool {
        self.sequence_kind() == Some(Kind::Array)
    }

    pub fn is_growing(&self) -> bool {
        matches!(self, Self::Group(Kind::Growing { .. }, _))
    }

    /// Whether this is the copy of a list that a whole function was given.
    pub fn is_list_argument(&self) -> bool {
        matches!(self, Self::View(view) if view.kind == Kind::List && view.root.is_some())
    }

    /// Whether this is a list whose length is known only at run time.
    pub fn is_open_list(&self) -> bool {
        self.is_growing() || self.is_list_argument()
    }

    pub fn is_range(&self) -> bool {
        self.parts(Kind::Range).is_some()
    }

    pub fn is_complex(&self) -> bool {
        self.parts(Kind::Complex).is_some()
    }

    /// The same structure with other leaves. No number in it is a literal, except as an operand
    /// of a deferred array.
    pub fn map_leaves(&self, path: Path, map: &mut impl FnMut(Path, ExprId) -> ExprId) -> Self {
        match self {
            Self::Num(num) => Self::Num(Num { expr: map(path, num.expr), literal: None, ..*num }),
            Self::Group(kind, parts) => {
                let mapped = |(at, part): (usize, &Self)| match part {
                    Self::Num(Num { literal: Some(_), .. }) if *kind == Kind::Deferred => {
                        part.clone()
                    }
                    _ => part.map_leaves(path.child(at), map),
                };
                self.with_parts(parts.iter().enumerate().map(mapped).collect())
            }
            Self::View(view) => {
                let mut view = View::clone(view);
                for (at, leaf) in view.leaves_mut().enumerate() {
                    *leaf = map(path.child(at), *leaf);
                }
                view.into()
            }
            _ => self.clone(),
        }
    }

    /// A group of the same kind. With the same parts it is the same object, which `+=` can tell.
    pub fn with_parts(&self, parts: Rc<[Self]>) -> Self {
        match self {
            Self::Group(kind, own) if *kind != Kind::List || *own != parts => {
                Self::Group(*kind, parts)
            }
            _ => self.clone(),
        }
    }

    pub fn leaves(&self) -> Vec<ExprId> {
        match self {
            Self::Num(num) => vec![num.expr],
            Self::Group(_, parts) => parts.iter().flat_map(Self::leaves).collect(),
            Self::View(view) => view.leaves(),
            _ => Vec::new(),
        }
    }

    /// The views that this value consists of.
    pub fn views(&self) -> Vec<&View> {
        match self {
            Self::Group(_, parts) => parts.iter().flat_map(Self::views).collect(),
            Self::View(view) => vec![view],
            _ => Vec::new(),
        }
    }

    /// How many values this one consists of, counting no further than `limit`.
    pub fn weight(&self, limit: usize) -> usize {
        let Self::Group(_, parts) = self else { return 1 };
        let mut total = 1;
        for part in parts.iter() {
            if total >= limit {
                break;
            }
            total += part.weight(limit - total);
        }
        total
    }
}

impl From<Num> for Value {
    fn from(num: Num) -> Self {
        Self::Num(num)
    }
}

impl From<View> for Value {
    fn from(view: View) -> Self {
        Self::View(Rc::new(view))
    }
}
