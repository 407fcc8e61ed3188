// The stand-in CUPTI's PM sampling. It runs in the sampler's process, and so reads the work that
// the stand-in driver logs to STANDIN_PM_LOG. "tick" moves 1,000 bytes a nanosecond; "tock" moves
// none, and keeps the tensor cores 90% busy. The clock is 40 µs ahead of the activity records'.
// STANDIN_PM_FAULT is "forbidden", "busy", "old", "overflow" (once), "crash" or "shared".
#include "shared/base/clock.h"
#include "standin.h"

#if __has_include(<cupti_pmsampling.h>)
#include <cupti.h>
#include <cupti_pmsampling.h>
#include <cupti_profiler_host.h>
#include <cupti_profiler_target.h>
#include <cupti_target.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SKEW_NS = 40000, METRIC_COUNT = 3 };

struct image {
    size_t count;
    double samples[][METRIC_COUNT];
};

static uint64_t interval_ns, start_ns, stop_ns, offset_ns;
static bool is_undecoded;

static bool has_fault(const char *name) {
    const char *fault = getenv("STANDIN_PM_FAULT");
    return fault && strcmp(fault, name) == 0;
}

#define CALL(name, type) CUptiResult cupti##name(CUpti_##type##_Params *pParams)
#define SUCCEED(name, type, effect)                                                                \
    CALL(name, type) {                                                                             \
        (void)(effect);                                                                            \
        return CUPTI_SUCCESS;                                                                      \
    }

SUCCEED(DeviceGetChipName, Device_GetChipName, pParams->pChipName = "SI100")
SUCCEED(ProfilerHostInitialize, Profiler_Host_Initialize, pParams)
SUCCEED(ProfilerHostDeinitialize, Profiler_Host_Deinitialize, pParams)
SUCCEED(ProfilerHostGetConfigImageSize, Profiler_Host_GetConfigImageSize, pParams)
SUCCEED(ProfilerHostGetConfigImage, Profiler_Host_GetConfigImage, pParams)
SUCCEED(PmSamplingEnable, PmSampling_Enable, (is_undecoded = false, pParams))
SUCCEED(PmSamplingDisable, PmSampling_Disable, pParams)
SUCCEED(PmSamplingSetConfig, PmSampling_SetConfig, interval_ns = pParams->samplingInterval)
SUCCEED(PmSamplingGetCounterDataSize, PmSampling_GetCounterDataSize,
        pParams->counterDataSize = sizeof(struct image) +
                                   pParams->maxSamples * sizeof(double[METRIC_COUNT]))
SUCCEED(PmSamplingCounterDataImageInitialize, PmSampling_CounterDataImage_Initialize,
        memset(pParams->pCounterData, 0, pParams->counterDataSize))
SUCCEED(PmSamplingStop, PmSampling_Stop, (stop_ns = gt_now_ns(), pParams))
SUCCEED(PmSamplingGetCounterDataInfo, PmSampling_GetCounterDataInfo,
        pParams->numCompletedSamples = ((const struct image *)pParams->pCounterDataImage)->count)
SUCCEED(PmSamplingCounterDataGetSampleInfo, PmSampling_CounterData_GetSampleInfo,
        (pParams->startTimestamp = start_ns + offset_ns + pParams->sampleIndex * interval_ns,
         pParams->endTimestamp = pParams->startTimestamp + interval_ns))
SUCCEED(ProfilerHostEvaluateToGpuValues, Profiler_Host_EvaluateToGpuValues,
        memcpy(pParams->pMetricValues,
               ((const struct image *)pParams->pCounterDataImage)->samples[pParams->rangeIndex],
               sizeof(double[METRIC_COUNT])))

CALL(ProfilerInitialize, Profiler_Initialize) {
    return pParams && has_fault("forbidden") ? CUPTI_ERROR_INSUFFICIENT_PRIVILEGES : CUPTI_SUCCESS;
}

CALL(PmSamplingGetCounterAvailability, PmSampling_GetCounterAvailability) {
    return pParams && has_fault("busy") ? CUPTI_ERROR_HARDWARE_BUSY : CUPTI_SUCCESS;
}

CALL(ProfilerHostConfigAddMetrics, Profiler_Host_ConfigAddMetrics) {
    return pParams->numMetrics != METRIC_COUNT || has_fault("old") ? CUPTI_ERROR_INVALID_PARAMETER
                                                                   : CUPTI_SUCCESS;
}

// As the real one does, it refuses until the window before has been decoded.
CALL(PmSamplingStart, PmSampling_Start) {
    if (!pParams || is_undecoded)
        return CUPTI_ERROR_UNKNOWN;
    is_undecoded = true;
    start_ns = gt_now_ns();
    offset_ns = gt_clock_ns(CLOCK_REALTIME) - gt_now_ns() + SKEW_NS;
    return CUPTI_SUCCESS;
}

static void add_work(struct image *image, const struct standin_logged *work) {
    for (size_t i = work->start_ns > start_ns ? (work->start_ns - start_ns) / interval_ns : 0;
         i < image->count && start_ns + i * interval_ns < work->end_ns; i++) {
        uint64_t from_ns = start_ns + i * interval_ns, to_ns = from_ns + interval_ns;
        double busy_ns = (double)((work->end_ns < to_ns ? work->end_ns : to_ns) -
                                  (work->start_ns > from_ns ? work->start_ns : from_ns));
        image->samples[i][0] += work->is_tick ? 1000 * busy_ns : 0;
        image->samples[i][1] += work->is_tick ? 0 : 90 * busy_ns / (double)interval_ns;
        image->samples[i][2] += 10 * busy_ns / (double)interval_ns;
    }
}

CALL(PmSamplingDecodeData, PmSampling_DecodeData) {
    static bool has_overflowed;
    if (has_fault("crash"))
        raise(SIGKILL);
    if (has_fault("overflow") && !has_overflowed) {
        pParams->overflow = has_overflowed = true;
        return CUPTI_ERROR_OUT_OF_MEMORY;
    }
    struct image *image = (struct image *)pParams->pCounterDataImage;
    size_t room = (pParams->counterDataImageSize - sizeof *image) / sizeof *image->samples;
    size_t count = (stop_ns - start_ns) / interval_ns;
    image->count = count < room ? count : room;
    const char *path = getenv("STANDIN_PM_LOG");
    FILE *log = path ? fopen(path, "r") : NULL;
    for (struct standin_logged work; log && fread(&work, sizeof work, 1, log) == 1;)
        add_work(image, &work);
    if (log)
        fclose(log);
    if (has_fault("shared"))
        add_work(image, &(struct standin_logged){start_ns, stop_ns, true});
    is_undecoded = false;
    return CUPTI_SUCCESS;
}
#endif
