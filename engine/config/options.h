/* Every setting, declared once for mosquitto.conf, the command line, --help and the manual. */
#pragma once

#include "base/error.h"

#include <stdint.h>
#include <stdio.h>

enum { JOURNAL_SYNC_ALWAYS = 0 };
enum on_invalid { ON_INVALID_KEEP, ON_INVALID_DENY };
enum on_full { ON_FULL_DISCONNECT, ON_FULL_DROP };

/* Texts are owned, and NULL when unset. Sizes are in bytes and times in ms. */
struct options {
    char *mongodb_uri;
    char *mongodb_uri_file;
    char *database;
    char *id_ranges;
    char *journal_dir;
    char *types_file;
    char *preset; /* names with commas between them */
    char *zone;
    char *rollups;
    char *victron_keepalive;
    char *http_listen;
    char *http_cert;
    char *http_key;
    char *map_tiles;
    char *map_credit;
    char *console_url;
    char *webhook_ca_file;
    int64_t journal_max;
    int64_t journal_sync;
    int64_t page_points;
    int64_t ring_pages;
    int64_t page_encoding;
    int64_t flush_interval;
    int64_t flush_budget; /* 0 for auto */
    int64_t log_interval;
    int64_t log_max;
    int64_t memory_max;
    int64_t max_devices;
    int64_t auto_register;
    int64_t max_payload;
    int64_t max_file;
    int64_t upload_timeout;
    int64_t on_invalid;
    int64_t on_full;
    int64_t live;
    int64_t acl_covers_ringstore;
    int64_t sparkplug_rebirth;
    uint64_t given; /* a bit for each option that was set */
};

/* Sets the defaults. Call options_free even if it fails. */
MUST_USE bool options_init(struct options *options, struct error *error);

/* `name` may use '-' for '_'. The error does not repeat the name, which hosts spell differently. */
MUST_USE bool options_set(struct options *options, const char *name, const char *value,
                          struct error *error);

/* Checks the options against each other and reads mongodb_uri_file. Call it once, last. */
MUST_USE bool options_finish(struct options *options, struct error *error);
bool options_is_given(const struct options *options, const char *name);

/* False when out of memory. Call options_free on the copy even then. */
MUST_USE bool options_copy(struct options *copy, const struct options *options);
void options_free(struct options *options);

bool options_exists(const char *name);

/* NULL past the last. */
const char *options_name_at(size_t index);

struct option_help {
    const char *placeholder;
    const char *fallback; /* may be NULL */
    const char *text;
    char flag[32];
    char values[128];
};

struct option_help options_describe(const char *name);
void options_print_markdown(FILE *out);
