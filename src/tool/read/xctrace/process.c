#include "tool/read/xctrace/process.h"

#include "tool/base/map.h"
#include "tool/model/build.h"

#include <ctype.h>
#include <string.h>

enum { SPILL_NOTES_MAX = 5 };

struct buffer { // a command buffer
    int64_t commit_ns;
    bool is_commit_exact, is_committed, has_encoder, has_work;
    uint32_t thread, call;
};

struct encoder {
    gt_str label;
    uint64_t channels; // a bit for each queue on which a piece of it has run
    uint32_t kernel;   // the one shader seen in it; GT_NONE for none
    bool has_several_kernels;
};

struct builder {
    struct gt_trace *trace;
    struct gt_process *process;
    const struct gt_metal_tables *tables;
    struct gt_map buffer_ids, encoder_ids, threads, devices, queues, kernels; // to an index plus 1
    GT_VEC(struct buffer) buffers;
    GT_VEC(struct encoder) encoders;
    int64_t interval_count, encoder_count, untimed_buffer_count;
};

static bool is_ours(const struct builder *builder, const struct gt_metal_row *row) {
    return row->pid == builder->process->pid;
}

static bool is_timed(const struct gt_metal_row *row) {
    return row->start_ns != GT_UNKNOWN && row->duration_ns != GT_UNKNOWN;
}

static int64_t end_of(const struct gt_metal_row *row) {
    return row->start_ns + GT_MAX(row->duration_ns, 0);
}

static struct buffer *buffer_of(struct builder *builder, uint64_t id) {
    uint64_t *slot = gt_map_at(&builder->buffer_ids, id);
    if (!*slot) {
        GT_PUSH(&builder->buffers,
                (struct buffer){.commit_ns = GT_UNKNOWN, .thread = GT_NONE, .call = GT_NONE});
        *slot = builder->buffers.count;
    }
    return &builder->buffers.items[*slot - 1];
}

static struct encoder *encoder_of(struct builder *builder, uint64_t id) {
    uint64_t *slot = gt_map_at(&builder->encoder_ids, id);
    if (!*slot) {
        GT_PUSH(&builder->encoders, (struct encoder){.kernel = GT_NONE});
        *slot = builder->encoders.count;
    }
    return &builder->encoders.items[*slot - 1];
}

static uint32_t thread_of(struct builder *builder, int64_t tid, gt_str name) {
    uint64_t *slot = gt_map_at(&builder->threads, (uint64_t)tid);
    if (!*slot) {
        GT_PUSH(&builder->process->threads, (struct gt_thread){tid, name});
        *slot = builder->process->threads.count;
    }
    return (uint32_t)*slot - 1;
}

static uint32_t queue_of(struct builder *builder, const struct gt_metal_row *row) {
    struct gt_process *process = builder->process;
    uint64_t *device = gt_map_at(&builder->devices, row->device);
    if (!*device) {
        GT_PUSH(&process->devices, (struct gt_device){.api = GT_API_METAL, .name = row->device});
        *device = process->devices.count;
    }
    uint64_t *queue = gt_map_at(&builder->queues, *device << 32 | row->channel);
    if (!*queue) {
        GT_PUSH(&process->queues,
                (struct gt_queue){.device = (uint32_t)*device - 1, .name = row->channel});
        *queue = process->queues.count;
    }
    return (uint32_t)*queue - 1;
}

// Host rows can be missing, so a command buffer is known from any table that names it.
static void take_host_rows(struct builder *builder, enum gt_metal_table table) {
    GT_EACH (row, &builder->tables->of[table].rows) {
        if (!is_ours(builder, row) || row->start_ns == GT_UNKNOWN)
            continue;
        uint32_t thread = thread_of(builder, row->tid, row->thread);
        if (row->buffer) {
            struct buffer *buffer = buffer_of(builder, row->buffer);
            buffer->commit_ns = GT_MAX(buffer->commit_ns, end_of(row));
            buffer->thread = thread;
            buffer->is_committed |= table == GT_METAL_SUBMISSIONS;
            buffer->has_encoder |= table == GT_METAL_ENCODERS;
        }
        if (table != GT_METAL_ENCODERS)
            continue;
        if (row->encoder)
            encoder_of(builder, row->encoder)->label = row->label;
        char *name = gt_format("encode %s", gt_text_of(builder->trace, row->label));
        gt_process_add_range(builder->process,
                             (struct gt_range){.start_ns = row->start_ns,
                                               .duration_ns = end_of(row) - row->start_ns,
                                               .thread = thread,
                                               .name = gt_trace_text(builder->trace, name)});
        free(name);
    }
}

