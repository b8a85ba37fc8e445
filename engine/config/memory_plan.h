/* How memory_max is shared out. The shares add up to it when all are full. */
#pragma once

#include "engine/config/options.h"

struct memory_plan {
    size_t blocks;
    size_t rejects;
    size_t parser; /* the values of one payload */
    size_t mirror;
    size_t mirror_max; /* what it takes beyond its share comes out of the blocks' */
    size_t pool; /* the shares of blocks, uploads, births and the mirror; the cache has what they
                    leave */
    size_t file_cache;
    size_t uploads;
    size_t file_bundle; /* a writer of files holds several copies of one */
    size_t presence;
    size_t births;
    size_t alerts;
    size_t outbox;
    size_t answer;     /* the points of one reply; a query thread holds several copies of them */
    size_t batch;      /* the points that one writer takes; it holds several copies of them */
    size_t statements; /* of one InfluxQL request, less the replies that wait to be read */
    size_t page;       /* the most of one page that a writer holds; 0 for all of it */
    size_t reply;      /* the most that a query takes from MongoDB at once; 0 for any reply */
    size_t segment;    /* up to three are mapped */
};

struct memory_plan memory_plan_for(const struct options *options, bool is_command);
/* This changes malloc for the whole process. */
void memory_plan_tune_malloc(const struct memory_plan *memory);

/* Gives the system the free pages in the middle of the heaps, which malloc would keep. It holds up
 * each thread's allocations for a moment, so it is for rare occasions. */
void memory_plan_give_back(void);
