#pragma once

#include <stdint.h>

#define SECOND_MS INT64_C(1000)
#define MINUTE_MS (60 * SECOND_MS)
#define HOUR_MS (60 * MINUTE_MS)
#define DAY_MS (24 * HOUR_MS)

/* 2010-01-01. A clock that shows less has not been set. */
#define CLOCK_SET_MS INT64_C(1262304000000)

/* By so much, a clock may be ahead of another and still count as right. */
#define CLOCK_SLACK_MS MINUTE_MS

/* Milliseconds since 1970. It can jump: use it for dates only. */
int64_t clock_wall_ms(void);

/* Milliseconds that only go forward, for ages and deadlines. */
int64_t clock_steady_ms(void);

/* The same, some milliseconds behind, for what is asked at every message. */
int64_t clock_coarse_ms(void);

/* Since the computer started, with the time for which it slept. */
int64_t clock_boot_ms(void);
