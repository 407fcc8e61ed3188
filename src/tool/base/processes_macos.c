#include "tool/base/processes.h"

#ifdef __APPLE__
#include "shared/base/clock.h"

#include <libproc.h>
#include <mach/vm_prot.h>
#include <stdio.h>
#include <string.h>
#include <sys/sysctl.h>
#include <unistd.h>

// The SDK leaves out this request, which the kernel's own header has. It steps from one mapped file
// to the next, whereas PROC_PIDREGIONPATHINFO stops at every region and counts its pages.
#ifndef PROC_PIDREGIONPATHINFO2
#define PROC_PIDREGIONPATHINFO2 22
#endif

enum { LAUNCHD_PID = 1, WITH_ZOMBIES = 1, SPARE_PID_COUNT = 64 };

static uint64_t orphans_since_us;

static bool ask(pid_t pid, int request, uint64_t argument, void *answer, int size_bytes) {
    return proc_pidinfo(pid, request, argument, answer, size_bytes) == size_bytes;
}

// Uses the short BSD info, which is also readable for another user's process.
static bool ask_briefly(pid_t pid, struct proc_bsdshortinfo *info) {
    return ask(pid, PROC_PIDT_SHORTBSDINFO, WITH_ZOMBIES, info, sizeof *info);
}

bool gt_pid_status(pid_t pid, struct gt_pid_status *status) {
    struct proc_bsdshortinfo info;
    *status = (struct gt_pid_status){0};
    if (!ask_briefly(pid, &info))
        return false;
    snprintf(status->name, sizeof status->name, "%.*s", (int)sizeof info.pbsi_comm, info.pbsi_comm);
    status->has_ended = info.pbsi_status == SZOMB;
    status->parent = (pid_t)info.pbsi_ppid;
    return true;
}

bool gt_pid_is_own(pid_t pid) {
    struct proc_bsdshortinfo info;
    return ask_briefly(pid, &info) && info.pbsi_uid == geteuid();
}

struct gt_pids gt_own_pids(void) {
    struct gt_pids pids = {0};
    int size_bytes = proc_listpids(PROC_UID_ONLY, geteuid(), NULL, 0);
    GT_RESERVE(&pids, (size_t)GT_MAX(size_bytes, 0) / sizeof(pid_t) + SPARE_PID_COUNT);
    size_bytes =
        proc_listpids(PROC_UID_ONLY, geteuid(), pids.items, (int)(pids.capacity * sizeof(pid_t)));
    pids.count = (size_t)GT_MAX(size_bytes, 0) / sizeof(pid_t);
    return pids;
}

void gt_pid_visit_mappings(pid_t pid, gt_mapping_visitor *visit, void *context) {
    struct proc_regionwithpathinfo info;
    const struct proc_regioninfo *region = &info.prp_prinfo;
    for (uint64_t address = 0; ask(pid, PROC_PIDREGIONPATHINFO2, address, &info, sizeof info);
         address = region->pri_address + region->pri_size)
        visit(context, info.prp_vip.vip_path,
              region->pri_offset == 0 && region->pri_protection & VM_PROT_WRITE);
}

char *gt_pid_mapped_file(pid_t pid, const char *mapped_path) {
    (void)pid;
    return gt_strdup(mapped_path);
}

// macOS reparents every orphan to launchd, so ours are recognised by their start time and by their
// process group or environment. Both are needed: a daemon leaves the group, and a system program
// hides its environment.
void gt_orphans_expect(void) {
    orphans_since_us = gt_clock_ns(CLOCK_REALTIME) / 1000;
}

struct gt_pids gt_own_and_other_pids(void) {
    return gt_own_pids();
}

char *gt_pid_environment(pid_t pid, size_t *size_bytes) {
    *size_bytes = (size_t)sysconf(_SC_ARG_MAX);
    char *strings = gt_resize(NULL, *size_bytes, 1); // the arguments come first
    int name[] = {CTL_KERN, KERN_PROCARGS2, pid};
    if (sysctl(name, GT_COUNT_OF(name), strings, size_bytes, NULL, 0) != 0)
        *size_bytes = 0;
    return strings;
}

static bool is_orphan(pid_t pid, const char *inherited) {
    struct proc_bsdinfo info;
    if (pid == getpid() || !ask(pid, PROC_PIDTBSDINFO, 0, &info, sizeof info) ||
        info.pbi_start_tvsec * 1000000 + info.pbi_start_tvusec < orphans_since_us)
        return false;
    return (info.pbi_ppid == LAUNCHD_PID && (pid_t)info.pbi_pgid == getpgrp()) ||
           gt_pid_started_with(pid, inherited);
}

bool gt_orphans_remain(const char *inherited, const struct gt_pids *helpers) {
    struct gt_pids pids = gt_own_pids();
    bool has_found = false;
    GT_EACH (pid, &pids)
        has_found = has_found || (!gt_pids_hold(helpers, *pid) && is_orphan(*pid, inherited));
    GT_VEC_FREE(&pids);
    return has_found;
}
#endif
