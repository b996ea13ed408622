//! Decides whether linear constraints have a solution in integers.
//!
//! This is Pugh's Omega test. Equalities are solved for one variable and substituted. Inequalities
//! lose one variable at a time by Fourier-Motzkin elimination, with extra care where a real
//! solution need not be an integer one. Disjunctions are searched depth first. The worst case is
//! exponential, so each step uses up fuel, and the answer is `None` once that has run out.

use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;

/// A constant, and then a coefficient for each variable. Those that are left out are zero.
#[derive(Clone, Debug, Default)]
pub(super) struct Linear(Vec<i128>);

/// No coefficient may reach this, so that no product of two overflows.
const LIMIT: u128 = 1 << 62;

impl Linear {
    pub fn constant(value: i128) -> Self {
        Self(vec![value])
    }

    /// Variables count from 1.
    pub fn variable(number: usize) -> Self {
        Self((0..=number).map(|at| (at == number).into()).collect())
    }

    pub fn as_constant(&self) -> Option<i128> {
        self.variables().next().is_none().then(|| self.at(0))
    }

    /// `self + factor * other`, unless a number grows too large.
    pub fn plus(&self, factor: i128, other: &Self) -> Option<Self> {
        let sum = |at| {
            let sum = self.at(at).checked_add(factor.checked_mul(other.at(at))?)?;
            (sum.unsigned_abs() < LIMIT).then_some(sum)
        };
        (0..self.0.len().max(other.0.len())).map(sum).collect::<Option<_>>().map(Self)
    }

    pub fn times(&self, factor: i128) -> Option<Self> {
        Self::default().plus(factor, self)
    }

    pub fn offset(&self, amount: i128) -> Option<Self> {
        self.plus(amount, &Self::constant(1))
    }

    fn at(&self, position: usize) -> i128 {
        self.0.get(position).copied().unwrap_or(0)
    }

    /// The number and coefficient of each variable that occurs.
    fn variables(&self) -> impl Iterator<Item = (usize, i128)> {
        self.0.iter().copied().enumerate().skip(1).filter(|term| term.1 != 0)
    }

    /// The greatest common divisor of the coefficients, which is zero for a constant.
    fn content(&self) -> i128 {
        self.variables().fold(0, |divisor, (_, coefficient)| gcd(divisor, coefficient.abs()))
    }

    fn floor_divided(&self, divisor: i128) -> Self {
        Self(self.0.iter().map(|number| number.div_euclid(divisor)).collect())
    }
}

fn gcd(a: i128, b: i128) -> i128 {
    if b == 0 { a } else { gcd(b, a % b) }
}

#[derive(Clone, Debug)]
pub(super) enum Formula {
    Zero(Linear),
    NotNegative(Linear),
    All(Rc<[Formula]>),
    Any(Rc<[Formula]>),
}

impl Formula {
    pub fn all(parts: impl IntoIterator<Item = Self>) -> Self {
        Self::All(parts.into_iter().collect())
    }

    pub fn any(parts: impl IntoIterator<Item = Self>) -> Self {
        Self::Any(parts.into_iter().collect())
    }

    pub fn equal(a: &Linear, b: &Linear) -> Option<Self> {
        a.plus(-1, b).map(Self::Zero)
    }

    pub fn at_most(a: &Linear, b: &Linear) -> Option<Self> {
        b.plus(-1, a).map(Self::NotNegative)
    }

    pub fn less(a: &Linear, b: &Linear) -> Option<Self> {
        Self::at_most(&a.offset(1)?, b)
    }

    pub fn different(a: &Linear, b: &Linear) -> Option<Self> {
        Some(Self::any([Self::less(a, b)?, Self::less(b, a)?]))
    }

    /// `0 <= value < limit`
    pub fn below(value: &Linear, limit: &Linear) -> Option<Self> {
        Some(Self::all([Self::NotNegative(value.clone()), Self::less(value, limit)?]))
    }

    /// Whether some integers make the formula true. Earlier disjunctions are split first.
    pub fn is_satisfiable(&self, fuel: &mut u64) -> Option<bool> {
        search(self, System::default(), VecDeque::new(), fuel)
    }
}

fn spend(fuel: &mut u64, amount: usize) -> Option<()> {
    let left = fuel.checked_sub(amount as u64);
    *fuel = left.unwrap_or(0);
    left.map(drop)
}

