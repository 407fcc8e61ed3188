// Logs the stand-in driver's kernels to STANDIN_PM_LOG, from which standin_pm.c makes hardware
// counters in another process.
#include "standin_driver.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void standin_log_kernel(const struct standin_work *work) {
    static int log;
    const char *path = log ? NULL : getenv("STANDIN_PM_LOG");
    if (!log)
        log = path ? open(path, O_WRONLY | O_CREAT | O_APPEND, 0600) : -1;
    struct standin_logged logged = {work->start_ns, work->end_ns, !strcmp(work->kernel, "tick")};
    if (log > 0 && write(log, &logged, sizeof logged) != sizeof logged)
        abort();
}
