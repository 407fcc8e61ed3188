// Every record that a trace can hold. docs/internals/trace-format.md explains how they are stored.
//
// A record is a type, a list of unsigned 64-bit fields and optional bytes. Its struct here gives
// the fields in order. To stay readable by every release: never renumber a type or an enum, only
// append fields, and let 0 mean "not given", which is what a reader sees for a field that was left
// out.
//
// Ids count from 1 and belong to one process. Fields marked "string" hold a string's id.
// Times are nanoseconds on the host clock (shared/base/clock.h) unless a field says otherwise.
#pragma once

#include <stddef.h>
#include <stdint.h>

enum gt_record_type {
    // Definitions, which any thread's events may refer to.
    GT_REC_STRING = 1,
    GT_REC_THREAD = 2,
    GT_REC_DEVICE = 3,
    GT_REC_QUEUE = 4,
    GT_REC_KERNEL = 5,
    GT_REC_KERNEL_FACT = 6,
    GT_REC_CLOCK = 7,
    GT_REC_NOTE = 8,
    GT_REC_FRAME = 9,
    GT_REC_SYMBOL = 10,
    GT_REC_COST = 11,
    GT_REC_MODULE_KERNEL = 12,
    GT_REC_INSTRUCTION = 13,
    GT_REC_SOURCE_FILE = 14,
    GT_REC_STACK = 15,
    GT_REC_CEILINGS = 16,
    GT_REC_MATMUL = 17,
    GT_REC_PM_SAMPLE = 18,
    GT_REC_TOTALS = 19,
    GT_REC_WORK_TOTAL = 20,
    GT_REC_WAIT_TOTAL = 21,
    GT_REC_KIND_TOTAL = 22,
    // Events, in the order in which their thread met them.
    GT_REC_CALL = 24,
    GT_REC_WORK = 25,
    GT_REC_SPAN = 26,
    GT_REC_WAIT_BEGIN = 27,
    GT_REC_WAIT = 28,
    GT_REC_RANGE_BEGIN = 29,
    GT_REC_RANGE_END = 30,
    GT_REC_STEP = 31,
    GT_REC_CAPTURE = 32,
    GT_REC_SAMPLE = 33,
    GT_REC_HOST_SAMPLE = 34,
    GT_REC_ALLOCATION = 35,
    GT_REC_BOUND = 36,
    GT_REC_TYPE_LIMIT = 48,
};

enum { GT_REC_FIELD_LIMIT = 24 };

#define GT_FIELD_COUNT(record) (sizeof(record) / sizeof(uint64_t))
#define GT_FIELDS_THROUGH(type, field) (offsetof(type, field) / sizeof(uint64_t) + 1)

enum gt_api { GT_API_UNKNOWN, GT_API_CUDA, GT_API_VULKAN, GT_API_METAL, GT_API_HIP, GT_API_COUNT };

enum gt_counter { GT_DISPATCHES, GT_COMMITS, GT_SYNCS, GT_WAITS, GT_WAIT_POINTS, GT_COUNTER_COUNT };

// What was lost. These are counted in a recording's header, which still works on a full disk.
enum gt_loss {
    GT_LOSS_RECORDS,        // records with no room, for the causes in the header's flags
    GT_LOSS_GPU_TIMES,      // times that the driver dropped, or that had no query slot
    GT_LOSS_BAD_TIMES,      // zero, reversed or impossible timestamps
    GT_LOSS_UNKNOWN_AMOUNT, // occasions on which the driver could not say how much it dropped
    GT_LOSS_UNCOUNTED,      // submissions whose dispatches could not be counted
    GT_LOSS_SAMPLES,        // program-counter samples
    GT_LOSS_KIND_COUNT,
};

// Why records, or a whole process, could not be stored.
enum gt_loss_cause {
    GT_CAUSE_DISK,
    GT_CAUSE_MAX_SIZE,
    GT_CAUSE_FILE_SIZE, // RLIMIT_FSIZE
    GT_CAUSE_DESCRIPTORS,
    GT_CAUSE_MEMORY,
    GT_CAUSE_ACCESS, // the file is gone, or closed to the process
    GT_CAUSE_INPUT_OUTPUT,
    GT_CAUSE_COUNT,
};

