#include "schema/decode/id_source.h"

#include "base/hash.h"
#include "base/text.h"
#include "schema/types/presets.h"

/* The parts of a source hash. Without bits for a level, it stands for any. */
enum { LEVEL_BITS = 0xFFFFF, PRESET_BITS = 0x3FF << 20, BY_PAYLOAD = 1 << 30 };
enum { OWN_TYPES = PRESET_BITS, QUALIFIERS_MAX = 3 };

/* By the name, as the list of presets may grow. A test holds that all differ. */
static source_hash hash_for(const char *name, const char *level) {
    source_hash bits = (source_hash)(XXH3_64bits(name, strlen(name)) >> 32 & PRESET_BITS);
    return bits | (level ? (source_hash)(XXH3_64bits(level, strlen(level)) & LEVEL_BITS) | 1 : 0);
}

source_hash source_hash_of_type(const struct device_type *type) {
    return type->preset < 0 ? OWN_TYPES : hash_for(PRESET_NAMES[type->preset], NULL);
}

source_hash source_hash_of_text(const char *text) {
    if (!text)
        return 0;
    if (source_is_series(text))
        return hash_for(text, NULL);
    char name[SOURCE_SIZE];
    const char *slash = strchr(text, '/');
    text_format(name, sizeof name, "%.*s", (int)strcspn(text, "/"), text);
    int preset = presets_find(name);
    return preset < 0 ? 0 : hash_for(PRESET_NAMES[preset], slash ? slash + 1 : NULL);
}

/* No rule on topics can keep a client from giving any id there. */
static bool is_named_freely(const struct route *route) {
    return route->id_needs_payload || route->type->id.parts->source == ID_CLIENT;
}

struct id_origin source_of(const struct origin *origin) {
    const struct route *route = origin->route;
    struct id_origin source;
    source.text[0] = '\0';
    source.hash = OWN_TYPES;
    if (route->type->preset < 0)
        return source;
    char *level = stpcpy(source.text, PRESET_NAMES[route->type->preset]) + 1;
    bool has_level = *origin->message->topic && topic_pattern_has(route->pattern, LEVEL_SOURCE) &&
                     topic_capture(route->pattern, origin->message->topic, LEVEL_SOURCE, level,
                                   (size_t)(source.text + SOURCE_SIZE - level));
    level[-1] = has_level ? '/' : '\0';
    source.hash = hash_for(PRESET_NAMES[route->type->preset], has_level ? level : NULL) |
                  (is_named_freely(route) ? BY_PAYLOAD : 0);
    return source;
}

struct id_origin source_of_series(void) {
    return (struct id_origin){.text = SERIES_SOURCE,
                              .hash = hash_for(SERIES_SOURCE, NULL) | BY_PAYLOAD};
}

bool sources_conflict(source_hash holder, source_hash newcomer) {
    if (holder == 0 || newcomer == 0 || newcomer == OWN_TYPES)
        return false;
    if (holder == OWN_TYPES)
        return newcomer & BY_PAYLOAD;
    return (holder ^ newcomer) & PRESET_BITS ||
           (holder & LEVEL_BITS && newcomer & LEVEL_BITS && (holder ^ newcomer) & LEVEL_BITS);
}

static bool is_same(source_hash a, source_hash b) {
    return (a | BY_PAYLOAD) == (b | BY_PAYLOAD);
}

bool source_qualify(const struct id_origin *source, struct id_holders holders,
                    char id[DEVICE_ID_MAX + 1], struct error *error) {
    if (!holders.find || !source->text[0])
        return true;
    for (int count = 0; count < QUALIFIERS_MAX; count++) {
        source_hash holder = holders.find(holders.context, id);
        if (is_same(holder, source->hash))
            return true;
        char longer[SOURCE_SIZE + DEVICE_ID_MAX + 1];
        size_t length = text_format(longer, sizeof longer, "%s/%s", source->text, id);
        /* A device that has a qualified id keeps it when the plain one becomes free. */
        if (!sources_conflict(holder, source->hash) &&
            !is_same(holders.find(holders.context, longer), source->hash))
            return true;
        if (!device_id_check(longer, error))
            return false;
        memcpy(id, longer, length + 1);
    }
    return FAIL(error, "other sources have the device id, also with \"%s\" in front", source->text);
}
