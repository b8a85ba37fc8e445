/* Answers a request about one device. Every front comes through here. */
#pragma once

#include "engine/query/reading/view.h"
#include "engine/query/requests/answer.h"
#include "engine/store/files/fetch.h"

/* For all requests but those for a file. After a failure, what the sink got is void. */
MUST_USE bool query_run(const struct query_sources *sources, const char *device,
                        const struct request *request, const struct answer_sink *sink,
                        struct answer *answer, struct error *error);
/* The same for one of many devices, with no word on what it lacks. */
MUST_USE bool query_member(const struct query_sources *sources, const char *device,
                           const struct request *request, const struct answer_sink *sink,
                           struct answer *answer, struct error *error);
MUST_USE bool query_is_in_time(const struct query_sources *sources, struct error *error);
enum answer_kind query_kind_of(const struct request *request);

/* Free the piece's bytes in any case. */
MUST_USE bool query_file(const struct query_sources *sources, const char *device,
                         const struct request *request, struct file_piece *piece,
                         struct error *error);
