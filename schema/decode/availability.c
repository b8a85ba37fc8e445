#include "schema/decode/availability.h"

#include "base/text.h"
#include "schema/values/json_text.h"
#include "schema/values/reading.h"

#include <string.h>

enum { PAYLOAD_MAX = 128 };

static const char *const ON[] = {"online", "true", "1", "on", "connected", "ready", NULL};
static const char *const OFF[] = {"offline",      "false", "0",   "off",
                                  "disconnected", "lost",  "lwt", NULL};
static const char *const KEYS[] = {"_type", "state", "status", NULL};

static enum availability read_word(const char *word) {
    if (word && text_find_word(ON, word) >= 0)
        return AVAILABILITY_ON;
    return word && text_find_word(OFF, word) >= 0 ? AVAILABILITY_OFF : AVAILABILITY_UNSAID;
}

enum availability availability_read(const uint8_t *payload, size_t size) {
    const char *text = (const char *)payload;
    char word[PAYLOAD_MAX + 1];
    text_trim(&text, &size);
    if (size == 0 || size > PAYLOAD_MAX)
        return AVAILABILITY_UNSAID;
    memcpy(word, text, size);
    word[size] = '\0';
    json_t *object = *word == '{' ? json_text_parse(word, strlen(word), 0, NULL) : NULL;
    enum availability said =
        read_word(object ? json_string_value(member_among(object, KEYS).value) : word);
    json_decref(object);
    return said;
}
