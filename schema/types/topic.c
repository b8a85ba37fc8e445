#include "schema/types/topic.h"

#include "base/buffer.h"
#include "base/hash.h"
#include "base/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static const struct topic_level PLACEHOLDERS[] = {
    {LEVEL_IGNORED, false, "+"},         {LEVEL_IGNORED, true, "#"},
    {LEVEL_DEVICE, false, "{device}"},   {LEVEL_DEVICE, true, "{device...}"},
    {LEVEL_GATEWAY, false, "{gateway}"}, {LEVEL_FIELD, false, "{field}"},
    {LEVEL_FIELD, true, "{field...}"},   {LEVEL_SOURCE, false, "{source}"},
};

#define NAMED_FIELD "{field:"
#define NAMED_TAG "tag:"
#define ANY_DIGIT "[0-9]"

static bool add_use(struct topic_level *level, const char *use, struct error *error) {
    if (strncasecmp(use, NAMED_TAG, strlen(NAMED_TAG)) == 0 && !level->tag) {
        level->tag = use + strlen(NAMED_TAG);
        return device_tag_check(device_tag_of(level->tag, ""), error);
    }
    if (strcasecmp(use, "gateway") == 0)
        return level->is_gateway = true;
    int role = text_find_word((const char *const[]){"device", "source", NULL}, use);
    if (role < 0 || level->role != LEVEL_IGNORED)
        return FAIL(error, "a level with several uses has device or source, gateway, and one tag, "
                           "as in {device,tag:room}");
    level->role = role == 0 ? LEVEL_DEVICE : LEVEL_SOURCE;
    return true;
}

/* For {tag:NAME}, and for a level with commas between its uses. */
static bool parse_uses(char *text, struct topic_level *level, struct error *error) {
    *level = (struct topic_level){.role = LEVEL_IGNORED, .text = "+"};
    text[strlen(text) - 1] = '\0';
    for (char *rest = text + 1; rest;) {
        char *use = strsep(&rest, ",");
        if (!add_use(level, use + strspn(use, " "), error))
            return false;
    }
    return true;
}

static bool has_role(const struct topic_level *level, enum level_role role) {
    return level->role == role || (role == LEVEL_GATEWAY && level->is_gateway);
}

static bool parse_level(char *text, struct topic_level *level, struct error *error) {
    for (size_t i = 0; i < COUNT_OF(PLACEHOLDERS); i++) {
        if (strcasecmp(text, PLACEHOLDERS[i].text) == 0) {
            *level = PLACEHOLDERS[i];
            return true;
        }
    }
    char *fits =
        text + (strncasecmp(text, NAMED_FIELD, strlen(NAMED_FIELD)) == 0 ? strlen(NAMED_FIELD) : 0);
    size_t length = strcspn(fits, "+#{}");
    if (fits > text && length > 0 && strcmp(fits + length, "}") == 0) {
        fits[length] = '\0';
        *level = (struct topic_level){LEVEL_FIELD, false, text, fits};
        return true;
    }
    if (*text == '{' && strcmp(text + 1 + strcspn(text + 1, "+#{}"), "}") == 0 &&
        (strchr(text, ',') || strncasecmp(text + 1, NAMED_TAG, strlen(NAMED_TAG)) == 0))
        return parse_uses(text, level, error);
    if (strpbrk(text, "+#{}"))
        return FAIL(error,
                    "the level \"%s\" must be plain text, or exactly one of {device}, {device...}, "
                    "{gateway}, {source}, {field}, {field...}, {field:NAME*}, {tag:NAME}, + and #",
                    text);
    *level = (struct topic_level){LEVEL_LITERAL, false, text};
    return true;
}

