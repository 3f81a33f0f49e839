// The kernels that the executor itself needs.
#include <metal_stdlib>
using namespace metal;

// Copies words[0] vectors of 16 bytes.
[[max_total_threads_per_threadgroup(256)]]
kernel void metalx_copy(const device uint4* source [[buffer(0)]], device uint4* target [[buffer(1)]],
                        constant uint* words [[buffer(2)]], uint3 group [[threadgroup_position_in_grid]],
                        uint lane [[thread_index_in_threadgroup]]) {
  uint index = group.x * 256u + lane;
  if (index < words[0]) target[index] = source[index];
}

[[max_total_threads_per_threadgroup(32)]]
kernel void metalx_clear_word(device uint* word [[buffer(0)]]) {
  word[0] = 0u;
}

// A guard's first word says whether its loop still runs, and its second counts the trips.
[[max_total_threads_per_threadgroup(32)]]
kernel void metalx_open_guard(device uint* guard [[buffer(0)]]) {
  guard[0] = 1u;
  guard[1] = 0u;
}

[[max_total_threads_per_threadgroup(32)]]
kernel void metalx_update_guard(device uint* guard [[buffer(0)]], const device uchar* flag [[buffer(1)]]) {
  if (guard[0] == 0u) return;
  if (flag[0] == 0) {
    guard[0] = 0u;
  } else {
    guard[1] += 1u;
  }
}

// Copies words[0] elements that take words[1] bits each, to where they take words[2]. Either is 2, 4 or 8.
[[max_total_threads_per_threadgroup(256)]]
kernel void metalx_repack(const device uchar* source [[buffer(0)]], device uchar* target [[buffer(1)]],
                          constant uint* words [[buffer(2)]], uint3 group [[threadgroup_position_in_grid]],
                          uint lane [[thread_index_in_threadgroup]]) {
  uint index = group.x * 256u + lane;
  uint count = words[0];
  uint from = words[1];
  uint to = words[2];
  uint first = index * (8u / to);
  if (first >= count) return;
  uint bits = 0u;
  for (uint nth = 0u; nth < 8u / to && first + nth < count; ++nth) {
    uint start = (first + nth) * from;
    bits |= (uint(source[start / 8u]) >> start % 8u & ((1u << min(from, to)) - 1u)) << nth * to;
  }
  target[index] = uchar(bits);
}
