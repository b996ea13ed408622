//! Finds the locals that hold addresses, and groups those that may ever hold the same one.

use granum_front::Structure;
use granum_ir::{
    ArrayId, Element, Expr, ExprId, LocalId, Scalar, Service, Stmt, StmtKind, statements,
};
use granum_passes::analysis::Mentions;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::boundary::{Boundary, leaves};
use crate::build::{Builder, Locals, as_allocation};

/// Something that holds numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Node {
    Local(LocalId),
    /// All the memory of a class of addresses, by one of them.
    Memory(LocalId),
    /// An array outside the heap.
    Table(ArrayId),
    /// The memory of lists, and of the arrays in them.
    Lists,
}

#[derive(Default)]
pub struct Memory {
    /// For each address, another of its class, until one stands for itself.
    parents: FxHashMap<LocalId, LocalId>,
    /// The classes whose addresses are loaded or stored, and those that hold such addresses.
    listed: Locals,
    shared_tables: FxHashSet<ArrayId>,
    /// The types of the floats that each class is accessed as.
    floats: FxHashSet<(Node, Scalar)>,
}

/// The locals whose value an address can have.
pub fn copied(b: &Builder, value: ExprId) -> Vec<LocalId> {
    match b[value] {
        Expr::Local(local) if b.ty(value) == Scalar::U64 => vec![local],
        Expr::Select(_, yes, no) => [copied(b, yes), copied(b, no)].concat(),
        _ => Vec::new(),
    }
}

/// The locals whose values a statement may load from memory, or store there, if they are uint64s.
pub fn moved(b: &Builder, stmt: &Stmt) -> Vec<LocalId> {
    match stmt.kind {
        StmtKind::Load { local, .. } if b.local_type(local) == Scalar::U64 => vec![local],
        StmtKind::Store { value, .. } => copied(b, value),
        _ => Vec::new(),
    }
}

/// The positions of the addresses among the words of a value.
fn addresses_in(structure: &Structure) -> Vec<usize> {
    let has_memory = |it: &(_, &_)| matches!(it.1, Structure::Array { .. } | Structure::List(_));
    leaves(structure).into_iter().filter(has_memory).map(|(position, _)| position).collect()
}

impl Memory {
    pub fn of(b: &Builder, body: &[Stmt], boundary: &Boundary) -> Self {
        let (mut all, mut result, library) = (Self::default(), Vec::new(), &boundary.library);
        let mut addresses = Vec::from_iter(boundary.arrays.iter().map(|array| array.address));
        for stmt in statements(body) {
            if let Some((local, value)) = stmt.as_assignment() {
                copied(b, value).into_iter().for_each(|source| all.unite(local, source));
            }
            addresses.extend(stmt.element().and_then(|element| b.memory_of(element)));
            addresses.extend(as_allocation(stmt).map(|it| it.0));
            match stmt.kind {
                StmtKind::Call { service: Service::Word(word), result: Some(local), .. } => {
                    addresses.extend(result.contains(&word).then_some(local));
                }
                StmtKind::Call { service: Service::Library(call), ref arguments, .. } => {
                    let given = addresses_in(&Structure::Tuple(library[call].arguments.clone()));
                    addresses.extend(given.into_iter().filter_map(|it| b.as_local(arguments[it])));
                    result = addresses_in(&library[call].result);
                }
                _ => {}
            }
        }
        for stmt in statements(body)
            .filter(|it| it.array().is_some() && it.array() == boundary.list_addresses)
        {
            addresses.extend(moved(b, stmt));
        }
        addresses.iter().for_each(|&address| all.unite(address, address));
        let classes: Locals = addresses.into_iter().map(|address| all.class(address)).collect();
        let members = all.parents.keys().map(|&local| (local, all.class(local)));
        all.parents = members.filter(|(_, class)| classes.contains(class)).collect();

        for stmt in statements(body) {
            let moved =
                Vec::from_iter(moved(b, stmt).iter().filter_map(|it| all.parents.get(it)).copied());
            let list = stmt.element().and_then(|it| b.memory_of(it)).filter(|_| !moved.is_empty());
            all.listed.extend(moved.into_iter().chain(list.map(|it| all.parents[&it])));
        }
        for element in statements(body).filter_map(Stmt::element) {
            let ty = b.kernel.arrays[element.array].element;
            all.floats.extend(ty.is_float().then_some((all.holder(b, element), ty)));
        }
        all.find_shared_tables(b, body);
        all
    }

    fn find_shared_tables(&mut self, b: &Builder, body: &[Stmt]) {
        let everywhere = Mentions::of(&b.kernel, body);
        for launch in statements(body).filter(|stmt| stmt.as_nested().is_some()) {
            let inside = Mentions::of(&b.kernel, launch.alone());
            let is_shared =
                |&it: &_| b.kernel.is_private(it) && everywhere.uses(it) > inside.uses(it);
            let tables = statements(launch.alone()).filter_map(Stmt::array);
            self.shared_tables.extend(tables.filter(is_shared));
        }
    }

    fn unite(&mut self, a: LocalId, b: LocalId) {
        let (a, b) = (self.class(a), self.class(b));
        self.parents.extend([(a, a.min(b)), (b, a.min(b))]);
    }

    fn class(&self, mut local: LocalId) -> LocalId {
        while let Some(&parent) = self.parents.get(&local).filter(|&&parent| parent != local) {
            local = parent;
        }
        local
    }

    pub fn is_address(&self, local: LocalId) -> bool {
        self.parents.contains_key(&local)
    }

    /// Whether an array outside the heap is used both inside a launch and outside it.
    pub fn is_shared_table(&self, array: ArrayId) -> bool {
        self.shared_tables.contains(&array)
    }

    /// The types of the floats in some memory.
    pub fn float_types(&self, node: Node) -> Vec<Scalar> {
        [Scalar::F32, Scalar::F64]
            .into_iter()
            .filter(|&it| self.floats.contains(&(node, it)))
            .collect()
    }

    /// What a local stands for: itself, or the memory at its address.
    pub fn node(&self, local: LocalId) -> Node {
        match self.parents.get(&local) {
            Some(class) if self.listed.contains(class) => Node::Lists,
            Some(&class) => Node::Memory(class),
            None => Node::Local(local),
        }
    }

    pub fn holder(&self, b: &Builder, element: &Element) -> Node {
        b.memory_of(element).map_or(Node::Table(element.array), |memory| self.node(memory))
    }
}
