//! Objects of the running program, as values. Each becomes at most one input of the kernel.

use std::rc::Rc;

use granum_ir::{Expr, MAX_RANK, Scalar};
use rustc_hash::FxHashMap;

use crate::Structure;
use crate::data::sequences::{MAX_ITEMS, too_many_items};
use crate::fault::{Code, Outcome, Stop};
use crate::state::frames::ROOT;
use crate::translator::Translator;
use crate::types::Type;
use crate::value::{Kind, Num, Store, Value, View};
use crate::{ClassKind, ElementType, Host, HostId, NoSource, RealType};

/// The objects that have been turned into values.
#[derive(Default)]
pub struct Imports {
    /// These values are the same on every path.
    values: FxHashMap<HostId, Value>,
    /// The object behind each known name that came from the host.
    known: FxHashMap<Rc<str>, HostId>,
    nesting: usize,
}

impl Imports {
    /// The object behind a qualified name such as `numpy.linalg`, if the kernel has met it.
    pub fn known(&self, name: &str) -> Option<HostId> {
        self.known.get(name).copied()
    }
}

pub fn no_source(missing: &NoSource) -> Stop {
    Code::NoSource
        .says(format!("the source of `{}` cannot be read: {}", missing.name, missing.reason))
        .help("a kernel can call Python functions that are defined in a file or a notebook cell")
}

impl Translator<'_, '_> {
    /// `name` is what the generated code and its failures call the object.
    pub fn import(&mut self, object: HostId, name: &str) -> Outcome<Value> {
        if let Some(value) = self.imports.values.get(&object) {
            return Ok(value.clone());
        }
        if self.imports.nesting > 4 * MAX_RANK {
            return Err(
                Code::TooLarge.says(format!("`{name}` contains itself, or nests too deeply"))
            );
        }
        self.spend(1)?;
        self.imports.nesting += 1;
        let value = self.import_anew(object, name);
        self.imports.nesting -= 1;
        value.inspect(|value| drop(self.imports.values.insert(object, value.clone())))
    }

    fn import_anew(&mut self, object: HostId, name: &str) -> Outcome<Value> {
        if let Host::Number { ty: Scalar::F64, weak: false, .. } = *self.host.describe(object) {
            self.note_float64();
        }
        Ok(match &*self.host.describe(object) {
            Host::None => Value::None,
            Host::Text(text) => Value::Text(text.as_str().into()),
            &Host::Number { weak, constant: Some(constant), .. } => {
                let constant = Num::new(self.ir.exprs().constant(constant), weak);
                self.inputs.add_constant(object, constant).into()
            }
            &Host::Number { weak, .. } if self.session.lessons.constants.contains(&object) => {
                let constant = self.host.resolver().number(object).ok_or(Stop::Silent)?;
                Num::new(self.ir.exprs().constant(constant), weak).into()
            }
            &Host::Number { ty, weak, constant: None } => {
                Num::new(self.inputs.number(&mut self.ir.kernel, object, name, ty), weak).into()
            }
            &Host::Complex { weak } => {
                let [real, imag] =
                    [self.part(object, name, "real")?, self.part(object, name, "imag")?];
                let parts = [self.number(&real)?, self.number(&imag)?];
                Value::group(Kind::Complex, parts.map(|part| Num { weak, ..part }.into()))
            }
            Host::Array { element, rank, atomic } => {
                View { atomic: *atomic, ..self.import_array(object, name, element, *rank)? }.into()
            }
            &Host::Sequence { length } if length > MAX_ITEMS => return Err(too_many_items()),
            &Host::Sequence { length } => {
                let item = |position| {
                    let item = self.host.resolver().item(object, position);
                    self.import(item, &format!("{name}[{position}]"))
                };
                let items = (0..length).map(item).collect::<Outcome<_>>()?;
                self.sequence(Kind::Tuple, items)?
            }
            Host::Range => {
                let bounds = ["start", "stop", "step"].map(|bound| self.part(object, name, bound));
                Value::Group(Kind::Range, bounds.into_iter().collect::<Outcome<_>>()?)
            }
            Host::Function(Ok(source)) => self.host_function(object, source)?,
            Host::Function(Err(missing)) => return Err(no_source(missing)),
            &Host::Method { function, receiver } => Value::group(
                Kind::Method,
                [self.import(function, name)?, self.import(receiver, name)?],
            ),
            Host::Partial { function, positional, keywords } => {
                let mut parts =
                    vec![self.import(*function, name)?, self.import(*positional, name)?];
                for (keyword, value) in keywords {
                    parts.extend([
                        Value::Text(keyword.as_str().into()),
                        self.import(*value, keyword)?,
                    ]);
                }
                Value::group(Kind::Partial, parts)
            }
            Host::Known(known) => {
                let known: Rc<str> = known.as_str().into();
                self.imports.known.entry(known.clone()).or_insert(object);
                self.library_constant(&known).unwrap_or(Value::Known(known))
            }
            Host::Generic { origin, arguments } => {
                let parts =
                    [origin].into_iter().chain(arguments).map(|&part| self.import(part, name));
                Value::Group(Kind::Generic, parts.collect::<Outcome<_>>()?)
            }
            Host::Opaque(_) if self.session.lenient => Value::Unknown,
            Host::Instance { .. } if self.is_block(object) => self.block(object, name)?.into(),
            Host::Property { .. }
            | Host::Module { .. }
            | Host::Class(_)
            | Host::Instance { .. }
            | Host::Opaque(_) => Value::Host(object),
        })
    }

