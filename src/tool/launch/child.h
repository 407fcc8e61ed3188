// Starts the program and waits for it. Signals must be held (tool/launch/signals.h) meanwhile.
#pragma once

#include "tool/launch/folding.h"
#include "tool/launch/launch.h"
#include "tool/launch/strays.h"

#include <sys/types.h>

// The file that a shell would run for `name`. Returns 0 or a negative errno.
int gt_child_find(const char *name, char **path, struct gt_error *error);

int gt_child_start(const struct gt_launch *launch, const char *path, char *const *environment,
                   pid_t *pid, struct gt_error *error);

// Sets the result's status once the program has ended.
void gt_child_wait(const struct gt_launch *launch, pid_t pid, struct gt_strays *strays,
                   struct gt_folding *folding, struct gt_launch_result *result);
