// The f32 functions that MSL lacks or defines otherwise.

// Unlike `fmax`, it keeps a NaN and puts -0 below +0.
static inline float mx_maximum_f32(float x, float y) {
  float larger = x > y || x != x ? x : y;
  return x == y ? as_type<float>(as_type<uint>(x) & as_type<uint>(y)) : larger;
}

// Unlike `fmin`, it keeps a NaN and puts -0 below +0.
static inline float mx_minimum_f32(float x, float y) {
  float smaller = x < y || x != x ? x : y;
  return x == y ? as_type<float>(as_type<uint>(x) | as_type<uint>(y)) : smaller;
}

// With x = n ln 2 + r, this is 2^n expm1(r) + (2^n - 1). It is computed halved, because n can be 128.
static inline float mx_expm1_f32(float x) {
  float bounded = fmin(fmax(x, -20.0f), 89.0f);
  float n = rint(bounded * 1.442695f);
  float r = fma(n, 1.9046542e-9f, fma(n, -0.6931472f, bounded));
  float small = fma(r * r, mx_expm1_polynomial_f32(r), r);
  float scale = as_type<float>(uint(int(n) + 126) << 23);
  return fabs(x) > 1e-8f ? 2.0f * fma(scale, small, scale - 0.5f) : x;
}

// With 1 + x = 2^n (1 + r), this is n ln 2 + log1p(r). r comes from x, so the rounding of 1 + x does not reach it.
static inline float mx_log1p_f32(float x) {
  uint exponent = (as_type<uint>(1.0f + x) - 0x3f3504f3u) & 0xff800000u;
  float four_over_scale = as_type<float>(0x40800000u - exponent);
  float r = fma(0.25f * x, four_over_scale, fma(0.25f, four_over_scale, -1.0f));
  float result = fma(float(int(exponent) >> 23), 0.6931472f, fma(r * r, mx_log1p_polynomial_f32(r), r));
  result = x > -1.0f ? result : as_type<float>(x == -1.0f ? 0xff800000u : 0x7fc00000u);
  return fabs(x) > 1e-8f && x <= 3.4028235e38f ? result : x;
}

static inline float mx_erf_f32(float x) {
  if (fabs(x) >= 1.0f) {
    return copysign(1.0f - precise::exp2(mx_erf_tail_polynomial_f32(fmin(fabs(x), 4.0f) - 1.0f)), x);
  }
  return fma(x, mx_erf_polynomial_f32(x * x), x);
}

// exp(-x^2) times a polynomial over |x| + 2. The rounding errors of that quotient and of x^2 are put back.
static inline float mx_erfc_f32(float x) {
  float size = fabs(x) > 10.5f ? 10.5f : fabs(x);
  float inverse = 1.0f / (size + 2.0f), square = size * size;
  float fitted = mx_erfc_polynomial_f32((size - 2.0f) * inverse), scaled = fitted * inverse;
  scaled = fma(fma(-scaled, size, fma(-2.0f, scaled, fitted)), inverse, scaled);
  float tail = fma(scaled, fma(-size, size, square), scaled) * precise::exp(-square);
  return x < 0.0f ? 2.0f - tail : tail;
}

// A rough root, and one step of Newton's method.
static inline float mx_cbrt_f32(float x) {
  float size = fabs(x);
  float root = precise::exp2(precise::log2(size) * 0.33333334f);
  root = fma(size / (root * root) - root, 0.33333334f, root);
  return size > 0.0f && size <= 3.4028235e38f ? copysign(root, x) : x;
}

// C's special cases are spelled out, because Metal does not promise them.
static inline float mx_pow_f32(float x, float y) {
  float size = fabs(x), infinity = as_type<float>(0x7f800000u);
  bool is_whole = trunc(y) == y, is_odd = is_whole && trunc(0.5f * y) != 0.5f * y;
  float power = (size > 1.0f) == (y > 0.0f) ? infinity : 0.0f;
  if (size != 0.0f && size < infinity && fabs(y) < infinity) {
    power = precise::pow(size, y);
  }
  power = size == 1.0f ? 1.0f : power;
  if (x != x || y != y || (x < 0.0f && size < infinity && !is_whole)) {
    power = as_type<float>(0x7fc00000u);
  }
  return x == 1.0f || y == 0.0f ? 1.0f : is_odd ? copysign(power, x) : power;
}

// Metal's own may be 6 ulp off, which every complex logarithm and inverse function would inherit. This takes the angle
// within the first eighth of a turn, puts back the rounding error of the slope, and mirrors it into place.
static inline float mx_atan2_f32(float y, float x) {
  float small = fmin(fabs(x), fabs(y)), large = fmax(fabs(x), fabs(y));
  float slope = small == 0.0f ? 0.0f : small == large ? 1.0f : small / large, square = slope * slope;
  float lost = small > 0.0f && large <= 3.4028235e38f ? fma(-slope, large, small) / large : 0.0f;
  float rest = fma(slope * square, mx_atan_polynomial_f32(square), lost * fma(-0.5f, square, 1.0f));
  bool is_steep = fabs(y) > fabs(x), is_left = as_type<int>(x) < 0;
  float quarters = is_steep ? 1.0f : is_left ? 2.0f : 0.0f, sense = is_steep != is_left ? -1.0f : 1.0f;
  float angle = fma(quarters, 1.5707964f, sense * slope) + fma(quarters, -4.371139e-8f, sense * rest);
  return x != x || y != y ? x + y : copysign(angle, y);
}

static inline float2 mx_add_c64(float2 a, float2 b) {
  return float2(a.x + b.x, a.y + b.y);
}

static inline float2 mx_subtract_c64(float2 a, float2 b) {
  return float2(a.x - b.x, a.y - b.y);
}

// Each product is a statement of its own, so that it is rounded even by a compiler that fuses within a statement.
static inline float2 mx_multiply_c64(float2 a, float2 b) {
  float xx = a.x * b.x;
  float yy = a.y * b.y;
  float xy = a.x * b.y;
  float yx = a.y * b.x;
  return float2(xx - yy, xy + yx);
}
