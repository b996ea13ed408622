// The part of OpenCL C's library that generated code uses, for a clang with no headers.
//
// Nearly all of it is macros, which cost nothing unless they are used: functions for every type and
// width would take longer to parse than a small kernel takes to compile. Each macro evaluates its
// arguments once. Names that start with `granum_` are in imports.rs.
#pragma OPENCL EXTENSION cl_khr_fp64 : enable

typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong;
typedef unsigned long size_t;

#define __VECTOR(T, n) typedef T T##n __attribute__((ext_vector_type(n)));
#define __VECTORS(T) __VECTOR(T, 2) __VECTOR(T, 4) __VECTOR(T, 8) __VECTOR(T, 16)
__VECTORS(char) __VECTORS(short) __VECTORS(int) __VECTORS(long) __VECTORS(float)
__VECTORS(uchar) __VECTORS(ushort) __VECTORS(uint) __VECTORS(ulong) __VECTORS(double)

#define INT_MAX 2147483647
#define INT_MIN (-INT_MAX - 1)
#define UINT_MAX 0xffffffffU
#define LONG_MAX 0x7fffffffffffffffL
#define LONG_MIN (-LONG_MAX - 1)
#define ULONG_MAX 0xffffffffffffffffUL
#define INFINITY __builtin_inff()
#define NAN __builtin_nanf("")

// An entry is a plain function, since not every CPU has a calling convention for kernels.
#define __kernel static
#define reqd_work_group_size(...)
#define vec_type_hint(...)

// Work-items. Ranges have one axis.
#define __PURE __attribute__((const))
__PURE size_t granum_local_id(void), granum_group_id(void);
__PURE size_t granum_local_size(void), granum_num_groups(void);
void granum_barrier(void);
ulong granum_call(__global ulong *words, ulong site);
#define get_local_id(axis) granum_local_id()
#define get_group_id(axis) granum_group_id()
#define get_local_size(axis) granum_local_size()
#define get_num_groups(axis) granum_num_groups()
#define get_global_id(axis) (granum_group_id() * granum_local_size() + granum_local_id())
#define get_global_size(axis) (granum_num_groups() * granum_local_size())
#define barrier(flags) granum_barrier()
#define mem_fence(flags) __atomic_thread_fence(__ATOMIC_SEQ_CST)

// Atomics. They order other accesses too, so that a lock built from them works on Arm as on x86.
#define atomic_add(p, x) __atomic_fetch_add(p, x, __ATOMIC_ACQ_REL)
#define atomic_sub(p, x) __atomic_fetch_sub(p, x, __ATOMIC_ACQ_REL)
#define atomic_min(p, x) __atomic_fetch_min(p, x, __ATOMIC_ACQ_REL)
#define atomic_max(p, x) __atomic_fetch_max(p, x, __ATOMIC_ACQ_REL)
#define atomic_and(p, x) __atomic_fetch_and(p, x, __ATOMIC_ACQ_REL)
#define atomic_or(p, x) __atomic_fetch_or(p, x, __ATOMIC_ACQ_REL)
#define atomic_xor(p, x) __atomic_fetch_xor(p, x, __ATOMIC_ACQ_REL)
#define atomic_xchg(p, x) __atomic_exchange_n(p, x, __ATOMIC_ACQ_REL)
#define atomic_inc(p) atomic_add(p, 1)
#define atomic_cmpxchg(p, expected, x) __sync_val_compare_and_swap(p, expected, x)
#define atom_add atomic_add
#define atom_sub atomic_sub
#define atom_min atomic_min
#define atom_max atomic_max
#define atom_and atomic_and
#define atom_or atomic_or
#define atom_xor atomic_xor
#define atom_xchg atomic_xchg
#define atom_cmpxchg atomic_cmpxchg

