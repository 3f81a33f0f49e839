//! Runs an executable.

use std::cell::Cell;
use std::mem::MaybeUninit;

use metalx_runtime::{Output, RunOptions, Transfer};

use crate::abi::{self, Header, List, Out};
use crate::buffer::Buffer;
use crate::error::{Code, Error, Result};
use crate::event::Event;
use crate::executable::Executable;
use crate::profiler;
use crate::python::{self, Failure};

/// The start of `PJRT_ExecuteOptions`.
#[repr(C)]
struct Options {
    header: Header,
    transfers_and_launch_id: [MaybeUninit<usize>; 5],
    not_donated: List<i64>,
}

fn run(executable: &Executable, arguments: &[&Buffer], not_donated: &[i64]) -> Result<Output> {
    let loaded = executable.loaded()?;
    let mut handles = Vec::with_capacity(arguments.len());
    for argument in arguments {
        handles.push(argument.data()?);
    }
    if !executable.facts.donated.is_empty() {
        loaded.check_arguments(&handles)?;
        let mut not_donated = not_donated.to_vec();
        not_donated.sort_unstable();
        // The runtime writes in place where ours is then the last handle.
        for &position in &executable.facts.donated {
            if not_donated.binary_search(&(position as i64)).is_err() {
                arguments[position].delete();
            }
        }
    }

    let device = executable.client.cluster.own_index;
    let Some(python) = python::attached() else {
        return Ok(profiler::run(&loaded, &executable.facts, device, handles, RunOptions::default(), None)?);
    };
    let interrupted = Cell::new(false);
    let mut host = |transfer: &Transfer| {
        python.call(transfer).map_err(|failure| match failure {
            Failure::Message(message) => message,
            Failure::Interrupted => {
                interrupted.set(true);
                String::new()
            }
        })
    };
    let interrupt = || python.is_interrupted();
    let options = RunOptions { interrupt: Some(&interrupt), ..RunOptions::default() };
    let output = profiler::run(&loaded, &executable.facts, device, handles, options, Some(&mut host));
    output.map_err(|error| Error::from(if interrupted.get() { metalx_runtime::Error::Interrupted } else { error }))
}

functions! {
    fn LoadedExecutable_Execute(
        executable: &'static Executable,
        options: Option<&'static Options>,
        argument_lists: *const *const &'static Buffer,
        devices: usize,
        argument_count: usize,
        result_lists: *const *mut Out<Box<Buffer>>,
        done: Option<&'static mut Out<Box<Event>>>,
    ) {
        let own_devices = executable.local_devices().len();
        if *devices != own_devices {
            let message = format!("the program runs on {own_devices} of this process's devices, not on {devices}");
            return Err(Error::invalid(message));
        }
        if own_devices == 0 {
            return Ok(());
        }
        let (client, types) = (executable.client, &executable.facts.result_types);
        // SAFETY: there is a list for the one device, unless it would be empty.
        let arguments = if *argument_count == 0 { &[] } else { unsafe { abi::slice(**argument_lists, *argument_count) } };
        let results = match types.len() {
            0 => &mut [],
            // SAFETY: as above, and it has room for every result.
            count => unsafe { std::slice::from_raw_parts_mut(**result_lists, count) },
        };
        let memories = executable.facts.placement.results.iter().map(|&kind| client.memory(kind));
        let results = results.iter_mut().zip(memories.zip(types));

        let event = match run(executable, arguments, options.map_or(&[], |options| options.not_donated.get())) {
            Ok(output) => {
                for ((result, (memory, ty)), data) in results.zip(output.results) {
                    result.give(Buffer::new(memory, ty.clone(), Ok(data)));
                }
                Event::Queued(client, output.done)
            }
            // Python is about to raise what interrupted the run, and an error from here would come before it.
            Err(error) if error.code == Code::Cancelled => {
                for (result, (memory, ty)) in results {
                    result.give(Buffer::new(memory, ty.clone(), Err(error.clone())));
                }
                Event::Known(Err(error))
            }
            Err(error) => return Err(error),
        };
        if let Some(done) = done {
            done.give(event);
        }
    }
}
