//! `metalx-lower-teams`: each team, with those beside it, becomes a `metalx.kernel` and its dispatch.
//!
//! ```mlir
//! metalx.team instances [] {
//!   %x = metalx.contents %in as tensor<1000xf32>
//!   %y = metalx.map tensor<1000xf32> (%i) { ... metalx.read %x[%i] ... }
//!   metalx.keep %y in %out
//! }
//! // becomes
//! metalx.kernel @k0 threads 256 (%in, %out) {
//!   %inside = metalx.within [%group * 256 + %thread] of [1000]
//!   scf.if %inside { ... metalx.load %in[%group * 256 + %thread] ... metalx.store %out[...] ... }
//! }
//! metalx.dispatch @k0 groups 4(%in, %out)
//! ```
//!
//! Each file imports only from those above it here.
//!
//! | File | Job |
//! |---|---|
//! | `suspension` | Which loops of a team must be able to stop for the watchdog, and what they save |
//! | `resumable` | The code of such a team |
//! | `body` | The code of a whole kernel: each team in its own range of the threadgroups |
//! | `line_limit` | Writing a kernel again, less unrolled, if it is too long |
//! | `dispatch` | The kernel's arguments, its slices, and the host's ops that launch it |

mod body;
mod dispatch;
mod line_limit;
mod resumable;
mod suspension;

use metalx_dialect::ops::Team;
use metalx_dialect::{Error, Op, Pass, Result};

use crate::analysis::{main_function, tensor_ops};
use crate::kernels::ops::refusal;
use crate::rewrite::erase_dead;
use crate::target;

pub const PASS: Pass = Pass { name: "metalx-lower-teams", summary: "Turn each team into a kernel and a dispatch", run };

fn run(module: Op) -> Result {
    let (function, target) = (main_function(module)?, target::of(module)?);
    let teams: Vec<Team> = tensor_ops(function.body(0)).into_iter().filter_map(Team::cast).collect();
    Error::all(teams.iter().flat_map(|team| tensor_ops(team.body())).filter_map(refusal))?;
    for (number, side_by_side) in teams.chunk_by(|_, next| next.beside()).enumerate() {
        dispatch::lower(&target, side_by_side, &format!("k{number}"), function);
        side_by_side.iter().for_each(|team| team.erase());
    }
    erase_dead(function.body(0));
    Ok(())
}
