#include "tool/matmul/launch.h"

#include "tool/base/memory.h"

#include <errno.h>
#include <pthread.h>

extern const unsigned char gt_qmm_kernels[];

enum {
    MAX_DEVICES = 64,
    MAX_TILINGS = 64,
    MAX_GRID_Z = 65535,
    STATIC_SHARED_BYTES = 512, // room for the barriers
};

struct device {
    CUdevice handle;
    int major; // 0 until the device is described
    struct gt_qmm_chip chip;
    CUkernel kernels[MAX_TILINGS][2];
};

// A library, unlike a module, serves every context, so nothing here is tied to one.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static CUlibrary library;
static struct device devices[MAX_DEVICES];

static int describe(struct device *device, CUdevice handle, struct gt_error *error) {
    int major = gt_driver_attribute(handle, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
    if (major < 8)
        return gt_fail(error, ENOTSUP, "the 4-bit kernels need compute capability 8.0 or later");
    int status = library ? 0
                         : GT_DRIVER(error, cuLibraryLoadData, &library, gt_qmm_kernels, NULL, NULL,
                                     0, NULL, NULL, 0);
    if (status)
        return status;
    double memory_khz = gt_driver_attribute(handle, CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE);
    int bus_bits = gt_driver_attribute(handle, CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH);
    device->handle = handle;
    device->major = major;
    device->chip = (struct gt_qmm_chip){
        .multiprocessors = gt_driver_attribute(handle, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
        .shared_bytes =
            gt_driver_attribute(handle, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN) -
            STATIC_SHARED_BYTES,
        .has_wgmma = major == 9,
        .bytes_per_ns = GT_MAX(2 * memory_khz * bus_bits / 8e6, 1),
    };
    return 0;
}

static int current_device(struct device **device, struct gt_error *error) {
    CUdevice handle = 0;
    int status = gt_driver_load(error);
    *device = devices;
    if (status)
        return status;
    if (gt_driver.cuCtxGetDevice(&handle) != CUDA_SUCCESS || handle < 0 || handle >= MAX_DEVICES)
        return gt_fail(error, ENODEV,
                       "this thread has no usable CUDA context; call cudaSetDevice first");
    *device = &devices[handle];
    pthread_mutex_lock(&lock);
    status = (*device)->major ? 0 : describe(*device, handle, error);
    pthread_mutex_unlock(&lock);
    return status;
}

int gt_qmm_chip(uint32_t flags, struct gt_qmm_chip *chip, struct gt_error *error) {
    struct device *device;
    int status = current_device(&device, error);
    if (status)
        return status;
    *chip = device->chip;
    if (flags & GPUTALLY_QMM_PORTABLE)
        chip->has_wgmma = false;
    chip->can_overlap = chip->has_wgmma && !(flags & GPUTALLY_QMM_NO_OVERLAP);
    return 0;
}

static int load_kernel(const struct device *device, const struct gt_qmm_tiling *tiling,
                       bool is_brain, CUkernel *loaded, struct gt_error *error) {
    CUkernel kernel;
    int status = GT_DRIVER(error, cuLibraryGetKernel, &kernel, library, tiling->names[is_brain]);
    if (!status && tiling->family != GT_QMM_GEMV)
        status =
            GT_DRIVER(error, cuKernelSetAttribute, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                      (int)device->chip.shared_bytes, kernel, device->handle);
    if (!status)
        *loaded = kernel;
    return status;
}

static int find_function(struct device *device, const struct gt_qmm_tiling *tiling, uint32_t type,
                         CUfunction *function, struct gt_error *error) {
    bool is_brain = type == GPUTALLY_QMM_BF16;
    CUkernel *kernel = &device->kernels[tiling - gt_qmm_tilings][is_brain];
    pthread_mutex_lock(&lock);
    int status = *kernel ? 0 : load_kernel(device, tiling, is_brain, kernel, error);
    pthread_mutex_unlock(&lock);
    return status ? status : GT_DRIVER(error, cuKernelGetFunction, function, *kernel);
}

int gt_qmm_function(const struct gt_qmm_tiling *tiling, uint32_t type, CUfunction *function,
                    struct gt_error *error) {
    struct device *device;
    int status = current_device(&device, error);
    return status ? status : find_function(device, tiling, type, function, error);
}

// x or y, in tiles of 64 columns; past the edges, zeros are read and nothing is written. With more
// than one `slice`, a copy takes that many such tiles side by side. The copy engine only moves the
// bits, so one element type serves both of ours.
static int map_rows(const uint16_t *rows, uint32_t m, uint32_t columns, uint32_t tile_m,
                    uint32_t slices, CUtensorMap *map, struct gt_error *error) {
    const cuuint64_t sizes[] = {slices > 1 ? 64 : columns, m, columns / 64};
    const cuuint64_t pitch_bytes[] = {columns * sizeof *rows, 64 * sizeof *rows};
    const cuuint32_t tile[] = {64, tile_m, slices}, steps[] = {1, 1, 1};
    return GT_DRIVER(error, cuTensorMapEncodeTiled, map, CU_TENSOR_MAP_DATA_TYPE_UINT16,
                     slices > 1 ? 3 : 2, (void *)rows, sizes, pitch_bytes, tile, steps,
                     CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
                     CU_TENSOR_MAP_L2_PROMOTION_L2_256B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
}

static int launch_rows(const struct gt_qmm_plan *plan, CUfunction function,
                       struct gt_qmm_arguments *arguments, CUstream stream,
                       struct gt_error *error) {
    const struct gt_qmm_tiling *tiling = plan->tiling;
    const struct gt_qmm_matrix *matrix = &arguments->matrix;
    const bool is_wgmma = tiling->family == GT_QMM_WGMMA;
    CUlaunchAttribute attributes[2];
    CUlaunchConfig config = {
        .gridDimX = is_wgmma ? plan->blocks
                             : gt_qmm_ceil_div(matrix->n, tiling->tile_strips * GT_QMM_STRIP_ROWS),
        .gridDimY = is_wgmma ? plan->splits : 1,
        .gridDimZ = gt_qmm_ceil_div(arguments->m, tiling->tile_m),
        .blockDimX = tiling->threads + (tiling->family == GT_QMM_GEMV && plan->overlaps ? 32 : 0),
        .blockDimY = 1,
        .blockDimZ = 1,
        .sharedMemBytes = gt_qmm_lay_out(plan, arguments),
        .hStream = stream,
        .attrs = attributes,
    };
    if (plan->splits > 1)
        attributes[config.numAttrs++] = (CUlaunchAttribute){
            .id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, .value.clusterDim = {1, plan->splits, 1}};
    if (plan->overlaps)
        attributes[config.numAttrs++] =
            (CUlaunchAttribute){.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
                                .value.programmaticStreamSerializationAllowed = 1};

    CUtensorMap x_map, y_map = {0};
    void *parameters[] = {arguments, &x_map, &y_map};
    int status = is_wgmma ? map_rows(arguments->x, arguments->m, matrix->k, arguments->x_rows,
                                     gt_qmm_x_slices(arguments), &x_map, error)
                          : 0;
    if (!status && arguments->has_outbox)
        status = map_rows(arguments->y, arguments->m, matrix->n, tiling->tile_m, 1, &y_map, error);
    return status ? status
                  : GT_DRIVER(error, cuLaunchKernelEx, &config, function, parameters, NULL);
}

int gt_qmm_launch(const struct gt_qmm_plan *plan, const struct gputally_qmm_weights *weights,
                  const void *x, void *y, uint32_t m, CUstream stream, struct gt_error *error) {
    struct device *device;
    CUfunction function = NULL;
    int status = current_device(&device, error);
    if (!status)
        status = find_function(device, plan->tiling, weights->type, &function, error);
    const size_t most_rows =
        (size_t)(plan->tiling->family == GT_QMM_GEMV ? 1 : MAX_GRID_Z) * plan->tiling->tile_m;
    for (size_t first = 0; !status && first < m; first += most_rows) {
        struct gt_qmm_arguments arguments = {
            .matrix = gt_qmm_matrix_of(weights->n, weights->k, weights->group),
            .packed = weights->packed,
            .x = (const uint16_t *)x + first * weights->k,
            .y = (uint16_t *)y + first * weights->n,
            .m = GT_MIN(m - first, most_rows),
        };
        status = launch_rows(plan, function, &arguments, stream, error);
    }
    return status;
}

int gt_qmm_launch_pack(const struct gputally_qmm_weights *weights, const void *codes,
                       const void *scales, const void *biases, CUstream stream,
                       struct gt_error *error) {
    struct device *device;
    CUkernel kernel = NULL;
    CUfunction function = NULL;
    int status = current_device(&device, error);
    if (!status)
        status = GT_DRIVER(error, cuLibraryGetKernel, &kernel, library, "qmm_pack");
    if (!status)
        status = GT_DRIVER(error, cuKernelGetFunction, &function, kernel);
    if (status)
        return status;
    struct gt_qmm_matrix matrix = gt_qmm_matrix_of(weights->n, weights->k, weights->group);
    void *packed = weights->packed, *parameters[] = {&matrix, &codes, &scales, &biases, &packed};
    return GT_DRIVER(error, cuLaunchKernel, function,
                     matrix.panels * GT_QMM_PANEL_STRIPS * matrix.column_blocks, 1, 1,
                     GT_QMM_CODE_BYTES / 4, 1, 1, 0, stream, parameters, NULL);
}
