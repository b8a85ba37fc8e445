/* The rules in force, arranged so that a value meets only those that it could trip. */
#pragma once

#include "base/buffer.h"
#include "base/hash.h"
#include "base/int_map.h"
#include "base/log.h"
#include "engine/alerts/rule.h"

enum { RULES_MAX = 10000 };

struct listed_rule {
    struct rule rule;
    struct listed_rule *next; /* in its group */
    UT_hash_handle hh;
    char tags[];
};

/* The rules of one subject and scope. */
struct rule_group {
    uint64_t key;
    struct listed_rule *rules;
    double calm_low; /* no number from here to `calm_high` trips any */
    double calm_high;
    UT_hash_handle hh;
};

struct group_lookup {
    uint64_t hash;
    const struct rule_group *group; /* NULL if there is none */
    bool is_set;
};

/* A field, the position or silence. */
struct rule_subject {
    uint64_t subject;
    unsigned scopes; /* a set */
    struct rule_group *groups;
    struct group_lookup last[SCOPE_COUNT]; /* lookups by scope, which most points repeat */
    const struct rule *naming;             /* if it is many fields: a rule that says which */
    bool is_watched;                       /* some rule is on its silence */
    struct rule_subject *next;             /* of those of many fields */
    UT_hash_handle hh;
};

struct rule_index {
    struct listed_rule *by_name;
    struct rule_subject *subjects;
    struct rule_subject *of_many_fields;
    struct int_map matches; /* by the hash of a field's name: a set of the first of those */
    const struct rule_subject *position; /* these two may be NULL */
    const struct rule_subject *silence;
    int64_t shortest_silence_ms;
    unsigned scopes;   /* a set */
    uint64_t initials; /* of the fields; see row_visit_some */
    bool has_tags;
    bool has_elements; /* some field may be an array's element */
};

/* From records, back to back. Those that are not valid are logged. NULL when out of memory. */
MUST_USE struct rule_index *rule_index_create(const struct buffer *records, const struct log *log);
/* False when out of memory. */
MUST_USE bool rule_index_add(struct rule_index *book, const bson_t *record, const struct log *log);
void rule_index_destroy(struct rule_index *book);

/* These give NULL if there is none. */
struct rule *rule_index_rule(const struct rule_index *book, const char *name);
const struct rule_subject *rule_index_subject(const struct rule_index *book, uint64_t subject);

/* Visits the subjects that this field is, or is one of. */
void rule_index_visit_subjects(struct rule_index *book, const char *name, size_t length,
                               void (*visit)(void *context, const struct rule_subject *subject),
                               void *context);

/* The groups for a device with these id hashes, by scope. Returns how many. */
size_t rule_index_groups(const struct rule_subject *subject, const uint64_t scopes[SCOPE_COUNT],
                         const struct rule_group *groups[SCOPE_COUNT]);

/* Whether a rule of the subject is for a device with these id hashes and tags. */
bool rule_index_covers(const struct rule_subject *subject, const uint64_t scopes[SCOPE_COUNT],
                       const char *tags);
