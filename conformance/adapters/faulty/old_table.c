/* The reference as an adapter built for version 1 of the table. It makes no mistake, but whatever
 * follows its table in memory is no operation, so a suite that reads on crashes. */
#include "fault.h"

FAULT_AT(__LINE__, "TABLE-1", "None") {
    size_t end = offsetof(conform_adapter, gap);
    faulty.version = 1;
    memset((char *)&faulty + end, 0xff, sizeof faulty - end);
}
