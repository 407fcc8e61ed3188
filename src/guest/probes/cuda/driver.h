// Finds the driver in the process, hooks it, and keeps the functions that the probe itself calls.
#pragma once

#include "guest/probes/common/redirect.h"

#include <cuda.h>

struct gt_cuda_node_parameters { // the start of CUgraphNodeParams, which older headers lack
    CUgraphNodeType type;
    int reserved[3];
    union {
        CUDA_KERNEL_NODE_PARAMS_v2 kernel;
        CUgraph child;
    };
};

// The unwrapped functions. One that this driver lacks fails with CUDA_ERROR_NOT_SUPPORTED.
struct gt_cuda_functions {
    CUresult (*driver_version)(int *);
    CUresult (*error_name)(CUresult, const char **);
    CUresult (*error_text)(CUresult, const char **);
    CUresult (*device_count)(int *);
    CUresult (*device_name)(char *, int, CUdevice);
    CUresult (*device_uuid)(CUuuid *, CUdevice);
    CUresult (*device_attribute)(int *, CUdevice_attribute, CUdevice);
    CUresult (*current_context)(CUcontext *);
    CUresult (*current_device)(CUdevice *);
    CUresult (*stream_device)(CUstream, CUdevice *);
    CUresult (*stream_id)(CUstream, unsigned long long *);
    CUresult (*stream_flags)(CUstream, unsigned *);
    CUresult (*stream_is_capturing)(CUstream, CUstreamCaptureStatus *);
    // The nodes that a capture's next one depends on; the second is for drivers before 12.3.
    CUresult (*capture_edges)(CUstream, CUstreamCaptureStatus *, cuuint64_t *, CUgraph *,
                              const CUgraphNode **, const void **, size_t *);
    CUresult (*capture_nodes)(CUstream, CUstreamCaptureStatus *, cuuint64_t *, CUgraph *,
                              const CUgraphNode **, size_t *);
    CUresult (*stream_query)(CUstream);
    CUresult (*event_query)(CUevent);
    CUresult (*event_create)(CUevent *, unsigned);
    CUresult (*event_record)(CUevent, CUstream);
    CUresult (*event_elapsed)(float *, CUevent, CUevent);
    CUresult (*context_id)(CUcontext, unsigned long long *);
    CUresult (*exchange_capture_mode)(CUstreamCaptureMode *);
    CUresult (*pointer_attributes)(unsigned, CUpointer_attribute *, void **, CUdeviceptr);
    CUresult (*pool_attribute)(CUmemoryPool, CUmemPool_attribute, void *);
    CUresult (*graph_memory_attribute)(CUdevice, CUgraphMem_attribute, void *);
    CUresult (*primary_state)(CUdevice, unsigned *, int *);
    CUresult (*primary_retain)(CUcontext *, CUdevice);
    CUresult (*primary_release)(CUdevice);
    CUresult (*function_name)(const char **, CUfunction);
    CUresult (*function_attribute)(int *, CUfunction_attribute, CUfunction);
    CUresult (*kernel_name)(const char **, CUkernel);
    CUresult (*kernel_library)(CUlibrary *, CUkernel);
    CUresult (*kernel_attribute)(int *, CUfunction_attribute, CUkernel, CUdevice);
    CUresult (*graph_flags)(CUgraphExec, cuuint64_t *);
    CUresult (*graph_nodes)(CUgraph, CUgraphNode *, size_t *);
    CUresult (*node_type)(CUgraphNode, CUgraphNodeType *);
    CUresult (*node_kernel)(CUgraphNode, CUDA_KERNEL_NODE_PARAMS_v2 *);
    CUresult (*node_child)(CUgraphNode, CUgraph *);
};

extern struct gt_cuda_functions gt_cuda;
extern bool gt_cuda_gives_names; // drivers before 12.3 cannot name a function

extern bool gt_cuda_launches_block; // CUDA_LAUNCH_BLOCKING is in force

// Call for each loaded libcuda, with the loader's lock held. Returns 1 where it is newly hooked, 0,
// or a negative errno.
int gt_cuda_driver_hook(const struct gt_loaded *library);
bool gt_cuda_driver_is_hooked(void);

// The driver was loaded before the probe, whose `attach` has checked for missed calls.
void gt_cuda_driver_was_checked(void);
void gt_cuda_note_missed_calls(void);

// The newest version of the API that the program has asked for, as in CUDA_VERSION; or 0.
int gt_cuda_version_asked(void);

// Call before recording anything. The program's cuInit normally gets there first.
void gt_cuda_driver_start(void);
bool gt_cuda_driver_has_started(void);
void gt_cuda_driver_forked(void);

// Hooks the driver and CUPTI where they have been loaded since the last call.
void gt_cuda_hook_new_libraries(void);
