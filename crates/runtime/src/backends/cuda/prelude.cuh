// The part of OpenCL C that the GPU schedule uses, in CUDA C++.
#define cl_khr_fp64
#define cl_khr_int64_base_atomics
#define cl_khr_int64_extended_atomics

typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong;
// A plain `char` is unsigned where the host is Arm.
#define char signed char

#define INT_MAX 2147483647
#define INT_MIN (-INT_MAX - 1)
#define UINT_MAX 0xffffffffU
#define LONG_MAX 0x7fffffffffffffffL
#define LONG_MIN (-LONG_MAX - 1)
#define ULONG_MAX 0xffffffffffffffffUL
#define INFINITY __int_as_float(0x7f800000)
#define NAN __int_as_float(0x7fc00000)

// Pointers have no address space. `__constant` and `local` declare variables, and the other
// spellings qualify pointers.
#define __kernel extern "C" __global__
#define reqd_work_group_size(x, y, z) launch_bounds(x)
#define vec_type_hint(type)
#define restrict __restrict__
#define __global
#define __local
#define __private
#define __constant static __device__ const
#define constant const
#define local __shared__
extern __shared__ __align__(16) ulong local_memory[];
// Inline PTX takes and gives addresses within a space, which CUDA's pointers are not.
#define LOCAL_ADDRESS(pointer) ((uint)__cvta_generic_to_shared((const void *)(pointer)))
#define GLOBAL_POINTER(address) __cvta_global_to_generic(address)

// The lanes of short vectors.
#define s0 x
#define s1 y
#define s2 z
#define s3 w

// Ranges have one axis.
#define get_local_id(axis) ((size_t)threadIdx.x)
#define get_group_id(axis) ((size_t)blockIdx.x)
#define get_local_size(axis) ((size_t)blockDim.x)
#define get_num_groups(axis) ((size_t)gridDim.x)
#define get_global_id(axis) ((size_t)blockIdx.x * blockDim.x + threadIdx.x)
#define get_global_size(axis) ((size_t)gridDim.x * blockDim.x)
#define barrier(flags) __syncthreads()
#define mem_fence(flags) __threadfence()

#define INLINE static __forceinline__

template <class To, class From> INLINE To reinterpret(From value) {
  static_assert(sizeof(To) == sizeof(From));
  To result;
  memcpy(&result, &value, sizeof result);
  return result;
}
#define as_char reinterpret<char>
#define as_uchar reinterpret<uchar>
#define as_short reinterpret<short>
#define as_ushort reinterpret<ushort>
#define as_int reinterpret<int>
#define as_uint reinterpret<uint>
#define as_long reinterpret<long>
#define as_ulong reinterpret<ulong>
#define as_float reinterpret<float>
#define as_double reinterpret<double>

// CUDA's atomics take `long long`, and only the minimum and maximum take it signed.
#define ATOMIC(name, function, Signed) \
  INLINE int atomic_##name(volatile int *p, int x) { return function((int *)p, x); } \
  INLINE uint atomic_##name(volatile uint *p, uint x) { return function((uint *)p, x); } \
  INLINE long atom_##name(volatile long *p, long x) { return function((Signed *)p, (Signed)x); } \
  INLINE ulong atom_##name(volatile ulong *p, ulong x) { \
    return function((unsigned long long *)p, (unsigned long long)x); \
  }
ATOMIC(add, atomicAdd, unsigned long long)
ATOMIC(and, atomicAnd, unsigned long long)
ATOMIC(or, atomicOr, unsigned long long)
ATOMIC(xor, atomicXor, unsigned long long)
ATOMIC(xchg, atomicExch, unsigned long long)
ATOMIC(min, atomicMin, long long)
ATOMIC(max, atomicMax, long long)
#define atomic_sub(p, x) atomic_add(p, -(uint)(x))
#define atom_sub(p, x) atom_add(p, -(ulong)(x))
#define atomic_inc(p) atomic_add(p, 1)
template <class T> INLINE T atomic_cmpxchg(volatile T *p, uint expected, uint x) {
  return atomicCAS((uint *)p, expected, x);
}
template <class T> INLINE T atom_cmpxchg(volatile T *p, ulong expected, ulong x) {
  return atomicCAS((unsigned long long *)p, (unsigned long long)expected, (unsigned long long)x);
}

// Locks, for the atomics on narrow elements that may not touch their neighbours.
static __device__ uint locks[4096];
#define LOCK_FOR(pointer) (locks + (size_t)(pointer) % 4093)

template <class T> INLINE T clamp(T a, T low, T high) { return min(max(a, low), high); }
template <class T> INLINE T degrees(T a) { return a * (T)57.29577951308232; }
template <class T> INLINE T radians(T a) { return a * (T)0.017453292519943295; }
template <class T> INLINE T popcount(T a) {
  return __popcll((ulong)a & ULONG_MAX >> (64 - 8 * sizeof a));
}
// CUDA's may round the largest finite number up to infinity, where the other is too small to count.
template <class T> INLINE T careful_hypot(T a, T b) {
  const T result = hypot(a, b), most = fmax(fabs(a), fabs(b));
  const T share = sizeof(T) == 4 ? (T)0x1p-13 : (T)0x1p-27;
  return isinf(result) && fmin(fabs(a), fabs(b)) < most * share ? most : result;
}
#define hypot careful_hypot
INLINE uint mul_hi(uint a, uint b) { return __umulhi(a, b); }
INLINE ulong mul_hi(ulong a, ulong b) { return __umul64hi(a, b); }
INLINE long mul_hi(long a, long b) { return __mul64hi(a, b); }
INLINE ulong mad_sat(ulong a, ulong b, ulong c) {
  return mul_hi(a, b) || a * b + c < c ? ULONG_MAX : a * b + c;
}
INLINE long convert_long_sat(float a) { return __float2ll_rz(a); }
INLINE long convert_long_sat(double a) { return __double2ll_rz(a); }
