//! Which maps are computed where they are read, and which are stored.
//!
//! Consumers are decided before their producers. By then it is known in which stored op, at which indices and how
//! often a map would be evaluated, so the arithmetic that inlining repeats can be weighed against the bytes that it
//! saves. Equal indices count once, which is why a diamond costs no more than a chain.

use metalx_dialect::index::{Expr, Var};
use metalx_dialect::{Block, Op, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::cone::{Cone, FREE_FLOPS, cones, is_needed_whole, share_of_points};
use crate::analysis::forms::{TILE_REUSE, matrix_shape};
use crate::analysis::{Body, Loop, Read, bundled_axis, is_loop_op, tensor_ops};
use crate::target::machine::{BANDWIDTH, CORE_FLOPS, CORES, LOAD_FLOPS};
use crate::util::pick;

/// The scalar ops that one stored op may take in. Apple's compiler is reported to go wrong on very large kernels.
const MAX_CODE: usize = 3000;
/// The tensors that one stored op may come to read, so that a kernel can bind their buffers.
const MAX_READS: usize = 256;
/// The places in which one map may be inlined.
const MAX_COPIES: usize = 256;
/// The atoms in the indices of one read.
const MAX_INDEX: usize = 64;
/// What storing a value costs besides its bytes: a barrier if the ops are small, else a dispatch.
const STORING_OVERHEAD: (f64, f64) = (1024.0, 512.0 * 1024.0);
/// The evaluations from which ops are no longer small.
const LARGE: f64 = 65536.0;

/// One place where a map would be evaluated.
#[derive(Clone)]
struct Site {
    /// The position of the stored op that it would be in.
    root: usize,
    /// Tells apart the guards that it would be under.
    scope: usize,
    index: Vec<Expr>,
    /// How often, each time the root runs.
    evaluations: f64,
}

/// What a stored op has taken in so far.
#[derive(Clone, Default)]
struct Load {
    code: usize,
    /// The tensors that it reads.
    tensors: FxHashSet<Value>,
    /// The map that it took in last.
    last: Option<Op>,
}

struct Chooser {
    ops: Vec<Op>,
    sites: FxHashMap<Op, Vec<Site>>,
    loads: Vec<Load>,
    scopes: usize,
}

/// The outcome: the maps to inline at every read, and why each of the others that is read stays apart.
#[derive(Default)]
pub struct Choice {
    pub inlined: FxHashSet<Op>,
    pub apart: FxHashMap<Op, &'static str>,
}

pub fn choose(block: Block) -> Choice {
    let ops = tensor_ops(block);
    let bodies: Vec<Option<Body>> = ops.iter().map(|&op| is_loop_op(op).then(|| Body::of(op))).collect();
    let cones = cones(&ops, &bodies);
    let mut chooser = Chooser { loads: vec![Load::default(); ops.len()], ops, sites: Default::default(), scopes: 0 };
    let mut choice = Choice::default();
    for (position, body) in bodies.iter().enumerate().rev() {
        let (op, Some(body)) = (chooser.ops[position], body) else { continue };
        let mut sites = chooser.take_sites(op);
        if !sites.is_empty() {
            if let Some(reason) = chooser.objection(op, body, &cones[&op], &sites) {
                choice.apart.insert(op, reason);
                sites.clear();
            } else {
                choice.inlined.insert(op);
            }
        }
        if !choice.inlined.contains(&op) || is_needed_whole(op) {
            sites.push(Site { root: position, scope: 0, index: body.point.clone(), evaluations: body.points() });
        }
        sites.iter().for_each(|site| chooser.spread(op, body, site));
    }
    choice
}

/// How many points of a tiled product share one evaluation of a read.
fn reuse(op: Op, body: &Body, read: &Read) -> f64 {
    let shared = |side: &str| {
        let mut vars = pick(&body.point, &op.axes(side)).into_iter().filter_map(|i| i.as_var());
        !vars.any(|var| read.index.iter().any(|i| i.mentions(var)))
    };
    match matrix_shape(op) {
        Some((_, columns)) if shared("columns") => columns.min(TILE_REUSE) as f64,
        Some((rows, _)) if shared("rows") => rows.min(TILE_REUSE) as f64,
        _ => 1.0,
    }
}

impl Chooser {
    /// The distinct places where `op` is read.
    fn take_sites(&mut self, op: Op) -> Vec<Site> {
        let mut seen = FxHashSet::default();
        let mut sites = self.sites.remove(&op).unwrap_or_default();
        sites.retain(|site| seen.insert((site.root, site.scope, site.index.clone())));
        sites
    }

    /// Records that `op` is evaluated at `site`, and so are the maps that it reads.
    fn spread(&mut self, op: Op, body: &Body, site: &Site) {
        let load = &mut self.loads[site.root];
        load.code += body.size.saturating_sub(body.reads.len()).max(1);
        if load.last.replace(op) != Some(op) {
            op.results().iter().for_each(|result| _ = load.tensors.remove(result));
            load.tensors.extend(body.reads.iter().map(|read| read.tensor));
        }
        let own = body.point.iter().zip(&site.index).filter_map(|(own, at)| Some((own.as_var()?, at.clone())));
        let mut renamed: FxHashMap<Var, Expr> = own.collect();
        let mut scopes: FxHashMap<Block, usize> = FxHashMap::default();
        for read in &body.reads {
            let Some(producer) = read.tensor.defined_by("metalx.map") else { continue };
            let rename = |var: Var| match var.value {
                Some(value) if !op.blocks().iter().any(|block| block.defines(value)) => var.into(),
                _ => Expr::from(Var::new(var.low, var.high)),
            };
            let mut replace = |var: Var| renamed.entry(var).or_insert_with(|| rename(var)).clone();
            let index = read.index.iter().map(|i| i.substitute(&mut replace)).collect();
            let fresh = || {
                self.scopes += 1;
                self.scopes
            };
            let scope =
                if read.block == op.body(0) { site.scope } else { *scopes.entry(read.block).or_insert_with(fresh) };
            let evaluations = site.evaluations * read.trips * share_of_points(body, read) / reuse(op, body, read);
            self.sites.entry(producer).or_default().push(Site { root: site.root, scope, index, evaluations });
        }
    }

    /// Why `op` should not be evaluated at `sites`, if there is a reason.
    fn objection(&self, op: Op, body: &Body, cone: &Cone, sites: &[Site]) -> Option<&'static str> {
        if body.reads.is_empty() && body.flops <= FREE_FLOPS {
            return None;
        }
        if bundled_axis(op).is_some() {
            return Some("its elements share their work");
        }
        let mut roots: FxHashMap<usize, (usize, f64)> = FxHashMap::default();
        for site in sites {
            let (copies, evaluations) = roots.entry(site.root).or_default();
            (*copies, *evaluations) = (*copies + 1, *evaluations + site.evaluations);
        }
        let is_view = body.flops == 0.0 && body.reads.len() == 1;
        let overflows = |(&root, &(copies, _)): (&usize, &(usize, f64))| {
            let Load { code, tensors, .. } = &self.loads[root];
            let has_too_many = body.reads.len() > 1 && tensors.len() + body.reads.len() > MAX_READS;
            has_too_many || code + copies * body.size > MAX_CODE * if is_view { 2 } else { 1 }
        };
        if (sites.len() > MAX_COPIES && !is_view) || roots.iter().any(overflows) {
            return Some("its consumer would grow too large");
        }
        if sites.iter().any(|site| site.index.iter().map(Expr::size).sum::<usize>() > MAX_INDEX) {
            return Some("its index arithmetic would grow too long");
        }
        let count = op.result(0).ty().count();
        if cone.deadline.is_some_and(|(at, size)| count <= size && roots.keys().any(|&root| root >= at)) {
            return Some("what it reads is updated in place before it is used");
        }
        if is_needed_whole(op) {
            return (cone.flops > 0.0 || cone.sources.len() > 1).then_some("it is stored anyway");
        }
        if cone.is_free() {
            return None;
        }
        let in_inner_loop = |&root: &usize| {
            let mut around = self.ops[root].ancestors().take_while(|around| around.block().is_some());
            around.any(|around| Loop::of(around).is_some() && !op.ancestors().any(|own| own == around))
        };
        if !is_view && roots.keys().any(in_inner_loop) {
            return Some("it would move into a loop");
        }
        let (count, stored) =
            (count as f64, op.result_types().iter().map(|ty| ty.element().bytes() as f64).sum::<f64>());
        let flop = BANDWIDTH / (CORES * CORE_FLOPS);
        let arithmetic = (cone.flops + LOAD_FLOPS * cone.sources.len().saturating_sub(1) as f64) * flop;
        let mut evaluations: Vec<f64> = roots.values().map(|root| root.1).collect();
        evaluations.sort_by(f64::total_cmp);
        let inlined: f64 = evaluations.iter().map(|&n| arithmetic * n + cone.bytes(n.min(count))).sum();
        let overhead = if evaluations.iter().sum::<f64>() < LARGE { STORING_OVERHEAD.0 } else { STORING_OVERHEAD.1 };
        let reading: f64 = evaluations.iter().map(|&n| stored * n.min(count)).sum();
        let apart = (arithmetic + stored) * count + cone.bytes(count) + reading + overhead;
        (inlined > apart).then_some("computing it again at each use would cost more than storing it")
    }
}
