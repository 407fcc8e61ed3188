#include "base/vec.h"
#include "launch/protected.h"
#include "unit.h"

#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { AD_HOC = 0x2, RUNTIME = 0x10000 };

#define VARIABLES "<key>com.apple.security.cs.allow-dyld-environment-variables</key>\n\t"
#define LIBRARIES "<key>com.apple.security.cs.disable-library-validation</key>"

struct file {
    uint8_t *items;
    size_t count, capacity;
};

static void put_words(struct file *file, bool is_big_endian, const uint32_t *words, size_t count) {
    for (size_t i = 0; i < count; i++)
        for (int byte = 0; byte < 4; byte++)
            GT_PUSH(file, (uint8_t)(words[i] >> 8 * (is_big_endian ? 3 - byte : byte)));
}

#define PUT(file, is_big_endian, ...)                                                              \
    put_words(file, is_big_endian, (uint32_t[]){__VA_ARGS__},                                      \
              sizeof(uint32_t[]){__VA_ARGS__} / sizeof(uint32_t))

static void put_text(struct file *file, const char *text) {
    while (*text)
        GT_PUSH(file, (uint8_t)*text++);
}

// An arm64 executable: its header, one other load command, and a signature of two blobs.
static void put_program(struct file *file, uint32_t flags, const char *plist) {
    PUT(file, false, 0xfeedfacf, 0x0100000c, 0, 2, 2, 40, 0, 0);
    PUT(file, false, 0x1b, 24, 1, 2, 3, 4);
    PUT(file, false, 0x1d, 16, 72, 0);
    PUT(file, true, 0xfade0cc0, 0, 2, 0, 28, 5, 44);
    PUT(file, true, 0xfade0c02, 16, 0x20500, flags);
    PUT(file, true, 0xfade7171, 8 + (uint32_t)strlen(plist));
    put_text(file, plist);
}

static enum gt_protection judge(const struct file *file, size_t size_bytes) {
    char path[] = "/tmp/gputally-test-XXXXXX";
    int descriptor = mkstemp(path);
    assert_int_equal(write(descriptor, file->items, size_bytes), size_bytes);
    close(descriptor);
    enum gt_protection protection = gt_protection_of(path);
    char *advice = gt_protection_advice(path);
    assert_int_equal(advice != NULL, protection != GT_UNPROTECTED);
    free(advice);
    unlink(path);
    return protection;
}

static enum gt_protection judge_program(uint32_t flags, const char *plist) {
    struct file file = {0};
    put_program(&file, flags, plist);
    enum gt_protection protection = judge(&file, file.count);
    GT_VEC_FREE(&file);
    return protection;
}

TEST(the_hardened_runtime_needs_both_entitlements) {
    assert_int_equal(judge_program(AD_HOC, ""), GT_UNPROTECTED);
    assert_int_equal(judge_program(RUNTIME, ""), GT_PROTECTED_HARDENED);
    assert_int_equal(judge_program(RUNTIME, VARIABLES "<true/>"), GT_PROTECTED_HARDENED);
    assert_int_equal(judge_program(RUNTIME, VARIABLES "<false/>" LIBRARIES "<true/>"),
                     GT_PROTECTED_HARDENED);
    assert_int_equal(judge_program(RUNTIME, VARIABLES "<true/>" LIBRARIES "<true/>"),
                     GT_UNPROTECTED);
}

TEST(a_universal_file_is_judged_by_its_slices_however_it_is_cut) {
    struct file file = {0};
    PUT(&file, true, 0xcafebabe, 2, 7, 3, 4, 0, 0, 0x0100000c, 0, 48, 0, 0);
    put_program(&file, RUNTIME, "");
    assert_int_equal(judge(&file, file.count), GT_PROTECTED_HARDENED);
    for (size_t size_bytes = 0; size_bytes < file.count - 8; size_bytes++)
        assert_int_equal(judge(&file, size_bytes), GT_UNPROTECTED);
    GT_VEC_FREE(&file);
}

TEST(system_programs_and_their_scripts_are_protected) {
    assert_int_equal(gt_protection_of("/usr/bin/env"), GT_PROTECTED_BY_SYSTEM);
    assert_int_equal(gt_protection_of("/System/Library/tool"), GT_PROTECTED_BY_SYSTEM);
    assert_int_equal(gt_protection_of("/usr/local/bin/absent"), GT_UNPROTECTED);
    struct file script = {0};
    put_text(&script, "#! /usr/bin/env python3\n");
    assert_int_equal(judge(&script, script.count), GT_PROTECTED_BY_SYSTEM);
    GT_VEC_FREE(&script);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_hardened_runtime_needs_both_entitlements),
        cmocka_unit_test(a_universal_file_is_judged_by_its_slices_however_it_is_cut),
        cmocka_unit_test(system_programs_and_their_scripts_are_protected),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
