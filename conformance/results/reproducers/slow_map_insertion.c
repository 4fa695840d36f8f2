/* Pauses cuda.bindings around each insertion into a std::map, as a preemption would. Code that
 * guards its maps cannot tell. For LD_PRELOAD: cc -shared -fPIC slow_map_insertion.c -o slow.so */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define INSERT "_ZSt29_Rb_tree_insert_and_rebalancebPSt18_Rb_tree_node_baseS0_RS_"

typedef void insert_fn(bool left, void *node, void *parent, void *header);
insert_fn slow_insert __asm__(INSERT);

void slow_insert(bool left, void *node, void *parent, void *header) {
    insert_fn *insert = (insert_fn *)dlsym(dlopen("libstdc++.so.6", RTLD_LAZY), INSERT);
    Dl_info caller;
    bool slow =
        dladdr(__builtin_return_address(0), &caller) && strstr(caller.dli_fname, "cuda/bindings/");
    if (slow)
        usleep(random() % 200);
    insert(left, node, parent, header);
    if (slow)
        usleep(random() % 2000);
}
