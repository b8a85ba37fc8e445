/* Reads from a device's ring what a writer must know before it adds to it. */
#pragma once

#include "engine/store/rings/page_reader.h"
#include "engine/store/rings/repeats.h"
#include "schema/pages/page_write.h"

enum ring_reading { RING_READ, RING_UNREACHABLE, RING_DAMAGED, RING_NEWER };

/* Reads the newest page. A device without pages has the empty newest page, and a large page gives a
 * newest page without rows. */
enum ring_reading ring_load_newest(const struct page_reader *reader,
                                   struct newest_page *newest_page, struct error *error);

/* Moves the newest page past pages that have expired, so that no seq is used twice. */
MUST_USE bool ring_pass_expired(const struct page_reader *reader, int64_t reached,
                                struct newest_page *newest_page, struct error *error);

/* Whether the point before `end`, or a later one, has been written. */
MUST_USE bool ring_has_reached(const struct page_reader *reader, int64_t end, bool *has,
                               struct error *error);

/* Adds the recent points that the suspects might repeat to `seen`. */
MUST_USE bool ring_load_recent(const struct page_reader *reader, int64_t end,
                               const struct suspects *suspects, struct repeats *seen,
                               struct error *error);

/* Adds the points of the unfilled page that ends at `end` to `summary`. */
enum ring_reading ring_summarise_newest(const struct page_reader *reader, int64_t end,
                                        struct summary *summary, struct error *error);

/* Puts the page back into rows, if it is packed: its two laps may not fit into one document. */
MUST_USE bool ring_unpack_page(const struct page_reader *reader, int64_t pn, bool *was_packed,
                               struct error *error);
