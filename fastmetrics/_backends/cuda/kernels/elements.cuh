// Reads arrays of any dtype and strides.
//
// The dtype is a run-time value, so that one program serves every small input. Every thread takes the same side
// of those branches, and takes it once for a pack of elements. Large inputs get a program of their own, in which
// `fix_types` lets the compiler drop the other sides, and with them many of the registers.

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef long long i64;

// Unless it is told that one block at a time will do, the assembler spills registers to make room for another.
#define KERNEL extern "C" __global__ void __launch_bounds__(BLOCK, 1)
#define INLINE __device__ __forceinline__
#define UNROLL _Pragma("unroll")

// A type is its kind plus its size in bytes. An absent array, such as no weights, reads as ones.
enum Type {
    ABSENT = 0,
    UINT8 = UNSIGNED + 1, UINT16 = UNSIGNED + 2, UINT32 = UNSIGNED + 4, UINT64 = UNSIGNED + 8,
    INT8 = SIGNED + 1, INT16 = SIGNED + 2, INT32 = SIGNED + 4, INT64 = SIGNED + 8,
    FLOAT16 = FLOAT + 2, FLOAT32 = FLOAT + 4, FLOAT64 = FLOAT + 8, BFLOAT16 = BRAIN_FLOAT + 2,
};

INLINE int size_of(int type) { return type % KIND_STEP; }
INLINE int kind_of(int type) { return type - size_of(type); }
INLINE i64 smaller(i64 a, i64 b) { return a < b ? a : b; }
INLINE i64 ceiling_ratio(i64 a, i64 b) { return (a + b - 1) / b; }

// A vector or a matrix, as the launch code passes it. Steps are in bytes.
struct Input { const char* data; i64 row_step, column_step, type; };
// One row or column of an input.
struct Line { const char* data; i64 step; int type; };

// What a program of its own knows of an input: its type, and along which axes its elements touch.
struct Fixed { int type; bool has_dense_columns, has_dense_rows; };

// Takes a kernel's `Input`s, and its structs of nothing else, in the order of its parameters.
template <int PLACE = 0, class Given, class... Others>
INLINE void fix_types(Given& given, Others&... others) {
#ifdef FIXED_TYPES
    constexpr Fixed all[] = {FIXED_TYPES};
    constexpr int count = sizeof(Given) / sizeof(Input);
    UNROLL for (int i = 0; i < count; i++) {
        Input& input = ((Input*)&given)[i];
        const Fixed fixed = all[PLACE + i];
        input.type = fixed.type;
        if (fixed.has_dense_columns) input.row_step = size_of(fixed.type);
        if (fixed.has_dense_rows) input.column_step = size_of(fixed.type);
    }
    if constexpr (sizeof...(others) > 0) fix_types<PLACE + count>(others...);
#endif
}

INLINE Line column_of(const Input& input, i64 column = 0) {
    return {input.data + column * input.column_step, input.row_step, (int)input.type};
}

INLINE Line row_of(const Input& input, i64 row) {
    return {input.data + row * input.row_step, input.column_step, (int)input.type};
}

// What an element's bits mean.

INLINE double from_float32(u32 bits) {
#ifdef __CUDA_ARCH__
    double value;  // CuPy compiles with -ftz=true, under which a plain cast turns subnormals into zero
    asm("cvt.f64.f32 %0, %1;" : "=d"(value) : "f"(__uint_as_float(bits)));
    return value;
#else
    return __uint_as_float(bits);
#endif
}

INLINE double from_float16(u32 bits) {
    // With the fields in float64's places, a product changes the exponent's bias from 15 to 1023.
    const u64 magnitude = bits & 0x7FFF, sign = bits & 0x8000;
    const u64 not_finite = magnitude >= 0x7C00 ? 0x7FFULL << 52 : 0;
    return __longlong_as_double(sign << 48 | not_finite | magnitude << 42) * 0x1p1008;
}

INLINE i64 sign_extended(u64 bits, int type) {
    const int spare = 64 - 8 * size_of(type);
    return (i64)(bits << spare) >> spare;
}

struct AsNumber {
    static INLINE double of(u64 bits, int type) {
        switch (type) {
            case ABSENT: return 1.0;
            case FLOAT16: return from_float16((u32)bits);
            case BFLOAT16: return from_float32((u32)bits << 16);
            case FLOAT32: return from_float32((u32)bits);
            case FLOAT64: return __longlong_as_double(bits);
            default: return kind_of(type) == SIGNED ? (double)sign_extended(bits, type) : (double)bits;
        }
    }
};

#define NO_LABEL (-0x7FFFFFFFFFFFFFFFLL - 1)  // stands for a fraction, a NaN or a number past int64

struct AsLabel {
    static INLINE i64 of(u64 bits, int type) {
        if (kind_of(type) == SIGNED) return sign_extended(bits, type);
        if (kind_of(type) == UNSIGNED) return (i64)bits < 0 ? NO_LABEL : (i64)bits;
        const double value = AsNumber::of(bits, type);
        return fabs(value) < 0x1p63 && floor(value) == value ? (i64)value : NO_LABEL;
    }
};

// label - low if that lies in [0, size), and otherwise size.
INLINE i64 index_of(i64 label, i64 low, i64 size) {
    const u64 index = (u64)label - (u64)low;
    return index < (u64)size ? (i64)index : size;
}

