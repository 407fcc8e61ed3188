// Whole files, as any command opens them. The seeds decide which reader is reached.
#include "fuzz/exercise.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes) {
    fuzz_load(data, size_bytes);
    return 0;
}