bool topic_pattern_parse(struct topic_pattern *pattern, const char *text, struct error *error) {
    *pattern = (struct topic_pattern){.storage = strdup(text)};
    if (!pattern->storage)
        return FAIL_MEMORY(error);
    for (char *rest = pattern->storage; rest;) {
        if (pattern->count == TOPIC_LEVELS_MAX)
            return FAIL(error, "a pattern has at most %d levels", TOPIC_LEVELS_MAX);
        struct topic_level *level = &pattern->levels[pattern->count++];
        if (!parse_level(strsep(&rest, "/"), level, error))
            return false;
        pattern->has_named_field = pattern->has_named_field || level->fits;
        pattern->has_tags = pattern->has_tags || level->tag;
        if (level->takes_rest && rest)
            return FAIL(error, "%s must be the last level", level->text);
    }
    return true;
}

void topic_pattern_free(struct topic_pattern *pattern) {
    free(pattern->storage);
    pattern->storage = NULL;
}

bool topic_pattern_has(const struct topic_pattern *pattern, enum level_role role) {
    for (size_t i = 0; i < pattern->count; i++)
        if (has_role(&pattern->levels[i], role))
            return true;
    return false;
}

bool topic_capture(const struct topic_pattern *pattern, const char *topic, enum level_role role,
                   char *out, size_t size) {
    size_t length = 0;
    bool first = true;
    for (size_t i = 0; i < pattern->count; i++) {
        size_t span = pattern->levels[i].takes_rest ? strlen(topic) : strcspn(topic, "/");
        if (has_role(&pattern->levels[i], role)) {
            if (length + span + !first >= size)
                return false;
            if (!first)
                out[length++] = '/';
            memcpy(out + length, topic, span);
            length += span;
            first = false;
        }
        topic += span + (topic[span] == '/');
    }
    out[length] = '\0';
    for (char *at = out; role == LEVEL_FIELD && (at = strchr(at, '/'));)
        *at = '.';
    return true;
}

/* NULL after the last level. */
static const char *next_level(const char *level) {
    const char *slash = strchr(level, '/');
    return slash ? slash + 1 : NULL;
}

bool topic_capture_tags(const struct topic_pattern *pattern, const char *topic,
                        char tags[TAGS_SIZE], struct error *error) {
    bool ok = true;
    for (size_t i = 0; pattern->has_tags && topic && i < pattern->count;
         i++, topic = next_level(topic)) {
        const char *key = pattern->levels[i].tag;
        if (key && !tags_put(tags,
                             (struct device_tag){.key = key,
                                                 .key_length = strlen(key),
                                                 .value = topic,
                                                 .value_length = strcspn(topic, "/")},
                             error))
            ok = false;
    }
    return ok;
}

bool topic_exclusion_check(const char *exclusion, struct error *error) {
    for (const char *level = exclusion; level; level = next_level(level)) {
        size_t span = strcspn(level, "/");
        if (strcspn(level, "{}") < span || (span > 1 && strcspn(level, "+#") < span))
            return FAIL(error, "the level \"%.*s\" must be plain text, a start with *, + or #",
                        (int)span, level);
    }
    return true;
}

static bool ends_level(char c) {
    return c == '/' || c == '\0';
}

static bool level_fits(const char *wanted, const char *level) {
    if (*wanted == '+')
        return true;
    for (; !ends_level(*wanted); level++) {
        if (*wanted == '*' && ends_level(wanted[1]))
            return true;
        bool is_digit =
            *wanted == '[' && text_after(wanted, ANY_DIGIT) && isdigit((unsigned char)*level);
        if (!is_digit && *wanted != *level)
            return false;
        wanted += is_digit ? strlen(ANY_DIGIT) : 1;
    }
    return ends_level(*level);
}

bool topic_has_named_fields(const struct topic_pattern *pattern, const char *topic) {
    for (size_t i = 0; pattern->has_named_field && topic && i < pattern->count;
         i++, topic = next_level(topic))
        if (pattern->levels[i].fits && !level_fits(pattern->levels[i].fits, topic))
            return false;
    return true;
}

