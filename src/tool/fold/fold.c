#include "tool/fold/fold.h"

#include "shared/base/hash.h"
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

// However little they hold, no more segments wait: a reader opens them all, and macOS allows 256.
enum { BATCH_SEGMENT_COUNT = 160 };

// The finder needs some steps to know a loop again, and many to be sure that they are not the
// layers of a few larger ones. Segments that are only old wait for that, until they fill a batch.
enum { KEPT_STEP_COUNT = 8, SURE_STEP_COUNT = 512 };

struct gt_fold {
    const char *folder;
    struct gt_ring_limits limits;
    struct gt_fold_link *link;
    struct gt_sink *enricher; // it lasts, so that each library's symbols are read once
    struct gt_ring_survey survey;
    uint64_t held_hash; // of the last survey, if no segment in it could be folded
};

struct gt_fold *gt_fold_new(const char *folder, struct gt_ring_limits limits,
                            struct gt_fold_link *link) {
    struct gt_fold *fold = gt_alloc(1, sizeof *fold);
    *fold = (struct gt_fold){folder, limits, link, gt_enricher_new(NULL, NULL), {0}, 0};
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
    bool is_full;
};

static struct batch choose_batch(const struct gt_ring_survey *survey, struct gt_ring_file *first) {
    struct batch batch = {
        .first = first,
        .last_due = first,
        .options = {.is_for_totals = true, .exit_reason = GT_EXIT_REASON_RUNNING}};
    // No later reading will see more of an ended process.
    uint64_t wanted_bytes = first->has_ended && !first->is_excess ? BATCH_BYTES : LOOKAHEAD_BYTES;
    uint64_t due_bytes = 0, ahead_bytes = 0, later_bytes = 0, due_count = 0;
    for (struct gt_ring_file *file = first; file < survey->items + survey->count; file++) {
        if (!are_siblings(file, first))
            continue;
        if (ahead_bytes >= wanted_bytes) {
            later_bytes += file->taken_bytes;
            continue;
        }
        if (file < survey->items + survey->due_count && !file->is_last && due_bytes < BATCH_BYTES) {
            batch.last_due = file;
            due_bytes += file->taken_bytes;
            due_count++;
        } else {
            ahead_bytes += file->taken_bytes;
        }
        batch.options.last_segment = file->is_last ? 0 : file->parsed.number;
        batch.options.window.until_ns = file->is_last ? 0 : file->end_ns;
    }
    batch.has_plenty = later_bytes >= 2 * ahead_bytes;
    batch.is_full =
        due_bytes >= BATCH_BYTES || (due_count >= BATCH_SEGMENT_COUNT && !first->has_ended);
    return batch;
}

// How far the totals must reach for a segment to be dropped.
static uint64_t reach_ns(const struct gt_ring_file *file) {
    return file->end_ns + GT_HANDOVER_NS;
}

// Drops what the totals cover, and returns how many files that was. The process's other due files
// are held until the next survey, unless they are the next batch.
static int drop_batch(const struct gt_fold *fold, const struct batch *batch, uint64_t until_ns) {
    struct gt_ring_file model = *batch->first;
    int count = 0;
    for (struct gt_ring_file *file = batch->first;
         file < fold->survey.items + fold->survey.due_count; file++) {
        if (!are_siblings(file, &model))
            continue;
        if (file <= batch->last_due && reach_ns(file) <= until_ns) {
            drop(fold, file);
            count++;
        } else {
            file->is_held = !count || !batch->is_full;
        }
    }
    return count;
}

// Whether the steps after a cut are found, numbered and sorted alike without those before it.
static bool is_found_again(const struct gt_trace *trace, const struct gt_process *process,
                           const struct gt_steps *steps, struct gt_cut cut) {
    size_t count = steps->count - cut.step_count;
    if (count >= SURE_STEP_COUNT)
        return true;
    struct gt_call_range rest = {steps->items[cut.step_count].first_call,
                                 (uint32_t)process->calls.count};
    struct gt_steps again;
    gt_steps_find(trace, process, &rest, &again);
    bool is_alike = again.count + 1 >= count; // a window's first step may be left out
    for (size_t back = 0; is_alike && back + 1 < count; back++) {
        const struct gt_step *step = GT_LAST(steps) - back, *other = GT_LAST(&again) - back;
        is_alike = step->first_call == other->first_call && !step->number == !other->number &&
                   (!back || (step->kind == step[1].kind) == (other->kind == other[1].kind));
    }
    gt_steps_free(&again);
    return is_alike;
}

// No reading that follows some steps looks for warm-up.
static bool splits_warm_up(const struct gt_steps *steps, struct gt_cut cut) {
    for (size_t i = cut.step_count;
         cut.step_count && i < GT_MIN(steps->count, (size_t)KEPT_STEP_COUNT); i++)
        if (gt_is_warm_up(steps, &steps->items[i]))
            return true;
    return false;
}

static struct gt_cut due_cut(const struct gt_process *process, const struct gt_steps *steps,
                             const struct batch *batch) {
    enum { DOUBTFUL_STEP_COUNT = 4 }; // at a reading's end
    int64_t until_ns = (int64_t)reach_ns(batch->last_due);
    // What is left unfolded is read again. Timed work waits for its times.
    for (size_t i = 0; batch->has_plenty && i + DOUBTFUL_STEP_COUNT <= steps->count; i++) {
        const struct gt_step *step = &steps->items[i];
        until_ns = GT_MAX(until_ns, step->start_ns);
        if (gt_step_awaits_times(process, step))
            break;
    }
    return gt_cut_from(process, steps, until_ns);
}

