#include "guest/probes/cuda/cublas_calls.h"

#include "guest/probes/common/table.h"
#include "guest/recorder/recorder.h"

#include <pthread.h>
#include <string.h>

// From cuBLAS's headers, which the build does without. There each name begins with CUBLAS.
enum {
    OP_N = 0,
    POINTER_MODE_HOST = 0,
    FILL_MODE_FULL = 2,
    COMPUTE_16F = 64,
    COMPUTE_16F_PEDANTIC = 65,
    LT_ORDER_ROW = 1,
    LT_BATCH_MODE_STRIDED = 0,
    LT_BATCH_MODE_POINTER_ARRAY = 1,
    LT_POINTER_MODE_ALPHA_DEVICE_VECTOR_BETA_HOST = 4,
    LT_EPILOGUE_BIAS = 4,
    LT_MATRIX_LAYOUT_TYPE = 0,
    LT_MATRIX_LAYOUT_ORDER = 1,
    LT_MATRIX_LAYOUT_ROWS = 2,
    LT_MATRIX_LAYOUT_COLS = 3,
    LT_MATRIX_LAYOUT_BATCH_COUNT = 5,
    LT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET = 6,
    LT_MATRIX_LAYOUT_BATCH_MODE = 8,
    LT_MATMUL_DESC_SCALE_TYPE = 1,
    LT_MATMUL_DESC_POINTER_MODE = 2,
    LT_MATMUL_DESC_TRANSA = 3,
    LT_MATMUL_DESC_FILL_MODE = 6,
    LT_MATMUL_DESC_EPILOGUE = 7,
};

enum { TYPE_4F_E2M1 = 33 }; // CUDA_R_4F_E2M1, which older headers lack

// Definitions are kept for good, and a server's sizes vary without end.
enum { MATMUL_LIMIT = 65536 };

// h        the handle         a, b  alpha and beta          c  the batch count
// m, n, k  the sizes          x, y  the strides of A and B  p  the compute type
// A, B, C  the element types  t     a gemv's operation      .  anything else
// g        the group count, with which m, n, k, a, b and c are arrays
// d        cuBLASLt's descriptor, with which A, B and C are the layouts of A, B and the result
#define GEMM "h..mnka....b.."
#define GEMM_STRIDED "h..mnka..x..yb...c"
#define GEMM_EX "h..mnka.A..B.b.C."
#define GEMV "htmna....b.."
#define GEMV_STRIDED "htmna..x..yb...c"

#define ENTRY(name, parameters, ...)                                                               \
    {"cublas" name, parameters, __VA_ARGS__, false}, {                                             \
        "cublas" name "_64", parameters, __VA_ARGS__, true                                         \
    }
