// Shared by the random functions, on the host and on gfx1250.
typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned u32;
typedef unsigned long long u64;
typedef long long i64;
typedef _Float16 half;
#define PAIR(T) T __attribute__((ext_vector_type(2)))
typedef PAIR(u16) u16x2;
typedef PAIR(short) i16x2;
typedef PAIR(half) halfx2;
typedef PAIR(float) floatx2;
#define CAST(T, x) __builtin_bit_cast(T, x)
#define E(name) __builtin_elementwise_##name
#define INLINE static inline __attribute__((always_inline))

#ifdef __AMDGCN__
typedef __bf16 brain;
#define BRAIN(x) ((__bf16)(x))
#define WIDE(x) ((float)(x))
#define FMA16(a, b, c) E(fma)(a, b, c)
#define NOTE(x) (void)(x)
#define GLOBAL __attribute__((address_space(1)))
#define RESULT(out, index, bits) out[index] = (bits)
#else
// The host keeps a bf16 in a float, so that it needs no run-time support for the type.
typedef float brain;
INLINE float BRAIN(float x) {
  u32 bits = CAST(u32, x);
  return x != x ? x : CAST(float, (bits + 0x7fff + (bits >> 16 & 1)) & 0xffff0000);
}
#define WIDE(x) (x)
#define FMA16(a, b, c) ((half)((double)(a) * (b) + (c)))
// Where subnormals may be flushed, C fixes no result from the first one on.
static u32 subnormal;
#define NOTE(x) (subnormal |= (x) != 0 && __builtin_fabsf(x) <= 0x1p-126f)
int putchar(int);
// Prints whether a subnormal came up so far, and then the bits.
static void RESULT(u64 *out, int index, u64 bits) {
  putchar(subnormal);
  for (int byte = 0; byte < 8; byte++) putchar(bits >> 8 * byte & 255);
}
#endif

// This steers round three faults of LLVM 22. It turns a narrowed product into a v_fma_mix that adds
// +0, which loses a product of -0. It hands a widened half to v_fma_mixlo_bf16 without widening it.
// And it takes v_ashr_pk to clear the half that the guide keeps.
#ifdef __AMDGCN__
#define OPAQUE(x) ({ __auto_type opaque = (x); __asm__("" : "+v"(opaque)); opaque; })
#else
#define OPAQUE(x) (x)
#endif

// Under -ffp-contract=fast, C fixes a product only if it cannot fuse with its user.
#ifdef FUSES
#define ALONE(x) OPAQUE(x)
#else
#define ALONE(x) (x)
#endif

// C leaves the bits of a NaN open.
INLINE u64 of_float(float x) { NOTE(x); return x != x ? 1 : CAST(u32, x); }
INLINE u64 of_half(half x) { return x != x ? 1 : CAST(u16, x); }
INLINE u64 of_double(double x) { return x != x ? 1 : CAST(u64, x); }
INLINE u64 of_brain(brain x) { return of_float(WIDE(x)); }
INLINE u64 of_halfx2(halfx2 x) { return of_half(x.x) | of_half(x.y) << 16; }
INLINE u64 of_floatx2(floatx2 x) { return of_float(x.x) | of_float(x.y) << 32; }
#define of_u16x2(x) CAST(u32, x)
#define of_u16(x) (x)
#define of_u32(x) (x)
#define of_u64(x) (x)
