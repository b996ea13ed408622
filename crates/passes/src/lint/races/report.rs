//! The words of each race warning.

use granum_ir::{Diagnostic, Label, Severity};

use crate::analysis::dependence::Access;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Race {
    /// Iterations read an element and store what they make of it.
    Update,
    /// As `Update`, where they keep the lesser or the greater value.
    Extreme,
    /// Iterations store in the same element and then read it back.
    WorkArray,
    /// One iteration reads what another stores.
    Neighbour,
    /// Iterations store different values in one element.
    Overwrite,
}

impl Race {
    /// `other` is the load, or the store again for an `Overwrite`. `names` are those of all arrays.
    pub fn report(self, store: &Access, other: &Access, names: &[String]) -> Diagnostic {
        let (name, other_name) = (&names[store.array.index()], &names[other.array.index()]);
        let label =
            |access: &Access, text: &str| Label { span: access.span, text: text.to_owned() };
        let stale = label(other, "this may see the old value or the new one");
        let updates = format!("several iterations may update the same element of `{name}` at once");
        let lost = label(store, "some of these updates will be lost");
        let (code, message, labels, help) = match self {
            Self::Update => (
                "unsynchronised-update",
                updates,
                (lost, None),
                format!(
                    "use an atomic, as in `pk.atomic_add({name}, [index], value)`, or an \
                     accumulator with `pk.parallel_reduce`"
                ),
            ),
            Self::Extreme => (
                "unsynchronised-update",
                updates,
                (lost, None),
                format!(
                    "use `pk.atomic_fetch_max({name}, [index], value)` or `pk.atomic_fetch_min`, \
                     or a `pk.Max` or `pk.Min` accumulator with `pk.parallel_reduce`"
                ),
            ),
            Self::WorkArray => (
                "shared-work-array",
                format!("all iterations keep their own values in the same elements of `{name}`"),
                (
                    label(store, "another iteration may overwrite this"),
                    Some(label(other, "before it is read here")),
                ),
                format!(
                    "give each iteration a row of its own, as in `{name}[i, k]`, or make a local \
                     array in the kernel, as in `{name} = np.zeros(8)`"
                ),
            ),
            Self::Neighbour if store.array != other.array => (
                "neighbour-race",
                format!(
                    "`{other_name}` and `{name}` share memory, so an iteration reads an element \
                     that another one writes"
                ),
                (stale, Some(label(store, "written here"))),
                format!(
                    "pass separate arrays, as in `{other_name}.copy()`, or swap two at each step"
                ),
            ),
            Self::Neighbour => (
                "neighbour-race",
                format!("an iteration reads an element of `{name}` that another one writes"),
                (stale, Some(label(store, "written here"))),
                "read from one array and write to another, then swap them; for a running sum, use \
                 `pk.parallel_scan`"
                    .to_owned(),
            ),
            Self::Overwrite => (
                "conflicting-stores",
                format!("several iterations store different values in one element of `{name}`"),
                (label(store, "any one of them may be the last"), None),
                "give each iteration an element of its own, or let one store, as in \
                 `if i == n - 1:`"
                    .to_owned(),
            ),
        };
        let (primary, related) = (labels.0, labels.1.into_iter().collect());
        Diagnostic {
            severity: Severity::Warning,
            code,
            message,
            primary,
            related,
            help: Some(help),
        }
    }
}
