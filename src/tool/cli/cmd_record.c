#include "shared/base/parse.h"
#include "shared/format/settings.h"
#include "tool/base/terminal.h"
#include "tool/base/text.h"
#include "tool/cli/running.h"
#include "tool/launch/pattern.h"
#include "tool/read/native/read.h"

#include <string.h>
#include <sys/stat.h>

static const char *output_pattern(const struct gt_arguments *arguments) {
    const char *given = gt_option(arguments, "output"), *inherited = getenv(GT_ENV_OUTPUT);
    return given ? given : inherited && *inherited ? inherited : GT_DEFAULT_TRACE_PATH;
}

// An absolute path beside the trace, since the program may change directory. Metal refuses a path
// that exists.
static char *gputrace_path(const char *path) {
    char *here = path[0] == '/' ? NULL : realpath(".", NULL);
    int length = (int)(strlen(path) - (gt_text_ends_with(path, ".gtally") ? strlen(".gtally") : 0));
    char *stem = gt_format("%s%s%.*s", here ? here : "", here ? "/" : "", length, path);
    char *capture = gt_format("%s.gputrace", stem);
    struct stat existing;
    for (unsigned number = 2; lstat(capture, &existing) == 0; number++) {
        free(capture);
        capture = gt_format("%s-%u.gputrace", stem, number);
    }
    free(here);
    free(stem);
    return capture;
}

static int record(const struct gt_arguments *arguments, struct gt_launch *launch) {
    const char *pattern = output_pattern(arguments);
    if (strcmp(pattern, "-") == 0)
        return gt_usage_error(arguments, "stdout belongs to the program, so -o takes a file");
    if (gt_pattern_collides(pattern))
        gt_say("the ranks of this job all write %s, and only the last will remain; "
               "use -o 'rank%%r.gtally'",
               pattern);
    char *path = gt_pattern_expand(pattern);
    char *gputrace = gt_option(arguments, "gputrace") ? gputrace_path(path) : NULL;
    launch->gputrace = gputrace;
    struct gt_launch_result result;
    struct gt_error error;
    int outcome = gt_launch_to_file(launch, path, &result, &error);
    int status = outcome < 0 ? gt_running_error(outcome, &result, &error) : result.status;
    free(gputrace);
    free(path);
    return status;
}

static bool check_every(const struct gt_arguments *arguments, const char *text) {
    uint64_t value;
    if (!text || (gt_parse_duration(text, &value) && value) ||
        (gt_parse_count(text, &value) && value && value <= UINT32_MAX))
        return true;
    gt_usage_error(arguments,
                   "--every takes a whole number from 1, or a duration such as 10s, not '%s'",
                   text);
    return false;
}

static int run(const struct gt_arguments *arguments) {
    struct gt_launch launch = {.capture = gt_option(arguments, "capture"),
                               .every = gt_option(arguments, "every"),
                               .is_on_demand = gt_option(arguments, "on-demand"),
                               .wants_hotspots = gt_option(arguments, "hotspots"),
                               .splits_encoders = gt_option(arguments, "split-encoders"),
                               .wants_roofline = gt_option(arguments, "roofline"),
                               .wants_kernel_names = !gt_option(arguments, "no-names")};
    if (gt_option(arguments, "no-stacks") && gt_option(arguments, "native-stacks"))
        return gt_usage_error(arguments, "give either --no-stacks or --native-stacks");
    launch.stacks = gt_option(arguments, "no-stacks")       ? "none"
                    : gt_option(arguments, "native-stacks") ? "native"
                                                            : NULL;
    launch.is_bounded = launch.is_on_demand && !launch.capture && !launch.every;
    uint64_t first, last;
    if (!gt_option_span(arguments, "capture", &first, &last) ||
        !check_every(arguments, launch.every) || !gt_running_parse(arguments, &launch))
        return GT_EXIT_BAD_INPUT;
    return record(arguments, &launch);
}

const struct gt_command gt_command_record = {
    .name = "record",
    .usage = "[OPTIONS] -- PROGRAM [ARGUMENT...]",
    .summary = "Run a program, and save a trace of its GPU work",
    .details = "The program keeps its stdin, stdout and signals, and its exit status is returned.\n"
               "An earlier trace becomes FILE.old. In FILE, %h is the host, %p the process and %r\n"
               "the rank. Steps count from 1: marked steps, or rounds where there are no marks.\n"
               "Whatever is timed, the whole run is counted.",
    .options =
        (const struct gt_option[]){
            {"output", 'o', "FILE", "where the trace goes (" GT_DEFAULT_TRACE_PATH ")"},
            {"capture", 0, "N[-M]", "time only these steps"},
            {"every", 0, "N|DURATION", "time one step in N, or one in each time such as 10s"},
            {"on-demand", 0, NULL, "time only what 'gputally capture' or the program asks for"},
            {"hotspots", 0, NULL, "sample where CUDA kernels spend their time, which slows them"},
            {"roofline", 0, NULL, "also find each kernel's bytes, and the device's ceilings"},
            {"no-stacks", 0, NULL, "take no Python stacks"},
            {"native-stacks", 0, NULL, "also take a native stack at each launch, which is slow"},
            {"no-names", 0, NULL, "leave llama.cpp's Vulkan kernels unnamed, which costs it less"},
            {"split-encoders", 0, NULL, "time each Metal kernel, by running them one at a time"},
            {"gputrace", 0, NULL, "also make an Xcode capture of the timed steps (Metal)"},
            GT_RUNNING_OPTIONS,
            {0}},
    .program_rule = GT_PROGRAM_IS_OPERAND,
    .run = run,
};
