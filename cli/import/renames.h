/* The fields that --rename gives other names. */
#pragma once

#include "base/error.h"
#include "base/warnings.h"
#include "schema/values/reading.h"

/* All zeros has none. */
struct renames {
    json_t *names; /* old: new */
    json_t *used;  /* the old names that were met, as keys */
};

/* From lines of old=new. Call renames_free in any case. */
MUST_USE bool renames_read(struct renames *renames, const char *text, struct error *error);

/* The new name, or NULL if the field keeps its own. */
const char *renames_find(struct renames *renames, const char *field);

/* A new object of the members that the reading has not used, under their new names. NULL if two of
 * them would have one name, or memory is short. */
json_t *renames_apply(struct renames *renames, const struct reading *reading, struct error *error);

/* Fails for a name that no field had, as that is most likely mistyped. */
MUST_USE bool renames_check_used(const struct renames *renames, struct error *error);
void renames_free(struct renames *renames);

#define RENAME_CLASH "--rename gives two fields of one point the name \"%.100s\""
