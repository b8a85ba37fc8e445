/* A connection to MongoDB for the length of one command. */
#pragma once

#include "cli/common/command.h"
#include "engine/mongo/mongo.h"

#define DATABASE_OPTIONS "mongodb_uri", "mongodb_uri_file", "database"

typedef enum exit_code database_task(struct mongo_link *link, const struct invocation *invocation,
                                     struct error *error);

enum exit_code with_database(const struct invocation *invocation, database_task *task,
                             struct error *error);
