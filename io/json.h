// Short names with which to write JSON as nested calls. Include this only from a source file.
#pragma once

#include "base/error.h"

#include <ctype.h>
#include <jansson.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static inline json_t *real(double value) {
    return isfinite(value) ? json_real(value) : json_null();
}

static inline json_t *whole(int64_t value) {
    return json_integer(value);
}

// For a setting or a size of which 0 means "none" or "not known".
static inline json_t *nonzero(int64_t value) {
    return value ? whole(value) : json_null();
}

// JSON holds UTF-8 alone, so in any other text the bytes outside ASCII become '?'.
static inline json_t *text(const char *string) {
    if (!string || !*string)
        return json_null();
    json_t *value = json_string(string);
    if (value)
        return value;
    char *ascii = hs_calloc(strlen(string) + 1, 1);
    for (size_t k = 0; string[k]; k++)
        ascii[k] = (char)(isascii((unsigned char)string[k]) ? string[k] : '?');
    value = json_string(ascii);
    free(ascii);
    return value;
}

static inline json_t *triple(int64_t x, int64_t y, int64_t z) {
    return json_pack("[ooo]", whole(x), whole(y), whole(z));
}

typedef struct {
    const char *key;
    json_t *value;
} json_member;

static inline json_t *object(const json_member *members) {
    json_t *result = json_object();
    for (; members->key; members++)
        if (json_object_set_new(result, members->key, members->value))
            hs_die("out of memory for JSON");
    return result;
}

#define OBJECT(...) object((json_member[]){__VA_ARGS__, {NULL, NULL}})

static inline char *dump(json_t *value) {
    const size_t length = json_dumpb(value, NULL, 0, JSON_INDENT(1));
    char *result = hs_calloc(length + 2, 1);
    json_dumpb(value, result, length, JSON_INDENT(1));
    result[length] = '\n';
    json_decref(value);
    return result;
}
