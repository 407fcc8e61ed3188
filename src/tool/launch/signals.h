// While a program runs, gputally outlives every signal that it can, so as to save the trace, and
// passes on those that were sent to it alone.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

// From here to `release`, signals arrive only inside gt_signals_pause.
void gt_signals_hold(void);
void gt_signals_release(void);

// In a forked child: the dispositions and the mask that gputally was started with.
void gt_signals_restore(void);

// Sleeps until a signal arrives, a child ends, or the time is up.
void gt_signals_pause(unsigned timeout_ms);

// The sentinel is an idle child in gputally's process group. Only while it runs can a signal to
// gputally alone be told from one to the whole group, such as Ctrl-C.
void gt_signals_start_sentinel(void);
void gt_signals_stop_sentinel(void);

// In a forked child that does not exec, which would keep the sentinel from ending.
void gt_signals_leave_sentinel(void);

// Call for each reaped child other than the program.
void gt_signals_child_ended(pid_t pid, int wait_status);

// Where gputally too has been asked to stop, as by Ctrl-Z, it now does.
void gt_signals_program_stopped(void);

// Sends `program` the signals that have arrived and that it has not had already.
void gt_signals_forward(pid_t program);

// Whether a signal that asks to stop has arrived since the last call.
bool gt_signals_take_stop(void);
