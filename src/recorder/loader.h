// Keeps a fork from coming while we walk the list of loaded libraries. glibc would leave that list
// locked in the child, whose next dlopen or dlsym would then hang.
#pragma once

// Around dl_iterate_phdr, and backtrace, which may call it. Hold no lock of the recorder's.
void gt_loader_enter(void);
void gt_loader_leave(void);

// The fork handlers. The first takes the recorder's lock, and the second, in the parent, gives it
// up.
void gt_loader_before_fork(void);
void gt_loader_after_fork(void);
void gt_loader_forked(void);
