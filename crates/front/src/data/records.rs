//! Records: instances of plain classes, dataclasses, namedtuples and enums.
//!
//! One that the kernel makes is an [`Object`], whose fields are cells and which is passed by
//! reference. One from the running program stays there, and its fields are read as inputs.

use std::rc::Rc;

use super::aliases::Thing;
use crate::fault::{Code, Outcome, Stop};
use crate::state::records::{Object, RecordClass};
use crate::state::variables::{CellId, Changes};
use crate::translator::Translator;
use crate::value::{Kind, ObjectId, Store, Value};
use crate::{Class, ClassKind, Host, prelude};

impl Translator<'_, '_> {
    /// The class that a value is.
    pub fn as_class(&mut self, value: &Value) -> Option<RecordClass> {
        match value {
            &Value::Host(object) => {
                Some(RecordClass { host: Some(object), class: self.host.class(object)? })
            }
            Value::Known(name) => {
                let name = name
                    .strip_prefix("granum.")
                    .filter(|name| prelude::has_class(name))?
                    .to_owned();
                let class = Rc::new(Class {
                    identity: 0,
                    name,
                    kind: ClassKind::Plain,
                    fields: Vec::new(),
                });
                Some(RecordClass { host: None, class })
            }
            _ => None,
        }
    }

    /// The class that a value is an instance of.
    pub fn class_of(&mut self, value: &Value) -> Option<RecordClass> {
        match *value {
            Value::Object(object) => Some(self.objects[object].class.clone()),
            Value::Host(object) => {
                let Host::Instance { class } = *self.host.describe(object) else { return None };
                self.as_class(&Value::Host(class))
            }
            _ => None,
        }
    }

    pub fn new_object(&mut self, class: RecordClass) -> ObjectId {
        self.objects.push(Object::new(class))
    }

    pub fn field_cell(&mut self, object: ObjectId, name: &str) -> CellId {
        self.objects[object].add_field(name, &mut self.variables)
    }

    pub fn field_names(&mut self, value: &Value) -> Vec<String> {
        let Some(class) = self.class_of(value) else { return Vec::new() };
        match *value {
            Value::Object(object) => self.objects[object].field_names(),
            _ if class.kind() == ClassKind::Enum => vec!["value".to_owned()],
            Value::Host(object) if class.fields().is_empty() => {
                let mut names = self.host.resolver().attribute_names(object);
                names.retain(|name| {
                    !name.starts_with("__")
                        && class.host.and_then(|class| self.host.attribute(class, name)).is_none()
                });
                names
            }
            _ => class.fields().iter().map(|field| field.name.clone()).collect(),
        }
    }

    /// The value of a field at the end of a path, if it has one.
    pub fn field_on(&mut self, value: &Value, name: &str, path: &Changes) -> Option<Value> {
        match *value {
            Value::Object(object) => {
                self.variables.slot_on(path, self.objects[object].field(name)?).value().cloned()
            }
            Value::Host(object) => {
                let found = self.host.attribute(object, name)?;
                self.host_field(object, name, found).ok()
            }
            _ => None,
        }
    }

    pub fn fields(&mut self, value: &Value) -> Outcome<Vec<Value>> {
        self.field_names(value).iter().map(|name| self.attribute(value, name)).collect()
    }

    /// The fields of a namedtuple or a structured element, or the members of an enum.
    pub fn as_tuple(&mut self, value: &Value) -> Option<Value> {
        if let Some(members) = self.as_class(value).and_then(|class| self.members_of(&class)) {
            return Some(Value::group(Kind::Tuple, members));
        }
        if let Value::View(view) = value
            && let Store::Records(_, fields) = &view.store
            && view.axes.is_empty()
        {
            let fields = fields.iter().map(|(name, _)| self.attribute(value, name).ok());
            return Some(Value::Group(Kind::Tuple, fields.collect::<Option<_>>()?));
        }
        self.class_of(value).filter(|class| class.kind() == ClassKind::NamedTuple)?;
        Some(Value::group(Kind::Tuple, self.fields(value).ok()?))
    }

    /// The tuple by which a namedtuple, or a dataclass with `order=True`, is compared.
    pub fn sort_key(&mut self, value: &Value) -> Option<Value> {
        let Some(class) = self.class_of(value).filter(|class| class.kind() == ClassKind::Dataclass)
        else {
            return self.as_tuple(value);
        };
        let generated = self.host.attribute(class.host?, "__lt__")?;
        matches!(*self.host.describe(generated), Host::Function(Err(_))).then_some(())?;
        Some(Value::group(Kind::Tuple, self.compared_fields(value).ok()?))
    }

