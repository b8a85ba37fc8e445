#include "schema/expressions/math.h"

#include <math.h>
#include <string.h>

#include "base/macros.h"

static double log_to_base(double number, double base) {
    return log(number) / log(base);
}

// clang-format off
static const struct math_function FUNCTIONS[] = {
    {"abs", fabs},  {"acos", acos},   {"asin", asin}, {"atan", atan},   {"ceil", ceil},
    {"cos", cos},   {"exp", exp},     {"floor", floor}, {"ln", log},    {"log10", log10},
    {"log2", log2}, {"round", round}, {"sin", sin},   {"sqrt", sqrt},   {"tan", tan},
    {"atan2", .of_two = atan2}, {"log", .of_two = log_to_base}, {"pow", .of_two = pow},
};
// clang-format on

const struct math_function *math_function_named(const char *name) {
    for (size_t i = 0; i < COUNT_OF(FUNCTIONS); i++)
        if (strcmp(FUNCTIONS[i].name, name) == 0)
            return &FUNCTIONS[i];
    return NULL;
}
