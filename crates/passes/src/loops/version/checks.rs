//! Lets iterations that have bounds checks be jammed.
//!
//! If every check comes before the first effect, then nothing has happened when one fails. The
//! schedule can drop the merged code there, and run the iterations one by one to report the
//! failure.

use granum_ir::{Block, Kernel, LocalId, Scalar, Stmt, StmtKind};

use crate::analysis::{Definitions, assigned_locals, has_effect};
use crate::edit;

/// The body with every check before its first effect, if moving stores down is enough for that.
///
/// ```text
/// c[i] = x                  k = index(at[i])
/// k = index(at[i])    =>    c[i] = x
/// d[k] = y                  d[k] = y
/// ```
pub fn sink_stores(kernel: &Kernel, body: &[Stmt]) -> Result<Block, String> {
    let checked =
        body.iter().rposition(|it| it.contains(Stmt::can_fail)).map_or(0, |last| last + 1);
    let (mut before, mut stores) = (Block::new(), Block::new());
    for (position, stmt) in body[..checked].iter().enumerate() {
        let passed = &body[position + 1..checked];
        match &stmt.kind {
            StmtKind::Store { element, .. } if kernel.is_input(element.array) => {
                let notices =
                    |other: &Stmt| other.is_load() && other.array() == Some(element.array);
                let changed = Definitions::of(&kernel.exprs, passed, &[]);
                let loses_value =
                    kernel.exprs.locals_in(&stmt.operands()).any(|it| changed.is_assigned(it));
                if !kernel.layout.is_disjoint
                    || loses_value
                    || granum_ir::contains(passed, &notices)
                {
                    return Err(OBSTACLE.to_owned());
                }
                stores.push(stmt.clone());
            }
            _ if has_effect(kernel, stmt) => return Err(OBSTACLE.to_owned()),
            _ => before.push(stmt.clone()),
        }
    }
    let totals = kernel.accumulator_locals();
    if granum_ir::contains(&body[..checked], &|it| it.mentions_any(&kernel.exprs, &totals)) {
        return Err(OBSTACLE.to_owned());
    }
    Ok([&before, &stores, &body[checked..]].concat())
}

const OBSTACLE: &str = "it checks an index or a value after it has changed something";

/// Makes a failed check clear the boolean `flag` and go on, for code in which work-items may not
/// part ways. The checks must come first, as after [`sink_stores`], and no loop's length may depend
/// on one.
///
/// ```text
/// k = index(at[i])          k = wrap(at[i]); flag &= k < len(c)
/// v = c[k]            =>    v = 0; if flag: v = c[k]
/// c[k] = v + 1              if flag: c[k] = v + 1
/// ```
pub fn predicate_checks(kernel: &mut Kernel, body: &mut Block, flag: LocalId) {
    let mut data = assigned_locals(body);
    granum_ir::walk(body, &mut |stmt| {
        if let StmtKind::For { counter, .. } = stmt.kind {
            data.retain(|&local| local != counter);
        }
    });
    let definitions = Definitions::of(&kernel.exprs, body, &[]);
    Predicate { kernel, flag, definitions, data, has_index: false, has_check: false }
        .block(body, false);
    edit::validate_after("predicate checks", kernel, body, &[flag]);
}

struct Predicate<'a> {
    kernel: &'a mut Kernel,
    flag: LocalId,
    definitions: Definitions,
    /// The locals that may hold anything once a check has failed.
    data: Vec<LocalId>,
    /// Which kinds of check may have failed by now.
    has_index: bool,
    has_check: bool,
}

impl Predicate<'_> {
    fn block(&mut self, block: &mut Block, is_in_branch: bool) {
        for mut stmt in std::mem::take(block) {
            // In a loop, a check also comes before the next trip's statements.
            for inner in granum_ir::statements(stmt.alone()).filter(|it| it.can_fail()) {
                let is_index = matches!(inner.kind, StmtKind::Index { .. });
                *if is_index { &mut self.has_index } else { &mut self.has_check } = true;
            }
            let is_in_branch = is_in_branch || !stmt.is_loop() && !stmt.blocks().is_empty();
            stmt.blocks_mut().into_iter().for_each(|inner| self.block(inner, is_in_branch));
            let is_unsafe =
                self.has_check || self.has_index && (is_in_branch || self.reads_data(&stmt));
            let (span, is_usual) = (stmt.span, self.kernel.read(self.flag));
            let require = |kernel: &mut Kernel, holds| {
                Stmt::assign(self.flag, kernel.exprs.all([is_usual, holds]), span)
            };
            match &mut stmt.kind {
                StmtKind::Check { holds, .. } => block.push(require(self.kernel, *holds)),
                StmtKind::Index { local, extent, failure: failure @ Some(_), .. } => {
                    *failure = None;
                    let [position, extent] = [self.kernel.read(*local), *extent]
                        .map(|it| self.kernel.exprs.cast(it, Scalar::U64));
                    let holds = self.kernel.exprs.lt(position, extent);
                    block.extend([stmt, require(self.kernel, holds)]);
                }
                &mut StmtKind::Load { local, .. } if is_unsafe => {
                    block.extend([self.kernel.clear(local, span), stmt.only_if(is_usual)]);
                }
                StmtKind::Store { .. } | StmtKind::Atomic { .. } => {
                    block.push(stmt.only_if(is_usual))
                }
                _ => block.push(stmt),
            }
        }
    }

    fn reads_data(&mut self, stmt: &Stmt) -> bool {
        stmt.operands().into_iter().any(|operand| {
            let operand = self.definitions.expand_exactly(&mut self.kernel.exprs, operand);
            self.data.iter().any(|&local| self.kernel.exprs.reads(operand, local))
        })
    }
}
