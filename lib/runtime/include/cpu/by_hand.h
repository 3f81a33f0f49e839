// The parts of Metal's library that people use in their own kernels, and that the compiler never emits.

#define HALF_MAX half(65504.0f)
#define HALF_MIN half(6.103515625e-05f)
#define HALF_EPSILON half(9.765625e-04f)
#define MAXHALF HALF_MAX
#define HUGE_VALH half(INFINITY)
#define M_PI_H half(M_PI_F)

namespace metal {

template <class T, int N> __MX_FN T length_squared(vec<T, N> a) { return dot(a, a); }
template <class T, int N> __MX_FN T distance_squared(vec<T, N> a, vec<T, N> b) { return length_squared(a - b); }
template <class T, int N> __MX_FN T distance(vec<T, N> a, vec<T, N> b) { return length(a - b); }
template <class T, int N> __MX_FN vec<T, N> normalize(vec<T, N> a) { return a / length(a); }
template <class T, int N> __MX_FN vec<T, N> reflect(vec<T, N> ray, vec<T, N> normal) {
  return ray - T(2) * dot(normal, ray) * normal;
}
template <class T> __MX_FN vec<T, 3> cross(vec<T, 3> a, vec<T, 3> b) { return a.yzx * b.zxy - a.zxy * b.yzx; }
namespace precise {
using metal::distance;
using metal::length;
using metal::normalize;
}  // namespace precise

// The last operand decides the type, and the edges may be scalars.
template <class T>
__MX_FN T smoothstep(typename __mx::identity<T>::type low, typename __mx::identity<T>::type high, T a) {
  T t = saturate(T((a - low) / (high - low)));
  return t * t * (T(3) - T(2) * t);
}
template <class T, int N> __MX_FN vec<T, N> min(typename __mx::identity<T>::type a, vec<T, N> b) { return min(b, a); }
template <class T, int N> __MX_FN vec<T, N> max(typename __mx::identity<T>::type a, vec<T, N> b) { return max(b, a); }
template <class T> __MX_FN T min3(T a, T b, T c) { return min(min(a, b), c); }
template <class T> __MX_FN T max3(T a, T b, T c) { return max(max(a, b), c); }
template <class T> __MX_FN T median3(T a, T b, T c) { return max(min(a, b), min(max(a, b), c)); }

template <class T> __MX_FN T simd_shuffle_rotate_down(T value, ushort distance, __MX_LINE) {
  return simd_shuffle(value, (__mx::lane() + distance) % 32u, line);
}
template <class T> __MX_FN T simd_shuffle_rotate_up(T value, ushort distance, __MX_LINE) {
  return simd_shuffle(value, (__mx::lane() - distance) % 32u, line);
}

template <class T> struct numeric_limits;
#define __MX_LIMIT(T, name, value) static constexpr T name() { return T(value); }
#define __MX_INTEGER_LIMITS(T)                                                                     \
  template <> struct numeric_limits<T> {                                                           \
    __MX_LIMIT(T, max, ULONG_MAX >> (64 - __mx::integer<T>::bits + __mx::integer<T>::is_signed)) \
    __MX_LIMIT(T, min, ~max())                                                                     \
    __MX_LIMIT(T, lowest, ~max())                                                                  \
  };
#define __MX_FLOAT_LIMITS(T, largest, least, step) \
  template <> struct numeric_limits<T> {           \
    __MX_LIMIT(T, max, largest)                    \
    __MX_LIMIT(T, min, least)                      \
    __MX_LIMIT(T, lowest, -largest)                \
    __MX_LIMIT(T, epsilon, step)                   \
    __MX_LIMIT(T, infinity, INFINITY)              \
    __MX_LIMIT(T, quiet_NaN, NAN)                  \
  };
__MX_INTEGERS(__MX_INTEGER_LIMITS)
__MX_FLOAT_LIMITS(float, FLT_MAX, FLT_MIN, FLT_EPSILON)
__MX_FLOAT_LIMITS(half, HALF_MAX, HALF_MIN, HALF_EPSILON)

}  // namespace metal
