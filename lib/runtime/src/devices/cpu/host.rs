//! The functions that kernels call back into.

use super::check::{Access, Action, FAULTS, Fault};
use super::group::{CONTEXT, Context, State};
use crate::device::SIMD_WIDTH;

/// What a shuffle gives for a lane that is not there: a NaN, and an absurd index.
const GARBAGE: u32 = 0x7fde_adbe;

/// It mirrors `Host` in support.c.
#[repr(C)]
pub struct Host {
    group_barrier: extern "C" fn(i32, i32),
    simd_barrier: extern "C" fn(i32, i32),
    shuffle: extern "C" fn(u32, Shuffle, u32, i32) -> u32,
    ballot: extern "C" fn(bool, i32) -> u32,
    gather: extern "C" fn(&[u32; 4], i32) -> *const [[u32; 4]; SIMD_WIDTH as usize],
    thread_index: extern "C" fn() -> u32,
    access: extern "C" fn(u64, u64, u32, u32, i32),
    fault: extern "C" fn(u32, i32),
}

pub const HOST: Host = Host { group_barrier, simd_barrier, shuffle, ballot, gather, thread_index, access, fault };

/// It mirrors `Shuffle` in primitives.h, where its values are made.
#[repr(i32)]
#[derive(Clone, Copy, PartialEq)]
#[expect(dead_code)]
enum Shuffle {
    Indexed,
    Xor,
    Up,
    Down,
}

/// Brings a value to a meeting of the SIMD group, and returns the lanes that came.
fn meet(context: &Context, value: [u32; 4], line: i32) -> u32 {
    context.offers[context.lane()].set(value);
    context.wait(State::AtSimd { line, flags: 0 });
    context.meeting.active.get()
}

extern "C" fn group_barrier(flags: i32, line: i32) {
    CONTEXT.with(|context| context.wait(State::AtBarrier { line, flags }));
}

extern "C" fn simd_barrier(flags: i32, line: i32) {
    CONTEXT.with(|context| context.wait(State::AtSimd { line, flags }));
}

extern "C" fn shuffle(value: u32, kind: Shuffle, operand: u32, line: i32) -> u32 {
    CONTEXT.with(|context| {
        let active = meet(context, [value, operand, 0, 0], line);
        let lane = context.lane() as u32;
        let source = match kind {
            Shuffle::Indexed => operand,
            Shuffle::Xor => lane ^ operand,
            Shuffle::Up => lane.checked_sub(operand).unwrap_or(lane),
            Shuffle::Down => {
                if lane + operand < SIMD_WIDTH {
                    lane + operand
                } else {
                    lane
                }
            }
        };
        let brought = |lane: u32| context.meeting.values.as_array_of_cells()[lane as usize].get();
        if kind != Shuffle::Indexed && context.is_checked() && brought(active.trailing_zeros())[1] != operand {
            context.fail(Fault { line, message: "the distance of a shuffle differs between lanes".into() });
        }
        if source < SIMD_WIDTH && active >> source & 1 == 1 {
            return brought(source)[0];
        }
        if context.is_checked() {
            context.fail(Fault { line, message: format!("a shuffle reads from lane {source}, which is inactive") });
        }
        GARBAGE
    })
}

extern "C" fn ballot(value: bool, line: i32) -> u32 {
    CONTEXT.with(|context| {
        let active = meet(context, [value.into(), 0, 0, 0], line);
        let votes = context.meeting.values.as_array_of_cells().iter().enumerate();
        active & votes.fold(0, |mask, (lane, vote)| mask | (vote.get()[0] & 1) << lane)
    })
}

/// Returns what every lane brought. It stays valid until the caller next waits.
extern "C" fn gather(value: &[u32; 4], line: i32) -> *const [[u32; 4]; SIMD_WIDTH as usize] {
    CONTEXT.with(|context| {
        if meet(context, *value, line) != u32::MAX && context.is_checked() {
            context.fail(Fault { line, message: "a matrix product has inactive lanes".into() });
        }
        context.meeting.values.as_ptr().cast_const()
    })
}

extern "C" fn thread_index() -> u32 {
    CONTEXT.with(|context| context.invocation.get().index)
}

extern "C" fn access(address: u64, bytes: u64, alignment: u32, kind: u32, line: i32) {
    CONTEXT.with(|context| {
        let (space, action) = (kind >> 8, Action::ALL[kind as usize & 0xff]);
        let thread = context.invocation.get().index;
        let access = Access { address, bytes, alignment: alignment.into(), space, action, thread, line };
        let outcome = context.checker.borrow_mut().as_mut().map(|checker| checker.access(access));
        if let Some(Err(fault)) = outcome {
            context.fail(fault);
        }
    });
}

extern "C" fn fault(code: u32, line: i32) {
    CONTEXT.with(|context| context.fail(Fault { line, message: FAULTS[code as usize].1.into() }));
}
