/* What `user`, `gateway`, `device`, `alert` and `apply` share. */
#pragma once

#include "base/warnings.h"
#include "cli/common/database.h"
#include "cli/common/records.h"
#include "engine/admin/changes.h"

#define NAME_FLAG                                                                                  \
    { "name", "TEXT", "What people call it." }
#define VERSION_FLAG                                                                               \
    { "if-version", "N", "For change and remove: only if it still has this version." }
#define YES_FLAG                                                                                   \
    { "yes", NULL, "Remove devices, with their points and files, without asking.", NULL, 'y' }

/* The flags that only add and change take, beside --gateway and --owner, and the ring's. */
#define RECORD_FLAGS "name description place location role password datatype if-version"
#define SETTING_FLAGS RECORD_FLAGS " yes"
/* And those that only resize takes. */
#define RESIZE_FLAGS "keep page-encoding rollups retention"

/* And only a change of many devices. */
#define MANY_FLAGS "tagged set-type set-gateway"

/* --name, --description, --place, --location and --if-version. */
extern const struct flag SITED_FLAGS[];

/* A new object with the record's fields that the flags give; an empty text clears one. */
json_t *registry_fields(const struct invocation *invocation, struct error *error);

/* Makes the change that the operands name. `fields` is taken over, and may be NULL after an error.
 */
enum exit_code registry_change(struct mongo_link *link, const struct invocation *invocation,
                               enum record_kind kind, json_t *fields, struct error *error);

/* Asks before it removes devices. */
enum exit_code registry_apply(struct mongo_link *link, const struct invocation *invocation,
                              struct changes *changes, bool needs_transaction, struct error *error);

/* `device add`, `change` and `remove`. */
enum exit_code device_change(struct mongo_link *link, const struct invocation *invocation,
                             struct error *error);

/* All records, or the one that the second operand names. */
enum exit_code registry_list(struct mongo_link *link, const struct invocation *invocation,
                             enum record_kind kind, struct error *error);

enum exit_code registry_exit_code(enum registry_outcome outcome);

MUST_USE bool registry_print(struct records *records, json_t *list, struct error *error);
void registry_print_warnings(const struct warnings *warnings);
