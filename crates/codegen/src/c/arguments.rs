//! The numbers that a launch passes. They travel as one struct of 8-byte words, because a driver
//! call per argument would cost more than a small kernel does.

use granum_ir::{InputId, Launch, Scalar, Storage};

use super::{CType, Printer};
use crate::parameters::{Param, Params};
use crate::status::SLOT_WORDS;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Word {
    Input(InputId),
    /// An input that the launch may give as a float64, for a device without that type.
    Float32(InputId),
    /// These three name an entry of `Launch::arrays`, and the last two an axis.
    Offset(usize),
    Extent(usize, usize),
    Stride(usize, usize),
    /// The first index on an axis of the range.
    Begin(usize),
    /// The number of indices on an axis of the range.
    Count(usize),
    /// Where the launch's status slot starts.
    Slot,
    /// A `long` that the schedule works out for each launch.
    Param(Param),
}

impl Word {
    pub fn value(self, launch: &Launch, slot: usize, params: &Params) -> u64 {
        match self {
            Self::Input(input) => launch.inputs[input.index()].bits(),
            Self::Float32(input) => launch.inputs[input.index()].cast(Scalar::F32).bits(),
            Self::Offset(array) => launch.arrays[array].offset as u64,
            Self::Extent(array, axis) => launch.arrays[array].extents[axis] as u64,
            Self::Stride(array, axis) => launch.arrays[array].strides[axis] as u64,
            Self::Begin(axis) => launch.space.bounds[axis].0 as u64,
            Self::Count(axis) => launch.space.extent(axis),
            Self::Slot => (slot * SLOT_WORDS) as u64,
            // One that is not given belongs to a kernel function that this launch does not call.
            Self::Param(param) => params.get(param).unwrap_or(0),
        }
    }
}

impl Printer<'_> {
    /// The C expression for a word, which is added to the struct if it is new.
    pub fn word(&mut self, word: Word) -> String {
        let word = match word {
            Word::Input(input)
                if !self.target.has_float64 && self.word_type(word) == Scalar::F32 =>
            {
                Word::Float32(input)
            }
            _ => word,
        };
        let field = match word {
            Word::Input(input) | Word::Float32(input) => self.input_name(input),
            Word::Offset(array) => format!("{}offset", self.input_array_name(array)),
            Word::Extent(array, axis) => format!("{}extent{axis}", self.input_array_name(array)),
            Word::Stride(array, axis) => format!("{}stride{axis}", self.input_array_name(array)),
            Word::Begin(axis) => format!("begin{axis}"),
            Word::Count(axis) => format!("count{axis}"),
            Word::Slot => "slot".to_owned(),
            Word::Param(param) => {
                self.params_read.insert(param);
                param.to_string()
            }
        };
        let text = format!("args.{field}");
        if !self.words.iter().any(|(known, _)| *known == word) {
            self.words.push((word, field));
        }
        match self.word_type(word) {
            Scalar::Bool => format!("({text} != 0)"),
            _ => text,
        }
    }

    /// Shorthand for [`Word::Param`].
    pub fn param(&mut self, param: Param) -> String {
        self.word(Word::Param(param))
    }

    fn word_type(&self, word: Word) -> Scalar {
        match word {
            Word::Input(input) | Word::Float32(input) => self.kernel.inputs[input].ty,
            _ => Scalar::I64,
        }
    }

    fn input_array_name(&mut self, position: usize) -> String {
        let holder = self.kernel.arrays.iter().find(|(_, a)| a.storage == Storage::Input(position));
        holder.map(|(id, _)| id).map(|id| self.array_name(id)).unwrap_or_default()
    }

    /// The struct's fields. Devices are little-endian, so a narrow value starts its word.
    pub(super) fn fields(&self) -> Vec<String> {
        let field = |(word, name): &(Word, String)| {
            let ty = CType::stored(self.word_type(*word));
            match 8 / ty.scalar.bytes() - 1 {
                0 => format!("{ty} {name};"),
                spare => format!("{ty} {name}, {name}padding[{spare}];"),
            }
        };
        self.words.iter().map(field).collect()
    }
}