// ---- Definitions. A later one with the same id replaces the earlier. ----

struct gt_rec_string { // bytes: the text
    uint64_t id;
};

struct gt_rec_thread { // bytes: its name
    uint64_t tid;
};

struct gt_rec_device {
    uint64_t id, api /* gt_api */, name /* string */;
    uint64_t architecture; // 90 for sm_90
    uint64_t unit_count;   // multiprocessors; the limits below are for one of them
    uint64_t warp_size, max_threads, max_blocks, registers, shared_bytes;
    uint64_t reserved_shared_bytes; // what the driver adds to each block
    uint64_t cache_bytes;           // the whole device's last level
};

struct gt_rec_queue {
    uint64_t id, device, name /* string */;
};

struct gt_rec_shape {
    uint64_t grid[3], block[3]; // in blocks and in threads; 0 where unknown, as when indirect
    uint64_t dynamic_shared_bytes;
};

// One compiled kernel. Specialisations of a kernel share its name and have ids of their own.
struct gt_rec_kernel {
    uint64_t id, name /* string, as the driver gave it */, device;
    uint64_t module;   // the checksum of its code, where known
    uint64_t identity; // sets it apart from others of its name, alike in every run; 0 joins them
    // With `base`, the id stands for that kernel in this shape, which its work then need not give.
    uint64_t base;
    struct gt_rec_shape shape;
    uint64_t stack; // with `base`: the id also stands for this stack, as in a graph
};

enum gt_fact {
    GT_FACT_OTHER, // a driver's own statistic, known only by its name
    GT_FACT_REGISTERS,
    GT_FACT_SHARED_BYTES, // static, for each block
    GT_FACT_LOCAL_BYTES,  // for each thread: local arrays and spills together
    GT_FACT_SPILL_INSTRUCTIONS,
    GT_FACT_SPILL_BYTES,
    GT_FACT_MAX_THREADS, // in a block
    GT_FACT_SIMD_WIDTH,
    GT_FACT_COUNT,
};

struct gt_rec_kernel_fact {
    uint64_t kernel, fact /* gt_fact */, value, name /* string, for GT_FACT_OTHER */;
};

// One reading of a device's clock beside the host's. A clock has many; none replaces another.
struct gt_rec_clock {
    uint64_t id, ticks, host_ns, deviation_ns;
    uint64_t tick_fs;    // the nominal length of a tick, in femtoseconds
    uint64_t valid_bits; // ticks wrap at this width
};

enum gt_note_kind {
    GT_NOTE_INFO,        // worth knowing; nothing is missing
    GT_NOTE_NO_TIMES,    // why GPU times are missing; the counts are whole
    GT_NOTE_INCOMPLETE,  // counts may be short
    GT_NOTE_FAILED_CALL, // the driver refused a call; shown, as information, if the program failed
};

struct gt_rec_note { // bytes: one line with the cause and the fix
    uint64_t kind;
};

// One frame of a native stack. A stack's frames come together, innermost first.
struct gt_rec_frame {
    uint64_t stack, module /* string: the file's path */;
    uint64_t offset;   // the return address, as the file's own symbol table counts
    uint64_t build_id; // string: that of the file as it was loaded, in hex
};

struct gt_rec_symbol { // bytes: the function's name. Added by the packer.
    uint64_t module /* string */, offset;
    uint64_t file /* string */, line; // of the call that the function makes there
    uint64_t inline_depth; // 0 for the function itself, 1 for one inlined into it, and so on
};

enum gt_frame_kind {
    GT_FRAME_PYTHON,
    GT_FRAME_NATIVE,
    GT_FRAME_COLLECTION, // Python's garbage collector is running
    GT_FRAME_LABEL,      // never recorded: the model's stand-in for a layer or tensor in a label
    GT_FRAME_KIND_COUNT,
};

// A stack, as its innermost frame and the stack that called it. Wherever a record has a `stack`, it
// is the id of one of these or of a native stack.
struct gt_rec_stack {
    uint64_t id, parent, kind /* gt_frame_kind */;
    uint64_t function /* string */, file /* string */, line;
    uint64_t package; // string: the first part of the Python module's name
    // Where the frame enters a part of a model, such as a torch.nn.Module: its class, and the
    // attributes by which the part around it reaches it, as in "layers.3". Both are strings.
    uint64_t module_class, module_name;
    uint64_t native; // for GT_FRAME_NATIVE, the native stack that stands here
};

