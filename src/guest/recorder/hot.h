// The driver and the framework run between launches and evict what the probe uses. So a launch
// costs by the cache lines and pages that it touches, and these keep them few.
#pragma once

#define GT_HOT __attribute__((hot))
#define GT_COLD __attribute__((cold, noinline))
#define GT_UNLIKELY(condition) __builtin_expect(!!(condition), 0)

#ifdef __ELF__
// For a small variable that every launch reads, and none writes. The linker gathers them.
#define GT_HOT_DATA __attribute__((section("gt_hot_data")))
// A function finds all such thread-local variables with one call.
#define GT_HOT_THREAD_LOCAL __attribute__((tls_model("local-dynamic"))) _Thread_local
#else
#define GT_HOT_DATA
#define GT_HOT_THREAD_LOCAL _Thread_local
#endif

enum { GT_CACHE_LINE_BYTES = 64 };
