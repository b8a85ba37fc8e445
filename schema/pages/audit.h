/* Checks that a stored page is all that docs/storage.md says of it. */
#pragma once

#include "schema/pages/page.h"

/* Reads the document into `page`, then holds its bounds, marks and summary against its points. */
MUST_USE bool page_audit(struct page *page, const bson_t *document, struct ring_shape shape,
                         struct error *error);