// What the profiler itself cost, as measured in this process.
struct gt_rec_cost {
    uint64_t api;      // gt_api
    uint64_t total_ns; // host time spent so far in the probe's own work; replaces the earlier
};

// One function's resource usage, read from its module. It applies to each kernel of that name or,
// where the kernel's module is known, of that name and module.
struct gt_rec_module_kernel {
    uint64_t module, name /* string */, registers;
    uint64_t local_bytes, spill_instructions; // UINT64_MAX where unknown
};

// One instruction that was sampled or that spills.
struct gt_rec_instruction {
    uint64_t module, function /* string */, offset;
    uint64_t file /* string */, line, is_spill, text /* string: its disassembly */;
};

// A source file as it was when the trace was made, so that a later change shows.
struct gt_rec_source_file {
    uint64_t path /* string */, size_bytes, hash;
};

// The fastest that a device was seen to go, outside the program. Added by the launcher.
struct gt_rec_ceilings {
    uint64_t device, measured_unix_s;
    uint64_t bytes_per_s, f32_flops_per_s;
    uint64_t matrix_flops_per_s; // with 16-bit operands
};

enum gt_element {
    GT_ELEMENT_UNKNOWN,
    GT_ELEMENT_F64,
    GT_ELEMENT_F32,
    GT_ELEMENT_TF32, // stored as f32, and multiplied on matrix units
    GT_ELEMENT_F16,
    GT_ELEMENT_BF16,
    GT_ELEMENT_F8,
    GT_ELEMENT_I32,
    GT_ELEMENT_I8,
    GT_ELEMENT_F4,
    GT_ELEMENT_C64, // a complex number of two f32
    GT_ELEMENT_C128,
    GT_ELEMENT_COUNT,
};

enum gt_matmul_flag {
    GT_MATMUL_SHARES_A = 1, // one A serves the whole batch
    GT_MATMUL_SHARES_B = 2,
};

// `batch` products of an M x K matrix A and a K x N matrix B.
struct gt_rec_matmul {
    uint64_t id, batch, m, n, k;
    uint64_t a_type, b_type, result_type; // gt_element
    uint64_t addend_count; // elements that are read and added: N for a bias, all for a beta
    uint64_t flags;        // gt_matmul_flag
    uint64_t next_group;   // in a grouped call, the matmul that is computed along with this one
};

enum { GT_FULL_ACTIVITY = 10000 };

// What a device's hardware counters saw in one interval, of any process's work. Added by the
// launcher, whose times for the GPU may be some microseconds off those of the spans.
struct gt_rec_pm_sample {
    uint64_t time_ns, duration_ns, device;
    uint64_t dram_bytes;           // read and written
    uint64_t tensor, instructions; // of GT_FULL_ACTIVITY, which is the peak rate
};

// ---- Totals of what a ring has dropped. The launcher adds them, and rows add up. ----

enum gt_totals_flag {
    GT_TOTALS_AT_STEP = 1,    // a step begins at `until_ns`
    GT_TOTALS_MARKED = 2,     // the program marked the steps
    GT_TOTALS_GAP = 4,        // some records were dropped before they were counted
    GT_TOTALS_BORROWED = 8,   // their last step has counted the next one's first wait point
    GT_TOTALS_EARLY = 16,     // some graph was summed before its times came
    GT_TOTALS_FEW_STEPS = 32, // after some steps, a reading held too few to be sure of them
    GT_TOTALS_ODD_APART = 64, // odd steps have rows of their own, for the reader to merge
};

// They hold the calls that began before `until_ns`, and the waits that had ended by then.
struct gt_rec_totals {
    uint64_t start_ns, until_ns, flags /* gt_totals_flag */;
    uint64_t process_count; // where they stand for several processes, which have ended
    uint64_t round_count, start_up_ns, idle_ns;
    uint64_t busy_ns, work_ns; // the union of the timed work, and its sum
    uint64_t idle_until_ns;    // where the step at `until_ns` was marked before it had work; or 0
};

