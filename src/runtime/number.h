/* Converts a number to a parameter's type, or refuses it. */
#pragma once

#include "cupact.h"

/* These give CUPACT_ERROR_TYPE or CUPACT_ERROR_RANGE, and leave the message to the caller. */
cupact_status number_convert(const cupact_arg *arg, cupact_type type, unsigned char *out);
/* The plain number that a CUPACT_ARG_SCALAR holds; the argument itself if there is none. */
cupact_arg number_untyped(const cupact_arg *arg);
/* False if `type` is no integer type. */
bool number_range(cupact_type type, int64_t *least, uint64_t *most);
