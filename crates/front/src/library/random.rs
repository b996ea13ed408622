//! `pk.rand`, which draws from a hidden `pk.Random` that each iteration has to itself.

use granum_ir::{Expr, Scalar, TeamQuery};

use super::taken;
use crate::eval::call::Arguments;
use crate::fault::{Outcome, Stop};
use crate::source::annotation::Element;
use crate::translator::Translator;
use crate::value::{Kind, Value};

impl Translator<'_, '_> {
    pub(super) fn random(
        &mut self,
        name: &str,
        arguments: &mut Arguments,
    ) -> Outcome<Option<Value>> {
        if name != "granum.rand" {
            return Ok(None);
        }
        let [dtype] = taken(arguments).bind(name, ["dtype"], 0)?;
        let dtype = if dtype == Value::None { Value::known("builtins.float") } else { dtype };
        let Some(element @ Element::Number(ty)) = self.number_type(&dtype) else {
            return Err(self.mismatch(&dtype, "a type of real number"));
        };
        let Some(generator) = self.team.generator.clone() else {
            let function = self.imports.known(name);
            let class = function.and_then(|function| self.host.attribute(function, "_generator"));
            self.session.lessons.generator = self.session.lessons.generator.or(class);
            return Err(self.diagnostics.postpone());
        };
        let (bits, is_fraction) = match ty.scalar {
            Scalar::F32 => (f32::MANTISSA_DIGITS, true),
            Scalar::F64 => (f64::MANTISSA_DIGITS, true),
            scalar => (scalar.range().1.ilog2() + 1, false),
        };
        let (bits, is_fraction) =
            (Value::weak(self.ir.int(bits.into())), self.ir.boolean(is_fraction));
        let drawn = self.call_prelude("draw", [generator, bits, is_fraction])?;
        self.convert(&drawn, element.annotation()).map(Some)
    }

    /// Makes the iteration's generator, if an earlier attempt has met `pk.rand`.
    pub fn start_random_numbers(&mut self, workunit: usize) -> Outcome<()> {
        if self.session.lessons.generator.is_none() || self.team.generator.is_some() {
            return Ok(());
        }
        let zero = Value::weak(self.ir.int(0));
        let (seed, epoch) = match self.pool(workunit) {
            Some(pool) => (self.attribute(&pool, "seed")?, self.attribute(&pool, "_epoch")?),
            None => (zero.clone(), zero),
        };
        let mut place: Vec<_> = self
            .ir
            .kernel
            .indices
            .clone()
            .into_iter()
            .map(|index| self.ir.kernel.read(index))
            .collect();
        if self.ir.kernel.has_teams {
            place.push(self.ir.exprs().intern(Expr::Team(TeamQuery::TeamRank), Scalar::I64));
        }
        self.team.generator =
            Some(self.new_generator(seed, epoch, place.into_iter().map(Value::weak).collect())?);
        Ok(())
    }

    /// A generator whose stream is that of these indices.
    pub(super) fn new_generator(
        &mut self,
        seed: Value,
        epoch: Value,
        place: Vec<Value>,
    ) -> Outcome<Value> {
        let class = self.import(self.session.lessons.generator.ok_or(Stop::Silent)?, "Random")?;
        self.call_prelude("new_generator", [class, seed, epoch, Value::group(Kind::Tuple, place)])
    }

    /// The seed of the generators inside a nested pattern, if the kernel has generators.
    pub(super) fn inner_seed(&mut self) -> Outcome<Option<Value>> {
        let Some(generator) = self.team.generator.clone() else { return Ok(None) };
        let method = self.attribute(&generator, "_word")?;
        let word = self.call_with(&method, [])?;
        Ok(Some(self.ir.keep_value(&word)))
    }

    /// The functor's random pool.
    fn pool(&mut self, workunit: usize) -> Option<Value> {
        let functor = self.owner_of(workunit)?;
        self.field_names(&Value::Host(functor)).into_iter().find_map(|name| {
            let member = Value::Host(self.host.attribute(functor, &name)?);
            let class = self.class_of(&member)?;
            (class.name().starts_with("Random") && class.name().ends_with("Pool")).then_some(member)
        })
    }
}
