#include "tool/read/pytorch/keys.h"

#include <string.h>

#define WORD(text) text, sizeof(text) - 1

static const struct gt_pytorch_key root_keys[] = {
    {WORD("traceEvents"), GT_USE_PLACE, GT_IN_EVENTS},
    {WORD("deviceProperties"), GT_USE_PLACE, GT_IN_DEVICES},
    {WORD("computeProperties"), GT_USE_PLACE, GT_IN_DEVICES},
    {WORD("distributedInfo"), GT_USE_PLACE, GT_IN_JOB},
    {WORD("baseTimeNanoseconds"), GT_USE_BASE, 0},
    {WORD("otherData"), GT_USE_PLACE, GT_IN_OTHER_DATA},
    {WORD("host_name"), GT_USE_HOST, 0},
    {WORD("schemaVersion"), GT_USE_HINT, GT_HINT_PYTORCH},
    {WORD("counters"), GT_USE_HINT, GT_HINT_REPORT},
    {WORD("speedup"), GT_USE_HINT, GT_HINT_DIFF},
    {WORD("variants"), GT_USE_HINT, GT_HINT_BENCH},
    {WORD("kernels"), GT_USE_HINT, GT_HINT_KERNELS},
    {WORD("nodes"), GT_USE_HINT, GT_HINT_EXECUTION_TRACE},
    {0},
};

static const struct gt_pytorch_key event_keys[] = {
    {WORD("ph"), GT_USE_PHASE, 0},
    {WORD("cat"), GT_USE_CATEGORY, 0},
    {WORD("name"), GT_USE_NAME, 0},
    {WORD("pid"), GT_USE_ID, GT_PYTORCH_PID},
    {WORD("tid"), GT_USE_ID, GT_PYTORCH_TID},
    {WORD("ts"), GT_USE_TIME, GT_PYTORCH_START_NS},
    {WORD("dur"), GT_USE_TIME, GT_PYTORCH_DURATION_NS},
    {WORD("args"), GT_USE_PLACE, GT_IN_ARGUMENTS},
    {WORD("id"), GT_USE_FIELD, GT_PYTORCH_FLOW},
    {0},
};

static const struct gt_pytorch_key argument_keys[] = {
    {WORD("correlation"), GT_USE_FIELD, GT_PYTORCH_CORRELATION},
    {WORD("device"), GT_USE_FIELD, GT_PYTORCH_DEVICE},
    {WORD("stream"), GT_USE_ID, GT_PYTORCH_STREAM},
    {WORD("bytes"), GT_USE_FIELD, GT_PYTORCH_BYTES},
    {WORD("registers per thread"), GT_USE_FIELD, GT_PYTORCH_REGISTERS},
    {WORD("shared memory"), GT_USE_FIELD, GT_PYTORCH_SHARED_BYTES},
    {WORD("grid"), GT_USE_SHAPE, GT_PYTORCH_GRID},
    {WORD("block"), GT_USE_SHAPE, GT_PYTORCH_BLOCK},
    {WORD("name"), GT_USE_GIVEN_NAME, 0},
    {WORD("CallFrom"), GT_USE_TEXT, GT_PYTORCH_CALL_FROM},
    {WORD("Call stack"), GT_USE_TEXT, GT_PYTORCH_CALL_STACK},
    {WORD("Module Hierarchy"), GT_USE_TEXT, GT_PYTORCH_HIERARCHY},
    {WORD("Input Dims"), GT_USE_LIST, GT_PYTORCH_DIMENSIONS},
    {WORD("Input dims"), GT_USE_LIST, GT_PYTORCH_DIMENSIONS},
    {WORD("Input Strides"), GT_USE_LIST, GT_PYTORCH_STRIDES},
    {WORD("Input type"), GT_USE_LIST, GT_PYTORCH_TYPES},
    {WORD("Bytes"), GT_USE_FIELD, GT_PYTORCH_BYTES},
    {WORD("Device Id"), GT_USE_FIELD, GT_PYTORCH_DEVICE},
    {WORD("Device Type"), GT_USE_FIELD, GT_PYTORCH_DEVICE_TYPE},
    {WORD("Addr"), GT_USE_FIELD, GT_PYTORCH_ADDRESS},
    {WORD("Total Allocated"), GT_USE_FIELD, GT_PYTORCH_ALLOCATED_BYTES},
    {WORD("Total Reserved"), GT_USE_FIELD, GT_PYTORCH_RESERVED_BYTES},
    {WORD("rank"), GT_USE_FIELD, GT_PYTORCH_RANK},
    {WORD("pid_raw"), GT_USE_ID, GT_PYTORCH_OWN_PID},
    {0},
};

