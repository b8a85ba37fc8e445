/* The CSV that `influx -format csv` prints. Each result has a header, whose columns are name, tags
 * if the statement groups by any, time, and then the others. */
#pragma once

#include <stdio.h>

#include "base/error.h"
#include "base/warnings.h"

/* The separator, if the file begins so, and else 0. Anyone's table may begin with name and time, so
 * unless it has the column of tags, its times must be in ns, or else `may_be_table` false. */
char influx_csv_recognise(FILE *file, bool may_be_table);

/* Writes it as line protocol, with the same line numbers. `tags` lists the columns that are tags,
 * or is NULL. `*has_guessed` is set if those had to be told from their values. */
MUST_USE bool influx_csv_convert(FILE *from, char separator, FILE *to, const char *tags,
                                 bool *has_guessed, struct warnings *warnings, struct error *error);