// `__LANE(x)` is the type of one lane of `x`. The functions are only declared, for their types.
#define __OVERLOAD __attribute__((overloadable))
#define __LANES_OF(T) \
  __OVERLOAD T __lane(T), __OVERLOAD __lane(T##2), __OVERLOAD __lane(T##4), \
  __OVERLOAD __lane(T##8), __OVERLOAD __lane(T##16);
__LANES_OF(char) __LANES_OF(short) __LANES_OF(int) __LANES_OF(long) __LANES_OF(float)
__LANES_OF(uchar) __LANES_OF(ushort) __LANES_OF(uint) __LANES_OF(ulong) __LANES_OF(double)
#define __LANE(x) __typeof__(__lane(x))

// Computes `value` lane by lane, from the lanes `__x`, `__y` and `__z` of scalars or vectors.
#define __EACH3(value, a, b, c) ({ \
  __auto_type __a = (a); __typeof__(__a) __b = (b), __c = (c); \
  for (int __i = 0; __i < sizeof __a / sizeof __lane(__a); __i++) { \
    const __LANE(__a) __x = ((__LANE(__a) *)&__a)[__i], __y = ((__LANE(__a) *)&__b)[__i], \
      __z = ((__LANE(__a) *)&__c)[__i]; \
    ((__LANE(__a) *)&__a)[__i] = value; \
  } \
  __a; })
#define __EACH2(value, a, b) __EACH3(value, a, b, 0)
#define __EACH1(value, a) __EACH3(value, a, 0, 0)
// Calls the float32 or the float64 version of a function.
#define __FOR_TYPE(name, ...) (sizeof __x == 4 ? name##f(__VA_ARGS__) : name(__VA_ARGS__))

// What the CPU has instructions for.
#if __has_builtin(__builtin_elementwise_sqrt)
#define __NATIVE1(name, a) __builtin_elementwise_##name(a)
#define fabs(a) __builtin_elementwise_abs(a)
#define fmin(a, b) __builtin_elementwise_min(a, b)
#define fmax(a, b) __builtin_elementwise_max(a, b)
#define copysign(a, b) __builtin_elementwise_copysign(a, b)
#define fma(a, b, c) __builtin_elementwise_fma(a, b, c)
#else
// Before clang 18, the optimiser has to put the lanes back together.
#define __NATIVE1(name, a) __EACH1(__FOR_TYPE(__builtin_##name, __x), a)
#define fabs(a) __NATIVE1(fabs, a)
#define fmin(a, b) __EACH2(__FOR_TYPE(__builtin_fmin, __x, __y), a, b)
#define fmax(a, b) __EACH2(__FOR_TYPE(__builtin_fmax, __x, __y), a, b)
#define copysign(a, b) __EACH2(__FOR_TYPE(__builtin_copysign, __x, __y), a, b)
#define fma(a, b, c) __EACH3(__FOR_TYPE(__builtin_fma, __x, __y, __z), a, b, c)
#endif
#define ceil(a) __NATIVE1(ceil, a)
#define floor(a) __NATIVE1(floor, a)
#define rint(a) __NATIVE1(rint, a)
#define round(a) __NATIVE1(round, a)
#define sqrt(a) __NATIVE1(sqrt, a)
#define trunc(a) __NATIVE1(trunc, a)
#define rsqrt(a) (1 / sqrt(a))
#define degrees(a) ({ __auto_type __d = (a); __d * (__LANE(__d))57.29577951308232; })
#define radians(a) ({ __auto_type __d = (a); __d * (__LANE(__d))0.017453292519943295; })

// A comparison gives 1 for a scalar and -1 in a lane, which is what these must give.
#define isnan(a) ({ __auto_type __n = (a); __n != __n; })
#define isinf(a) (fabs(a) == INFINITY)
#define isfinite(a) (fabs(a) < INFINITY)
#define signbit(a) ({ __auto_type __s = (a); copysign((__typeof__(__s))1, __s) < 0; })

#define select(no, yes, mask) ((mask) ? (yes) : (no))
#define any(mask) (__builtin_reduce_or(mask) < 0)
#define all(mask) (__builtin_reduce_and(mask) < 0)
#define min(a, b) ({ __auto_type __l = (a); __typeof__(__l) __r = (b); __r = __r < __l ? __r : __l; })
#define max(a, b) ({ __auto_type __l = (a); __typeof__(__l) __r = (b); __r = __r > __l ? __r : __l; })
#define clamp(a, low, high) min(max(a, low), high)
#define __BITS(x) ((ulong)(x) & ULONG_MAX >> (64 - 8 * sizeof(x)))
#define popcount(a) __EACH1(__builtin_popcountl(__BITS(__x)), a)

