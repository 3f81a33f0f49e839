//! `metalx-lower-teams`: each team, with those beside it, becomes a `metalx.kernel` and its dispatch.

use metalx_dialect::index::Expr;
use metalx_dialect::{Attr, Block, Builder, Error, Op, Pass, Predicate, Result, Space, Type, Value};
use rustc_hash::FxHashSet;

use super::control::{lower, lower_all, steps};
use super::emitter::Emitter;
use super::kernel::Kernel;
use super::suspend::Suspension;
use crate::analysis::{Team, inputs, is_loop_op, main_function, origin, tensor_ops};
use crate::target::machine::{DISPATCH_BUDGET, LAUNCH};
use crate::util::ceil_div;

pub const PASS: Pass = Pass { name: "metalx-lower-teams", summary: "Turn each team into a kernel and a dispatch", run };

/// The most threads of one dispatch: Metal counts them in 32 bits.
const MAX_THREADS: i64 = 1 << 31;

fn run(module: Op) -> Result {
    let function = main_function(module)?;
    let teams: Vec<Team> = tensor_ops(function.body(0)).into_iter().filter_map(Team::of).collect();
    let unplanned = teams.iter().filter(|team| !team.0.results().is_empty());
    Error::all(unplanned.map(|team| Error::at(team.0, "has no memory yet; run the plan stage first")))?;
    for (number, teams) in teams.chunk_by(|_, next| next.0.flag("beside")).enumerate() {
        dispatch(teams, &format!("k{number}"), function);
        teams.iter().for_each(|team| team.0.erase());
    }
    crate::rewrite::erase_dead(function.body(0));
    Ok(())
}

/// The device memory that a team names.
pub fn buffers(team: Team) -> Vec<Value> {
    let named =
        tensor_ops(team.0.body(0)).into_iter().filter(|op| matches!(op.name(), "metalx.contents" | "metalx.keep"));
    named.flat_map(Op::operands).filter(|value| value.ty().is_memory() && value.ty().space() == Space::Device).collect()
}

fn distinct(values: impl Iterator<Item = Value>) -> Vec<Value> {
    let mut seen = FxHashSet::default();
    values.filter(|&value| seen.insert(value)).collect()
}

/// The guard of the loop around `op` that is queued ahead, if there is one.
fn guard(op: Op) -> Option<Value> {
    let test = op.ancestors().find(|around| around.is("scf.while"))?.body(0).terminator();
    test.operand(0).defined_by("metalx.flag")?.operands().get(1).copied()
}

/// What one team does, in a block of its own, and the threadgroups that do it.
struct Part {
    block: Block,
    groups: i64,
}