/// Whether `formula`, `system` and an alternative from each of the `choices` can hold together.
fn search<'a>(
    formula: &'a Formula,
    mut system: System,
    mut choices: VecDeque<&'a [Formula]>,
    fuel: &mut u64,
) -> Option<bool> {
    let mut pending = vec![formula];
    while let Some(formula) = pending.pop() {
        spend(fuel, 1)?;
        match formula {
            Formula::Zero(row) => system.equalities.push(row.clone()),
            Formula::NotNegative(row) => system.inequalities.push(row.clone()),
            Formula::All(parts) => pending.extend(parts.iter().rev()),
            Formula::Any(parts) => choices.push_back(parts),
        }
    }
    if !system.clone().solve(fuel)? {
        return Some(false);
    }
    let Some(alternatives) = choices.pop_front() else { return Some(true) };
    for alternative in alternatives {
        if search(alternative, system.clone(), choices.clone(), fuel)? {
            return Some(true);
        }
    }
    Some(false)
}

/// Rows that must be zero, and rows that must not be negative.
#[derive(Clone, Default)]
struct System {
    equalities: Vec<Linear>,
    inequalities: Vec<Linear>,
}

impl System {
    /// Whether there is a solution.
    fn solve(mut self, fuel: &mut u64) -> Option<bool> {
        loop {
            spend(fuel, 1 + self.equalities.len() + self.inequalities.len())?;
            let is_possible = match self.equalities.pop() {
                Some(equality) => self.substitute(&equality)?,
                None if !self.tighten() => false,
                None if self.equalities.is_empty() => return self.eliminate(fuel),
                None => true,
            };
            if !is_possible {
                return Some(false);
            }
        }
    }

    /// Removes a variable by way of an equality, or else makes its coefficients smaller.
    /// Gives false if the equality has no solution.
    fn substitute(&mut self, equality: &Linear) -> Option<bool> {
        let divisor = equality.content();
        if divisor == 0 || equality.at(0) % divisor != 0 {
            return Some(divisor == 0 && equality.at(0) == 0);
        }
        let equality = equality.floor_divided(divisor);
        let (variable, least) = equality.variables().min_by_key(|term| term.1.abs())?;
        let mut change = equality.floor_divided(least);
        if least.abs() > 1 {
            // A step of Euclid's algorithm: shift the variable by multiples of the others.
            change.0[variable] = 0;
            self.equalities.push(equality);
        }
        for row in self.equalities.iter_mut().chain(&mut self.inequalities) {
            if row.at(variable) != 0 {
                *row = row.plus(-row.at(variable), &change)?;
            }
        }
        Some(true)
    }

    /// Rounds each inequality to integers, keeps the strongest of parallel ones, and finds the
    /// equalities that opposite ones imply. Gives false on a contradiction.
    fn tighten(&mut self) -> bool {
        let mut strongest = BTreeMap::new();
        for row in std::mem::take(&mut self.inequalities) {
            match row.content() {
                0 if row.at(0) < 0 => return false,
                0 => {}
                divisor => {
                    let row = row.floor_divided(divisor);
                    let terms: Vec<_> = row.variables().collect();
                    if strongest.get(&terms).is_none_or(|known: &Linear| row.at(0) < known.at(0)) {
                        strongest.insert(terms, row);
                    }
                }
            }
        }
        for (terms, row) in &strongest {
            let opposite: Vec<_> = terms.iter().map(|&(at, factor)| (at, -factor)).collect();
            match strongest.get(&opposite).map(|other| other.at(0) + row.at(0)) {
                Some(..0) => return false,
                Some(0) if terms[0].1 > 0 => self.equalities.push(row.clone()),
                Some(0) => {}
                _ => self.inequalities.push(row.clone()),
            }
        }
        true
    }

    /// Decides a system of inequalities by projecting one variable away.
    fn eliminate(self, fuel: &mut u64) -> Option<bool> {
        let Some((variable, is_exact)) = self.easiest_variable() else { return Some(true) };
        let is_real = self.shadow(variable, false, fuel)?.solve(fuel)?;
        if is_exact || !is_real {
            return Some(is_real);
        }
        if self.shadow(variable, true, fuel)?.solve(fuel)? {
            return Some(true);
        }
        // Any solution outside the dark shadow lies close to one of the lower bounds.
        let steepest = self.inequalities.iter().map(|row| -row.at(variable)).max()?;
        for lower in self.inequalities.iter().filter(|row| row.at(variable) > 0) {
            let factor = lower.at(variable);
            for gap in 0..=(factor * steepest - factor - steepest).div_euclid(steepest) {
                let splinter = Self { equalities: vec![lower.offset(-gap)?], ..self.clone() };
                if splinter.solve(fuel)? {
                    return Some(true);
                }
            }
        }
        Some(false)
    }

