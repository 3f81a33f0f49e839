//! Which batches a value depends on, so that a failed batch spoils only what came from it.

use super::Ticket;

/// The batches that computed a value or its inputs, as far as their outcome may still be unknown.
///
/// It remembers the [`Lineage::REACH`] batches up to its last. The queue never has that many unfinished, and checks a
/// lineage before it extends one, so a batch that is forgotten has succeeded.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Lineage {
    /// The value is complete once this batch has ended.
    last: Ticket,
    /// Bit `n` is set if the value depends on batch `last - n`.
    batches: u64,
}

impl Lineage {
    pub const REACH: u64 = u64::BITS as u64;

    /// That of the work in one batch.
    pub fn of_batch(ticket: Ticket) -> Lineage {
        Lineage { last: ticket, batches: 1 }
    }

    /// That of a value which is complete after a batch, whether or not the batch succeeds.
    pub fn after(ticket: Ticket) -> Lineage {
        Lineage { last: ticket, batches: 0 }
    }

    pub fn last(self) -> Ticket {
        self.last
    }

    /// That of a value which depends on both.
    pub fn join(self, other: Lineage) -> Lineage {
        let last = self.last.max(other.last);
        let aligned =
            |part: Lineage| if last - part.last < Self::REACH { part.batches << (last - part.last) } else { 0 };
        Lineage { last, batches: aligned(self) | aligned(other) }
    }

    pub fn depends_on(self, ticket: Ticket) -> bool {
        self.last.checked_sub(ticket).is_some_and(|age| age < Self::REACH && self.batches >> age & 1 == 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_holds_the_batches_that_were_joined_and_are_within_reach() {
        let members = |lineage: Lineage| (0..200).filter(|&ticket| lineage.depends_on(ticket)).collect::<Vec<_>>();
        let lineage = Lineage::of_batch(7).join(Lineage::of_batch(3)).join(Lineage::after(9));
        assert_eq!((members(lineage), lineage.last()), (vec![3, 7], 9));
        assert_eq!(members(lineage.join(Lineage::of_batch(70))), [7, 70]);
        assert_eq!(members(lineage.join(Lineage::of_batch(150))), [150]);
    }
}