struct gt_rec_work_total {
    uint64_t kind /* gt_work_kind */, name /* string */, identity /* as in gt_rec_kernel */;
    uint64_t count, size_bytes;
    uint64_t timed_count, estimated_count, total_ns, min_ns, max_ns;
};

struct gt_rec_wait_total {
    uint64_t name, caller, function, file; // strings; the last two begin the frame of its line
    uint64_t line, frame_kind /* gt_frame_kind */, is_framework;
    uint64_t count, stalled_count, total_ns, is_inferred;
};

enum gt_kind_flag {
    GT_KIND_MARKED = 1, // its label is its marks' name
    GT_KIND_PREFILL = 2,
    GT_KIND_DECODE = 4,
    GT_KIND_IN_LOOP = 8,     // it has been a part of the most frequent loop
    GT_KIND_CAME_FIRST = 16, // it came before any loop's steps, as what opens each request does
};

enum { GT_TOTAL_KIND_LIMIT = 64 };

// Bytes: pairs of 64-bit numbers, each a key of one step's dispatches and their count.
struct gt_rec_kind_total {
    uint64_t name, label /* strings */, flags /* gt_kind_flag */;
    uint64_t count, unnumbered_count, wall_ns, gpu_ns;
    // Of the steps that are neither warm-up nor cut short.
    uint64_t whole_count, whole_dispatches, least[GT_COUNTER_COUNT], worst[GT_COUNTER_COUNT];
};

// ---- Events ----

enum gt_call_kind {
    GT_CALL_COMMIT,   // hands work to the driver, and counts as a commit
    GT_CALL_TRANSFER, // a copy or fill of its own, which does not
    GT_CALL_UNSEEN,   // never recorded: the model's stand-in for a launch that the trace lacks
};

enum gt_call_flag {
    GT_CALL_HOST_TIMED = 1, // without it, time_ns only orders the call among waits and marks
    GT_CALL_GPU_TIMED = 2,  // spans are expected for its work
    GT_CALL_GRAPH = 4,      // it replays recorded work
};

// A host call that hands over work. The WORK records that follow on its thread are that work.
struct gt_rec_call {
    uint64_t time_ns, name /* string: the API function */, kind, flags, queue;
    uint64_t duration_ns;
    uint64_t correlation_id; // shared with its spans; unique in the process, or 0 where untimed
    uint64_t stack;          // also that of its work, unless that has its own
};

enum gt_work_kind {
    GT_WORK_KERNEL,
    GT_WORK_COPY,
    GT_WORK_FILL,
    GT_WORK_BATCH, // a command buffer or graph timed as a whole
    GT_WORK_PASS,  // an encoder timed as a whole
};

// Why a piece of work's time is not simply what two timestamps around it measured.
enum gt_estimate {
    GT_ESTIMATE_SHARE = 1, // it was timed with others, and has a share of their total
    GT_ESTIMATE_LATE = 2,  // one of its timestamps was taken while a kernel ran
};

struct gt_rec_work {
    uint64_t subject; // a kernel's id for GT_WORK_KERNEL, and otherwise a string
    uint64_t kind;    // gt_work_kind
    uint64_t label;   // string: the innermost debug label around it in its command buffer
    uint64_t size_bytes;
    struct gt_rec_shape shape;
    uint64_t estimate; // gt_estimate flags
    uint64_t stack;    // where it was put into its command buffer or graph
    // Evidence for a kernel's roofline.
    uint64_t bound_bytes; // of the buffer ranges that it can reach, each byte counted once
    uint64_t matmul;      // the product that it computes
    // Its place, from 1, among the kernels of the call that computes that product. Some of those
    // may only prepare or sum.
    uint64_t matmul_part;
};

// When one piece of work ran. Any thread may record it, at any later time. What it gives beyond the
// times replaces what the WORK record said. One that matches no WORK record is kept as more work.
struct gt_rec_span {
    uint64_t correlation_id; // of its call
    uint64_t position; // among the call's work, from 1; or 0 for the first of its kind and name
    uint64_t start, duration; // ticks of `clock`; or nanoseconds where that is 0, the host's
    uint64_t clock, kind, subject, queue, size_bytes;
    struct gt_rec_shape shape;
};

