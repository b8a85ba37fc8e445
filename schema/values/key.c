#include "schema/values/key.h"

#include <assert.h>
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

bool key_is_reserved(const char *key) {
    return strcmp(key, "time") == 0 || strcmp(key, "_clock") == 0;
}

size_t key_escape(const char *name, bool at_top, char key[KEY_SIZE]) {
    static const char HEX[] = "0123456789ABCDEF";
    bool escape_first = name[0] == '$' || (at_top && key_is_reserved(name));
    size_t length = 0;
    for (const char *at = name; *at; at++) {
        assert(at - name < FIELD_NAME_MAX);
        if (*at == '.' || *at == '%' || (at == name && escape_first)) {
            key[length++] = '%';
            key[length++] = HEX[(unsigned char)*at >> 4];
            key[length++] = HEX[*at & 0xF];
        } else {
            key[length++] = *at;
        }
    }
    if (length == 0)
        key[length++] = '%';
    key[length] = '\0';
    return length;
}

bool key_unescape(const char *key, char *name, size_t size, size_t *length) {
    if (strcmp(key, "%") == 0)
        key++;
    for (*length = 0; *length < size; (*length)++) {
        if (key[0] == '%' && isxdigit((unsigned char)key[1]) && isxdigit((unsigned char)key[2])) {
            name[*length] = (char)strtol((char[]){key[1], key[2], '\0'}, NULL, 16);
            key += 3;
        } else {
            name[*length] = *key++;
        }
        if (name[*length] == '\0')
            return true;
    }
    return false;
}
