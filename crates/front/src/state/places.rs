//! Where each deferred array was written. Its elements are computed somewhere else, but a failure
//! in one is reported there.

use granum_ir::Span;

/// The user's code, and the calls that led to it, innermost first.
#[derive(Clone, PartialEq)]
pub struct Place {
    pub span: Span,
    pub callers: Vec<Span>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PlaceId(usize);

#[derive(Default)]
pub struct Places {
    known: Vec<Place>,
    /// While an element is computed: the code that consumes it, and the place of its array.
    pub open: Option<(Span, PlaceId)>,
}

impl Places {
    pub fn intern(&mut self, place: Place) -> PlaceId {
        PlaceId(self.known.iter().rposition(|known| *known == place).unwrap_or_else(|| {
            self.known.push(place);
            self.known.len() - 1
        }))
    }

    /// The place that stands for the code at `span`, if it is another. A function of the user's
    /// that an element calls has places of its own.
    pub fn behind(&self, span: Span) -> Option<&Place> {
        self.open.filter(|open| open.0 == span).map(|(_, place)| &self.known[place.0])
    }
}