// Derives commit times: each GPU interval of a command buffer states its latency from the commit.
static void find_commits(struct builder *builder) {
    GT_EACH (row, &builder->tables->of[GT_METAL_GPU].rows) {
        if (!is_ours(builder, row) || !row->buffer)
            continue;
        struct buffer *buffer = buffer_of(builder, row->buffer);
        buffer->is_committed = buffer->has_work = true;
        if (buffer->is_commit_exact || row->start_ns == GT_UNKNOWN)
            continue;
        buffer->is_commit_exact = row->latency_ns != GT_UNKNOWN;
        if (buffer->is_commit_exact || buffer->commit_ns == GT_UNKNOWN)
            buffer->commit_ns = row->start_ns - GT_MAX(row->latency_ns, 0);
    }
    GT_EACH (row, &builder->tables->of[GT_METAL_COMPLETIONS].rows) {
        if (gt_map_find(&builder->buffer_ids, row->buffer)) {
            buffer_of(builder, row->buffer)->is_committed = true;
            builder->process->end_ns = GT_MAX(builder->process->end_ns, row->start_ns);
        }
    }
}

static void add_commits(struct builder *builder) {
    // With no table that could show a commit, all that was encoded is taken to have been committed.
    bool can_tell = builder->tables->present &
                    (1U << GT_METAL_GPU | 1U << GT_METAL_SUBMISSIONS | 1U << GT_METAL_COMPLETIONS);
    gt_str name = gt_trace_text(builder->trace, "commit");
    uint32_t thread = builder->process->threads.count ? 0 : GT_NONE;
    GT_EACH (buffer, &builder->buffers) {
        if (can_tell && !buffer->is_committed)
            continue;
        if (buffer->thread != GT_NONE)
            thread = buffer->thread;
        else if (thread == GT_NONE)
            thread = thread_of(builder, builder->process->pid, 0);
        builder->untimed_buffer_count += buffer->has_encoder && !buffer->has_work;
        struct gt_call_site site = {.kind = GT_CALL_COMMIT, .thread = thread, .name = name};
        buffer->call =
            gt_process_add_call(builder->process, &site, GT_MAX(buffer->commit_ns, 0), 0,
                                GT_CALL_HOST_TIMED | (buffer->has_work ? GT_CALL_GPU_TIMED : 0));
    }
}

// The GPU table's label is "BUFFER:ENCODER", and a buffer's default label says nothing.
static gt_str encoder_label_of(struct gt_trace *trace, gt_str joined) {
    static const char unnamed[] = "Command Buffer ";
    const char *text = gt_text_of(trace, joined), *colon = strchr(text, ':');
    if (colon && strncmp(text, unnamed, sizeof unnamed - 1) == 0)
        return gt_trace_text(trace, colon + 1);
    return joined ? joined : gt_trace_text(trace, "encoder");
}

static uint32_t call_of(struct builder *builder, const struct gt_metal_row *row) {
    return row->buffer ? buffer_of(builder, row->buffer)->call : GT_NONE;
}

