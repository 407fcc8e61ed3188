#include "base/demangle.h"

#include "base/memory.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

// The C++ runtime's demangler, which every platform has.
char *__cxa_demangle(const char *mangled, char *buffer, size_t *length, int *status);

char *gt_demangle(const char *name) {
    int status;
    char *readable =
        gt_text_starts_with(name, "_Z") ? __cxa_demangle(name, NULL, NULL, &status) : NULL;
    return readable ? readable : gt_strdup(name);
}

char *gt_demangle_bare(const char *name) {
    static const char anonymous[] = "(anonymous namespace)::";
    char *full = gt_demangle(name);
    bool is_signature = strcmp(full, name) != 0 || gt_text_starts_with(full, "void ") ||
                        (strstr(full, "::") && strchr(full, '('));
    if (!is_signature)
        return full;
    char *bare = gt_alloc(strlen(full) + 1, 1);
    size_t length = 0, depth = 0;
    for (const char *at = full; *at; at++) {
        if (gt_text_starts_with(at, anonymous))
            at += sizeof anonymous - 2;
        else if (*at == '(' && !depth)
            break;
        else if (*at == '<')
            depth++;
        else if (*at == '>' && depth)
            depth--;
        else if (*at == ' ' && !depth)
            length = 0; // what came before was the return type
        else if (!depth)
            bare[length++] = *at;
    }
    bare[length] = '\0';
    free(length ? full : bare);
    return length ? bare : full;
}
