//! Values as rows of 8-byte words: the items of growing lists, and what a whole function exchanges
//! with Python.

use granum_ir::{Descriptor, ExprId, Scalar};

use crate::fault::{Outcome, Stop};
use crate::source::annotation::Element;
use crate::translator::Translator;
use crate::types::{RealType, Type};
use crate::value::{Birth, Kind, Num, Value};
use crate::{ElementType, HostId};

/// What a value consists of, apart from its numbers.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Structure {
    /// The items of a list that has had none.
    #[default]
    Unknown,
    None,
    Text(String),
    /// One word: a position among these strings.
    Label(Vec<String>),
    /// One word.
    Number(Type),
    /// Two words.
    Complex(Type),
    Tuple(Vec<Structure>),
    FixedList(Vec<Structure>),
    /// The words of a [`Descriptor`].
    Array {
        element: ElementType,
        rank: usize,
    },
    /// One word: the address of three more, which are the address of the items, their number, and
    /// the number that there is room for.
    List(Box<Structure>),
    /// A word that is zero for `None`, and then the value's.
    Optional(Box<Structure>),
    /// An object of a class of the running program, with these attributes.
    Record(HostId, Vec<(String, Structure)>),
    Host(HostId),
    /// A class of NumPy's or a built-in one, by its qualified name.
    Known(String),
}

impl Structure {
    pub fn word_count(&self) -> usize {
        match self {
            Self::Unknown | Self::None | Self::Text(_) | Self::Host(_) | Self::Known(_) => 0,
            Self::Label(_) | Self::Number(_) | Self::List(_) => 1,
            Self::Complex(_) => 2,
            Self::Tuple(items) | Self::FixedList(items) => items.iter().map(Self::word_count).sum(),
            Self::Array { rank, .. } => Descriptor::word_count(*rank),
            Self::Optional(value) => 1 + value.word_count(),
            Self::Record(_, fields) => fields.iter().map(|(_, field)| field.word_count()).sum(),
        }
    }

    /// Of a number, or of an array's elements.
    pub fn element_bytes(&self) -> usize {
        self.element().map_or(0, super::heap::element_bytes)
    }

    /// The structure that can hold both, if a growing list may have such items.
    pub(crate) fn join(&self, other: &Self) -> Option<Self> {
        Some(match (self, other) {
            (Self::Unknown, Self::Unknown) => Self::Unknown,
            (Self::Unknown, known) | (known, Self::Unknown) => known.join(known)?,
            (Self::Number(a), Self::Number(b)) => Self::Number(a.join(*b)),
            (Self::Number(a) | Self::Complex(a), Self::Number(b) | Self::Complex(b)) => {
                Self::Complex(a.join(*b))
            }
            (Self::Tuple(a), Self::Tuple(b)) if a.len() == b.len() => {
                Self::Tuple(a.iter().zip(b).map(|(a, b)| a.join(b)).collect::<Option<_>>()?)
            }
            (Self::List(a), Self::List(b)) => Self::List(a.join(b)?.into()),
            (Self::Array { .. }, _) if self == other => self.clone(),
            _ => return None,
        })
    }

    pub(crate) fn holds_memory(&self) -> bool {
        match self {
            Self::Tuple(items) => items.iter().any(Self::holds_memory),
            other => matches!(other, Self::Array { .. } | Self::List(_)),
        }
    }

    /// The number of axes that NumPy would see.
    pub(crate) fn rank(&self) -> usize {
        match self {
            Self::Tuple(items) => 1 + items.first().map_or(0, Self::rank),
            Self::List(item) => 1 + item.rank(),
            Self::Array { rank, .. } => *rank,
            _ => 0,
        }
    }

    pub(crate) fn of_array(element: Element, rank: usize) -> Self {
        let element = match element {
            Element::Complex(ty) => ElementType::Complex(ty.scalar),
            Element::Half(half) => RealType::Half(half).into(),
            Element::Number(ty) => ElementType::Scalar(ty.scalar),
            Element::Any | Element::Real => ElementType::Scalar(Scalar::F64),
        };
        Self::Array { element, rank }
    }

    /// The type of the numbers in it.
    pub(crate) fn element(&self) -> Option<Element> {
        Some(match self {
            Self::Number(ty) => Element::Number(*ty),
            Self::Complex(ty) => Element::Complex(*ty),
            Self::Array { element: ElementType::Scalar(ty), .. } => {
                Element::Number(Type::strong(*ty))
            }
            Self::Array { element: ElementType::Complex(ty), .. } => {
                Element::Complex(Type::strong(*ty))
            }
            Self::Array { element: ElementType::Half(half), .. } => Element::Half(*half),
            Self::List(item) => item.element()?,
            Self::Tuple(items) => {
                items.iter().try_fold(Self::Unknown, |all, it| all.join(it))?.element()?
            }
            _ => return None,
        })
    }
}

/// Gives the next word of a value, as this type.
pub type Reader<'r, 'a, 's> = &'r mut dyn FnMut(&mut Translator<'a, 's>, Scalar) -> ExprId;

