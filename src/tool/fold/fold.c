#include "tool/fold/fold.h"

#include "tool/analyse/totals.h"
#include "tool/base/file.h"
#include "tool/model/build.h"
#include "tool/read/native/assemble.h"
#include "tool/read/native/enrich.h"
#include "tool/read/native/raw.h"
#include "tool/read/native/totals.h"

#include <errno.h>
#include <sys/file.h>
#include <unistd.h>

// A reading takes about five times its bytes in memory. It goes on past what it drops, so that the
// finder sees whole steps there, and so that late GPU times are in it.
enum { BATCH_BYTES = 8 << 20, LOOKAHEAD_BYTES = 1 << 20 };

struct gt_fold {
    const char *folder;
    struct gt_ring_limits limits;
    struct gt_fold_link *link;
    struct gt_sink *enricher; // it lasts, so that each library's symbols are read once
    struct gt_ring_survey survey;
};

struct gt_fold *gt_fold_new(const char *folder, struct gt_ring_limits limits,
                            struct gt_fold_link *link) {
    struct gt_fold *fold = gt_alloc(1, sizeof *fold);
    *fold = (struct gt_fold){folder, limits, link, gt_enricher_new(NULL, NULL), {0}};
    return fold;
}

void gt_fold_free(struct gt_fold *fold) {
    gt_enricher_free(fold->enricher);
    free(fold);
}

static char *recording_of(const struct gt_fold *fold, const struct gt_ring_file *file) {
    return gt_format("%s/%.*s", fold->folder, (int)file->parsed.stem_length, file->name);
}

static bool are_siblings(const struct gt_ring_file *a, const struct gt_ring_file *b) {
    return gt_ring_file_is_of(a, b->name, b->parsed.stem_length);
}

// A file that is dealt with loses its name in the survey.
static void drop(const struct gt_fold *fold, struct gt_ring_file *file) {
    char *path = gt_format("%s/%s", fold->folder, file->name);
    unlink(path);
    free(path);
    file->name[0] = '\0';
}

// Adds the process to the trace, with totals even if it had none. NULL where it gave no work.
static struct gt_process *read_process(struct gt_fold *fold, struct gt_trace *trace,
                                       const char *recording, struct gt_raw_options options,
                                       struct gt_process_info *info) {
    size_t count = trace->processes.count;
    fold->link->reading_count++;
    int descriptor = gt_raw_open(recording, NULL);
    if (descriptor < 0)
        return NULL;
    struct gt_sink *assembler = gt_assembler_new(trace);
    gt_enricher_redirect(fold->enricher, assembler);
    if (gt_raw_read_header(descriptor, recording, info, NULL) == 0)
        gt_raw_read(descriptor, recording, &options, fold->enricher, NULL);
    gt_assembler_finish(assembler);
    close(descriptor);
    return trace->processes.count > count ? *GT_LAST(&trace->processes) : NULL;
}

// Some due segments of one process, and how far to read for them.
struct batch {
    struct gt_ring_file *first, *last_due;
    struct gt_raw_options options;
    bool has_plenty; // of later segments, so that all which is read may be folded
};

static struct batch choose_batch(const struct gt_ring_survey *survey, struct gt_ring_file *first) {
    struct batch batch = {
        first, first, {.is_for_totals = true, .exit_reason = GT_EXIT_REASON_RUNNING}, false};
    uint64_t due_bytes = 0, ahead_bytes = 0, later_bytes = 0;
    for (struct gt_ring_file *file = first; file < survey->items + survey->count; file++) {
        if (!are_siblings(file, first))
            continue;
        if (ahead_bytes >= LOOKAHEAD_BYTES) {
            later_bytes += file->size_bytes;
            continue;
        }
        if (file < survey->items + survey->due_count && !file->is_last && due_bytes < BATCH_BYTES) {
            batch.last_due = file;
            due_bytes += file->size_bytes;
        } else {
            ahead_bytes += file->size_bytes;
        }
        batch.options.last_segment = file->is_last ? 0 : file->parsed.number;
        batch.options.window.until_ns = file->is_last ? 0 : file->end_ns;
    }
    batch.has_plenty = later_bytes >= 2 * ahead_bytes;
    return batch;
}

// Returns how many files that was.
static int drop_batch(const struct gt_fold *fold, const struct batch *batch) {
    struct gt_ring_file model = *batch->first;
    int count = 0;
    for (struct gt_ring_file *file = batch->first; file <= batch->last_due; file++) {
        if (are_siblings(file, &model)) {
            drop(fold, file);
            count++;
        }
    }
    return count;
}

