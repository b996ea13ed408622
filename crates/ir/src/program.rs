//! The program level: what a whole function has beyond a kernel.
//!
//! A program is a [`crate::Kernel`] with no indices, which runs once. It may also contain:
//!
//! - elements of [`crate::Storage::Heap`], which say where they lie with a [`Descriptor`];
//! - parallel loops, which are [`crate::Nested`] patterns at [`crate::Level::Launch`];
//! - calls of the runtime's [`Service`]s.
//!
//! A kernel with work arrays has heap elements and [`Service::Allocate`] too, until `optimise` ends.

use smallvec::SmallVec;

use crate::{ArrayId, Element, ExprId, MessageId};

/// Where the elements of an array lie.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Descriptor {
    /// A uint64: the address of an allocation. Arrays that overlap have the same one. It is only
    /// ever copied and compared, so the live uint64 locals name all the memory that is in use.
    pub memory: ExprId,
    /// From there to the element whose indices are all zero. This and the strides are in bytes.
    pub offset: ExprId,
    pub extents: SmallVec<[ExprId; 3]>,
    pub strides: SmallVec<[ExprId; 3]>,
}

impl Descriptor {
    pub const fn word_count(rank: usize) -> usize {
        2 + 2 * rank
    }

    /// Its numbers, in the order of its fields.
    pub fn words(&self) -> impl Iterator<Item = ExprId> {
        let axes = self.extents.iter().chain(&self.strides).copied();
        [self.memory, self.offset].into_iter().chain(axes)
    }

    pub fn words_mut(&mut self) -> impl Iterator<Item = &mut ExprId> {
        let axes = self.extents.iter_mut().chain(&mut self.strides);
        [&mut self.memory, &mut self.offset].into_iter().chain(axes)
    }

    pub fn from_words(words: &[ExprId]) -> Self {
        let (extents, strides) = words[2..].split_at(words.len() / 2 - 1);
        Self {
            memory: words[0],
            offset: words[1],
            extents: extents.into(),
            strides: strides.into(),
        }
    }

    /// The heap element at these positions. Its indices are the descriptor's words and then the
    /// positions, so that passes see all of them as operands.
    pub fn element(&self, array: ArrayId, positions: &[ExprId]) -> Element {
        Element { array, indices: self.words().chain(positions.iter().copied()).collect() }
    }

    /// The descriptor and the positions of a heap element.
    pub fn of(element: &Element) -> (Self, &[ExprId]) {
        let rank = (element.indices.len() - 2) / 3;
        let (words, positions) = element.indices.split_at(Self::word_count(rank));
        (Self::from_words(words), positions)
    }
}

/// What a [`crate::StmtKind::Call`] asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Service {
    /// Takes a number of bytes, and gives new memory. `failure` shows that number.
    Allocate { contents: Contents, failure: MessageId },
    /// The same in a kernel, where each thread keeps its blocks in numbered slots. The further
    /// arguments are the blocks still in use, and the slots from `slot` on number one more.
    Reserve { slot: usize, failure: MessageId },
    /// Takes all the memory that is still in use, so that the rest can be freed.
    Keep,
    /// Takes a descriptor, and makes a [`crate::Storage::Bound`] array mean it.
    Bind(ArrayId),
    /// Runs an outlined kernel. Takes the bounds of its range, its inputs, and a descriptor for each
    /// of its arrays. Leaves the parts of its accumulators.
    Launch(usize),
    /// Calls a function of NumPy's, from the translation's list. Leaves the words of its result.
    Library(usize),
    /// Gives one of the words that the call before left.
    Word(usize),
    /// Takes memory that a GPU may have, and brings it up to date on the host.
    Fetch { writes: bool },
    /// Takes memory, and gives whether `Fetch` would copy nothing.
    IsOnHost { writes: bool },
    /// Looks for Ctrl-C.
    Poll,
    /// Takes the values of a `print`.
    Print(MessageId),
    /// Takes the number of a failure's message, and its values.
    Fail,
    /// Takes the words of the function's result.
    Return,
}

/// What new memory holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Contents {
    Anything,
    Zeros,
    /// Zeros, and later the addresses of other memory, which is then in use for as long as this is.
    References,
}

/// What a parallel loop of a program was written as.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Launching {
    /// The user's own loop, which may have races.
    Loop,
    /// An operation on whole arrays.
    Statement,
    /// The same, on a path that is seldom taken, so not worth a copy for small arrays.
    RareStatement,
}
