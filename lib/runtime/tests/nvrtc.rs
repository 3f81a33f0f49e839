//! The cuda device's translation, checked through NVRTC without a GPU. `tools/check-standins.sh` runs these.
#![cfg(target_os = "linux")]

use metalx_runtime::devices::cuda::compile_to_ptx;
use metalx_runtime::probes;
use metalx_runtime::program::Kernel;

const PRELUDE: &str = "#include <metal_stdlib>\nusing namespace metal;\n";

fn ptx(source: &str, writes: &[bool]) -> String {
    let kernel = Kernel { name: "k".into(), threads: 64, writes: writes.into(), ..Kernel::default() };
    compile_to_ptx(&format!("{PRELUDE}{source}"), Some(&[kernel]), 90).unwrap_or_else(|error| panic!("{error}"))
}

#[test]
#[ignore = "needs NVRTC"]
fn the_probes_and_the_executors_kernels_compile() {
    for source in probes::ALL
        .map(|probe| probe.source)
        .into_iter()
        .chain([probes::TENSOR_OPS.source, include_str!("../src/builtin.metal")])
    {
        for architecture in [80, 90] {
            let ptx = compile_to_ptx(source, None, architecture).unwrap_or_else(|error| panic!("{error}"));
            assert!(ptx.contains(".entry metalx_"));
        }
    }
}

#[test]
#[ignore = "needs NVRTC"]
fn a_vector_is_one_load_and_one_store() {
    for (ty, access) in [("float4", "v4.f32"), ("half4", "v4.u16"), ("uchar4", "v4.u8"), ("ulong2", "v2.u64")] {
        let source = format!(
            "kernel void k(const device {ty}* x [[buffer(0)]], device {ty}* y [[buffer(1)]], \
             uint i [[thread_index_in_threadgroup]]) {{ y[i] = x[i] + x[i]; }}"
        );
        let ptx = ptx(&source, &[false, true]);
        assert_eq!((ptx.matches("ld.global").count(), ptx.matches("st.global").count()), (1, 1), "{ptx}");
        assert!(ptx.contains(&format!("ld.global.nc.{access}")), "{ptx}");
    }
}

#[test]
#[ignore = "needs NVRTC"]
fn tables_and_words_stay_in_the_parameters() {
    let source = "struct Table { device float* out; const device float* in[39]; };
        kernel void k(constant Table& t [[buffer(0)]], constant uint* words [[buffer(1)]]) {
          t.out[words[1]] = t.in[20][0] * t.in[38][0] + t.in[0][0]; }";
    let ptx = ptx(source, &[true; 40]);
    assert_eq!((ptx.matches("ld.global").count(), ptx.matches("st.global").count()), (3, 1), "{ptx}");
    assert!(!ptx.contains(".local") && !ptx.contains("fma."), "{ptx}");
}

#[test]
#[ignore = "needs NVRTC"]
fn a_load_is_repeated_after_a_barrier() {
    let source = "kernel void k(device float* x [[buffer(0)]], device float* y [[buffer(1)]]) {
        y[0] = x[0]; threadgroup_barrier(mem_flags::mem_device); y[1] = x[0]; }";
    assert_eq!(ptx(source, &[true, true]).matches("ld.global.f32").count(), 2);
}

#[test]
#[ignore = "needs NVRTC"]
fn only_marked_helpers_are_calls_and_other_kernels_are_left_out() {
    let source = "float inlined(float x) { return precise::exp(x); }
        static __attribute__((noinline)) float called(float x) { return x * x; }
        [[max_total_threads_per_threadgroup(32)]] kernel void other(device float* x [[buffer(0)]]) { nonsense; }
        kernel void k(device float* x [[buffer(0)]]) { x[0] = inlined(x[1]) + inlined(x[2]) + called(x[3]); }";
    assert_eq!(ptx(source, &[true]).matches("call.uni").count(), 1);
}

#[test]
#[ignore = "needs NVRTC"]
fn integer_min_and_max_avoid_the_instructions_that_are_miscompiled() {
    let source = "kernel void k(device int* x [[buffer(0)]]) { x[0] = max(max(-x[1], -x[2]), clamp(-x[3], x[4], 9)); }";
    let ptx = ptx(source, &[true]);
    assert!(!ptx.contains("max.s32") && !ptx.contains("min.s32"), "{ptx}");
}
