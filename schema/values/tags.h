/* A device's tags as one text: for each a key, a tab, the value and a line break, in the order of
 * the keys. So they are copied and compared like any other text, and "" is none. */
#pragma once

#include <bson/bson.h>
#include <jansson.h>

#include "base/error.h"

enum { TAGS_MAX = 32, TAG_KEY_MAX = 128, TAG_VALUE_MAX = 1024, TAGS_SIZE = 4096 };

/* Its texts are borrowed, and need not end with a NUL. */
struct device_tag {
    const char *key;
    size_t key_length;
    const char *value;
    size_t value_length;
};

struct device_tag device_tag_of(const char *key, const char *value);
MUST_USE bool device_tag_check(struct device_tag tag, struct error *error);

/* Takes the first tag off `*tags`. False at the end. */
bool tags_next(const char **tags, struct device_tag *tag);

/* The value is empty if there is no such tag. */
struct device_tag tags_find(const char *tags, const char *key, size_t key_length);

/* Whether `tags` has this value under this key; an empty one means that it lacks the key. */
bool tags_have(const char *tags, struct device_tag tag);

/* The same for each of `wanted`. */
bool tags_include(const char *tags, const char *wanted);

/* Sets one, or with an empty value removes it. After a failure the tags are as before. */
MUST_USE bool tags_put(char tags[TAGS_SIZE], struct device_tag tag, struct error *error);

/* Sets those of `more` that are within the limits. */
void tags_update(char tags[TAGS_SIZE], const char *more);

/* Applies a JSON object, in which null and "" remove a tag. */
MUST_USE bool tags_apply(char tags[TAGS_SIZE], json_t *changes, struct error *error);

/* Turns them into text for people, as in "building=north,floor=2". */
void tags_spell(char *tags);

/* A new object; NULL when out of memory. */
json_t *tags_describe(const char *tags);

/* In MongoDB they are a document with escaped keys. Reading leaves out what is no valid tag. */
void tags_read(char tags[TAGS_SIZE], const bson_t *record, const char *member);
void tags_append(bson_t *record, const char *member, const char *tags);

/* The path of one tag in a record, for a filter or an update. */
enum { TAG_PATH_SIZE = 3 * TAG_KEY_MAX + 32 };
void tag_path_format(const char *member, struct device_tag tag, char path[TAG_PATH_SIZE]);

/* A tag filter is a JSON object. For each key it has the values that pass, as the keys of an
 * object, or true for any value. The value "" passes a device that lacks the tag. */
MUST_USE bool tag_filter_read(json_t *given, json_t **filter, struct error *error);
bool tag_filter_passes(json_t *filter, const char *tags);
