//! Hand-written kernels that try a device's features, by compiling and running them.
//!
//! On Metal they say what the GPU can do, which its reported family does not. On the stand-ins they are the test that
//! the headers compute what Metal's do.

use metalx_program::{Allocation, Argument, Dispatch, Element, Kernel, Program, Step, Tensor, TensorType, View};

use crate::{Error, Result, Runtime};

/// The size of each scratch buffer.
const SCRATCH_BYTES: u64 = 1024;
/// What a thread's result holds until it writes one.
const SKIPPED: u32 = u32::MAX;

/// One kernel, which checks its own results.
pub struct Probe {
    /// The features that it tries.
    pub name: &'static str,
    /// Its MSL.
    pub source: &'static str,
    threads: u32,
    scratch_buffers: usize,
    threadgroup_bytes: u32,
}

macro_rules! source {
    ($($file:literal),*) => { concat!(include_str!("prelude.metal"), $(include_str!($file)),*) };
}

/// Apple's specification does not promise sums in `float` of narrower factors, and some virtual GPUs have no matrices.
pub(crate) const MATRIX_SUMS: Probe = Probe {
    scratch_buffers: 0,
    threadgroup_bytes: 768,
    ..Probe::new("matrix products summed in float", source!("sums.metal"), 32)
};

/// Metal 4's `matmul2d`, which reaches the matrix units of the M5. A sound device may well lack it.
pub const TENSOR_OPS: Probe = Probe {
    scratch_buffers: 0,
    // The largest sums, with their padding.
    threadgroup_bytes: 64 * (64 + 8) * 4,
    ..Probe::new("tensor ops", source!("tensor_ops.metal"), 128)
};

/// Every probe of what all devices should have.
pub const ALL: [Probe; 6] = [
    Probe::new("scalars, half and vectors", source!("scalars.metal"), 1),
    Probe::new("barriers, SIMD groups, atomics", source!("cooperation.metal"), 80),
    Probe::new("SIMD-group matrices", source!("product.metal", "matrices.metal"), 32),
    MATRIX_SUMS,
    Probe::new("bfloat", source!("product.metal", "bfloat.metal"), 32),
    Probe { scratch_buffers: 39, ..Probe::new("buffers by address", source!("table.metal"), 39) },
];

impl Probe {
    const fn new(name: &'static str, source: &'static str, threads: u32) -> Probe {
        Probe { name, source, threads, scratch_buffers: 1, threadgroup_bytes: 0 }
    }

    /// Compiles and runs it. A wrong result is an error that quotes the failed check.
    pub fn run(&self, runtime: &Runtime) -> Result<()> {
        self.wrong_result(runtime)?.map_or(Ok(()), |message| Err(Error::Device(message)))
    }

    /// Whether it compiles and is right. An error is a failure of the device that says nothing of the features.
    pub(crate) fn passes(&self, runtime: &Runtime) -> Result<bool> {
        match self.wrong_result(runtime) {
            Err(Error::Compile(_)) => Ok(false),
            outcome => Ok(outcome?.is_none()),
        }
    }

    fn wrong_result(&self, runtime: &Runtime) -> Result<Option<String>> {
        let executable = runtime.load(self.program())?;
        let skipped = SKIPPED.to_le_bytes().repeat(self.threads as usize);
        let out = runtime.upload(executable.program().arguments[0].ty.clone(), &skipped)?;
        let lines = executable.run(vec![out])?.results[0].to_vec()?;
        let lines = lines.as_chunks().0.iter().map(|line| u32::from_le_bytes(*line));
        Ok(lines.enumerate().find(|&(_, line)| line != 0).map(|(thread, line)| match line {
            SKIPPED => format!("thread {thread} did not run"),
            _ => {
                let check = self.source.lines().nth(line as usize - 1).unwrap_or("a check").trim();
                format!("in thread {thread}, this does not hold: {check}")
            }
        }))
    }

    fn program(&self) -> Program {
        let ty = TensorType { element: Element::U32, shape: vec![self.threads.into()] };
        let buffers = 1 + self.scratch_buffers;
        let view = |allocation| View {
            allocation,
            offset: 0,
            bytes: if allocation == 0 { ty.bytes() } else { SCRATCH_BYTES },
        };
        let scratch = vec![Allocation::Fresh(SCRATCH_BYTES); self.scratch_buffers];
        Program {
            name: self.name.into(),
            source: self.source.into(),
            kernels: vec![Kernel {
                name: "probe".into(),
                threads: self.threads,
                threadgroup_bytes: self.threadgroup_bytes,
                writes: vec![true; buffers],
                ..Kernel::default()
            }],
            views: (0..buffers).map(view).collect(),
            allocations: [vec![Allocation::Argument(0)], scratch].concat(),
            steps: vec![Step::Dispatch(Dispatch {
                kernel: 0,
                groups: 1,
                buffers: (0..buffers).collect(),
                words: Vec::new(),
            })],
            arguments: vec![Argument { ty: ty.clone(), donated: true }],
            results: vec![Tensor { ty, view: 0 }],
        }
    }
}