// Where the totals are to end. Zeroed where the batch is to wait.
static struct gt_cut choose_cut(const struct gt_trace *trace, const struct gt_process *process,
                                const struct gt_steps *steps, const struct batch *batch) {
    struct gt_cut due = due_cut(process, steps, batch), none = {0};
    if (batch->first->is_excess)
        return due;
    if (!batch->is_full && !batch->first->has_ended && steps->count < SURE_STEP_COUNT)
        return none;
    // An earlier cut would free no segment.
    int64_t least_ns = (int64_t)GT_MAX(reach_ns(batch->first), process->earlier->run.until_ns + 1);
    for (size_t count = GT_MAX(steps->count - due.step_count, (size_t)KEPT_STEP_COUNT);;
         count *= 2) {
        struct gt_cut cut = gt_cut_leaving(process, steps, count);
        if (cut.time_ns < least_ns || splits_warm_up(steps, cut))
            break;
        if (is_found_again(trace, process, steps, cut))
            return cut;
    }
    if (!batch->is_full)
        return none;
    for (size_t count = KEPT_STEP_COUNT; count > steps->count - due.step_count; count--) {
        struct gt_cut cut = gt_cut_leaving(process, steps, count);
        if (cut.time_ns >= least_ns)
            return cut;
    }
    return due;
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

// Sums a batch into `totals`, which stay zeroed where the recording's own need no change. Returns
// the time up to which segments may then be dropped.
static uint64_t sum_batch(struct gt_fold *fold, struct gt_trace *trace, const char *recording,
                          const struct batch *batch, struct gt_totals *totals) {
    struct gt_totals_file file;
    gt_totals_file_load(recording, &file);
    free(file.data);
    uint64_t until_ns = reach_ns(batch->last_due);
    if (file.run.until_ns >= until_ns)
        return until_ns;
    uint64_t start_ns = start_of_workless(recording);
    if (start_ns && !batch->first->is_excess && !batch->is_full) // it may have marked a step
        return file.run.until_ns;
    if (start_ns) {
        totals->run = (struct gt_rec_totals){.start_ns = start_ns,
                                             .until_ns = until_ns,
                                             .flags = GT_TOTALS_AT_STEP,
                                             .start_up_ns = until_ns - start_ns};
        return until_ns;
    }
    struct gt_process *process =
        read_process(fold, trace, recording, batch->options, &(struct gt_process_info){0});
    if (!process)
        return until_ns;
    if (batch->options.window.until_ns) // so its end does not show where a step ends
        process->was_cut_short = process->goes_on = true;
    struct gt_steps steps;
    gt_steps_find(trace, process, NULL, &steps);
    struct gt_cut cut = choose_cut(trace, process, &steps, batch);
    if (cut.time_ns)
        *totals = gt_totals_up_to(trace, process, &steps, cut);
    gt_steps_free(&steps);
    return GT_MAX(totals->run.until_ns, file.run.until_ns);
}

// Folds and drops a batch, from `first` on. Returns its count, or a negative errno.
static int fold_segments(struct gt_fold *fold, struct gt_ring_file *first) {
    struct batch batch = choose_batch(&fold->survey, first);
    char *recording = recording_of(fold, first);
    struct gt_trace *trace = gt_trace_new();
    struct gt_totals totals = {0};
    uint64_t until_ns = sum_batch(fold, trace, recording, &batch, &totals);
    int result = totals.run.until_ns ? gt_totals_file_save(recording, trace, &totals) : 0;
    // On a full disk, only dropping makes room for the totals. Without them, a reader sees the gap.
    bool is_full = result == -ENOSPC || result == -EDQUOT;
    if (result == 0 || is_full)
        result = drop_batch(fold, &batch, until_ns);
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
    for (struct gt_ring_file *file = fold->survey.items; last->is_held && file < last; file++)
        if (are_siblings(file, last))
            drop(fold, file);
    drop(fold, last);
    free(totals);
    free(recording);
}

// A process whose last file is due has ended. It goes whole, with any segments that were held.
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
        if (file->is_last && may_absorb(fold, recording)) {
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

static uint64_t hash_of(const struct gt_ring_survey *survey) {
    uint64_t hash = survey->due_count;
    GT_EACH (file, survey) {
        hash = gt_hash_u64(hash + file->parsed.number);
        hash = gt_hash_u64(hash + (file->size_bytes << 2 | file->has_ended << 1 | file->is_excess));
    }
    return hash;
}

int gt_fold_due(struct gt_fold *fold) {
    gt_ring_survey(fold->folder, fold->limits, &fold->survey);
    // What an idle program leaves held would otherwise be read again at every look.
    uint64_t hash = hash_of(&fold->survey);
    int count = 0, result = 0;
    for (size_t i = 0; hash != fold->held_hash && i < fold->survey.due_count && result >= 0; i++) {
        struct gt_ring_file *file = &fold->survey.items[i];
        if (file->name[0] && !file->is_last && !file->is_held)
            count += result = fold_segments(fold, file);
    }
    fold->held_hash = count || result ? 0 : hash;
    if (result >= 0 && fold->survey.due_count)
        count += result = fold_processes(fold);
    free(fold->survey.items);
    return result < 0 ? result : count;
}