    /// Records that the user's own code, and not the prelude, asks for float64 here.
    pub fn note_float64(&mut self) {
        let is_prelude = self.frames.current_id() != ROOT && !self.frames.is_user_code();
        if !is_prelude {
            self.ir.kernel.explicit_float64.get_or_insert(self.ir.span);
        }
    }

    /// An attribute that the resolver has promised.
    pub fn part(&mut self, object: HostId, name: &str, part: &str) -> Outcome<Value> {
        let missing = || Code::Internal.says(format!("`{name}` has no `{part}`"));
        let found = self.host.attribute(object, part).ok_or_else(missing)?;
        self.import(found, &format!("{name}.{part}"))
    }

    pub fn part_view(&mut self, object: HostId, name: &str, part: &str) -> Outcome<View> {
        match self.part(object, name, part)? {
            Value::View(view) => Ok(Rc::unwrap_or_clone(view)),
            other => Err(self.mismatch(&other, "an array of numbers")),
        }
    }

    fn import_array(
        &mut self,
        object: HostId,
        name: &str,
        element: &ElementType,
        rank: usize,
    ) -> Outcome<View> {
        if let Some(element) = (Structure::Array { element: element.clone(), rank })
            .element()
            .filter(|_| self.is_whole())
        {
            return Ok(self.import_described(object, name, element, rank));
        }
        match element {
            &ElementType::Scalar(ty) => {
                Ok(self.import_reals(object, name, RealType::Scalar(ty), rank))
            }
            &ElementType::Half(ty) => Ok(self.import_reals(object, name, RealType::Half(ty), rank)),
            ElementType::Complex(_) => {
                let [real, imag] =
                    [self.part_view(object, name, "real")?, self.part_view(object, name, "imag")?];
                let store = Store::Complex([real.arrays()[0], imag.arrays()[0]]);
                Ok(View { name: name.into(), store, ..real })
            }
            ElementType::Record(fields) => {
                let no_fields = || {
                    Code::TypeMismatch
                        .says(format!("the elements of `{name}` have no fields of numbers"))
                };
                let mut parts = fields.iter().map(|(field, _)| self.part_view(object, name, field));
                let mut view = parts.find_map(Result::ok).ok_or_else(no_fields)?;
                view.origin.truncate(rank);
                view.axes.truncate(rank);
                Ok(View {
                    name: name.into(),
                    store: Store::Records(object, fields[..].into()),
                    ..view
                })
            }
        }
    }

    fn import_reals(&mut self, object: HostId, name: &str, ty: RealType, rank: usize) -> View {
        let mut view = self.add_input_array(Some(object), name, ty.stored(), rank);
        self.note_element_type(view.arrays()[0], ty);
        for axis in &mut view.axes {
            if let Some(&extent) = self.session.lessons.extents.get(&(object, axis.along)) {
                axis.length = self.ir.int(extent as i64);
            }
        }

        view
    }

    pub fn add_input_array(
        &mut self,
        object: Option<HostId>,
        name: &str,
        element: Scalar,
        rank: usize,
    ) -> View {
        let array = self.inputs.add_array(&mut self.ir.kernel, object, name, element, rank);
        let extents: Vec<_> = (0..rank)
            .map(|axis| self.ir.exprs().intern(Expr::Extent(array, axis), Scalar::I64))
            .collect();
        self.whole(array, &extents)
    }

    /// An attribute of a module, class or instance.
    pub fn host_attribute(&mut self, object: HostId, name: &str) -> Outcome<Value> {
        let base = Value::Host(object);
        let class = self.class_of(&base);
        let private = class.as_ref().and_then(|class| class.mangled(name));
        let found =
            self.host.attribute(object, name).or_else(|| self.host.attribute(object, &private?));
        let Some(found) = found else {
            if let Some(method) = self.record_method(&base, name) {
                return Ok(method);
            }
            let known = self.host.resolver().attribute_names(object);
            return Err(self.no_attribute(&base, name, known));
        };
        match *self.host.describe(found) {
            Host::Property { getter } if class.is_some() => {
                let getter = self.import(getter, name)?;
                self.call_with(&getter, [base])
            }
            _ => match self.record_method(&base, name) {
                Some(method) => Ok(method),
                None => self.host_field(object, name, found),
            },
        }
    }

    /// The attribute `found` of an object, converted as a member's annotation says.
    pub fn host_field(&mut self, object: HostId, name: &str, found: HostId) -> Outcome<Value> {
        let class =
            self.class_of(&Value::Host(object)).filter(|class| class.kind() == ClassKind::Plain);
        let field =
            class.as_ref().and_then(|class| class.fields().iter().find(|field| field.name == name));
        let declared = match field {
            Some(field)
                if field.is_real && matches!(*self.host.describe(found), Host::Number { .. }) =>
            {
                Some((self.real(), false))
            }
            _ => field.and_then(|field| field.declared),
        };
        self.import_as(found, name, declared.map(|(scalar, weak)| Type { scalar, weak }))
    }

    /// As [`Self::import`], with a number converted to its `declared` type. The host converts an
    /// input, so that `2` and `2.5` for a `float` give one kernel.
    pub fn import_as(
        &mut self,
        object: HostId,
        name: &str,
        declared: Option<Type>,
    ) -> Outcome<Value> {
        if let (Host::Number { constant: None, .. }, Some(ty)) =
            (&*self.host.describe(object), declared)
        {
            return Ok(Num::new(
                self.inputs.number(&mut self.ir.kernel, object, name, ty.scalar),
                ty.weak,
            )
            .into());
        }
        Ok(match (self.import(object, name)?, declared) {
            (Value::Num(num), Some(ty)) => self.retyped(num, ty).into(),
            (value, _) => value,
        })
    }
}