// One element at a time.

INLINE u64 load_bits(const char* address, int size) {
    switch (size) {
        case 1: return *(const u8*)address;
        case 2: return *(const u16*)address;
        case 4: return *(const u32*)address;
        case 8: return *(const u64*)address;
        default: return 0;
    }
}

INLINE void store_bits(u8* address, int size, u64 bits) {
    if (size == 1) *address = (u8)bits;
    else if (size == 2) *(u16*)address = (u16)bits;
    else if (size == 4) *(u32*)address = (u32)bits;
    else *(u64*)address = bits;
}

template <class As>
INLINE auto read(const Line& line, i64 index) {
    return As::of(load_bits(line.data + index * line.step, size_of(line.type)), line.type);
}

// A pack at a time. `fetch` only starts the loads and `decode` waits for them, so a kernel that
// fetches all its inputs first has them in flight together.

static_assert(PACK == 4, "the wide loads below are written for four elements");
struct Pack { u32 words[2 * PACK]; };  // the elements' bytes, end to end
template <int WORDS> struct alignas(4 * WORDS) Wide { u32 words[WORDS]; };

template <int WORDS, int AT = 0>
INLINE void load_wide(const char* start, Pack& pack) {
    const Wide<WORDS> wide = *(const Wide<WORDS>*)(start + 4 * AT);
    UNROLL for (int i = 0; i < WORDS; i++) pack.words[AT + i] = wide.words[i];
}

template <int SIZE>
INLINE Pack fetch_sized(const char* start, i64 step, int count) {
    constexpr int WORDS = SIZE < 4 ? SIZE : 4;
    Pack pack = {};
    if (count == PACK && step == SIZE && (u64)start % sizeof(Wide<WORDS>) == 0) {
        load_wide<WORDS>(start, pack);
        if constexpr (SIZE == 8) load_wide<WORDS, WORDS>(start, pack);
        return pack;
    }
    UNROLL for (int i = 0; i < PACK; i++) {
        const u64 bits = i < count ? load_bits(start + i * step, SIZE) : 0;
        pack.words[i * SIZE / 4] |= (u32)bits << (i * SIZE % 4 * 8);
        if constexpr (SIZE == 8) pack.words[2 * i + 1] = (u32)(bits >> 32);
    }
    return pack;
}

// How many of a pack's elements exist, if it starts at `first`.
INLINE int pack_size(i64 first, i64 end) { return first < end ? (int)smaller(PACK, end - first) : 0; }

INLINE Pack fetch(const Line& line, i64 first, int count) {
    const char* start = line.data + first * line.step;
    switch (size_of(line.type)) {
        case 1: return fetch_sized<1>(start, line.step, count);
        case 2: return fetch_sized<2>(start, line.step, count);
        case 4: return fetch_sized<4>(start, line.step, count);
        case 8: return fetch_sized<8>(start, line.step, count);
        default: return {};
    }
}

template <class As, int TYPE, class Value>
INLINE void decode_typed(const Pack& pack, Value (&values)[PACK]) {
    constexpr int SIZE = TYPE % KIND_STEP;
    UNROLL for (int i = 0; i < PACK; i++) {
        u64 bits = pack.words[i * SIZE / 4] >> (i * SIZE % 4 * 8);
        if constexpr (SIZE == 8) bits |= (u64)pack.words[2 * i + 1] << 32;
        else bits &= (1ULL << 8 * SIZE) - 1;
        values[i] = As::of(bits, TYPE);
    }
}

template <class As, class Value>
INLINE void decode(const Pack& pack, int type, Value (&values)[PACK]) {
    switch (type) {
        case UINT8: return decode_typed<As, UINT8>(pack, values);
        case UINT16: return decode_typed<As, UINT16>(pack, values);
        case UINT32: return decode_typed<As, UINT32>(pack, values);
        case UINT64: return decode_typed<As, UINT64>(pack, values);
        case INT8: return decode_typed<As, INT8>(pack, values);
        case INT16: return decode_typed<As, INT16>(pack, values);
        case INT32: return decode_typed<As, INT32>(pack, values);
        case INT64: return decode_typed<As, INT64>(pack, values);
        case FLOAT16: return decode_typed<As, FLOAT16>(pack, values);
        case BFLOAT16: return decode_typed<As, BFLOAT16>(pack, values);
        case FLOAT32: return decode_typed<As, FLOAT32>(pack, values);
        case FLOAT64: return decode_typed<As, FLOAT64>(pack, values);
        default: return decode_typed<As, ABSENT>(pack, values);
    }
}

#define NOT_A_NUMBER __longlong_as_double(0x7FF8000000000000LL)
#define UNBOUNDED __longlong_as_double(0x7FF0000000000000LL)

INLINE bool is_finite(double value) { return fabs(value) < UNBOUNDED; }

// The formula language's primitive of this name. Only a ratio that may overflow takes two logarithms.
INLINE double log_ratio(double a, double b, double gap) {
    const double growth = fabs(gap) / (gap < 0.0 ? a : b);
    return is_finite(growth) ? (gap < 0.0 ? -1.0 : 1.0) * log1p(growth) : log(a) - log(b);
}
