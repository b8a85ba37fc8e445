/* Times that are numbers, and count from some other day than Unix does. */
#pragma once

#include "schema/time/timestamp.h"

enum epoch { EPOCH_UNIX, EPOCH_EXCEL, EPOCH_WINDOWS, EPOCH_DOTNET, EPOCH_APPLE, EPOCH_COUNT };
extern const char *const EPOCH_NAMES[];

/* Milliseconds since 1970: in UTC, or on the local clock for Excel and .NET. */
MUST_USE bool epoch_read(enum epoch epoch, const char *text, int64_t *ms);

/* The same as ISO 8601, which names a zone if the epoch does. */
void epoch_format(enum epoch epoch, int64_t ms, char text[TIMESTAMP_TEXT_SIZE]);

/* The epoch under which the number is a time of recent decades, though not since 1970; otherwise
 * EPOCH_UNIX. */
enum epoch epoch_suspect(const char *text);
