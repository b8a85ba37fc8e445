/* The small parsers: times, sizes, durations, options, split points and keys. */
#include "engine/config/options.h"
#include "engine/store/registry/id_ranges.h"
#include "schema/time/timestamp.h"
#include "schema/values/key.h"
#include "tests/fuzz/fuzz.h"

#include <string.h>

static void check_time(const char *text) {
    int64_t ms;
    int64_t again;
    char spelled[TIMESTAMP_TEXT_SIZE];
    if (!timestamp_parse(text, NULL, 0, &ms))
        return;
    timestamp_format(ms, spelled);
    INVARIANT(ms < 0 || ms > 253402300799999 ||
              (timestamp_parse(spelled, NULL, 0, &again) && again == ms));
}

static void check_key(const char *text) {
    char key[KEY_SIZE];
    char name[FIELD_NAME_MAX + 1];
    size_t length;
    if (!key_unescape(text, name, sizeof name, &length) || strlen(text) > FIELD_NAME_MAX)
        return;
    key_escape(text, true, key);
    INVARIANT(key_unescape(key, name, sizeof name, &length) && strcmp(name, text) == 0);
}

static void check_options(const char *text) {
    static const char *const NAMES[] = {"journal_max", "journal_sync", "ring_pages", "on_full",
                                        "database"};
    struct options options;
    struct error error;
    INVARIANT(options_init(&options, &error));
    for (size_t i = 0; i < COUNT_OF(NAMES); i++)
        INVARIANT(options_set(&options, NAMES[i], text, &error) || error.message[0]);
    INVARIANT(options_set(&options, text, "1", &error) || error.message[0]);
    options_free(&options);
    struct id_ranges ranges;
    INVARIANT(!id_ranges_parse(&ranges, text, &error) ||
              id_ranges_find(&ranges, text) < ranges.count);
    id_ranges_free(&ranges);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *text = strndup((const char *)data, size);
    INVARIANT(text);
    check_time(text);
    check_key(text);
    check_options(text);
    free(text);
    return 0;
}
