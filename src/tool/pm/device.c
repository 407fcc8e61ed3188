#include "tool/pm/device.h"

#include "shared/base/clock.h"
#include "shared/cuda/cupti_path.h"

#include <cuda.h>
#include <cupti.h>
#include <cupti_pmsampling.h>
#include <cupti_profiler_host.h>
#include <cupti_profiler_target.h>
#include <cupti_target.h>
#include <errno.h>
#include <math.h>
#include <stdbool.h>

// Both buffers are in the host's memory. CUPTI drops the samples that the image has no room for.
enum { HARDWARE_BYTES = 128 << 20, IMAGE_BYTES = 144 << 20, MOST_SAMPLES = 16000 };
enum { INTERVAL_NS = 2000, INTERVAL_CYCLES = 4096 };

enum { DRAM, TENSOR, INSTRUCTIONS, METRIC_COUNT };
static const char *metrics[METRIC_COUNT] = {
    [DRAM] = "dram__bytes.sum",
    [TENSOR] = "sm__pipe_tensor_cycles_active_realtime.avg.pct_of_peak_sustained_elapsed",
    [INSTRUCTIONS] = "sm__inst_executed_realtime.avg.pct_of_peak_sustained_elapsed",
};

struct gt_pm_device {
    size_t index, sample_limit, image_bytes;
    const char *chip;
    CUpti_Profiler_Host_Object *host;
    CUpti_PmSampling_Object *object;
    uint8_t *availability, *config, *image;
    size_t config_bytes;
};

static void *driver, *cupti;

#define FUNCTION(library, name) ((__typeof__(&(name)))dlsym(library, #name))

// Declares CUPTI's parameters for one call.
#define PARAMETERS(type, name, ...)                                                                \
    CUpti_##type##_Params name = {.structSize = CUpti_##type##_Params_STRUCT_SIZE, __VA_ARGS__}

static int explain(CUptiResult result, const char *function, struct gt_error *error) {
    const char *text = "an unknown error";
    switch (result) {
    case CUPTI_SUCCESS:
        return 0;
    case CUPTI_ERROR_INSUFFICIENT_PRIVILEGES:
        return gt_fail(error, EPERM,
                       "the driver keeps them for administrators; run as root (in a container, "
                       "with --cap-add SYS_ADMIN), or load it with "
                       "NVreg_RestrictProfilingToAdminUsers=0");
    case CUPTI_ERROR_HARDWARE_BUSY:
        return gt_fail(error, EBUSY,
                       "another tool holds them; end it, or for DCGM run `dcgmi profile --pause`");
    case CUPTI_ERROR_NOT_SUPPORTED:
    case CUPTI_ERROR_VIRTUALIZED_DEVICE_NOT_SUPPORTED:
    case CUPTI_ERROR_CONFIDENTIAL_COMPUTING_NOT_SUPPORTED:
    case CUPTI_ERROR_MIG_DEVICE_NOT_SUPPORTED:
        return gt_fail(error, ENOTSUP,
                       "they need a whole GPU of the Ampere generation or later, and this one "
                       "is older, virtual or divided");
    default:
        FUNCTION(cupti, cuptiGetResultString)(result, &text);
        return gt_fail(error, EIO, "%s refused with %s", function, text);
    }
}

#define CALL(name, parameters) explain(FUNCTION(cupti, name)(parameters), #name, error)

int gt_pm_load(const char *cupti_path, struct gt_error *error) {
    driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_LOCAL);
    cupti = driver ? dlopen(cupti_path, RTLD_LAZY | RTLD_LOCAL) : NULL;
    if (!cupti)
        return gt_fail(error, ENOENT, "%s", dlerror());
    if (!FUNCTION(cupti, cuptiPmSamplingEnable))
        return gt_fail(error, ENOTSUP, "they need CUPTI 12.6 or later; " GT_CUPTI_FIX);
    CUresult result = FUNCTION(driver, cuInit)(0);
    if (result != CUDA_SUCCESS)
        return gt_fail(error, EIO, "CUDA did not start outside the program (error %d)", result);
    PARAMETERS(Profiler_Initialize, start, .pPriv = NULL);
    return CALL(cuptiProfilerInitialize, &start);
}

