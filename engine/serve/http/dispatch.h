/* Takes a request from its headers to its handler: the route, the user, the rights, the body. */
#pragma once

#include "engine/serve/http/routes.h"

/* Once the headers are there. It answers at once if the request has no chance. */
enum MHD_Result dispatch_admit(struct exchange *exchange, const char *method);

/* Once the whole request is there. */
enum MHD_Result dispatch_run(struct exchange *exchange);
