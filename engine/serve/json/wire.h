/* Replies as they go over MQTT and HTTP, written as text while the query runs. */
#pragma once

#include "engine/query/query.h"

/* With no `device`, these are for many devices.
 * A reply over `text_max` is shortened, and has a cursor. After a failure, write the reply with
 * wire_error. */
MUST_USE bool wire_answer(const struct query_sources *sources, const char *device,
                          const struct request *request, struct buffer *reply, struct error *error);

/* These replace `reply`, and are false only when even an error cannot be written. */
MUST_USE bool wire_error(json_t *id, const struct error *error, struct buffer *reply);
MUST_USE bool wire_answer_text(const struct query_sources *sources, const char *device,
                               const char *text, size_t size, struct buffer *reply);
/* An error as the reply to a request that is not looked at further than its id. */
MUST_USE bool wire_refuse(const char *text, size_t size, const struct error *cause,
                          struct buffer *reply);

/* For a client: what the "code" of an error reply stands for. */
enum error_code wire_code_of(const char *name);
