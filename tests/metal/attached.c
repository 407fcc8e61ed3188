// Plays scenarios between calls of gputally.h, and prints what those return.
#include "gputally.h"
#include "scenarios/play.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static void print_counters(void) {
    struct gputally_counters now = GPUTALLY_COUNTERS_INIT;
    gputally_counters_read(&now);
    printf("%" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 "\n",
           now.dispatches, now.commits, now.syncs, now.waits, now.wait_points, now.uncounted);
}

int main(int count, char **words) {
    for (int i = 1; i < count; i++) {
        if (!strcmp(words[i], "attach"))
            printf("%d\n", gputally_attach());
        else if (!strcmp(words[i], "start") && i + 1 < count)
            printf("%d\n", gputally_capture_start(words[++i]));
        else if (!strcmp(words[i], "stop"))
            printf("%d\n", gputally_capture_stop());
        else if (!strcmp(words[i], "read"))
            print_counters();
        else
            play(words[i]);
    }
    return 0;
}
