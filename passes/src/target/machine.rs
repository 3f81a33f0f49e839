//! The GPU that the cost models imagine, and Metal's limits.
//!
//! The rates are those of a large GPU. Only their ratios steer decisions, and those differ little between GPUs.

/// The threads of a SIMD group.
pub const SIMD: i64 = 32;
/// The usual size of a threadgroup: every Metal pipeline allows it.
pub const GROUP: i64 = 256;
/// The largest team.
pub const MAX_TEAM: i64 = 512;
/// The elements of a wide access.
pub const WIDE: i64 = 4;

/// Of Metal's 32 KB of threadgroup memory, what may hold tensors.
pub const TENSOR_BYTES: i64 = 20 * 1024;
/// The rest, through which one op's threads exchange partial results.
pub const WORKSPACE_BYTES: i64 = 12 * 1024;
/// What one thread may keep in private arrays.
pub const PRIVATE_BYTES: i64 = 2048;
/// The most buffers that the ops of one dispatch may name, leaving room for its own state.
pub const MAX_BUFFERS: usize = metalx_program::MAX_TABLE_BUFFERS - 8;

/// The number of cores, each of which runs whole threadgroups.
pub const CORES: f64 = 96.0;
/// The threads, and the bytes of threadgroup memory, that one core holds at a time.
pub const CORE_THREADS: i64 = 1536;
pub const CORE_MEMORY: i64 = 128 * 1024;
/// Simple instructions per nanosecond, over all lanes of one core.
pub const CORE_FLOPS: f64 = 200.0;
/// Bytes per nanosecond that one core can draw.
pub const CORE_BANDWIDTH: f64 = 40.0;
/// Bytes per nanosecond from device memory.
pub const BANDWIDTH: f64 = 2400.0;
/// Nanoseconds for a dispatch.
pub const LAUNCH: f64 = 3000.0;
/// Nanoseconds for one thread's instruction, when nothing else hides it.
pub const INSTRUCTION: f64 = 1.5;
/// Nanoseconds from one op of a team to the next: a barrier, and a load after it.
pub const PHASE: f64 = 50.0;
/// Nanoseconds for one round of combining values across lanes.
pub const SHUFFLE: f64 = 20.0;
/// The instructions that a load is worth.
pub const LOAD_FLOPS: f64 = 3.0;

/// How much slower than these rates a small Apple GPU may be.
pub const SMALL_GPU_FACTOR: f64 = 12.0;
/// The nanoseconds that a dispatch may take on a small GPU, well short of the watchdog.
pub const DISPATCH_BUDGET: f64 = 250e6;
