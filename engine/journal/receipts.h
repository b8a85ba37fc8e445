/* The latest messages that a subscriber has journalled, in the file `receipts`.
 *
 * A broker sends again all whose acknowledgement it has missed, which can be more than the writers
 * look back or a ring holds. The file is never synced, so after a power cut it could name messages
 * that the journal has lost. It is therefore emptied when the machine has been started anew.
 *
 * In little-endian u64: the number of messages so far, a ring of RECEIPTS_KEPT receipts, and a hash
 * of the system's boot id. A receipt is a hash of topic and payload, with the packet id in its low
 * 16 bits.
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

uint64_t receipts_make(const struct receipts *receipts, const struct message *message);
void receipts_add(struct receipts *receipts, uint64_t receipt);

/* A session resumes, so the next messages may be old ones. */
void receipts_expect_again(struct receipts *receipts);
bool receipts_are_expected(const struct receipts *receipts);

enum receipt_match {
    RECEIPT_NONE,
    RECEIPT_OF_CONTENT, /* an equal message has come, and this may be a new one */
    RECEIPT_OF_PACKET,  /* an equal message was the one that last came under this packet id */
};
/* Call it once for each message. It stops looking when only new messages have come for a while. */
enum receipt_match receipts_find(struct receipts *receipts, uint64_t receipt);
/* The broker has every acknowledgement, or has no session to send from. */
void receipts_clear(struct receipts *receipts);
