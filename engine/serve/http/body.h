/* A request's body, within its route's limit. The large ones of all requests share a bound too. */
#pragma once

#include "engine/serve/http/exchange.h"

/* Takes note of a Content-Length that is over the limit, so that the body need not be read. */
void body_check_length(struct exchange *exchange);
void body_take(struct exchange *exchange, const char *bytes, size_t size);

/* Once it is whole: undoes its Content-Encoding. */
void body_unpack(struct exchange *exchange);

/* For a body with a fault. */
enum MHD_Result body_refuse(struct exchange *exchange);
void body_free(struct exchange *exchange);
