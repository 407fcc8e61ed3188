#include "macho/builder.h"

#include <stdio.h>
#include <string.h>

#define TEXT_ADDRESS UINT64_C(0x100000000)

enum byte_order { LITTLE, BIG };
enum {
    COMMAND_COUNT = 5,
    COMMANDS_BYTES = 2 * 72 + 24 + 2 * 16,
    DATA_OFFSET = 32 + COMMANDS_BYTES
};

static void put_numbers(struct image *image, enum byte_order order, size_t width,
                        const uint64_t *numbers, size_t count) {
    for (size_t i = 0; i < count; i++)
        for (size_t byte = 0; byte < width; byte++)
            GT_PUSH(image, (uint8_t)(numbers[i] >> 8 * (order == BIG ? width - 1 - byte : byte)));
}

#define PUT(image, order, width, ...)                                                              \
    put_numbers(image, order, width, (uint64_t[]){__VA_ARGS__},                                    \
                GT_COUNT_OF(((uint64_t[]){__VA_ARGS__})))

static void put_bytes(struct image *image, const void *data, size_t size_bytes) {
    for (size_t i = 0; i < size_bytes; i++)
        GT_PUSH(image, ((const uint8_t *)data)[i]);
}

static void put_segment(struct image *image, const char *name, uint64_t address, uint64_t size) {
    char padded[16] = "";
    snprintf(padded, sizeof padded, "%s", name);
    PUT(image, LITTLE, 4, 0x19, 72);
    put_bytes(image, padded, sizeof padded);
    PUT(image, LITTLE, 8, address, size, 0, 0, 0, 0);
}

static void put_symbol(struct image *image, uint32_t name, uint8_t type, uint64_t offset) {
    PUT(image, LITTLE, 4, name, type);
    PUT(image, LITTLE, 8, TEXT_ADDRESS + offset);
}

static struct image signature_of(struct program program) {
    struct image image = {0};
    const char *plist = program.entitlements ? program.entitlements : "";
    if (!program.signed_flags)
        return image;
    PUT(&image, BIG, 4, 0xfade0cc0, 52 + strlen(plist), *plist ? 2 : 1, 0, 28, 5, 44);
    PUT(&image, BIG, 4, 0xfade0c02, 16, 0x20500, program.signed_flags);
    PUT(&image, BIG, 4, 0xfade7171, 8 + strlen(plist));
    put_bytes(&image, plist, strlen(plist));
    return image;
}

struct image thin_image(struct program program) {
    static const char names[] = " \0_main\0__ZN3mlx6decodeEv\0__mh_execute_header\0_debug\0_write";
    static const uint8_t starts[] = {0x80, 0x80, 0x01, 0x80, 0x02, 0x80, 0x02, 0};
    enum { SYMBOL_COUNT = 5, NAMES_OFFSET = DATA_OFFSET + SYMBOL_COUNT * 16 };
    enum { STARTS_OFFSET = NAMES_OFFSET + sizeof names };
    struct image image = {0}, signature = signature_of(program);
    PUT(&image, LITTLE, 4, 0xfeedfacf, program.cpu ? program.cpu : GT_MACHO_OWN_CPU,
        program.cpu_kind, 2, COMMAND_COUNT, COMMANDS_BYTES, 0, 0);
    put_segment(&image, program.extra_segment ? program.extra_segment : "__PAGEZERO", 0,
                TEXT_ADDRESS);
    put_segment(&image, "__TEXT", TEXT_ADDRESS, CODE_END);
    PUT(&image, LITTLE, 4, 0x02, 24, DATA_OFFSET, SYMBOL_COUNT, NAMES_OFFSET, sizeof names);
    PUT(&image, LITTLE, 4, 0x26, 16, STARTS_OFFSET, sizeof starts);
    PUT(&image, LITTLE, 4, signature.count ? 0x1d : 0x29, 16, STARTS_OFFSET + sizeof starts,
        signature.count);
    put_symbol(&image, 8, 0x0e, AT_DECODE); // local
    put_symbol(&image, 2, 0x0f, AT_MAIN);
    put_symbol(&image, 26, 0x0f, 0);
    put_symbol(&image, 46, 0x2e, AT_STRIPPED); // a debugger's
    put_symbol(&image, 53, 0x01, AT_STRIPPED); // undefined
    put_bytes(&image, names, sizeof names);
    put_bytes(&image, starts, sizeof starts);
    put_bytes(&image, signature.items, signature.count);
    GT_VEC_FREE(&signature);
    return image;
}

struct image universal_image(struct program first, struct program second, bool is_wide) {
    struct image image = {0}, slices[] = {thin_image(first), thin_image(second)};
    size_t width = is_wide ? 8 : 4, offset = 8 + 2 * (8 + 3 * width);
    PUT(&image, BIG, 4, is_wide ? 0xcafebabf : 0xcafebabe, 2);
    for (size_t i = 0; i < 2; offset += slices[i++].count) {
        uint32_t cpu = (i ? second : first).cpu;
        PUT(&image, BIG, 4, cpu ? cpu : GT_MACHO_OWN_CPU, (i ? second : first).cpu_kind);
        PUT(&image, BIG, width, offset, slices[i].count, 0);
    }
    for (size_t i = 0; i < 2; i++) {
        put_bytes(&image, slices[i].items, slices[i].count);
        GT_VEC_FREE(&slices[i]);
    }
    return image;
}

const char *save_image(const struct image *image, size_t size_bytes, const char *path) {
    FILE *out = fopen(path, "w");
    if (!out || fwrite(image->items, 1, size_bytes, out) != size_bytes || fclose(out) != 0)
        abort();
    return path;
}
