// A stand-in for CUPTI, fed by the stand-in driver. STANDIN_FAULT makes it misbehave as the real
// one has: "zero" or "reversed" times, "dropped" records, an "uncountable" drop, a "busy", "old" or
// "future" library. With "signal_in_launch" or "signal_in_flush", SIGUSR1 arrives there. With
// "prompt", a record comes before its launch returns. With "call_counts" it prints how many
// launches it was asked to look at. Unless it is "mended", timing a graph's copy ends the program;
// with "copy_kernels" that copy is a kernel. Finalizing ends the program outside a callback, and
// after a graph that has run with the records on last ran with them off.
#include "shared/base/clock.h"
#include "standin.h"

#include <cupti.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

union record {
    CUpti_ActivityKernel9 kernel;
    CUpti_ActivityMemcpy5 copy;
    CUpti_ActivityMemset4 fill;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static CUpti_CallbackFunc subscriber;
static CUpti_BuffersCallbackRequestFunc request;
static CUpti_BuffersCallbackCompleteFunc complete;
static _Atomic bool callback_is_on, is_enabled, times_copies;
static uint8_t *buffer;
static size_t buffer_bytes, used_bytes, dropped_count;
static uint64_t last_end_ns;
// As in the real one, a flush closes the current buffer, which comes back once its work is done.
static struct closed {
    uint8_t *buffer;
    size_t used_bytes;
    uint64_t end_ns;
} closed[128];
static size_t closed_count;
static _Atomic bool tells_of_context;
static _Thread_local bool is_in_callback;
static struct instrumented {
    const void *executable;
    bool is_stale;
} instrumented[128];
static _Atomic unsigned callback_count, record_count, last_graph_correlation;

static bool has_fault(const char *name) {
    const char *fault = getenv("STANDIN_FAULT");
    return fault && strcmp(fault, name) == 0;
}

__attribute__((destructor)) static void print_call_counts(void) {
    if (has_fault("call_counts"))
        printf("%u callbacks, %u records\n", callback_count, record_count);
}

static void on_call(uint32_t correlation) {
    callback_count += callback_is_on;
    if (callback_is_on && subscriber)
        subscriber(NULL, CUPTI_CB_DOMAIN_DRIVER_API, 1,
                   &(CUpti_CallbackData){.correlationId = correlation});
}

static void on_context_asked(void) {
    CUpti_CallbackFunc told = subscriber;
    is_in_callback = true;
    if (tells_of_context && told)
        told(NULL, CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_cuCtxGetCurrent,
             &(CUpti_CallbackData){.callbackSite = CUPTI_API_EXIT});
    is_in_callback = false;
}

static void follow_graph(const void *executable) {
    struct instrumented *graph = instrumented;
    while (graph->executable && graph->executable != executable)
        graph++;
    if (graph->executable || is_enabled)
        *graph = (struct instrumented){executable, !is_enabled};
}

static void deliver(void) {
    if (buffer)
        complete(NULL, 0, buffer, buffer_bytes, used_bytes);
    buffer = NULL;
    used_bytes = 0;
}

#define FILL_IN(record, work, offset_ns)                                                           \
    ((record).start = (work)->start_ns + (offset_ns), (record).end = (work)->end_ns + (offset_ns), \
     (record).correlationId = (work)->correlation, (record).deviceId = (work)->device,             \
     (record).streamId = (work)->stream, (record).graphId = (work)->graph)

static union record record_of(const struct standin_work *work) {
    static uint64_t offset_ns;
    if (!offset_ns)
        offset_ns = gt_clock_ns(CLOCK_REALTIME) - gt_now_ns();
    union record record = {.kernel = {0}};
    if (work->kernel) {
        record.kernel = (CUpti_ActivityKernel9){.kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
                                                .name = work->kernel,
                                                .registersPerThread = STANDIN_REGISTERS};
        FILL_IN(record.kernel, work, offset_ns);
        if (has_fault("zero") && work->correlation == 1)
            record.kernel.start = record.kernel.end = 0;
        if (has_fault("reversed") && work->correlation == 1)
            record.kernel.end = record.kernel.start - 1;
    } else if (work->is_fill) {
        record.fill =
            (CUpti_ActivityMemset4){.kind = CUPTI_ACTIVITY_KIND_MEMSET, .bytes = work->size_bytes};
        FILL_IN(record.fill, work, offset_ns);
    } else {
        record.copy = (CUpti_ActivityMemcpy5){.kind = CUPTI_ACTIVITY_KIND_MEMCPY,
                                              .copyKind = CUPTI_ACTIVITY_MEMCPY_KIND_DTOH,
                                              .bytes = work->size_bytes};
        FILL_IN(record.copy, work, offset_ns);
    }
    return record;
}

// A graph stays instrumented once records are off. As with the real one, each launch then writes
// its end over that of the last recorded launch, unless that has been read.
static void overwrite_ends(const struct standin_work *work) {
    uint64_t end_ns = record_of(work).kernel.end;
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i <= closed_count; i++) {
        union record *records = (union record *)(i < closed_count ? closed[i].buffer : buffer);
        size_t count = (i < closed_count ? closed[i].used_bytes : used_bytes) / sizeof *records;
        for (size_t at = 0; at < count; at++)
            if (records[at].kernel.kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL &&
                records[at].kernel.correlationId == last_graph_correlation)
                records[at].kernel.end = end_ns;
    }
    pthread_mutex_unlock(&lock);
}

