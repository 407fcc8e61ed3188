// Preloaded into the launcher: its child hangs or dies the first time that it is about to unlink a
// file which matches FAULT_PATTERN. The folder `struck` shows that it has. With FAULT_RECURS each
// child does, and leaves a folder in that one.
#include <fcntl.h>
#include <fnmatch.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static pid_t launcher;

__attribute__((constructor)) static void begin(void) {
    launcher = getpid();
    unsetenv("LD_PRELOAD");
}

static bool strikes(void) {
    char path[32];
    snprintf(path, sizeof path, "struck/%d", (int)getpid());
    bool is_first = mkdir("struck", 0700) == 0;
    return getenv("FAULT_RECURS") ? mkdir(path, 0700) == 0 : is_first;
}

__attribute__((visibility("default"))) int unlink(const char *name) {
    const char *pattern = getenv("FAULT_PATTERN");
    if (getpid() != launcher && pattern && fnmatch(pattern, name, 0) == 0 && strikes()) {
        if (!getenv("FAULT_HANGS"))
            raise(SIGKILL);
        for (;;)
            pause();
    }
    return unlinkat(AT_FDCWD, name, 0);
}

// The launcher's patience with a hung child then takes no time.
__attribute__((visibility("default"))) int usleep(useconds_t useconds) {
    if (getenv("FAULT_HANGS") && access("struck", F_OK) == 0)
        return 0;
    return nanosleep(&(struct timespec){useconds / 1000000, useconds % 1000000 * 1000L}, NULL);
}
