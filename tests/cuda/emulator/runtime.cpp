// Runs a grid one block at a time. Each CUDA thread is a fiber or, with REAL_THREADS, a thread that
// the sanitizers can follow.

#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <stdlib.h>
#include <ucontext.h>

#ifdef COUNT_WORK
#include <dlfcn.h>

#include <algorithm>
#include <map>
#endif

#include "shim.h"

constexpr unsigned WARP = 32, MAX_THREADS = 1024, WARPS = MAX_THREADS / WARP;
constexpr unsigned WHOLE_BLOCK = WARPS;  // barriers below this number belong to warps
constexpr size_t STACK_BYTES = 1 << 18;

PER_THREAD Index threadIdx, blockIdx;
Index gridDim;
static void (*kernel)(void**);
static void** arguments;
static unsigned threads;
static bool reversed;

static unsigned in_order(unsigned index, unsigned count) { return reversed ? count - 1 - index : index; }
static unsigned members(unsigned barrier) { return barrier == WHOLE_BLOCK ? threads : WARP; }

#ifdef COUNT_WORK

struct Work { long long steps, global_atomics, shared_queue; };  // as in building.py
Work work;
static long long steps[MAX_THREADS];
static std::map<const void*, unsigned> lanes_at[WARPS];  // for each shared address, a bit for each lane

extern "C" void __sanitizer_cov_trace_pc() { work.steps = std::max(work.steps, ++steps[threadIdx.x]); }

// Shared memory is static here, so it lies within a library, and global memory does not.
void count_atomic(const void* at) {
    Dl_info library;
    if (!dladdr(at, &library)) {
        work.global_atomics++;
        return;
    }
    const unsigned lanes = lanes_at[threadIdx.x / WARP][at] |= 1u << threadIdx.x % WARP;
    work.shared_queue = std::max<long long>(work.shared_queue, __builtin_popcount(lanes));
}

static void start_counting(bool is_new_grid) {
    if (is_new_grid) work = {};
    for (long long& count : steps) count = 0;
    for (auto& lanes : lanes_at) lanes.clear();
}

#else

static void start_counting(bool) {}

#endif

#ifdef REAL_THREADS

// Two sets of barriers take turns. With one, ThreadSanitizer would order a thread that is slow to wake
// after all that the others did before they arrived again, and miss its races with them.
static pthread_barrier_t barriers[WHOLE_BLOCK + 1][2];
static __thread bool barrier_turns[WHOLE_BLOCK + 1];

static void wait_at(unsigned barrier) { pthread_barrier_wait(&barriers[barrier][barrier_turns[barrier] ^= 1]); }

// Starting a thread is slow under a sanitizer, so threads are kept from grid to grid. Each has its own
// semaphores, which order it with the caller and with no other thread.
struct Worker { sem_t start, finish; };
static Worker workers[MAX_THREADS];
static size_t started_workers;

static void run_every_block() {
    for (bool& turn : barrier_turns) turn = false;
    for (unsigned block = 0; block < gridDim.x; block++) {
        blockIdx.x = in_order(block, gridDim.x);
        kernel(arguments);
        wait_at(WHOLE_BLOCK);  // the next block takes over the shared memory
    }
}

static void wait_for(sem_t& semaphore) {
    while (sem_wait(&semaphore)) {}  // a signal ends the wait early
}

static void* run_worker(void* index) {
    threadIdx.x = (size_t)index;
    for (Worker& worker = workers[threadIdx.x];;) {
        wait_for(worker.start);
        run_every_block();
        sem_post(&worker.finish);
    }
}

static void start_worker(size_t index) {
    sem_init(&workers[index].start, 0, 0);
    sem_init(&workers[index].finish, 0, 0);
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 4 * STACK_BYTES);
    if (pthread_create(&thread, &attributes, run_worker, (void*)index)) abort();
    pthread_attr_destroy(&attributes);
}

