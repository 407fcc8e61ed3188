#include "tool/cli/files.h"

#include "tool/base/terminal.h"
#include "tool/base/text.h"
#include "tool/model/build.h"
#include "tool/read/load.h"
#include "tool/read/native/read.h"

#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

struct gt_paths gt_traces_to_read(const struct gt_arguments *arguments) {
    static char *const usual[] = {GT_DEFAULT_TRACE_PATH};
    if (arguments->operands.count)
        return (struct gt_paths){arguments->operands.items, arguments->operands.count};
    char *unfinished = gt_trace_find_unfinished(usual[0]);
    bool exists = unfinished || access(usual[0], F_OK) == 0;
    free(unfinished);
    if (!exists)
        gt_say("there is no %s here; name a trace, or make one with 'gputally record -- PROGRAM'",
               usual[0]);
    return (struct gt_paths){usual, exists};
}

static bool is_among(struct gt_paths paths, const struct stat *file) {
    struct stat other;
    GT_EACH (path, &paths)
        if (stat(*path, &other) == 0 && other.st_dev == file->st_dev &&
            other.st_ino == file->st_ino)
            return true;
    return false;
}

static bool is_a_trace(const char *path) {
    struct gt_trace *trace;
    bool loads = gt_trace_load((char *const[]){(char *)path}, 1, NULL, &trace, NULL) == 0;
    gt_trace_free(trace);
    return loads;
}

static bool is_a_page(const char *path) {
    static const char start[] = "<!doctype html";
    char head[sizeof start] = "";
    FILE *file = fopen(path, "re");
    if (file) {
        head[fread(head, 1, sizeof head - 1, file)] = '\0';
        fclose(file);
    }
    return strcasecmp(head, start) == 0 || gt_text_ends_with(path, ".html") ||
           gt_text_ends_with(path, ".htm");
}

static bool may_write(const struct gt_arguments *arguments, const char *option,
                      struct gt_paths other_inputs, bool replaces_only_pages) {
    const char *path = gt_option(arguments, option);
    struct stat file;
    if (!path || strcmp(path, "-") == 0 || stat(path, &file) != 0 || !S_ISREG(file.st_mode))
        return true;
    struct gt_paths operands = {arguments->operands.items, arguments->operands.count};
    const char *overwritten = NULL;
    if (is_among(operands, &file) || is_among(other_inputs, &file))
        overwritten = "one of the inputs";
    else if (is_a_trace(path))
        overwritten = "a trace";
    else if (replaces_only_pages && file.st_size && !is_a_page(path))
        overwritten = "there already and is not a page";
    if (overwritten)
        gt_say("--%s names the file to write, and %s is %s; choose another name", option, path,
               overwritten);
    return !overwritten;
}

bool gt_option_may_write(const struct gt_arguments *arguments, const char *option) {
    return may_write(arguments, option, (struct gt_paths){0}, false);
}

bool gt_option_may_write_page(const struct gt_arguments *arguments, const char *option,
                              struct gt_paths other_inputs) {
    return may_write(arguments, option, other_inputs, true);
}
