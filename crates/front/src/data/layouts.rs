//! What the front end has learnt about each list, by the place in the code that makes it.
//!
//! A list starts as one block of numbers, nested lists included. Later code may need another
//! type, or may tell a block from Python's list of references. That is noted here, and the next
//! attempt at the translation makes the list differently.

use std::hash::BuildHasher;

use granum_ir::{ArrayId, Scalar, Span};
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::translator::Translator;
use crate::types::Type;
use crate::value::{Kind, Value, View};

/// The place in the inlined code that makes a list: a span, and a hash of its callers and name.
pub type Site = (Span, u64);

#[derive(Clone, Default, PartialEq)]
pub struct Layout {
    /// The type that holds every number.
    pub ty: Option<Type>,
    /// Which sequence Python has at each level, innermost first.
    pub kinds: Vec<Kind>,
    /// Whether arrays stand beside lists or tuples at some level.
    pub is_mixed: bool,
    /// The type at each position of the innermost tuples.
    pub columns: Vec<Type>,
    /// Whether a tuple is replaced while something refers to it, so that reading one must copy it.
    pub copies_tuples: bool,
    /// Whether it needs real references: see `data::pools`.
    pub is_pooled: bool,
}

impl Layout {
    pub fn join(mut self, other: &Self) -> Self {
        self.ty = self.ty.into_iter().chain(other.ty).reduce(Type::join);
        for (own, &other) in self.kinds.iter_mut().zip(&other.kinds) {
            if *own != other {
                self.is_mixed |= *own == Kind::Array || other == Kind::Array;
                *own = Kind::List;
            }
        }
        self.kinds.extend(other.kinds.iter().skip(self.kinds.len()));
        for (own, &other) in self.columns.iter_mut().zip(&other.columns) {
            *own = own.join(other);
        }
        self.columns.extend(other.columns.iter().skip(self.columns.len()));
        self.is_mixed |= other.is_mixed;
        self.copies_tuples |= other.copies_tuples;
        self.is_pooled |= other.is_pooled;
        self
    }
}

/// The layouts of all sites. Lists that may be items of one list share theirs.
#[derive(Clone, Default, PartialEq)]
pub struct Layouts {
    learnt: FxHashMap<Site, Layout>,
    /// A union-find forest.
    parents: FxHashMap<Site, Site>,
}

impl Layouts {
    fn root(&self, site: Site) -> Site {
        let chain = std::iter::successors(Some(site), |site| self.parents.get(site).copied());
        chain.last().unwrap_or(site)
    }

    fn add(&mut self, site: Site, layout: &Layout) {
        let learnt = self.learnt.entry(self.root(site)).or_default();
        *learnt = std::mem::take(learnt).join(layout);
    }

    pub fn type_at(&self, site: Site) -> Option<Type> {
        self.learnt.get(&self.root(site))?.ty
    }

    pub fn set_type(&mut self, site: Site, ty: Type) {
        self.learnt.entry(self.root(site)).or_default().ty = Some(ty);
    }

    /// Puts the lists of both plans in the same pools.
    pub fn unite(&mut self, a: &Plan, b: &Plan) {
        let (root, other) = (self.root(a.site), self.root(b.site));
        if root != other {
            self.parents.insert(other, root);
            let learnt = self.learnt.remove(&other).unwrap_or_default();
            self.add(root, &learnt);
        }
        self.add(root, &Layout { is_pooled: true, ..a.layout.clone().join(&b.layout) });
    }
}

/// How this attempt makes one list or local array.
#[derive(Clone)]
pub struct Plan {
    pub site: Site,
    pub layout: Layout,
    pub ty: Type,
    pub is_complex: bool,
    /// Whether an annotation or a NumPy dtype fixes the type.
    pub is_typed: bool,
}

impl Plan {
    /// The kind of the parts that have this many axes.
    pub fn kind(&self, rank: usize) -> Kind {
        let level = rank.checked_sub(1).and_then(|level| self.layout.kinds.get(level));
        level.copied().unwrap_or(Kind::Array)
    }
}