#define BATCHES(name, kind, ...)                                                                   \
    ENTRY(name "Batched", kind "c", __VA_ARGS__),                                                  \
        ENTRY(name "StridedBatched", kind##_STRIDED, __VA_ARGS__)
#define ALL(type) type, type, type
#define FAMILY(letter, type)                                                                       \
    ENTRY(letter "gemm_v2", GEMM, ALL(type)), BATCHES(letter "gemm", GEMM, ALL(type)),             \
        ENTRY(letter "gemv_v2", GEMV, ALL(type)), BATCHES(letter "gemv", GEMV, ALL(type))

const struct gt_cublas_entry gt_cublas_entries[] = {
    FAMILY("S", CUDA_R_32F),
    FAMILY("D", CUDA_R_64F),
    FAMILY("C", CUDA_C_32F),
    FAMILY("Z", CUDA_C_64F),
    ENTRY("Hgemm", GEMM, ALL(CUDA_R_16F)),
    BATCHES("Hgemm", GEMM, ALL(CUDA_R_16F)),
    BATCHES("HSHgemv", GEMV, CUDA_R_16F, CUDA_R_16F, CUDA_R_32F),
    BATCHES("HSSgemv", GEMV, CUDA_R_16F, CUDA_R_32F, CUDA_R_32F),
    BATCHES("TSTgemv", GEMV, CUDA_R_16BF, CUDA_R_16BF, CUDA_R_32F),
    BATCHES("TSSgemv", GEMV, CUDA_R_16BF, CUDA_R_32F, CUDA_R_32F),
    ENTRY("SgemmEx", GEMM_EX, ALL(CUDA_R_32F)),
    ENTRY("CgemmEx", GEMM_EX, ALL(CUDA_C_32F)),
    ENTRY("GemmEx", GEMM_EX "p.", ALL(CUDA_R_32F)),
    ENTRY("GemmBatchedEx", GEMM_EX "cp.", ALL(CUDA_R_32F)),
    ENTRY("GemmStridedBatchedEx", "h..mnka.A.x.B.yb.C..cp.", ALL(CUDA_R_32F)),
    ENTRY("SgemmGroupedBatched", GEMM "gc", ALL(CUDA_R_32F)),
    ENTRY("DgemmGroupedBatched", GEMM "gc", ALL(CUDA_R_64F)),
    ENTRY("GemmGroupedBatchedEx", GEMM_EX "gcp", ALL(CUDA_R_32F)),
    {"cublasLtMatmul", "hda.A.Bb...C....", ALL(CUDA_R_32F), false},
};

const size_t gt_cublas_entry_count = sizeof gt_cublas_entries / sizeof *gt_cublas_entries;

struct gt_cublas_getters gt_cublas_getters_of(const struct gt_loaded *library) {
    return (struct gt_cublas_getters){
        gt_loaded_function(library, "cublasGetPointerMode_v2"),
        gt_loaded_function(library, "cublasLtMatrixLayoutGetAttribute"),
        gt_loaded_function(library, "cublasLtMatmulDescGetAttribute")};
}

static uint32_t id_of(struct gt_rec_matmul matmul) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static struct gt_handle_table ids;
    static struct gt_id_cache cache;
    uint64_t fields[GT_FIELD_COUNT(matmul)], key = 0;
    memcpy(fields, &matmul, sizeof fields);
    for (size_t i = 0; i < GT_FIELD_COUNT(matmul); i++)
        key = gt_hash_u64(key + fields[i] + 1);
    key |= 1;
    uint32_t id = gt_id_cache_get(&cache, key);
    if (id)
        return id;
    bool is_new = false;
    pthread_mutex_lock(&lock);
    if (ids.count < MATMUL_LIMIT || gt_handle_find(&ids, key))
        matmul.id = id = gt_handle_id(&ids, key, gt_new_id, &is_new);
    if (is_new)
        GT_DEFINE(GT_REC_MATMUL, &matmul);
    if (id)
        gt_id_cache_put(&cache, key, id);
    pthread_mutex_unlock(&lock);
    if (!id)
        gt_note(GT_NOTE_INFO, "the program's matmuls have over %d shapes, and the rest are unknown",
                MATMUL_LIMIT);
    return id;
}

static enum gt_element element_of(uint32_t type) {
    static const uint8_t elements[] = {
        [CUDA_R_64F] = GT_ELEMENT_F64,    [CUDA_R_32F] = GT_ELEMENT_F32,
        [CUDA_R_16F] = GT_ELEMENT_F16,    [CUDA_R_16BF] = GT_ELEMENT_BF16,
        [CUDA_R_8F_E4M3] = GT_ELEMENT_F8, [CUDA_R_8F_E5M2] = GT_ELEMENT_F8,
        [TYPE_4F_E2M1] = GT_ELEMENT_F4,   [CUDA_R_32I] = GT_ELEMENT_I32,
        [CUDA_R_8I] = GT_ELEMENT_I8,      [CUDA_R_8U] = GT_ELEMENT_I8,
        [CUDA_C_32F] = GT_ELEMENT_C64,    [CUDA_C_64F] = GT_ELEMENT_C128};
    return type < sizeof elements ? elements[type] : GT_ELEMENT_UNKNOWN;
}

enum factor { FACTOR_UNKNOWN, FACTOR_ZERO, FACTOR_OTHER };

// An alpha or a beta, from an array in the host's memory; NULL where it is in the device's.
static enum factor factor_at(const void *factors, size_t index, uint32_t type) {
    if (!factors)
        return FACTOR_UNKNOWN;
    size_t part_count = type == CUDA_C_32F || type == CUDA_C_64F ? 2 : 1;
    size_t part_bytes = type == CUDA_R_64F || type == CUDA_C_64F    ? 8
                        : type == CUDA_R_16F || type == CUDA_R_16BF ? 2
                                                                    : 4;
    for (size_t part = index * part_count; part < (index + 1) * part_count; part++) {
        uint64_t bits = 0;
        memcpy(&bits, (const char *)factors + part * part_bytes, part_bytes);
        if (bits & ~(UINT64_C(1) << (part_bytes * 8 - 1))) // all but the sign
            return FACTOR_OTHER;
    }
    return FACTOR_ZERO;
}