static bool run_blocks() {
    while (started_workers < threads) start_worker(started_workers++);
    for (unsigned i = 0; i <= WHOLE_BLOCK; i++) {
        for (pthread_barrier_t& barrier : barriers[i]) pthread_barrier_init(&barrier, nullptr, members(i));
    }
    for (unsigned i = 0; i < threads; i++) sem_post(&workers[i].start);
    for (unsigned i = 0; i < threads; i++) wait_for(workers[i].finish);
    for (auto& pair : barriers) {
        for (pthread_barrier_t& barrier : pair) pthread_barrier_destroy(&barrier);
    }
    return true;
}

#else

// A fiber is started once with setcontext. It then switches with _longjmp, which makes no system call.
constexpr unsigned READY = WHOLE_BLOCK + 1, FINISHED = READY + 1;
struct Fiber { jmp_buf place; char* stack; bool is_started; unsigned state; };
static Fiber fibers[MAX_THREADS];
static jmp_buf scheduler;
static unsigned arrived[WHOLE_BLOCK + 1], next_turn;

static void pause_fiber() {
    if (!_setjmp(fibers[threadIdx.x].place)) _longjmp(scheduler, 1);
}

static void wait_at(unsigned barrier) {
    fibers[threadIdx.x].state = barrier;
    if (++arrived[barrier] == members(barrier)) {
        const unsigned first = barrier == WHOLE_BLOCK ? 0 : barrier * WARP, last = first + members(barrier) - 1;
        for (unsigned i = first; i <= last; i++) fibers[i].state = READY;
        arrived[barrier] = 0;
        next_turn = in_order(reversed ? last : first, threads);
    }
    pause_fiber();
}

static void run_fiber() {
    for (;;) {
        kernel(arguments);
        fibers[threadIdx.x].state = FINISHED;
        pause_fiber();
    }
}

static void resume(Fiber& fiber) {
    if (_setjmp(scheduler)) return;
    if (fiber.is_started) _longjmp(fiber.place, 1);
    static ucontext_t start;
    if (!fiber.stack) fiber.stack = (char*)malloc(STACK_BYTES);
    fiber.is_started = true;
    getcontext(&start);
    start.uc_stack.ss_sp = fiber.stack;
    start.uc_stack.ss_size = STACK_BYTES;
    makecontext(&start, run_fiber, 0);
    setcontext(&start);
}

// The earliest thread that can run always does, so one warp gets as far ahead as the barriers allow.
static bool run_block() {
    for (unsigned i = 0; i < threads; i++) fibers[i].state = READY;
    for (unsigned& count : arrived) count = 0;
    for (next_turn = 0; next_turn < threads;) {
        threadIdx.x = in_order(next_turn++, threads);
        if (fibers[threadIdx.x].state == READY) resume(fibers[threadIdx.x]);
    }
    bool all_finished = true;
    for (unsigned i = 0; i < threads; i++) {
        if (fibers[i].state != FINISHED) all_finished = fibers[i].is_started = false;
    }
    return all_finished;
}

static bool run_blocks() {
    for (unsigned block = 0; block < gridDim.x; block++) {
        blockIdx.x = in_order(block, gridDim.x);
        start_counting(block == 0);
        if (!run_block()) return false;
    }
    return true;
}

#endif

void __syncthreads() { wait_at(WHOLE_BLOCK); }

// Two sets of slots take turns, so one barrier is enough: a lane can be only one exchange ahead.
static unsigned long long slots[2][MAX_THREADS];
static unsigned char turns[MAX_THREADS];

unsigned long long exchange_in_warp(unsigned mask, unsigned long long bits, unsigned source_lane) {
    if (~mask || source_lane >= WARP) abort();
    const unsigned thread = threadIdx.x, turn = turns[thread] ^= 1;
    slots[turn][thread] = bits;
    wait_at(thread / WARP);
    return slots[turn][thread - thread % WARP + source_lane];
}

// Returns whether every thread reached every barrier that another waited at.
int run_grid(void (*body)(void**), void** given, unsigned blocks, unsigned block_threads, int backwards) {
    kernel = body, arguments = given, gridDim.x = blocks, threads = block_threads, reversed = backwards;
    for (unsigned char& turn : turns) turn = 0;
    return run_blocks();
}
