//! Accumulators as C variables, and as rows of 8-byte words in memory.

use granum_ir::{Accumulator, Scalar};

use crate::c::{Printer, emit};

/// A C variable and its type.
pub(super) type Part = (String, Scalar);

pub(super) fn parts(p: &mut Printer, accumulator: &Accumulator) -> Vec<Part> {
    let part = |local| (p.local_name(local), p.kernel.locals[local].ty);
    accumulator.locals().into_iter().map(part).collect()
}

pub(super) fn names(values: &[Part]) -> Vec<String> {
    values.iter().map(|(name, _)| name.clone()).collect()
}

/// Declares a new accumulator of the same kind, at its identity.
pub(super) fn twin(p: &mut Printer, accumulator: &Accumulator, name: &str) -> Accumulator {
    let value = p.kernel.add_local(name, p.kernel.locals[accumulator.value].ty);
    let location = accumulator.location.map(|_| p.kernel.add_local(name, Scalar::I64));
    let twin = Accumulator { reducer: accumulator.reducer, value, location };
    p.reset(&twin);
    twin
}

/// The values in row `number` of a table of words.
pub(super) fn row(values: &[Part], memory: &str, number: &str) -> Vec<String> {
    let word = |(at, (_, ty)): (usize, &Part)| {
        Printer::from_word(&format!("{memory}[{number} * {} + {at}]", values.len()), *ty)
    };
    values.iter().enumerate().map(word).collect()
}

pub(super) fn put_row(p: &mut Printer, values: &[Part], memory: &str, number: &str) {
    for (at, (name, ty)) in values.iter().enumerate() {
        emit!(p, "{memory}[{number} * {} + {at}] = {};", values.len(), Printer::to_word(name, *ty));
    }
}

pub(super) fn take_row(p: &mut Printer, values: &[Part], memory: &str, number: &str) {
    for ((name, _), word) in values.iter().zip(row(values, memory, number)) {
        emit!(p, "{name} = {word};");
    }
}

pub(super) fn all_parts(p: &mut Printer, accumulators: &[Accumulator]) -> Vec<Part> {
    accumulators.iter().flat_map(|accumulator| parts(p, accumulator)).collect()
}

/// Stores accumulators as partial result `number` of a table.
pub(super) fn store_words(
    p: &mut Printer,
    accumulators: &[Accumulator],
    memory: &str,
    number: &str,
) {
    let values = all_parts(p, accumulators);
    put_row(p, &values, memory, number);
}

/// Joins what [`store_words`] left into accumulators.
pub(super) fn join_words(
    p: &mut Printer,
    accumulators: &[Accumulator],
    memory: &str,
    number: &str,
) {
    let mut words = row(&all_parts(p, accumulators), memory, number).into_iter();
    for accumulator in accumulators {
        p.join(accumulator, &words.by_ref().take(accumulator.locals().len()).collect::<Vec<_>>());
    }
}