// cuBLAS's matrices are column-major, so a row-major program asks it for the transposed product.
static struct gt_rec_matmul transposed(struct gt_rec_matmul matmul) {
    struct gt_rec_matmul result = matmul;
    result.m = matmul.n;
    result.n = matmul.m;
    result.a_type = matmul.b_type;
    result.b_type = matmul.a_type;
    result.flags = (matmul.flags & GT_MATMUL_SHARES_A ? GT_MATMUL_SHARES_B : 0) |
                   (matmul.flags & GT_MATMUL_SHARES_B ? GT_MATMUL_SHARES_A : 0);
    return result;
}

static bool is_empty(const struct gt_rec_matmul *matmul) {
    return !matmul->batch || !matmul->m || !matmul->n || !matmul->k;
}

struct call {
    const struct gt_cublas_entry *entry;
    const struct gt_cublas_getters *getters;
    const uint64_t *arguments;
};

static bool has(const struct call *call, char letter) {
    return strchr(call->entry->parameters, letter);
}

// The upper half of a 32-bit argument's word is undefined.
static uint64_t word(const struct call *call, char letter, uint64_t otherwise) {
    const char *at = strchr(call->entry->parameters, letter);
    return at ? call->arguments[at - call->entry->parameters] : otherwise;
}

static const void *pointer(const struct call *call, char letter) {
    return (const void *)word(call, letter, 0);
}

// 1 where the entry point has no such parameter, and 0 for a value that cuBLAS will refuse.
static uint64_t size(const struct call *call, char letter, size_t group) {
    uint64_t value = word(call, letter, 1);
    bool is_wide = call->entry->is_wide;
    if (value && letter != 'g' && has(call, 'g'))
        value = is_wide ? ((const uint64_t *)value)[group] : ((const uint32_t *)value)[group];
    int64_t count = is_wide ? (int64_t)value : (int32_t)value;
    return count > 0 ? (uint64_t)count : 0;
}

// Older programs give the compute type as a cudaDataType.
static uint32_t scale_type_of(const struct call *call) {
    if (!has(call, 'p'))
        return call->entry->scale_type;
    uint32_t compute = (uint32_t)word(call, 'p', 0), result = (uint32_t)word(call, 'C', 0);
    if (compute == COMPUTE_16F || compute == COMPUTE_16F_PEDANTIC || compute == CUDA_R_16F)
        return CUDA_R_16F;
    return result == CUDA_R_64F || result == CUDA_C_32F || result == CUDA_C_64F ? result
                                                                                : CUDA_R_32F;
}

static struct gt_rec_matmul read_group(const struct call *call, size_t group) {
    const struct gt_cublas_entry *entry = call->entry;
    struct gt_rec_matmul matmul = {
        .batch = size(call, 'c', group),
        .m = size(call, 'm', group),
        .n = size(call, 'n', group),
        .k = size(call, 'k', group),
        .a_type = element_of((uint32_t)word(call, 'A', entry->operand_type)),
        .b_type = element_of((uint32_t)word(call, 'B', entry->operand_type)),
        .result_type = element_of((uint32_t)word(call, 'C', entry->result_type)),
        .flags = (word(call, 'x', 1) ? 0 : GT_MATMUL_SHARES_A) |
                 (word(call, 'y', 1) ? 0 : GT_MATMUL_SHARES_B)};
    if (!has(call, 't'))
        return transposed(matmul);
    bool is_transposed = (uint32_t)word(call, 't', 0) != OP_N;
    matmul.k = is_transposed ? matmul.m : matmul.n;
    matmul.m = is_transposed ? matmul.n : matmul.m;
    matmul.n = 1;
    return matmul;
}

static uint32_t read_blas(const struct call *call) {
    int mode;
    uint64_t handle = word(call, 'h', 0);
    if (!handle || !call->getters->pointer_mode || call->getters->pointer_mode(handle, &mode))
        return 0;
    const void *alpha = mode == POINTER_MODE_HOST ? pointer(call, 'a') : NULL;
    const void *beta = mode == POINTER_MODE_HOST ? pointer(call, 'b') : NULL;
    uint32_t scale_type = scale_type_of(call), id = 0;
    for (size_t group = size(call, 'g', 0); group-- > 0;) {
        struct gt_rec_matmul matmul = read_group(call, group);
        if (is_empty(&matmul) || factor_at(alpha, group, scale_type) == FACTOR_ZERO)
            continue;
        if (factor_at(beta, group, scale_type) == FACTOR_OTHER)
            matmul.addend_count = matmul.batch * matmul.m * matmul.n;
        matmul.next_group = id;
        if (!matmul.a_type || !matmul.b_type || !(id = id_of(matmul)))
            return 0;
    }
    return id;
}

