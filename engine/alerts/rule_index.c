#include "engine/alerts/rule_index.h"

#include "engine/store/registry/devices.h"
#include "schema/values/row.h"

#include <math.h>
#include <stdlib.h>

struct rule *rule_index_rule(const struct rule_index *book, const char *name) {
    struct listed_rule *listed;
    HASH_FIND_STR(book->by_name, name, listed);
    return listed ? &listed->rule : NULL;
}

const struct rule_subject *rule_index_subject(const struct rule_index *book, uint64_t subject) {
    const struct rule_subject *found;
    HASH_FIND_BYHASHVALUE(hh, book->subjects, &subject, sizeof subject, (unsigned)subject, found);
    return found;
}

/* Its lowest bit is always set. Devices send the same names again and again. */
static uint64_t find_matches(struct rule_index *book, const char *name, uint64_t hash) {
    enum { NAMES_MAX = 10000 };
    uint64_t matches = (uint64_t)int_map_get(&book->matches, hash);
    if (matches)
        return matches;
    uint64_t bit = matches = 1;
    for (const struct rule_subject *subject = book->of_many_fields; subject && (bit <<= 1);
         subject = subject->next)
        matches |= rule_has_field(subject->naming, name) ? bit : 0;
    if (book->matches.count >= NAMES_MAX)
        int_map_free(&book->matches);
    int64_t *place = int_map_at(&book->matches, hash);
    if (place)
        *place = (int64_t)matches;
    return matches;
}

void rule_index_visit_subjects(struct rule_index *book, const char *name, size_t length,
                               void (*visit)(void *context, const struct rule_subject *subject),
                               void *context) {
    uint64_t hash = XXH3_64bits(name, length);
    const struct rule_subject *subject = rule_index_subject(book, hash);
    if (subject && !subject->naming)
        visit(context, subject);
    uint64_t matches = book->of_many_fields ? find_matches(book, name, hash) : 0;
    uint64_t bit = 1;
    for (subject = book->of_many_fields; subject; subject = subject->next)
        if ((bit <<= 1) ? matches & bit : rule_has_field(subject->naming, name))
            visit(context, subject);
}

static uint64_t key_of(enum rule_scope scope, uint64_t hash) {
    return hash << 2 | scope;
}

static struct rule_group *find_group(const struct rule_subject *subject, uint64_t key) {
    struct rule_group *group;
    HASH_FIND_BYHASHVALUE(hh, subject->groups, &key, sizeof key, (unsigned)(key >> 3), group);
    return group;
}

size_t rule_index_groups(const struct rule_subject *subject, const uint64_t scopes[SCOPE_COUNT],
                         const struct rule_group *groups[SCOPE_COUNT]) {
    size_t count = 0;
    for (enum rule_scope scope = SCOPE_ALL; subject && scope < SCOPE_COUNT; scope++) {
        if (!(subject->scopes & 1U << scope))
            continue;
        struct group_lookup *last = (struct group_lookup *)&subject->last[scope];
        if (!last->is_set || last->hash != scopes[scope])
            *last = (struct group_lookup){scopes[scope],
                                          find_group(subject, key_of(scope, scopes[scope])), true};
        if (last->group)
            groups[count++] = last->group;
    }
    return count;
}

bool rule_index_covers(const struct rule_subject *subject, const uint64_t scopes[SCOPE_COUNT],
                       const char *tags) {
    const struct rule_group *groups[SCOPE_COUNT];
    for (size_t i = rule_index_groups(subject, scopes, groups); i-- > 0;)
        for (const struct listed_rule *listed = groups[i]->rules; listed; listed = listed->next)
            if (tags_include(tags, listed->tags))
                return true;
    return false;
}

static struct rule_subject *open_subject(struct rule_index *book, uint64_t key) {
    struct rule_subject *subject = (struct rule_subject *)rule_index_subject(book, key);
    if (subject || !(subject = calloc(1, sizeof *subject)))
        return subject;
    subject->subject = key;
    HASH_ADD_BYHASHVALUE(hh, book->subjects, subject, sizeof key, (unsigned)key, subject);
    if (HASH_WAS_ADDED(subject))
        return subject;
    free(subject);
    return NULL;
}

static struct rule_group *open_group(struct rule_subject *subject, uint64_t key) {
    struct rule_group *group = find_group(subject, key);
    if (group || !(group = malloc(sizeof *group)))
        return group;
    *group = (struct rule_group){key, NULL, -INFINITY, INFINITY};
    HASH_ADD_BYHASHVALUE(hh, subject->groups, key, sizeof key, (unsigned)(key >> 3), group);
    if (HASH_WAS_ADDED(group))
        return group;
    free(group);
    return NULL;
}

