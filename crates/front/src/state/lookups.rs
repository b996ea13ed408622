//! The way to the running program: the [`Resolver`], with a cache of its most frequent answers.
//!
//! The host turns each answer into a guard, which a later launch checks before it reuses the
//! kernel. So the translator must learn about the program in no other way.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::{Class, Host, HostId, Resolver};

pub struct Lookups<'s> {
    resolver: &'s mut dyn Resolver,
    described: FxHashMap<HostId, Rc<Host>>,
    classes: FxHashMap<HostId, Rc<Class>>,
    outer: FxHashMap<(HostId, String), Option<HostId>>,
    attributes: FxHashMap<(HostId, String), Option<HostId>>,
}

impl<'s> Lookups<'s> {
    pub fn new(resolver: &'s mut dyn Resolver) -> Self {
        let (described, classes, outer, attributes) = Default::default();
        Self { resolver, described, classes, outer, attributes }
    }

    /// The resolver itself, for the questions that have no cache.
    pub fn resolver(&mut self) -> &mut dyn Resolver {
        self.resolver
    }

    pub fn describe(&mut self, object: HostId) -> Rc<Host> {
        let found = self.described.entry(object);
        found.or_insert_with(|| Rc::new(self.resolver.describe(object))).clone()
    }

    /// The description of an object that is a class.
    pub fn class(&mut self, object: HostId) -> Option<Rc<Class>> {
        let Host::Class(class) = &*self.describe(object) else { return None };
        Some(self.classes.entry(object).or_insert_with(|| Rc::new(class.clone())).clone())
    }

    /// As [`Resolver::outer`].
    pub fn outer(&mut self, function: HostId, name: &str) -> Option<HostId> {
        let found = self.outer.entry((function, name.to_owned()));
        *found.or_insert_with(|| self.resolver.outer(function, name))
    }

    /// As [`Resolver::attribute`].
    pub fn attribute(&mut self, object: HostId, name: &str) -> Option<HostId> {
        let found = self.attributes.entry((object, name.to_owned()));
        *found.or_insert_with(|| self.resolver.attribute(object, name))
    }

    /// Whether some function has found the object under this outer name.
    pub fn is_outer(&self, object: HostId, name: &str) -> bool {
        self.outer.iter().any(|((_, asked), &found)| found == Some(object) && asked == name)
    }
}
