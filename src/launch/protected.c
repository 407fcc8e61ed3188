#include "launch/protected.h"

#include "base/memory.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

#define MACH_MAGIC_64 0xfeedfacfU
#define FAT_MAGIC 0xcafebabeU
#define SIGNATURE_MAGIC 0xfade0cc0U
#define DIRECTORY_MAGIC 0xfade0c02U
#define ENTITLEMENTS_MAGIC 0xfade7171U
#define ALLOW_VARIABLES "com.apple.security.cs.allow-dyld-environment-variables"
#define ALLOW_LIBRARIES "com.apple.security.cs.disable-library-validation"

enum {
    MACH_HEADER_BYTES = 32,
    FAT_ENTRY_BYTES = 20,
    LOAD_CODE_SIGNATURE = 0x1d,
    FLAG_RESTRICTED = 0x800,
    FLAG_RUNTIME = 0x10000,
    COUNT_LIMIT = 4096, // of load commands, slices or blobs
    ENTITLEMENTS_MAX_BYTES = 1 << 16,
};

enum byte_order { LITTLE, BIG }; // Mach-O's own headers; and fat headers and signatures

// 0 beyond the file's end.
static uint32_t word_at(FILE *in, uint64_t offset, enum byte_order order) {
    uint8_t bytes[4];
    if (fseeko(in, (off_t)offset, SEEK_SET) != 0 || fread(bytes, sizeof bytes, 1, in) != 1)
        return 0;
    uint32_t word = 0;
    for (int i = 0; i < 4; i++)
        word = word << 8 | bytes[order == BIG ? i : 3 - i];
    return word;
}

static uint32_t count_at(FILE *in, uint64_t offset, enum byte_order order) {
    uint32_t count = word_at(in, offset, order);
    return count <= COUNT_LIMIT ? count : 0;
}

static bool grants(const char *plist, const char *entitlement) {
    const char *at = strstr(plist, entitlement);
    if (!at || !gt_text_starts_with(at += strlen(entitlement), "</key>"))
        return false;
    at += strlen("</key>");
    return gt_text_starts_with(at + strspn(at, " \t\r\n"), "<true");
}

static bool allows_insertion(FILE *in, uint64_t blob) {
    uint32_t blob_bytes = word_at(in, blob + 4, BIG); // the property list follows this word
    size_t size_bytes = blob_bytes < 8 ? 0 : GT_MIN(blob_bytes - 8, ENTITLEMENTS_MAX_BYTES);
    char *plist = gt_alloc(size_bytes + 1, 1);
    bool allows = fread(plist, 1, size_bytes, in) && grants(plist, ALLOW_VARIABLES) &&
                  grants(plist, ALLOW_LIBRARIES);
    free(plist);
    return allows;
}

static bool signature_is_hardened(FILE *in, uint64_t signature) {
    if (word_at(in, signature, BIG) != SIGNATURE_MAGIC)
        return false;
    uint32_t flags = 0;
    uint64_t entitlements = 0;
    for (uint64_t i = 0, count = count_at(in, signature + 8, BIG); i < count; i++) {
        uint64_t blob = signature + word_at(in, signature + 16 + 8 * i, BIG);
        uint32_t magic = word_at(in, blob, BIG);
        if (magic == DIRECTORY_MAGIC)
            flags |= word_at(in, blob + 12, BIG);
        else if (magic == ENTITLEMENTS_MAGIC)
            entitlements = blob;
    }
    return flags & FLAG_RESTRICTED ||
           (flags & FLAG_RUNTIME && !(entitlements && allows_insertion(in, entitlements)));
}

static bool slice_is_hardened(FILE *in, uint64_t slice) {
    if (word_at(in, slice, LITTLE) != MACH_MAGIC_64)
        return false;
    uint64_t command = slice + MACH_HEADER_BYTES;
    for (uint32_t left = count_at(in, slice + 16, LITTLE); left; left--) {
        if (word_at(in, command, LITTLE) == LOAD_CODE_SIGNATURE)
            return signature_is_hardened(in, slice + word_at(in, command + 8, LITTLE));
        command += word_at(in, command + 4, LITTLE);
    }
    return false;
}

static bool is_hardened(const char *path) {
    enum { SLICE_LIMIT = 16 };
    FILE *in = fopen(path, "re");
    if (!in)
        return false;
    bool hardened = slice_is_hardened(in, 0);
    uint32_t slice_count = word_at(in, 0, BIG) == FAT_MAGIC ? count_at(in, 4, BIG) : 0;
    for (uint64_t i = 0; i < GT_MIN(slice_count, SLICE_LIMIT); i++)
        hardened |= slice_is_hardened(in, word_at(in, 16 + FAT_ENTRY_BYTES * i, BIG));
    fclose(in);
    return hardened;
}

static bool is_in_system_folder(const char *path) {
    static const char *const folders[] = {"/System/", "/usr/", "/bin/", "/sbin/"};
    if (gt_text_starts_with(path, "/usr/local/") ||
        gt_text_starts_with(path, "/System/Volumes/Data/"))
        return false;
    for (size_t i = 0; i < GT_COUNT_OF(folders); i++)
        if (gt_text_starts_with(path, folders[i]))
            return true;
    return false;
}

// The file that the system would load for `path`, with links followed.
static char *loaded_file(const char *path) {
    char line[1024] = "";
    FILE *in = fopen(path, "re");
    if (in && fgets(line, sizeof line, in) && gt_text_starts_with(line, "#!")) {
        char *interpreter = line + 2 + strspn(line + 2, " \t");
        interpreter[strcspn(interpreter, " \t\r\n")] = '\0';
        path = interpreter;
    }
    if (in)
        fclose(in);
    char *resolved = realpath(path, NULL);
    return resolved ? resolved : gt_strdup(path);
}

enum gt_protection gt_protection_of(const char *path) {
    char *file = loaded_file(path);
    enum gt_protection protection = is_in_system_folder(file) ? GT_PROTECTED_BY_SYSTEM
                                    : is_hardened(file)       ? GT_PROTECTED_HARDENED
                                                              : GT_UNPROTECTED;
    free(file);
    return protection;
}

char *gt_protection_advice(const char *path) {
    enum gt_protection protection = gt_protection_of(path);
    char *file = loaded_file(path), *advice = NULL;
    if (protection == GT_PROTECTED_BY_SYSTEM)
        advice =
            gt_format("macOS loads no probe into %s, a system program, or into what it starts; "
                      "name the real program directly, such as a Python from Homebrew or uv",
                      file);
    else if (protection == GT_PROTECTED_HARDENED)
        advice = gt_format("macOS loads no probe into %s, which has the hardened runtime; sign a "
                           "copy without it ('codesign --force --sign - COPY'), or give it the "
                           "entitlements " ALLOW_VARIABLES " and " ALLOW_LIBRARIES,
                           file);
    free(file);
    return advice;
}
