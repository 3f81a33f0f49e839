//! The axes along which a kernel's ops fall into independent problems, so that a team needs nothing from another.
//!
//! Any [class of axes](super::axis_classes) that is not coupled will do. But an op that lacks a chosen axis is
//! replicated in every team, so the choice starts with the axis along which the most work lies.

use metalx_dialect::Value;
use rustc_hash::FxHashMap;

use super::axis_classes::AxisClasses;
use super::partition::Partition;
use super::unit::{Member, Unit};

/// The most axes that are tried. Trying more seldom finds one, and would make the search quadratic.
const MAX_TRIES: usize = 12;

/// An axis along which the work could be divided.
#[derive(Default)]
struct Axis {
    size: i64,
    /// One class, or several of one size that no member has two of.
    classes: Vec<usize>,
    /// For the number of each member that has it, where it is in that member's domain.
    in_members: FxHashMap<usize, usize>,
    /// The points that those members run.
    work: f64,
}

/// The finest partition of `units`: along every axis that the ops with the most work have in common.
pub fn independent_axes(units: &[&Unit]) -> Partition {
    let members: Vec<&Member> = units.iter().flat_map(|unit| &unit.members).collect();
    let classes = AxisClasses::of(units);
    let mut chosen = choose(uncoupled_axes(&members, &classes));
    let Some(&first_member) = chosen.first().and_then(|axis| axis.in_members.keys().min()) else {
        return Partition::default();
    };
    // Teams are numbered in row-major order. With the axes in an op's own order, neighbouring teams have neighbouring data.
    chosen.sort_by_key(|axis| axis.in_members[&first_member]);

    let in_member =
        |&number: &usize| (members[number].op, chosen.iter().map(|axis| axis.in_members[&number]).collect());
    let in_tensor = |(&tensor, own): (&Value, &Vec<usize>)| {
        let position = |axis: &Axis| own.iter().position(|class| axis.classes.contains(class));
        Some((tensor, chosen.iter().map(position).collect::<Option<Vec<_>>>()?))
    };
    Partition {
        sizes: chosen.iter().map(|axis| axis.size).collect(),
        op_axes: chosen[0].in_members.keys().map(in_member).collect(),
        value_axes: classes.of_tensors.iter().filter_map(in_tensor).collect(),
    }
}

/// An axis for each class that is longer than 1 and not coupled: the one with the most work first, then the longest.
fn uncoupled_axes(members: &[&Member], classes: &AxisClasses) -> Vec<Axis> {
    let mut axes: Vec<Axis> = Vec::new();
    let mut axis_of_class: FxHashMap<usize, usize> = FxHashMap::default();
    for (number, (member, own)) in members.iter().zip(&classes.of_members).enumerate() {
        for (position, (&class, &size)) in own.iter().zip(&member.body.domain).enumerate() {
            if size <= 1 || classes.coupled.contains(&class) {
                continue;
            }
            let at = *axis_of_class.entry(class).or_insert_with(|| {
                axes.push(Axis { size, classes: vec![class], ..Axis::default() });
                axes.len() - 1
            });
            axes[at].work += member.body.points() * member.runs;
            axes[at].in_members.insert(number, position);
        }
    }
    axes.sort_by(|a, b| b.work.total_cmp(&a.work).then(b.size.cmp(&a.size)));
    axes
}

/// The first of `axes`, and each other that exactly the same members have.
fn choose(mut axes: Vec<Axis>) -> Vec<Axis> {
    let mut chosen: Vec<Axis> = Vec::new();
    for _ in 0..MAX_TRIES {
        if let Some(first) = chosen.first() {
            axes.retain(|axis| axis.in_members.keys().all(|member| first.in_members.contains_key(member)));
        }
        if axes.is_empty() {
            break;
        }
        let mut next = axes.remove(0);
        axes.retain(|other| !next.absorb(other));
        // Its members are among those of the first, so they are the same if they are as many.
        if chosen.first().is_none_or(|first| first.in_members.len() == next.in_members.len()) {
            chosen.push(next);
        }
    }
    chosen
}

impl Axis {
    /// Takes in an axis of the same size that only other members have, and says whether it did. Two computations
    /// that have nothing to do with each other can still be divided among the same teams.
    fn absorb(&mut self, other: &Axis) -> bool {
        let is_disjoint = !other.in_members.keys().any(|member| self.in_members.contains_key(member));
        let fits = other.size == self.size && is_disjoint;
        if fits {
            self.classes.extend(&other.classes);
            self.in_members.extend(&other.in_members);
        }
        fits
    }
}