#define GET(getter, object, attribute, value)                                                      \
    ((getter)(object, attribute, value, sizeof *(value), &(size_t){0}) == 0)

struct layout {
    uint64_t rows, columns;
    int64_t stride;
    uint32_t type, batch_mode;
    int32_t order, batch;
};

// In any other batch mode the sizes are in the device's memory.
static bool read_layout(const struct call *call, char letter, struct layout *layout) {
    uint64_t object = word(call, letter, 0);
    __auto_type get = call->getters->layout;
    if (!object || !get)
        return false;
    if (!GET(get, object, LT_MATRIX_LAYOUT_BATCH_MODE, &layout->batch_mode)) // before cuBLAS 12.9
        layout->batch_mode = LT_BATCH_MODE_STRIDED;
    return layout->batch_mode <= LT_BATCH_MODE_POINTER_ARRAY &&
           GET(get, object, LT_MATRIX_LAYOUT_TYPE, &layout->type) &&
           GET(get, object, LT_MATRIX_LAYOUT_ORDER, &layout->order) &&
           GET(get, object, LT_MATRIX_LAYOUT_ROWS, &layout->rows) &&
           GET(get, object, LT_MATRIX_LAYOUT_COLS, &layout->columns) &&
           GET(get, object, LT_MATRIX_LAYOUT_BATCH_COUNT, &layout->batch) &&
           GET(get, object, LT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, &layout->stride);
}

static bool is_shared(const struct layout *layout) {
    return layout->batch == 1 || (layout->batch_mode == LT_BATCH_MODE_STRIDED && !layout->stride);
}

static uint32_t read_lt(const struct call *call) {
    uint64_t operation = word(call, 'd', 0);
    __auto_type get = call->getters->operation;
    struct layout a, b, result;
    uint32_t scale_type, mode, transposes_a, fill, epilogue;
    if (!operation || !get || !read_layout(call, 'A', &a) || !read_layout(call, 'B', &b) ||
        !read_layout(call, 'C', &result) ||
        !GET(get, operation, LT_MATMUL_DESC_SCALE_TYPE, &scale_type) ||
        !GET(get, operation, LT_MATMUL_DESC_POINTER_MODE, &mode) ||
        !GET(get, operation, LT_MATMUL_DESC_TRANSA, &transposes_a) ||
        !GET(get, operation, LT_MATMUL_DESC_EPILOGUE, &epilogue) ||
        (GET(get, operation, LT_MATMUL_DESC_FILL_MODE, &fill) && fill != FILL_MODE_FULL))
        return 0;
    struct gt_rec_matmul matmul = {.batch = result.batch > 0 ? (uint64_t)result.batch : 0,
                                   .m = result.rows,
                                   .n = result.columns,
                                   .k = transposes_a == OP_N ? a.columns : a.rows,
                                   .a_type = element_of(a.type),
                                   .b_type = element_of(b.type),
                                   .result_type = element_of(result.type),
                                   .addend_count = epilogue & LT_EPILOGUE_BIAS ? result.rows : 0,
                                   .flags = (is_shared(&a) ? GT_MATMUL_SHARES_A : 0) |
                                            (is_shared(&b) ? GT_MATMUL_SHARES_B : 0)};
    const void *alpha = mode == POINTER_MODE_HOST ? pointer(call, 'a') : NULL;
    const void *beta =
        mode == POINTER_MODE_HOST || mode == LT_POINTER_MODE_ALPHA_DEVICE_VECTOR_BETA_HOST
            ? pointer(call, 'b')
            : NULL;
    if (is_empty(&matmul) || !matmul.a_type || !matmul.b_type ||
        factor_at(alpha, 0, scale_type) == FACTOR_ZERO)
        return 0;
    if (factor_at(beta, 0, scale_type) == FACTOR_OTHER)
        matmul.addend_count += matmul.batch * matmul.m * matmul.n;
    return id_of(result.order == LT_ORDER_ROW ? matmul : transposed(matmul));
}

uint32_t gt_cublas_matmul_of(const struct gt_cublas_entry *entry,
                             const struct gt_cublas_getters *getters, const uint64_t *arguments) {
    struct call call = {entry, getters, arguments};
    return has(&call, 'd') ? read_lt(&call) : read_blas(&call);
}
