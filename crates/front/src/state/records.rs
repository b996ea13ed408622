//! The records that the kernel makes. A record's fields are cells, which are added on first use.

use std::rc::Rc;

use super::variables::{CellId, Variables};
use crate::{Class, ClassKind, Field, HostId};

pub struct Object {
    pub class: RecordClass,
    fields: Vec<(String, CellId)>,
}

impl Object {
    pub fn new(class: RecordClass) -> Self {
        Self { class, fields: Vec::new() }
    }

    pub fn field(&self, name: &str) -> Option<CellId> {
        self.fields.iter().find(|(own, _)| own == name).map(|(_, cell)| *cell)
    }

    /// The cell of a field, which is made if it is new.
    pub fn add_field(&mut self, name: &str, variables: &mut Variables) -> CellId {
        self.field(name).unwrap_or_else(|| {
            let cell = variables.add(name);
            self.fields.push((name.to_owned(), cell));
            cell
        })
    }

    pub fn field_names(&self) -> Vec<String> {
        self.fields.iter().map(|(name, _)| name.clone()).collect()
    }
}

#[derive(Clone)]
pub struct RecordClass {
    /// `None` for a class of the prelude.
    pub host: Option<HostId>,
    pub class: Rc<Class>,
}

impl RecordClass {
    pub fn identity(&self) -> u64 {
        self.class.identity
    }

    pub fn is(&self, other: &Self) -> bool {
        (self.identity(), self.name()) == (other.identity(), other.name())
    }

    pub fn name(&self) -> &str {
        &self.class.name
    }

    pub fn kind(&self) -> ClassKind {
        self.class.kind
    }

    pub fn fields(&self) -> &[Field] {
        &self.class.fields
    }

    /// The name under which Python keeps a private attribute such as `__x`.
    pub fn mangled(&self, name: &str) -> Option<String> {
        (name.starts_with("__") && !name.ends_with("__"))
            .then(|| format!("_{}{name}", self.name().trim_start_matches('_')))
    }
}
