//! A device that fails on request: each failure becomes a clear error, with no hang and no stale result.

use std::sync::atomic::{AtomicI64, AtomicU64, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use metalx_runtime::device::*;
use metalx_runtime::devices::cpu::{Cpu, Mode};
use metalx_runtime::program::*;
use metalx_runtime::{Error, Result, RunOptions, Runtime};

use crate::control::counting_loop;
use crate::memory::increment;
use crate::support::*;

/// Fails one call, after letting a given number through.
struct Fuse(AtomicI64);

impl Fuse {
    fn new() -> Fuse {
        Fuse(AtomicI64::new(-1))
    }

    fn arm(&self, calls: i64) {
        self.0.store(calls, SeqCst);
    }

    fn check(&self, error: fn(String) -> Error) -> Result<()> {
        if self.0.fetch_sub(1, SeqCst) == 0 { Err(error("injected".into())) } else { Ok(()) }
    }
}

struct Flaky {
    cpu: Cpu,
    info: DeviceInfo,
    allocate: Fuse,
    compile: Fuse,
    dispatch: Fuse,
    submit: Fuse,
    kill: Fuse,
    /// The dispatches and estimated time of each batch, the last of which is open.
    batches: Mutex<Vec<(usize, u64)>>,
    /// The batches that nobody has waited for, and the most that there have been.
    unawaited: Arc<AtomicUsize>,
    most_unawaited: AtomicUsize,
    /// How many times its estimate a batch claims to have taken.
    slowdown: AtomicU64,
}

struct Outcome(Arc<dyn Fence>, Result<()>, Arc<AtomicUsize>, Duration);

impl Fence for Outcome {
    fn is_done(&self) -> bool {
        self.0.is_done()
    }

    fn wait(&self) -> Result<()> {
        self.0.wait().and(self.1.clone())
    }

    fn elapsed(&self) -> Option<Duration> {
        Some(self.3)
    }
}

impl Drop for Outcome {
    fn drop(&mut self) {
        self.2.fetch_sub(1, SeqCst);
    }
}

impl Device for Flaky {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn allocate(&self, bytes: u64) -> Result<Arc<dyn Memory>> {
        self.allocate.check(Error::OutOfMemory)?;
        self.cpu.allocate(bytes)
    }

    fn compile(&self, source: &str, kernels: &[Kernel]) -> Result<Vec<Pipeline>> {
        self.compile.check(Error::Compile)?;
        self.cpu.compile(source, kernels)
    }

    fn dispatch(&self, launch: &Launch) -> Result<()> {
        self.dispatch.check(Error::Device)?;
        let mut batches = self.batches.lock().unwrap();
        let open = batches.last_mut().unwrap();
        *open = (open.0 + 1, open.1 + launch.kernel.estimated_micros);
        self.cpu.dispatch(launch)
    }

    fn submit(&self) -> Result<Arc<dyn Fence>> {
        self.submit.check(Error::Device)?;
        let mut batches = self.batches.lock().unwrap();
        let time = Duration::from_micros(batches.last().unwrap().1 * self.slowdown.load(SeqCst));
        batches.push((0, 0));
        self.most_unawaited.fetch_max(self.unawaited.fetch_add(1, SeqCst) + 1, SeqCst);
        Ok(Arc::new(Outcome(self.cpu.submit()?, self.kill.check(Error::Device), self.unawaited.clone(), time)))
    }
}

/// A runtime on a device with 1 MB of memory.
fn flaky() -> (Arc<Flaky>, Runtime) {
    with_largest_buffer(1 << 20)
}

fn with_largest_buffer(max_buffer_bytes: u64) -> (Arc<Flaky>, Runtime) {
    let cpu = Cpu::open(Mode::Plain).unwrap();
    let device = Arc::new(Flaky {
        info: DeviceInfo { memory_bytes: 1 << 20, max_buffer_bytes, ..cpu.info().clone() },
        cpu,
        allocate: Fuse::new(),
        compile: Fuse::new(),
        dispatch: Fuse::new(),
        submit: Fuse::new(),
        kill: Fuse::new(),
        batches: Mutex::new(vec![(0, 0)]),
        unawaited: Arc::default(),
        most_unawaited: AtomicUsize::new(0),
        slowdown: AtomicU64::new(1),
    });
    (device.clone(), Runtime::new(device))
}

fn count_to(runtime: &Runtime, trips: u32) -> Result<Vec<u8>> {
    let executable = runtime.load(counting_loop(true))?;
    let arguments = vec![runtime.upload(words(1), &[0; 4])?, runtime.upload(words(1), &trips.to_le_bytes())?];
    executable.run(arguments)?.results[0].to_vec()
}

#[test]
fn a_failed_compile_spoils_nothing() {
    // The second compile is that of the executor's own kernels, in the middle of the run.
    for earlier_compiles in [0, 1] {
        let (device, runtime) = flaky();
        device.compile.arm(earlier_compiles);
        assert_eq!(count_to(&runtime, 5), Err(Error::Compile("injected".into())));
        assert_eq!(count_to(&runtime, 5), Ok(to_bytes(&[5])));
    }
}

#[test]
fn a_device_lacks_matrices_if_their_probe_does_not_compile_and_not_if_it_fails() {
    let (device, runtime) = flaky();
    device.compile.arm(0);
    assert_eq!(runtime.has_matrices(), Ok(false));
    let (device, runtime) = flaky();
    device.kill.arm(0);
    assert_eq!(runtime.has_matrices(), Err(Error::Device("injected".into())));
    let (device, runtime) = flaky();
    device.kill.arm(0);
    assert!(!runtime.allows_matrices());
}

#[test]
fn a_refused_allocation_is_retried_after_a_trim() {
    let (device, runtime) = flaky();
    drop(upload(&runtime, &[0; 1000]));
    device.allocate.arm(0);
    assert_eq!(download(&upload(&runtime, &[7])), [7]);
    assert_eq!(runtime.memory_stats().bytes_idle, 256);
}

#[test]
fn running_out_of_memory_is_not_the_end() {
    let (_, runtime) = flaky();
    let large = upload(&runtime, &[0; 160_000]);
    let executable = runtime.load(increment(160_000)).unwrap();
    let message = executable.run(vec![large.clone()]).err().unwrap().to_string();
    assert_eq!(
        message,
        "out of memory: cannot allocate 655360 bytes with 655360 in use: the device's limit is 1048576"
    );
    assert_eq!(download(&executable.run(vec![large]).unwrap().results[0]), [1; 160_000]);
    // Idle buffers of another size make way.
    assert_eq!(download(&upload(&runtime, &[2; 250_000])), [2; 250_000]);
    assert_eq!(runtime.memory_stats().bytes_in_use, 0);
}

#[test]
fn a_device_that_refuses_work_is_given_up() {
    for fuse in [|d| &d.dispatch, |d| &d.submit] as [fn(&Flaky) -> &Fuse; 2] {
        for calls in 0..12 {
            let (device, runtime) = flaky();
            fuse(&device).arm(calls);
            assert_eq!(count_to(&runtime, 1000), Err(Error::Device("injected".into())));
            assert_eq!(count_to(&runtime, 1), Err(Error::Device("injected".into())));
            assert_eq!(runtime.memory_stats().bytes_in_use, 0);
        }
    }
}

#[test]
fn a_loop_can_be_run_again_after_any_of_its_batches_is_killed() {
    let (device, runtime) = flaky();
    for batches in 0..12 {
        device.kill.arm(batches);
        assert_eq!(count_to(&runtime, 1000), Err(Error::Device("injected".into())));
        assert_eq!(count_to(&runtime, 1000), Ok(to_bytes(&[1000])));
        assert_eq!(runtime.memory_stats().bytes_in_use, 0);
    }
}

#[test]
fn a_killed_batch_spoils_only_what_depends_on_it() {
    let (device, runtime) = flaky();
    let executable = runtime.load(increment(1)).unwrap();
    let next = |input| executable.run(vec![input]).map(|mut output| output.results.remove(0));
    let injected = Error::Device("injected".into());
    let [first, second, third] = [1, 2, 3].map(|value| upload(&runtime, &[value]));

    device.kill.arm(1);
    let [before, killed, after] = [first, second.clone(), third].map(|input| next(input).unwrap());
    // Nobody has waited yet, so these are queued in good faith.
    let (child, copy) = (next(killed.clone()).unwrap(), runtime.copy(&killed).unwrap());
    let grandchild = next(child.clone()).unwrap();
    std::thread::scope(|scope| {
        for spoilt in [&grandchild, &killed, &child, &copy] {
            scope.spawn(|| assert_eq!(spoilt.to_vec(), Err(injected.clone())));
        }
    });
    assert_eq!([&before, &second, &after].map(download), [[2], [2], [4]]);
    assert_eq!([runtime.synchronize(), runtime.synchronize()], [Err(injected.clone()), Ok(())]);

    let much_later = (0..200).fold(after, |value, _| next(value).unwrap());
    assert_eq!(download(&much_later), [204]);
    assert_eq!(grandchild.event().wait_one_batch(), Some(Err(injected.clone())));
    assert_eq!(next(grandchild).err(), Some(injected));
}

/// Adds 1 to its argument in each of `count` dispatches.
fn increments(count: u32, estimated_micros: u64) -> Program {
    let mut program = increment(1);
    program.kernels[0].estimated_micros = estimated_micros;
    program.steps = vec![Step::Repeat { count, body: program.steps }];
    program
}

#[test]
fn a_long_run_remembers_that_its_first_batch_was_killed() {
    let (device, runtime) = flaky();
    device.kill.arm(0);
    let output = runtime.load(increments(200, 1_000_000)).unwrap().run(vec![upload(&runtime, &[0])]);
    assert_eq!(output.and_then(|output| output.done.wait()), Err(Error::Device("injected".into())));
}

#[test]
fn batches_are_bounded_and_the_host_does_not_run_away() {
    for (estimated_micros, dispatches_per_batch) in [(1, 64), (8_000, 2), (1_000_000, 1)] {
        let (device, runtime) = flaky();
        let executable = runtime.load(increments(6400, estimated_micros)).unwrap();
        assert_eq!(download(&executable.run(vec![upload(&runtime, &[0])]).unwrap().results[0]), [6400]);
        assert_eq!(device.batches.lock().unwrap().iter().map(|batch| batch.0).max(), Some(dispatches_per_batch));
        assert!(device.most_unawaited.load(SeqCst) < 64);
    }
}

#[test]
fn batches_shrink_on_a_device_that_is_slower_than_estimated_and_grow_again() {
    let (device, runtime) = flaky();
    let executable = runtime.load(increments(200, 900)).unwrap();
    let largest_batch_at = |slowdown| {
        device.slowdown.store(slowdown, SeqCst);
        *device.batches.lock().unwrap() = vec![(0, 0)];
        assert_eq!(download(&executable.run(vec![upload(&runtime, &[0])]).unwrap().results[0]), [200]);
        device.batches.lock().unwrap().iter().map(|batch| batch.0).max().unwrap()
    };
    // Each run is queued by what the one before it showed.
    assert_eq!([10, 10, 1, 1].map(largest_batch_at), [22, 2, 22, 22]);
}

#[test]
fn an_interrupted_loop_leaves_little_in_the_queue() {
    let (device, runtime) = flaky();
    let executable = runtime.load(increments(u32::MAX, 20_000)).unwrap();
    let options = RunOptions { interrupt: Some(&|| true), ..RunOptions::default() };
    assert_eq!(executable.run_with(vec![upload(&runtime, &[0])], options).err(), Some(Error::Interrupted));
    // A tenth of a second's worth, the batch that passed it, and the one that was open.
    assert!(device.most_unawaited.load(SeqCst) <= 7);
}

#[test]
fn scratch_is_split_to_fit_the_largest_buffer() {
    let mut b = Builder::new();
    let (scratch, out) = (b.fresh(1024), b.fresh(1));
    let allocation = b.0.views[scratch].allocation;
    // Three tensors of 1 KB, and one more view of the second half of the last.
    b.0.views[scratch].bytes = 1024;
    let [second, third, half] = [(1024, 1024), (3072, 1024), (3584, 512)].map(|(offset, bytes)| {
        b.0.views.push(View { allocation, offset, bytes });
        b.0.views.len() - 1
    });
    let steps = vec![
        b.scalar(&[scratch, second, third], &[], "out0[255] = 1u; out1[0] = 20u; out2[128] = 300u;"),
        b.scalar(&[out], &[scratch, second, half], "out0[0] = in0[255] + in1[0] + in2[0];"),
    ];
    let program = b.finish(steps, &[out]);
    for largest in [1024, 2048, 4096] {
        let (_, runtime) = with_largest_buffer(largest);
        assert_eq!(run(&runtime, program.clone()), Ok(vec![321]));
        assert_eq!(runtime.memory_stats().largest_allocation, largest);
    }
    assert!(matches!(run(&with_largest_buffer(512).1, program), Err(Error::OutOfMemory(_))));
}