static void on_work(const struct standin_work *work) {
    struct standin_work as_kernel = *work;
    as_kernel.kernel = "memcpy32_post";
    if (work->graph && !work->kernel && !work->is_fill && has_fault("copy_kernels"))
        work = &as_kernel;
    if (work->graph)
        follow_graph(work->executable);
    if (work->graph && work->kernel && is_enabled)
        last_graph_correlation = work->correlation;
    else if (work->graph && work->kernel)
        overwrite_ends(work);
    if (!(work->kernel || work->is_fill ? is_enabled : times_copies))
        return;
    if (work->graph && !work->kernel && !work->is_fill && !has_fault("mended"))
        abort();
    pthread_mutex_lock(&lock);
    record_count++;
    if (has_fault("signal_in_launch") && work->correlation == 9)
        raise(SIGUSR1);
    size_t record_limit;
    if (used_bytes + sizeof(union record) > buffer_bytes)
        deliver();
    if (!buffer)
        request(&buffer, &buffer_bytes, &record_limit);
    if (!buffer || (has_fault("dropped") && work->correlation <= 2)) {
        dropped_count++;
    } else {
        *(union record *)(buffer + used_bytes) = record_of(work);
        used_bytes += sizeof(union record);
        last_end_ns = work->end_ns > last_end_ns ? work->end_ns : last_end_ns;
    }
    if (has_fault("prompt"))
        deliver();
    pthread_mutex_unlock(&lock);
}

#define SET(result, value) ((void)(*(result) = (value)), CUPTI_SUCCESS)

CUptiResult cuptiGetVersion(uint32_t *version) {
    return SET(version, has_fault("future")   ? 990000
                        : has_fault("mended") ? 130501
                        : has_fault("old")    ? 18
                                              : 130001);
}

CUptiResult cuptiGetResultString(CUptiResult result, const char **str) {
    return SET(str, result ? "a stand-in's error" : "no error");
}

CUptiResult cuptiGetTimestamp(uint64_t *timestamp) {
    return SET(timestamp, gt_clock_ns(CLOCK_REALTIME));
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *subscriber_handle, CUpti_CallbackFunc callback,
                           void *userdata) { // NOLINT(readability-inconsistent-*)
    static const struct standin_tool tool = {on_call, on_work, on_context_asked};
    if (subscriber || has_fault("busy"))
        return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    subscriber = callback;
    standin_set_tool(&tool);
    return SET(subscriber_handle, userdata);
}

// NOLINTBEGIN(misc-unused-parameters, readability-inconsistent-*): the signatures are CUPTI's
#pragma GCC diagnostic ignored "-Wunused-parameter"

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle handle) {
    return SET(&subscriber, NULL);
}

CUptiResult cuptiFinalize(void) {
    for (const struct instrumented *graph = instrumented; graph->executable; graph++)
        if (graph->is_stale)
            abort();
    if (!is_in_callback || buffer || closed_count)
        abort();
    standin_set_tool(NULL);
    memset(instrumented, 0, sizeof instrumented);
    callback_is_on = tells_of_context = is_enabled = times_copies = false;
    return SET(&subscriber, NULL);
}

CUptiResult cuptiEnableCallback(uint32_t enable, CUpti_SubscriberHandle handle,
                                CUpti_CallbackDomain domain, CUpti_CallbackId cbid) {
    if (cbid == CUPTI_DRIVER_TRACE_CBID_cuCtxGetCurrent)
        return SET(&tells_of_context, enable);
    return domain == CUPTI_CB_DOMAIN_DRIVER_API ? SET(&callback_is_on, enable) : CUPTI_SUCCESS;
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t cbid, const char **name) {
    return cbid == 1 ? SET(name, "cuLaunchKernel") : CUPTI_ERROR_INVALID_PARAMETER;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc requested,
                                           CUpti_BuffersCallbackCompleteFunc completed) {
    request = requested;
    return SET(&complete, completed);
}

static _Atomic bool *switch_of(CUpti_ActivityKind kind) {
    return kind == CUPTI_ACTIVITY_KIND_MEMCPY || kind == CUPTI_ACTIVITY_KIND_MEMCPY2 ? &times_copies
                                                                                     : &is_enabled;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) {
    return SET(switch_of(kind), true);
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind) {
    return SET(switch_of(kind), false);
}

CUptiResult cuptiActivityFlushAll(uint32_t flag) {
    if (has_fault("signal_in_flush"))
        raise(SIGUSR1);
    pthread_mutex_lock(&lock);
    if (buffer)
        closed[closed_count++] = (struct closed){buffer, used_bytes, last_end_ns};
    buffer = NULL;
    used_bytes = 0;
    while (closed_count && (flag || gt_now_ns() >= closed->end_ns)) {
        complete(NULL, 0, closed->buffer, buffer_bytes, closed->used_bytes);
        memmove(closed, closed + 1, --closed_count * sizeof *closed);
    }
    pthread_mutex_unlock(&lock);
    return CUPTI_SUCCESS;
}

// Last first, since the real one keeps no order.
CUptiResult cuptiActivityGetNextRecord(uint8_t *records, size_t valid_bytes,
                                       CUpti_Activity **record) {
    uint8_t *after = *record ? (uint8_t *)*record : records + valid_bytes;
    if (after == records)
        return CUPTI_ERROR_MAX_LIMIT_REACHED;
    return SET(record, (CUpti_Activity *)(after - sizeof(union record)));
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext context, uint32_t streamId,
                                              size_t *dropped) {
    *dropped = dropped_count;
    dropped_count = 0;
    return has_fault("uncountable") ? CUPTI_ERROR_UNKNOWN : CUPTI_SUCCESS;
}
// NOLINTEND(misc-unused-parameters, readability-inconsistent-*)
