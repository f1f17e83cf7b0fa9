// Recursion, virtual and divergent indirect calls, traps, indexed registers and a dynamic stack.
#define KERNEL extern "C" __attribute__((global))
#define DEVICE __attribute__((device))
#define NOINLINE static DEVICE __attribute__((noinline))
#define SHARED __attribute__((shared))
#define TID __builtin_amdgcn_workitem_id_x()
using lds_int = __attribute__((address_space(3))) int;

NOINLINE int tree(int depth, lds_int *p) {
  return depth < 2 ? p[depth] + p[depth + 5] : tree(depth - 1, p) + 3 * tree(depth - 2, p + 1);
}
NOINLINE int odd(int n);
NOINLINE int even(int n) { return n == 0 ? 1 : odd(n - 1) + n; }
NOINLINE int odd(int n) { return n == 0 ? 0 : even(n - 1) * n; }

KERNEL void recursive(int *out, int n) {
  SHARED int table[256];
  table[TID] = out[TID], table[TID + 64] = n;
  out[TID] = tree(n + TID, (lds_int *)table) + even(n);
}

struct Sum {
  DEVICE virtual int of(lds_int *p) const { return p[1] + p[7]; }
};
struct Product : Sum {
  DEVICE int of(lds_int *p) const override { return p[2] * p[9]; }
};
NOINLINE int apply(const Sum *operation, lds_int *p) { return operation->of(p) + 1; }

KERNEL void virtual_call(int *out) {
  SHARED int table[256];
  table[TID] = out[TID];
  Sum sum;
  Product product;
  out[TID] = apply(TID & 1 ? &sum : &product, (lds_int *)table + TID);
}

NOINLINE float line(float x) { return x * 3 + 1; }
NOINLINE float shifted(float x) { return line(x + 2); }
NOINLINE float root(float x) { return __builtin_sqrtf(x) + shifted(x); }
NOINLINE float call(float (*function)(float), float x) { return function(x); }

KERNEL void pointers(float *out, int n) {
  float (*function)(float) = TID & 1 ? line : n ? shifted : root;
  for (int i = 0; i < n; ++i) out[TID] = function(out[TID + i]) + call(root, i);
  if (n == 77) __builtin_trap();
  __builtin_amdgcn_s_setreg(0x0801, __builtin_amdgcn_readfirstlane(n & 3));
  out[TID] *= 0.3f;
}

KERNEL void indexed(float *out, int n) {
  using sixteen = float __attribute__((ext_vector_type(16)));
  sixteen all = *(sixteen *)out;
  all[n & 15] = __builtin_amdgcn_ds_bpermute(TID, n);
  *(sixteen *)out = all * all[n >> 4 & 15];
  volatile float *stack = (float *)__builtin_alloca(4 * n);
  stack[TID] = 1;
  out[TID] = stack[n / 2];
}
