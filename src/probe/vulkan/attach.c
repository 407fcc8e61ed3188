// Has the Vulkan loader find the layer. It is implicit, and found through the XDG data folders,
// since VK_ADD_LAYER_PATH is ignored once the user has set VK_LAYER_PATH.
#include "probe/vulkan/manifest.h"
#include "probe/vulkan/timing.h"
#include "recorder/probe.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

// Puts `folder` first in a list of folders that stands for `unset` where it is not set.
static int put_first(const char *variable, const char *folder, const char *unset) {
    const char *rest = getenv(variable);
    size_t length = strlen(folder);
    rest = rest && *rest ? rest : unset;
    if (!strncmp(rest, folder, length) && (rest[length] == ':' || !rest[length]))
        return 0;
    char *list;
    if (asprintf(&list, "%s:%s", folder, rest) < 0)
        return -ENOMEM;
    int status = setenv(variable, list, 1) ? -errno : 0;
    free(list);
    return status;
}

static int attach(void) {
    Dl_info own;
    char library[PATH_MAX], data[PATH_MAX + 32], manifests[PATH_MAX + 64];
    if (!dladdr(&gt_vulkan_probe, &own) || !realpath(own.dli_fname, library))
        return -ENOENT;
    snprintf(data, sizeof data, "%.*s/" GT_LAYER_DATA_FOLDER,
             (int)(strrchr(library, '/') - library), library);
    snprintf(manifests, sizeof manifests, "%s/" GT_LAYER_MANIFEST_FOLDER, data);
    if (access(manifests, R_OK))
        return -errno;
    if (strchr(data, ':'))
        return -EINVAL;
    int status = put_first("XDG_DATA_DIRS", data, "/usr/local/share:/usr/share");
    const char *only_folders = getenv("VK_IMPLICIT_LAYER_PATH"); // replaces the XDG search
    if (!status && only_folders)
        status = put_first("VK_IMPLICIT_LAYER_PATH", manifests, "");
    return status;
}

static void forked(void) {
    gt_layer_table_forked();
    gt_layer_results_forked();
    gt_layer_waits_forked();
}

const struct gt_probe gt_vulkan_probe = {
    .attach = attach, .flush = gt_layer_flush, .forked = forked};
