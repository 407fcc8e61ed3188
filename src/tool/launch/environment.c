#include "tool/launch/environment.h"

#include "shared/format/settings.h"
#include "shared/vulkan/manifest.h"
#include "tool/base/file.h"
#include "tool/base/text.h"
#include "tool/read/native/folder.h"

#include <errno.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

extern char **environ;

static const char *const run_settings[] = {
    GT_ENV_COUNT_ONLY,  GT_ENV_CAPTURE,  GT_ENV_EVERY,          GT_ENV_ON_DEMAND,
    GT_ENV_STEP_MARKER, GT_ENV_HOTSPOTS, GT_ENV_STACKS,         GT_ENV_GPUTRACE,
    GT_ENV_MAX_SIZE,    GT_ENV_KEEP,     GT_ENV_SPLIT_ENCODERS, GT_ENV_ROOFLINE};

// `name` ends at a NUL or an equals sign.
static void unset(struct gt_environment *environment, const char *name) {
    size_t length = strcspn(name, "="), kept = 0;
    GT_EACH (entry, &environment->entries) {
        if (strncmp(*entry, name, length) == 0 && (*entry)[length] == '=')
            free(*entry);
        else
            environment->entries.items[kept++] = *entry;
    }
    environment->entries.count = kept;
}

static const char *value_of(const struct gt_environment *environment, const char *name) {
    size_t length = strlen(name);
    GT_EACH (entry, &environment->entries)
        if (strncmp(*entry, name, length) == 0 && (*entry)[length] == '=')
            return *entry + length + 1;
    return NULL;
}

static void put(struct gt_environment *environment, char *entry) {
    unset(environment, entry);
    GT_PUSH(&environment->entries, entry);
}

// A value of NULL leaves the user's own.
static void set(struct gt_environment *environment, const char *name, const char *value) {
    if (value)
        put(environment, gt_format("%s=%s", name, value));
}

static void set_default(struct gt_environment *environment, const char *name, const char *value) {
    if (!value_of(environment, name))
        set(environment, name, value);
}

bool gt_has_room(const char *path) {
    enum { LEAST_BYTES = 256 << 10 };
    struct statvfs disk;
    if (statvfs(path, &disk) != 0 || !disk.f_blocks) // some file systems do not say
        return true;
    return (uint64_t)(geteuid() ? disk.f_bavail : disk.f_bfree) * disk.f_frsize >= LEAST_BYTES;
}

char *gt_temporary_folder(struct gt_error *error) {
    const char *const parents[] = {getenv("TMPDIR"), "/tmp", "/var/tmp", "/dev/shm"};
    gt_fail(error, ENOSPC, "no temporary folder has room; set TMPDIR to one that has");
    for (size_t i = 0; i < GT_COUNT_OF(parents); i++) {
        if (!parents[i] || parents[i][0] != '/' || strpbrk(parents[i], GT_PRELOAD_SEPARATORS "$") ||
            access(parents[i], F_OK) != 0 || !gt_has_room(parents[i]))
            continue;
        char *folder = gt_format("%s/gputally-XXXXXX", parents[i]);
        if (mkdtemp(folder))
            return folder;
        gt_fail(error, errno, "cannot make a folder in %s: %s; set TMPDIR to a writable one",
                parents[i], strerror(errno));
        free(folder);
    }
    return NULL;
}

// The folder that holds lib/, by a path that the loader can take. Returns NULL on failure.
static char *loadable_prefix(struct gt_environment *environment, struct gt_error *error) {
    char *prefix = gt_installed_path("");
    if (!strpbrk(prefix, GT_PRELOAD_SEPARATORS "$"))
        return prefix;
    char *linked = NULL;
    environment->link_folder = gt_temporary_folder(error);
    if (environment->link_folder) {
        char *link = gt_format("%s/prefix", environment->link_folder);
        if (symlink(prefix, link) == 0)
            linked = gt_format("%s/", link);
        else
            gt_fail(error, errno, "cannot make %s: %s; set TMPDIR to a writable folder", link,
                    strerror(errno));
        free(link);
    }
    free(prefix);
    return linked;
}

static void append_library(char **list, const char *prefix, const char *path) {
    char *longer = gt_format("%s%s%s%s", *list, **list ? ":" : "", prefix, path);
    free(*list);
    *list = longer;
}

// The user's libraries stay first, as a sanitizer's must. An outer gputally's are replaced.
static char *users_libraries(const struct gt_environment *environment) {
    const char *given = value_of(environment, GT_ENV_PRELOAD);
    char *words = gt_strdup(given ? given : ""), *rest = words, *list = gt_strdup("");
    for (const char *path; (path = strsep(&rest, GT_PRELOAD_SEPARATORS));) {
        const char *slash = strrchr(path, '/');
        if (*path && !gt_text_starts_with(slash ? slash + 1 : path, "libgputally"))
            append_library(&list, "", path);
    }
    free(words);
    return list;
}

