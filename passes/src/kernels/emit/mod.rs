//! The means by which an op is lowered against a team. Each file imports only from those above it here.
//!
//! | File | Job |
//! |---|---|
//! | `kernel` | The kernel that is being built: its arguments, its threadgroup memory, loads, stores and shuffles |
//! | `storage` | Where each tensor of a team lies in that kernel |
//! | `subdomain` | The part of an op's domain that one team has |
//! | `emitter` | The threads that run an op, and how they read and write tensors |
//! | `distribute` | Loops that deal an op's points out to those threads |
//! | `update` | One update of a `scatter` |
//! | `epilogue` | What happens to an element once it is computed: the ops fused after it, then the stores |

mod distribute;
mod emitter;
mod epilogue;
mod kernel;
mod storage;
mod subdomain;
mod update;

pub use distribute::NEVER_UNROLL;
pub use emitter::{Counter, Emitter};
pub use epilogue::Element;
pub use kernel::{KernelBuilder, Words};
pub use storage::device_buffers;
pub use subdomain::Subdomain;
pub use update::Update;
