// Checks and completes a back end's table, and keeps track of the one that a thread has entered.
#include "kernels/unfused.h"

#include <stdlib.h>
#include <string.h>

#define LIST(name) OPERATION_##name,
enum { HS_REQUIRED_OPERATIONS(LIST) HS_PART_OPERATIONS(LIST) HS_FUSED_OPERATIONS(LIST) OPERATIONS };
_Static_assert(offsetof(hs_kernels, cg_advance) - offsetof(hs_kernels, pack) ==
                   OPERATIONS * sizeof(void (*)(void)),
               "every operation of hs_kernels must be in one of the lists in kernels.h");

static const char *first_missing(const hs_kernels *table) {
#define UNLESS(spared, name) {#name, (spared) || table->name},
#define ALWAYS(name) UNLESS(false, name)
    // clang-format off
    const struct { const char *name; bool present; } entries[] = {
        ALWAYS(allocate) ALWAYS(touch) ALWAYS(release)
        ALWAYS(allocate_staging) ALWAYS(release_staging)
        ALWAYS(clear) ALWAYS(upload) ALWAYS(download) ALWAYS(wait) ALWAYS(busy)
        UNLESS(!table->record, finish) UNLESS(!table->record, replay) UNLESS(!table->record, discard)
        UNLESS(!table->tuning.portable, launch)
        HS_REQUIRED_OPERATIONS(ALWAYS)
        UNLESS(table->operator_dots && table->pcg_step, convert)
        UNLESS(table->cg_pass && table->sstep_moments, apply_diagonal)
        UNLESS(table->relax, relax_step)
        UNLESS(table->relax, prolong)
        UNLESS(table->relax, restrict_residual)
    };
    // clang-format on
    for (size_t n = 0; n < sizeof entries / sizeof *entries; n++)
        if (!entries[n].present)
            return entries[n].name;
    return NULL;
}

const hs_kernels *hs_kernels_complete(hs_kernels *table, hs_error *error) {
    const char *missing = first_missing(table);
    if (missing) {
        hs_fail(error, HS_EXIT_MACHINE, "the %s kernels lack `%s`, which is required", table->name,
                missing);
        return NULL;
    }
    if (!table->cg_pass || !table->cg_advance)
        table->record = NULL; // their stand-ins wait for CG's state
    if (!table->cg_pass) {
        table->cache_bytes = NULL;
        table->tuning.cg_can_keep = false;
    }
    if (!table->sstep_moments || !table->sstep_iterate || !table->sstep_advance)
        table->tuning.sstep_scratch = HS_SSTEP_SCRATCH;
#define COMPLETE(name) table->name = table->name ? table->name : hs_unfused.name;
    HS_FUSED_OPERATIONS(COMPLETE)
    COMPLETE(cg_advance)
    COMPLETE(sstep_advance)
    return table;
}

// ---- A thread's table and scratch fields

typedef struct scratch {
    hs_tile tile;
    size_t cell_bytes, bytes;
    int number;
    void *memory;
    struct scratch *earlier;
} scratch;

static _Thread_local struct {
    const hs_kernels *table;
    scratch *fields;
} entered;

void hs_kernels_enter(const hs_kernels *table) {
    hs_kernels_leave();
    entered.table = table;
    if (table->enter)
        table->enter();
}

void hs_kernels_leave(void) {
    if (entered.fields)
        entered.table->wait();
    while (entered.fields) {
        scratch *field = entered.fields;
        entered.fields = field->earlier;
        entered.table->release(field->memory, field->bytes);
        free(field);
    }
}

const hs_kernels *hs_kernels_entered(void) {
    return entered.table;
}

// On the host `fill` zeroes it, so that each page is first touched by the thread that will use it.
static void *allocate_zeros(size_t bytes, int64_t rows) {
    const int64_t row = (int64_t)(bytes / sizeof(float)) / rows, extent[3] = {row, rows, 1};
    const hs_tile flat = {2, .mesh = {row, rows, 1}, hs_box_of(extent), {1, row, row * rows}};
    void *memory = entered.table->allocate(bytes, true);
    if (!memory)
        hs_die("out of memory: no room for a scratch field of %.1f MB", (double)bytes / 1e6);
    if (entered.table->on_device)
        entered.table->touch(memory, bytes);
    else
        entered.table->fill(&(hs_region){&flat, flat.box, NULL}, 0, memory);
    return memory;
}

void *hs_scratch(const hs_tile *tile, size_t cell_bytes, int number) {
    for (const scratch *field = entered.fields; field; field = field->earlier)
        if (field->number == number && field->cell_bytes == cell_bytes &&
            !memcmp(&field->tile, tile, sizeof *tile))
            return field->memory;
    enum { ROW_CELLS = 1024 };
    const int64_t rows = hs_ceil_div(tile->size, ROW_CELLS);
    const size_t bytes = (size_t)rows * ROW_CELLS * cell_bytes;
    scratch *field = hs_calloc(1, sizeof *field);
    *field =
        (scratch){*tile, cell_bytes, bytes, number, allocate_zeros(bytes, rows), entered.fields};
    entered.fields = field;
    return field->memory;
}