    /// The variable that is cheapest to project away, and whether that keeps to integers.
    fn easiest_variable(&self) -> Option<(usize, bool)> {
        // For the lower and the upper bounds of each variable: their number and largest factor.
        let mut bounds = BTreeMap::<usize, [(usize, i128); 2]>::new();
        for (variable, factor) in self.inequalities.iter().flat_map(Linear::variables) {
            let side = &mut bounds.entry(variable).or_default()[usize::from(factor < 0)];
            *side = (side.0 + 1, side.1.max(factor.abs()));
        }
        let costs = bounds.into_iter().map(|(variable, [lower, upper])| {
            (lower.1.min(upper.1).max(1), lower.0 * upper.0, variable)
        });
        costs.min().map(|(factor, _, variable)| (variable, factor == 1))
    }

    /// What the other variables must satisfy for `variable` to have a real value or, in the dark
    /// shadow, for its bounds to be so far apart that an integer is sure to lie between them.
    fn shadow(&self, variable: usize, is_dark: bool, fuel: &mut u64) -> Option<Self> {
        let rows =
            |sign| self.inequalities.iter().filter(move |it| it.at(variable).signum() == sign);
        spend(fuel, rows(1).count() * rows(-1).count())?;
        let mut inequalities: Vec<_> = rows(0).cloned().collect();
        for (lower, upper) in rows(1).flat_map(|lower| rows(-1).map(move |upper| (lower, upper))) {
            let (a, b) = (lower.at(variable), -upper.at(variable));
            let margin = if is_dark { (a - 1) * (b - 1) } else { 0 };
            inequalities.push(lower.times(b)?.plus(a, upper)?.offset(-margin)?);
        }
        Some(Self { equalities: Vec::new(), inequalities })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at_least_zero(row: &[i128]) -> Formula {
        Formula::NotNegative(Linear(row.to_vec()))
    }

    fn holds(formula: &Formula, point: [i128; 4]) -> bool {
        let value = |row: &Linear| (0..4).map(|at| row.at(at) * point[at]).sum::<i128>();
        match formula {
            Formula::Zero(row) => value(row) == 0,
            Formula::NotNegative(row) => value(row) >= 0,
            Formula::All(parts) => parts.iter().all(|part| holds(part, point)),
            Formula::Any(parts) => parts.iter().any(|part| holds(part, point)),
        }
    }

    /// 27 <= 11x + 13y <= 45 and -10 <= 7x - 9y <= 4
    fn thin_polygon() -> Formula {
        let rows = [[-27, 11, 13], [45, -11, -13], [10, 7, -9], [4, -7, 9]];
        Formula::all(rows.map(|row| at_least_zero(&row)))
    }

    #[test]
    fn a_polygon_between_the_integers_has_no_solution() {
        assert_eq!(thin_polygon().is_satisfiable(&mut 10_000), Some(false));
    }

    #[test]
    fn without_fuel_there_is_no_answer() {
        assert_eq!(thin_polygon().is_satisfiable(&mut 12), None);
    }

    #[test]
    fn random_formulas_agree_with_trying_every_point() {
        let mut state = 1_u64;
        let mut below = |limit: u64| {
            state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            i128::from((state >> 33) % limit)
        };
        let mut counts = [0; 2];
        for _ in 0..600 {
            let mut atom = || {
                let row = Linear(vec![below(31) - 18, below(13) - 6, below(13) - 6, below(13) - 6]);
                if below(4) == 0 { Formula::Zero(row) } else { Formula::NotNegative(row) }
            };
            let side = Linear::constant(6);
            let cube = (1..4).filter_map(|at| Formula::below(&Linear::variable(at), &side));
            let formula =
                Formula::all(cube.chain([atom(), atom(), atom(), Formula::any([atom(), atom()])]));
            let expected = (0..216).any(|at| holds(&formula, [1, at % 6, at / 6 % 6, at / 36]));
            assert_eq!(formula.is_satisfiable(&mut 1_000_000), Some(expected), "{formula:?}");
            counts[usize::from(expected)] += 1;
        }
        assert!(counts.iter().all(|&count| count > 100), "{counts:?}");
    }
}