impl Translator<'_, '_> {
    /// The layout that a value has by itself.
    pub fn layout_of(&self, value: &Value) -> Layout {
        let mut layout = Layout::default();
        let plan = self.plan_of(value);
        match (value, value.sequence_kind()) {
            (_, None) => {}
            (_, Some(Kind::Array)) => layout.kinds = vec![Kind::Array; value.rank()],
            (Value::Group(kind @ (Kind::List | Kind::Tuple), items), _) => {
                let nested = items.iter().filter(|item| item.rank() > 0);
                layout = nested.fold(layout, |all, item| all.join(&self.layout_of(item)));
                if *kind == Kind::Tuple && layout.kinds.is_empty() {
                    layout.columns = items.iter().filter_map(|it| self.element_type(it)).collect();
                }
                layout.kinds.push(*kind);
            }
            (_, Some(kind)) => {
                let inner = |rank| plan.map_or(kind, |plan| plan.kind(rank));
                layout.kinds = (1..value.rank()).map(inner).chain([kind]).collect();
                layout.is_mixed = plan.is_some_and(|plan| plan.layout.is_mixed);
            }
        }
        let ty = self.element_type(value);
        // What is no tuple of numbers has one type at every position.
        if layout.columns.is_empty()
            && let (Some(ty), Some(&length)) =
                (ty, self.fixed_shape(value).unwrap_or_default().last())
            && layout.kinds.first() == Some(&Kind::Tuple)
        {
            layout.columns = vec![ty; length];
        }
        Layout { ty, ..layout }
    }

    pub fn site(&self, name: &str) -> Site {
        (self.ir.span, FxBuildHasher.hash_one((self.calls.spans(), name)))
    }

    /// The plan for a list or array that the current code makes, with what earlier attempts learnt.
    pub fn plan(&self, name: &str, own: Layout, fixed: Option<Type>, is_complex: bool) -> Plan {
        let layouts = &self.session.lessons.lists;
        let site = layouts.root(self.site(name));
        let (kind, rank) = (own.kinds.last().copied(), own.kinds.len());
        let fixed = fixed.or(own.ty.filter(|_| kind != Some(Kind::List)));
        let mut layout = own.clone().join(layouts.learnt.get(&site).unwrap_or(&own));
        // One site may make different things, as a comprehension's items do.
        if layout.kinds.get(rank.wrapping_sub(1)).copied() != kind {
            layout = own;
        }
        // A list of uint64 has become one of `int` if it was given a negative number.
        let signed = layouts
            .type_at(site)
            .filter(|&learnt| learnt == Type::INT && layout.ty == Some(Type::strong(Scalar::U64)));
        let ty = fixed.or(signed).or(layout.ty).unwrap_or(Type::FLOAT);
        Plan { site, layout, ty, is_complex, is_typed: fixed.is_some() }
    }

    /// The plan of the list or local array that a value is, or is part of.
    pub fn plan_of(&self, value: &Value) -> Option<&Plan> {
        match value {
            Value::View(view) => self.plan_of_view(view),
            Value::Group(Kind::Rows { pool, .. }, _) => Some(&self.local_arrays.pools[*pool].plan),
            _ => None,
        }
    }

    pub fn plan_of_view(&self, view: &View) -> Option<&Plan> {
        self.plan_of_array(*view.arrays().first()?)
    }

    pub fn plan_of_array(&self, array: ArrayId) -> Option<&Plan> {
        self.local_arrays.plans.get(&array)
    }

    /// Lets the next attempt's layout cover `needed` too.
    pub fn learn_layout(&mut self, plan: &Plan, needed: Layout) {
        let joined = plan.layout.clone().join(&Layout { ty: None, ..needed });
        if joined != plan.layout {
            self.session.lessons.lists.add(plan.site, &Layout { ty: None, ..joined });
        }
    }
}
