// Field memory on the host, and the threads that work on it.
#include "kernels/cpu/cpu.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

enum {
    LINE = 128,            // a cache line, or a pair that is fetched together
    MAPPED_FROM = 1 << 16, // smaller allocations are not worth pages of their own
    PAGE = 4096,
    HUGE_PAGE = 1 << 21,        // where base pages are 4 KiB
    HUGE_FROM = HUGE_PAGE / 8,  // the rest of a huge page is wasted, but only ever 2 MiB of it
    STAGGER = PAGE + 20 * LINE, // 5/8 of a page on: any 8 fields in a row spread evenly over it
    STAGGERS = 31,
};

// What a mapping holds besides the field: room to align it, and to stagger it.
static size_t mapped_bytes(size_t bytes) {
    return (size_t)hs_round_up((int64_t)bytes + STAGGERS * (int64_t)STAGGER, HUGE_PAGE);
}

// Where base pages are 64 KiB, as on Grace, a huge page is 512 MiB.
static size_t system_huge_page;

void hs_cpu_set_huge_page(size_t bytes) {
    system_huge_page = bytes;
}

// A mapping is never rounded up to a larger huge page: what does not fill one gets base pages.
static char *map_aligned(size_t bytes) {
    const size_t alignment =
        HUGE_PAGE < system_huge_page && system_huge_page <= bytes ? system_huge_page : HUGE_PAGE;
    char *pages =
        mmap(NULL, bytes + alignment, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED)
        return NULL;
    const size_t before = -(uintptr_t)pages % alignment;
    if (before > 0)
        munmap(pages, before);
    munmap(pages + before + bytes, alignment - before);
    return pages + before;
}

// Fields that all began on a huge page's boundary would meet in the same cache sets.
static void *allocate(size_t bytes, bool huge_pages) {
    static _Thread_local size_t count;
    if (bytes < MAPPED_FROM) {
        void *memory = aligned_alloc(LINE, (size_t)hs_round_up((int64_t)bytes + 1, LINE));
        return memory ? memset(memory, 0, bytes) : NULL;
    }
    char *pages = map_aligned(mapped_bytes(bytes));
    if (!pages)
        return NULL;
    madvise(pages, mapped_bytes(bytes),
            huge_pages && bytes >= HUGE_FROM ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
    return pages + count++ % STAGGERS * STAGGER;
}

static void release(void *memory, size_t bytes) {
    if (bytes < MAPPED_FROM)
        free(memory);
    else
        munmap((char *)memory - (uintptr_t)memory % HUGE_PAGE, mapped_bytes(bytes));
}

// New pages are zero already, and one write places each.
static void touch(void *memory, size_t bytes) {
    for (size_t n = 0; n < bytes; n += PAGE - ((uintptr_t)memory + n) % PAGE)
        ((volatile char *)memory)[n] = 0;
}

static void clear(void *memory, size_t bytes) {
    memset(memory, 0, bytes);
}

static void copy(void *to, const void *from, size_t bytes) {
    memcpy(to, from, bytes);
}

// A residual decays into subnormal numbers away from its sources, and many CPUs compute with those
// far more slowly. Flushing them to zero gives every cell the same cost.
static void flush_subnormals(void) {
#if defined(__x86_64__)
    enum { FLUSH_RESULTS = 1 << 15, FLUSH_OPERANDS = 1 << 6 };
    _mm_setcsr(_mm_getcsr() | FLUSH_RESULTS | FLUSH_OPERANDS);
#elif defined(__aarch64__)
    uint64_t control;
    __asm__ volatile("mrs %0, fpcr" : "=r"(control));
    __asm__ volatile("msr fpcr, %0" : : "r"(control | 1 << 24));
#endif
}

static void wait_for_nothing(void) {
}

static bool never_busy(void) {
    return false;
}

void hs_cpu_install_memory(hs_kernels *table) {
    table->allocate = allocate;
    table->release = release;
    table->allocate_staging = malloc;
    table->release_staging = free;
    table->touch = touch;
    table->clear = clear;
    table->upload = copy;
    table->download = copy;
    table->enter = flush_subnormals;
    table->wait = wait_for_nothing;
    table->busy = never_busy;
}