static int find_device(struct gt_pm_device *device, const uint8_t uuid[16],
                       struct gt_error *error) {
    CUresult (*get_uuid)(CUuuid *, CUdevice) = dlsym(driver, "cuDeviceGetUuid_v2");
    for (CUuuid own; get_uuid(&own, (CUdevice)device->index) == CUDA_SUCCESS; device->index++) {
        if (memcmp(own.bytes, uuid, sizeof own.bytes) != 0)
            continue;
        PARAMETERS(Device_GetChipName, chip, .deviceIndex = device->index);
        int result = CALL(cuptiDeviceGetChipName, &chip);
        device->chip = chip.pChipName;
        return result;
    }
    return gt_fail(error, ENODEV,
                   "the program's GPU is hidden from gputally; give both the same "
                   "CUDA_VISIBLE_DEVICES");
}

static int find_available(struct gt_pm_device *device, struct gt_error *error) {
    PARAMETERS(PmSampling_GetCounterAvailability, asked, .deviceIndex = device->index);
    int result = CALL(cuptiPmSamplingGetCounterAvailability, &asked);
    if (result < 0)
        return result;
    asked.pCounterAvailabilityImage = device->availability =
        gt_alloc(asked.counterAvailabilityImageSize, 1);
    return CALL(cuptiPmSamplingGetCounterAvailability, &asked);
}

// The metrics are added in one call, since each call begins a pass of its own.
static int choose_metrics(struct gt_pm_device *device, struct gt_error *error) {
    PARAMETERS(Profiler_Host_Initialize, host, .profilerType = CUPTI_PROFILER_TYPE_PM_SAMPLING,
               .pChipName = device->chip, .pCounterAvailabilityImage = device->availability);
    int result = CALL(cuptiProfilerHostInitialize, &host);
    if (result < 0)
        return result;
    device->host = host.pHostObject;
    PARAMETERS(Profiler_Host_ConfigAddMetrics, add, .pHostObject = device->host,
               .ppMetricNames = metrics, .numMetrics = METRIC_COUNT);
    if (CALL(cuptiProfilerHostConfigAddMetrics, &add) < 0)
        return gt_fail(error, ENOTSUP,
                       "this chip (%s) lacks them; they need the Ampere generation or later",
                       device->chip);
    PARAMETERS(Profiler_Host_GetConfigImageSize, size, .pHostObject = device->host);
    result = CALL(cuptiProfilerHostGetConfigImageSize, &size);
    if (result < 0)
        return result;
    device->config_bytes = size.configImageSize;
    device->config = gt_alloc(device->config_bytes, 1);
    PARAMETERS(Profiler_Host_GetConfigImage, config, .pHostObject = device->host,
               .configImageSize = device->config_bytes, .pConfigImage = device->config);
    return CALL(cuptiProfilerHostGetConfigImage, &config);
}

static int enable(struct gt_pm_device *device, struct gt_error *error) {
    PARAMETERS(PmSampling_Enable, on, .deviceIndex = device->index);
    int result = CALL(cuptiPmSamplingEnable, &on);
    if (result < 0)
        return result;
    device->object = on.pPmSamplingObject;
    bool has_timer = strcmp(device->chip, "GA100") != 0;
    PARAMETERS(PmSampling_SetConfig, set, .pPmSamplingObject = device->object,
               .configSize = device->config_bytes, .pConfig = device->config,
               .hardwareBufferSize = HARDWARE_BYTES,
               .samplingInterval = has_timer ? INTERVAL_NS : INTERVAL_CYCLES,
               .triggerMode = has_timer ? CUPTI_PM_SAMPLING_TRIGGER_MODE_GPU_TIME_INTERVAL
                                        : CUPTI_PM_SAMPLING_TRIGGER_MODE_GPU_SYSCLK_INTERVAL);
    return CALL(cuptiPmSamplingSetConfig, &set);
}

static int make_image(struct gt_pm_device *device, struct gt_error *error) {
    PARAMETERS(PmSampling_GetCounterDataSize, size, .pPmSamplingObject = device->object,
               .pMetricNames = metrics, .numMetrics = METRIC_COUNT, .maxSamples = MOST_SAMPLES);
    int result = CALL(cuptiPmSamplingGetCounterDataSize, &size);
    if (result == 0 && size.counterDataSize > IMAGE_BYTES) {
        size.maxSamples = (uint32_t)((uint64_t)MOST_SAMPLES * IMAGE_BYTES / size.counterDataSize);
        result = CALL(cuptiPmSamplingGetCounterDataSize, &size);
    }
    if (result < 0)
        return result;
    device->sample_limit = size.maxSamples;
    device->image_bytes = size.counterDataSize;
    device->image = gt_alloc(device->image_bytes, 1);
    return 0;
}

static int clear_image(struct gt_pm_device *device, struct gt_error *error) {
    PARAMETERS(PmSampling_CounterDataImage_Initialize, clear, .pPmSamplingObject = device->object,
               .counterDataSize = device->image_bytes, .pCounterData = device->image);
    return CALL(cuptiPmSamplingCounterDataImageInitialize, &clear);
}

