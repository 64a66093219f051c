// The part of a runtime that is the same on any device that runs the portable kernels.
#include "kernels/reference/portable.h"

#include <stdlib.h>

struct hs_recording {
    hs_launch *launches;
    size_t count;
};

// Kernels cannot reach host memory, so a staging buffer has a twin on the device.
typedef struct staging {
    char *host, *twin;
    size_t bytes;
    struct staging *earlier;
} staging;

static struct {
    hs_kernels plain; // the table without what this file puts round it
    hs_recording *recording;
    staging *buffers;
} device;

// ---- A recording is a list of launches. It lets `cg` run many iterations between two waits.

static void launch(const hs_launch *it) {
    hs_recording *list = device.recording;
    if (!list) {
        device.plain.launch(it);
        return;
    }
    hs_launch *longer = realloc(list->launches, (list->count + 1) * sizeof *it);
    if (!longer)
        hs_die("out of memory for a list of launches");
    list->launches = longer;
    list->launches[list->count++] = *it;
}

static void record(void) {
    device.recording = hs_calloc(1, sizeof *device.recording);
}

static hs_recording *finish(void) {
    hs_recording *list = device.recording;
    device.recording = NULL;
    return list;
}

static void replay(hs_recording *list) {
    for (size_t n = 0; n < list->count; n++)
        device.plain.launch(&list->launches[n]);
}

static void discard(hs_recording *list) {
    if (list)
        free(list->launches);
    free(list);
}

// ---- Memory

static hs_launch clearing(void *memory, size_t bytes) {
    return (hs_launch){
        .args = {.extent = {(int64_t)bytes, 1, 1}, .number = HS_KERNEL_CLEAR, .dims = 2},
        .fields.out = {memory}};
}

static void touch(void *memory, size_t bytes) {
    const hs_launch it = clearing(memory, bytes);
    if (bytes > 0)
        device.plain.launch(&it);
}

static void clear(void *memory, size_t bytes) {
    const hs_launch it = clearing(memory, bytes);
    if (bytes > 0)
        launch(&it);
}

static void *allocate_staging(size_t bytes) {
    char *twin = device.plain.allocate(bytes, false);
    if (!twin)
        return NULL;
    staging *buffer = hs_calloc(1, sizeof *buffer);
    *buffer = (staging){hs_calloc(bytes + 1, 1), twin, bytes, device.buffers};
    device.buffers = buffer;
    return buffer->host;
}

static void release_staging(void *host) {
    staging **link = &device.buffers;
    while ((*link)->host != host)
        link = &(*link)->earlier;
    staging *buffer = *link;
    *link = buffer->earlier;
    device.plain.release(buffer->twin, buffer->bytes);
    free(buffer->host);
    free(buffer);
}

// The place on the device that stands for a place in a staging buffer. NULL for field memory.
static char *twin_of(const void *place) {
    for (const staging *buffer = device.buffers; buffer; buffer = buffer->earlier) {
        const uintptr_t offset = (uintptr_t)place - (uintptr_t)buffer->host;
        if (offset <= buffer->bytes)
            return buffer->twin + offset;
    }
    return NULL;
}

static void pack(const hs_region *at, size_t cell_bytes, const void *field, void *buffer) {
    char *twin = twin_of(buffer);
    device.plain.pack(at, cell_bytes, field, twin ? twin : buffer);
    if (twin && !hs_box_empty(at->box))
        device.plain.download(buffer, twin, (size_t)hs_box_cells(at->box) * cell_bytes);
}

static void unpack(const hs_region *at, size_t cell_bytes, const void *buffer, void *field) {
    char *twin = twin_of(buffer);
    if (twin && !hs_box_empty(at->box))
        device.plain.upload(twin, buffer, (size_t)hs_box_cells(at->box) * cell_bytes);
    device.plain.unpack(at, cell_bytes, twin ? twin : buffer, field);
}

const hs_kernels *hs_complete_portable_device(hs_kernels *table, hs_error *error) {
    hs_install_portable(table);
    device.plain = *table;
    table->on_device = true;
    table->launch = table->launch ? launch : NULL; // to be refused by name
    table->record = record;
    table->finish = finish;
    table->replay = replay;
    table->discard = discard;
    table->touch = touch;
    table->clear = clear;
    table->allocate_staging = allocate_staging;
    table->release_staging = release_staging;
    table->pack = pack;
    table->unpack = unpack;
    return hs_kernels_complete(table, error);
}