bool topic_is_excluded(const char *exclusion, const char *topic) {
    /* After a mismatch, only the latest '#' needs to take one level more. */
    const char *after_gap = NULL;
    const char *gap_end = NULL;
    while (topic) {
        if (exclusion && *exclusion == '#') {
            if (!(exclusion = after_gap = next_level(exclusion)))
                return true;
            gap_end = topic;
        } else if (exclusion && level_fits(exclusion, topic)) {
            exclusion = next_level(exclusion);
            topic = next_level(topic);
        } else if (after_gap) {
            exclusion = after_gap;
            topic = gap_end = next_level(gap_end);
        } else {
            return false;
        }
    }
    while (exclusion && *exclusion == '#')
        exclusion = next_level(exclusion);
    return !exclusion;
}

struct topic_index {
    struct topic_index *literals; /* by level text */
    struct topic_index *wildcard;
    struct buffer ranks_here;  /* of the patterns that end at this level; ints, ascending */
    struct buffer ranks_below; /* of those that take all deeper levels */
    UT_hash_handle hh;
};

static struct topic_index *new_node(void) {
    return calloc(1, sizeof(struct topic_index));
}

static struct topic_index *child_for(struct topic_index *parent, const struct topic_level *level) {
    if (level->role != LEVEL_LITERAL) {
        if (!parent->wildcard)
            parent->wildcard = new_node();
        return parent->wildcard;
    }
    struct topic_index *child;
    HASH_FIND_STR(parent->literals, level->text, child);
    if (child)
        return child;
    child = new_node();
    if (!child)
        return NULL;
    HASH_ADD_KEYPTR(hh, parent->literals, level->text, strlen(level->text), child);
    if (HASH_WAS_ADDED(child))
        return child;
    free(child);
    return NULL;
}

bool topic_index_add(struct topic_index **index, const struct topic_pattern *pattern, int rank) {
    if (!*index)
        *index = new_node();
    struct topic_index *node = *index;
    for (size_t i = 0; node && i < pattern->count; i++) {
        const struct topic_level *level = &pattern->levels[i];
        if (level->takes_rest) {
            if (!buffer_append(&node->ranks_below, &rank, sizeof rank))
                return false;
            /* As in MQTT, '#' also matches its parent. A capture needs at least one level. */
            if (level->role != LEVEL_IGNORED)
                return true;
        } else {
            node = child_for(node, level);
        }
    }
    return node && buffer_append(&node->ranks_here, &rank, sizeof rank);
}

static int first_from(const struct buffer *ranks, int least) {
    for (size_t at = 0; at < ranks->size; at += sizeof(int)) {
        int rank = *(const int *)(const void *)(ranks->data + at);
        if (rank >= least)
            return rank;
    }
    return TOPIC_NO_MATCH;
}

/* `level` is NULL once the topic is used up. */
static int match_from(const struct topic_index *node, const char *level, int least,
                      bool wildcards) {
    if (!node)
        return TOPIC_NO_MATCH;
    if (!level)
        return first_from(&node->ranks_here, least);
    size_t span = strcspn(level, "/");
    const char *next = level[span] ? level + span + 1 : NULL;
    struct topic_index *literal;
    HASH_FIND(hh, node->literals, level, span, literal);
    int best = match_from(literal, next, least, true);
    if (!wildcards)
        return best;
    int through_wildcard = match_from(node->wildcard, next, least, true);
    int below = first_from(&node->ranks_below, least);
    best = MIN_OF(best, through_wildcard);
    return MIN_OF(best, below);
}

int topic_index_match(const struct topic_index *index, const char *topic, int least) {
    /* As in MQTT, a leading wildcard does not match topics such as $SYS. */
    return match_from(index, topic, least, topic[0] != '$');
}

void topic_index_free(struct topic_index *index) {
    if (!index)
        return;
    HASH_DESTROY(index->literals, topic_index_free);
    topic_index_free(index->wildcard);
    buffer_free(&index->ranks_here);
    buffer_free(&index->ranks_below);
    free(index);
}
