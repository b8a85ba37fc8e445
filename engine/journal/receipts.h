/* The hashes of the latest messages that a subscriber has journalled, in the file `receipts`.
 *
 * A broker sends again all whose acknowledgement it has missed, which can be more than the writers
 * look back or a ring holds. The file is never synced: without it, nothing is lost.
 *
 * In little-endian u64: the number of messages so far, then a ring of RECEIPTS_KEPT hashes.
 *
 * Threads: the appender's alone. */
#pragma once

#include "engine/journal/folder.h"
#include "schema/values/message.h"

/* Twice as many as MQTT's packet ids allow in flight. */
enum { RECEIPTS_KEPT = 1 << 17 };

struct receipts;

/* Messages count as the same only for the same `database`. */
MUST_USE struct receipts *receipts_open(const struct folder *folder, const char *database,
                                        struct error *error);
void receipts_close(struct receipts *receipts);

uint64_t receipts_hash(const struct receipts *receipts, const struct message *message);
void receipts_add(struct receipts *receipts, uint64_t hash);

/* A session resumes, so the next messages may be old ones. */
void receipts_expect_again(struct receipts *receipts);
bool receipts_are_expected(const struct receipts *receipts);

/* Call it once for each message. It stops looking when only new messages have come for a while. */
bool receipts_have(struct receipts *receipts, uint64_t hash);

/* The broker has every acknowledgement, or has no session to send from. */
void receipts_clear(struct receipts *receipts);
