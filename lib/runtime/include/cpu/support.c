// Linked into every program on the cpu device: the way back to the runtime, and what OpenCL C++ cannot express.

typedef unsigned int uint;
typedef unsigned long ulong;

// It mirrors `Host` in the cpu device, which fills it in when it loads the program.
struct Host {
  void (*group_barrier)(int flags, int line);
  void (*simd_barrier)(int flags, int line);
  uint (*shuffle)(uint value, int kind, uint operand, int line);
  uint (*ballot)(_Bool value, int line);
  const float (*(*gather)(const float* four, int line))[4];
  uint (*thread_index)(void);
  void (*access)(ulong address, ulong bytes, uint alignment, uint kind, int line);
  void (*fault)(uint code, int line);
};
__attribute__((visibility("default"))) struct Host __mx_host;

void __mx_group_barrier(int flags, int line) { __mx_host.group_barrier(flags, line); }
void __mx_simd_barrier(int flags, int line) { __mx_host.simd_barrier(flags, line); }
uint __mx_shuffle(uint value, int kind, uint operand, int line) { return __mx_host.shuffle(value, kind, operand, line); }
uint __mx_ballot(_Bool value, int line) { return __mx_host.ballot(value, line); }
uint __mx_thread_index(void) { return __mx_host.thread_index(); }

// The checked mode's calls. Code from the headers has no line, and takes that of the program's last call.
static _Thread_local int calling_line;
void __mx_calling(int line) { calling_line = line; }
void __mx_fault(uint code, int line) { __mx_host.fault(code, line ? line : calling_line); }
void __mx_access(ulong address, ulong bytes, uint alignment, uint kind, int line) {
  __mx_host.access(address, bytes, alignment, kind, line ? line : calling_line);
}
void __mx_remainder(long left, long right, int line) {
  if (left < 0 || right < 0) __mx_fault(0, line);
}

// The hostile mode's. It lasts for the rest of the device's thread, which does no other floating-point work.
void __mx_flush_subnormals(void) {
#if defined(__x86_64__)
  __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | 0x8040);
#elif defined(__aarch64__)
  __builtin_arm_wsr64("fpcr", __builtin_arm_rsr64("fpcr") | 1ul << 24);
#endif
}

// The lane that holds an element of a simdgroup_matrix.
static uint owner(uint row, uint column) {
  return (row & 4) << 2 | (column & 4) << 1 | (row & 3) << 1 | (column & 2) >> 1;
}

// Adds this lane's two elements of A times B to `sums`. `factors` is its two elements of A, then of B.
void __mx_multiply(float* sums, const float* factors, int line) {
  const float(*lanes)[4] = __mx_host.gather(factors, line);
  uint lane = __mx_host.thread_index() % 32;
  uint row = (lane >> 2 & 4) + (lane >> 1 & 3), column = (lane >> 2 & 2) * 2 + (lane & 1) * 2;
  for (uint k = 0; k < 8; ++k) {
    float a = lanes[owner(row, k)][k & 1];
    for (uint i = 0; i < 2; ++i) sums[i] = __builtin_fmaf(a, lanes[owner(k, column)][2 + i], sums[i]);
  }
}

long __mx_high_product(long a, long b) { return (__int128)a * b >> 64; }
ulong __mx_high_product_unsigned(ulong a, ulong b) { return (unsigned __int128)a * b >> 64; }
float __mx_reciprocal_root(float value) { return 1.0 / __builtin_sqrt(value); }

// Moves a result by up to `ulps`, counting the half or so by which it is already off. Equal results move equally,
// because a GPU's functions are functions too. Whole numbers and special values stay, since Metal promises
// exp(0), log(1) and their like.
float __mx_within(float exact, int ulps) {
  union { float value; uint bits; } result = {exact};
  uint exponent = result.bits >> 23 & 0xff;
  if (exponent <= 1 || exponent >= 0xfe || (exponent < 127 + 23 && exact == __builtin_rintf(exact))) return exact;
  uint hash = result.bits * 0x9e3779b1u >> 16;
  result.bits += hash % (2 * ulps - 1) - (ulps - 1);
  return result.value;
}

// The compiler calls this to round to bfloat. Only recent system libraries have it.
__bf16 __truncsfbf2(float value) {
  union { float value; uint bits; } wide = {value};
  union { unsigned short bits; __bf16 value; } narrow;
  uint rounded = wide.bits + 0x7fff + (wide.bits >> 16 & 1);
  narrow.bits = (wide.bits & 0x7fffffff) > 0x7f800000 ? wide.bits >> 16 | 0x40 : rounded >> 16;
  return narrow.value;
}
