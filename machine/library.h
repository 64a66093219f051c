// Functions of libraries that a machine may lack.
#pragma once

#include <dlfcn.h>

// Points the function pointer `pointer` at `name`, and is false if `library` has no such function.
#define HS_LOAD(pointer, library, name) ((*(void **)&(pointer) = dlsym(library, name)) != NULL)
