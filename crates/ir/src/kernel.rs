//! A whole kernel and the things that its body names.

use smallvec::SmallVec;

use crate::{
    Accumulator, Arena, Block, Const, Exit, Expr, ExprId, Exprs, Id, Scalar, Source, Span, Stmt,
};

pub type LocalId = Id<Local>;
pub type InputId = Id<Input>;
pub type ArrayId = Id<Array>;
pub type MessageId = Id<Message>;

#[derive(Clone, Debug)]
pub struct Kernel {
    /// The workunit's Python name. Like all names here it is any text, and need not be unique.
    pub name: String,
    /// The workunit's `def` line.
    pub span: Span,
    pub options: Options,
    /// The iteration's position, an int64 per axis; for teams, the rank in the league.
    /// The body does not assign these.
    pub indices: Vec<LocalId>,
    pub has_teams: bool,
    /// These keep their value from one iteration to the next. Empty in a plain loop.
    pub accumulators: Vec<Accumulator>,
    /// The flag of a scan, which the body does not assign.
    pub final_pass: Option<LocalId>,
    /// Where the user first asks for float64 by name, and not through Python's `float`.
    pub explicit_float64: Option<Span>,
    pub layout: Layout,
    pub body: Block,
    /// What the passes and the schedule did to its loops, and what they could not do.
    pub remarks: Vec<Remark>,
    pub exprs: Exprs,
    pub locals: Arena<Local>,
    pub inputs: Arena<Input>,
    pub arrays: Arena<Array>,
    pub exits: Arena<Exit>,
    pub messages: Arena<Message>,
    pub sources: Arena<Source>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Options {
    pub check_bounds: bool,
    pub fastmath: bool,
    /// Whether `a * b + c` may round once. If not, the order of every sum also depends on its range
    /// alone, so that fusing operations into a kernel changes no bit of the result.
    pub contract: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self { check_bounds: true, fastmath: false, contract: true }
    }
}

/// What passes may suppose of the memory of a launch's arrays. The default supposes nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Layout {
    /// No array that is written shares memory with another.
    pub is_disjoint: bool,
    /// The size of the range and every element's offset fit in 32 bits.
    pub is_narrow: bool,
    /// For each of the launch's arrays, the axis along which its elements are adjacent.
    pub unit_axes: SmallVec<[Option<u8>; 16]>,
}

/// An optimisation remark, which `explain` shows beside the user's line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Remark {
    /// A loop, or the workunit's `def` line for the range.
    pub span: Span,
    /// The optimisation, as in "vectorised".
    pub topic: &'static str,
    /// How it was done, or what stood in the way.
    pub outcome: Result<String, String>,
}

#[derive(Clone, Debug)]
pub struct Local {
    pub name: String,
    pub ty: Scalar,
}

/// A number that each launch supplies.
#[derive(Clone, Debug)]
pub struct Input {
    pub name: String,
    pub ty: Scalar,
}

#[derive(Clone, Debug)]
pub struct Array {
    pub name: String,
    pub element: Scalar,
    pub rank: usize,
    pub storage: Storage,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Storage {
    /// Each launch supplies it, as this entry of [`crate::Launch::arrays`].
    Input(usize),
    /// Row-major and private to an iteration, which stores each element before loading it.
    Private { shape: Vec<usize> },
    /// Row-major and never written.
    Constant { shape: Vec<usize>, values: Vec<Const> },
    /// Shared by a team, or by the lanes of one thread. `level` is Kokkos' scratch level.
    Scratch { level: usize, per_thread: bool },
    /// One axis of at most this length, which a loop pass added. It outlives an iteration, and the
    /// schedule says where it lives.
    Temporary { length: usize },
    /// Any memory. Each element has a [`crate::Descriptor`], and the array gives only a type and a
    /// name, so two such arrays may hold the same element.
    Heap,
    /// Heap memory with the descriptor that [`crate::Service::Bind`] gave it, for one loop. There it
    /// is as good as an input: if it is written, no other array overlaps it.
    Bound { unit_axis: Option<usize> },
    /// One axis over the launch's workspace, in which work arrays lie.
    Work,
}

/// Text that the host puts together for a failure or a `print`. It never enters generated code.
#[derive(Clone, Debug)]
pub struct Message {
    pub kind: MessageKind,
    pub pieces: Vec<Piece>,
    pub span: Span,
    /// The calls that led to `span`, innermost first.
    pub callers: Vec<Span>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum MessageKind {
    Output,
    /// A failure that the language implies, by its built-in exception's name. Passes try to prove
    /// that it cannot happen.
    Implied(&'static str),
    /// A failure that the user wrote with `assert` or `raise`, by its built-in exception's name.
    Raised(String),
}

/// A Python object that the host makes for a message, which shows its `str`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Piece {
    Text(String),
    None,
    /// One of the statement's values, by position.
    Value {
        position: usize,
        ty: Scalar,
    },
    Compound(Compound, Vec<Piece>),
}

/// What Python makes of some pieces.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Compound {
    /// Their texts, one after another.
    Concatenation,
    Tuple,
    List,
    Array,
    Complex,
    /// `first % second`
    Percent,
    /// `first.format(*rest)`, where the last of the rest have these keywords.
    Format(Vec<String>),
}

impl Piece {
    /// One more than the last position that it shows.
    fn value_count(&self) -> usize {
        match self {
            Self::Value { position, .. } => position + 1,
            Self::Compound(_, parts) => parts.iter().map(Self::value_count).max().unwrap_or(0),
            Self::Text(_) | Self::None => 0,
        }
    }

