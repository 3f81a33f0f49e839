#include <metal_tensor>
#include <MetalPerformancePrimitives/MetalPerformancePrimitives.h>

// Whole numbers that bfloat holds exactly, and whose sums it would not.
static float left_at(int row, int k) { return float((row * 5 + k * 3) % 61 - 30); }
static float right_at(int k, int column) { return float((k * 7 + column * 11) % 53 - 20); }

// Multiplies as compiled programs do: padded factors in threadgroup memory, twice into the same sums.
template <typename T, int Rows, int Columns, bool TransposeLeft, bool TransposeRight>
uint check_product(threadgroup uchar* memory, int lane) {
  constexpr int Depth = 32;
  constexpr int LeftLine = TransposeLeft ? Rows : Depth, RightLine = TransposeRight ? Depth : Columns;
  constexpr int LeftLines = Rows * Depth / LeftLine, RightLines = Depth * Columns / RightLine;
  threadgroup T* a = (threadgroup T*)memory;
  threadgroup T* b = a + LeftLines * (LeftLine + 8);
  threadgroup float* c = (threadgroup float*)memory;
  for (int i = lane; i < Rows * Depth; i += 128) {
    int line = i / LeftLine, at = i % LeftLine;
    a[line * (LeftLine + 8) + at] = T(TransposeLeft ? left_at(at, line) : left_at(line, at));
  }
  for (int i = lane; i < Depth * Columns; i += 128) {
    int line = i / RightLine, at = i % RightLine;
    b[line * (RightLine + 8) + at] = T(TransposeRight ? right_at(at, line) : right_at(line, at));
  }
  threadgroup_barrier(mem_flags::mem_threadgroup);

  using Factor = tensor<threadgroup T, dextents<int32_t, 2>, tensor_inline>;
  using Result = tensor<threadgroup float, dextents<int32_t, 2>, tensor_inline>;
  mpp::tensor_ops::matmul2d<
      mpp::tensor_ops::matmul2d_descriptor(Rows, Columns, Depth, TransposeLeft, TransposeRight, false,
                                           mpp::tensor_ops::matmul2d_descriptor::mode::multiply_accumulate),
      execution_simdgroups<4>>
      product;
  auto sums = product.template get_destination_cooperative_tensor<Factor, Factor, float>();
  for (ushort i = 0; i < sums.get_capacity(); ++i) {
    if (sums.is_valid_element(i)) sums[i] = 0.0f;
  }
  Factor left(a, dextents<int32_t, 2>(LeftLine, LeftLines), array<int32_t, 2>({1, LeftLine + 8}));
  Factor right(b, dextents<int32_t, 2>(RightLine, RightLines), array<int32_t, 2>({1, RightLine + 8}));
  product.run(left, right, sums);
  product.run(left, right, sums);
  threadgroup_barrier(mem_flags::mem_threadgroup);
  Result result(c, dextents<int32_t, 2>(Columns, Rows), array<int32_t, 2>({1, Columns + 8}));
  sums.store(result);
  threadgroup_barrier(mem_flags::mem_threadgroup);

  uint failed = 0u;
  for (int i = lane; i < Rows * Columns; i += 128) {
    float sum = 0.0f;
    for (int k = 0; k < Depth; ++k) sum += left_at(i / Columns, k) * right_at(k, i % Columns);
    CHECK(c[i / Columns * (Columns + 8) + i % Columns] == 2.0f * sum);
  }
  threadgroup_barrier(mem_flags::mem_threadgroup);
  return failed;
}

// Each type, each shape of tile and each pair of transpositions.
[[max_total_threads_per_threadgroup(128)]]
kernel void probe(device uint* out [[buffer(0)]], threadgroup uchar* memory [[threadgroup(0)]],
                  uint lane [[thread_index_in_threadgroup]]) {
  uint failed = check_product<half, 64, 64, false, false>(memory, int(lane));
  failed = max(failed, check_product<bfloat, 32, 32, false, true>(memory, int(lane)));
  failed = max(failed, check_product<bfloat, 64, 32, true, false>(memory, int(lane)));
  out[lane] = max(failed, check_product<half, 32, 64, true, true>(memory, int(lane)));
}
