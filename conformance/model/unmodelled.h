/* The calls of a real driver that the model lacks. Each fails, and says so on stderr. */
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

/* What cuGetProcAddress gives for such a call. NULL if no driver of this version has it. */
void *unmodelled_call(const char *name, int version);

#ifdef __cplusplus
}
#endif