fn dispatch(teams: &[Team], name: &str, function: Op) {
    let (first, host) = (teams[0], Builder::before(teams[0].0));
    let suspension = first.suspends().then(|| Suspension::new(&host, first));
    let state = suspension.iter().flat_map(|suspension| suspension.buffers.clone());
    let guard = guard(first.0);
    let buffers = distinct(teams.iter().flat_map(|&team| buffers(team)).chain(state).chain(guard));
    let is_counter = |value: &Value| value.ty().is_index() && value.op().is_none();
    let counters = distinct(teams.iter().flat_map(|team| inputs(team.0)).filter(is_counter));
    let is_seeded = first.0.body(0).ops().iter().any(|op| op.is("metalx.seed"));
    let nanos: f64 = teams.iter().map(|team| team.worst_nanos()).sum();
    let points = |op: Op| if is_loop_op(op) { op.domain().iter().product() } else { 0 };
    let is_vast = first
        .0
        .body(0)
        .ops()
        .into_iter()
        .any(|op| points(op) >= MAX_THREADS / 2 && !matches!(op.name(), "metalx.contract" | "metalx.attention"));
    let is_sliced = suspension.is_some() || nanos > DISPATCH_BUDGET || is_vast;

    let location = first.0.location();
    let k =
        Kernel::new(&buffers, &counters, usize::from(is_sliced) + usize::from(is_seeded), first.threads(), location);
    let parts: Vec<Part> = teams.iter().map(|&team| part(&k, team, suspension.as_ref())).collect();
    let groups: i64 = parts.iter().map(|part| part.groups).sum();
    // A grid with too much work takes several dispatches, each with a share of the threadgroups.
    let shares = ceil_div(groups * k.threads, MAX_THREADS).max((nanos / DISPATCH_BUDGET).ceil() as i64).min(groups);
    let per_dispatch = if suspension.is_none() && is_sliced { ceil_div(groups, shares.max(1)) } else { groups };
    let shares = ceil_div(groups, per_dispatch);

    let b = &k.b;
    let is_on = |guard: Value| b.compare(Predicate::Ne, k.load(k.buffer(guard), &0.into()), b.int(Type::int(32), 0));
    b.when(guard.map_or_else(|| b.bool(true), is_on), || {
        let own = Expr::of(b.op("metalx.group").attr("count", Attr::int(per_dispatch)).value(Type::index()));
        let group = if shares > 1 { b.clamp(k.slice(), 0, shares - 1) * per_dispatch + own } else { own };
        b.when(b.within(&[(group.clone(), groups)]), || choose_part(b, &parts, &group));
    });

    let slices = suspension.as_ref().map_or(Some(shares), |suspension| suspension.slices);
    let bytes: i64 = teams.iter().map(|team| team.0.int("bytes")).sum();
    let micros = if suspension.is_some() { DISPATCH_BUDGET.min(nanos) } else { nanos / shares as f64 + LAUNCH } / 1e3;
    let module = Builder::before(function);
    let kernel = module.op("metalx.kernel").attr("sym_name", Attr::string(name)).attr("threads", Attr::int(k.threads));
    let kernel = kernel.attr("origin", Attr::array(origin(teams).iter().map(|line| Attr::string(line))));
    let kernel =
        kernel.attr("traffic", Attr::int(bytes / slices.unwrap_or(1))).attr("micros", Attr::int(micros as i64));
    kernel.region(k.block).build().set_location(location);

    let launch = |slice: Option<Value>| {
        let words: Vec<Value> = counters.iter().copied().chain(slice).collect();
        let op = host.op("metalx.dispatch").attr("kernel", Attr::symbol(name)).attr("groups", Attr::int(per_dispatch));
        let op = op.operands(&buffers).operands(&words).flag("seeded", is_seeded);
        op.attr("operandSegmentSizes", Attr::sizes(&[buffers.len(), words.len()])).build();
    };
    if !is_sliced {
        return launch(None);
    }
    let block = Block::new(&[Type::index()], location);
    match (slices, &suspension) {
        (None, Some(suspension)) => {
            host.inside(block, || launch(Some(block.argument(0))));
            host.op("metalx.resume").operands(suspension.buffers.last().copied().as_slice()).region(block).build();
        }
        _ => {
            host.inside(block, || {
                launch(Some(block.argument(0)));
                host.op("scf.yield").build();
            });
            let bounds = [0, slices.unwrap_or(1), 1].map(|bound| host.int(Type::index(), bound));
            host.op("scf.for").operands(&bounds).region(block).build();
        }
    }
}

fn part(k: &Kernel, team: Team, suspension: Option<&Suspension>) -> Part {
    let (block, ops) = (Block::new(&[], team.0.location()), steps(team.0.body(0)));
    let build = |e: &Emitter| match suspension {
        Some(suspension) => suspension.lower(e),
        None if e.is_grid() => {
            let leader = ops.iter().position(|op| !op.flag("repeated")).unwrap_or(ops.len());
            lower_all(&e.threadgroup(), &ops[..leader]);
            ops.get(leader).inspect(|&&op| k.b.located(op.location(), || lower(e, op)));
        }
        None => lower_all(e, &ops),
    };
    Part { block, groups: k.b.inside(block, || Emitter::run(k, team, build)) }
}

/// Finds by bisection the part that threadgroup `group` belongs to, and moves that part's ops there.
fn choose_part(b: &Builder, parts: &[Part], group: &Expr) {
    if let [part] = parts {
        let own = b.index(&b.clamp(b.integer(group, Type::int(32)), 0, part.groups - 1));
        part.block.walk().into_iter().filter(|op| op.is("metalx.group")).for_each(|op| op.replace_with(&[own]));
        return part.block.ops().into_iter().for_each(|op| _ = b.insert(op));
    }
    let (early, late) = parts.split_at(parts.len() / 2);
    let count: i64 = early.iter().map(|part| part.groups).sum();
    let branch = |parts: &[Part], group: Expr| {
        choose_part(b, parts, &group);
        Vec::new()
    };
    b.if_else(b.within(&[(group.clone(), count)]), || branch(early, group.clone()), || branch(late, group - count));
}