// The system may interrupt an encoder. Its later intervals are named as resumed, so that its own
// name counts each encoder once.
static void add_passes(struct builder *builder) {
    struct gt_trace *trace = builder->trace;
    GT_EACH (row, &builder->tables->of[GT_METAL_GPU].rows) {
        if (!is_ours(builder, row))
            continue;
        struct encoder unknown = {0};
        struct encoder *encoder = row->encoder ? encoder_of(builder, row->encoder) : &unknown;
        if (!encoder->label)
            encoder->label = encoder_label_of(trace, row->label);
        struct gt_work_site site = {.kind = GT_WORK_PASS,
                                    .kernel = GT_NONE,
                                    .name = encoder->label,
                                    .queue = queue_of(builder, row)};
        uint64_t channel = UINT64_C(1) << site.queue % 64;
        if (encoder->channels & channel) {
            char *name = gt_format("%s (resumed)", gt_text_of(trace, encoder->label));
            site.name = gt_trace_text(trace, name);
            free(name);
        }
        builder->encoder_count += !encoder->channels;
        builder->interval_count++;
        encoder->channels |= channel;
        uint32_t call = call_of(builder, row);
        builder->process->losses[GT_LOSS_BAD_TIMES] += !is_timed(row);
        if (is_timed(row) || call != GT_NONE)
            gt_process_add_work(builder->process, &site, call,
                                is_timed(row) ? row->start_ns : GT_UNKNOWN, row->duration_ns);
    }
}

// "rms_norm" for "rms_norm (19)", whose number is its pipeline's.
static uint32_t kernel_of(struct builder *builder, gt_str label, uint32_t device) {
    const char *text = gt_text_of(builder->trace, label), *open = strrchr(text, '(');
    if (open && open > text && open[-1] == ' ' && isdigit((unsigned char)open[1]))
        label = gt_trace_text_sized(builder->trace, text, (size_t)(open - text) - 1);
    uint64_t *slot = gt_map_at(&builder->kernels, (uint64_t)device << 32 | label);
    if (!*slot)
        *slot = gt_process_add_kernel(builder->process, label, device) + 1;
    return (uint32_t)*slot - 1;
}

// Shader rows carry no ids, so each is assigned to the GPU interval that was running on its
// channel.
static void add_shaders(struct builder *builder) {
    const struct gt_metal_rows *pieces = &builder->tables->of[GT_METAL_GPU];
    struct gt_map running = {0}; // from a queue to the index of its latest piece
    size_t next = 0;
    GT_EACH (row, &builder->tables->of[GT_METAL_SHADERS].rows) {
        if (!is_ours(builder, row) || !is_timed(row) || !row->label)
            continue;
        for (; next < pieces->rows.count && pieces->rows.items[next].start_ns < end_of(row); next++)
            if (is_ours(builder, &pieces->rows.items[next]) && is_timed(&pieces->rows.items[next]))
                *gt_map_at(&running, queue_of(builder, &pieces->rows.items[next])) = next;
        struct gt_work_site site = {.kind = GT_WORK_KERNEL, .queue = queue_of(builder, row)};
        site.kernel =
            kernel_of(builder, row->label, builder->process->queues.items[site.queue].device);
        const uint64_t *index = gt_map_find(&running, site.queue);
        const struct gt_metal_row *piece = index ? &pieces->rows.items[*index] : NULL;
        if (!piece || end_of(piece) <= row->start_ns) {
            gt_process_add_work(builder->process, &site, GT_NONE, row->start_ns, row->duration_ns);
            continue;
        }
        int64_t start_ns = GT_MAX(row->start_ns, piece->start_ns);
        gt_process_add_work(builder->process, &site, call_of(builder, piece), start_ns,
                            GT_MIN(end_of(row), end_of(piece)) - start_ns);
        if (piece->encoder) {
            struct encoder *encoder = encoder_of(builder, piece->encoder);
            encoder->has_several_kernels |=
                encoder->kernel != GT_NONE && encoder->kernel != site.kernel;
            encoder->kernel = site.kernel;
        }
    }
    gt_map_free(&running);
}

struct spill {
    int64_t most_bytes, count;
    gt_str label;
};

static int compare_spills(const void *first, const void *second) {
    const struct spill *a = first, *b = second;
    return a->most_bytes != b->most_bytes ? GT_ORDER(b->most_bytes, a->most_bytes)
                                          : GT_ORDER(a->label, b->label);
}

