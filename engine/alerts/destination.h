/* Where a rule's messages go, and in which form. docs/notifications.md describes it. */
#pragma once

#include <bson/bson.h>

#include "engine/alerts/template.h"

/* What a receiver takes. */
struct service {
    const char *name;
    const char *body;
    const char *item;   /* the template of each change in {{alerts}}; NULL for that of MQTT */
    size_t changes_max; /* in one message */
    size_t text_max;    /* bytes */
};

/* Its texts borrow from the rule's record. */
struct destination {
    const char *url; /* NULL for none */
    uint64_t key;    /* rules with the same share their messages */
    const bson_t *record;
    struct service form;
    enum escaping escaping;
    bool has_content_type; /* among its headers */
    bool is_mail;
};

#define DESTINATION_KEYS "headers", "service", "body", "mail_to", "mail_from"
#define SERVICE_NAMES "alertmanager, discord, gotify, ntfy, pushover, slack, teams or telegram"

/* The error quotes no secret. */
MUST_USE bool destination_read(struct destination *destination, const bson_t *record,
                               struct error *error);
MUST_USE bool destination_check_url(const char *url, struct error *error);

/* Of the list under this key of the record; NULL past the last. */
const char *destination_text_at(const struct destination *destination, const char *key,
                                size_t index);
/* Adds the parameters of its URL to the values of a template, as "url.NAME". */
MUST_USE bool destination_add_parameters(const struct destination *destination, json_t *values);
