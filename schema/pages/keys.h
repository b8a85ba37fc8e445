/* The keys of a page document; docs/storage.md says what each holds. Only this folder and
 * engine/store/rings may know them. */
#pragma once

#define KEY_DEVICE "device"
#define KEY_PN "pn"
#define KEY_FORMAT "format"
#define KEY_START "start"
#define KEY_END "end"
#define KEY_COUNT "count"
#define KEY_TIME_MIN "time_min"
#define KEY_TIME_MAX "time_max"
#define KEY_LATEST "latest"
#define KEY_MARKS "marks"
#define KEY_EXPIRES "expires"
#define KEY_DATA "data"
#define KEY_PACKED "packed"
#define KEY_SUMMARY "summary"
#define KEY_OTHERS "others"
#define KEY_SAMENESS "sameness"
#define KEY_BOX "box"
#define KEY_SKIPPED "skipped"
/* What a stub has in place of its points: the time of the newest. It is never stored. */
#define KEY_STUB "stub"
