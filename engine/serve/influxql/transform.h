/* The functions that make a trace of another, such as derivative() and moving_average(). */
#pragma once

#include "engine/serve/influxql/plan/select_plan.h"

/* In place; returns how many items are left. Those without a value that it takes are passed over.
 */
size_t transform(const struct times *times, const struct node *call, struct timed *items,
                 size_t count);