static int set_libraries(struct gt_environment *environment, struct gt_error *error) {
    char *library = gt_installed_path(GT_LIBRARY_PATH), *hooks = gt_installed_path(GT_PRELOAD_PATH);
    int result = access(library, R_OK) == 0
                     ? 0
                     : gt_fail(error, errno, "cannot read %s: %s; build or install gputally again",
                               library, strerror(errno));
    char *prefix = result == 0 ? loadable_prefix(environment, error) : NULL;
    if (prefix) {
        char *list = users_libraries(environment);
        append_library(&list, prefix, GT_LIBRARY_PATH);
        if (access(hooks, R_OK) == 0)
            append_library(&list, prefix, GT_PRELOAD_PATH);
        set(environment, GT_ENV_PRELOAD, list);
        free(list);
    } else if (result == 0) {
        result = -EIO;
    }
    free(prefix);
    free(library);
    free(hooks);
    return result;
}

static void set_settings(struct gt_environment *environment, const struct gt_launch *launch) {
    set(environment, GT_ENV_COUNT_ONLY, launch->is_count_only ? "1" : NULL);
    set(environment, GT_ENV_ON_DEMAND, launch->is_on_demand ? "1" : NULL);
    set(environment, GT_ENV_HOTSPOTS, launch->wants_hotspots ? "1" : NULL);
    set(environment, GT_ENV_SPLIT_ENCODERS, launch->splits_encoders ? "1" : NULL);
    set(environment, GT_ENV_ROOFLINE, launch->wants_roofline ? "1" : NULL);
    set(environment, GT_ENV_CAPTURE, launch->capture);
    set(environment, GT_ENV_EVERY, launch->every);
    set(environment, GT_ENV_STEP_MARKER, launch->step_marker);
    set(environment, GT_ENV_GPUTRACE, launch->gputrace);
    set(environment, GT_ENV_STACKS, launch->stacks);
    set(environment, GT_ENV_MAX_SIZE, launch->max_size);
    set(environment, GT_ENV_KEEP, launch->keep);
    if (launch->keep || launch->max_size) // a flag overrides the other limit's variable too
        unset(environment, launch->keep ? GT_ENV_MAX_SIZE : GT_ENV_KEEP);
    bool has_max_size = value_of(environment, GT_ENV_MAX_SIZE);
    environment->is_keep_default = !value_of(environment, GT_ENV_KEEP);
    if (launch->is_bounded && !has_max_size)
        set_default(environment, GT_ENV_KEEP, GT_DEFAULT_KEEP);
    environment->keep = has_max_size ? NULL : value_of(environment, GT_ENV_KEEP);
    if (launch->wants_kernel_names && !value_of(environment, GT_ENV_GGML_NAMES)) {
        set(environment, GT_ENV_GGML_NAMES, "1");
        set(environment, GT_ENV_OWNS_GGML_NAMES, "1");
    }
    if (value_of(environment, GT_ENV_GPUTRACE)) {
        set_default(environment, "MTL_CAPTURE_ENABLED", "1");
        set_default(environment, "METAL_CAPTURE_ENABLED", "1");
    }
}

int gt_environment_make(struct gt_environment *environment, const struct gt_launch *launch,
                        const char *folder, bool takes_probes, struct gt_error *error) {
    *environment = (struct gt_environment){0};
    for (char **entry = environ; *entry; entry++)
        GT_PUSH(&environment->entries, gt_strdup(*entry));
    // Under an outer gputally, the inherited settings came from its flags and not from the user.
    if (value_of(environment, GT_ENV_FOLDER))
        for (size_t i = 0; i < GT_COUNT_OF(run_settings); i++)
            unset(environment, run_settings[i]);
    for (const char *const *entry = launch->environment; entry && *entry; entry++)
        put(environment, gt_strdup(*entry));
    set(environment, GT_ENV_FOLDER, folder);
    set_settings(environment, launch);
    int result = takes_probes ? set_libraries(environment, error) : 0;
    GT_PUSH(&environment->entries, NULL);
    return result;
}

void gt_environment_free(struct gt_environment *environment, bool is_still_used) {
    GT_EACH (entry, &environment->entries)
        free(*entry);
    GT_VEC_FREE(&environment->entries);
    if (environment->link_folder && !is_still_used)
        gt_folder_remove(environment->link_folder);
    free(environment->link_folder);
    environment->link_folder = NULL;
}