int gt_pm_open(const uint8_t uuid[16], struct gt_pm_device **device, struct gt_error *error) {
    static int (*const stages[])(struct gt_pm_device *, struct gt_error *) = {
        find_available, choose_metrics, enable, make_image, clear_image};
    *device = gt_alloc(1, sizeof **device);
    int result = find_device(*device, uuid, error);
    for (size_t i = 0; result == 0 && i < GT_COUNT_OF(stages); i++)
        result = stages[i](*device, error);
    return result;
}

void gt_pm_close(struct gt_pm_device *device) {
    if (!device)
        return;
    PARAMETERS(PmSampling_Disable, off, .pPmSamplingObject = device->object);
    if (device->object)
        FUNCTION(cupti, cuptiPmSamplingDisable)(&off);
    PARAMETERS(Profiler_Host_Deinitialize, host, .pHostObject = device->host);
    if (device->host)
        FUNCTION(cupti, cuptiProfilerHostDeinitialize)(&host);
    free(device->availability);
    free(device->config);
    free(device->image);
    free(device);
}

uint64_t gt_pm_capacity_ns(const struct gt_pm_device *device) {
    return device->sample_limit * INTERVAL_NS;
}

int gt_pm_start(struct gt_pm_device *device, struct gt_error *error) {
    PARAMETERS(PmSampling_Start, start, .pPmSamplingObject = device->object);
    return CALL(cuptiPmSamplingStart, &start);
}

int gt_pm_stop(struct gt_pm_device *device, struct gt_error *error) {
    PARAMETERS(PmSampling_Stop, stop, .pPmSamplingObject = device->object);
    return CALL(cuptiPmSamplingStop, &stop);
}

static uint64_t activity_of(double percent) {
    return (uint64_t)lround(fmin(fmax(percent / 100, 0), 1) * GT_FULL_ACTIVITY);
}

static int read_sample(const struct gt_pm_device *device, size_t index,
                       struct gt_rec_pm_sample *sample, struct gt_error *error) {
    double values[METRIC_COUNT] = {0};
    PARAMETERS(PmSampling_CounterData_GetSampleInfo, when, .pPmSamplingObject = device->object,
               .pCounterDataImage = device->image, .counterDataImageSize = device->image_bytes,
               .sampleIndex = index);
    PARAMETERS(Profiler_Host_EvaluateToGpuValues, what, .pHostObject = device->host,
               .pCounterDataImage = device->image, .counterDataImageSize = device->image_bytes,
               .rangeIndex = index, .ppMetricNames = metrics, .numMetrics = METRIC_COUNT,
               .pMetricValues = values);
    int result = CALL(cuptiPmSamplingCounterDataGetSampleInfo, &when);
    if (result == 0)
        result = CALL(cuptiProfilerHostEvaluateToGpuValues, &what);
    *sample = (struct gt_rec_pm_sample){.time_ns = when.startTimestamp,
                                        .duration_ns = when.endTimestamp - when.startTimestamp,
                                        .dram_bytes = (uint64_t)fmax(values[DRAM], 0),
                                        .tensor = activity_of(values[TENSOR]),
                                        .instructions = activity_of(values[INSTRUCTIONS])};
    return result;
}

int gt_pm_decode(struct gt_pm_device *device, struct gt_pm_samples *samples,
                 struct gt_error *error) {
    PARAMETERS(PmSampling_DecodeData, decode, .pPmSamplingObject = device->object,
               .pCounterDataImage = device->image, .counterDataImageSize = device->image_bytes);
    int result = CALL(cuptiPmSamplingDecodeData, &decode);
    if (decode.overflow)
        return gt_fail(error, EOVERFLOW,
                       "their buffer overflowed, as when the sampler gets no core in time");
    PARAMETERS(PmSampling_GetCounterDataInfo, info, .pCounterDataImage = device->image,
               .counterDataImageSize = device->image_bytes);
    if (result == 0)
        result = CALL(cuptiPmSamplingGetCounterDataInfo, &info);
    uint64_t offset_ns = gt_now_ns() - gt_clock_ns(CLOCK_REALTIME); // CUPTI's clock
    // The first sample holds all that came before the window.
    for (size_t i = 1; result == 0 && i < info.numCompletedSamples; i++) {
        struct gt_rec_pm_sample sample;
        result = read_sample(device, i, &sample, error);
        sample.time_ns += offset_ns;
        if (result == 0)
            GT_PUSH(samples, sample);
    }
    return result < 0 ? result : clear_image(device, error);
}
