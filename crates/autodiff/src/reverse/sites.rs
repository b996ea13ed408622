//! Lists the places where a reversed launch uses shadows that its iterations share.

use granum_ir::{
    AtomicOp, BinaryOp, Block, Descriptor, ExprId, LocalId, Nested, NestedAxis, Stmt, StmtKind,
};

use super::inspect::Stretch;
use crate::analysis::{Subscript, Subscripts, has_distinct_elements};
use crate::build::Builder;
use crate::shadows::Shadows;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Use {
    /// The adjoint of a load.
    Add,
    /// The adjoint of a store, which reads the element and clears it.
    Take,
    /// The adjoint of an atomic addition.
    Read,
}

/// How an axis of the launch moves an element: along `axis` of its array, to `slope * index + offset`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Motion {
    pub axis: usize,
    pub slope: i64,
    pub offset: ExprId,
}

pub struct Site {
    /// Its statement has an array of its own, by which it is found again.
    pub stmt: Stmt,
    pub kind: Use,
    pub descriptor: Descriptor,
    pub subscripts: Vec<Subscript>,
    /// One for each axis of the launch, if all move it. Then each iteration has its own elements.
    pub motions: Option<Vec<Motion>>,
    /// The loops around it, with their bounds if those are known before the launch.
    pub loops: Vec<Option<NestedAxis>>,
}

impl Site {
    pub fn is(&self, stmt: &Stmt) -> bool {
        stmt.array() == self.stmt.array()
    }

    /// The positions of its element, if that is the same in all iterations.
    pub fn fixed(&self) -> Option<Vec<ExprId>> {
        self.subscripts.iter().map(Subscript::as_fixed).collect()
    }

    /// What must hold for its subscripts to be as they are described, and to name distinct elements.
    pub fn premises(&self, b: &mut Builder) -> Vec<ExprId> {
        let lines = self.subscripts.iter().filter_map(|subscript| match *subscript {
            Subscript::Line { premise, .. } => Some(premise),
            _ => None,
        });
        lines.chain([has_distinct_elements(b, &self.descriptor)]).collect()
    }

    /// Whether an inner loop moves it, but not along the last axis.
    pub fn walks_column(&self) -> bool {
        !self.loops.is_empty() && self.subscripts.last().is_some_and(|it| it.as_fixed().is_some())
    }

    pub fn moves_with(&self, index: LocalId) -> bool {
        self.subscripts
            .iter()
            .any(|it| matches!(*it, Subscript::Line { counter, .. } if counter == index))
    }
}

/// Sites of one array that may use the same elements.
pub struct Group {
    pub sites: Vec<Site>,
    /// Whether no other group can use its elements, given the premises.
    pub is_alone: bool,
    /// Whether the launch may read its elements, so that additions to them cannot wait.
    pub is_read: bool,
    /// What sets it apart from the other groups of its array.
    pub premises: Vec<ExprId>,
    /// What each iteration uses, if an inspector must find out whether others use it too.
    pub stretch: Option<Stretch>,
}

pub type MayAlias<'a> = &'a dyn Fn(&Builder, ExprId, ExprId) -> bool;

pub fn groups(
    b: &mut Builder,
    launch: &mut Nested,
    shadows: &Shadows,
    may_alias: MayAlias,
) -> Vec<Group> {
    let whole = b.nested(launch.clone());
    let mut finder = Finder {
        subscripts: Subscripts::of(b, &whole),
        b,
        shadows,
        axes: &launch.axes,
        sites: Vec::new(),
    };
    finder.block(&mut launch.body, &[]);
    let sites = finder.sites;

    // Rows `t` and `t + 1` of one array are as good as two arrays.
    let rows = |site: &Site| {
        let fellows = || sites.iter().filter(|other| other.descriptor == site.descriptor);
        let is_fixed = |axis: &usize| fellows().all(|it| it.subscripts[*axis].as_fixed().is_some());
        let axes = (0..site.subscripts.len()).filter(is_fixed);
        (
            site.descriptor.clone(),
            Vec::from_iter(axes.filter_map(|it| site.subscripts[it].as_fixed())),
        )
    };
    let (keys, mut known, mut groups) =
        (Vec::from_iter(sites.iter().map(rows)), Vec::new(), Vec::new());
    for (site, key) in sites.into_iter().zip(keys) {
        let position = known.iter().position(|it| *it == key).unwrap_or_else(|| {
            known.push(key);
            groups.push(Group {
                sites: Vec::new(),
                is_alone: true,
                is_read: false,
                premises: Vec::new(),
                stretch: None,
            });
            known.len() - 1
        });
        groups[position].sites.push(site);
    }
    let reads =
        Vec::from_iter(groups.iter().map(|it| it.sites.iter().any(|it| it.kind != Use::Add)));
    for (position, (group, (own, row))) in groups.iter_mut().zip(&known).enumerate() {
        group.is_read = reads[position];
        for (at, (other, other_row)) in known.iter().enumerate().filter(|it| it.0 != position) {
            if own == other {
                let pairs = row.iter().zip(other_row);
                let tests = Vec::from_iter(pairs.map(|(&x, &y)| b.binary(BinaryOp::Eq, x, y)));
                let is_same = b.all(tests);
                group.premises.push(b.not(is_same));
            } else if may_alias(b, own.memory, other.memory) {
                (group.is_alone, group.is_read) = (false, group.is_read || reads[at]);
            }
        }
    }
    groups
}

struct Finder<'a> {
    b: &'a mut Builder,
    shadows: &'a Shadows,
    subscripts: Subscripts,
    axes: &'a [NestedAxis],
    sites: Vec<Site>,
}

impl Finder<'_> {
    fn block(&mut self, block: &mut Block, loops: &[Option<NestedAxis>]) {
        for stmt in block {
            let own = stmt
                .is_loop()
                .then(|| stmt.assigned().first().and_then(|&it| self.subscripts.bounds(it)));
            let loops = [loops, own.as_slice()].concat();
            stmt.blocks_mut().into_iter().for_each(|inner| self.block(inner, &loops));
            self.stmt(stmt, loops);
        }
    }

    fn stmt(&mut self, stmt: &mut Stmt, loops: Vec<Option<NestedAxis>>) {
        let kind = match stmt.kind {
            StmtKind::Atomic { op: AtomicOp::Exchange, .. } => Use::Take,
            StmtKind::Atomic { .. } => Use::Add,
            _ => Use::Read,
        };
        let (b, is_shadow) = (&mut *self.b, |it| self.shadows.primals.contains_key(&it));
        let Some(element) = stmt.element_mut().filter(|it| b.memory_of(it).is_some_and(is_shadow))
        else {
            return;
        };
        let array = b.kernel.arrays[element.array].clone();
        element.array = b.kernel.arrays.push(array);
        let (descriptor, positions) = Descriptor::of(element);
        let subscripts =
            Vec::from_iter(positions.iter().map(|&it| self.subscripts.classify(b, it)));
        let motion = |launched: &NestedAxis| {
            subscripts.iter().enumerate().find_map(|(axis, subscript)| match *subscript {
                Subscript::Line { counter, slope, offset, .. } if counter == launched.index => {
                    Some(Motion { axis, slope, offset })
                }
                _ => None,
            })
        };
        let motions = self.axes.iter().map(motion).collect();
        self.sites.push(Site { stmt: stmt.clone(), kind, descriptor, subscripts, motions, loops });
    }
}
