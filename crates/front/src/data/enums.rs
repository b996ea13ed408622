//! Enums. A member of an `IntEnum` is a number. Any other is an object of the running program or,
//! where it depends on the path taken, a record that holds only its `value`.

use rustpython_parser::ast::CmpOp;

use crate::ClassKind;
use crate::fault::{Outcome, Stop};
use crate::state::records::RecordClass;
use crate::state::variables::Changes;
use crate::translator::Translator;
use crate::types::Type;
use crate::value::{Kind, Value};

impl Translator<'_, '_> {
    pub fn members_of(&mut self, class: &RecordClass) -> Option<Vec<Value>> {
        let class = class.host.filter(|_| class.kind() == ClassKind::Enum)?;
        let names = self.host_attribute(class, "_member_names_").ok()?;
        let member = |name: &Value| match name {
            Value::Text(name) => self.host_attribute(class, name).ok(),
            _ => None,
        };
        names.parts(Kind::Tuple)?.iter().map(member).collect()
    }

    pub fn enum_value(&mut self, value: &Value) -> Option<Value> {
        self.class_of(value).filter(|class| class.kind() == ClassKind::Enum)?;
        self.field_on(value, "value", &Changes::new())
    }

    /// The text of a member of an enum that derives from `str`.
    pub fn enum_text(&mut self, value: &Value) -> Option<Value> {
        let class = self.class_of(value).filter(|class| class.kind() == ClassKind::Enum)?;
        self.host.attribute(class.host?, "casefold")?;
        self.enum_value(value)
    }

    /// `class(value)`.
    pub fn member_with_value(&mut self, class: RecordClass, value: &Value) -> Outcome<Value> {
        let value = self.enum_value(value).unwrap_or_else(|| self.ir.share_value(value));
        let members = self.members_of(&class).unwrap_or_default();
        let is_flag =
            class.host.and_then(|class| self.host.attribute(class, "_flag_mask_")).is_some();
        if !is_flag && !members.is_empty() {
            let values = members.iter().map(|one| self.enum_value(one).unwrap_or(one.clone()));
            let values = Value::group(Kind::Tuple, values);
            let is_valid = self.compare(CmpOp::In, value.clone(), values)?;
            let is_valid = self.truth(&is_valid)?;
            self.require(
                is_valid,
                "ValueError",
                &format!("this is not a valid {}", class.name()),
                &[],
            );
        }
        if let Some(Value::Num(_)) = members.first() {
            return self.number(&value).map(|num| self.retyped(num, Type::INT).into());
        }
        let object = self.new_object(class);
        self.initialise(object, "value", &value)?;
        Ok(Value::Object(object))
    }

    /// An attribute of whichever of `members` equals `member`.
    pub fn member_attribute(
        &mut self,
        members: &[Value],
        member: &Value,
        name: &str,
    ) -> Outcome<Value> {
        let (first, others) = members.split_first().ok_or(Stop::Silent)?;
        if others.is_empty() {
            return self.attribute(first, name);
        }
        let is_first = self.compare(CmpOp::Eq, first.clone(), member.clone())?;
        let is_first = self.truth(&is_first)?;
        self.branch(is_first, &mut |this, is_first| match is_first {
            true => this.attribute(first, name),
            false => this.member_attribute(others, member, name),
        })
    }
}
