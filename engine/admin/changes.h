/* Changes to the registry, as docs/registry.md describes them. The command line, a file and HTTP
 * all come through here. */
#pragma once

#include "engine/store/registry/audit.h"
#include "engine/store/registry/records.h"
#include "schema/pages/ring.h"

enum { CHANGES_MAX = 10000 };

enum change_action { CHANGE_ADD, CHANGE_EDIT, CHANGE_REMOVE };

/* In the same order, and ending with NULL. */
extern const char *const CHANGE_NAMES[];

struct change {
    enum change_action action;
    enum record_kind kind;
    const char *id;
    int64_t version; /* that the record must have; 0 for any */
    bson_t *set;
    bson_t *unset;
    const char *parent;      /* the gateway or owner that it names, or NULL */
    struct ring_shape shape; /* negative where it is not given */
    json_t *tags;            /* a device's: those to set and to remove; or NULL */
    struct loss loss;        /* set by changes_plan */
};

/* It borrows from the JSON that it was read from. All zeros is empty. */
struct changes {
    struct change *list;
    size_t count;
    size_t removed_devices;
    bool has_alerts;
    bool has_users;
};

/* The error never quotes the text, which may hold passwords. */
MUST_USE json_t *changes_parse_json(const char *text, size_t size, struct error *error);

/* From {"changes": [...]} or the bare list. Call changes_free in any case. */
MUST_USE bool changes_read(struct changes *changes, json_t *root, struct error *error);

/* One change, whose action, kind and perhaps id are not among its `fields`. */
MUST_USE bool changes_read_one(struct changes *changes, struct change change, json_t *fields,
                               struct error *error);
/* The same change of each of these devices, which are 1 to CHANGES_MAX. */
MUST_USE bool changes_read_for_each(struct changes *changes, json_t *ids, json_t *fields,
                                    struct error *error);
void changes_free(struct changes *changes);