// A spill names its encoder, which tells the shader only where the encoder ran just one.
static void add_spills(struct builder *builder) {
    GT_VEC(struct spill) spills = {0};
    struct gt_map labels = {0};
    GT_EACH (row, &builder->tables->of[GT_METAL_SPILLS].rows) {
        if (!is_ours(builder, row) || row->spilled_bytes <= 0)
            continue;
        const struct encoder *encoder = encoder_of(builder, row->encoder);
        if (encoder->kernel != GT_NONE && !encoder->has_several_kernels) {
            int64_t *facts = builder->process->kernels.items[encoder->kernel].facts;
            facts[GT_FACT_SPILL_BYTES] = GT_MAX(facts[GT_FACT_SPILL_BYTES], row->spilled_bytes);
        }
        uint64_t *slot = gt_map_at(&labels, encoder->label);
        *slot = *slot ? *slot : labels.count;
        if (*slot - 1 >= spills.count)
            GT_PUSH(&spills, (struct spill){.label = encoder->label});
        struct spill *spill = &spills.items[*slot - 1];
        spill->most_bytes = GT_MAX(spill->most_bytes, row->spilled_bytes);
        spill->count++;
    }
    GT_SORT(&spills, compare_spills);
    for (size_t i = 0; i < GT_MIN(spills.count, SPILL_NOTES_MAX); i++) {
        const struct spill *spill = &spills.items[i];
        gt_trace_note(builder->trace, GT_NOTE_INFO,
                      "a shader in %s spills registers: up to %s bytes, in %s event%s",
                      spill->label ? gt_text_of(builder->trace, spill->label) : "some encoder",
                      gt_show_count(spill->most_bytes).text, gt_show_count(spill->count).text,
                      gt_plural(spill->count));
    }
    if (spills.count > SPILL_NOTES_MAX)
        gt_trace_note(builder->trace, GT_NOTE_INFO, "shaders spill less in %zu more encoder%s",
                      spills.count - SPILL_NOTES_MAX,
                      gt_plural((int64_t)spills.count - SPILL_NOTES_MAX));
    gt_map_free(&labels);
    GT_VEC_FREE(&spills);
}

static void note_limits(const struct builder *builder) {
    if (builder->interval_count)
        gt_trace_note(builder->trace, GT_NOTE_INFO,
                      "Instruments timed %s encoder%s in %s interval%s; it records no dispatches, "
                      "syncs or waits, so those are unknown",
                      gt_show_count(builder->encoder_count).text, gt_plural(builder->encoder_count),
                      gt_show_count(builder->interval_count).text,
                      gt_plural(builder->interval_count));
    if (builder->interval_count && builder->untimed_buffer_count)
        gt_trace_note(builder->trace, GT_NOTE_INFO,
                      "Instruments has no GPU interval for %s of the command buffers; they count "
                      "as commits only",
                      gt_show_count(builder->untimed_buffer_count).text);
    if (builder->process->kernels.count)
        gt_trace_note(builder->trace, GT_NOTE_INFO,
                      "kernel times come from the Shader Timeline, which samples: a kernel's count "
                      "is that of its sampled intervals, not of its dispatches");
}

void gt_metal_build_process(struct gt_trace *trace, struct gt_process *process,
                            const struct gt_metal_tables *tables) {
    struct builder builder = {.trace = trace, .process = process, .tables = tables};
    take_host_rows(&builder, GT_METAL_ENCODERS);
    take_host_rows(&builder, GT_METAL_SUBMISSIONS);
    find_commits(&builder);
    add_commits(&builder);
    if (tables->present &
        (1U << GT_METAL_GPU | 1U << GT_METAL_ENCODERS | 1U << GT_METAL_SUBMISSIONS))
        process->totals[GT_COMMITS] = (int64_t)process->calls.count;
    add_passes(&builder);
    add_shaders(&builder);
    add_spills(&builder);
    note_limits(&builder);
    gt_process_finish(process);
    if (process->works.count && process->start_ns != GT_UNKNOWN)
        GT_PUSH(&process->captures, (struct gt_capture){process->start_ns, process->end_ns, false});

    gt_map_free(&builder.buffer_ids);
    gt_map_free(&builder.encoder_ids);
    gt_map_free(&builder.threads);
    gt_map_free(&builder.devices);
    gt_map_free(&builder.queues);
    gt_map_free(&builder.kernels);
    GT_VEC_FREE(&builder.buffers);
    GT_VEC_FREE(&builder.encoders);
}
