//! Gives each independent use of a local a local of its own.
//!
//! Two assignments keep sharing one only if some read can see both. Most locals end up with a
//! single assignment, which is what the other passes can reason about.

use granum_ir::{Block, ExitId, Expr, Kernel, LocalId, Stmt, StmtKind};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::{Definitions, assigned_locals};

/// An assignment, or a point where several of them meet.
type Node = usize;
/// The node of a local that nothing has assigned.
const UNASSIGNED: Node = 0;
/// For each splittable local, what a read would see; `None` where no path leads.
type State = Option<Vec<Node>>;

pub(crate) fn split_locals(kernel: &mut Kernel, body: &mut Block, carried: &[LocalId]) {
    let definitions = Definitions::of(&kernel.exprs, body, carried);

    let patterns = granum_ir::statements(body).filter(|stmt| stmt.as_nested().is_some());
    let fixed: Vec<_> = patterns.flat_map(Stmt::assigned).chain(carried.iter().copied()).collect();
    let mut locals = assigned_locals(body);
    locals.retain(|&local| !definitions.is_stable(local) && !fixed.contains(&local));
    let slots: FxHashMap<_, _> = locals.into_iter().zip(0..).collect();
    if slots.is_empty() {
        return;
    }

    let mut state = Some(vec![UNASSIGNED; slots.len()]);
    let (visits, exits) = Default::default();
    let mut flow = Flow { kernel, slots, sources: vec![Vec::new()], visits, exits };
    flow.block(body, &mut state);
    let webs = flow.webs();
    let mut visits = flow.visits.into_iter();

    let (mut renamed, mut kept) = (FxHashMap::default(), FxHashSet::default());
    let mut rename = |kernel: &mut Kernel, local: LocalId, node: Node| {
        let fresh = || if kept.insert(local) { local } else { kernel.copy_local(local) };
        *renamed.entry((local, webs[node])).or_insert_with(fresh)
    };
    granum_ir::walk_mut(body, &mut |stmt| {
        let Visit { reads, assigns } = visits.next().unwrap_or_default();
        if !reads.is_empty() {
            let reads: Vec<_> =
                reads.iter().map(|&(old, node)| (old, rename(kernel, old, node))).collect();
            for operand in stmt.operands_mut() {
                *operand = kernel.exprs.rewrite(*operand, &mut |exprs, id| {
                    let read = reads.iter().find(|(old, _)| exprs.as_local(id) == Some(*old));
                    read.map_or(id, |(_, new)| exprs.intern(Expr::Local(*new), exprs.ty(id)))
                });
            }
        }
        if let (Some(node), Some(local)) = (assigns, stmt.assigned_mut()) {
            *local = rename(kernel, *local, node);
        }
    });
}

/// What one statement reads and assigns.
#[derive(Default)]
struct Visit {
    reads: Vec<(LocalId, Node)>,
    assigns: Option<Node>,
}

struct Flow<'a> {
    kernel: &'a Kernel,
    slots: FxHashMap<LocalId, usize>,
    /// For each node, the nodes that flow into it.
    sources: Vec<Vec<Node>>,
    /// In the order of `granum_ir::walk`.
    visits: Vec<Visit>,
    exits: FxHashMap<ExitId, State>,
}

impl Flow<'_> {
    fn node(&mut self, sources: Vec<Node>) -> Node {
        self.sources.push(sources);
        self.sources.len() - 1
    }

    fn join(&mut self, into: &mut State, other: State) {
        match (into.as_mut(), other) {
            (Some(nodes), Some(other)) => {
                for (node, other) in nodes.iter_mut().zip(other).filter(|(a, b)| **a != *b) {
                    *node = self.node(vec![*node, other]);
                }
            }
            (None, other) => *into = other,
            (_, None) => {}
        }
    }

    fn block(&mut self, block: &[Stmt], state: &mut State) {
        block.iter().for_each(|stmt| self.stmt(stmt, state));
    }

    fn stmt(&mut self, stmt: &Stmt, state: &mut State) {
        let mut visit = Visit::default();
        if let Some(nodes) = state {
            for local in self.kernel.exprs.locals_in(&stmt.operands()) {
                visit.reads.extend(self.slots.get(&local).map(|&slot| (local, nodes[slot])));
            }
            if let Some(&slot) = stmt.assigned().first().and_then(|local| self.slots.get(local)) {
                nodes[slot] = self.node(Vec::new());
                visit.assigns = Some(nodes[slot]);
            }
        }
        self.visits.push(visit);
        match &stmt.kind {
            StmtKind::If { then, otherwise, .. } => {
                let mut other = state.clone();
                self.block(then, state);
                self.block(otherwise, &mut other);
                self.join(state, other);
            }
            StmtKind::Scope { body, .. } => self.block(body, state),
            StmtKind::Exit(exit) => {
                let mut waiting = self.exits.remove(exit).flatten();
                self.join(&mut waiting, state.take());
                self.exits.insert(*exit, waiting);
            }
            StmtKind::Loop { body, .. } => self.repeat(body, &mut state.take()),
            // The rest run their block any number of times.
            _ => stmt.blocks().into_iter().for_each(|body| self.repeat(body, state)),
        }
        let left = stmt.exit().and_then(|exit| self.exits.remove(&exit)).flatten();
        self.join(state, left);
    }

    /// Leaves `state` as it is at the top of any trip.
    fn repeat(&mut self, body: &[Stmt], state: &mut State) {
        let assigned = assigned_locals(body);
        let slots: Vec<_> = assigned.iter().filter_map(|it| self.slots.get(it).copied()).collect();
        if let Some(nodes) = state {
            slots.iter().for_each(|&slot| nodes[slot] = self.node(vec![nodes[slot]]));
        }
        let mut end = state.clone();
        self.block(body, &mut end);
        if let (Some(top), Some(end)) = (state, end) {
            slots.iter().for_each(|&slot| self.sources[top[slot]].push(end[slot]));
        }
    }

    /// For each node, a node that stands for all those that share a read with it.
    fn webs(&self) -> Vec<Node> {
        let mut parents: Vec<Node> = (0..self.sources.len()).collect();
        let root = |parents: &mut [Node], mut node: Node| {
            while parents[node] != node {
                parents[node] = parents[parents[node]];
                node = parents[node];
            }
            node
        };
        let mut seen = vec![false; parents.len()];
        let mut pending: Vec<_> =
            self.visits.iter().flat_map(|v| &v.reads).map(|read| read.1).collect();
        while let Some(node) = pending.pop() {
            if !std::mem::replace(&mut seen[node], true) {
                for &source in self.sources[node].iter().filter(|&&source| source != UNASSIGNED) {
                    let merged = root(&mut parents, source);
                    parents[merged] = root(&mut parents, node);
                    pending.push(source);
                }
            }
        }
        (0..parents.len()).map(|node| root(&mut parents, node)).collect()
    }
}
