// A stand-in for NVIDIA's driver that only lists GPUs: the bus ids in MOCK_GPUS, parted by commas.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int cuInit(unsigned flags);
int cuDeviceGet(int *device, int index);
int cuDeviceGetPCIBusId(char *id, int length, int device);

static const char *entry(int index) {
    const char *list = getenv("MOCK_GPUS");
    for (; list && index > 0; index--)
        if ((list = strchr(list, ',')))
            list++;
    return list;
}

int cuInit(unsigned flags) {
    return (int)flags;
}

int cuDeviceGet(int *device, int index) {
    *device = index;
    return !entry(index);
}

int cuDeviceGetPCIBusId(char *id, int length, int device) {
    const char *found = entry(device);
    return !found || snprintf(id, (size_t)length, "%.*s", (int)strcspn(found, ","), found) < 0;
}
