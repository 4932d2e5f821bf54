// CUDA's keywords and built-in functions, for g++. It includes nothing, so that kernels compile quickly.

#define __global__
#define __device__
#define __constant__ static const
#define __forceinline__ inline
#define __launch_bounds__(threads, blocks)
#define __shared__ static  // blocks run one after another

#ifdef REAL_THREADS
#define PER_THREAD __thread
#else
#define PER_THREAD
#endif

struct Index { unsigned x; };
extern PER_THREAD Index threadIdx, blockIdx;
extern Index gridDim;

extern "C" {
double fabs(double), floor(double), log(double), log1p(double), exp(double), fmax(double, double),
    pow(double, double), sqrt(double), ceil(double), rint(double), expm1(double), log2(double), log10(double),
    tanh(double), sinh(double), cosh(double), sin(double), cos(double), atan(double), hypot(double, double),
    fmod(double, double), fma(double, double, double);
void __syncthreads();
unsigned long long exchange_in_warp(unsigned mask, unsigned long long bits, unsigned source_lane);
int run_grid(void (*kernel)(void**), void** arguments, unsigned blocks, unsigned threads, int reversed);
void count_atomic(const void* at);
}

#ifndef COUNT_WORK
#define count_atomic(at)
#endif

template <class To, class From> To same_bits(From value) { return __builtin_bit_cast(To, value); }
inline float __uint_as_float(unsigned bits) { return same_bits<float>(bits); }
inline double __longlong_as_double(long long bits) { return same_bits<double>(bits); }
inline long long __double_as_longlong(double value) { return same_bits<long long>(value); }

template <class T> T shuffled(unsigned mask, T value, unsigned source_lane) {
    unsigned long long bits = 0;
    __builtin_memcpy(&bits, &value, sizeof value);
    bits = exchange_in_warp(mask, bits, source_lane);
    __builtin_memcpy(&value, &bits, sizeof value);
    return value;
}

template <class T> T __shfl_xor_sync(unsigned mask, T value, int distance) {
    return shuffled(mask, value, threadIdx.x % 32 ^ distance);
}

template <class T> T __shfl_up_sync(unsigned mask, T value, unsigned distance) {
    const unsigned lane = threadIdx.x % 32;
    return shuffled(mask, value, lane >= distance ? lane - distance : lane);
}

// Only the forms that CUDA has. They are relaxed, as there, so they order nothing else.
inline unsigned atomicAdd(unsigned* at, unsigned amount) { return __atomic_fetch_add(at, amount, __ATOMIC_RELAXED); }

inline unsigned long long atomicAdd(unsigned long long* at, unsigned long long amount) {
    return __atomic_fetch_add(at, amount, __ATOMIC_RELAXED);
}

inline double atomicAdd(double* at, double amount) {
    count_atomic(at);
    double old, sum;
    __atomic_load(at, &old, __ATOMIC_RELAXED);
    do sum = old + amount;
    while (!__atomic_compare_exchange(at, &old, &sum, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED));
    return old;
}

inline unsigned long long atomicMax(unsigned long long* at, unsigned long long value) {
    unsigned long long old = __atomic_load_n(at, __ATOMIC_RELAXED);
    while (old < value && !__atomic_compare_exchange_n(at, &old, value, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {}
    return old;
}

inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) {
    return (unsigned __int128)a * b >> 64;
}

// Each kernel is exported with its signature, against which the stand-in checks its arguments.

struct Parameter { int is_pointer, kind, size; };  // the kind is NumPy's letter for it

template <class T> constexpr Parameter described() {
    if constexpr (__is_class(T)) return {0, 'V', sizeof(T)};
    else return {0, T(0.5) != 0 ? 'f' : T(-1) < 0 ? 'i' : 'u', sizeof(T)};
}

template <class T> struct Description { static constexpr Parameter value = described<T>(); };
template <class T> struct Description<T*> { static constexpr Parameter value = {1, described<T>().kind, sizeof(T)}; };

template <class... Types> int describe(void (*)(Types...), Parameter* parameters) {
    ((*parameters++ = Description<Types>::value), ...);
    return sizeof...(Types);
}

template <class... Types> struct Caller {
    Caller(void (*kernel)(Types...), Types... arguments) { kernel(arguments...); }
};

// Braces evaluate their contents from left to right.
template <class... Types> void call_with(void (*kernel)(Types...), void** arguments) {
    Caller<Types...>{kernel, *(Types*)*arguments++...};
}

#define EXPORT(kernel)                                                                                  \
    extern "C" int describe_##kernel(Parameter* parameters) { return describe(kernel, parameters); }    \
    extern "C" int launch_##kernel(void** arguments, unsigned blocks, unsigned threads, int reversed) { \
        return run_grid([](void** given) { call_with(kernel, given); }, arguments, blocks, threads, reversed); \
    }