enum gt_wait_flag {
    GT_WAIT_SYNC = 1,       // an explicit drain of a stream, queue or device
    GT_WAIT_STALLED = 2,    // counts as a wait; every sync does
    GT_WAIT_POLLED = 4,     // a spin on a status call
    GT_WAIT_UNFINISHED = 8, // never recorded: the model's mark on a WAIT_BEGIN with no WAIT
    GT_WAIT_CANCELLED = 16, // it turned out to be no wait point, and only closes its WAIT_BEGIN
    GT_WAIT_INFERRED = 32,  // a sleep in the C library, which the completion of GPU work ended
    GT_WAIT_LATE = 64,      // on work that the thread had polled, and left running to issue more
};

// A wait point. WAIT_BEGIN has the same fields and comes before a call that may block, so that a
// hang shows; the next WAIT on the thread completes it. A poll has a WAIT alone.
struct gt_rec_wait {
    uint64_t time_ns, name /* string: the API function */, flags;
    uint64_t queue; // 0 for a whole device, or where unknown
    uint64_t stack, duration_ns;
};

enum gt_range_kind {
    GT_RANGE_USER,
    GT_RANGE_OPERATOR, // never recorded: a framework's operator in an import
    // The driver's own work, named after the API function.
    GT_RANGE_ALLOCATION, // getting or releasing memory
    GT_RANGE_LOADING,    // loading or unloading a module, or creating a pipeline
    GT_RANGE_STALL,      // an inferred sleep that is no wait point, as with later work still queued
    GT_RANGE_KIND_COUNT,
};

// A shorter driver call found its memory or code at hand, and gets no range.
enum { GT_DRIVER_RANGE_LEAST_NS = 5000 };

// Ranges with id 0 nest on their thread. Others may end on any thread.
struct gt_rec_range {
    uint64_t time_ns, id, name /* string; RANGE_BEGIN only */;
    uint64_t kind, stack; // gt_range_kind, and for a driver's range its caller; RANGE_BEGIN only
};

// A step lasts from its mark to the next one. An end mark bounds the step where no other follows.
struct gt_rec_step {
    uint64_t time_ns, is_end;
    uint64_t name; // string: that of its kind of step
};

enum gt_capture_flag { GT_CAPTURE_ON = 1, GT_CAPTURE_SAMPLED = 2 };

// Timing was turned on or off. It is off until the first of these.
struct gt_rec_capture {
    uint64_t time_ns, flags;
};

// Program-counter samples at one instruction with one stall reason. Repeats add up.
struct gt_rec_sample {
    uint64_t module, function /* string */, offset, reason /* string */, count;
};

// Where a thread was, in a stretch with no GPU call. Another thread records it.
struct gt_rec_host_sample {
    uint64_t time_ns, tid, stack;
};

enum gt_memory_kind {
    GT_MEMORY_DEVICE, // the GPU's own, or unified memory
    GT_MEMORY_HOST,   // the host's, pinned or made visible to the GPU
    GT_MEMORY_KIND_COUNT,
};

enum gt_memory_role {
    GT_MEMORY_PLAIN,
    GT_MEMORY_POOLED,  // it lies in a reserve
    GT_MEMORY_RESERVE, // all that a pool holds, used or not
    GT_MEMORY_MISSED,  // no memory: it says that some allocations were not seen
    GT_MEMORY_ROLE_COUNT,
};

// Memory was allocated, in place of any that `handle` stood for; or, with no size, that was
// released. A capture begins by repeating the record of each live allocation, time and all.
struct gt_rec_allocation {
    uint64_t time_ns, handle, size_bytes;
    uint64_t kind /* gt_memory_kind */, device, name /* string: the API function */, stack;
    uint64_t role; // gt_memory_role
};

// The GPU's time from before some untimed commits on one queue until after them. They are the first
// at or after `time_ns`. Any thread may record it, at any later time.
struct gt_rec_bound {
    uint64_t time_ns, duration_ns, queue;
    uint64_t commit_count; // 0 where it is a further part of a commit that has a bound
    uint64_t is_exact;     // the work came in one piece, so the time holds no wait for the host
};

_Static_assert(GT_FIELD_COUNT(struct gt_rec_kind_total) <= GT_REC_FIELD_LIMIT,
               "the widest record fits");
