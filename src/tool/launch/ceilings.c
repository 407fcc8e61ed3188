#include "tool/launch/ceilings.h"

#include "tool/base/file.h"
#include "tool/base/terminal.h"
#include "tool/launch/ceilings_cache.h"

#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

extern char **environ;

// ---- Measuring ----

// Runs this command again, so that a driver's crash or hang cannot cost the trace. The child takes
// signals, which are held here.
static pid_t start_measuring(enum gt_api api, const char *device, int output) {
    char *self = gt_own_path();
    char *words[] = {self,       "ceilings",     "--line", "--backend", (char *)gt_api_name(api),
                     "--device", (char *)device, NULL};
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    pid_t pid;
    if (posix_spawn(&pid, self, &actions, &attributes, words, environ) != 0)
        pid = -1;
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    free(self);
    return pid;
}

static bool measure(enum gt_api api, const char *device, struct gt_rec_ceilings *ceilings) {
    int ends[2];
    if (pipe(ends) != 0)
        return false;
    pid_t pid = start_measuring(api, device, ends[1]);
    close(ends[1]);
    FILE *in = fdopen(ends[0], "r");
    char line[GT_CEILINGS_LINE_BYTES];
    bool is_found = false;
    while (in && fgets(line, sizeof line, in)) // a driver may print too
        is_found = is_found || gt_ceilings_parse(line, ceilings);
    (void)(in ? fclose(in) : close(ends[0]));
    if (pid > 0)
        waitpid(pid, NULL, 0);
    return is_found;
}

// ---- The sink ----

struct adder {
    struct gt_tee tee; // passes on all but the records
    struct gt_sink *next;
    bool is_in_use, is_quiet;
    struct gt_intern texts, devices;
    struct gt_map text_of_id;
    GT_VEC(struct gt_rec_ceilings) found; // for each of `devices`; zeroed where there are none
};

static void note(struct adder *adder, char *text) {
    struct gt_wide_record record = {GT_REC_NOTE, 1, &(uint64_t){GT_NOTE_INFO},
                                    (const uint8_t *)text, strlen(text)};
    adder->next->record(adder->next, &record);
    if (!adder->is_quiet)
        gt_say("%s", text);
    free(text);
}

static struct gt_rec_ceilings find(struct adder *adder, enum gt_api api, const char *device) {
    struct gt_rec_ceilings ceilings = {0};
    if (gt_ceilings_load(api, device, &ceilings))
        return ceilings;
    if (!adder->is_in_use && !adder->is_quiet)
        gt_say("measuring the ceilings of %s, which are then kept for a week", device);
    if (!adder->is_in_use && measure(api, device, &ceilings))
        return ceilings;
    note(adder,
         gt_format("the ceilings of %s %s", device,
                   adder->is_in_use ? "were not measured, since the program was still using it"
                                    : "could not be measured; `gputally ceilings` says why"));
    return (struct gt_rec_ceilings){0};
}

static void add_ceilings(struct adder *adder, const struct gt_rec_device *device) {
    const uint64_t *text = gt_map_find(&adder->text_of_id, device->name);
    if (!text || device->api >= GT_API_COUNT)
        return;
    uint64_t key[] = {device->api, *text};
    uint32_t number = gt_intern(&adder->devices, key, sizeof key);
    if (number == adder->found.count) {
        struct gt_rec_ceilings found =
            find(adder, (enum gt_api)device->api, gt_intern_data(&adder->texts, (uint32_t)*text));
        GT_PUSH(&adder->found, found);
    }
    struct gt_rec_ceilings ceilings = adder->found.items[number];
    ceilings.device = device->id;
    if (ceilings.bytes_per_s)
        adder->next->record(adder->next,
                            &(struct gt_wide_record){.type = GT_REC_CEILINGS,
                                                     .field_count = GT_FIELD_COUNT(ceilings),
                                                     .fields = (const uint64_t *)&ceilings});
}

static void take_record(struct gt_sink *sink, const struct gt_wide_record *wide) {
    struct adder *adder = (struct adder *)sink;
    adder->next->record(adder->next, wide);
    if (wide->type == GT_REC_STRING && wide->bytes) {
        GT_WIDE_AS(gt_rec_string, string, wide);
        *gt_map_at(&adder->text_of_id, string.id) =
            gt_intern(&adder->texts, wide->bytes, wide->size_bytes);
    } else if (wide->type == GT_REC_DEVICE) {
        GT_WIDE_AS(gt_rec_device, device, wide);
        add_ceilings(adder, &device);
    }
}

struct gt_sink *gt_ceilings_sink_new(struct gt_sink *next, bool is_in_use, bool is_quiet) {
    struct adder *adder = gt_alloc(1, sizeof *adder);
    *adder = (struct adder){gt_tee_of(next, NULL), next, is_in_use, .is_quiet = is_quiet};
    adder->tee.sink.record = take_record;
    return &adder->tee.sink;
}

void gt_ceilings_sink_free(struct gt_sink *sink) {
    struct adder *adder = (struct adder *)sink;
    gt_intern_free(&adder->texts);
    gt_intern_free(&adder->devices);
    gt_map_free(&adder->text_of_id);
    GT_VEC_FREE(&adder->found);
    free(adder);
}
