// The floor for any tool that times kernels with CUPTI: its records are asked for and never read.
// The driver loads this through CUDA_INJECTION64_PATH.
#include <cupti.h>
#include <stdlib.h>

enum { BUFFER_BYTES = 1 << 19 };

static void lend(uint8_t **buffer, size_t *size_bytes, size_t *record_limit) {
    *buffer = malloc(BUFFER_BYTES);
    *size_bytes = BUFFER_BYTES;
    *record_limit = 0;
}

static void discard(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size_bytes,
                    size_t used_bytes) {
    (void)context, (void)stream, (void)size_bytes, (void)used_bytes;
    free(buffer);
}

int InitializeInjection(void);

int InitializeInjection(void) {
    return cuptiActivityRegisterCallbacks(lend, discard) == CUPTI_SUCCESS &&
           cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) == CUPTI_SUCCESS;
}
