//! The stand-in `metal_stdlib` computes what Metal's does.

use metalx_runtime::program::*;
use metalx_runtime::{Runtime, probes};

use crate::support::*;

pub fn assert_probes_pass(runtime: &Runtime) {
    // The stand-ins have tensor ops. Most Macs do not.
    let optional = (runtime.info().kind != "metal").then_some(probes::TENSOR_OPS);
    for probe in probes::ALL.into_iter().chain(optional) {
        probe.run(runtime).unwrap_or_else(|error| panic!("{}: {error}", probe.name));
    }
}

#[test]
fn the_probes_pass() {
    let runtime = runtime();
    assert_probes_pass(&runtime);
    assert_eq!(runtime.has_matrices(), Ok(true));
}

#[test]
fn returned_threads_do_not_hold_up_a_barrier() {
    let body = "if (i >= 40u) return; shared[i] = i; threadgroup_barrier(mem_flags::mem_threadgroup); \
                out0[i] = shared[39u - i];";
    assert!(evaluate(&runtime(), "", 128, 40, body).into_iter().eq((0..40).rev()));
}

#[test]
fn a_barrier_in_a_helper_is_found() {
    let helpers = "void wait() { threadgroup_barrier(mem_flags::mem_threadgroup); }\nvoid outer() { wait(); }\n";
    assert_eq!(evaluate(&runtime(), helpers, 2, 2, "shared[i] = i; outer(); out0[i] = shared[1u - i];"), [1, 0]);
}

#[test]
fn a_long_run_gives_the_same_answer_throughout() {
    let mut b = Builder::new();
    let out = b.fresh(400);
    let body = "float x = 1.0f; for (uint n = 0; n < 200000u; ++n) { float y = x * 0.999f; x = y + 0.01f; } \
                out0[group.x] = as_type<uint>(x);";
    let dispatch = Dispatch { groups: 400, ..b.kernel(1, &[out], &[], body) };
    let output = runtime().load(b.finish(vec![Step::Dispatch(dispatch)], &[out])).unwrap().run(vec![]).unwrap();
    let expected = (0..200_000).fold(1f32, |x, _| x * 0.999 + 0.01);
    assert_eq!(download(&output.results[0]), [expected.to_bits(); 400]);
}