    /// The fields that a record's generated comparisons look at.
    pub fn compared_fields(&mut self, value: &Value) -> Outcome<Vec<Value>> {
        let Some(class) = self.class_of(value).filter(|class| class.kind() == ClassKind::Dataclass)
        else {
            return self.fields(value);
        };
        let compared = class.fields().iter().filter(|field| field.is_compared);
        compared.map(|field| self.attribute(value, &field.name)).collect()
    }

    /// Whether `==` compares the fields of two instances, and not their identity.
    pub fn compares_fields(&mut self, class: &RecordClass) -> bool {
        let Some(host) = class.host.filter(|_| class.kind() == ClassKind::Dataclass) else {
            return class.kind() != ClassKind::Plain;
        };
        self.host.attribute(host, "__dataclass_fields__").is_none()
            || self
                .host
                .attribute(host, "__eq__")
                .is_some_and(|eq| matches!(*self.host.describe(eq), Host::Function(_)))
    }

    /// A method written in Python that the value's class has, bound to the value.
    pub fn special_method(&mut self, value: &Value, name: &str) -> Option<Value> {
        let function = match value {
            Value::Group(Kind::Complex, _) => self.prelude_item(&format!("Complex.{name}"))?,
            _ => match self.class_of(value)? {
                RecordClass { host: None, class } => {
                    self.prelude_item(&format!("{}.{name}", class.name))?
                }
                RecordClass { host: Some(class), .. } => {
                    let found = self.host.attribute(class, name)?;
                    matches!(*self.host.describe(found), Host::Function(Ok(_)))
                        .then(|| self.import(found, name).ok())??
                }
            },
        };
        Some(Value::group(Kind::Method, [function, value.clone()]))
    }

    /// A method that Python generates for a record.
    pub fn record_method(&mut self, value: &Value, name: &str) -> Option<Value> {
        self.class_of(value)
            .filter(|class| class.kind() == ClassKind::NamedTuple && name == "_replace")?;
        Some(Value::group(Kind::Method, [Value::known("method._replace"), value.clone()]))
    }

    pub fn object_attribute(&mut self, object: ObjectId, name: &str) -> Outcome<Value> {
        let (value, class) = (Value::Object(object), self.objects[object].class.clone());
        if let Some(cell) = self.objects[object].field(name) {
            self.note_use(Thing::Object(object))?;
            return self.variables.get(cell, || format!("the field `{name}`"));
        }
        let own = class.mangled(name).unwrap_or_else(|| name.to_owned());
        let is_static = class.host.is_some_and(|class| self.host.resolver().is_static(class, &own));
        if !is_static
            && let Some(method) =
                self.record_method(&value, name).or_else(|| self.special_method(&value, &own))
        {
            return Ok(method);
        }
        match class.host.map(|class| (class, self.host.attribute(class, &own))) {
            Some((class, _)) if name == "__class__" => Ok(Value::Host(class)),
            Some((_, Some(found))) => match *self.host.describe(found) {
                Host::Property { getter } => {
                    let getter = self.import(getter, name)?;
                    self.call_with(&getter, [value])
                }
                _ => self.import(found, name),
            },
            _ => {
                if let Some(members) = self.members_of(&class) {
                    return self.member_attribute(&members, &value, name);
                }
                let mut known = self.field_names(&value);
                known.extend(
                    class
                        .host
                        .into_iter()
                        .flat_map(|class| self.host.resolver().attribute_names(class)),
                );
                known.extend(
                    prelude::methods(class.name())
                        .filter(|_| class.host.is_none())
                        .map(String::from),
                );
                Err(self.no_attribute(&value, name, known))
            }
        }
    }

    /// `super().name` in a method of `receiver`.
    pub fn inherited(&mut self, receiver: &Value, name: &str) -> Outcome<Value> {
        let running = self.calls.running();
        let (mut class, mut has_passed) =
            (self.class_of(receiver).and_then(|class| class.host), false);
        while let (Some(own), Some(running)) = (class, running) {
            let found = self
                .host
                .attribute(own, running.name)
                .and_then(|found| self.import(found, name).ok());
            let defines = matches!(found, Some(Value::Function(at)) if self.functions[at].definition.key() == running.key());
            if has_passed && !defines {
                return match self.host_attribute(own, name)? {
                    function @ Value::Function(_) => {
                        Ok(Value::group(Kind::Method, [function, receiver.clone()]))
                    }
                    other => Ok(other),
                };
            }
            has_passed = defines;
            class = match self.host_attribute(own, "__bases__")?.parts(Kind::Tuple) {
                Some([Value::Host(base)]) => Some(*base),
                Some([Value::Known(_)]) if has_passed && name == "__init__" => {
                    return self.prelude_item("nothing").ok_or(Stop::Silent);
                }
                _ => None,
            };
        }
        Err(Code::Unsupported
            .says("in a kernel, `super()` needs a method of a class with one base")
            .help("call the base class's method by name, as in `Base.method(self)`"))
    }
}