// The process's totals, up to `until_ns` at least.
static struct gt_totals totals_of_batch(struct gt_trace *trace, const struct gt_process *process,
                                        const struct batch *batch, int64_t until_ns) {
    enum { DOUBTFUL_STEP_COUNT = 4 }; // at a reading's end
    struct gt_steps steps;
    gt_steps_find(trace, process, NULL, &steps);
    // What is left unfolded is read again. Timed work waits for its times.
    for (size_t i = 0; batch->has_plenty && i + DOUBTFUL_STEP_COUNT <= steps.count; i++) {
        const struct gt_step *step = &steps.items[i];
        until_ns = GT_MAX(until_ns, step->start_ns);
        if (gt_step_awaits_times(process, step))
            break;
    }
    struct gt_totals totals =
        gt_totals_up_to(trace, process, &steps, gt_cut_from(process, &steps, until_ns));
    gt_steps_free(&steps);
    return totals;
}

// When a process that has given the GPU no work yet began; or 0.
static uint64_t start_of_workless(const char *recording) {
    struct gt_process_info info = {0};
    int descriptor = gt_raw_open(recording, NULL);
    if (descriptor < 0)
        return 0;
    gt_raw_read_header(descriptor, recording, &info, NULL);
    close(descriptor);
    for (size_t i = 0; i < GT_COUNT_OF(info.counters); i++)
        if (info.counters[i])
            return 0;
    return info.start_ns;
}

// Sums a batch into `totals`. Returns false where the recording's own need no change.
static bool sum_batch(struct gt_fold *fold, struct gt_trace *trace, const char *recording,
                      const struct batch *batch, struct gt_totals *totals) {
    struct gt_totals_file file;
    gt_totals_file_load(recording, &file);
    free(file.data);
    uint64_t until_ns = batch->last_due->end_ns + GT_HANDOVER_NS;
    if (file.run.until_ns >= until_ns)
        return false;
    uint64_t start_ns = start_of_workless(recording);
    if (start_ns) {
        totals->run = (struct gt_rec_totals){.start_ns = start_ns,
                                             .until_ns = until_ns,
                                             .flags = GT_TOTALS_AT_STEP,
                                             .start_up_ns = until_ns - start_ns};
        return true;
    }
    struct gt_process *process =
        read_process(fold, trace, recording, batch->options, &(struct gt_process_info){0});
    if (process)
        *totals = totals_of_batch(trace, process, batch, (int64_t)until_ns);
    return process;
}

// Folds and drops a batch, from `first` on. Returns its count, or a negative errno.
static int fold_segments(struct gt_fold *fold, struct gt_ring_file *first) {
    struct batch batch = choose_batch(&fold->survey, first);
    char *recording = recording_of(fold, first);
    struct gt_trace *trace = gt_trace_new();
    struct gt_totals totals = {0};
    int result = sum_batch(fold, trace, recording, &batch, &totals)
                     ? gt_totals_file_save(recording, trace, &totals)
                     : 0;
    // On a full disk, only dropping makes room for the totals. Without them, a reader sees the gap.
    bool is_full = result == -ENOSPC || result == -EDQUOT;
    if (result == 0 || is_full)
        result = drop_batch(fold, &batch);
    if (is_full)
        gt_totals_file_save(recording, trace, &totals);
    gt_totals_free(&totals);
    gt_trace_free(trace);
    free(recording);
    return result;
}

static struct gt_totals totals_of_all(struct gt_trace *trace, const struct gt_process *process) {
    struct gt_steps steps;
    gt_steps_find(trace, process, NULL, &steps);
    struct gt_cut cut = {process->end_ns + 1, steps.source == GT_STEPS_RUN ? 0 : steps.count,
                         false};
    struct gt_totals totals = gt_totals_up_to(trace, process, &steps, cut);
    gt_steps_free(&steps);
    return totals;
}

