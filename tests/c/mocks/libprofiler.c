// The least profiler that NVTX will load, through NVTX_INJECTION64_PATH. It prints "range NAME" as
// each range begins, and "range end".
#include <stdio.h>

#if __has_include(<nvtx3/nvToolsExt.h>)
#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t exports);

static int push(const char *name) {
    return printf("range %s\n", name);
}

static int pop(void) {
    return puts("range end");
}

int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t exports) {
    const NvtxExportTableCallbacks *callbacks = exports(NVTX_ETID_CALLBACKS);
    NvtxFunctionTable table;
    unsigned size;
    if (!callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_CORE, &table, &size))
        return 0;
    *table[NVTX_CBID_CORE_RangePushA] = (NvtxFunctionPointer)push;
    *table[NVTX_CBID_CORE_RangePop] = (NvtxFunctionPointer)pop;
    return 1;
}
#endif
