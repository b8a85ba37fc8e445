/* The HTTP server, on threads of its own: one for each connection, at a low priority. None of them
 * takes a lock that the broker's thread waits for across I/O. */
#pragma once

#include "engine/config/options.h"
#include "engine/serve/http/context.h"

struct http;

/* Leaves `http` NULL without http_listen. */
MUST_USE bool http_start(const struct http_context *context, const struct options *options,
                         struct http **http, struct error *error);

/* Tells streams to end. Both take NULL. */
void http_wind_down(struct http *http);
/* This waits for the requests under way, and so for MongoDB. */
void http_stop(struct http *http);
