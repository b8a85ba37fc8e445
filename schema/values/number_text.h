/* Numbers that were written as text. */
#pragma once

#include "base/macros.h"

#include <stdbool.h>
#include <stdint.h>

/* How the values of a reading are written. */
enum spelling {
    SPELLING_TYPED, /* the format has types, so undeclared text stays text */
    SPELLING_TEXT,  /* every value is text, and numbers are as a program prints them */
    SPELLING_POINT, /* numbers are as people write them, and 1,234 is a thousand and more */
    SPELLING_COMMA, /* the same, but that is 1.234 */
};

struct number {
    bool is_integer;
    int64_t integer;
    double real;
};

MUST_USE bool number_parse(const char *text, enum spelling spelling, struct number *number);

/* For text that parses: whether a number would lose something of it, as with 004410 or 5521E3. */
bool number_looks_like_code(const char *text, struct number number);

/* For text that is plainly a number, and no code. */
MUST_USE bool number_from_text(const char *text, double *real);

/* The decimal mark that the text has or implies. */
enum decimal_mark { MARK_NONE, MARK_POINT, MARK_COMMA, MARK_UNSURE_POINT, MARK_UNSURE_COMMA };
enum decimal_mark number_decimal_mark(const char *text);

/* The shortest digits that read back as the same double. */
enum { REAL_TEXT_SIZE = 32 };
void number_format(double real, char text[REAL_TEXT_SIZE]);