// The upper half of a product. Vectors of 32 bits have an instruction for it.
#define __INLINE static inline __attribute__((always_inline, overloadable))
#define __MUL_HI(n) __INLINE uint##n mul_hi(uint##n a, uint##n b) { \
  const ulong##n product = __builtin_convertvector(a, ulong##n) * __builtin_convertvector(b, ulong##n); \
  return __builtin_convertvector(product >> 32, uint##n); } \
  __INLINE ulong##n mul_hi(ulong##n a, ulong##n b) { return __EACH2(mul_hi(__x, __y), a, b); } \
  __INLINE long##n mul_hi(long##n a, long##n b) { return __EACH2(mul_hi(__x, __y), a, b); }
__INLINE uint mul_hi(uint a, uint b) { return (ulong)a * b >> 32; }
__INLINE ulong mul_hi(ulong a, ulong b) { return (unsigned __int128)a * b >> 64; }
__INLINE long mul_hi(long a, long b) { return (__int128)a * b >> 64; }
__MUL_HI(2) __MUL_HI(4) __MUL_HI(8) __MUL_HI(16)
__INLINE ulong mad_sat(ulong a, ulong b, ulong c) {
  return min((unsigned __int128)a * b + c, ULONG_MAX);
}

// The system's math library. A float32 result is the float64 one, rounded.
__PURE double granum_acos(double), granum_acosh(double), granum_asin(double), granum_asinh(double),
  granum_atan(double), granum_atanh(double), granum_cbrt(double), granum_cos(double),
  granum_cosh(double), granum_erf(double), granum_erfc(double), granum_exp(double),
  granum_exp2(double), granum_expm1(double), granum_lgamma(double), granum_log(double),
  granum_log10(double), granum_log1p(double), granum_log2(double), granum_sin(double),
  granum_sinh(double), granum_tan(double), granum_tanh(double), granum_tgamma(double),
  granum_atan2(double, double), granum_fmod(double, double), granum_hypot(double, double),
  granum_nextafter(double, double), granum_pow(double, double), granum_remainder(double, double);
__PURE float granum_nextafterf(float, float);
#define nextafter(a, b) __EACH2(__FOR_TYPE(granum_nextafter, __x, __y), a, b)
#define acos(a) __EACH1(granum_acos(__x), a)
#define acosh(a) __EACH1(granum_acosh(__x), a)
#define asin(a) __EACH1(granum_asin(__x), a)
#define asinh(a) __EACH1(granum_asinh(__x), a)
#define atan(a) __EACH1(granum_atan(__x), a)
#define atanh(a) __EACH1(granum_atanh(__x), a)
#define cbrt(a) __EACH1(granum_cbrt(__x), a)
#define cos(a) __EACH1(granum_cos(__x), a)
#define cosh(a) __EACH1(granum_cosh(__x), a)
#define erf(a) __EACH1(granum_erf(__x), a)
#define erfc(a) __EACH1(granum_erfc(__x), a)
#define exp(a) __EACH1(granum_exp(__x), a)
#define exp2(a) __EACH1(granum_exp2(__x), a)
#define expm1(a) __EACH1(granum_expm1(__x), a)
#define lgamma(a) __EACH1(granum_lgamma(__x), a)
#define log(a) __EACH1(granum_log(__x), a)
#define log10(a) __EACH1(granum_log10(__x), a)
#define log1p(a) __EACH1(granum_log1p(__x), a)
#define log2(a) __EACH1(granum_log2(__x), a)
#define sin(a) __EACH1(granum_sin(__x), a)
#define sinh(a) __EACH1(granum_sinh(__x), a)
#define tan(a) __EACH1(granum_tan(__x), a)
#define tanh(a) __EACH1(granum_tanh(__x), a)
#define tgamma(a) __EACH1(granum_tgamma(__x), a)
#define atan2(a, b) __EACH2(granum_atan2(__x, __y), a, b)
#define fmod(a, b) __EACH2(granum_fmod(__x, __y), a, b)
#define hypot(a, b) __EACH2(granum_hypot(__x, __y), a, b)
#define pow(a, b) __EACH2(granum_pow(__x, __y), a, b)
#define remainder(a, b) __EACH2(granum_remainder(__x, __y), a, b)