impl<'a, 's> Translator<'a, 's> {
    /// The structure of a value, whose words are added to `words`. Arrays get memory in the heap.
    pub fn take_apart(&mut self, value: &Value, words: &mut Vec<ExprId>) -> Outcome<Structure> {
        self.nested_in(|this| this.structure_of(value, words))
    }

    fn structure_of(&mut self, value: &Value, words: &mut Vec<ExprId>) -> Outcome<Structure> {
        let mut all = |this: &mut Self, items: &[Value]| {
            items.iter().map(|item| this.take_apart(item, words)).collect::<Outcome<Vec<_>>>()
        };
        let structure = match value {
            Value::Unknown => return Err(Stop::Silent),
            Value::None => Structure::None,
            Value::Text(text) => Structure::Text(text.to_string()),
            Value::Known(name) if self.number_type(value).is_some() => {
                Structure::Known(name.to_string())
            }
            Value::Host(object) => Structure::Host(*object),
            Value::Num(num) => Structure::Number(self.type_of(*num)),
            Value::Group(Kind::Complex, _) => {
                Structure::Complex(self.element_type(value).ok_or(Stop::Silent)?)
            }
            Value::Group(Kind::Growing { list, .. }, _) => {
                Structure::List(self.item_structure(*list).into())
            }
            Value::Group(Kind::Label, _) => {
                let mut labels: Vec<_> =
                    self.labels.iter().map(|(text, &at)| (at, text.to_string())).collect();
                labels.sort();
                Structure::Label(labels.into_iter().map(|(_, text)| text).collect())
            }
            Value::Group(Kind::Optional, parts) => {
                return Ok(Structure::Optional(all(self, parts)?.remove(1).into()));
            }
            _ if value.is_array() || matches!(value, Value::View(view) if view.axes.is_empty()) => {
                return self.take_array_apart(value, words);
            }
            _ if value.is_list_argument() => {
                let copy = self.call_prelude("list_of", [value.clone()])?;
                return self.take_apart(&copy, words);
            }
            _ if value.sequence_kind().is_some() => {
                let items = self.items(value)?;
                let is_tuple = value.sequence_kind() == Some(Kind::Tuple);
                return Ok(if is_tuple { Structure::Tuple } else { Structure::FixedList }(all(
                    self, &items,
                )?));
            }
            _ => {
                let Some(class) = self.class_of(value).and_then(|class| class.host) else {
                    return Err(
                        self.mismatch(value, "numbers, arrays, tuples, lists, records or `None`")
                    );
                };
                let names = self.field_names(value);
                let fields = names.iter().map(|name| self.attribute(value, name));
                let fields = fields.collect::<Outcome<Vec<_>>>()?;
                return Ok(Structure::Record(
                    class,
                    names.into_iter().zip(all(self, &fields)?).collect(),
                ));
            }
        };
        words.extend(value.leaves());
        Ok(structure)
    }

    fn take_array_apart(&mut self, array: &Value, words: &mut Vec<ExprId>) -> Outcome<Structure> {
        if matches!(array, Value::View(view) if view.arrays().is_empty()) {
            return Err(self.mismatch(array, "an array of numbers").help("take one of its fields"));
        }
        let element = self.numpy_element(array);
        let view = match array {
            Value::View(view) if view.root.is_some() => self.rebased(view),
            _ => {
                self.learn_to_compute(array);
                let lengths = self.lengths_of(array);
                let copy = self.heap_array("array", element, &lengths, false)?;
                self.copy_elements(&copy, array)?;
                copy
            }
        };
        words.extend(view.root.iter().flat_map(|root| root.descriptor.words()));
        Ok(Structure::of_array(element, view.axes.len()))
    }

    /// The value that some words stand for. If it holds lists, it is an item of the list `owner`, at
    /// that path.
    pub fn put_together(
        &mut self,
        structure: &Structure,
        birth: Birth,
        owner: (usize, &[usize]),
        read: Reader<'_, 'a, 's>,
    ) -> Value {
        let mut number =
            |this: &mut Self, ty: Type| Value::from(Num::new(read(this, ty.scalar), ty.weak));
        match structure {
            Structure::Number(ty) => number(self, *ty),
            Structure::Complex(ty) => {
                Value::group(Kind::Complex, [number(self, *ty), number(self, *ty)])
            }
            Structure::Tuple(items) => {
                let item = |(position, item)| {
                    self.put_together(
                        item,
                        birth,
                        (owner.0, &[owner.1, &[position]].concat()),
                        read,
                    )
                };
                Value::group(Kind::Tuple, Vec::from_iter(items.iter().enumerate().map(item)))
            }
            Structure::Array { rank, .. } => {
                let types = (0..Descriptor::word_count(*rank))
                    .map(|at| if at == 0 { Scalar::U64 } else { Scalar::I64 });
                let descriptor =
                    Descriptor::from_words(&Vec::from_iter(types.map(|ty| read(self, ty))));
                self.heap_view(
                    "array",
                    structure.element().unwrap_or(Element::Any),
                    descriptor,
                    birth,
                )
                .into()
            }
            Structure::List(_) => {
                let header = read(self, Scalar::U64);
                self.inner_list(owner, header)
            }
            // Reading from a list that is always empty fails first.
            Structure::Unknown => Value::weak(self.ir.int(0)),
            _ => Value::None,
        }
    }
}
