//! What an annotation can say about a value.

use granum_ir::{MAX_RANK, Reducer, Scalar};

use crate::types::{Half, Type};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Annotation {
    #[default]
    Unknown,
    Number(Type),
    /// A float32 that has been rounded to this type.
    Half(Half),
    /// With the type of its parts.
    Complex(Type),
    View {
        rank: Option<usize>,
        element: Element,
    },
    /// With no type if it is not a real number.
    Accumulator(Reducer, Option<Scalar>),
    List(Option<Type>),
    Team,
}

/// What a view's annotation says of its elements.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Element {
    Any,
    /// `pk.real`.
    Real,
    Number(Type),
    Half(Half),
    Complex(Type),
}

/// For the name of a view class, its rank if the name tells it.
pub fn view_rank(name: &str) -> Option<Option<usize>> {
    let name = name.strip_prefix("granum.")?;
    match name.strip_prefix("Scratch").unwrap_or(name).strip_prefix("View")? {
        "" => Some(None),
        rank => {
            rank.strip_suffix(['D', 'd'])?.parse().ok().filter(|rank| *rank <= MAX_RANK).map(Some)
        }
    }
}

impl Element {
    pub fn annotation(self) -> Annotation {
        match self {
            Self::Number(ty) => Annotation::Number(ty),
            Self::Half(half) => Annotation::Half(half),
            Self::Complex(ty) => Annotation::Complex(ty),
            Self::Any | Self::Real => Annotation::Unknown,
        }
    }
}