static const struct gt_pytorch_key device_keys[] = {
    {WORD("id"), GT_USE_PROPERTY, GT_PYTORCH_ID},
    {WORD("name"), GT_USE_DEVICE_NAME, 0},
    {WORD("computeMajor"), GT_USE_PROPERTY, GT_PYTORCH_MAJOR},
    {WORD("computeMinor"), GT_USE_PROPERTY, GT_PYTORCH_MINOR},
    {WORD("numSms"), GT_USE_PROPERTY, GT_PYTORCH_UNIT_COUNT},
    {WORD("warpSize"), GT_USE_PROPERTY, GT_PYTORCH_WARP_SIZE},
    {WORD("maxThreadsPerMultiprocessor"), GT_USE_PROPERTY, GT_PYTORCH_UNIT_THREADS},
    {WORD("regsPerMultiprocessor"), GT_USE_PROPERTY, GT_PYTORCH_UNIT_REGISTERS},
    {WORD("regsPerBlock"), GT_USE_PROPERTY, GT_PYTORCH_BLOCK_REGISTERS},
    {WORD("sharedMemPerMultiprocessor"), GT_USE_PROPERTY, GT_PYTORCH_UNIT_SHARED_BYTES},
    {WORD("maxSharedMemoryPerMultiProcessor"), GT_USE_PROPERTY, GT_PYTORCH_UNIT_SHARED_BYTES},
    {0},
};

static const struct gt_pytorch_key job_keys[] = {
    {WORD("rank"), GT_USE_RANK, 0},
    {WORD("world_size"), GT_USE_WORLD_SIZE, 0},
    {0},
};

static const struct gt_pytorch_key other_keys[] = {{WORD("exporter"), GT_USE_EXPORTER, 0}, {0}};

const struct gt_pytorch_key *gt_pytorch_key_of(enum gt_pytorch_place place, const char *text,
                                               size_t size_bytes) {
    static const struct gt_pytorch_key *const tables[GT_PLACE_COUNT] = {
        [GT_IN_ROOT] = root_keys,     [GT_IN_EVENT] = event_keys, [GT_IN_ARGUMENTS] = argument_keys,
        [GT_IN_DEVICE] = device_keys, [GT_IN_JOB] = job_keys,     [GT_IN_OTHER_DATA] = other_keys,
    };
    for (const struct gt_pytorch_key *key = tables[place]; key && key->text; key++)
        if (key->size_bytes == size_bytes && *key->text == *text &&
            memcmp(key->text, text, size_bytes) == 0)
            return key;
    return NULL;
}

static bool has_suffix(const char *text, size_t size_bytes, const char *suffix,
                       size_t suffix_bytes) {
    return size_bytes >= suffix_bytes &&
           memcmp(text + size_bytes - suffix_bytes, suffix, suffix_bytes) == 0;
}

enum gt_pytorch_category gt_pytorch_category_of(const char *text, size_t size_bytes) {
    static const struct {
        const char *text;
        size_t size_bytes;
        enum gt_pytorch_category category;
    } categories[] = {
        {WORD("cpu_op"), GT_PYTORCH_OPERATOR},
        {WORD("kernel"), GT_PYTORCH_KERNEL},
        {WORD("python_function"), GT_PYTORCH_PYTHON},
        {WORD("user_annotation"), GT_PYTORCH_ANNOTATION},
        {WORD("gpu_memcpy"), GT_PYTORCH_COPY},
        {WORD("gpu_memset"), GT_PYTORCH_FILL},
        {WORD("Trace"), GT_PYTORCH_SESSION},
        {WORD("fwdbwd"), GT_PYTORCH_BACKWARD_LINK},
        // As PyTorch 1.x spells them.
        {WORD("forward_backward"), GT_PYTORCH_BACKWARD_LINK},
        {WORD("Operator"), GT_PYTORCH_OPERATOR},
        {WORD("Runtime"), GT_PYTORCH_CALL},
        {WORD("Kernel"), GT_PYTORCH_KERNEL},
        {WORD("Memcpy"), GT_PYTORCH_COPY},
        {WORD("Memset"), GT_PYTORCH_FILL},
    };
    for (size_t i = 0; i < GT_COUNT_OF(categories); i++)
        if (categories[i].size_bytes == size_bytes &&
            memcmp(categories[i].text, text, size_bytes) == 0)
            return categories[i].category;
    // cuda_runtime (AMD's too), cuda_driver, xpu_runtime, privateuse1_driver and so on.
    if (has_suffix(text, size_bytes, WORD("_runtime")) ||
        has_suffix(text, size_bytes, WORD("_driver")))
        return GT_PYTORCH_CALL;
    return GT_PYTORCH_UNUSED;
}

const char *gt_pytorch_describe_hints(unsigned hints) {
    if (hints & GT_HINT_EXPORT)
        return "a Chrome trace from `gputally export`; give the trace that it was made from";
    if (hints & GT_HINT_BENCH)
        return "a result of `gputally bench`, not a trace";
    if (hints & GT_HINT_DIFF)
        return "the JSON of `gputally diff`, not a trace; give the traces that it compared";
    if (hints & GT_HINT_REPORT)
        return "the JSON of a gputally report, not a trace; give the trace that it was made from";
    if (hints & GT_HINT_KERNELS)
        return "the JSON of `gputally kernels`, not a trace; give the trace that it was made from";
    if (hints & GT_HINT_EXECUTION_TRACE)
        return "a graph of nodes, such as a PyTorch execution trace, with no GPU times; give the "
               "file that the profiler's export_chrome_trace wrote";
    return NULL;
}