    /// Visits the type of each value.
    pub fn types_mut(&mut self, visit: &impl Fn(&mut Scalar)) {
        match self {
            Self::Value { ty, .. } => visit(ty),
            Self::Compound(_, parts) => parts.iter_mut().for_each(|part| part.types_mut(visit)),
            Self::Text(_) | Self::None => {}
        }
    }
}

impl Kernel {
    /// The indices that a failure carries, each with its position among the failure's values.
    /// They follow the values that messages show, and are left out if there is no room for all.
    pub fn reported_indices(&self) -> Vec<(usize, LocalId)> {
        let failures =
            self.messages.iter().filter(|(_, message)| message.kind != MessageKind::Output);
        let first = failures
            .flat_map(|(_, message)| &message.pieces)
            .map(Piece::value_count)
            .max()
            .unwrap_or(0);
        let has_room = first + self.indices.len() <= crate::MAX_FAILURE_VALUES;
        (first..).zip(self.indices.iter().copied()).filter(|_| has_room).collect()
    }

    /// A kernel with nothing in it.
    pub fn new(name: String, span: Span, options: Options) -> Self {
        Self {
            name,
            span,
            options,
            indices: Vec::new(),
            has_teams: false,
            accumulators: Vec::new(),
            final_pass: None,
            explicit_float64: None,
            layout: Layout::default(),
            body: Block::new(),
            remarks: Vec::new(),
            exprs: Exprs::default(),
            locals: Arena::default(),
            inputs: Arena::default(),
            arrays: Arena::default(),
            exits: Arena::default(),
            messages: Arena::default(),
            sources: Arena::default(),
        }
    }

    pub fn add_local(&mut self, name: &str, ty: Scalar) -> LocalId {
        self.locals.push(Local { name: name.to_owned(), ty })
    }

    /// A new local with the name and type of another.
    pub fn copy_local(&mut self, local: LocalId) -> LocalId {
        self.locals.push(self.locals[local].clone())
    }

    pub fn add_temporary(&mut self, name: &str, element: Scalar, length: usize) -> ArrayId {
        let storage = Storage::Temporary { length };
        self.arrays.push(Array { name: name.to_owned(), element, rank: 1, storage })
    }

    pub fn remark(&mut self, span: Span, topic: &'static str, outcome: Result<String, String>) {
        self.remarks.push(Remark { span, topic, outcome });
    }

    /// Remarks on how an optimisation was done.
    pub fn applied(&mut self, span: Span, topic: &'static str, how: impl Into<String>) {
        self.remark(span, topic, Ok(how.into()));
    }

    /// A temporary with the name and element type of another array.
    pub fn temporary_for(&mut self, array: ArrayId, length: usize) -> ArrayId {
        let Array { name, element, .. } = self.arrays[array].clone();
        self.add_temporary(&name, element, length)
    }

    /// The statement that gives a local the value zero.
    pub fn clear(&mut self, local: LocalId, span: Span) -> Stmt {
        Stmt::assign(local, self.exprs.zero(self.locals[local].ty), span)
    }

    pub fn element_bytes(&self, array: ArrayId) -> usize {
        self.arrays[array].element.bytes()
    }

    /// The locals of each accumulator in turn.
    pub fn accumulator_locals(&self) -> Vec<LocalId> {
        crate::accumulator_locals(&self.accumulators)
    }

    pub fn is_input(&self, array: ArrayId) -> bool {
        matches!(self.arrays[array].storage, Storage::Input(_) | Storage::Bound { .. })
    }

    pub fn is_heap(&self, array: ArrayId) -> bool {
        self.arrays[array].storage == Storage::Heap
    }

    pub fn has_work_arrays(&self) -> bool {
        self.arrays.iter().any(|(_, array)| array.storage == Storage::Work)
    }

    pub fn is_private(&self, array: ArrayId) -> bool {
        matches!(self.arrays[array].storage, Storage::Private { .. })
    }

    /// The axis along which an array's elements are known to be adjacent.
    pub fn unit_axis(&self, array: ArrayId) -> Option<usize> {
        match self.arrays[array].storage {
            Storage::Input(position) => Some((*self.layout.unit_axes.get(position)?)?.into()),
            Storage::Bound { unit_axis } => unit_axis,
            Storage::Heap => None,
            _ => self.arrays[array].rank.checked_sub(1),
        }
    }

    pub fn read(&mut self, local: LocalId) -> ExprId {
        self.exprs.intern(Expr::Local(local), self.locals[local].ty)
    }

    /// The expression that reads a local, if anything has ever read it.
    pub fn find_read(&self, local: LocalId) -> Option<ExprId> {
        self.exprs.find(Expr::Local(local), self.locals[local].ty)
    }

    /// The arrays that a launch supplies, with their positions in [`crate::Launch::arrays`].
    pub fn input_arrays(&self) -> impl Iterator<Item = (ArrayId, usize)> {
        self.arrays.iter().filter_map(|(id, array)| match array.storage {
            Storage::Input(position) => Some((id, position)),
            _ => None,
        })
    }
}
