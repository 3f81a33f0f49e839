// The kernels with which `metalx tune` measures a GPU. Each computes something that the host can check, from inputs
// that the compiler cannot see. In those that take `settings`, it holds a number of steps and then the number 1.
#include <metal_stdlib>
using namespace metal;

// Each step is 32 multiply-adds, in eight independent chains. A thread gives 32 * steps + 28.
[[max_total_threads_per_threadgroup(512)]]
kernel void arithmetic(const device uint* settings [[buffer(0)]], device uint* out [[buffer(1)]],
                       uint3 group [[threadgroup_position_in_grid]], uint lane [[thread_index_in_threadgroup]]) {
  uint steps = settings[0];
  // It depends on the lane, or a compiler could do the work once for a whole SIMD group.
  float one = float(settings[1] + lane / (settings[1] * 512u));
  float4 low = float4(0.0f, 1.0f, 2.0f, 3.0f), high = float4(4.0f, 5.0f, 6.0f, 7.0f);
#pragma unroll 4
  for (uint step = 0u; step < steps; ++step) {
    for (uint i = 0u; i < 4u; ++i) {
      low = fma(low, float4(one), float4(one));
      high = fma(high, float4(one), float4(one));
    }
  }
  float4 sums = low + high;
  out[group.x * 512u + lane] = uint(sums.x + sums.y + sums.z + sums.w);
}

// Each step is 32 multiply-adds, each of which needs the one before it. A thread gives 32 * steps.
[[max_total_threads_per_threadgroup(32)]]
kernel void chain(const device uint* settings [[buffer(0)]], device uint* out [[buffer(1)]],
                  uint lane [[thread_index_in_threadgroup]]) {
  uint steps = settings[0];
  float one = float(settings[1] + lane / (settings[1] * 32u)), sum = 0.0f;
  for (uint step = 0u; step < steps; ++step) {
#pragma unroll
    for (uint i = 0u; i < 32u; ++i) sum = fma(sum, one, one);
  }
  out[lane] = uint(sum);
}

// In each step a thread takes its neighbour's value and adds 1. With an even number of steps it gives lane + steps.
[[max_total_threads_per_threadgroup(32)]]
kernel void shuffles(const device uint* settings [[buffer(0)]], device uint* out [[buffer(1)]],
                     uint lane [[thread_index_in_threadgroup]]) {
  uint steps = settings[0], one = settings[1], value = lane;
  for (uint step = 0u; step < steps; ++step) value = simd_shuffle_xor(value, ushort(1)) + one;
  out[lane] = value;
}

// The same between SIMD groups, through threadgroup memory. Its two halves take turns, so one barrier a step is enough.
[[max_total_threads_per_threadgroup(256)]]
kernel void barriers(const device uint* settings [[buffer(0)]], device uint* out [[buffer(1)]],
                     threadgroup uchar* bytes [[threadgroup(0)]], uint lane [[thread_index_in_threadgroup]]) {
  uint steps = settings[0], one = settings[1], value = lane;
  for (uint step = 0u; step < steps; ++step) {
    threadgroup uint* values = (threadgroup uint*)bytes + step % 2u * 256u;
    values[lane] = value;
    threadgroup_barrier(mem_flags::mem_threadgroup);
    value = values[lane ^ 128u] + one;
  }
  out[lane] = value;
}

// Each thread copies 16 bytes.
[[max_total_threads_per_threadgroup(256)]]
kernel void copy(const device uint4* in [[buffer(0)]], device uint4* out [[buffer(1)]],
                 uint3 group [[threadgroup_position_in_grid]], uint lane [[thread_index_in_threadgroup]]) {
  out[group.x * 256u + lane] = in[group.x * 256u + lane];
}

// One threadgroup adds up its input, 32 KB a step. The first word is the number of steps.
[[max_total_threads_per_threadgroup(512)]]
kernel void stream(const device uint4* in [[buffer(0)]], device uint* out [[buffer(1)]],
                   uint lane [[thread_index_in_threadgroup]]) {
  uint steps = in[0].x;
  uint4 sums = uint4(0u);
  for (uint step = 0u; step < steps; ++step) {
    const device uint4* at = in + (step * 2048u + lane);
    sums += (at[0] + at[512]) + (at[1024] + at[1536]);
  }
  out[lane] = sums.x + sums.y + sums.z + sums.w;
}

// Transposes 2,048 columns into rows of 2,048, a word a thread, so that each thread reads another cache line.
[[max_total_threads_per_threadgroup(256)]]
kernel void scattered(const device uint* in [[buffer(0)]], device uint* out [[buffer(1)]],
                      uint3 group [[threadgroup_position_in_grid]], uint lane [[thread_index_in_threadgroup]]) {
  uint position = group.x * 256u + lane;
  out[position] = in[position % 2048u * 2048u + position / 2048u];
}