static struct rule_group *open_group_for(struct rule_index *book, const struct rule *rule,
                                         uint64_t key) {
    struct rule_subject *subject = open_subject(book, key);
    if (!subject)
        return NULL;
    subject->scopes |= 1U << rule->scope;
    subject->last[rule->scope].is_set = false;
    subject->is_watched = subject->is_watched || rule->test == TEST_SILENT;
    if (rule->has_many_fields && key == rule->subject && !subject->naming) {
        subject->naming = rule;
        subject->next = book->of_many_fields;
        book->of_many_fields = subject;
    }
    return open_group(subject, key_of(rule->scope, rule->scope_hash));
}

/* A rule on a field's silence is listed under silence. The field only gets a group, so that its
 * values are noted. */
static bool arrange(struct rule_index *book, struct listed_rule *listed) {
    const struct rule *rule = &listed->rule;
    struct rule_group *group = open_group_for(book, rule, rule->subject);
    if (group && rule->test == TEST_SILENT)
        group = open_group_for(book, rule, SUBJECT_SILENCE);
    if (!group)
        return false;
    listed->next = group->rules;
    group->rules = listed;
    book->scopes |= 1U << rule->scope;
    book->has_tags = book->has_tags || rule->tags[0];
    /* Most values lie on one side of a number that a rule waits for, as with an error code. */
    if (rule->test == TEST_EQUALS && rule->limit.kind == SIGN_NUMBER)
        group->calm_high = MIN_OF(group->calm_high, nextafter(rule->limit.number, -INFINITY));
    else if (rule->test == TEST_BELOW)
        group->calm_low = MAX_OF(group->calm_low, rule->limit.number);
    else
        group->calm_high =
            rule->test == TEST_ABOVE ? MIN_OF(group->calm_high, rule->limit.number) : -INFINITY;
    if (rule->test == TEST_SILENT)
        book->shortest_silence_ms = MIN_OF(book->shortest_silence_ms, rule_silence_ms(rule));
    if (rule->field) {
        book->initials |= rule->has_many_fields ? UINT64_MAX : row_initial(rule->field);
        book->has_elements =
            book->has_elements || rule->has_many_fields || strchr(rule->field, '.');
    }
    return true;
}

static void free_rule(struct listed_rule *listed) {
    bson_destroy((bson_t *)listed->rule.record);
    free(listed);
}

bool rule_index_add(struct rule_index *book, const bson_t *record, const struct log *log) {
    char tags[TAGS_SIZE];
    tags_read(tags, record, DEVICE_TAGS);
    struct listed_rule *listed = calloc(1, sizeof *listed + strlen(tags) + 1);
    struct error error;
    if (!listed)
        return false;
    if (!rule_read(&listed->rule, bson_copy(record), &error)) {
        log_write(log, LOG_LEVEL_WARNING, "the alert %s is left out: %s",
                  listed->rule.name ? listed->rule.name : "without a name", error.message);
        free_rule(listed);
        return true;
    }
    listed->rule.tags = memcpy(listed->tags, tags, strlen(tags));
    HASH_ADD_KEYPTR(hh, book->by_name, listed->rule.name, strlen(listed->rule.name), listed);
    if (HASH_WAS_ADDED(listed))
        return arrange(book, listed);
    free_rule(listed);
    return false;
}

struct rule_index *rule_index_create(const struct buffer *records, const struct log *log) {
    struct rule_index *book = calloc(1, sizeof *book);
    if (!book)
        return NULL;
    bson_reader_t *reader =
        records->size > 0 ? bson_reader_new_from_data(records->data, records->size) : NULL;
    bool ok = true;
    book->shortest_silence_ms = INT64_MAX;
    for (const bson_t *record; ok && reader && (record = bson_reader_read(reader, NULL));)
        ok = rule_index_add(book, record, log);
    bson_reader_destroy(reader);
    book->position = rule_index_subject(book, SUBJECT_POSITION);
    book->silence = rule_index_subject(book, SUBJECT_SILENCE);
    if (!ok)
        rule_index_destroy(book);
    return ok ? book : NULL;
}

static void free_subject(struct rule_subject *subject) {
    HASH_DESTROY(subject->groups, free);
    free(subject);
}

void rule_index_destroy(struct rule_index *book) {
    if (!book)
        return;
    int_map_free(&book->matches);
    HASH_DESTROY(book->subjects, free_subject);
    HASH_DESTROY(book->by_name, free_rule);
    free(book);
}
