#include "tool/cli/export_tables.h"

#include "tool/base/terminal.h"
#include "tool/base/text.h"
#include "tool/cli/files.h"
#include "tool/cli/reporting.h"
#include "tool/show/tables/tables.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define ENV_PYTHON "GPUTALLY_PYTHON"

extern char **environ;
extern const unsigned char gt_columns_script[]; // python/gputally/_columns.py

struct request {
    struct gt_reporting reporting;
    GT_VEC(struct gt_tag) tags;
};

static bool is_format(const struct gt_arguments *arguments, const char *name) {
    const char *format = gt_option(arguments, "format");
    return format && strcmp(format, name) == 0;
}

bool gt_export_wants_tables(const struct gt_arguments *arguments) {
    const char *path = gt_option(arguments, "output");
    return is_format(arguments, "parquet") || is_format(arguments, "columns") ||
           (!gt_option(arguments, "format") && path && gt_text_ends_with(path, ".parquet"));
}

static int read_tags(const struct gt_arguments *arguments, struct request *request) {
    GT_EACH (given, &arguments->options) {
        if (strcmp(given->option->name, "tag") != 0)
            continue;
        const char *equals = strchr(given->value, '=');
        if (!equals || equals == given->value)
            return gt_usage_error(arguments, "--tag takes KEY=VALUE, not '%s'", given->value);
        char *key = gt_format("%.*s", (int)(equals - given->value), given->value);
        GT_PUSH(&request->tags, (struct gt_tag){key, equals + 1});
        for (size_t i = 0; i + 1 < request->tags.count; i++)
            if (strcmp(request->tags.items[i].key, key) == 0)
                return gt_usage_error(arguments, "--tag %s is given twice", key);
    }
    return GT_EXIT_OK;
}

static int read_request(const struct gt_arguments *arguments, struct request *request) {
    const char *path = gt_option(arguments, "output");
    if (!is_format(arguments, "columns") && (!path || !*path || strcmp(path, "-") == 0))
        return gt_usage_error(arguments, "name the data set's folder with -o FOLDER");
    if (gt_option(arguments, "steps") || gt_option(arguments, "measure"))
        return gt_usage_error(arguments, "a data set holds whole runs, so it takes no --steps or "
                                         "--measure; choose in the query");
    if (!gt_reporting_parse(arguments, &request->reporting))
        return GT_EXIT_BAD_INPUT;
    return read_tags(arguments, request);
}

static int write_trace(FILE *out, const struct request *request, char *const *paths, size_t count,
                       bool is_one_of_many) {
    struct gt_error error;
    struct gt_report *report = NULL;
    if (gt_reporting_load(&request->reporting, paths, count, &report, &error))
        return gt_input_error(&error);
    gt_write_tables(out, report, request->tags.items, request->tags.count);
    fflush(out);
    GT_EACH (warning, &report->warnings)
        if (warning->kind != GT_NOTE_INFO || report->shows_no_work)
            gt_say("%s%s%s", is_one_of_many ? paths[0] : "", is_one_of_many ? ": " : "",
                   warning->text);
    int status = report->is_complete ? GT_EXIT_OK : GT_EXIT_INCOMPLETE;
    gt_reporting_free(report);
    return status;
}

static int worse(int status, int other) {
    return status == GT_EXIT_BAD_INPUT || other == GT_EXIT_OK ? status : other;
}

// Traces are read one at a time, so memory does not grow with their number, and one that cannot be
// read does not keep the others out.
static int write_traces(FILE *out, const struct request *request, struct gt_paths paths) {
    GT_VEC(char *) parts = {0};
    int status = GT_EXIT_OK;
    for (size_t i = 0; i < paths.count && !ferror(out); i++) {
        if (gt_trace_file_is_part(paths.items[i]))
            GT_PUSH(&parts, paths.items[i]);
        else
            status = worse(status, write_trace(out, request, &paths.items[i], 1, paths.count > 1));
    }
    if (parts.count)
        status = worse(status, write_trace(out, request, parts.items, parts.count, false));
    GT_VEC_FREE(&parts);
    return status;
}

static const char *python_command(void) {
    const char *python = getenv(ENV_PYTHON);
    return python && *python ? python : "python3";
}

// Returns the writer's input, or NULL after saying why there is none.
static FILE *start_writer(const char *folder, pid_t *pid) {
    const char *python = python_command();
    // With -c, Python would import from the current folder, which may hold anything.
    char script[] = "import sys; sys.path = [*filter(None, sys.path)]; exec(sys.argv[2])";
    char *words[] = {(char *)python, "-c", script, (char *)folder, (char *)gt_columns_script, NULL};
    int ends[2], code = pipe(ends) ? errno : 0;
    if (!code) {
        posix_spawn_file_actions_t actions;
        posix_spawn_file_actions_init(&actions);
        posix_spawn_file_actions_addclose(&actions, ends[1]);
        posix_spawn_file_actions_adddup2(&actions, ends[0], STDIN_FILENO);
        code = posix_spawnp(pid, python, &actions, NULL, words, environ);
        posix_spawn_file_actions_destroy(&actions);
        close(ends[0]);
        if (code)
            close(ends[1]);
    }
    if (code)
        gt_say(
            "cannot run %s: %s; Parquet is written by a Python that has pyarrow, which %s may name",
            python, strerror(code), ENV_PYTHON);
    FILE *input = code ? NULL : fdopen(ends[1], "w");
    if (!code && !input)
        gt_out_of_memory();
    return input;
}

static int write_data_set(const char *folder, const struct request *request,
                          struct gt_paths paths) {
    pid_t pid;
    FILE *writer = start_writer(folder, &pid);
    if (!writer)
        return GT_EXIT_BAD_INPUT;
    signal(SIGPIPE, SIG_IGN); // a writer that fails says why
    int status = write_traces(writer, request, paths), ending = 0;
    bool is_sent = !ferror(writer);
    is_sent &= fclose(writer) == 0;
    waitpid(pid, &ending, 0);
    if (WIFSIGNALED(ending))
        gt_say("the Python that writes Parquet was ended by signal %d", WTERMSIG(ending));
    else if ((ending || !is_sent) && WEXITSTATUS(ending) != GT_EXIT_BAD_INPUT) // else it said why
        gt_say("%s did not write the data set; %s may name another Python that has pyarrow",
               python_command(), ENV_PYTHON);
    return ending || !is_sent ? GT_EXIT_BAD_INPUT : status;
}

int gt_export_tables(const struct gt_arguments *arguments) {
    struct request request = {0};
    int status = read_request(arguments, &request);
    struct gt_paths paths = status ? (struct gt_paths){0} : gt_traces_to_read(arguments);
    if (!paths.count)
        status = GT_EXIT_BAD_INPUT;
    else if (is_format(arguments, "columns"))
        status = write_traces(stdout, &request, paths);
    else
        status = write_data_set(gt_option(arguments, "output"), &request, paths);
    GT_EACH (tag, &request.tags)
        free((char *)tag->key);
    GT_VEC_FREE(&request.tags);
    return status;
}
