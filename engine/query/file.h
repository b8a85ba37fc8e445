/* A piece of one of a device's files, wherever it is: waiting, cached or stored. */
#pragma once

#include "engine/query/reading/view.h"
#include "engine/query/requests/request.h"
#include "engine/store/files/fetch.h"

MUST_USE bool file_find(const struct query_sources *sources, struct file_piece *piece,
                        struct error *error);
