/* The functions of one or two numbers, such as abs() and pow(). */
#pragma once

/* It has one of the two. */
struct math_function {
    const char *name;
    double (*of_one)(double);
    double (*of_two)(double, double);
};

/* NULL if there is none of this name. */
const struct math_function *math_function_named(const char *name);
