//! Making records, and assigning their fields.

use super::aliases::Thing;
use crate::eval::call::Arguments;
use crate::fault::{Code, Outcome, Stop};
use crate::state::records::RecordClass;
use crate::translator::Translator;
use crate::value::{ObjectId, Value};
use crate::{ClassKind, Field, Host, HostId};

impl Translator<'_, '_> {
    /// `record._replace(**changes)` or `dataclasses.replace(record, **changes)`.
    pub fn replaced(&mut self, mut arguments: Arguments) -> Outcome<Value> {
        let [record] = Arguments::of(std::mem::take(&mut arguments.positional)).bind(
            "replace",
            ["record"],
            1,
        )?;
        let class = self.class_of(&record).ok_or_else(|| self.mismatch(&record, "a record"))?;
        for Field { name, .. } in class.fields().iter().filter(|field| field.is_parameter).cloned()
        {
            if arguments.keywords.iter().all(|(keyword, _)| *keyword != name) {
                let value = self.attribute(&record, &name)?;
                arguments.keywords.push((name, value));
            }
        }
        self.construct(class, arguments)
    }

    /// `base.name = value`.
    pub fn set_attribute(&mut self, base: &Value, name: &str, value: &Value) -> Outcome<()> {
        if let Value::Accumulator(at) = *base {
            return self.set_accumulator_member(at, name, value);
        }
        match self.special_method(base, "__setattr__").filter(|_| self.enum_value(base).is_none()) {
            Some(own) => self.call_with(&own, [Value::Text(name.into()), value.clone()]).map(drop),
            None => self.set_field(base, name, value),
        }
    }

    pub fn property(&mut self, record: &Value, name: &str) -> Option<HostId> {
        let class = self.class_of(record)?.host?;
        self.host
            .attribute(class, name)
            .filter(|&found| matches!(*self.host.describe(found), Host::Property { .. }))
    }

    /// `object.__setattr__(base, name, value)`.
    pub fn set_field(&mut self, base: &Value, name: &str, value: &Value) -> Outcome<()> {
        if let Some(found) = self.property(base, name) {
            let setter = self.part(found, name, "fset")?;
            if setter == Value::None {
                return Err(Code::ReadOnly.says(format!("the property `{name}` has no setter")));
            }
            return self.call_with(&setter, [base.clone(), value.clone()]).map(drop);
        }
        let subject = self.describe(base);
        let refusal = |help| {
            Err(Code::ReadOnly
                .says(format!("a kernel cannot assign `{name}` of {subject}"))
                .help(help))
        };
        match base {
            Value::Unknown => Err(Stop::Silent),
            Value::Object(object)
                if matches!(
                    self.objects[*object].class.kind(),
                    ClassKind::Plain | ClassKind::Dataclass
                ) =>
            {
                self.note_change(Thing::Object(*object))?;
                let cell = self.field_cell(*object, name);
                self.assign_cell(cell, value)
            }
            Value::View(view) if view.arrays().is_empty() => {
                let field = self.field_view(view, name)?;
                self.store(&field.into(), value)
            }
            Value::Host(_) => refusal(
                "every iteration shares it; store the value in an array, or make a record in the kernel",
            ),
            _ => refusal("make a new value instead"),
        }
    }

    pub fn construct(&mut self, class: RecordClass, arguments: Arguments) -> Outcome<Value> {
        if class.kind() == ClassKind::Enum {
            let [value] = arguments.bind(class.name(), ["value"], 1)?;
            return self.member_with_value(class, &value);
        }
        let object = self.new_object(class.clone());
        let value = Value::Object(object);
        if self.special_method(&value, "__new__").is_some() {
            return Err(Code::Unsupported
                .says(format!(
                    "a kernel cannot make a `{}`, because it defines `__new__`",
                    class.name()
                ))
                .help("move that code to `__init__`, or to a function that makes the record"));
        }
        if let Some(init) = self.special_method(&value, "__init__") {
            self.call(&init, arguments)?;
        } else {
            let fields = if class.kind() == ClassKind::Plain { &[] } else { class.fields() };
            let mut parameters: Vec<_> = fields.iter().filter(|field| field.is_parameter).collect();
            parameters.sort_by_key(|field| field.is_keyword_only);
            let names: Vec<_> = parameters.iter().map(|field| field.name.as_str()).collect();
            let mut given = arguments.bind_all(class.name(), &names, 0)?;
            let own_setter = self
                .special_method(&value, "__setattr__")
                .filter(|_| class.kind() == ClassKind::Dataclass);
            for field in fields {
                let position = names.iter().position(|name| *name == field.name);
                let mut value = position.and_then(|position| given[position].take());
                if value.is_none() {
                    value = self.field_default(&class, field)?;
                }
                let value = match value {
                    Some(value) => value,
                    None if position.is_none() => continue,
                    None => {
                        let lack =
                            format!("this `{}` lacks the field `{}`", class.name(), field.name);
                        return Err(Code::BadCall.says(lack));
                    }
                };
                match &own_setter {
                    Some(own) => {
                        drop(self.call_with(own, [Value::Text(field.name.as_str().into()), value])?)
                    }
                    None => self.initialise(object, &field.name, &value)?,
                }
            }
            if let Some(finish) = self.special_method(&value, "__post_init__") {
                self.call_with(&finish, [])?;
            }
        }
        Ok(value)
    }

    fn field_default(
        &mut self,
        class: &RecordClass,
        Field { name, default, .. }: &Field,
    ) -> Outcome<Option<Value>> {
        if let Some(default) = *default {
            return self.import(default, name).map(Some);
        }
        let factory =
            class.host.and_then(|class| self.host.resolver().default_factory(class, name));
        let Some(factory) = factory else { return Ok(None) };
        let factory = self.import(factory, name)?;
        self.call_with(&factory, []).map(Some)
    }

    pub(super) fn initialise(
        &mut self,
        object: ObjectId,
        name: &str,
        value: &Value,
    ) -> Outcome<()> {
        let cell = self.field_cell(object, name);
        self.assign_cell(cell, value)
    }
}
