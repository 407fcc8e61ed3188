#include "trace/symbols.h"

#include "base/memory.h"

#include <fcntl.h>
#include <gelf.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

struct search {
    const uint64_t *offsets;
    size_t count;
    char **names;
};

static size_t first_after(const struct search *search, uint64_t address) {
    size_t low = 0, high = search->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (search->offsets[middle] > address)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static void search_table(const struct search *search, Elf *elf, Elf_Scn *table, size_t strings) {
    Elf_Data *data = elf_getdata(table, NULL);
    GElf_Sym symbol;
    for (int index = 0; data && index < INT_MAX && gelf_getsym(data, index, &symbol); index++) {
        if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_shndx == SHN_UNDEF)
            continue;
        // A return address follows its call, so it may equal a function's end but not its start.
        for (size_t i = first_after(search, symbol.st_value);
             i < search->count && search->offsets[i] - symbol.st_value <= symbol.st_size; i++) {
            const char *name = search->names[i] ? NULL : elf_strptr(elf, strings, symbol.st_name);
            if (name && *name)
                search->names[i] = gt_strdup(name);
        }
    }
}

void gt_symbols_resolve(const char *path, const uint64_t *offsets, size_t count, char **names) {
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || elf_version(EV_CURRENT) == EV_NONE)
        return;
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return;
    const struct search search = {offsets, count, names};
    Elf *elf = elf_begin(descriptor, ELF_C_READ, NULL);
    for (Elf_Scn *section = NULL; elf && (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        if (gelf_getshdr(section, &header) &&
            (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM))
            search_table(&search, elf, section, header.sh_link);
    }
    elf_end(elf);
    close(descriptor);
}
