"""Reorders a block so that its small sums can travel together.

A collective costs a wait for the device and a round trip between the processes, whatever its size, and a model has
hundreds of gradients. Two sums can share one only if neither depends on the other. So each gets a *round*: the number
of sums on the longest chain that leads to it. Sums of one round and one kind form a *bucket*, which takes the place of
its last member. Only the ops that need an earlier member move, to just after it.
"""

import collections
import graphlib
import heapq
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

from metalx.distributed.ops import Op, nested, ops_of, terminator

# A bucket is closed at this size. It is copied whole on the host, and at some GB/s this much takes a hundred times
# the round trip that sharing saves.
BUCKET_BYTES = 32 << 20


class Sum(NamedTuple):
    # Equal for sums that may share a collective.
    kind: Hashable
    bytes: int


def gather_sums(block: Any, as_sum: Callable[[Op], Sum | None], has_effect: Callable[[Op], bool]) -> list[list[Op]]:
    """Makes the members of each bucket neighbours, and returns the buckets. Effects other than sums keep their order."""
    ops = ops_of(block)[:-1]
    sums = {position: found for position, op in enumerate(ops) if (found := as_sum(op))}
    if len(sums) < 2:
        return [[ops[position]] for position in sums]
    needs = dependencies(ops, lambda position, op: position not in sums and has_effect(op))
    buckets = fill_buckets(sums, needs)

    members = {bucket[-1]: bucket for bucket in buckets}
    leader = {member: bucket[-1] for bucket in buckets for member in bucket}
    order: graphlib.TopologicalSorter[int] = graphlib.TopologicalSorter()
    for position, needed in enumerate(needs):
        order.add(leader.get(position, position), *(leader.get(each, each) for each in needed))
    order.prepare()
    ready: list[int] = []
    end = terminator(block)
    while order.is_active():
        for position in order.get_ready():
            heapq.heappush(ready, position)
        earliest = heapq.heappop(ready)
        for position in members.get(earliest, [earliest]):
            ops[position].move_before(end)
        order.done(earliest)
    return [[ops[position] for position in bucket] for bucket in buckets]


def dependencies(ops: list[Op], keeps_order: Callable[[int, Op], bool]) -> list[set[int]]:
    """For each op, the positions of the ops that must come before it."""
    maker = {result: position for position, op in enumerate(ops) for result in op.results}
    needs, last_effect = [], None
    for position, op in enumerate(ops):
        inside = [op, *nested(op)]
        needed = {maker[value] for each in inside for value in each.operands if value in maker}
        if any(keeps_order(position, each) for each in inside):
            if last_effect is not None:
                needed.add(last_effect)
            last_effect = position
        needs.append(needed)
    return needs


def fill_buckets(sums: dict[int, Sum], needs: list[set[int]]) -> list[list[int]]:
    rounds: list[int] = []
    for needed in needs:
        rounds.append(max((rounds[each] + (each in sums) for each in needed), default=0))
    alike = collections.defaultdict(list)
    for position, each in sums.items():
        alike[rounds[position], each.kind].append(position)

    buckets: list[list[int]] = []
    for positions in alike.values():
        room = -1
        for position in positions:
            if sums[position].bytes > room:
                buckets.append([])
                room = BUCKET_BYTES
            buckets[-1].append(position)
            room -= sums[position].bytes
    return buckets