// In another pid namespace a live process can look ended. It still holds its file's lock.
static bool may_absorb(const struct gt_fold *fold, const char *recording) {
    struct gt_process_info info = {0};
    int descriptor = gt_raw_open(recording, NULL);
    if (descriptor < 0)
        return true;
    bool is_held = flock(descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    int result = gt_raw_read_header(descriptor, recording, &info, NULL);
    close(descriptor);
    // A file with no header shows that a process went unrecorded.
    return result == 0 && !is_held && info.pid != fold->link->spared_pid;
}

// All the ended processes whose files are gone, as one.
struct ended {
    struct gt_trace *trace;
    struct gt_recording_header header;
    struct gt_totals totals;
};

static void absorb(struct gt_fold *fold, struct ended *ended, const char *recording) {
    struct gt_process_info info = {0};
    struct gt_raw_options options = {.is_for_totals = true, .exit_reason = GT_EXIT_REASON_EXITED};
    struct gt_process *process = read_process(fold, ended->trace, recording, options, &info);
    struct gt_recording_header *header = &ended->header;
    if (!process)
        return;
    if (!header->start_ns) {
        header->start_ns = info.start_ns;
        header->start_unix_ns = info.start_unix_ns;
        memcpy(header->host, info.host, sizeof header->host);
        memcpy(header->program, info.program, sizeof header->program);
    }
    header->end_ns = GT_MAX(header->end_ns, (uint64_t)GT_MAX(process->end_ns, 0));
    // It has ended normally only if they all have.
    header->flags = (header->flags | (uint32_t)(info.flags & ~(uint64_t)GT_RECORDING_ENDED)) &
                    ~(info.flags & GT_RECORDING_ENDED ? 0U : GT_RECORDING_ENDED);
    for (size_t i = 0; i < GT_COUNT_OF(info.counters); i++) {
        header->counters[i] += info.counters[i];
        header->losses[i] += info.losses[i];
    }
    struct gt_totals totals = totals_of_all(ended->trace, process);
    totals.run.process_count = GT_MAX(totals.run.process_count, 1U);
    gt_totals_add(ended->trace, &ended->totals, &totals);
    gt_totals_free(&totals);
    gt_trace_remove_process(ended->trace, process);
}

// The header's file is written before the totals replace theirs, so that a full disk changes
// neither.
static int save_ended(const struct ended *ended, const char *recording) {
    struct gt_output output;
    int result = gt_output_open(&output, recording, GT_MODE_PRIVATE, NULL);
    if (result < 0)
        return result;
    bool is_written =
        fwrite(&ended->header, sizeof ended->header, 1, output.stream) && !fflush(output.stream);
    result = is_written ? gt_totals_file_save(recording, ended->trace, &ended->totals) : -ENOSPC;
    if (result == 0)
        return gt_output_commit(&output, NULL);
    gt_output_discard(&output);
    return result;
}

static void drop_process(const struct gt_fold *fold, struct gt_ring_file *last) {
    char *recording = recording_of(fold, last),
         *totals = gt_format("%s" GT_TOTALS_SUFFIX, recording);
    unlink(recording);
    unlink(totals);
    drop(fold, last);
    free(totals);
    free(recording);
}

// All that is left of the due files by now is each ended process's last.
static int fold_processes(struct gt_fold *fold) {
    struct ended ended = {
        .trace = gt_trace_new(),
        .header = {.version = GT_FORMAT_VERSION,
                   .header_bytes = sizeof ended.header,
                   .rank = -1,
                   .flags = GT_RECORDING_ENDED | GT_RECORDING_EXCERPT | GT_RECORDING_RECENT}};
    memcpy(ended.header.magic, GT_RECORDING_MAGIC, sizeof ended.header.magic);
    char *path = gt_format("%s/" GT_ENDED_RECORDING, fold->folder);
    GT_VEC(struct gt_ring_file *) absorbed = {0};
    for (size_t i = 0; i < fold->survey.due_count; i++) {
        struct gt_ring_file *file = &fold->survey.items[i];
        char *recording = recording_of(fold, file);
        if (file->name[0] && may_absorb(fold, recording)) {
            if (!absorbed.count)
                absorb(fold, &ended, path);
            absorb(fold, &ended, recording);
            GT_PUSH(&absorbed, file);
        }
        free(recording);
    }
    // No one call both saves the totals and drops the files, so in between they bear a warning.
    size_t note_count = ended.trace->notes.count;
    gt_trace_note(ended.trace, GT_NOTE_INCOMPLETE,
                  "some ended processes may be counted twice, as folding them was interrupted");
    bool has_totals = ended.totals.run.process_count;
    int result = has_totals ? save_ended(&ended, path) : 0;
    for (; result >= 0 && (size_t)result < absorbed.count; result++)
        drop_process(fold, absorbed.items[result]);
    ended.trace->notes.count = note_count;
    if (has_totals && result >= 0)
        gt_totals_file_save(path, ended.trace, &ended.totals);
    GT_VEC_FREE(&absorbed);
    gt_totals_free(&ended.totals);
    gt_trace_free(ended.trace);
    free(path);
    return result;
}

int gt_fold_due(struct gt_fold *fold) {
    gt_ring_survey(fold->folder, fold->limits, &fold->survey);
    int count = 0, result = 0;
    for (size_t i = 0; i < fold->survey.due_count && result >= 0; i++) {
        struct gt_ring_file *file = &fold->survey.items[i];
        if (file->name[0] && !file->is_last)
            count += result = fold_segments(fold, file);
    }
    if (result >= 0 && fold->survey.due_count)
        count += result = fold_processes(fold);
    free(fold->survey.items);
    return result < 0 ? result : count;
}
