/* How much memory unfinished work keeps on each device after the caller has let go of it. */
#pragma once

#include "bundle.h"
#include "device.h"

/* Counts the bundle's large allocations, until ledger_remove() is given the same bundle. */
void ledger_add(const device *gpu, bundle *all);
void ledger_remove(const device *gpu, const bundle *all);
/* Whether the bundle brings new memory, while more than CUPACT_MAX_KEPT_BYTES is kept for nobody
 * but unfinished work. */
bool ledger_has_no_room(const device *gpu, const bundle *all);
