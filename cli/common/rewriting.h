/* What the commands that rewrite a ring share. */
#pragma once

#include "cli/common/command.h"
#include "engine/admin/rewrite/rewrite.h"

/* A new object with those of the flags that are given, as order.h reads it. */
json_t *rewriting_read_flags(const struct invocation *invocation, const char *const *names);

/* As in rewrite.h, with progress and messages for the terminal. */
MUST_USE bool rewriting_recover(struct mongo_link *link, struct rewrite *task, bool *is_done,
                                struct error *error);
/* Prints the times that rollups would lose. */
MUST_USE bool rewriting_preview(struct mongo_link *link, struct rewrite *task, struct error *error);
/* For tasks that have had their preview. If any needs a confirmation, it prints all that they would
 * delete. It then asks, unless there is --yes. With --dry-run it ends there. */
MUST_USE bool rewriting_run(struct mongo_link *link, const struct invocation *invocation,
                            struct rewrite *tasks, size_t count, size_t *done, struct error *error);

enum exit_code rewriting_conclude(bool ok, struct error *error);
