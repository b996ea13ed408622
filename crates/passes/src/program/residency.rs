//! Lets serial code use elements of arrays that live on a GPU.
//!
//! A loop with no launch in it fetches its arrays to the host. Any other access, such as a boundary
//! value that is set at each time step, is launched on its own, so that the array can stay.
//!
//! ```text
//!                        if is_on_host(u): u@[0] = 0
//! u@[0] = 0        =>    else: parallel _ in range(1): u@[0] = 0
//! ```

use granum_ir::{
    Accumulator, Block, Descriptor, ExprId, Kernel, Launching, Level, Nested, NestedAxis, Reducer,
    Scalar, Service, Stmt, StmtKind, statements,
};

use crate::analysis::Definitions;

/// The memory that a statement uses, and whether it writes there.
fn access(kernel: &Kernel, stmt: &Stmt) -> Option<(ExprId, bool)> {
    let element = stmt.element().filter(|it| kernel.is_heap(it.array))?;
    Some((Descriptor::of(element).0.memory, stmt.written().is_some()))
}

fn fetch((memory, writes): (ExprId, bool), stmt: &Stmt) -> Stmt {
    StmtKind::call(Service::Fetch { writes }, vec![memory]).at(stmt.span)
}

pub fn launch_single_accesses(kernel: &mut Kernel, block: &mut Block) {
    for mut stmt in std::mem::take(block) {
        match access(kernel, &stmt) {
            Some(access) if stmt.is_atomic() => block.push(fetch(access, &stmt)),
            Some((memory, writes)) => {
                let (flag, span) = (kernel.add_local("is_on_host", Scalar::Bool), stmt.span);
                let (service, arguments) = (Service::IsOnHost { writes }, vec![memory]);
                block.push(StmtKind::Call { service, arguments, result: Some(flag) }.at(span));
                let (condition, otherwise) = (kernel.read(flag), launched(kernel, &stmt));
                stmt = StmtKind::If { condition, then: vec![stmt], otherwise }.at(span);
            }
            None if stmt.is_collective()
                || (stmt.is_loop() && !stmt.contains(Stmt::is_collective)) => {}
            None => stmt.blocks_mut().into_iter().for_each(|it| launch_single_accesses(kernel, it)),
        }
        block.push(stmt);
    }
}

/// An access as a launch of one iteration. A loaded value comes back as a maximum, which keeps its bits.
fn launched(kernel: &mut Kernel, stmt: &Stmt) -> Block {
    let (span, mut body, mut accumulators, mut after) =
        (stmt.span, vec![stmt.clone()], Vec::new(), Block::new());
    if let Some(loaded) = body[0].assigned_mut() {
        let (local, ty) =
            (std::mem::replace(loaded, kernel.copy_local(*loaded)), kernel.locals[*loaded].ty);
        let wide = if ty.bytes() < 4 { Scalar::I32 } else { ty };
        let value = kernel.add_local("element", wide);
        let (own, total) = (kernel.read(*loaded), kernel.read(value));
        let own = kernel.exprs.cast(own, wide);
        body.push(Stmt::assign(
            value,
            Reducer::Max.join(&mut kernel.exprs, &[total], &[own])[0],
            span,
        ));
        accumulators.push(Accumulator { reducer: Reducer::Max, value, location: None });
        after.push(Stmt::assign(local, kernel.exprs.cast(total, ty), span));
    }
    let axis = NestedAxis {
        index: kernel.add_local("index", Scalar::I64),
        begin: kernel.exprs.int(0),
        end: kernel.exprs.int(1),
    };
    let level = Level::Launch(Launching::Statement);
    after.insert(
        0,
        StmtKind::Nested(Nested { level, axes: vec![axis], accumulators, final_pass: None, body })
            .at(span),
    );
    after
}

pub fn fetch_for_loops(kernel: &mut Kernel, block: &mut Block) {
    let is_launch =
        |stmt: &Stmt| matches!(stmt.kind, StmtKind::Call { service: Service::Launch(_), .. });
    for mut stmt in std::mem::take(block) {
        if stmt.is_loop() && !stmt.contains(is_launch) {
            fetch_around(kernel, stmt, block, &mut Vec::new());
        } else {
            stmt.blocks_mut().into_iter().for_each(|inner| fetch_for_loops(kernel, inner));
            block.push(stmt);
        }
    }
}

/// Adds a statement to a block, with each fetch as far out as its memory is known.
fn fetch_around(
    kernel: &Kernel,
    mut stmt: Stmt,
    block: &mut Block,
    fetched: &mut Vec<(ExprId, bool)>,
) {
    let (outer, inside) = (fetched.len(), Definitions::of(&kernel.exprs, stmt.alone(), &[]));
    for inner in statements(stmt.alone()).filter(|_| stmt.is_loop() || stmt.element().is_some()) {
        let is_new = |it: &(ExprId, bool)| {
            !fetched.contains(it) && (!stmt.is_loop() || inside.is_outer(&kernel.exprs, it.0))
        };
        if let Some(access) = access(kernel, inner).filter(is_new) {
            block.push(fetch(access, inner));
            fetched.push(access);
        }
    }
    for inner in stmt.blocks_mut() {
        std::mem::take(inner).into_iter().for_each(|it| fetch_around(kernel, it, inner, fetched));
    }
    fetched.truncate(outer);
    block.push(stmt);
}
