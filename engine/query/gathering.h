/* Fills a request's buckets from one device's ring and rollups. */
#pragma once

#include "engine/query/requests/answer.h"
#include "engine/query/requests/request.h"
#include "engine/query/tiers/query_plan.h"
#include "engine/store/rings/page_search.h"

/* Returns whether a tier answers where a finer source could. */
bool gathering_plan(struct query_plan *query_plan, const struct rollup_reader *rollup_reader,
                    const struct request *request, bool may_shorten);

/* It sets the answer's resolution and warnings. The view's state tells of a failure. */
void gathering_run(struct rollup_reader *rollup_reader, const struct request *request,
                   struct bucket_set *set, struct answer *answer);
