//! The derivatives of a matrix product that NumPy computes, which are such products too.
//!
//! The prelude gives that call three new arrays of one type, and uses its two factors for nothing
//! else. So they are never overwritten, and their adjoints can be stored instead of added.

use granum_front::{LibraryCall, Structure};
use granum_ir::{Block, Contents, Descriptor, Service, Stmt, StmtKind};

use crate::analysis::Facts;
use crate::boundary::float_type;
use crate::build::Builder;
use crate::shadows::Shadows;

/// `matmul(left, right, result)`.
pub struct Product {
    call: usize,
    element: granum_ir::Scalar,
    pub factors: [Descriptor; 2],
    pub result: Descriptor,
}

impl Product {
    pub fn of(stmt: &Stmt, library: &[LibraryCall]) -> Option<Self> {
        let StmtKind::Call { service: Service::Library(call), ref arguments, .. } = stmt.kind
        else {
            return None;
        };
        let own = Some(&library[call])
            .filter(|it| it.name == "matmul" && it.result == Structure::None)?;
        let mut arrays = arguments.chunks(Descriptor::word_count(2)).map(Descriptor::from_words);
        let (factors, result) = ([arrays.next()?, arrays.next()?], arrays.next()?);
        Some(Self { call, element: float_type(&own.arguments[0])?, factors, result })
    }

    /// What follows the call in forward mode.
    pub fn tangent(&self, b: &mut Builder, facts: &Facts, shadows: &Shadows) -> Block {
        let ([left, right], mut out) = (&self.factors, Block::new());
        let [d_left, d_right, Some(d_result)] = self.shadows(b, facts, shadows) else { return out };
        let (array, zero) = (b.heap("tangent", self.element), b.zero(self.element));
        let mut terms = Vec::new();
        for factors in [d_left.as_ref().zip(Some(right)), Some(left).zip(d_right.as_ref())] {
            let Some((first, second)) = factors else { continue };
            let term = b.new_array(&d_result.extents, self.element, Contents::Anything, &mut out);
            out.push(self.multiply(b, [first, second, &term]));
            terms.push(term);
        }
        let launch = b.launch(&d_result.extents, &mut |b, at, body| {
            let values =
                Vec::from_iter(terms.iter().map(|term| b.load(term.element(array, at), body)));
            let sum = values.into_iter().fold(zero, |sum, value| b.add(sum, value));
            body.push(b.store(d_result.element(array, at), sum));
        });
        out.push(b.nested(launch));
        out
    }

    /// The call's reverse sweep.
    pub fn adjoint(&self, b: &mut Builder, facts: &Facts, shadows: &Shadows) -> Block {
        let [d_left, d_right, Some(d_result)] = self.shadows(b, facts, shadows) else {
            return Block::new();
        };
        let [left, right] = self.factors.clone().map(|mut factor| {
            factor.extents.reverse();
            factor.strides.reverse();
            factor
        });
        let by_left = d_left.map(|it| self.multiply(b, [&d_result, &right, &it]));
        by_left
            .into_iter()
            .chain(d_right.map(|it| self.multiply(b, [&left, &d_result, &it])))
            .collect()
    }

    /// Of the factors and the result, as far as they are active.
    fn shadows(
        &self,
        b: &mut Builder,
        facts: &Facts,
        shadows: &Shadows,
    ) -> [Option<Descriptor>; 3] {
        [&self.factors[0], &self.factors[1], &self.result].map(|own| {
            b.as_local(own.memory).filter(|&it| facts.is_active(facts.memory.node(it)))?;
            Some(Descriptor { memory: shadows.address(b, own.memory), ..own.clone() })
        })
    }

    fn multiply(&self, b: &Builder, arrays: [&Descriptor; 3]) -> Stmt {
        let words = arrays.into_iter().flat_map(Descriptor::words).collect();
        StmtKind::call(Service::Library(self.call), words).at(b.span)
    }
}
