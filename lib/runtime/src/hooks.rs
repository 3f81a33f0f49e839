//! Closer ways to take part in a run than [`RunOptions`](crate::RunOptions) has.

use std::time::Duration;

use metalx_program::Call;

use crate::Result;
use crate::buffer::{check_length, without_spare_bits};
use crate::device::Binding;

/// Answers a call to the host: reads its operands, and writes every result, or returns a message.
pub type CallHook<'a> = dyn FnMut(&Transfer) -> Result<(), String> + 'a;

/// What [`Executable::run_hooked`](crate::Executable::run_hooked) calls, on the thread that runs the program.
#[derive(Default)]
#[non_exhaustive]
pub struct Hooks<'a> {
    /// Hears of each dispatch as it ends: the kernel's index, and the time that it took. Each then runs alone.
    pub on_dispatch: Option<&'a mut dyn FnMut(usize, Duration)>,
    /// Takes the place of [`RunOptions::host`](crate::RunOptions::host), and spares it a copy each way.
    pub on_call: Option<&'a mut CallHook<'a>>,
}

/// The memory of a call to the host, on a device that is waiting for it.
pub struct Transfer<'a> {
    /// The call.
    pub call: &'a Call,
    pub(crate) operands: Vec<Binding<'a>>,
    pub(crate) results: Vec<Binding<'a>>,
}

impl Transfer<'_> {
    /// Copies an operand into `data`, which has exactly its size.
    pub fn read(&self, operand: usize, data: &mut [u8]) -> Result<()> {
        check_length(&self.call.operands[operand].ty, data.len())?;
        let Binding { memory, offset, .. } = self.operands[operand];
        if data.is_empty() { Ok(()) } else { memory.read(offset, data) }
    }

    /// Copies `data`, which has exactly its size, into a result.
    pub fn write(&self, result: usize, data: &[u8]) -> Result<()> {
        let (ty, Binding { memory, offset, .. }) = (&self.call.results[result].ty, self.results[result]);
        check_length(ty, data.len())?;
        if data.is_empty() { Ok(()) } else { memory.write(offset, &without_spare_bits(ty.element, data)) }
    }
}
