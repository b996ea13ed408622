//! Gives each block of active memory a *shadow*: a block of the same size, in which each element's
//! derivative lies at the element's own offset. So slices, transposes and swaps need no rule.
//!
//! ```text
//! new = allocate(n)            new = allocate(n); d_new = allocate(n)
//! u = new               =>     u = new; d_u = d_new
//! ```
//!
//! Each address also gets a local with the size of its block, which checkpoints need.

use granum_front::Structure;
use granum_ir::{
    Array, ArrayId, BinaryOp, Block, Contents, Element, Expr, ExprId, LocalId, Scalar, Service,
    Stmt, StmtKind,
};
use granum_passes::analysis::assigned_locals;
use rustc_hash::FxHashMap;

use crate::analysis::{Facts, moved};
use crate::boundary::{Boundary, leaves};
use crate::build::{Builder, as_allocation};

type Companions = FxHashMap<LocalId, LocalId>;

#[derive(Default)]
pub struct Shadows {
    /// By each address of active memory, that of its shadow.
    pub addresses: Companions,
    /// The other way round.
    pub primals: Companions,
    pub sizes: Companions,
    arrays: FxHashMap<ArrayId, ArrayId>,
}

impl Shadows {
    /// If `is_cleared`, each shadow starts as zeros. Otherwise only those of defined numbers do.
    pub fn add(
        b: &mut Builder,
        facts: &Facts,
        boundary: &Boundary,
        body: &mut Block,
        is_cleared: bool,
    ) -> Self {
        let mut all = Self::default();
        for address in assigned_locals(body).into_iter().filter(|&it| facts.memory.is_address(it)) {
            all.sizes.insert(address, b.companion("size_", address, Scalar::I64));
            if facts.is_active(facts.memory.node(address)) {
                let shadow = b.companion("d_", address, Scalar::U64);
                all.addresses.insert(address, shadow);
                all.primals.insert(shadow, address);
            }
        }
        all.block(b, boundary, body, is_cleared);
        all
    }

    fn block(&mut self, b: &mut Builder, boundary: &Boundary, block: &mut Block, is_cleared: bool) {
        // The words that NumPy left, which must all be taken before another call.
        let (mut result, mut words) = (None, Vec::new());
        for mut stmt in std::mem::take(block) {
            stmt.blocks_mut().into_iter().for_each(|it| self.block(b, boundary, it, is_cleared));
            block.push(stmt.clone());
            match stmt.kind {
                StmtKind::Call { service: Service::Library(call), .. } => {
                    (result, words) = (Some(&boundary.library[call].result), Vec::new());
                }
                StmtKind::Call { service: Service::Word(_), result: Some(word), .. } => {
                    words.push(word);
                    if let Some(result) = result.filter(|it| it.word_count() == words.len()) {
                        self.adopt(b, result, &words, block);
                    }
                    continue;
                }
                _ => {}
            }
            b.span = stmt.span;
            block.extend(self.follow_list(b, &stmt));
            let address = stmt.assigned().first().copied().filter(|it| self.sizes.contains_key(it));
            let Some(address) = address else { continue };
            if let Some((_, bytes, contents)) = as_allocation(&stmt) {
                let contents = if is_cleared && contents == Contents::Anything {
                    Contents::Zeros
                } else {
                    contents
                };
                self.allocate(b, address, bytes, contents, block);
            } else if let Some(array) = boundary.array_at(address) {
                let contents = if is_cleared { Contents::Anything } else { Contents::Zeros };
                self.allocate(b, address, array.bytes, contents, block);
                let shadow = self.addresses.get(&address).filter(|_| is_cleared);
                block.extend(shadow.map(|&it| clear(b, it, array.bytes)));
            } else if let Some((_, value)) = stmt.as_assignment() {
                for companions in [&self.sizes, &self.addresses] {
                    let Some(&own) = companions.get(&address) else { continue };
                    let value = mirrored(b, value, companions, b.local_type(own));
                    block.push(b.assign(own, value));
                }
            } else {
                // It comes from a list, and no checkpoint will need its size.
                block.push(b.clear(self.sizes[&address]));
            }
        }
    }

    /// Where a list holds an address, its shadow holds that of the address's shadow.
    fn follow_list(&mut self, b: &mut Builder, stmt: &Stmt) -> Option<Stmt> {
        moved(b, stmt).iter().any(|it| self.addresses.contains_key(it)).then_some(())?;
        let element = self.element(b, stmt.element()?);
        Some(
            match stmt.kind {
                StmtKind::Store { value, .. } => {
                    StmtKind::Store { element, value: self.address(b, value) }
                }
                _ => StmtKind::Load {
                    local: *self.addresses.get(stmt.assigned().first()?)?,
                    element,
                },
            }
            .at(stmt.span),
        )
    }

    /// For the arrays that NumPy made, which are row-major.
    fn adopt(&self, b: &mut Builder, result: &Structure, words: &[LocalId], out: &mut Block) {
        for (first, leaf) in leaves(result) {
            let Structure::Array { rank, .. } = *leaf else { continue };
            let extents = Vec::from_iter(words[first + 2..][..rank].iter().map(|&it| b.read(it)));
            let count = b.product(extents);
            let bytes = b.with(BinaryOp::Mul, count, leaf.element_bytes() as i64);
            self.allocate(b, words[first], bytes, Contents::Zeros, out);
        }
    }

    fn allocate(
        &self,
        b: &mut Builder,
        address: LocalId,
        bytes: ExprId,
        contents: Contents,
        out: &mut Block,
    ) {
        out.push(b.assign(self.sizes[&address], bytes));
        let bytes = b.read(self.sizes[&address]);
        out.extend(self.addresses.get(&address).map(|&it| b.allocate_into(it, bytes, contents)));
    }

    /// The shadow of an active address.
    pub fn address(&self, b: &mut Builder, address: ExprId) -> ExprId {
        mirrored(b, address, &self.addresses, Scalar::U64)
    }

    /// Where the derivative of an active element lies.
    pub fn element(&mut self, b: &mut Builder, element: &Element) -> Element {
        let array = *self.arrays.entry(element.array).or_insert_with(|| {
            let own = b.kernel.arrays[element.array].clone();
            b.kernel.arrays.push(Array { name: format!("d_{}", own.name), ..own })
        });
        let mut indices = element.indices.clone();
        if b.kernel.is_heap(array) {
            indices[0] = self.address(b, indices[0]);
        }
        Element { array, indices }
    }

    /// The shadow of an array outside the heap, if it has been used.
    pub fn table(&self, array: ArrayId) -> Option<ArrayId> {
        self.arrays.get(&array).copied()
    }
}

/// The same choice among companions as `value` makes among addresses.
fn mirrored(b: &mut Builder, value: ExprId, companions: &Companions, ty: Scalar) -> ExprId {
    match b[value] {
        Expr::Local(local) if companions.contains_key(&local) => b.read(companions[&local]),
        Expr::Select(condition, yes, no) => {
            let [yes, no] = [yes, no].map(|it| mirrored(b, it, companions, ty));
            b.select(condition, yes, no)
        }
        _ => b.zero(ty),
    }
}

/// An argument may be large, and the runtime would clear its shadow on one thread. Every block has
/// room for whole words.
fn clear(b: &mut Builder, shadow: LocalId, bytes: ExprId) -> Stmt {
    let (memory, padded) = (b.read(shadow), b.plus(bytes, 7));
    let words = b.with(BinaryOp::Shr, padded, 3);
    let launch = b.launch(&[words], &mut |b, at, body| {
        body.push(b.clear_item(memory, (words, Scalar::I64), at))
    });
    b.nested(launch)
}
