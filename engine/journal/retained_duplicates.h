/* Recognises the retained messages that an edge Mosquitto sends again whenever it reconnects.
 *
 * Such a broker first announces itself on $SYS/broker/connection/<client id>/state. It then sends
 * the newest retained message of each topic, and after those its queue, which has further copies
 * from its attempts to connect. So in the burst after an announcement, a message that equals the
 * one before it on its topic is a duplicate. Any other client's message is always a new reading.
 *
 * The file `retained` is a table of the hashes of a topic and of its last payload. It is created at
 * the first announcement. Losing it only lets one round of retained duplicates through.
 *
 * Threads: the appender's alone. */
#pragma once

#include "base/log.h"
#include "engine/journal/folder.h"
#include "schema/values/message.h"

struct retained_duplicates;

/* Does nothing unless the message is an announcement. `*duplicates` starts as NULL. */
void retained_duplicates_note_announcement(struct retained_duplicates **duplicates,
                                           const struct folder *folder,
                                           const struct message *message, const struct log *log);
void retained_duplicates_close(struct retained_duplicates *duplicates);

/* For retained messages. These accept NULL. */
bool retained_duplicates_recognise(struct retained_duplicates *duplicates,
                                   const struct message *message);
void retained_duplicates_note_journalled(struct retained_duplicates *duplicates,
                                         const struct message *message);
