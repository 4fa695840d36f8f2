/* A stand-in for a host language: a mutex is its lock, and its main thread has a bounded queue. */
#pragma once

#include "cupact.h"

extern const cupact_host mutex_host;

bool host_locked(void);
void host_set_locked(bool locked);
void host_step(void);
bool host_post(void);
void host_at_shutdown(void (*late)(void));
void host_shutdown(void);
void host_interrupt(void);
/* Whether an interrupt has come since the last call. */
bool take_interrupt(void);

/* Holds the lock until the end of the scope, as a program in such a language would. */
#define IN_HOST [[gnu::cleanup(host_restore), maybe_unused]] bool was_locked = host_take()
bool host_take(void);
void host_restore(const bool *was_locked);
