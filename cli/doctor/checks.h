/* The doctor's checks. None of them changes anything. */
#pragma once

#include "cli/doctor/findings.h"
#include "engine/config/broker_rules.h"
#include "engine/config/options.h"
#include "engine/mongo/mongo.h"
#include "schema/types/types.h"

#include <limits.h>

struct broker_setup {
    struct options options;
    char plugin[PATH_MAX]; /* "" if no line loads it */
    char user[LOGIN_NAME_MAX];
    struct broker_rules rules;
    bool limits_packets; /* it sets max_packet_size */
};

/* False if the file cannot be read at all. */
MUST_USE bool doctor_check_plugin(struct findings *findings, const char *path, struct error *error);

bool doctor_is_bridge_file(const char *path);
void doctor_check_bridge(struct findings *findings, const char *path);

/* NULL after a problem. Release the types afterwards. */
struct types *doctor_check_types(struct findings *findings, const struct options *options);
void doctor_check_http(struct findings *findings, const struct options *options);

/* Fills a setup whose options are initialised. False if the file cannot be read at all. */
MUST_USE bool doctor_read_config(struct findings *findings, const char *path,
                                 struct broker_setup *setup, struct error *error);

/* These two look with the rights of whoever calls. */
void doctor_check_journal(struct findings *findings, const struct options *options,
                          const char *user);
void doctor_check_database(struct findings *findings, const struct options *options);
void doctor_check_brokers(struct findings *findings, struct mongo_link *link);
