// The one lock, over definitions, the file and the list of threads. No event takes it unless its
// chunk is full.
#pragma once

// Unlocking restores errno, and the thread cannot be cancelled in between.
void gt_lock(void);
void gt_unlock(void);
