/* An invented field camera: hills under the sky of its time of day, and a bird that passes. */
#pragma once

#include "base/buffer.h"

/* Replaces `png` with the picture. The same `view` shows the same hills. */
MUST_USE bool camera_draw(uint64_t view, int64_t time_ms, struct buffer *png);
