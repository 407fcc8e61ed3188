// One process of rocprofv3's, from the records that its JSON and its CSV both hold. A number that
// the file lacks is GT_UNKNOWN.
#pragma once

#include "tool/read/rocprof/hsa.h"

// The numbers of a dispatch, copy, call, marker or agent.
enum gt_rocprof_field {
    GT_ROCPROF_START = 1,
    GT_ROCPROF_END,
    GT_ROCPROF_CORRELATION,
    GT_ROCPROF_THREAD,
    GT_ROCPROF_AGENT, // that of a copy is its destination
    GT_ROCPROF_SOURCE_AGENT,
    GT_ROCPROF_AGENT_NUMBER, // in the JSON, whose ids are handles
    GT_ROCPROF_QUEUE,
    GT_ROCPROF_STREAM,
    GT_ROCPROF_BYTES,
    GT_ROCPROF_SHARED_BYTES,
    GT_ROCPROF_SCRATCH_BYTES,
    GT_ROCPROF_REGISTERS,
    GT_ROCPROF_ACCUMULATORS,
    GT_ROCPROF_UNIT_COUNT,
    GT_ROCPROF_WAVE_SIZE,
    GT_ROCPROF_GRID,                        // three, in threads
    GT_ROCPROF_BLOCK = GT_ROCPROF_GRID + 3, // three
    GT_ROCPROF_FIELD_END = GT_ROCPROF_BLOCK + 3,
};

// As rocprofiler_memory_copy_operation_t.
enum gt_rocprof_direction {
    GT_ROCPROF_HOST_TO_HOST = 1,
    GT_ROCPROF_HOST_TO_DEVICE,
    GT_ROCPROF_DEVICE_TO_HOST,
    GT_ROCPROF_DEVICE_TO_DEVICE,
};

struct gt_rocprof_process {
    struct gt_gpu_log log;
    bool has_handles;       // for its agents' ids, where the tables have their numbers
    bool is_one_of_several; // in its file
    struct gt_hsa_calls hsa_calls;
    GT_VEC(struct gt_device) agents;
    struct gt_map agent_of_id; // to an index plus one
};

struct gt_rocprof_process gt_rocprof_begin(struct gt_trace *trace);
bool gt_rocprof_has_events(const struct gt_rocprof_process *process);
void gt_rocprof_free(struct gt_rocprof_process *process);

void gt_rocprof_add_agent(struct gt_rocprof_process *process, const int64_t *fields, gt_str name);
void gt_rocprof_add_dispatch(struct gt_rocprof_process *process, const int64_t *fields,
                             gt_str name);
void gt_rocprof_add_copy(struct gt_rocprof_process *process, const int64_t *fields,
                         int64_t direction);
void gt_rocprof_add_call(struct gt_rocprof_process *process, const int64_t *fields, gt_str name);
void gt_rocprof_add_hsa_call(struct gt_rocprof_process *process, const int64_t *fields,
                             const char *name);
void gt_rocprof_add_marker(struct gt_rocprof_process *process, const int64_t *fields, gt_str name);

// Vector registers and accumulators come from one file, so they are counted together.
int64_t gt_rocprof_registers(const int64_t *fields);

// Returns false, and takes the process out of the trace, where it has neither work nor calls.
bool gt_rocprof_finish(struct gt_rocprof_process *process, const char *name, bool is_cut_short);
